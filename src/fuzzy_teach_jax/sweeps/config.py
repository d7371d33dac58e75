"""Reading a config into one canonical form, and refusing keys that mean nothing."""

import tomllib
from collections.abc import Collection, Mapping
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core import checks
from ..data import BUNDLED
from ..students import Student
from .catalogue import (
    ARRAY_KEYS,
    HELD_KEYS,
    ROLES,
    Catalogue,
    held_parts,
    parameters,
    plain,
    takes_any_key,
)
from .objects import as_toml
from .ranges import spelt_out

EXAMPLE = Path(__file__).with_name("example.toml")
# This limits the nesting of tables and lists. A real config has about ten levels at most.
_MOST_LEVELS = 50
_TOO_DEEP = f"has tables or lists nested more than {_MOST_LEVELS} deep"

_REPORT = "report"

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
DEFAULTS: dict[str, Any] = {
    "runs": None,  # a file's rows, or else DEFAULT_RUNS
    "dim": None,  # a given vector's length, or else DEFAULT_DIM
    "students": None,  # one, and no classroom
    "steps": 100,
    "tol": 1e-4,
    "seed": 0,
    "precision": "float32",
    "keep": "runs",
    "quantiles": list(QUANTILES),
    "teacher": {},
    "student": {},
    "rates": {},
    "start": {},
    "target": {},
    "data": None,
    "record": None,
}
DEFAULT_RUNS, DEFAULT_DIM = 1000, 64
WIDTH_KEYS = ("hidden", "features", "outputs")
"""The keys that together may be given in place of a model's `widths`."""

_SEEDED = {"runs": 100, "seed": 0, "precision": "float32", "keep": "runs"}
_CONVEX = _SEEDED | {"dim": 16, "geometry": {"radius": 1}}
_LEARNING = _SEEDED | {"runs": 1, "learner": {}, "margin": 0.25}
KEYS: dict[str, dict[str, Any]] = {
    "teaching": DEFAULTS,
    "regret": _CONVEX | {"rounds": 1000, "sequence": {}, "rate": None, "form": "two-step"},
    "erm": _CONVEX | {"sample_size": 1000, "problem": {}, "beta": None},
    "worst_erm": _SEEDED | {"sample_size": 8},
    "mistakes": _LEARNING | {"dim": 256, "adversary": {}},
    "fit": _LEARNING | {"data": None, "passes": 1},
}
"""Each experiment's keys, with their defaults."""

_OF_EXAMPLES = ("radius", "labels", "label_bound")
_IMPLIED_KINDS = {
    "student": {"transform": "optax", "geometry": "mirror"},
    "model": {"hidden": "mlp", "widths": "mlp", "apply": "function"},
    "examples": {"size": "batch"},
    "teacher": {"schedule": "scheduled"},
    "rates": {"schedule": "schedule", "correlation": "markov"},
}
"""For a table with no `kind`, the keys that imply one."""

Table = dict[str, Any]
Source = str | PathLike[str] | Mapping[str, Any]
"""A TOML file, or a dict with the same keys."""


def read(source: Source) -> tuple[Table, Catalogue]:
    """Read a config, spell its keys canonically, and make every part a table with a `kind`."""
    if isinstance(source, Mapping):
        if _is_too_deep(source):
            raise ValueError(f"the config {_TOO_DEEP}, or contains itself")
        catalogue = Catalogue(Path(), has_model=_has_model(source), words=_words(source))
        written = as_toml(source, catalogue)
    elif isinstance(source, str | PathLike):
        written = _parsed(Path(source))
        catalogue = Catalogue(Path(source).parent, has_model=_has_model(written))
    else:
        raise ValueError(f"a config is a dict or the path of a TOML file, not {source!r}")
    written = spelt_out({key: one for key, one in written.items() if plain(key) != _REPORT})
    named = next(
        (value for key, value in written.items() if plain(key) == "experiment"), "teaching"
    )
    experiment = checks.choice(
        "experiment", plain(named) if isinstance(named, str) else named, KEYS
    )
    keys = top_keys(experiment)
    table = keys | _respell(written, list(keys), "") | {"experiment": experiment}
    catalogue.has_data = table.get("data") is not None
    if isinstance(table.get("students"), dict):
        raise ValueError("students is the size of a classroom; the table is spelt [student]")
    table = _with_parts(table, "", catalogue)
    if "quantiles" in table:
        table["quantiles"] = _quantiles(table["quantiles"])
    return table, catalogue


def report_table(source: Source) -> Any:
    """A config's [report] table. `read` leaves it out, so that a change to it reruns nothing."""
    written = source if isinstance(source, Mapping) else _parsed(Path(source))
    return next((table for key, table in written.items() if plain(key) == _REPORT), {})


def _has_model(written: Mapping[str, Any]) -> bool:
    """Say whether any student has a model, as a key of its table or as a field of an object."""

    def entry(table: Mapping[str, Any], name: str) -> Any:
        return next((value for key, value in table.items() if plain(str(key)) == name), None)

    def has_one(student: Any) -> bool:
        if isinstance(student, list | tuple):
            return any(map(has_one, student))
        if isinstance(student, Mapping):
            return entry(student, "model") is not None or has_one(entry(student, "kind"))
        return isinstance(student, Student) and student.model is not None

    return has_one(entry(written, "student"))


def _words(value: Any) -> frozenset[str]:
    """Collect the keys and the text values at every level."""
    if isinstance(value, str):
        return frozenset([plain(value)])
    keys = value.keys() if isinstance(value, Mapping) else ()
    return frozenset().union(*map(_words, (*keys, *_entries(value))))


def _quantiles(written: Any) -> list[float]:
    """Check the quantiles' levels, and sort them. One number stands for a list of one."""
    shares = written if isinstance(written, list) else [written]
    if not shares or any(isinstance(share, list) for share in shares):
        raise ValueError("quantiles takes one list, such as [0.1, 0.5, 0.9], and cannot be an axis")
    shares = sorted(
        float(checks.number("each of quantiles", share, zero=True, negative=True))
        for share in shares
    )
    if outside := [share for share in shares if not 0 < share < 1]:
        raise ValueError(
            f"each of quantiles must be above 0 and below 1, such as 0.95, not {outside[-1]:g}"
        )
    if twice := [share for share, following in pairwise(shares) if share == following]:
        raise ValueError(f"quantiles lists {twice[0]} more than once")
    return shares


def top_keys(experiment: str) -> Table:
    """Return the keys above a config's first table, with their defaults."""
    return {"experiment": experiment} | KEYS[experiment] | {"tie": None}


def part_keys(role: str, arguments: list[str]) -> list[str]:
    """List the keys of a part's table: its `arguments`, and those that may replace one."""
    keys = ["kind", "name", *arguments]
    if set(arguments) & set(ARRAY_KEYS):
        keys += ["file", "decimal"]
    if role in ("teacher", "rates") and {"low", "high"} <= set(arguments):
        keys += ["ratio", "centre"]
    if role == "model" and "widths" in arguments:
        keys += WIDTH_KEYS
    return list(dict.fromkeys(keys))


def _parsed(path: Path) -> Table:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise ValueError(f"{path} {_TOO_DEEP}") from None
    except OSError as error:
        raise ValueError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    if _is_too_deep(table):
        raise ValueError(f"{path} {_TOO_DEEP}")
    return table


def _is_too_deep(table: Mapping[str, Any]) -> bool:
    """Say whether `table` is nested too deeply for the recursive code that reads a config."""
    level: list[Any] = [table]
    for _ in range(_MOST_LEVELS):
        entries = (entry for one in level for entry in _entries(one))
        # Repeats are dropped by identity, or a list that holds itself twice would double every
        # level.
        level = list({id(entry): entry for entry in entries if _entries(entry)}.values())
    return bool(level)


def _entries(value: Any) -> Collection[Any]:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return list(value.flat)
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, list | tuple) else ()


def part(written: Any, role: str, catalogue: Catalogue) -> Table:
    """Put one part into the canonical form that `read` gives to the parts of a config."""
    return _part(written, role, role, catalogue)


def _with_parts(
    table: Table, where: str, catalogue: Catalogue, held: Collection[str] = ()
) -> Table:
    return {
        key: _part(value, key, f"{where}.{key}".lstrip("."), catalogue)
        if (key in held or is_part(key, where, value)) and value is not None
        else value
        for key, value in table.items()
    }


def is_part(key: str, where: str, value: Any = None) -> bool:
    """Whether `key`, in the table `where`, holds a part. `value` is what it holds."""
    if where and key in HELD_KEYS:  # Inside [rates], `rates` may be the array of a given process.
        first = value[0] if isinstance(value, list) and value else value
        return isinstance(first, dict) and "kind" in first
    if key == "model":  # a user's loss or teacher may mean something else by that word
        return where == "student"
    return key in ROLES and not (where and key in DEFAULTS)


def _part(written: Any, role: str, where: str, catalogue: Catalogue) -> Any:
    if role == "data" and isinstance(written, str) and "." in written and ":" not in written:
        written = {"file": written}
    if isinstance(written, list) and role in ("start", "target") and _only_numbers(written):
        written = {"values": written}
    if isinstance(written, list):
        return [_part(one, role, where, catalogue) for one in written]
    table = written if isinstance(written, dict) else {"kind": written}
    by_plain_key = {plain(key): value for key, value in table.items()}
    kind = by_plain_key.get("kind", catalogue.default(role))
    if role == "data" and not by_plain_key.keys() & {"kind", "file"}:
        if "name" not in by_plain_key and not by_plain_key.keys() - {
            "test",
            "standardise",
            "classes",
        }:
            raise ValueError('[data] needs file = "..." or a name, such as name = "digits"')
        kind = by_plain_key.pop("name", kind)
        table = by_plain_key
    elif role == "data" and "kind" not in by_plain_key and by_plain_key.get("name") in BUNDLED:
        raise ValueError("[data] has both a file and the name of a bundled data set; give one")
    if "kind" not in by_plain_key:
        implied = _IMPLIED_KINDS.get(role, {})
        kind = next((implied[key] for key in implied if key in by_plain_key), kind)
        kind = "normal" if kind == "init" and "mean" in by_plain_key else kind
    if not by_plain_key.keys() & {"kind", "schedule"} and role in (
        "start",
        "target",
        "rates",
        "law",
    ):
        if by_plain_key.keys() & {"file", *ARRAY_KEYS}:
            kind = "values" if role in ("start", "target") else "given"
        elif "rate" in by_plain_key:
            kind = "constant"
    try:
        kinds = kind if isinstance(kind, list) else [kind]
        makers = [catalogue.find(role, one) for one in kinds]
        known = [name for maker in makers for name in parameters(role, maker)]
        held = {key for maker in makers for key in held_parts(role, maker)}
        if any(takes_any_key(role, maker) for maker in makers):
            spellings = set(map(plain, part_keys(role, known)))
            known += [key for key in table if plain(key) not in spellings]
    except ValueError:
        # The bad kind is reported when the part is built, after any unknown key elsewhere.
        known, held = [key for key in table if plain(key) != "kind"], set()
    table = _respell(table, part_keys(role, known), where, kind)
    if role == "teacher" and kind == "numerical_classroom" and not catalogue.has_data:
        examples = table.get("examples", {})
        table["examples"] = {"kind": "ball"} | examples if isinstance(examples, dict) else examples
    if role == "teacher" and catalogue.has_data and "examples" in known:
        table.setdefault("examples", {})
    if role == "examples" and "batch" in (plain(str(one)) for one in kinds) and "examples" in known:
        table.setdefault("examples", {})
    # A Python object has a name by now, which would mean nothing to a part of the user's own.
    held |= {key for key in HELD_KEYS if catalogue.is_object(table.get(key))}
    if "name" in table:
        table["name"] = str(table["name"])
    return _with_parts({"kind": kind} | table, where, catalogue, held)


def _only_numbers(values: list[Any]) -> bool:
    return not any(isinstance(value, dict | str) for value in values)


def with_defaults(table: Table, catalogue: Catalogue, where: str = "") -> Table:
    """Return a valid config with each part's defaults written out, to be stored with results."""

    def fill(part: Any, role: str) -> Any:
        if isinstance(part, list):
            return [fill(one, role) for one in part]
        defaults: Table = {}
        for kind in part["kind"] if isinstance(part["kind"], list) else [part["kind"]]:
            taken = parameters(role, maker := catalogue.find(role, kind))
            if "centre" in part and "centre" not in taken and not takes_any_key(role, maker):
                taken = {name: one for name, one in taken.items() if name not in ("low", "high")}
            for name, parameter in taken.items():
                if role == "model" and is_part(name, role):
                    if isinstance(parameter.default, str):  # an MLP names its activation
                        defaults[name] = {"kind": parameter.default}
                elif is_part(name, role):
                    # None leaves a part out, unless None is what the default kind stands for.
                    usual, kinds = ROLES[name].default, ROLES[name].kinds
                    usual = next((k for k in kinds if kinds[k] is type(parameter.default)), usual)
                    if parameter.default is not None or kinds[usual] is None:
                        defaults[name] = {"kind": usual}
                elif isinstance(parameter.default, int | float | str):
                    defaults[name] = parameter.default
        return with_defaults(
            part | {k: v for k, v in defaults.items() if k not in part}, catalogue, role
        )

    return {
        key: fill(value, key) if is_part(key, where, value) else value
        for key, value in table.items()
        if value is not None or key == "dim"
    }


def _respell(table: Table, known: list[str], where: str, kind: Any = None) -> Table:
    spellings = {plain(key): key for key in known}
    place = f"in [{where}]" if where else "at the top of the config"
    respelled: Table = {}
    for key, value in table.items():
        spelling = key if key in known else spellings.get(plain(key))
        if spelling is None:
            raise ValueError(f"unknown key {key!r} {place}; {_advice(key, known, where, kind)}")
        if spelling in respelled:
            raise ValueError(f"the key {spelling!r} is given twice {place}")
        respelled[spelling] = value
    return respelled


def _advice(key: str, known: list[str], where: str, kind: Any) -> str:
    homes = {
        **dict.fromkeys((*DEFAULTS, "tie"), "at the top, above the first [table]"),
        **dict.fromkeys(_OF_EXAMPLES, "in [teacher.examples]"),
        **dict.fromkeys(("loss", "activation", "weight_decay", "intercept"), "in [student]"),
        **dict.fromkeys(
            ("standardise", "test", "classes", "label", "features", "ignore"), "in [data]"
        ),
        **dict.fromkeys(("objective", "accuracy", "test_loss"), "in [record]"),
        "model": "in [student]",
        **dict.fromkeys(("hidden", "widths", "outputs"), "in [student.model]"),
        "size": 'in [teacher.examples], with kind = "batch"',
        "noise": "in [teacher] or in [student]",
        "schedule": 'in [rates] with kind = "schedule", or in [teacher] with kind = "scheduled"',
        "delta": 'with its loss, as in loss = { kind = "huber", delta = 0.1 }',
        "p": 'with its loss, as in loss = { kind = "power", p = 3 }',
    }
    if not where and (takers := [name for name, keys in KEYS.items() if plain(key) in keys]):
        return f'it is for experiment = "{takers[0]}", and this one takes {", ".join(known)}'
    if where == "student.model" and plain(key) in ("activation", "intercept", "features"):
        homes[plain(key)] = "in [student.model]"
    if where.endswith("examples") and kind == "batch" and plain(key) in _OF_EXAMPLES:
        return 'it belongs to what the batch holds, as in examples = { kind = "ball", radius = 1 }'
    if kind in ("scheduled", "schedule", "per_run") and plain(key) in ("low", "high"):
        inner = "teacher" if kind == "scheduled" else "rates"
        return (
            f"it belongs to the part that this holds, as in {inner} = {{ low = 0.1, high = 0.5 }}"
        )
    if plain(key) in homes and plain(key) not in ARRAY_KEYS:
        if f"[{where}]" in homes[plain(key)]:
            return f"the kind here is {kind!r}, and that key is for another kind"
        return f"it belongs {homes[plain(key)]}"
    return checks.suggest(key, known)
