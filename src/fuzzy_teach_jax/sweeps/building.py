"""Making the part that one table of a config describes."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..core import checks
from ..teachers import Teacher
from . import config, datasets, modelling
from .catalogue import (
    ARRAY_KEYS,
    AS_A_SCHEDULE,
    OBJECT_KEYS,
    ROLES,
    Catalogue,
    makes_the_part,
    parameters,
    plain,
    takes_any_key,
)
from .config import Table
from .datasets import Prepared


class MissingKeyError(ValueError):
    """A part lacks a setting that has no default."""


@dataclass(frozen=True)
class Builder:
    """Builds the parts of one cell."""

    catalogue: Catalogue
    rows: Prepared | None = None
    students: int | None = None

    def build(self, role: str, where: str, table: Table, **fallbacks: Any) -> Any:
        """The part that `table` describes. `fallbacks` stand in for required keys that it lacks."""
        with blame(where):
            maker = self.catalogue.find(role, table["kind"])
            given = self._arguments(role, maker, table, fallbacks)
        for key, value in given.items():
            if config.is_part(key, where, value) and key != "model":
                inherited = fallbacks if key == "rates" else {}
                given[key] = self.build(key, f"{where}.{key}", value, **inherited)
        if "model" in given and config.is_part("model", where):  # its outputs depend on the loss
            given["model"] = self._model(f"{where}.model", given["model"], given.get("loss"))
        with blame(where):
            part = self._make(role, maker, table["kind"], self._spelt_out(given, role, maker))
        if self.catalogue.is_users(table["kind"]):
            self.catalogue.made.add_numbers(table["kind"], part)
        return part

    def _model(self, where: str, table: Table, loss: Any) -> Any:
        """Students who differ in other things get one and the same model, and so share a loop."""
        with blame(where):
            accepted = parameters("model", self.catalogue.find("model", table["kind"]))
            required = [name for name, one in accepted.items() if one.default is one.empty]
            sizes = modelling.sizes(table, required, self.rows, loss)
            named = {key: table[key] for key in OBJECT_KEYS if key in table and key in accepted}
            objects = {key: self._object(key, name) for key, name in named.items()}
        model = self.catalogue.remembered(
            (where, repr((table, sizes))),
            lambda: self.build("model", where, table | objects, **sizes),
        )
        for name in named.values():
            self.catalogue.made.add_numbers(name, model)
        return model

    def _object(self, key: str, name: Any) -> Any:
        if not self.catalogue.is_users(name):
            raise ValueError(f'{key} names an object in a file, as in "my_models.py:{key}"')
        return self.catalogue.find("model", name)

    def centre_of(self, role: str, table: Table) -> Any:
        """The centre that `table` gives an interval, unless its part takes that key for itself."""
        maker = self.catalogue.find(role, table["kind"])
        is_own = "centre" in parameters(role, maker) or takes_any_key(role, maker)
        return None if is_own else table.get("centre")

    def _arguments(self, role: str, maker: Any, table: Table, fallbacks: Table) -> Table:
        accepted = parameters(role, maker)
        required = [name for name, one in accepted.items() if one.default is one.empty]
        fallbacks = fallbacks | ROLES[role].fallbacks
        # With a list of kinds, the table also holds keys that are meant for the others.
        given = {key: value for key, value in table.items() if key in accepted}
        if takes_any_key(role, maker):
            spoken_for = set(config.part_keys(role, list(accepted))) - {"centre"}
            given |= {key: value for key, value in table.items() if key not in spoken_for}
        given = {key: fallbacks[key] for key in required if key in fallbacks} | given
        if {"low", "high"} <= accepted.keys():
            # A part that takes `ratio` or `centre` itself gives them its own meaning.
            own = {"ratio", "centre"} & (accepted.keys() | given.keys())
            keys = {key: value for key, value in table.items() if key not in own}
            given |= _interval(keys, given.get("low"), fallbacks.get("centre"))
        if "file" in table and (array := next((k for k in ARRAY_KEYS if k in accepted), None)):
            if array in given:
                raise ValueError(f"give either file or {array}, not both")
            given[array] = self.catalogue.vectors(table["file"], table.get("decimal"))
        if missing := [name for name in required if name not in given]:
            hint = ': a [data] table, or { kind = "ball", radius = 1 }' * (missing == ["examples"])
            hint += ", or centre and ratio" * (
                missing == ["low", "high"] and role in ("teacher", "rates")
            )
            hint += ' or kind = "function", with this as its apply' * (
                role == "model" and "x" in missing
            )
            if role in ("rates", "law") and missing in (["count"], ["step"], ["t"]):
                hint = f"; if it is a schedule, {AS_A_SCHEDULE}"
            raise MissingKeyError(f"{table['kind']} needs {' and '.join(missing)}{hint}")
        return given

    def _spelt_out(self, given: Table, role: str, maker: Any) -> Table:
        if isinstance(given.get("labels"), str):
            given = given | {"labels": plain(given["labels"])}
        if role not in ("teacher", "rates"):
            return given
        given = {key: self.per_student(key, value) for key, value in given.items()}
        if inspect.isclass(maker) and issubclass(maker, Teacher):
            # A teacher of one student takes the interval that covers the class.
            for key, end in (("low", np.min), ("high", np.max)):
                if isinstance(given.get(key), np.ndarray):
                    given[key] = end(given[key])
        return given

    def per_student(self, key: str, value: Any) -> Any:
        """`value`, or the array that `{ each = [...] }` or `{ first = a, last = b }` stands for."""
        if not isinstance(value, dict):
            return value
        if self.students is None:
            raise ValueError(f"{key} must be a number, unless students = N is set at the top")
        if value.keys() == {"first", "last"}:
            first, last = (
                checks.number(f"{key}.{end}", value[end], zero=True) for end in ("first", "last")
            )
            return np.linspace(first, last, self.students)
        if value.keys() != {"each"}:
            raise ValueError(f"{key} takes {{ first = a, last = b }} or {{ each = [a, b, …] }}")
        each = checks.real_array(f"{key}.each", value["each"])
        if each.shape != (self.students,):
            raise ValueError(f"{key}.each has {each.size} entries for {self.students} students")
        return each

    def _make(self, role: str, maker: Any, kind: str, given: Table) -> Any:
        once = self.catalogue.once
        if role == "data":
            return self._data(maker, given)
        if role == "examples" and (columns := self._columns(maker, kind)):
            return once(maker, given, *columns)
        if role in ("optimiser", "transform") and callable(maker):
            return once(maker, given)
        if makes_the_part(role, maker):
            return once(maker, given) if role == "schedule" else maker(**given)
        return jax.tree_util.Partial(maker, **given) if given else maker

    def _data(self, maker: Any, given: Table) -> Prepared:
        def keys_of(function: Any) -> Table:
            return {k: v for k, v in given.items() if k in inspect.signature(function).parameters}

        paths = [self.catalogue.path(given["file"])] if maker is ROLES["data"].kinds["file"] else []
        others = {k: v for k, v in given.items() if k not in keys_of(datasets.prepare)}
        own = keys_of(maker) | (others if takes_any_key("data", maker) else {})
        found = self.catalogue.once(maker, own, *paths)
        return self.catalogue.once(datasets.prepare, keys_of(datasets.prepare), found)

    def _columns(self, maker: Any, kind: str) -> list[np.ndarray]:
        """The training x, or x and y, if an example set starts with them."""
        names = list(inspect.signature(maker).parameters) if callable(maker) else []
        count = 2 if names[:2] == ["x", "y"] else int(names[:1] == ["x"])
        if count and self.rows is None:
            raise ValueError(f"{kind} needs rows: add a [data] table")
        return list(self.rows.train[:count]) if self.rows else []


def _interval(table: Table, low: Any, centre: Any) -> Table:
    """The ends that `ratio` = U/L sets, with `centre` = (L + U)/2 or else with L.

    The arguments `low` and `centre` serve if the table has neither of its own.
    """
    if "centre" in table:
        if ends := [key for key in ("low", "high") if key in table]:
            raise ValueError(
                f"centre cannot go with {' and '.join(ends)}; "
                "give low and high, low and ratio, or centre and ratio"
            )
        if "ratio" not in table:
            raise ValueError("centre needs ratio, which is high/low, to set the interval's width")
    if "ratio" not in table:
        return {}
    if "high" in table:
        raise ValueError("give either high or ratio, not both")
    ratio, centre = checks.number("ratio", table["ratio"]), table.get("centre", centre)
    if centre is not None and "low" not in table:
        low = 2 * checks.number("centre", centre) / (1 + ratio)
        return {"low": low, "high": ratio * low}
    return {} if low is None else {"high": ratio * checks.number("with ratio, low", low)}


@contextmanager
def blame(where: str) -> Iterator[None]:
    """Say which table of the config an error comes from."""
    try:
        yield
    except ValueError as error:
        error.args = (f"[{where}] {error}",)
        raise
