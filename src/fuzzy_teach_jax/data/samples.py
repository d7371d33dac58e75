"""Data sets that need no file."""

import numpy as np

from ..core import checks
from ..runtime import devices
from .dataset import Dataset, RawData, assemble
from .extra import sklearn_datasets
from .labels import Classes, checked_classes

BUNDLED = ("digits", "breast_cancer", "diabetes")
"""The names of the data sets that `bundled` can load."""


def bundled(name: str, classes: Classes = None) -> Dataset:
    """Load one of the data sets that come with scikit-learn, which must be installed.

    Args:
        name: one of the names in `BUNDLED`.
        classes: which classes to keep and how to code them, as for `load`.

    Returns:
        A `Dataset` with the features as scikit-learn gives them.
    """
    name = checks.choice("data set", name.lower() if isinstance(name, str) else name, BUNDLED)
    classes = checked_classes(classes)
    bunch = getattr(sklearn_datasets(f"the data set {name!r}"), f"load_{name}")()
    notes = ["class 0 is malignant and class 1 is benign"] if name == "breast_cancer" else []
    features = list(map(str, bunch.feature_names))
    return assemble(name, RawData(bunch.data, bunch.target, features, notes), classes)


def clouds(rows: int = 1000, dim: int = 10, separation: float = 2.0, seed: int = 0) -> Dataset:
    """Draw two Gaussian clouds, N(−m, I) with the label −1 and N(m, I) with the label +1.

    The mean m lies along (1, …, 1).

    Args:
        rows: the number of rows, half of which are in each cloud.
        dim: the number of features.
        separation: the distance ‖2m‖ between the two means.
        seed: the seed of the draws.

    Returns:
        A `Dataset` whose rows are in random order.
    """
    rows, dim = checks.count("rows", rows, 2), checks.count("dim", dim, 1)
    separation = float(checks.number("separation", separation, zero=True))
    random = np.random.default_rng(checks.count("seed", seed))
    devices.require_memory(8 * rows * (dim + 3), "lower rows or dim", host=True)
    y = random.permutation(np.resize([1.0, -1.0], rows))
    x = random.standard_normal((rows, dim))
    x += y[:, None] * (separation / 2 / np.sqrt(dim))
    return Dataset(x, y, [f"x[{column}]" for column in range(dim)], (-1, 1))
