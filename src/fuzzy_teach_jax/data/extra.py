"""Importing scikit-learn, which is an optional dependency."""

from importlib import import_module
from types import ModuleType


def sklearn_datasets(purpose: str) -> ModuleType:
    try:
        return import_module("sklearn.datasets")
    except ImportError:
        raise ValueError(
            f'{purpose} needs scikit-learn: pip install scikit-learn, or the extra "[data]"'
        ) from None
