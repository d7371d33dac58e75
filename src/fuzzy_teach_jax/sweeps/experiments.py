"""The experiments on online learning that a config can name, and what each one stores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, get_args

import jax
import numpy as np

from .. import online
from ..core import checks
from ..core.forms import user_code
from ..core.identity import Identity, identify
from ..core.jaxprs import content_of
from ..online.convex import requests
from ..online.convex.descent import Form
from ..online.convex.separation import checked_sample_size
from ..online.games import require_playable
from ..online.rounds import learner_identity, ready
from .building import Builder, blame
from .catalogue import plain
from .config import Table
from .digests import Traces, traces_of
from .points import key_words

Measure = Callable[..., dict[str, Any]]
"""(runs=, key=, first_run=) ↦ each variable, for those runs."""
Identify = Callable[[], dict[str, Identity]]
"""Traces the user's code in an experiment's parts."""
Ready = tuple[Measure, Identify]


@dataclass(frozen=True)
class Trial:
    """One point of an experiment's grid."""

    index: tuple[int, ...]
    runs: int
    seed: int
    dtype: np.dtype
    measure: Measure
    identify: Identify

    derived: ClassVar[str] = ""
    """As `Cell.derived`. An experiment reads no default off its parts."""

    @cached_property
    def traces(self) -> Traces:
        """The digests of the user's code when the sweep was planned."""
        with jax.enable_x64(self.dtype == np.float64):
            return traces_of(self.identify())


class Variable(NamedTuple):
    meaning: str
    dtype: Any = float
    per_run: bool = True


@dataclass(frozen=True)
class Experiment:
    prepare: Callable[[Table, Builder, np.dtype], Ready]
    """Checks one cell's settings."""
    variables: dict[str, Variable]
    measured: tuple[str, ...]
    """The variables whose means are shown."""
    references: tuple[str, ...]
    """The variables, one per cell, that the means are shown beside."""
    size: str
    """The key that runs along a figure, if it is an axis."""
    caption: str


def _fields(experiment: Callable[..., Any], *names: str) -> Measure:
    def measure(**batch: Any) -> dict[str, Any]:
        result = experiment(**batch)
        return {name: getattr(result, name) for name in names}

    return measure


def _convex(settings: Table, builder: Builder, dtype: np.dtype, role: str, count: str) -> list[Any]:
    """The geometry, the losses, the dimension and the number of losses."""
    dim = checks.count("dim", settings["dim"], least=1)
    geometry, losses = (builder.build(name, name, settings[name]) for name in ("geometry", role))
    with blame("geometry"):
        requests.geometry(geometry, dim, dtype)
    checks.part(role, losses, online.Problem if role == "problem" else online.LossSequence)
    return [geometry, losses, dim, checks.count(count, settings[count], 1, requests.MOST_ROUNDS)]


def _with_trace(measure: Measure, role: str, parts: list[Any]) -> Ready:
    """A convex experiment is one JAX program, so the trace of one run identifies its parts."""

    def one_run(key: Any) -> dict[str, Any]:
        return measure(runs=1, key=key, first_run=0)

    return measure, lambda: {role: identify(one_run, key_words(0))} if user_code(parts) else {}


def _regret(settings: Table, builder: Builder, dtype: np.dtype) -> Ready:
    form: Any = checks.choice(
        "form", plain(str(settings["form"])).replace("_", "-"), get_args(Form)
    )
    requests.optional("rate", settings["rate"], dtype)
    problem = _convex(settings, builder, dtype, "sequence", "rounds")
    run = partial(online.regret_experiment, *problem, rate=settings["rate"], form=form, dtype=dtype)
    return _with_trace(_fields(run, "regret", *_SOLVED), "geometry or sequence", problem)


def _erm(settings: Table, builder: Builder, dtype: np.dtype) -> Ready:
    requests.optional("beta", settings["beta"], dtype)
    problem = _convex(settings, builder, dtype, "problem", "sample_size")
    run = partial(online.erm_experiment, *problem, beta=settings["beta"], dtype=dtype)
    return _with_trace(_fields(run, "excess_risk", *_SOLVED), "geometry or problem", problem)


def _worst_erm(settings: Table, builder: Builder, dtype: np.dtype) -> Ready:
    count = checked_sample_size(settings["sample_size"])
    run = partial(online.separation_experiment, count, dtype=dtype)
    return _fields(run, "bad_risk", "regularised_risk", *_SOLVED), lambda: {}  # no parts


def _learner(settings: Table, builder: Builder) -> online.Learner:
    learner = builder.build("learner", "learner", settings["learner"], margin=settings["margin"])
    with blame("learner"):
        return checks.part("learner", learner, online.Learner)


def _learner_trace(learner: online.Learner, dim: int, dtype: np.dtype) -> Identify:
    return lambda: {"learner": learner_identity(ready(learner, dtype), dim, dtype)}


def _mistakes(settings: Table, builder: Builder, dtype: np.dtype) -> Ready:
    sizes = {"dim": settings["dim"], "margin": settings["margin"]}
    adversary = builder.build("adversary", "adversary", settings["adversary"], **sizes)
    with blame("adversary"):
        require_playable(checks.part("adversary", adversary, online.Adversary), 1)
    learner = _learner(settings, builder)
    if user_code((learner, adversary)):  # what they do in NumPy has no trace
        bound = learner.mistake_bound(adversary.dim, adversary.margin)
        game = content_of(adversary.instances()), adversary.forced, adversary.norm, learner.norm
        builder.catalogue.made.add_numbers("the game", (*game, bound))
    run = partial(online.play, learner, adversary)
    fields = _fields(run, "mistakes", "margin", "forced", "bound", "construction")

    def measure(**batch: Any) -> dict[str, Any]:  # `margin` itself may be an axis
        return {k.replace("margin", "checked_margin"): v for k, v in fields(**batch).items()}

    return measure, _learner_trace(learner, adversary.dim, dtype)


def _fit(settings: Table, builder: Builder, dtype: np.dtype) -> Ready:
    if builder.rows is None:
        raise ValueError("the experiment fit needs a [data] table")
    (x, y), passes = builder.rows.train, checks.count("passes", settings["passes"], least=1)
    with blame("data"):
        checks.signs(y)
    learner = _learner(settings, builder)
    run = partial(online.fit, learner, x.astype(dtype), y, passes=passes)
    fields, words = _fields(run, "mistakes", "updates"), builder.rows.description
    trace = _learner_trace(learner, x.shape[1], dtype)
    return lambda **batch: fields(**batch) | {"rows_used": words}, trace


_SOLVED = {
    "bound": Variable("bound", per_run=False),
    "gap": Variable("duality gap of the solver"),
    "converged": Variable("whether the solver converged", bool),
}
EXPERIMENTS = {
    "regret": Experiment(
        _regret,
        {"regret": Variable("average regret"), **_SOLVED},
        measured=("regret",),
        references=("bound",),
        size="rounds",
        caption="Mirror descent against the best fixed point. The bound holds for every run.",
    ),
    "erm": Experiment(
        _erm,
        {"excess_risk": Variable("excess risk"), **_SOLVED},
        measured=("excess_risk",),
        references=("bound",),
        size="sample_size",
        caption="Regularised ERM. The bound is on the mean, not on each sample.",
    ),
    "worst_erm": Experiment(
        _worst_erm,
        {
            "bad_risk": Variable("risk of a bad ERM"),
            "regularised_risk": Variable("risk of regularised ERM"),
            **_SOLVED,
            "bound": Variable("bound for regularised ERM", per_run=False),
        },
        measured=("bad_risk", "regularised_risk"),
        references=("bound",),
        size="sample_size",
        caption="In d = 2^sample_size, the worst ERM is at least as bad as the one shown. "
        "Whether a regulariser always suffices stays open.",
    ),
    "mistakes": Experiment(
        _mistakes,
        {
            "mistakes": Variable("mistakes", np.int64),
            "checked_margin": Variable("margin of the separator, as checked"),
            "forced": Variable("forced on any learner", per_run=False),
            "bound": Variable("the learner's bound", per_run=False),
            "construction": Variable("construction", object, per_run=False),
        },
        measured=("mistakes",),
        references=("forced", "bound"),
        size="dim",
        caption="Every game has a checked separator. The gap between the forced count and the "
        "bound stays open.",
    ),
    "fit": Experiment(
        _fit,
        {
            "mistakes": Variable("mistakes", np.int64),
            "updates": Variable("updates", np.int64),
            "rows_used": Variable("the data's size, classes and omissions", object, per_run=False),
        },
        measured=("mistakes", "updates"),
        references=(),
        size="passes",
        caption="The training rows in order. No margin is known, so there is no bound.",
    ),
}
