"""Identifying a user's function by the program that it traces to.

JAX knows a function by its address, so it goes on using compiled code after a global, an attribute
or a file that the function reads has changed. Here the function is traced afresh at each call of
the library, and is known by a digest of its jaxpr and constants.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

from . import hardware
from .forms import Flattened, user_code
from .inner_caches import forget_conversions, traces_for
from .jaxprs import Reader
from .precision import users_precision
from .tracing import remembered, reusing_traces

# Threads that trace in different precisions would share the conversion of a NumPy array.
_ONE_AT_A_TIME = RLock()


@dataclass(frozen=True, eq=False)
class Identity:
    """A fingerprint of what a user's code computes. The default value stands for no such code."""

    digest: str = ""
    """Equal code has equal digests, in any process with the same version of JAX."""
    covers: tuple[Any, ...] = ()
    """The functions, classes and objects that were traced."""
    is_traced: bool = False
    """Whether the code closes over a value of an outer `jit`, `vmap` or `grad`."""
    callbacks: tuple[object, ...] = ()
    """Holds a new object if the code calls back into Python, so that its key is never reused.

    No trace shows what a callback does.
    """
    has_inner_traces: bool = False
    """Whether the code passes functions of its own to `jit`, `cond` or a loop."""
    renewals: tuple[Callable[[], object], ...] = ()
    """Functions that make JAX convert again the NumPy arrays that the code closes over."""

    @classmethod
    def of_all(cls, identities: Iterable["Identity"]) -> "Identity":
        found = list(identities)
        return cls(
            ",".join(one.digest for one in found).rstrip(","),
            sum((one.covers for one in found), ()),
            any(one.is_traced for one in found),
            sum((one.callbacks for one in found), ()),
            any(one.has_inner_traces for one in found),
            sum((one.renewals for one in found), ()),
        )

    @property
    def key(self) -> Hashable:
        """The key under which compiled code is cached."""
        return self.digest, self.callbacks

    def includes(self, tree: Any) -> bool:
        """Say whether all the user's code in `tree` was traced."""
        return all(any(code is known for known in self.covers) for code in user_code(tree))

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Within this context, make the code trace to what was identified, not to a stale copy."""
        with _ONE_AT_A_TIME, traces_for(self.key if self.has_inner_traces else traces_for.value):
            for renew in self.renewals:
                renew()
            yield


def identify(
    use: Callable[..., Any], *arguments: Any, derivatives: Callable[..., Any] | None = None
) -> Identity:
    """Identify the user's code in `arguments` by tracing `use(*arguments)`.

    Args:
        use: a function that calls all the code that is to be identified.
        *arguments: pytrees whose arrays and floats count only by their shapes, so that new numbers
            leave the identity unchanged.
        derivatives: a function of the same arguments, which is traced too if the code has
            derivative rules of its own.
    """
    flat = Flattened.of(arguments).abstract()

    def read() -> Reader:
        reader = Reader()
        # A sweep may be planned on a CPU and run on GPUs, and both must find the same digest.
        with reusing_traces({}), users_precision(), hardware.assumed(hardware.CPU):
            reader.read_call(use, flat)
            if derivatives and reader.has_own_rules:
                reader.read_call(derivatives, flat)
        return reader

    def renew() -> bool:
        return forget_conversions(read().numpy_arrays)

    def traced() -> Identity:
        with _ONE_AT_A_TIME:
            reader = read()
            reads_arrays = forget_conversions(reader.numpy_arrays)
            if reads_arrays or reader.has_inner_traces:
                with traces_for(object() if reader.has_inner_traces else traces_for.value):
                    reader = read()
        return Identity(
            reader.digest.hexdigest(),
            tuple(user_code(arguments)),
            reader.is_traced,
            (object(),) * reader.calls_python,
            reader.has_inner_traces,
            (renew,) * reads_arrays,
        )

    return remembered((use, flat.exact_form), traced)
