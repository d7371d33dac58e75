"""Which of a sweep's quantiles a report shows, and what it calls them."""

from itertools import zip_longest
from typing import NamedTuple

import xarray as xr


class QuantileLevel(NamedTuple):
    """The share of the runs that lie at or below a quantile."""

    share: float

    @property
    def is_median(self) -> bool:
        return self.share == 0.5

    @property
    def percent(self) -> str:
        return f"{100 * self.share:.15g}"

    @property
    def word(self) -> str:
        """For a heading, as in "median steps" and "95% steps"."""
        return "median" if self.is_median else f"{self.percent}%"

    @property
    def noun(self) -> str:
        return "median" if self.is_median else f"{self.percent}% quantile"

    def column(self, name: str) -> str:
        """That of `summary`, as in `median_steps` and `steps_95`."""
        return f"median_{name}" if self.is_median else f"{name}_{self.percent}"


def middle(results: xr.Dataset) -> QuantileLevel:
    """The median, or else the level nearest to it. Of two that are as near, it is the higher."""
    return min(_levels(results), key=lambda one: (round(abs(one.share - 0.5), 15), -one.share))


def of_steps(results: xr.Dataset) -> list[QuantileLevel]:
    """The levels at which tables give the examples needed: the middle one and the highest."""
    return sorted({middle(results), _levels(results)[-1]})


def bands(results: xr.Dataset) -> list[tuple[QuantileLevel, QuantileLevel]]:
    """The other levels in pairs, the widest first. One with no partner reaches to the middle."""
    levels, centre = _levels(results), middle(results)
    place = levels.index(centre)
    return list(zip_longest(levels[:place], levels[:place:-1], fillvalue=centre))


def _levels(results: xr.Dataset) -> list[QuantileLevel]:
    return sorted(map(QuantileLevel, results["quantile"].values.tolist()))
