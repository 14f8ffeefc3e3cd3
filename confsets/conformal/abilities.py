"""What only some scorers and rankers can do. `Ranking.if_able(protocol)` gives the one that can, or None."""

from typing import Any, Protocol, runtime_checkable

import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints


@runtime_checkable
class Described(Protocol):
    @property
    def description(self) -> str | None:
        """What was fitted, and to which rows."""


@runtime_checkable
class Tuned(Protocol):
    @property
    def tuning(self) -> pd.DataFrame | None:
        """What was tried, and which was `chosen`."""


@runtime_checkable
class HasBandwidth(Protocol):
    @property
    def bandwidth(self) -> Floats | None:
        """A kernel's standard deviation for each column."""


@runtime_checkable
class HasDensity(Protocol):
    def heights(self, points: Floats) -> Floats:
        """The fitted density at each point."""


@runtime_checkable
class HasEllipsoids(Protocol):
    def ellipsoids(self, threshold: float) -> Any:
        """The set in closed form: each ellipsoid's number, weight, radius, centre and covariance."""


@runtime_checkable
class ScoresCurves(Protocol):
    def curve_scores(self, ranked: Floats) -> Floats:
        """The score of each row among the others, the pilot's first."""


@runtime_checkable
class DecidesQuickly(Protocol):
    def holds(self, points: Floats, rank: int) -> Bools:
        """Whether each point has `rank` ranked rows as strange, where that is quicker than counting them."""


@runtime_checkable
class RanksMargins(Protocol):
    def margin_counts(self, new: Floats) -> tuple[Ints, Ints]:
        """(greater, equal) as (2, column, point): by that column alone, and by all the others."""


@runtime_checkable
class HasRoughMargin(Protocol):
    def rough_margin(self, points: Floats, rank: int) -> Floats:
        """A quick stand-in for the set's margin, for a search to start from."""


@runtime_checkable
class ScoresAugmented(Protocol):
    def augmented_scores(self, new: Floats) -> Floats:
        """For each candidate, the scores in its augmented sample: the ranked rows', and then its own."""
