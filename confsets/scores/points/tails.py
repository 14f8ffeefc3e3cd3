"""Reference limits from order statistics."""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.rank import count_sorted
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.options import read_choice
from confsets.core.record import saved
from confsets.geometry.field import Field
from confsets.geometry.opaque import Opaque


@saved("tails")
@dataclass(frozen=True)
class tails:
    """How far into a tail of one column a value lies. The set is one interval between order statistics.

    With n rows, an upper limit is the (n + 1 - r)th smallest, for r = floor(alpha (n + 1)). Two limits leave
    out floor(r / 2) at each end. With `confidence=`, r is the most that the Beta(n + 1 - r, r) law of the
    coverage allows (Wilks, Annals of Mathematical Statistics 12, 1941). No row is set aside as a pilot.

    Parameters
    ----------
    side : {"both", "upper", "lower"}
        Which values are strange. "upper" gives an upper limit, and leaves the set open below.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.prediction_set(range(1, 40), score="tails").regions
       alpha  component  lower  upper
    0    0.1          0    2.0   38.0
    >>> limit = cs.prediction_set(range(1, 60), score=cs.scores.tails("upper"), alpha=0.05, confidence=0.95)
    >>> limit.regions.upper.item()
    59.0
    """

    side: str = "both"

    def __post_init__(self) -> None:
        read_choice(self.side, "side", ("both", "upper", "lower"))

    @property
    def ends(self) -> int:
        """The fewest rows that a set can leave out."""
        return 2 if self.side == "both" else 1

    def for_table(self, data: Table) -> "tails":
        if len(data.columns) > 1:
            raise ValueError(f"score: tails takes one column, not {len(data.columns)}; give it each in turn")
        return self

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return 0

    def fit(self, pilot: Floats, n: int, seed: int) -> "tails":
        return self

    def scorer(self, rows: Floats) -> Opaque:
        """As a fixed function: the distance from the median, over that to the rows' decile on that side."""
        lower, middle, upper = np.quantile(rows, [0.1, 0.5, 0.9])
        least_unit = (upper - lower) / 100 or 1.0
        upper_unit = max(upper - middle, least_unit)
        lower_unit = max(middle - lower, least_unit)

        def scores(points: Floats) -> Floats:
            above = (points[:, 0] - middle) / upper_unit
            below = (middle - points[:, 0]) / lower_unit
            if self.side == "both":
                return np.maximum(above, below)
            return above if self.side == "upper" else below

        description = f"the distance from the median of {len(rows):,} rows, in their deciles"
        return Opaque(rows, scores, lambda: scores(rows), description=description)

    def ranker(self, rows: Floats, n_pilot: int) -> "OrderStatistics":
        return OrderStatistics(self.side, np.sort(rows[n_pilot:, 0]))


@dataclass(frozen=True, eq=False)
class OrderStatistics:
    """Ranks by position among the sorted values."""

    side: str
    ordered: Floats

    @property
    def description(self) -> str:
        return f"the order statistics of {len(self.ordered):,} values"

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        """For both sides, the p-value is twice the smaller one-sided one."""
        n = len(self.ordered)
        above, equal = count_sorted(self.ordered, new[:, 0], tolerance=0.0)
        below = n + 1 - above - equal
        if self.side == "upper":
            return above, equal
        if self.side == "lower":
            return below, equal
        beyond = np.minimum(above, below)
        # The value at the median is less strange than every other.
        central = 2 * (beyond + equal) > n + 1
        return np.where(central, above + below, 2 * beyond), np.where(central, equal, 2 * equal)

    def field(self, rank: int) -> Field:
        depth = rank // 2 if self.side == "both" else rank
        lower = -np.inf if self.side == "upper" else float(self.ordered[depth - 1])
        upper = np.inf if self.side == "lower" else float(self.ordered[-depth])

        def margin(points: Floats) -> Floats:
            return np.minimum(points[:, 0] - lower, upper - points[:, 0])

        span = np.ptp(self.ordered, keepdims=True)
        scale = np.where(span > 0, span / 10, 1.0)
        return Field(margin=margin, seeds=self.ordered[:, None], scale=scale, interval=(lower, upper))
