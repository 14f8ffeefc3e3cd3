"""The "likelihood" bandwidth: a symmetric function of each augmented sample, so that no row is set aside."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal.scales import augmented_scales, inverse_of
from confsets.core.arrays import Floats, Ints
from confsets.core.threads import map_blocks
from confsets.geometry.field import Field, box_around
from confsets.geometry.tree import build_tree, gaussian_sums, padded_columns
from confsets.kernels import likelihood as loops
from confsets.kernels.gaussian import SMALLEST
from confsets.scores.adapters import Refitted, feature_scale
from confsets.scores.density.ranks import ISOLATED

MULTIPLES = np.array([2, 1, 0.5, 0.25, 0.125])
_LEFT_OUT = 0.05
# The log likelihood a row that each halving must gain: the best density is rougher than the best set.
_HANDICAP = 0.07
_BLOCK = 20_000


def scott(n: int, d: int) -> float:
    return n ** (-1 / (d + 4))


class _Anchors(NamedTuple):
    """The rows' log sums at bandwidths around the data's own, so that an outline need not redo n^2 terms
    for each point that it reads."""

    logs: Floats = np.empty((0, 0, 0))
    centre: Floats = np.empty((0, 0))

    @classmethod
    def around(cls, rows: Floats) -> "_Anchors":
        columns, centre = padded_columns(rows), inverse_of(_Trials(rows[:-1], rows[-1:]).bandwidths[0])
        sums = np.empty((9, len(centre), columns.shape[1]))
        for own, precisions in zip(sums, itertools.product(loops.ANCHORS, repeat=2), strict=True):
            loops.pair_sums(rows, columns, centre * np.sqrt(precisions), np.empty(columns.shape[1]), own)
        # A sum that underflows at any anchor blends to 0, and is then taken directly.
        solid = sums.min(axis=0) >= SMALLEST
        return cls(np.log(sums, where=solid, out=np.full(sums.shape, -1e4)), centre)


_EXACT = _Anchors()


@dataclass(frozen=True, eq=False)
class _Trials:
    """Every multiple, tried on the rows plus each candidate in turn."""

    rows: Floats
    new: Floats

    @cached_property
    def bandwidths(self) -> Floats:
        n, d = self.rows.shape
        deviation, step, _ = augmented_scales(self.rows, self.new)
        return np.maximum(MULTIPLES[:, None] * (deviation * scott(n + 1, d))[:, None], step[:, None])

    def _inputs(self) -> tuple[Floats, Floats, Floats, int, float]:
        n, d = self.rows.shape
        columns = padded_columns(self.rows)
        widest = self.bandwidths[:, :1]
        log_volume = np.log(
            np.divide(self.bandwidths, widest, where=widest > 0, out=np.ones_like(self.bandwidths))
        )
        charge = log_volume.sum(axis=2) + _HANDICAP * np.arange(len(MULTIPLES))
        cost = n * (100 + n * (0.8 + d / 16))
        return columns, inverse_of(self.bandwidths), charge, math.floor(_LEFT_OUT * (n + 1)), cost

    def gaussian(self, rank: int, anchors: _Anchors = _EXACT) -> tuple[Floats, Ints, Floats]:
        """Log likelihoods, counts and margins."""
        columns, inverse, log_volume, dropped, cost = self._inputs()
        m = len(self.new)
        found = np.empty((m, len(MULTIPLES))), np.empty((m, 2), np.int64), np.empty(m)

        def work(a: int, b: int) -> None:
            outputs = (part[a:b] for part in found)
            rule = (inverse[a:b], log_volume[a:b], dropped, *anchors, rank)
            loops.ranks(self.new[a:b], self.rows, columns, *rule, *outputs)

        map_blocks(work, m, cost)
        return found

    def epanechnikov(self) -> tuple[Floats, Floats]:
        """Log likelihoods and the table of scores."""
        columns, inverse, log_volume, dropped, cost = self._inputs()
        inverse /= math.sqrt(self.rows.shape[1] + 4)
        m = len(self.new)
        found = np.empty((m, len(MULTIPLES))), np.empty((m, len(self.rows) + 1))

        def work(a: int, b: int) -> None:
            outputs = (part[a:b] for part in found)
            loops.epanechnikov_scores(
                self.new[a:b], columns, inverse[a:b], log_volume[a:b], dropped, *outputs
            )

        map_blocks(work, m, cost)
        return found


def likeliest(rows: Floats, kernel: str) -> tuple[Floats, pd.DataFrame]:
    """The rule's bandwidth for these rows alone, and each multiple's likelihood, less the best."""
    if len(rows) == 1:
        rows = rows.repeat(2, axis=0)
    trials = _Trials(rows[:-1], rows[-1:])
    likelihood = (trials.gaussian(0) if kernel == "gaussian" else trials.epanechnikov())[0][0]
    best = int(np.argmax(likelihood >= likelihood.max() - 1e-9 * len(rows)))
    relative = likelihood - np.nan_to_num(likelihood[best], neginf=0)
    tuning = {"multiple": MULTIPLES, "log_likelihood": relative, "chosen": np.arange(len(MULTIPLES)) == best}
    return trials.bandwidths[0, best], pd.DataFrame(tuning)


@dataclass(frozen=True, eq=False)
class LikelihoodRanks:
    rows: Floats
    kernel: str

    @cached_property
    def _alone(self) -> tuple[Floats, pd.DataFrame]:
        return likeliest(self.rows, self.kernel)

    @property
    def bandwidth(self) -> Floats:
        return self._alone[0]

    @property
    def tuning(self) -> pd.DataFrame:
        return self._alone[1]

    @cached_property
    def _anchors(self) -> _Anchors:
        return _Anchors.around(self.rows) if self.rows.shape[1] == 2 and self.bandwidth.all() else _EXACT

    def _refitted(self) -> Refitted:
        return Refitted(lambda new: _Trials(self.rows, new).epanechnikov()[1], self.rows)

    def _blocks(self, new: Floats) -> Iterator[_Trials]:
        return (_Trials(self.rows, new[at : at + _BLOCK]) for at in range(0, max(len(new), 1), _BLOCK))

    def _margin(self, new: Floats, rank: int) -> Floats:
        """In the data's own bandwidths. The kernel measures in the candidate's widest, and a candidate that
        joins an outlier can have a far wider one."""
        margins = []
        for trials in self._blocks(new):
            widening = trials.bandwidths[:, 0] / np.where(self.bandwidth > 0, self.bandwidth, np.inf)
            margins.append(trials.gaussian(rank, self._anchors)[2] * widening.max(axis=1, initial=1))
        return np.concatenate(margins)

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        if self.kernel != "gaussian":
            return self._refitted().counts(new)
        found = np.concatenate([trials.gaussian(0)[1] for trials in self._blocks(new)])
        return found[:, 0], found[:, 1] + 1

    def field(self, rank: int) -> Field:
        if self.kernel != "gaussian":
            return replace(self._refitted().field(rank), endless=ISOLATED)
        stretch = MULTIPLES[0] / MULTIPLES[self.tuning["chosen"].argmax()]
        field = Field(lambda new: self._margin(new, rank), self.rows, self.bandwidth, detail=250)
        if not self.bandwidth.all():  # a candidate may give the column the spread that it lacks
            constant = np.ptp(self.rows, axis=0) == 0
            return replace(field, scale=np.where(constant, 0, feature_scale(self.rows)))
        # No row is further from the others than the data's diagonal, so no member is much further out.
        diagonal = math.hypot(*np.ptp(self.rows, axis=0) / self.bandwidth)
        reach = 4 * (diagonal + stretch * math.sqrt(2 * math.log(len(self.rows))))
        spacing = np.sort(_nearest_gaps(self.rows / self.bandwidth))[-rank]
        coarseness = max(2.0, spacing / 8)  # each reading is costly, and two bandwidths still miss nothing
        box = box_around(self.rows, reach * self.bandwidth)
        return replace(field, scale=self.bandwidth * coarseness, slope=1.25 * coarseness, box=box)


def _nearest_gaps(standard: Floats) -> Floats:
    """About how far each row is from the next, in bandwidths."""
    inverse = np.ones(standard.shape[1])
    rest = gaussian_sums(build_tree(standard, inverse), standard, inverse)[0][:, 1]
    return np.sqrt(-2 * rest.clip(-1e300, 0))
