"""What a config may name: the built-in parts, and objects in the user's own files."""

import hashlib
import importlib.util
import inspect
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import optax

from .. import (
    data,
    examples,
    geometry,
    losses,
    models,
    observations,
    online,
    rates,
    solvers,
    students,
    teachers,
)
from ..core import checks
from . import datasets, points, user_code
from .digests import Digests
from .recording import Record


@dataclass(frozen=True)
class Role:
    """A place in a config that takes a part."""

    kinds: dict[str, Any]
    default: str
    inputs: int | None = None
    """For a role filled by a function, how many arguments the engine passes it."""
    fallbacks: dict[str, Any] = field(default_factory=dict)
    """Values for required keys that a config leaves out."""


_POINTS = {
    "normal": points.Normal,
    "values": points.Values,
    "simplex": points.OnSimplex,
    "init": points.Init,
}
_RATES = Role(
    {
        "constant": rates.Constant,
        "uniform": rates.Uniform,
        "two_point": rates.TwoPoint,
        "decaying": rates.Decaying,
        "given": rates.Given,
        "worst": rates.Worst,
        "schedule": rates.Schedule,
        "per_run": rates.PerRun,
        "markov": rates.Markov,
    },
    "uniform",
)
_OPTIMISERS = ("adam", "adagrad", "lbfgs", "lion", "rmsprop", "sgd")
_TRANSFORMS = ("adam", "adamw", "adagrad", "lion", "rmsprop", "sgd")
_SCHEDULES = (
    "cosine_decay_schedule",
    "warmup_cosine_decay_schedule",
    "exponential_decay",
    "warmup_exponential_decay_schedule",
    "linear_schedule",
    "polynomial_schedule",
    "cosine_onecycle_schedule",
    "linear_onecycle_schedule",
)
ROLES = {
    "teacher": Role(
        {
            "minimax": teachers.Minimax,
            "omniscient": teachers.Omniscient,
            "rate_estimating": teachers.RateEstimating,
            "mean_square": teachers.MeanSquare,
            "fixed_scale": teachers.FixedScale,
            "random": teachers.Random,
            "surrogate": teachers.Surrogate,
            "imitation": teachers.Imitation,
            "oracle": teachers.Oracle,
            "scheduled": teachers.Scheduled,
            "examining": teachers.Examining,
            "classroom": teachers.Classroom,
            "blind_classroom": teachers.BlindClassroom,
            "numerical_classroom": teachers.NumericalClassroom,
        },
        "minimax",
    ),
    "law": _RATES,
    "schedule": Role(
        {"cosine": rates.Cosine, "warm_up": rates.WarmUp, "step_decay": rates.StepDecay}
        | {name: getattr(optax, name) for name in _SCHEDULES},
        "cosine",
        inputs=1,
    ),
    "observation": Role(
        {"weights": observations.Weights, "answers": observations.Answers}, "weights"
    ),
    "examples": Role(
        {
            "ray": examples.Ray,
            "ball": examples.Ball,
            "pool": examples.Pool,
            "rescaled_pool": examples.RescaledPool,
            "span": examples.Span,
            "label_synthesis": examples.LabelSynthesis,
            "batch": examples.Batch,
        },
        "ray",
    ),
    "solver": Role({"search": solvers.Search, "gradient": solvers.Gradient}, "search"),
    "optimiser": Role({name: getattr(optax, name) for name in _OPTIMISERS}, "adam"),
    "student": Role(
        {"sgd": students.SGD, "optax": students.Optax, "mirror": students.Mirror}, "sgd"
    ),
    "model": Role(
        {"linear": models.Linear, "mlp": models.MLP, "function": models.Function, "none": None},
        "linear",
    ),
    "transform": Role(
        {name: getattr(optax, name) for name in _TRANSFORMS}
        | {"momentum": partial(optax.sgd, momentum=0.9)},
        "adam",
        fallbacks={"learning_rate": 1.0},
    ),
    "loss": Role(
        {
            "squared": losses.squared,
            "absolute": losses.absolute,
            "power": losses.Power,
            "huber": losses.Huber,
            "hinge": losses.hinge,
            "logistic": losses.logistic,
            "cross_entropy": losses.cross_entropy,
        },
        "squared",
        inputs=2,
    ),
    "activation": Role({"none": None, **students.ACTIVATIONS}, "none", inputs=1),
    "rates": _RATES,
    "start": Role(_POINTS | {"near_target": points.NearTarget}, "normal"),
    "target": Role(_POINTS | {"fitted": datasets.Fitted}, "normal"),
    "data": Role(
        {"file": data.load, "clouds": data.clouds}
        | {name: partial(data.bundled, name) for name in data.BUNDLED},
        "file",
    ),
    "geometry": Role(
        {"euclidean": geometry.Euclidean, "entropy": geometry.Entropy, "p_norm": geometry.PNorm},
        "euclidean",
    ),
    "domain": Role(
        {"box": geometry.Box, "l1_ball": geometry.L1Ball, "simplex": geometry.Simplex}, "box"
    ),
    "sequence": Role(dict(online.SEQUENCES), "coins"),
    "problem": Role(dict(online.PROBLEMS), "absolute"),
    "learner": Role({"perceptron": online.Perceptron, "winnow": online.Winnow}, "perceptron"),
    "adversary": Role(
        {
            "l1": online.L1Adversary,
            "l2": online.L2Adversary,
            "hadamard": online.HadamardAdversary,
            "logarithmic": online.LogarithmicAdversary,
            "product": online.ProductAdversary,
        },
        "l1",
    ),
    "record": Role({"record": Record}, "record"),
}

ARRAY_KEYS = ("values", "rates")
"""Parameters that take a vector, or the rows of a `file`."""
LIST_KEYS = (*ARRAY_KEYS, "features", "ignore", "classes", "each")
"""Parameters whose one value is a list, so that only a list of lists is an axis."""
MODEL_LIST_KEYS = ("widths", "hidden")
"""The same within [student.model], where `features` is one number."""
OBJECT_KEYS = ("apply", "like")
"""Parameters of a model that name an object of the user's, and not a part."""
_FOR_MODELS = ("cross_entropy", "linear", "mlp", "function")
AS_A_SCHEDULE = 'use kind = "schedule", with this as its schedule'
HELD_KEYS = ("teacher", "rates", "schedule", "observation")
"""Parameters that take a part in some kinds, while other kinds mean a plain value by them."""
_ONLY_IF_WRITTEN = (
    *("oracle", "scheduled", "examining", "schedule", "per_run", "markov"),
    *ROLES["schedule"].kinds,
    *ROLES["observation"].kinds,
)


def plain(word: str) -> str:
    """A key or a built-in name, whatever its letter case and word separator."""
    return word.strip().lower().replace("-", "_").replace(" ", "_")


@dataclass
class Catalogue:
    """Resolves names. Each file is read once, so that its functions compile once."""

    folder: Path
    """What relative paths start from."""
    digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file, by its name in the config."""
    made: Digests = field(default_factory=Digests)
    """The digests of the user's Python objects."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each Python file that was run."""
    has_data: bool = False
    has_model: bool = False
    words: frozenset[str] = frozenset()
    """The keys and the text values of a config that is a dict, in their `plain` spelling."""
    _objects: dict[str, Any] = field(default_factory=dict)
    _loaded: dict[Any, Any] = field(default_factory=dict)

    def default(self, role: str) -> str:
        """The kind that a table means if it names none."""
        with_model = {"start": "init", "target": "init"} if self.has_model else {}
        with_data = {"examples": "pool", "target": "fitted"} if self.has_data else {}
        return (with_model | with_data).get(role, ROLES[role].default)

    def find(self, role: str, kind: Any) -> Any:
        """The class, function or instance that `kind` names."""
        kinds = ROLES[role].kinds
        if self.is_object(kind):
            return self._objects[kind]
        if isinstance(kind, str) and ":" in kind:
            file, _, name = kind.rpartition(":")
            module = self.remembered((user_code, file), lambda: self._run(file))
            if not hasattr(module, name):
                names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
                raise ValueError(f"{file} defines no {name!r}; {checks.suggest(name, names)}")
            return getattr(module, name)
        if role in ("rates", "law"):
            _require_a_process(kind)
        if isinstance(kind, str) and kind.lower().endswith(".py"):
            raise ValueError(f'name the {role} in its file, as in "{kind}:my_{role}"')
        return kinds[checks.choice(role, plain(kind) if isinstance(kind, str) else kind, kinds)]

    def named(self, name: str, value: Any) -> str:
        """A name under which a config finds `value`: `name`, with a number if that is taken."""
        is_built_in = any(plain(name) in role.kinds for role in ROLES.values())
        # Stored results know a user's `cross_entropy` by that name, which only a model needs.
        is_built_in &= self.has_model or plain(name) not in _FOR_MODELS
        # The same goes for a user's `cosine` or `Oracle`, unless the config needs the word itself.
        needed = self.words | ({ROLES["schedule"].default} if "schedule" in self.words else set())
        is_built_in &= plain(name) in needed or plain(name) not in _ONLY_IF_WRITTEN
        numbered = (f"{name}#{n}" for n in itertools.count(2))
        names = itertools.chain([] if is_built_in else [name], numbered)
        return next(one for one in names if self._objects.setdefault(one, value) is value)

    def is_object(self, kind: Any) -> bool:
        """Whether `kind` is the name that a Python object in a dict was given."""
        return isinstance(kind, str) and kind in self._objects

    def is_users(self, kind: Any) -> bool:
        """Whether `kind` names a Python object of the user's, and not a built-in part."""
        return self.is_object(kind) or (isinstance(kind, str) and ":" in kind)

    def once(self, maker: Callable[..., Any], settings: dict[str, Any], *shared: Any) -> Any:
        """`maker(*shared, **settings)`, made once for all cells. `shared` are things made so too.

        A new optimiser would be a new compilation, and a new pool another pass over its rows.
        """
        key = maker, repr(settings), *map(id, shared)
        # `shared` is kept, so that no id is reused.
        return self.remembered(key, lambda: (maker(*shared, **settings), shared))[0]

    def remembered(self, key: Any, make: Callable[[], Any]) -> Any:
        """What `make` gave the first time that `key` was asked for."""
        if key not in self._loaded:
            self._loaded[key] = make()
        return self._loaded[key]

    def vectors(self, file: Any, decimal: Any = None) -> Any:
        """The rows of a table."""
        if self.is_object(file):
            self.made.add_numbers(file, self._objects[file])
            return self._objects[file]
        if decimal is not None:
            checks.choice("decimal", decimal, (".", ","))
        return self.once(data.read_vectors, {"decimal": decimal}, self.path(file))

    def path(self, file: Any) -> Path:
        """Where a file is. Its digest is taken the first time."""
        if not isinstance(file, str):
            raise ValueError(f"file must be a path in quotes, not {file!r}")
        if file not in self.digests:
            path = self._loaded[file] = self.folder / Path(file).expanduser()
            if not path.is_file():
                raise ValueError(f"there is no file {path} (in a config, a path is relative to it)")
            with path.open("rb") as content:
                self.digests[file] = hashlib.file_digest(content, "sha256").hexdigest()
        return self._loaded[file]

    def _run(self, file: str) -> ModuleType:
        folder = self.path(file).parent.resolve()
        module, neighbours = user_code.run_file(self.path(file))
        beside = (Path(file).parent / os.path.relpath(one, folder) for one in neighbours)
        for name in (file, *(one.as_posix() for one in beside)):
            self.sources[name] = importlib.util.decode_source(self.path(name).read_bytes())
        return module


def _require_a_process(kind: Any) -> None:
    """Refuse a number or a schedule that stands where a kind of rates should."""
    if type(kind) in (int, float):
        raise ValueError(
            f'a number is not a kind of rates; use {{ kind = "constant", rate = {kind} }}, or '
            '{ kind = "given", rates = [...] } for a rate at each step'
        )
    if isinstance(kind, str) and plain(kind) in ROLES["schedule"].kinds:
        raise ValueError(f"{kind} is a schedule; {AS_A_SCHEDULE}")


def parameters(role: str, maker: Any) -> dict[str, inspect.Parameter]:
    """The parameters that a config may set on what `Catalogue.find` returned."""
    if not callable(maker):
        return {}
    engine_passes = 0 if makes_the_part(role, maker) else ROLES[role].inputs or 0
    found = list(inspect.signature(maker).parameters.values())[engine_passes:]
    if role == "examples":  # the rows come from [data]
        found = [one for one in found if one.name not in ("x", "y")]
    if role == "data":
        found = [one.replace(name="file") if one.name == "path" else one for one in found]
        found += list(inspect.signature(datasets.prepare).parameters.values())[1:]
    return {
        one.name: one for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
    }


def makes_the_part(role: str, maker: Any) -> bool:
    """Whether the part comes from calling `maker` with its table's keys, or else is `maker`."""
    if inspect.isclass(maker):
        return True
    is_optax_s = role == "schedule" and is_built_in(role, maker)
    return inspect.isfunction(maker) and (ROLES[role].inputs is None or is_optax_s)


def is_built_in(role: str, maker: Any) -> bool:
    """Whether `maker` is one of the role's own kinds."""
    return any(maker is kind for kind in ROLES[role].kinds.values())


def held_parts(role: str, maker: Any) -> set[str]:
    """The `HELD_KEYS` that take a part in this built-in kind, however the config writes it."""
    if not is_built_in(role, maker) or maker is rates.Given:
        return set()
    return parameters(role, maker).keys() & HELD_KEYS


def takes_any_key(role: str, maker: Any) -> bool:
    """Whether it is a user's own part with `**options`, which get the other keys of its table."""
    if not callable(maker) or is_built_in(role, maker):
        return False
    return any(one.kind is one.VAR_KEYWORD for one in inspect.signature(maker).parameters.values())
