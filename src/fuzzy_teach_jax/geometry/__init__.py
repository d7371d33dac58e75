"""Mirror maps: a strongly convex potential F on a convex set, written for one vector."""

from .base import Geometry
from .domains import Ball, Box, Domain, L1Ball, Simplex, Space
from .maps import Entropy, Euclidean, PNorm

__all__ = [
    "Ball",
    "Box",
    "Domain",
    "Entropy",
    "Euclidean",
    "Geometry",
    "L1Ball",
    "PNorm",
    "Simplex",
    "Space",
]
