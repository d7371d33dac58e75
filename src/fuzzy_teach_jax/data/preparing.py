"""Splitting a data set for training and testing, and standardising its features."""

from typing import Any

import numpy as np
from jaxtyping import Int

from ..core import checks
from .dataset import Inputs, Targets


def split(
    x: Inputs, y: Targets, test: float = 0.2, seed: int = 0, *, stratify: bool | None = None
) -> tuple[tuple[Inputs, Targets], tuple[Inputs, Targets]]:
    """Split a data set at random into a training part and a test part.

    Args:
        x: the inputs, one for each row. Each may be an array of any shape.
        y: their labels, each of which may also be an array.
        test: the share of the rows that goes to the test part, from 0 to below 1.
        seed: the seed of the random choice.
        stratify: whether each class has the same share of both parts, to within one row. By default
            this holds only for labels of ±1, since other whole numbers may be measurements.

    Returns:
        `(train, test)`, each a pair `(x, y)` whose rows keep their order.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> (x, y), (test_x, test_y) = ft.data.split(*ft.data.clouds(rows=10, dim=3))
        >>> x.shape, sorted(test_y.tolist())
        ((8, 3), [-1.0, 1.0])
    """
    x, y = checked_pair(x, y)
    share = float(checks.number("test", test, zero=True))
    if share >= 1:
        raise ValueError(f"test is a share of the rows, so it must be below 1, not {share:g}")
    random = np.random.default_rng(checks.count("seed", seed))
    wanted = max(round(share * len(y)), int(share > 0))
    if wanted == len(y):
        raise ValueError(f"test = {share:g} leaves none of the {len(y)} rows for training")
    order = random.permutation(len(y))
    if stratify is None:
        stratify = y.ndim == 1 and (np.abs(y) == 1).all()
    if checks.flag("stratify", stratify):
        order = _stratified(order, y, wanted)
    held_out = np.zeros(len(y), bool)
    held_out[order[:wanted]] = True
    return (x[~held_out], y[~held_out]), (x[held_out], y[held_out])


def _stratified(
    order: Int[np.ndarray, "rows"], y: Targets, wanted: int
) -> Int[np.ndarray, "wanted"]:
    """Return the first rows of each class in `order`, in proportion to the size of the class."""
    if y.ndim != 1 or (y % 1).any():
        raise ValueError(
            "stratify needs a class for each row: ±1, an index or another whole number"
        )
    order = order[np.argsort(-y[order], kind="stable")]
    _, starts, sizes = np.unique(-y[order], return_index=True, return_counts=True)
    # Rounding the running total, and not each class's share, makes the counts add up.
    counts = np.diff(np.round(wanted * np.cumsum(sizes) / len(y)), prepend=0)
    return order[np.arange(len(y)) < np.repeat(starts + counts, sizes)]


def standardise(train_x: Inputs, *other_x: Inputs) -> Any:
    """Scale each column to the mean 0 and the standard deviation 1 on the training rows.

    A column that is constant in `train_x`, up to rounding, becomes 0 in every array. If a row is an
    image, each of its entries is a column.

    Args:
        train_x: the rows from which the means and standard deviations are taken.
        *other_x: further arrays, such as the test rows, to scale in the same way.

    Returns:
        The scaled `train_x`, or a tuple of all the scaled arrays if there are several.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> train, test = ft.data.standardise([[0, 7], [2, 7]], [[4, 9]])
        >>> train.tolist(), test.tolist()
        ([[-1.0, 0.0], [1.0, 0.0]], [[3.0, 0.0]])
    """
    train = checked_rows("train_x", train_x)
    others = [checked_rows("other_x", x) for x in other_x]
    if not len(train):
        raise ValueError("train_x has no rows")
    for x in others:
        if x.shape[1:] != train.shape[1:]:
            wanted, found = (" × ".join(map(str, one.shape[1:])) for one in (train, x))
            raise ValueError(f"train_x has {wanted} columns, but other_x has {found}")
    low, high = train.min(axis=0).astype(float), train.max(axis=0).astype(float)
    rounding = 8 * np.finfo(train.dtype).eps * np.maximum(-low, high)
    # Dividing by an infinite extent makes a constant column 0. Any other is then within [0, 1], so
    # no square overflows and a large offset costs no digits.
    extent = np.where(high - low > rounding, high - low, np.inf)
    unit = (train - low) / extent
    mean, deviation = unit.mean(axis=0), np.where(np.isinf(extent), 1, unit.std(axis=0))
    del unit
    scaled = tuple(
        (((x - low) / extent - mean) / deviation).astype(x.dtype, copy=False)
        for x in (train, *others)
    )
    return scaled if others else scaled[0]


def checked_rows(name: str, x: Any) -> Inputs:
    """Check for finite rows, and return them in NumPy, in float64 unless they are float32."""
    x = np.asarray(checks.real_array(name, x))
    if x.ndim < 2:
        raise ValueError(f"{name} must have the shape (rows, features), not {x.shape}")
    return checks.finite_floats(name, x)


def checked_pair(x: Any, y: Any) -> tuple[Inputs, Targets]:
    x, y = checks.examples(x, y)
    return np.asarray(x), np.asarray(y, float)
