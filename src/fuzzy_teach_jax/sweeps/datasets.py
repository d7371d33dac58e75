"""A config's [data] table: the rows to teach from, those held out, and the w* fitted to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from .. import data
from ..core import checks
from ..core.parts import replaced
from ..data.text import listed
from ..students import Student

Pair = tuple[Float[np.ndarray, "rows *features"], Float[np.ndarray, "rows *outputs"]]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A data set after it has been split and standardised, with a description for the report."""

    train: Pair
    test: Pair
    description: str
    classes: int = 0
    """How many classes the labels stand for, if the data set says so."""

    @cached_property
    def has_signs(self) -> bool:
        """Whether each label is −1 or +1."""
        return all(y.ndim == 1 and (np.abs(y) == 1).all() for _, y in (self.train, self.test))

    @cached_property
    def as_indices(self) -> "Prepared":
        """These rows with 0 and 1 in place of −1 and +1."""
        if not self.has_signs:
            return self
        train, test = ((x, (y + 1) / 2) for x, y in (self.train, self.test))
        return Prepared(train, test, f"{self.description}; -1 and +1 are the classes 0 and 1", 2)


def prepare(found: Any, standardise: bool = False, test: float = 0.0, seed: int = 0) -> Prepared:
    """Split and then standardise a data set, so that held-out rows do not affect the scaling."""
    if not isinstance(found, tuple) or len(found) != 2:
        raise ValueError(f"a data set must be a pair (x, y), not a {type(found).__name__}")
    (x, y), (test_x, test_y) = data.split(*found, test=test, seed=seed)
    if checks.flag("standardise", standardise):
        x, test_x = data.standardise(x, test_x)
    shape = " × ".join(map(str, x.shape[1:]))
    sizes = f"{len(x):,} rows to teach from and {len(test_x):,} held out, of {shape} features"
    if names := getattr(found, "features", None):
        sizes += f" ({listed(names)})"
    description = "; ".join([sizes, *getattr(found, "notes", ())])
    return Prepared((x, y), (test_x, test_y), description, len(getattr(found, "classes", ()) or ()))


@dataclass(frozen=True)
class Fitted:
    """The minimiser of the student's objective on the training rows.

    `weight_decay` replaces the student's own, for the fit alone. A network has many minima, and
    `seed` draws the start that decides between them. It is 0 by default, whatever the runs' seed.
    """

    weight_decay: float | None = None
    seed: int | None = None

    def vector(self, student: Student, rows: Prepared) -> Float[np.ndarray, "d"]:
        if self.weight_decay is not None:
            decay = checks.number("weight_decay", self.weight_decay, zero=True)
            student = replaced(student, weight_decay=decay or None)
        seed = checks.count("seed", self.seed or 0, most=2**31 - 1)
        with jax.enable_x64(False):  # so that both precisions descend from one start
            return data.fit(student, *rows.train, key=jax.random.key(seed))
