"""The sources' claims, each as an experiment through the public API."""

from .claim import Claim
from .run import reproduce

__all__ = ["Claim", "reproduce"]
