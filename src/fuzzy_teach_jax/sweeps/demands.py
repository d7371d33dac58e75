"""What one run of a cell demands of a device, which is all that cutting a sweep needs to know."""

from collections.abc import Hashable
from typing import NamedTuple


class Demands(NamedTuple):
    """The sizes and the cost of one run of a cell."""

    form: Hashable
    """What cells must have in common to share a batch, beside the form of their settings."""
    in_loop: int
    """The number of floats that the run works on."""
    floats: int
    """The number of floats in its inputs and its result."""
    work: int
    """Its cost, roughly in student-steps."""
    is_slow: bool = False
    """Whether one tile of such runs can take many seconds, and so is worth a chunk of its own."""
    trials: int = 0
    """The entries of a pool that its students' steps are tried on."""
