"""What figures and LaTeX call a sweep's axes and their values. All of it is marked text."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

import xarray as xr
from matplotlib.mathtext import MathTextParser

from ..core import checks
from ..sweeps.axes import axis_name
from .batches import Results, as_cells
from .cells import digits_apart, is_teaching, measures, members, per_cell, shown
from .text import literal, pieces

Names = Mapping[str, str] | None

_OF_AXES = {
    "teacher_rate": "assumed $η$",
    "teacher_teacher_rate": "assumed $η$",
    "teacher_noise": "teacher's noise",
    "student_noise": "student's noise",
    "rates_low": "lowest $η$",
    "rates_high": "highest $η$",
    "rates_ratio": "true $U/L$",
    "rates_centre": "middle $η$",
    "geometry_radius": "radius",
    "start_scale": "start's scale",
    "target_scale": "target's scale",
    "steps": "$T$",
    "name": "",
}
_OF_KEYS = {
    "low": "$L$",
    "high": "$U$",
    "ratio": "$U/L$",
    "centre": "$(L + U)/2$",
    "radius": "$R$",
    "rate": "$η$",
    "gamma": "$γ$",
    "margin": "$γ$",
    "beta": "$β$",
    "p": "$p$",
    "dim": "$d$",
    "rounds": "$T$",
    "sample_size": "$m$",
    "weight_decay": "$λ$",
    "examples_size": "batch size",
    "tol": "tolerance",
}
"""By how the name of an axis ends."""
_OWNERS = re.compile(r"^((teacher_)+(examples_)*|student_|rates_(?=schedule))(?=.)")
_KIND = re.compile(r"(?:[^:=(]*\.py:)?([A-Za-z]\w*|[^:=(]+(?=\())(?:\((\w+=.*)\))?")
"""A value as a sweep writes it, such as `mine.py:soft_loss` or `omniscient(rate=0.4)`."""
_SPEAK_FOR_THEMSELVES = ("teacher", "teacher_kind", "name", "learner", "learner_kind")

log = logging.getLogger("fuzzy_teach_jax.reports")


def named(results: Results, names: Names) -> xr.Dataset:
    """The results as cells, carrying the user's `names` for the functions below."""
    results = as_cells(results)
    if names is None:
        return results
    given, known = checked(names), _known(results)
    config = results.attrs.get("config", "")  # a selection lacks values that the sweep has
    for old in given:
        if not {old, axis_name(old)} & known and json.dumps(old, ensure_ascii=False) not in config:
            advice = checks.suggest(old, sorted(known))
            log.warning("names has %r, which these results do not have; %s", old, advice)
    return results.assign_attrs(names=json.dumps(given))


def checked(names: Any) -> dict[str, str]:
    """`names` as marked text. Only formulas that Matplotlib can set get as far as LaTeX."""
    if not isinstance(names, Mapping) or not all(isinstance(new, str) for new in names.values()):
        raise ValueError(f'names maps old names to text, as in {{"dim": "$n$"}}, not {names!r}')
    found = {}
    for old, new in names.items():
        parts = pieces(new := " ".join(new.split()))
        if len(parts) % 2 == 0:  # a lone dollar sign is text
            new, parts = literal(new.replace(r"\$", "$")), []
        for formula in parts[1::2]:
            try:
                if re.search(r"[%#&]|\^\^", formula):
                    raise ValueError
                MathTextParser("path").parse(f"${formula}$")
            except ValueError:
                raise ValueError(f"the name for {old!r} has a bad formula, ${formula}$") from None
        found[str(old)] = new
    return found


def _known(results: xr.Dataset) -> set[str]:
    texts = (one.values.ravel() for one in results.coords.values() if one.dtype.kind in "OUT")
    columns = {str(name) for name in (*per_cell(results).data_vars, *results.data_vars)}
    headings = {name.replace("_", " ") for name in columns} | {*measures(results).values()}
    headings |= (
        {"converged", "running", "true rates", "final distance"} if is_teaching(results) else set()
    )
    return {*map(str, results.coords), *(str(v) for one in texts for v in one), *columns, *headings}


def renamed(results: xr.Dataset, old: str, usual: str) -> str:
    """The user's name for `old`, or else the `usual` one."""
    given = json.loads(results.attrs.get("names", "{}"))
    return given.get(old, next((new for key, new in given.items() if axis_name(key) == old), usual))


def axis_label(results: xr.Dataset, name: str) -> str:
    """The paper's symbol for an axis, or else words: `teacher_examples_radius` is R."""
    usual = _usual(name)
    # Two axes may end alike, as the lowest rates of the teacher and of its law do.
    if any(_usual(str(other)) == usual for other in results.coords if other != name):
        usual = literal(name.replace("_", " "))
    return renamed(results, name, usual)


def _usual(name: str) -> str:
    if name in _OF_AXES:
        return _OF_AXES[name]
    words = literal(_OWNERS.sub("", name.removesuffix("_kind")).replace("_", " "))
    return next((sign for key, sign in _OF_KEYS.items() if f"_{name}".endswith(f"_{key}")), words)


def value_labels(results: xr.Dataset, name: str, digits: int = 3) -> list[str]:
    """The values of an axis, with no more digits than it takes to tell them apart."""
    values = results[name].values.ravel().tolist()
    if results[name].dtype.kind in "iuf":
        return [_number(shown(value, digits_apart(values, digits))) for value in values]
    labels = [literal(str(value)) if name == "name" else _in_words(str(value)) for value in values]
    if len(set(labels)) < len(set(values)):
        labels = [literal(str(value)) for value in values]
    return [renamed(results, str(old), new) for old, new in zip(values, labels, strict=True)]


def _number(text: str) -> str:
    if not (match := re.fullmatch(r"(-?[\d.]+)e([+-]\d+)", text)):
        return text.replace("inf", "∞").replace("-", "−")
    power = f"10^{{{int(match[2])}}}"
    return f"${power}$" if match[1] == "1" else f"${match[1]}×{power}$"


def _in_words(value: str) -> str:
    if not (match := _KIND.fullmatch(value)):
        return literal(value)
    kind = literal(match[1].replace("_", " "))
    if not match[2]:
        return kind
    settings = re.sub(r"(\w+)=", lambda key: f"{_usual(key[1])} = ", literal(match[2]))
    settings = re.sub(r"\d\.\d{5,}(?![\de])", lambda number: f"{float(number[0]):.4g}", settings)
    return f"{kind} ({settings})"


def described(results: xr.Dataset, place: dict[str, int]) -> list[str]:
    """A phrase for each axis of `place` and each list tied to one: "R = 2", "worst rates"."""
    return [
        _phrase(results, name, index)
        for axis, index in place.items()
        for name in members(results, axis)
    ]


def _phrase(results: xr.Dataset, name: str, index: int) -> str:
    axis, value = axis_label(results, name), value_labels(results, name)[index]
    written = str(results[name].values[index])
    if results[name].dtype.kind in "iufb" or re.fullmatch(
        r"True|False|None|[\[\d].*[\]\d]", written
    ):
        return f"{axis} = {value}" if name not in _SPEAK_FOR_THEMSELVES else value
    if name in _SPEAK_FOR_THEMSELVES or renamed(results, written, ""):
        return value
    kind, bracket, settings = value.partition(" (")
    return value if axis in kind else f"{kind} {axis}{bracket}{settings}"
