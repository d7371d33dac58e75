"""What the convex learners return. Every field leads with the runs, if there is a runs axis."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float, Integer

from ...core.intervals import mean_interval
from ...core.printing import Summarised

PerRun = Float[Array, "*runs"]
Points = Float[Array, "*runs d"]


class _Solved(Summarised, eqx.Module):
    bound: PerRun
    gap: PerRun
    converged: Bool[Array, "*runs"]

    def _solver_line(self) -> str:
        runs, failed = np.size(self.converged), np.count_nonzero(~np.asarray(self.converged))
        gap = f"duality gap ≤ {max(np.max(self.gap), 0):.1e} in {self.gap.dtype}"
        if failed:
            return f"NOT SOLVED in {failed} of {runs} runs, {gap}; raise passes or tol"
        return f"solved{f' in all {runs} runs' if runs > 1 else ''}, {gap}"


class Regret(_Solved):
    """The result of `mirror_descent` or `regret_experiment`.

    Every field leads with a runs axis if the call had one.

    Attributes:
        regret: the average regret, `mean_loss − best_loss`. The true value is at most `gap` higher.
        bound: the guarantee B²/(ηm) + ηG²/(2σ) on the average regret.
        mean_loss: the learner's mean loss over the rounds.
        best_loss: the mean loss of the best fixed point.
        best: the best fixed point in hindsight.
        gap: the duality gap. The objective that the solver reached is at most this much above the
            minimum.
        converged: whether the gap fell to the solver's tolerance.
        final: the learner's point after the last round.
        rate: the step size η.
        lipschitz: G, as given or as worked out.
        steepest: the largest dual norm of the learner's gradients.
        step_gap: with `form="argmin"`, the largest Frank–Wolfe gap of any step; otherwise None.
        losses: each round's loss, or None with `record="summary"`.
        weights: the point played in each round with `record="full"`; otherwise None.
    """

    regret: PerRun
    mean_loss: PerRun
    best_loss: PerRun
    best: Points
    final: Points
    rate: PerRun
    lipschitz: PerRun
    steepest: PerRun
    step_gap: PerRun | None
    losses: Float[Array, "*runs rounds"] | None
    weights: Float[Array, "*runs rounds d"] | None

    def __str__(self) -> str:
        regret, bound = np.ravel(self.regret), np.ravel(self.bound)
        closest = np.argmax(regret / bound)
        line = f"average regret {regret[closest]:.4g}, bound {bound[closest]:.4g}"
        if len(regret) > 1:
            line += f" in the run closest to it; mean {regret.mean():.4g}"
        if self.step_gap is not None:
            line += f"\neach step is within {max(np.max(self.step_gap), 0):.1e} of its minimum"
        return f"{line}\nbest fixed point {self._solver_line()}"


class ERM(_Solved):
    """The result of `regularised_erm`. Every field leads with a runs axis if the call had one.

    Attributes:
        weights: the minimiser.
        objective: the mean loss + βF at `weights`.
        gap: the duality gap. The objective that the solver reached is at most this much above the
            minimum.
        converged: whether the gap fell to the solver's tolerance.
        bound: the guarantee βB² + 2G²/(σβm). It bounds the expected excess risk, not that of each
            sample.
        beta: the weight β of the regulariser.
        lipschitz: G, as given or as worked out.
        steepest: a lower bound on the largest dual norm of the gradients that the solver met.
    """

    weights: Points
    objective: PerRun
    beta: PerRun
    lipschitz: PerRun
    steepest: PerRun

    def __str__(self) -> str:
        line = f"objective {np.mean(self.objective):.4g} at β = {np.mean(self.beta):.4g}"
        line += ", in the mean" if np.size(self.beta) > 1 else ""
        if np.isfinite(bound := np.max(self.bound)):
            line += f"; expected excess risk ≤ {bound:.4g}"
        return f"{line}\n{self._solver_line()}"


class ExcessRisk(ERM):
    """The result of `erm_experiment`: the fields of `ERM`, and the true risk of each run.

    Attributes:
        excess_risk: the expected loss of `weights`, minus the least expected loss on W.
    """

    excess_risk: PerRun

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the t-interval for the expected excess risk, at the confidence `level`."""
        return mean_interval(self.excess_risk, level)

    def __str__(self) -> str:
        line = f"expected excess risk {_estimate(self.excess_risk)}, bound {np.max(self.bound):.4g}"
        return f"{line}\n{self._solver_line()}"


class Separation(_Solved):
    """The result of `separation_experiment`, with an entry for each run.

    The least risk is 0, so every risk here is also an excess risk.

    Attributes:
        unseen: the number of coordinates, besides the first, that are 0 in every example.
        bad_risk: the risk of the minimiser c + (√3/2)eⱼ for an unseen j, or of c if there is none.
            The worst minimiser's risk is at least this.
        bad_empirical_risk: the mean loss of that point on the sample.
        regularised_risk: the risk of regularised ERM.
        bound: the guarantee on the expectation of `regularised_risk`.
        closed_form_error: the distance from the solver's point to the exact min(½, p̂/β)·e₁, where
            p̂ is the sample mean of α₁.
        beta: the tuned weight β of the regulariser.
        gap: the duality gap. The objective that the solver reached is at most this much above the
            minimum.
        converged: whether the gap fell to the solver's tolerance.
    """

    unseen: Integer[Array, "runs"]
    bad_risk: PerRun
    bad_empirical_risk: PerRun
    regularised_risk: PerRun
    closed_form_error: PerRun
    beta: PerRun

    def __str__(self) -> str:
        return (
            f"worst ERM: expected risk at least {_estimate(self.bad_risk)}\n"
            f"regularised ERM: expected risk {_estimate(self.regularised_risk)}, "
            f"bound {np.max(self.bound):.4g}\n{self._solver_line()}"
        )


def _estimate(values: PerRun) -> str:
    if np.ptp(np.asarray(values)) == 0:
        return f"{np.mean(values):.3g} (no interval: the runs do not vary)"
    low, high = mean_interval(values)
    return f"{np.mean(values):.3g} (95% interval {low:.3g} to {high:.3g})"
