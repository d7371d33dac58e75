"""Digests of jaxprs and of arrays."""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from .forms import Flattened, is_number
from .inner_caches import may_hide_a_change

# For these primitives only the inner jaxprs enter the digest. Their other parameters are names, and
# derivative rules that have not been traced yet.
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "custom_vmap_call")


def contents(tree: Any) -> tuple[str, ...]:
    """Return a digest of each array and float in `tree`."""
    return tuple(content_of(leaf) for leaf in jax.tree.leaves(tree) if is_number(leaf))


def content_of(array: Any) -> str:
    """Return a digest of an array's type, shape and entries."""
    if isinstance(array, jax.Array) and jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
        with jax.core.eval_context():
            array = jax.random.key_data(array)
    entries = np.ascontiguousarray(array).reshape(-1)
    digest = hashlib.sha256(entries.view(np.uint8).data if entries.nbytes else b"").hexdigest()
    return f"{entries.dtype}{np.shape(array)}{digest}"


class Reader:
    """Computes the digest of a jaxpr by walking it.

    Its printed form cannot be hashed instead, since that holds names and addresses and lacks the
    constants.
    """

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.is_traced = self.calls_python = self.has_own_rules = self.has_inner_traces = False
        self.numpy_arrays: list[np.ndarray] = []
        self._seen: dict[Jaxpr, int] = {}

    def read_call(self, function: Callable[..., Any], flat: Flattened) -> None:
        # This function is new at each call, so JAX has no cached trace of it.
        def call(numbers: list[Any]) -> list[Any]:
            answer = Flattened.of(function(*flat.tree_with(numbers)))
            self._write(*(one for one in answer.constants if isinstance(one, int | str)))
            return answer.numbers

        self._value(jax.make_jaxpr(call)(flat.numbers))

    def _write(self, *words: Any) -> None:
        self.digest.update(re.sub(" at 0x[0-9a-fA-F]+", "", repr(words)).encode())

    def _value(self, value: Any) -> None:
        if isinstance(value, ClosedJaxpr | Jaxpr):
            for constant in getattr(value, "consts", ()):
                self._constant(constant)
            self._program(value.jaxpr if isinstance(value, ClosedJaxpr) else value)
        elif _holds_programs(value):
            for one in value:
                self._value(one)
        elif is_number(value):
            self._constant(value)
        else:
            self._write(value)

    def _constant(self, value: Any) -> None:
        if isinstance(value, jax.core.Tracer):
            self.is_traced = True
        else:
            self._write(content_of(value))
        if isinstance(value, np.ndarray) and type(value) is not np.ndarray:  # JAX has converted it
            self.numpy_arrays.append(value)

    def _program(self, program: Jaxpr) -> None:
        if program in self._seen:
            self._write(self._seen[program])
            return
        self._seen[program] = len(self._seen)
        names: dict[Any, int] = {}

        def define(variables: Iterable[Any]) -> None:
            for variable in variables:
                names[variable] = len(names)
                self._write(getattr(variable.aval, "shape", ()), getattr(variable.aval, "dtype", 0))

        def use(variables: Iterable[Any]) -> None:
            for variable in variables:
                if isinstance(variable, Literal):
                    self._constant(variable.val)
                else:
                    self._write(names[variable])

        define((*program.constvars, *program.invars))
        for equation in program.eqns:
            self._operation(equation)
            use(equation.invars)
            define(equation.outvars)
        use(program.outvars)

    def _operation(self, equation: JaxprEqn) -> None:
        name, parameters = equation.primitive.name, equation.params
        self._write(name)
        self.has_inner_traces |= may_hide_a_change(equation)
        self.has_own_rules |= name in ("custom_jvp_call", "custom_vjp_call")
        for key, value in sorted(parameters.items()):
            if key == "callback":
                self.calls_python |= not _only_raises(value)
            elif _holds_programs([value]) or not (name in _CALLS or callable(value)):
                self._write(key)
                self._value(value)


def _holds_programs(value: Any) -> bool:
    return isinstance(value, tuple | list) and any(
        isinstance(one, ClosedJaxpr | Jaxpr) or _holds_programs(one) for one in value
    )


def _only_raises(callback: Any) -> bool:
    """Say whether a callback is Equinox's `error_if`, which changes no number."""
    return getattr(getattr(callback, "callback_func", None), "__module__", "") == "equinox._errors"
