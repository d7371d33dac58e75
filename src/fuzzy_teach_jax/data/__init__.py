"""Data sets: reading them, preparing them, and fitting a target w* to them."""

from .dataset import Dataset
from .files import load
from .fitting import fit
from .preparing import split, standardise
from .samples import BUNDLED, bundled, clouds
from .vectors import read_vectors

__all__ = [
    "BUNDLED",
    "Dataset",
    "bundled",
    "clouds",
    "fit",
    "load",
    "read_vectors",
    "split",
    "standardise",
]
