"""The bounds on regret and risk, and their best parameters. G is `lipschitz` and m is `count`."""

from ...core.checks import Number
from ...geometry import Geometry


def tuned_rate(sigma: Number, b_squared: Number, lipschitz: Number, count: int) -> Number:
    """Return the step size η = √(2σB²/(G²m)) that minimises `regret_bound`."""
    return (2 * sigma * b_squared / count) ** 0.5 / lipschitz


def regret_bound(
    sigma: Number, b_squared: Number, lipschitz: Number, count: int, rate: Number
) -> Number:
    """Return the bound B²/(ηm) + ηG²/(2σ) on the average regret."""
    return b_squared / (rate * count) + rate * lipschitz * lipschitz / (2 * sigma)


def tuned_beta(sigma: Number, b_squared: Number, lipschitz: Number, count: int) -> Number:
    """Return the weight β = √(2G²/(σB²m)) that minimises `risk_bound`."""
    return lipschitz * (2 / (sigma * b_squared * count)) ** 0.5


def risk_bound(
    sigma: Number, b_squared: Number, lipschitz: Number, count: int, beta: Number
) -> Number:
    """Return the bound βB² + 2G²/(σβm) on the expected excess risk."""
    return beta * b_squared + 2 * lipschitz / (sigma * beta * count) * lipschitz


def spread(geometry: Geometry, dim: int) -> Number:
    """Return √(2B²/σ), which bounds the distance from the centre to any point of W."""
    return (2 * geometry.b_squared(dim) / geometry.sigma) ** 0.5
