"""Students: how the weights change when an example is shown."""

from ..models.base import ACTIVATIONS
from .base import Student
from .example import Example, MiniBatch
from .mirror import Mirror
from .optimiser import Optax
from .sgd import SGD

__all__ = ["ACTIVATIONS", "SGD", "Example", "MiniBatch", "Mirror", "Optax", "Student"]
