"""What to change when runs do not converge: of all the causes, those that a setting allows."""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto


class Obstacle(StrEnum):
    """A fact about a setting that can keep its runs from converging. Results store the values."""

    RATES_ABOVE = auto()  # the true rates can exceed the highest that the teacher assumes
    RATES_BELOW = auto()
    RATES_UNCHECKED = auto()  # the teacher or the rate process states no interval
    RATE_ZERO = auto()  # L = 0
    RATES_ENDED = auto()  # the true rate of the last step is 0, as when a schedule has run out
    INTERVAL = auto()  # the teacher allows for more than one rate
    RADIUS = auto()
    LABEL_BOUND = auto()
    POOL = auto()  # rows are shown as they are
    SPAN = auto()  # examples are made from rows
    NOISE = auto()
    WEIGHT_DECAY = auto()
    OPTIMISER = auto()  # the step is not −η times the gradient
    OTHER_LOSS = auto()  # the teacher is told of a loss that may not be the student's
    SEARCHED_LOSS = auto()  # the loss has no closed form, so it may be flat, steep or bounded
    FIXED_GAMMA = auto()
    FLOAT32 = auto()
    # How the distance moved over the last steps, where that was recorded.
    FALLING = auto()
    LEVEL = auto()  # or rising, but still below the first distance
    GROWING = auto()


Conditions = Collection[Obstacle]

NOTICEABLE = 0.02
"""The least relative change of a distance that advice calls a rise or a fall."""

_TOO_HIGH = (
    "The true rates exceed the highest that the teacher assumes, so steps overshoot. "
    "Give it an interval that covers them."
)
_FLOAT64 = (
    'precision = "float64" in a config; in Python, jax.config.update("jax_enable_x64", True) '
    "and a float64 w0"
)


def stored(conditions: Conditions) -> str:
    """The conditions as a sweep's results hold them. An empty text there means unknown."""
    return " ".join(sorted(conditions)) or "none"


def restored(text: object) -> frozenset[Obstacle] | None:
    """The inverse of `stored`. Words that a later version wrote are passed over."""
    if not isinstance(text, str) or not text:
        return None
    return frozenset(one for one in Obstacle if one in text.split())


def for_running(conditions: Conditions) -> str:
    """Advice for runs whose steps ran out."""
    if Obstacle.GROWING in conditions:
        return f"The distance had grown. {for_diverged(conditions)}"
    if Obstacle.RATES_ENDED in conditions:
        return "The last rate was 0, at which no example helps. Keep the rates above 0 for longer."
    floors = _present(
        conditions,
        {
            Obstacle.RATE_ZERO: "a rate of 0",
            Obstacle.POOL: "a fixed pool",
            Obstacle.SPAN: "an error outside the span of the rows",
            Obstacle.NOISE: "noise",
            Obstacle.WEIGHT_DECAY: "weight decay",
            Obstacle.OPTIMISER: "the student's optimiser",
            Obstacle.OTHER_LOSS: "a teacher who is wrong about the loss",
        },
    )
    floor = f"{_either(floors).capitalize()} can hold it above tol for good." if floors else ""
    if Obstacle.LEVEL in conditions and floors:
        return f"The distance had stopped falling. {floor} Judge such runs by their last values."
    remedies = _present(
        conditions,
        {
            Obstacle.RADIUS: "allow a larger radius",
            Obstacle.LABEL_BOUND: "allow a larger label_bound",
            Obstacle.FIXED_GAMMA: "change gamma",
        },
    )
    if Obstacle.RATES_BELOW in conditions or Obstacle.RATES_ABOVE in conditions:
        remedies.append("give the teacher an interval that covers the true rates")
    if Obstacle.LEVEL in conditions:
        if Obstacle.SEARCHED_LOSS in conditions:
            remedies.append("check the loss with ft.teachability")
        if Obstacle.FLOAT32 in conditions:
            remedies.append("use float64, in case the steps are lost in the rounding of w")
        remedy = _either(remedies or ["raise tol"]).capitalize()
        return f"The distance had stopped falling. {remedy}."
    trend = "was still falling" if Obstacle.FALLING in conditions else "is still above tol"
    remedy = _either(["raise steps", *remedies]).capitalize()
    return f"The distance {trend}. {remedy}. {floor}".strip()


def for_diverged(conditions: Conditions) -> str:
    """Advice for runs whose distance grew a millionfold or stopped being finite."""
    if Obstacle.RATES_ABOVE in conditions:
        return _TOO_HIGH
    remedies = _present(
        conditions,
        {
            Obstacle.RATES_UNCHECKED: "check that the teacher allows for the highest true rate",
            Obstacle.OTHER_LOSS: "give the teacher the student's own loss",
            Obstacle.FIXED_GAMMA: "lower gamma",
            Obstacle.NOISE: "lower the noise",
            Obstacle.POOL: "standardise the rows",
        },
    )
    return f"The steps overshoot. {_either([*remedies, 'lower the rates']).capitalize()}."


def for_at_precision(conditions: Conditions) -> str:
    """Advice for runs that reached the rounding floor."""
    floor = "The distance reached the rounding floor, 8·ε·‖target‖, which lies above tol. Raise tol"
    return (
        f"{floor}, or use float64: {_FLOAT64}." if Obstacle.FLOAT32 in conditions else f"{floor}."
    )


def for_stalled(conditions: Conditions, labels: str | None) -> str:
    """Advice for runs to which no example could be shown."""
    is_searched = Obstacle.SEARCHED_LOSS in conditions
    rates = " for every rate that the teacher assumes" * (Obstacle.INTERVAL in conditions)
    lines = [f"No permitted example makes progress{rates}."]
    if labels == "sign":
        lines.append(
            "Truthful signs never lower ⟨w, w*⟩, so they cannot undo an overshoot, or bring back a "
            'student who starts beyond the target. Allow "either" labels.'
        )
        return " ".join(lines)
    remedies = _present(
        conditions,
        {
            Obstacle.POOL: "add rows or let the teacher rescale them",
            Obstacle.RADIUS: "allow a larger radius",
            Obstacle.LABEL_BOUND: "allow a larger label_bound",
            Obstacle.INTERVAL: "narrow the interval",
            Obstacle.SEARCHED_LOSS: "start the student where its loss has a slope",
        },
    )
    lines += [f"{_either(remedies).capitalize()}."] * bool(remedies)
    if Obstacle.SPAN in conditions:
        lines.append("An error outside the span of the rows cannot be taught.")
    if is_searched and labels == "value":
        lines.append('If the loss is one of the margin, it needs "sign" or "either" labels.')
    if is_searched and Obstacle.FLOAT32 in conditions and Obstacle.POOL not in conditions:
        lines.append("If it is steep or saturates, float64 gets further than float32.")
    return " ".join(lines)


def _present(conditions: Conditions, phrases: dict[Obstacle, str]) -> list[str]:
    return [phrase for condition, phrase in phrases.items() if condition in conditions]


def _either(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} or {last}" if others else last
