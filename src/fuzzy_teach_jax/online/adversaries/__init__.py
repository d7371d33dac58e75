"""Adversaries that force mistakes on any learner, and prove that a separator existed."""

from .base import Adversary
from .halving import LogarithmicAdversary
from .orthogonal import HadamardAdversary, L2Adversary
from .product import ProductAdversary
from .strongest import L1Adversary

__all__ = [
    "Adversary",
    "HadamardAdversary",
    "L1Adversary",
    "L2Adversary",
    "LogarithmicAdversary",
    "ProductAdversary",
]
