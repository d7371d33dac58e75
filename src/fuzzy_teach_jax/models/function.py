"""Any function of a pytree of parameters."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.parts import as_pytree, declaration
from ..core.vectors import Vector
from .base import Model, Shape, packed, unpacked


class Function(Model):
    """A model of your own, f(w, x) = apply(params, x), whose flat w holds `params` leaf by leaf.

    Args:
        apply: any function that JAX can differentiate, such as a Flax module's `apply`, or
            `lambda net, x: net(x)` for an Equinox module.
        like: a pytree like `params`. Its float arrays are the parameters, and only their shapes
            count. Its other leaves stay as they are.
        features: the length or the shape of x. Only a `Ball` needs it, and only if the shapes of
            the parameters do not tell it.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> like = {"scale": jnp.zeros(()), "v": jnp.zeros(2)}
        >>> model = ft.models.Function(lambda p, x: p["scale"] * (p["v"] @ x), like)
        >>> float(model.predict(jnp.array([2.0, 3.0, 4.0]), jnp.ones(2)))
        14.0
    """

    apply: Callable[[Any, Array], Array]
    assemble: Callable[[list[Array]], Any] = eqx.field(repr=False)
    """Rebuilds the pytree from the parameters' arrays.

    Being a function, it keeps the rest static.
    """
    shapes: tuple[Shape, ...] = eqx.field(static=True)
    features: Shape | None = eqx.field(static=True)

    only_applies: ClassVar[bool] = declaration(True, "predict", "unflatten")
    """Whether `predict` is `apply` on the assembled arrays."""

    def __init__(
        self,
        apply: Callable[[Any, Array], Array],
        like: Any,
        features: int | Sequence[int] | None = None,
    ) -> None:
        self.apply = as_pytree("apply", apply)
        parameters, rest = eqx.partition(like, _is_parameter(like))
        leaves, structure = jax.tree.flatten(parameters)
        self.shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        if not self.size:
            raise ValueError("like holds no parameter; give a pytree with arrays of floats")

        def assemble(arrays: list[Array]) -> Any:
            return eqx.combine(jax.tree.unflatten(structure, arrays), rest)

        self.assemble = as_pytree("like", assemble)
        sizes = features if isinstance(features, Sequence | None) else [features]
        self.features = tuple(checks.count("features", n, least=1) for n in sizes or ()) or None

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    @property
    def input_rank(self) -> int | None:
        return None if self.features is None else len(self.features)

    @property
    def input_shape(self) -> Shape:
        if self.features is not None:
            return self.features
        w, fitting = jax.ShapeDtypeStruct((self.size,), jnp.result_type(float)), []
        for length in sorted({length for shape in self.shapes for length in shape}):
            with suppress(ValueError):
                self.require_rows("a trial", (length,), w)
                fitting.append(length)
        if len(fitting) != 1:
            raise ValueError(
                "the shape of x cannot be told from this Function; give it as features=, since "
                "the teacher makes its own examples"
            )
        return (fitting[0],)

    @property
    def floats_per_prediction(self) -> int:
        """An estimate that suits dense layers: twice the longest axis of each array."""
        return 2 * sum(max(shape, default=1) for shape in self.shapes)

    def init(self, key: PRNGKeyArray) -> Vector:
        """Draw each m × n matrix from N(0, 1/√(m·n)), and each vector of n entries from N(0, 1/n).

        To start as your framework would, `flatten` the parameters that it makes.
        """

        def draw(key: PRNGKeyArray, shape: Shape) -> Array:
            scale = max(1, math.prod(shape)) ** (-1 / 4 if len(shape) > 1 else -1 / 2)
            return jax.random.normal(key, shape, jnp.float32).astype(float) * scale

        keys = jax.random.split(key, len(self.shapes))
        return packed(list(map(draw, keys, self.shapes)), list(self.shapes))

    def flatten(self, params: Any) -> Vector:
        return packed(jax.tree.leaves(eqx.filter(params, _is_parameter(params))), list(self.shapes))

    def unflatten(self, w: Vector) -> Any:
        self.require_weights("w", w)
        return self.assemble(unpacked(w, list(self.shapes)))

    def predict(self, w: Vector, x: Float[Array, "*features"]) -> Float[Array, "*outputs"]:
        w = jnp.asarray(w, jnp.result_type(jnp.asarray(w), 1.0))
        return self._applied(self.unflatten(w), x, w.dtype)

    def by_arrays(self, w: Vector) -> tuple[list[Array], Callable[[list[Array], Array], Array]]:
        if not self.only_applies:
            return super().by_arrays(w)
        arrays = unpacked(w, list(self.shapes))
        return arrays, lambda arrays, x: self._applied(self.assemble(arrays), x, w.dtype)

    def _applied(self, params: Any, x: Any, dtype: Any) -> Array:
        """Call `apply`, with x and the outputs in the precision of w whatever it computes in."""
        outputs = self.apply(params, jnp.asarray(x, dtype))
        if not (hasattr(outputs, "dtype") and jnp.issubdtype(outputs.dtype, jnp.floating)):
            raise ValueError(f"apply must return one array of floats, not {outputs}")
        return outputs.astype(dtype)

    def require_rows(self, name: str, shape: Shape, w: Any) -> None:
        if self.features is not None:
            super().require_rows(name, shape, w)
        x = jax.ShapeDtypeStruct(shape, w.dtype)
        try:
            jax.eval_shape(lambda w, x: self.predict(w, x), w, x)
        except Exception as error:  # The user's own code may raise anything.
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"apply failed when called as apply(params, x) on an x of {name}, which has shape "
                f"{shape}. {type(error).__name__}: {cause}"
            ) from error


def _is_parameter(tree: Any) -> Any:
    """Flag the leaves that are parameters. A Python float in an Equinox module is not one."""

    def is_float_array(leaf: Any) -> bool:
        return hasattr(leaf, "shape") and jnp.issubdtype(leaf.dtype, jnp.floating)

    def flags(node: Any) -> Any:
        return type(node) is float or jax.tree.map(is_float_array, node)

    return jax.tree.map(flags, tree, is_leaf=lambda node: isinstance(node, eqx.Module))
