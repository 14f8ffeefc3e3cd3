"""Intervals, one-sided limits and centiles of one response, however its rows were ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn, Protocol

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.regression.ranks import Ranks, RanksAt
from confsets.regression.rows import Rows
from confsets.regression.support import Support
from confsets.regression.unsplit.ranker import UnsplitRegression

HALF = Fraction(1, 2)


class Limits(Protocol):
    @property
    def side(self) -> str: ...

    @property
    def support(self) -> Support:
        """The values at which a finite end can lie."""

    def centres(self, rows: Rows) -> Floats:
        """The point predictions, as a column."""

    def fits_and_ends(self, rows: Rows, levels: Sequence[Fraction]) -> tuple[Floats, Floats]:
        """The point predictions; and for each level and row the two ends. No interval is empty."""

    def pvalues(self, rows: Rows, y: Floats) -> Floats: ...

    def quantiles(self, rows: Rows, qs: Sequence[Fraction]) -> Floats:
        """(rows, qs)"""

    def cdf(self, rows: Rows, y: Floats) -> Floats: ...


@saved("ranked_limits")
@dataclass(frozen=True, eq=False)
class RankedLimits:
    """The responses that some ranks keep, within the bounds.

    Every interval also holds the possible value nearest to the median. So none is empty, even where the model
    predicts far outside the bounds, or between two whole numbers.
    """

    ranks: Ranks
    side: str
    confidence: Fraction | None
    # As the caller declared them; and with what the data show besides.
    bounds: Support
    support: Support

    def centres(self, rows: Rows) -> Floats:
        return rows.centre

    def fits_and_ends(self, rows: Rows, levels: Sequence[Fraction]) -> tuple[Floats, Floats]:
        ranks = self.ranks.at(rows)
        middle = self.support.nearest(ranks.medians())
        ends = np.empty((len(levels), len(rows), 2))
        for at, level in enumerate(levels):
            lower, upper = self._kept(ranks, self.side, level, self.confidence)
            if self.side == "both":
                is_empty = lower > upper
                lower = np.where(is_empty, middle, np.minimum(lower, middle))
                upper = np.where(is_empty, middle, np.maximum(upper, middle))
            ends[at, :, 0] = lower
            ends[at, :, 1] = upper
        return rows.centre[:, 0], ends

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        ranks = self.ranks.at(rows)
        pvalues = ranks.pvalues(y, self.side) * self.bounds.holds(y)
        if self.side == "both":
            always_kept = self.support.nearest(ranks.medians())
        else:
            always_kept = np.array(self.support.low if self.side == "upper" else self.support.high)
        return np.where(y == always_kept, 1.0, pvalues)

    def quantiles(self, rows: Rows, qs: Sequence[Fraction]) -> Floats:
        """Above a half an upper limit at 1 - q, and below it a lower limit at q. None passes the median."""
        ranks = self.ranks.at(rows)
        median = self._median(ranks)
        quantiles = np.empty((len(rows), len(qs)))
        for at, q in enumerate(qs):
            if q < HALF:
                quantiles[:, at] = np.minimum(self._kept(ranks, "lower", q, None)[0], median)
            elif q > HALF:
                quantiles[:, at] = np.maximum(self._kept(ranks, "upper", 1 - q, None)[1], median)
            else:
                quantiles[:, at] = median
        return quantiles

    def cdf(self, rows: Rows, y: Floats) -> Floats:
        """The lower p-value if that is under a half, or one less the upper p-value if that is, or a half."""
        ranks = self.ranks.at(rows)
        below = ranks.pvalues(y, "lower")
        above = ranks.pvalues(y, "upper")
        centiles = np.where(below < 0.5, below, np.maximum(1 - above, 0.5))
        return np.select([y < self.bounds.low, y > self.bounds.high], [0.0, 1.0], centiles)

    def _kept(
        self, ranks: RanksAt, side: str, level: Fraction, confidence: Fraction | None
    ) -> tuple[Floats, Floats]:
        lower, upper = ranks.kept(side, level, confidence)
        lower = np.maximum(self.bounds.rounded_up(lower), self.bounds.low)
        upper = np.minimum(self.bounds.rounded_down(upper), self.bounds.high)
        if side == "upper":
            upper = np.maximum(upper, self.support.low)
        if side == "lower":
            lower = np.minimum(lower, self.support.high)
        return lower, upper

    def _median(self, ranks: RanksAt) -> Floats:
        """Halfway between the two limits at a half."""
        lower = self._kept(ranks, "lower", HALF, None)[0]
        upper = self._kept(ranks, "upper", HALF, None)[1]
        with np.errstate(invalid="ignore"):
            halfway = lower / 2 + upper / 2
        estimate = ranks.medians()
        # Whole limits lie either side of the median, which is then nearer to one of them.
        if self.support.whole:
            halfway = estimate.clip(np.minimum(lower, upper), np.maximum(lower, upper))
        return self.support.nearest(np.where(np.isfinite(halfway), halfway, estimate))


@saved("unsplit_limits")
@dataclass(frozen=True, eq=False)
class UnsplitLimits:
    """Full conformal, for a small table."""

    regression: UnsplitRegression
    side: str
    support: Support

    def centres(self, rows: Rows) -> Floats:
        return self.regression.predict(rows.features)[:, None]

    def fits_and_ends(self, rows: Rows, levels: Sequence[Fraction]) -> tuple[Floats, Floats]:
        return self.regression.predictions_and_ends(rows, levels, self.side)

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.regression.pvalues(rows, y, self.side)

    def quantiles(self, rows: Rows, qs: Sequence[Fraction]) -> Floats:
        return self.regression.quantiles(rows, qs)

    def cdf(self, rows: Rows, y: Floats) -> Floats:
        return self.regression.cdf(rows, y)


@saved("symmetric_limits")
@dataclass(frozen=True, eq=False)
class SymmetricLimits:
    """The intervals of a version 2 record: the hulls of sets that rank |y - fit|."""

    sets: Any
    support: Support

    @property
    def side(self) -> str:
        return "both"

    def centres(self, rows: Rows) -> Floats:
        return rows.centre

    def fits_and_ends(self, rows: Rows, levels: Sequence[Fraction]) -> tuple[Floats, Floats]:
        hulls = [self.sets.pieces(rows, level).hulls() for level in levels]
        return rows.centre[:, 0], np.array(hulls).clip(self.support.low, self.support.high)

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.sets.pvalues(rows, y[:, None]) * self.support.holds(y)

    def quantiles(self, rows: Rows, qs: Sequence[Fraction]) -> NoReturn:
        raise self._no_tails()

    def cdf(self, rows: Rows, y: Floats) -> NoReturn:
        raise self._no_tails()

    def _no_tails(self) -> ValueError:
        return ValueError(
            "these intervals were saved by an earlier confsets, which did not rank each tail, so they have "
            "no centiles; call prediction_intervals again"
        )
