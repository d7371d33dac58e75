"""Numbers as they are printed in tables. A dash stands for what is not known or not reached."""

import math
from collections.abc import Sequence

DASH = "–"


def plain(value: float, digits: int = 3) -> str:
    return DASH if math.isnan(value) else f"{value:.{digits}g}"


def steps(count: float) -> str:
    return f"{count:.0f}" if math.isfinite(count) else DASH


def span(low: float, high: float) -> str:
    if math.isnan(low) or math.isnan(high):
        return DASH
    return f"{low:.3g}" if low == high else f"{low:.3g}–{high:.3g}"


def share(value: float) -> str:
    """A percentage that is 0 or 100 only if that is exact."""
    if value in (0, 1):
        return f"{value:.0%}"
    return "<0.1%" if value < 0.001 else ">99.9%" if value > 0.999 else f"{value:.1%}"


def factor(value: float) -> str:
    """Three digits of whichever is smaller, the factor or its gap to 1."""
    if math.isnan(value):
        return DASH
    if 0 < abs(1 - value) < 0.01:
        return f"{value:.{min(2 - math.floor(math.log10(abs(1 - value))), 10)}f}"
    return f"{value:#.3g}" if value else "0"


def common_places(values: Sequence[float], halves: Sequence[float], is_factor: bool) -> int | None:
    """The decimal places for a whole column, or None if no one number suits it.

    They give each value three digits, a factor two digits of its gap to 1, and most intervals'
    `halves` one digit.
    """
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if not sizes or max(sizes) > min(100 * min(sizes), 1e5):
        return None
    widths = sorted(half for half in halves if 1e-5 * min(sizes) < half < math.inf)
    gaps = [abs(1 - size) for size in sizes if is_factor and size != 1]
    units = [min(sizes) / 100, *(gap / 10 for gap in gaps), *widths[len(widths) // 4 :][:1]]
    places = max(0, -math.floor(math.log10(min(units))))
    return places if places <= 6 else None


def fixed(value: float, places: int) -> str:
    return DASH if math.isnan(value) else "∞" if value == math.inf else f"{value:.{places}f}"


def mean(value: float, high: float) -> str:
    """With the distance to its interval's end, to two digits of that."""
    if math.isnan(value):
        return DASH
    half, digits = high - value, f"{value:.0f}" if float(value).is_integer() else f"{value:#.4g}"
    if not math.isfinite(half):
        return digits
    if half <= 1e-7 * abs(value):  # no more than rounding
        return f"{digits} ± 0"
    if not 1e-9 < half < 1e5:
        return f"{value:.3e} ± {half:.1e}"
    places = max(0, 1 - math.floor(math.log10(half)))
    return f"{value:.{places}f} ± {half:.{places}f}"
