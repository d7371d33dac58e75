"""What a config may name: the built-in parts, and objects in the user's own files."""

import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import optax

from .. import checks, examples, losses, rates, solvers, students, teachers
from ..data import read_vectors
from . import points


@dataclass(frozen=True)
class Role:
    """A place in a config that takes a part."""

    kinds: dict[str, Any]
    default: str
    inputs: int | None = None
    """For a role filled by a function, how many arguments the engine passes it."""


_POINTS = Role({"normal": points.Normal, "values": points.Values}, default="normal")
_RATES = Role(
    {
        "constant": rates.Constant,
        "uniform": rates.Uniform,
        "two_point": rates.TwoPoint,
        "decaying": rates.Decaying,
        "given": rates.Given,
        "worst": rates.Worst,
    },
    "uniform",
)
_OPTIMISERS = ("adam", "adagrad", "lbfgs", "lion", "rmsprop", "sgd")
ROLES = {
    "teacher": Role(
        {
            "minimax": teachers.Minimax,
            "omniscient": teachers.Omniscient,
            "rate_estimating": teachers.RateEstimating,
            "mean_square": teachers.MeanSquare,
            "fixed_scale": teachers.FixedScale,
        },
        "minimax",
    ),
    "law": _RATES,
    "examples": Role({"ray": examples.Ray, "ball": examples.Ball}, "ray"),
    "solver": Role({"search": solvers.Search, "gradient": solvers.Gradient}, "search"),
    "optimiser": Role({name: getattr(optax, name) for name in _OPTIMISERS}, "adam"),
    "student": Role({"sgd": students.SGD}, "sgd"),
    "loss": Role(
        {
            "squared": losses.squared,
            "absolute": losses.absolute,
            "power": losses.Power,
            "huber": losses.Huber,
            "hinge": losses.hinge,
            "logistic": losses.logistic,
        },
        "squared",
        inputs=2,
    ),
    "activation": Role({"none": None, **students.ACTIVATIONS}, "none", inputs=1),
    "rates": _RATES,
    "start": _POINTS,
    "target": _POINTS,
}

ARRAY_KEYS = ("values", "rates")
"""Parameters that take a vector, or the rows of a `file`."""


def plain(word: str) -> str:
    """A key or a built-in name, whatever its letter case and word separator."""
    return word.strip().lower().replace("-", "_").replace(" ", "_")


@dataclass
class Catalogue:
    """Resolves names. Each file is read once, so that its functions compile once."""

    folder: Path
    """What relative paths start from."""
    digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file read, by its name in the config."""
    _loaded: dict[Any, Any] = field(default_factory=dict)

    def find(self, role: str, kind: Any) -> Any:
        """The class, function or instance that `kind` names."""
        kinds = ROLES[role].kinds
        if isinstance(kind, str) and ":" in kind:
            file, _, name = kind.rpartition(":")
            module = self._load(file, _run_module)
            if not hasattr(module, name):
                names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
                raise ValueError(f"{file} defines no {name!r}; {checks.suggest(name, names)}")
            return getattr(module, name)
        if isinstance(kind, str) and kind.lower().endswith(".py"):
            raise ValueError(f'name the {role} in its file, as in "{kind}:my_{role}"')
        return kinds[checks.choice(role, plain(kind) if isinstance(kind, str) else kind, kinds)]

    def once(self, maker: Callable[..., Any], settings: dict[str, Any]) -> Any:
        """`maker(**settings)`, shared between cells: a new optimiser would be a new compilation."""
        key = maker, repr(settings)
        if key not in self._loaded:
            self._loaded[key] = maker(**settings)
        return self._loaded[key]

    def vectors(self, file: Any, decimal: Any = None) -> Any:
        """The rows of a table."""
        if decimal is not None:
            checks.choice("decimal", decimal, (".", ","))
        return self._load(file, read_vectors, decimal)

    def _load(self, file: Any, read: Callable[..., Any], *options: Any) -> Any:
        if not isinstance(file, str):
            raise ValueError(f"file must be a path in quotes, not {file!r}")
        if (file, *options) not in self._loaded:
            path = self.folder / Path(file).expanduser()
            if not path.is_file():
                raise ValueError(f"there is no file {path} (in a config, a path is relative to it)")
            self._loaded[file, *options] = read(path, *options)
            self.digests[file] = hashlib.sha256(path.read_bytes()).hexdigest()
        return self._loaded[file, *options]


def parameters(role: str, maker: Any) -> dict[str, inspect.Parameter]:
    """The parameters that a config may set on what `Catalogue.find` returned."""
    if not callable(maker):
        return {}
    engine_passes = 0 if inspect.isclass(maker) else ROLES[role].inputs or 0
    return {
        parameter.name: parameter
        for parameter in list(inspect.signature(maker).parameters.values())[engine_passes:]
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _run_module(path: Path) -> ModuleType:
    """Run the user's file as Python would run a script, so that it can import its neighbours."""
    name = "_fuzzy_teach_" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise ValueError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        # Not through the loader, whose cached bytecode can outlive a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"running {path} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
