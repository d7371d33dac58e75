"""A config's [report] table, which changes the figures and never the results."""

from typing import Any

from ..core import checks
from ..sweeps import config
from ..sweeps.catalogue import plain
from . import naming
from .style import inches

_KEYS = ("width", "names", "x", "y", "confidence")


def options_of(source: config.Source) -> dict[str, Any]:
    """The keywords of `write_report` that a config sets, checked so that no sweep is wasted."""
    if not isinstance(table := config.report_table(source), dict):
        raise ValueError(f"[report] is a table with the keys {', '.join(_KEYS)}, not {table!r}")
    try:
        options = {checks.choice("key", plain(key), _KEYS): value for key, value in table.items()}
        inches(options.get("width"))
        checks.flag("confidence", options.get("confidence", False))
        for side in ("x", "y"):
            if not isinstance(options.get(side, ""), str):
                raise ValueError(f"{side} is the name of an axis, not {options[side]!r}")
        if "names" in options:
            naming.checked(names := _flat(options["names"]))
            options["names"] = names
    except ValueError as error:
        raise ValueError(f"[report] {error}") from None
    return options


def names_of(settings: list[str] | None) -> dict[str, str] | None:
    """The names that the command line gives as OLD=NEW. An old value may hold "=" in brackets."""
    names = {}
    for setting in settings or ():
        depths = (setting[:n].count("(") - setting[:n].count(")") for n in range(len(setting)))
        signs = [n for n, depth in enumerate(depths) if setting[n] == "=" and depth <= 0]
        if not signs:
            raise ValueError(f"--name takes OLD=NEW, such as dim=features, not {setting!r}")
        names[setting[: signs[0]].strip()] = setting[signs[0] + 1 :]
    return names or None


def _flat(names: Any, start: str = "") -> Any:
    """TOML reads `teacher.low = "a"` as a table within a table."""
    if not isinstance(names, dict):
        return names
    flat: dict[str, Any] = {}
    for key, value in names.items():
        flat |= _flat(value, f"{start}{key}.") if isinstance(value, dict) else {start + key: value}
    return flat
