"""The experiments other than teaching that a config can name, and what each one stores."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np

from .. import online
from ..core import checks
from ..core.forms import user_code
from ..core.identity import Identity, identify
from ..core.jaxprs import content_of
from ..engine.draws import one_key
from ..online import fitting, games
from ..online.convex import requests
from ..online.convex.descent import Form, seeded_regret
from ..online.convex.erm import seeded_erm
from ..online.convex.separation import seeded_separation
from ..online.rounds import floats_of, learner_identity, ready
from ..runtime.inputs import in_precision
from . import searches
from .building import Builder, blame
from .catalogue import plain
from .config import Table
from .points import key_words
from .trials import EachRun, Identify, Task

_ROUNDING = 1e-4  # some runs meet their bound exactly, and must not count as above it


class Quantity(NamedTuple):
    meaning: str
    dtype: Any = float
    per_run: bool = True


class Event(NamedTuple):
    """Something that happens in some runs, which are counted."""

    meaning: str
    """It completes the words "runs that"."""
    happens: Callable[[Mapping[str, np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Experiment:
    prepare: Callable[[Table, Builder, np.dtype], Task]
    """Checks one cell's settings."""
    variables: dict[str, Quantity]
    measured: tuple[str, ...]
    """The variables whose means are shown."""
    references: tuple[str, ...]
    """The variables, one per cell, that the means are shown beside."""
    size: str
    """The key that runs along a figure, if it is an axis."""
    caption: str
    events: dict[str, Event] = field(default_factory=dict)
    worst: str | None = None
    """The variable whose largest value is shown too, since its bound holds for every run."""
    curves: dict[str, str] = field(default_factory=dict)
    """The meanings of the variables along the steps. An experiment that has any is a search: each
    cell has one answer, and no runs of its own."""


def _convex(settings: Table, builder: Builder, dtype: np.dtype, role: str) -> tuple[Any, Any, int]:
    """The geometry, the losses and the dimension."""
    dim = checks.count("dim", settings["dim"], least=1)
    geometry, losses = (builder.build(name, name, settings[name]) for name in ("geometry", role))
    with blame("geometry"):
        requests.geometry(geometry, dim, dtype)
    checks.part(role, losses, online.Problem if role == "problem" else online.LossSequence)
    return geometry, losses, dim


def _solving(seeded: requests.Seeded, role: str | None) -> Task:
    """The task of a convex experiment. `role` names its parts, if the config chooses any."""
    work, arguments, dtype, rounds, dim, held, _ = seeded

    def measure(each_run: EachRun) -> dict[str, Any]:
        fields = each_run(work)
        if role:
            requests.require_sound(fields)
        return fields

    def trace() -> dict[str, Identity]:
        """The experiment is one JAX program, so the trace of one run identifies its parts."""
        if not (role and user_code(arguments)):
            return {}
        first = np.uint32(0), one_key(key_words(0))
        return {role: identify(work, *first, *in_precision(arguments, dtype))}

    floats = requests.solver_floats(rounds, dim) + held
    return Task(arguments, measure, trace, floats, returned=2 * dim + 16, work=rounds * dim)


def _regret(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    form: Any = checks.choice(
        "form", plain(str(settings["form"])).replace("_", "-"), get_args(Form)
    )
    parts = _convex(settings, builder, dtype, "sequence")
    seeded = seeded_regret(*parts, settings["rounds"], dtype, settings["rate"], form)
    return _solving(seeded, "geometry or sequence")


def _erm(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    parts = _convex(settings, builder, dtype, "problem")
    seeded = seeded_erm(*parts, settings["sample_size"], dtype, settings["beta"])
    return _solving(seeded, "geometry or problem")


def _worst_erm(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    return _solving(seeded_separation(settings["sample_size"], dtype), None)


def _learner(settings: Table, builder: Builder, dtype: np.dtype) -> online.Learner:
    learner = builder.build("learner", "learner", settings["learner"], margin=settings["margin"])
    with blame("learner"):
        ready(learner, dtype)
    return learner


def _learner_trace(learner: online.Learner, dim: int, dtype: np.dtype) -> Identify:
    return lambda: {"learner": learner_identity(ready(learner, dtype), dim, dtype)}


def _text_of(settings: Table, *keys: str) -> str:
    return json.dumps([settings[key] for key in keys], default=str)


def _mistakes(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    sizes = {"dim": settings["dim"], "margin": settings["margin"]}
    adversary = builder.build("adversary", "adversary", settings["adversary"], **sizes)
    with blame("adversary"):
        games.require_playable(checks.part("adversary", adversary, online.Adversary), 1)
    learner, dim, rounds = _learner(settings, builder, dtype), adversary.dim, adversary.rounds
    if user_code((learner, adversary)):  # what they do in NumPy has no trace
        bound = learner.mistake_bound(dim, adversary.margin)
        game = content_of(adversary.instances()), adversary.forced, adversary.norm, learner.norm
        builder.catalogue.made.add_numbers("the game", (*game, bound))

    def measure(each_run: EachRun) -> dict[str, Any]:
        games.require_playable(adversary, each_run.runs)
        _, fields = games.checked_games(adversary, dtype, each_run)
        # `margin` itself may be an axis.
        return {"mistakes": fields["mistakes"], "checked_margin": fields["margin"]}

    return Task(
        (learner,),
        measure,
        _learner_trace(learner, dim, dtype),
        in_loop=floats_of(dim),
        returned=8 * (dim + rounds),  # the labels and the separator, with copies in float64
        work=rounds * dim,
        tables=_text_of(settings, "adversary", *sizes),
        facts={
            "forced": adversary.forced,
            "bound": games.bound_against(learner, adversary),
            "construction": adversary.construction,
        },
    )


def _fit(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    if builder.rows is None:
        raise ValueError("the experiment fit needs a [data] table")
    x, y = builder.rows.train
    passes = fitting.checked_passes(settings["passes"], len(x))
    with blame("data"):
        checks.signs(y)
    learner, dim = _learner(settings, builder, dtype), x.shape[1]

    def measure(each_run: EachRun) -> dict[str, Any]:
        checks.finite_floats("x", rows := x.astype(dtype))
        fitted = each_run(fitting.fit_one, rows, y.astype(dtype), np.asarray(passes, np.int32))
        fitting.require_no_fault(fitted, rows, y, dtype)
        return {"mistakes": fitted.mistakes, "updates": fitted.updates}

    return Task(
        (learner,),
        measure,
        _learner_trace(learner, dim, dtype),
        in_loop=floats_of(dim),
        returned=dim + 2,
        work=passes * x.size,
        tables=_text_of(settings, "data", "passes"),
        facts={"rows_used": builder.rows.description},
    )


def _above_bound(name: str) -> dict[str, Event]:
    def happens(runs: Mapping[str, np.ndarray]) -> np.ndarray:
        return runs[name] > runs["bound"] * (1 + _ROUNDING)

    return {"above_bound": Event("are above the bound", happens)}


_UNSOLVED = {"unsolved": Event("the solver did not finish", lambda runs: runs["converged"] == 0)}
_BAD_ERM = {"bad_erm": Event("have a bad ERM", lambda runs: runs["bad_risk"] > 0)}
_SOLVED = {
    "bound": Quantity("bound", per_run=False),
    "gap": Quantity("duality gap of the solver"),
    "converged": Quantity("whether the solver converged", bool),
}


def _once(**meanings: str | tuple[str, Any]) -> dict[str, Quantity]:
    """The variables of a search, each from its meaning and, unless it is a float, its type."""
    pairs = {name: (one, float) if isinstance(one, str) else one for name, one in meanings.items()}
    return {name: Quantity(text, dtype, per_run=False) for name, (text, dtype) in pairs.items()}


_OF_A_SEARCH = _once(
    caution=("what the numbers alone do not say", object),
    rows_used=("the data's size, classes and omissions", object),
)
EXPERIMENTS = {
    "regret": Experiment(
        _regret,
        {"regret": Quantity("average regret"), **_SOLVED},
        measured=("regret",),
        references=("bound",),
        size="rounds",
        caption="Mirror descent against the best fixed point. The bound holds for every run.",
        events=_UNSOLVED | _above_bound("regret"),
        worst="regret",
    ),
    "erm": Experiment(
        _erm,
        {"excess_risk": Quantity("excess risk"), **_SOLVED},
        measured=("excess_risk",),
        references=("bound",),
        size="sample_size",
        caption="Regularised ERM. The bound is on the mean, not on each sample.",
        events=_UNSOLVED | _above_bound("excess_risk"),
    ),
    "worst_erm": Experiment(
        _worst_erm,
        {
            "bad_risk": Quantity("risk of a bad ERM"),
            "regularised_risk": Quantity("risk of regularised ERM"),
            **_SOLVED,
            "bound": Quantity("bound for regularised ERM", per_run=False),
        },
        measured=("bad_risk", "regularised_risk"),
        references=("bound",),
        size="sample_size",
        caption="In d = 2^sample_size, the worst ERM is at least as bad as the one shown. "
        "Whether a regulariser always suffices stays open.",
        events=_UNSOLVED | _above_bound("regularised_risk") | _BAD_ERM,
    ),
    "mistakes": Experiment(
        _mistakes,
        {
            "mistakes": Quantity("mistakes", np.int64),
            "checked_margin": Quantity("margin of the separator, as checked"),
            "forced": Quantity("forced on any learner", per_run=False),
            "bound": Quantity("the learner's bound", per_run=False),
            "construction": Quantity("construction", object, per_run=False),
        },
        measured=("mistakes",),
        references=("forced", "bound"),
        size="dim",
        caption="Every game has a checked separator. The gap between the forced count and the "
        "bound stays open.",
        events=_above_bound("mistakes"),
        worst="mistakes",
    ),
    "fit": Experiment(
        _fit,
        {
            "mistakes": Quantity("mistakes", np.int64),
            "updates": Quantity("updates", np.int64),
            "rows_used": Quantity("the data's size, classes and omissions", object, per_run=False),
        },
        measured=("mistakes", "updates"),
        references=(),
        size="passes",
        caption="The training rows in order. No margin is known, so there is no bound.",
    ),
    "worst_rates": Experiment(
        searches.worst_rates,
        _once(
            final_distance="last distance, worst rates",
            ends_distance="last distance, worst ends",
            final_one_step_distance="last distance, one step ahead",
            ends_exhausted=("whether every sequence of L and U was tried", bool),
            ending=("how the worst run ended", object),
            lowest_rate="lowest rate allowed",
            highest_rate="highest rate allowed",
        )
        | _OF_A_SEARCH,
        measured=(),
        references=("final_distance", "ends_distance", "final_one_step_distance"),
        size="steps",
        caption="Each distance is a lower bound on the worst case, and its rates are the proof.",
        curves={
            "rate": "the worst rate, which leads from this step to the next",
            "distance": "distance to the target under the worst rates",
            "one_step_distance": "distance under the adversary who looks one step ahead",
        },
    ),
    "tail_probability": Experiment(
        searches.tail_probability,
        _once(
            probability="probability of not converging",
            probability_low="lower end of its 95% interval",
            probability_high="upper end of its 95% interval",
            verdict=("estimated, uncertain, unreached or rounding", object),
            initial_distance="first distance to the target",
        )
        | _OF_A_SEARCH,
        measured=(),
        references=("probability", "probability_low", "probability_high"),
        size="steps",
        caption="Each probability is for one start and one target.",
        curves={
            "by_step": "probability of not having converged by this step",
            "by_step_low": "lower end of the 95% confidence interval of by_step",
            "by_step_high": "upper end of the 95% confidence interval of by_step",
        },
    ),
}
