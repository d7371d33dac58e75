"""The `fuzzy-teach` command."""

from .commands import app

__all__ = ["app"]
