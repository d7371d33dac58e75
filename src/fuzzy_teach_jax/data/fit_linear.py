"""Fitting w* for a linear model with several outputs. JAX's float64 must be switched on.

L-BFGS comes close, in coordinates that whiten the features. Newton's method then finishes. Its
steps are found by conjugate gradients, which need only products with the Hessian.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.identity import identify
from ..core.programs import call_compiled
from ..losses import takes_classes, takes_signs
from ..students import SGD, Student
from . import separation
from .dataset import Rows, Targets
from .fit_network import STEPS, check_convergence, descend, gradient_size_at
from .fit_one_score import decay_of, fit_one_score
from .minimising import Weights
from .whitening import Matrix, coordinates, design_of, whitening

Scores = Float[np.ndarray, "rows outputs"]


def is_linear(student: Student) -> bool:
    """Say whether the model is one dense layer, and the penalty treats all its outputs alike."""
    model: Any = student.model
    if not (getattr(model, "is_dense", False) and len(model.layout[0]) == 2):
        return False
    decay, probe = decay_of(student, model.size), np.cos(np.arange(model.size))
    by_output = _as_matrix(student, decay)
    penalty = student.penalty(jnp.asarray(probe))
    is_quadratic = np.isclose(penalty, decay @ probe**2 / 2, rtol=1e-9, atol=0)
    return bool(is_quadratic and (by_output == by_output[0]).all())


def fit_linear(student: Student, x: Rows, y: Targets, start: Weights | None) -> Weights:
    """Return the minimiser of least norm, for a student that passes `is_linear`."""
    model: Any = student.model
    (features, outputs), intercept = model.layout
    decay = _as_matrix(student, decay_of(student, model.size))[0]
    first = None if start is None else _as_matrix(student, start)
    if _fits_by_output(student, decay):
        one = SGD(student.loss, weight_decay=student.weight_decay, intercept=intercept)
        columns = _label_vectors(y, outputs, off=-1.0 * takes_signs(student.loss)).T
        starts = [None] * outputs if first is None else list(first)
        w = np.array([fit_one_score(one, x, *pair) for pair in zip(columns, starts, strict=True)])
    else:
        w = _fit_together(student, design_of(x, intercept), y, decay, first)
    return np.append(w[:, :features], w[:, features:])


def _fits_by_output(student: Student, decay: Weights) -> bool:
    """Say whether each output can be fitted alone by `fit_one_score`, which is exact at kinks."""
    model: Any = student.model
    loss = student.loss
    is_built_in = getattr(loss, "is_stable", False) and student.has_usual_slope
    usual = np.where(np.arange(len(decay)) < model.layout[0][0], student.weight_decay or 0, 0)
    # Whitening solves the squared loss for all outputs at once.
    return is_built_in and student.closed_form_name != "squared" and np.array_equal(decay, usual)


def _fit_together(
    student: Student, design: Matrix, y: Targets, decay: Weights, start: Matrix | None
) -> Matrix:
    model: Any = student.model
    (_, outputs), intercept = model.layout
    is_softmax = takes_classes(student.loss) and student.has_usual_slope
    shares = _label_vectors(y, outputs) if is_softmax else None
    if shares is not None and intercept and not decay[-1] and not shares.any(axis=0).all():
        raise separation.no_minimiser(
            f"the intercept of class {shares.any(axis=0).argmin()} falls, since no row has that "
            "class; give rows of every class, or give the model fewer outputs"
        )
    basis = whitening(design, decay)
    if not basis.size:
        return np.zeros((outputs, len(decay)))
    objective = _Objective(student, design @ basis, y, basis.T * decay @ basis, outputs)
    v = np.zeros(outputs * basis.shape[1])
    gradient_size = np.nan_to_num(np.abs(objective(v)[1]).max(), posinf=0)
    # A softmax has one shortest minimiser, and a far start would hide that data are separable.
    if start is not None and not is_softmax:
        v = coordinates(start, design, decay, basis).ravel()
    gradient_size = max(gradient_size, gradient_size_at(objective, v))
    v = descend(objective, v, gradient_size, STEPS, goal=1e-6)

    if (
        shares is not None
        and not decay.any()
        and (
            separation.separates(objective.scores(v), shares)
            or separation.classes_separable(objective.design, shares)
        )
    ):
        raise separation.no_minimiser(separation.SEPARABLE)
    # With no penalty, more steps would let a slope underflow and pass for a minimum.
    v, step, is_settled = _newton(objective, v, 50 if decay.any() else 12)
    if not is_settled:
        # If the steps stay long while the gradient vanishes, the weights are going to infinity.
        if is_softmax or (step.any() and not decay.any()):
            raise separation.not_converged(bool(decay.any()))
        check_convergence(student, objective, v, gradient_size)
    return objective.centred(v) @ basis.T


class _Objective:
    """The mean of ℓ(Va, y) over the rows a of `design`, plus tr(VPVᵀ)/2 for the `penalty` P.

    Its argument v is the matrix V, flattened row by row.
    """

    def __init__(
        self, student: Student, design: Matrix, y: Targets, penalty: Matrix, outputs: int
    ) -> None:
        self.design, self._penalty, self._shape = design, penalty, (outputs, design.shape[1])
        self._student, self._y = student, y
        self._like = np.zeros((len(y), outputs))
        self._identity = identify(_losses_and_slopes, student, self._like, y)

    def scores(self, v: Weights) -> Scores:
        return self.design @ v.reshape(self._shape).T

    def __call__(self, v: Weights) -> tuple[float, Weights]:
        losses, slopes = self._at(self.scores(v))
        return losses.mean() + v @ self._penalty_gradient(v) / 2, self._loss_gradient(
            slopes
        ) + self._penalty_gradient(v)

    def hessian(self, v: Weights) -> Any:
        """Return the Hessian at v, as an operator that forms only its products."""
        from scipy.sparse.linalg import LinearOperator

        known = self._student, self.scores(v), self._y
        identity = identify(_hessian_products, *known, self._like)

        def times(u: Weights) -> Weights:
            products = call_compiled(_hessian_products, *known, self.scores(u), identity=identity)
            return self._loss_gradient(np.asarray(products)) + self._penalty_gradient(u)

        return LinearOperator((len(v), len(v)), times, dtype=float)

    def ignores_shifts(self) -> bool:
        """Say whether the loss ignores a constant added to all outputs, as a softmax does."""
        probe = np.cos(np.arange(self._like.size)).reshape(self._like.shape)
        losses = [self._at(probe + shift)[0] for shift in (0, -0.7, 5)]
        return bool(np.allclose(losses[1:], losses[0], rtol=1e-12, atol=1e-13))

    def centred(self, v: Weights) -> Matrix:
        """Return V, minus its mean over the outputs if the loss ignores that mean."""
        matrix = v.reshape(self._shape)
        return matrix - matrix.mean(axis=0) if self.ignores_shifts() else matrix

    def _at(self, scores: Scores) -> tuple[Float[np.ndarray, "rows"], Scores]:
        arguments = self._student, scores, self._y
        losses, slopes = call_compiled(_losses_and_slopes, *arguments, identity=self._identity)
        return np.asarray(losses), np.asarray(slopes)

    def _loss_gradient(self, slopes: Scores) -> Weights:
        return (slopes.T @ self.design).ravel() / len(slopes)

    def _penalty_gradient(self, v: Weights) -> Weights:
        return (v.reshape(self._shape) @ self._penalty).ravel()


def _newton(objective: _Objective, v: Weights, steps: int) -> tuple[Weights, Weights, bool]:
    """Run Newton's method. Return the new v, the last step, and whether the steps converged."""
    from scipy.sparse.linalg import cg

    (value, gradient), taken = objective(v), np.zeros_like(v)
    for _ in range(steps):
        # Rounding along a direction that the loss ignores would leave no solution to find.
        downhill = -objective.centred(gradient).ravel()
        step = cg(objective.hessian(v), downhill, rtol=1e-4, maxiter=1000)[0]
        if np.abs(objective.scores(step)).max() <= 1e-8 * max(np.abs(objective.scores(v)).max(), 1):
            return v + step, step, True
        for length in (1, 1 / 4, 1 / 16):
            after, slope = objective(v + length * step)
            # Near a minimum, the gradient resolves far finer than the value does.
            is_level = after <= value + 1e-14 * abs(value)
            if after < value or (is_level and np.linalg.norm(slope) < np.linalg.norm(gradient)):
                break
        else:
            break
        v, value, gradient, taken = v + length * step, after, slope, step
    return v, taken, False


def _as_matrix(student: Student, w: Weights) -> Matrix:
    """Reshape w to a row for each output, which ends with its intercept if it has one."""
    model: Any = student.model
    features, outputs = model.layout[0]
    weights, intercepts = np.split(w, [features * outputs])
    return np.hstack([weights.reshape(outputs, -1), intercepts.reshape(outputs, -1)])


def _label_vectors(y: Targets, outputs: int, off: float = 0.0) -> Scores:
    """Give each output a label. A class index gives 1 for its class and `off` for the others."""
    if y.ndim == 1 and outputs > 1:
        return np.where(y[:, None] == np.arange(outputs), 1.0, off)
    return y.reshape(len(y), outputs)


def _losses_and_slopes(
    student: Student, scores: Float[Array, "rows outputs"], y: Float[Array, "rows *outputs"]
) -> tuple[Float[Array, "rows"], Float[Array, "rows outputs"]]:
    return jax.vmap(student.loss_at)(scores, y), jax.vmap(student.slope)(scores, y)


def _hessian_products(
    student: Student,
    scores: Float[Array, "rows outputs"],
    y: Float[Array, "rows *outputs"],
    change: Float[Array, "rows outputs"],
) -> Float[Array, "rows outputs"]:
    """Multiply each row's `change` by its loss's Hessian. Reverse mode suits a `custom_vjp`."""
    return jax.vjp(lambda scores: jax.vmap(student.slope)(scores, y), scores)[1](change)[0]
