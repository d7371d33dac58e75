"""Arguments that a part's method receives only if it asks for them by name."""

import inspect
from typing import Any


def asked_for(part: Any, method: str, positional: int, **offered: Any) -> dict[str, Any]:
    """Those of the `offered` arguments that the method names after its `positional` ones.

    The positional ones may have any names, so a fourth argument called `t` asks for nothing.
    """
    parameters = list(inspect.signature(getattr(type(part), method)).parameters.values())
    later = parameters[1 + positional :]
    names = {one.name for one in later if one.kind is one.POSITIONAL_OR_KEYWORD}
    names |= {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    return {name: value for name, value in offered.items() if name in names}
