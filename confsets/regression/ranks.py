"""Ranks of one response's scores: in both tails together, and in each alone."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import numpy as np

from confsets.conformal.design import Design
from confsets.conformal.rank import Calibration, GroupedCalibration, cutoff_rank, tie_band
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression import frozen
from confsets.regression.law import Law, Located, QuantileLaw
from confsets.regression.rows import Rows
from confsets.regression.spread import POWERS, Spread
from confsets.regression.support import Support

# Which end an interval has: under "upper" large responses are the strange ones.
SIDES = ("both", "upper", "lower")


class Ranks(Protocol):
    def at(self, rows: Rows) -> "RanksAt": ...


class RanksAt(Protocol):
    """At some new rows."""

    def medians(self) -> Floats:
        """A response that is as ordinary as any."""

    def kept(self, side: str, level: Fraction, confidence: Fraction | None) -> tuple[Floats, Floats]:
        """The least and the greatest response with p > alpha. They cross if there is none."""

    def pvalues(self, y: Floats, side: str) -> Floats: ...


def thresholds_of(
    calibration: GroupedCalibration, rows: Rows, level: Fraction, confidence: Fraction | None
) -> Floats:
    """The largest score that each row may have, ties included; infinite if any will do."""
    if confidence is None:
        return calibration.thresholds(rows.group, rows.weight, level)

    def in_group(ranked: Calibration, members: Ints) -> Floats:
        return ranked.thresholds[cutoff_rank(level, len(ranked.scores), confidence)]

    return tie_band(calibration.by_group(rows.group, in_group, unseen=np.inf))[1]


def _strangeness(located: Located, support: Support, y: Floats, side: str) -> Floats:
    """Each response's score on one side. For an upper limit, one below the support is not strange."""
    if side == "upper":
        return located.scores(support.rounded_up(y))
    if side == "lower":
        return support.scores(lambda values: -located.scores(values), y)
    return support.scores(located.distances, y)


@saved("split_ranks")
@dataclass(frozen=True, eq=False)
class SplitRanks:
    """Split conformal: the ranked rows' scores under a law that never saw them."""

    law: Law | QuantileLaw
    # That under which candidates are scored.
    support: Support
    calibrations: dict[str, GroupedCalibration]

    @classmethod
    def of(
        cls,
        law: Law | QuantileLaw,
        supports: tuple[Support, Support],
        design: Design,
        ranked: Ints,
        rows: Rows,
        y: Floats,
    ) -> "SplitRanks":
        """`rows` and `y` are those at the positions `ranked`. `supports` is for them, and for candidates."""
        located = law.at(rows)
        calibrations = {
            side: GroupedCalibration.of_design(design, ranked, _strangeness(located, supports[0], y, side))
            for side in SIDES
        }
        return cls(law=law, support=supports[1], calibrations=calibrations)

    def at(self, rows: Rows) -> RanksAt:
        return _SplitRanksAt(ranks=self, rows=rows, located=self.law.at(rows))


@dataclass(frozen=True, eq=False)
class _SplitRanksAt:
    ranks: SplitRanks
    rows: Rows
    located: Located

    def medians(self) -> Floats:
        return self.located.responses(np.zeros(len(self.rows)), 0)

    def kept(self, side: str, level: Fraction, confidence: Fraction | None) -> tuple[Floats, Floats]:
        thresholds = thresholds_of(self.ranks.calibrations[side], self.rows, level, confidence)
        support = self.ranks.support
        endless = np.full(len(thresholds), np.inf)
        if side == "upper":
            return -endless, support.rounded_down(self.located.responses(thresholds, 1))
        if side == "lower":
            lower, upper = self.located.responses(-thresholds, -1), endless
        else:
            lower, upper = self.located.ends(thresholds)
        lower = np.where(thresholds < np.inf, np.maximum(lower, support.low), -np.inf)
        return support.rounded_up(lower), support.rounded_down(upper)

    def pvalues(self, y: Floats, side: str) -> Floats:
        scores = _strangeness(self.located, self.ranks.support, y, side)
        return self.ranks.calibrations[side].pvalues(scores, self.rows.group, self.rows.weight)


@saved("power_ranks")
@dataclass(frozen=True, eq=False)
class PowerRanks:
    """With too few rows to learn a spread from: residuals over a power of the fit, chosen with the candidate.

    The power p minimises (sum of |y - m| / m^p) * (geometric mean of m^p) over the augmented sample, which is
    maximum likelihood for Laplace errors. That treats all its rows alike, so the ranks are exact. For each p
    the product is linear in the candidate's |y - m|, so p is chosen on one stretch of that distance.
    """

    # One for each power. The first power is 0.
    by_power: tuple[SplitRanks, ...]
    powers: Floats
    # The geometric mean of the n rows' fits, in units of which m is taken; and each power's sum.
    typical_centre: float
    sums: Floats
    n: int

    @classmethod
    def of(
        cls, supports: tuple[Support, Support], design: Design, ranked: Ints, rows: Rows, y: Floats
    ) -> "PowerRanks":
        """As for `SplitRanks`. Every fit must be positive."""
        centres = np.sort(rows.centre[:, 0])
        typical = float(np.exp(np.log(centres).mean()))
        by_power = []
        sums = []
        for power in POWERS:
            spread = Spread(power=power, typical_centre=typical, least_centre=np.finfo(float).tiny)
            by_power.append(SplitRanks.of(Law(spread), supports, design, ranked, rows, y))
            sizes = np.abs(y - rows.centre[:, 0]) / (rows.centre[:, 0] / typical) ** power
            sums.append(np.sort(sizes).sum())
        return cls(
            by_power=tuple(by_power),
            powers=np.array(POWERS),
            typical_centre=typical,
            sums=np.array(sums),
            n=len(y),
        )

    def at(self, rows: Rows) -> RanksAt:
        centres = rows.centre[:, 0]
        stretches = []
        for ranks, nearest, furthest in zip(self.by_power, *self._distances(centres), strict=True):
            at_rows = ranks.at(rows)
            is_chosen = nearest <= furthest
            below = (centres - furthest, centres - nearest)
            above = (centres + nearest, centres + furthest)
            for low, high in (below, above):
                low = np.where(is_chosen, ranks.support.rounded_down(low), np.inf)
                high = np.where(is_chosen, ranks.support.rounded_up(high), -np.inf)
                stretches.append((at_rows, low, high))
        return _PowerRanksAt(centres=centres, stretches=stretches)

    def _distances(self, centres: Floats) -> tuple[Floats, Floats]:
        """For each power and row: the least and the greatest |y - m| at which that power is chosen."""
        positive = centres > 0
        logs = np.log(np.where(positive, centres, self.typical_centre)) - np.log(self.typical_centre)
        log_widths = (self.powers[:, None] * logs).clip(-300, 300)
        penalties = frozen.POWER_PENALTY * (self.powers[:, None] > 0)
        factors = np.exp((log_widths + penalties) / (self.n + 1))
        intercepts = factors * self.sums[:, None]
        slopes = factors / np.exp(log_widths)
        # On the first axis a power, and on the second the rival that it must not exceed.
        steeper = slopes[:, None] - slopes
        lead = intercepts - intercepts[:, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            crossings = lead / steeper
        nearest = np.where(steeper < 0, crossings, 0).max(axis=1)
        furthest = np.where(steeper > 0, crossings, np.inf).min(axis=1)
        furthest[((steeper == 0) & (lead < 0)).any(axis=1)] = -1
        # A fit that is not positive has no powers.
        nearest[:, ~positive] = 0
        furthest[:, ~positive] = -1
        furthest[0, ~positive] = np.inf
        return nearest.clip(max=1e300) * (1 - 1e-9), furthest * (1 + 1e-9)


@dataclass(frozen=True, eq=False)
class _PowerRanksAt:
    centres: Floats
    # Each is a power's ranks, and the ends of a stretch of responses on which it is chosen.
    stretches: list[tuple[RanksAt, Floats, Floats]]

    def medians(self) -> Floats:
        return self.centres

    def kept(self, side: str, level: Fraction, confidence: Fraction | None) -> tuple[Floats, Floats]:
        least = np.full(len(self.centres), np.inf)
        greatest = -least
        for ranks, low, high in self.stretches:
            lower, upper = ranks.kept(side, level, confidence)
            lower = np.maximum(lower, low)
            upper = np.minimum(upper, high)
            least = np.where(lower <= upper, np.minimum(least, lower), least)
            greatest = np.where(lower <= upper, np.maximum(greatest, upper), greatest)
        return least, greatest

    def pvalues(self, y: Floats, side: str) -> Floats:
        """The largest p-value at y or further out, so that p > alpha exactly between the ends."""
        upwards = y >= self.centres if side == "both" else np.full(len(y), side == "upper")
        largest = np.zeros(len(y))
        for ranks, low, high in self.stretches:
            reached = (low <= high) & np.where(upwards, y <= high, y >= low)
            nearest = np.where(upwards, np.maximum(y, low), np.minimum(y, high))
            pvalues = ranks.pvalues(np.where(reached, nearest, y), side)
            largest = np.maximum(largest, pvalues * reached)
        return largest
