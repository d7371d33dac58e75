"""Teachers who act on what they observe of the student, and on the loss that they believe in."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.gradients import HARMLESS_LABEL
from ..core.parts import as_pytree, replaced
from ..core.vectors import Vector
from ..losses import Loss
from ..observations import Observation, Weights, with_noise
from ..students import Example, Student
from .base import Teacher


class Observing(Teacher):
    """A teacher who gets a view of the student in place of w. A subclass supplies `teach`.

    Args:
        loss: the loss that it takes the student to have. None is the true one.
        noise: short for `observation=ft.observations.Weights(noise)`.
        observation: what it observes, from `ft.observations`. None is w itself.
    """

    loss: Loss | None
    noise: Number | None
    observation: Observation | None = eqx.field(default=None, kw_only=True)

    usual_observation: ClassVar[Observation] = Weights()
    """What it observes unless it is given an `observation`. Its `noise` applies to this one."""
    needs_weights: ClassVar[bool] = False
    """Whether `teach` takes its view to be a vector that stands for w."""

    def __init__(
        self,
        loss: Loss | None = None,
        noise: Number | None = None,
        *,
        observation: Observation | None = None,
    ) -> None:
        self.loss = None if loss is None else as_pytree("loss", loss)
        self.noise = None if noise is None else checks.number("noise", noise, zero=True)
        self.observation = observation
        if observation is None:
            return
        checks.part("observation", observation, Observation)
        if noise is not None:
            raise ValueError("give either noise or observation; an observation has its own noise")
        if self.needs_weights and not observation.reveals_weights:
            raise ValueError(
                f"{type(self).__name__} needs a view of w, which {observation!r} does not give; "
                "use Examining, or on a pool Surrogate or Imitation"
            )

    @property
    def observes(self) -> Observation:
        """The observation that is in force."""
        if self.observation is None:
            return with_noise(self.usual_observation, self.noise)
        return self.observation

    @property
    def sees_exactly(self) -> bool:
        """Whether its view is the same in all coordinates, so that a run may be reduced."""
        return bool(self.observes.reducible)

    def first_state(self, student: Student, w: Vector, target: Vector) -> Any:
        """Return the state before the first example.

        Args:
            student: the real student.
            w: the start. A teacher who may not see it gets `target` instead.
            target: the target weights.
        """
        return None

    @abc.abstractmethod
    def teach(
        self, state: Any, student: Student, view: Any, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """Return the next example and state.

        Args:
            state: what `first_state` or the last call returned.
            student: the student as this teacher believes it to be.
            view: what it observes: a vector that stands for w, or an `Exam`.
            target: the target weights.
            key: a random key, new for each run and step.
        """

    def believed(self, student: Student) -> Student:
        return student if self.loss is None else replaced(student, loss=self.loss)

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        return self.first_state(student, w if self.observes.reveals_weights else target, target)

    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        observation, believed = self.observes, self.believed(student)
        view = observation.view(student, w, target, key)
        if not observation.reveals_weights:  # An optimiser's state would give w away too.
            believed = believed.in_state(None)
        example, state = self.teach(state, believed, view, target, key)
        if observation.is_random is False:
            return example, state
        # The next view may offer what this one does not, so show x = 0 and look again.
        stalled = jnp.asarray(example.stalled)
        waits = stalled & observation.is_random
        y = jnp.where(waits, HARMLESS_LABEL, example.y)
        return example._replace(y=y, stalled=stalled & ~waits), state
