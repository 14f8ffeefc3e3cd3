"""The "likelihood" bandwidth: a symmetric function of each augmented sample, so that no row is set aside.

It maximises the leave-one-out likelihood, sum_i log f_{-i}(x_i) (Habbema, Hermans and van den Broek, 1974),
over multiples of Scott's rule.
"""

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
from confsets.density import KERNELS, frozen, likelihood_loops
from confsets.density.ranker import ISOLATED, Density
from confsets.density.spread import resistant_deviations
from confsets.geometry.field import Field, box_around
from confsets.geometry.kernel_sums import SMALLEST, gaussian_sums
from confsets.geometry.opaque import Refitted, feature_scale
from confsets.geometry.tree import build_tree, padded_columns

# Candidates taken at a time, which bounds the memory.
_BLOCK = 20_000


def scott(n: int, d: int) -> float:
    """The bandwidth, in standard deviations, that suits a normal sample (Scott, 1992)."""
    return n ** (-1 / (d + 4))


class _Anchors(NamedTuple):
    """The rows' log sums at bandwidths around that of the data alone, so that an outline need not redo n^2
    terms for each point that it reads."""

    logs: Floats = np.empty((0, 0, 0))  # (anchor, multiple, row)
    centre: Floats = np.empty((0, 0))  # one over each multiple's bandwidth for the data alone

    @classmethod
    def around(cls, rows: Floats, bandwidths: Floats) -> "_Anchors":
        columns = padded_columns(rows)
        centre = inverse_of(bandwidths)
        lattice = list(itertools.product(frozen.ANCHORS, repeat=2))
        sums = np.empty((len(lattice), len(centre), columns.shape[1]))
        terms = np.empty(columns.shape[1])
        for anchor_sums, precisions in zip(sums, lattice, strict=True):
            likelihood_loops.pair_sums(rows, columns, centre * np.sqrt(precisions), terms, anchor_sums)
        # A sum that underflows at any anchor blends to 0, and is then taken directly.
        representable = sums.min(axis=0) >= SMALLEST
        logs = np.log(sums, where=representable, out=np.full(sums.shape, -1e4))
        return cls(logs=logs, centre=centre)


# With no anchors, every sum is taken afresh.
_EXACT = _Anchors()


class _GaussianAnswers(NamedTuple):
    log_likelihoods: Floats  # (candidate, multiple)
    counts: Ints  # the rows that are stranger than each candidate, and those that tie
    margins: Floats


@dataclass(frozen=True, eq=False)
class _BandwidthSearch:
    """Every multiple of Scott's rule, tried on the rows plus each candidate in turn."""

    rows: Floats
    new: Floats
    resists_wild_cells: bool

    @classmethod
    def of_data_alone(cls, rows: Floats, resists_wild_cells: bool) -> "_BandwidthSearch":
        return cls(rows=rows[:-1], new=rows[-1:], resists_wild_cells=resists_wild_cells)

    @cached_property
    def bandwidths(self) -> Floats:
        """(candidate, multiple, column). None is below the step in which its column was recorded."""
        n, d = self.rows.shape
        scales = augmented_scales(self.rows, self.new)
        deviations = scales.deviation
        if self.resists_wild_cells:
            deviations = resistant_deviations(self.rows, self.new, deviations)
        scott_bandwidths = deviations * scott(n + 1, d)
        multiplied = frozen.LIKELIHOOD_MULTIPLES[:, None] * scott_bandwidths[:, None]
        return np.maximum(multiplied, scales.step[:, None])

    @cached_property
    def _charges(self) -> Floats:
        """What each bandwidth takes from a row's log sum: its log volume, and the penalty for halving."""
        widest = self.bandwidths[:, :1]
        ratios = np.divide(self.bandwidths, widest, where=widest > 0, out=np.ones_like(self.bandwidths))
        halvings = np.arange(len(frozen.LIKELIHOOD_MULTIPLES))
        return np.log(ratios).sum(axis=2) + frozen.HALVING_PENALTY * halvings

    @property
    def _left_out(self) -> int:
        return math.floor(frozen.LIKELIHOOD_LEFT_OUT * (len(self.rows) + 1))

    @property
    def _cost(self) -> float:
        """Roughly the nanoseconds that one candidate takes."""
        n, d = self.rows.shape
        return n * (100 + n * (0.8 + d / 16))

    def gaussian(self, rank: int = 0, anchors: _Anchors = _EXACT) -> _GaussianAnswers:
        """The margins are of the set at `rank`, and are not worked out if that is 0."""
        columns = padded_columns(self.rows)
        inverse = inverse_of(self.bandwidths)
        charges = self._charges
        answers = _GaussianAnswers(
            log_likelihoods=np.empty(charges.shape),
            counts=np.empty((len(self.new), 2), np.int64),
            margins=np.empty(len(self.new)),
        )

        def work(a: int, b: int) -> None:
            rule = (inverse[a:b], charges[a:b], self._left_out, *anchors, rank)
            outputs = (part[a:b] for part in answers)
            likelihood_loops.gaussian_ranks(self.new[a:b], self.rows, columns, *rule, *outputs)

        map_blocks(work, len(self.new), self._cost)
        return answers

    def epanechnikov(self) -> tuple[Floats, Floats]:
        """The log likelihoods, and each augmented sample's scores, the candidate's last."""
        n, d = self.rows.shape
        columns = padded_columns(self.rows)
        inverse = inverse_of(self.bandwidths) / math.sqrt(d + 4)
        charges = self._charges
        log_likelihoods = np.empty(charges.shape)
        scores = np.empty((len(self.new), n + 1))

        def work(a: int, b: int) -> None:
            rule = (inverse[a:b], charges[a:b], self._left_out)
            likelihood_loops.epanechnikov_scores(
                self.new[a:b], columns, *rule, log_likelihoods[a:b], scores[a:b]
            )

        map_blocks(work, len(self.new), self._cost)
        return log_likelihoods, scores


def likeliest(rows: Floats, kernel: str, resists_wild_cells: bool = False) -> tuple[Floats, pd.DataFrame]:
    """The rule's bandwidth for these rows alone, and each multiple's log likelihood, less the best."""
    if len(rows) == 1:
        rows = rows.repeat(2, axis=0)
    search = _BandwidthSearch.of_data_alone(rows, resists_wild_cells)
    likelihoods = search.gaussian().log_likelihoods if kernel == "gaussian" else search.epanechnikov()[0]
    likelihood = likelihoods[0]
    best = int(np.argmax(likelihood >= likelihood.max() - frozen.LIKELIHOOD_TIE * len(rows)))
    tuning = {
        "multiple": frozen.LIKELIHOOD_MULTIPLES,
        "log_likelihood": likelihood - np.nan_to_num(likelihood[best], neginf=0),
        "chosen": np.arange(len(likelihood)) == best,
    }
    return search.bandwidths[0, best], pd.DataFrame(tuning)


@dataclass(frozen=True, eq=False)
class LikelihoodRanker:
    """Full conformal ranks, with the bandwidth chosen anew for each candidate."""

    rows: Floats
    kernel: str

    @cached_property
    def _data_alone(self) -> tuple[Floats, pd.DataFrame]:
        return likeliest(self.rows, self.kernel)

    @property
    def bandwidth(self) -> Floats:
        return self._data_alone[0]

    @property
    def tuning(self) -> pd.DataFrame:
        return self._data_alone[1]

    @property
    def description(self) -> str:
        kernels = f"{len(self.rows):,} {self.kernel.capitalize()} kernels"
        return f"a density of {kernels}, whose bandwidth is chosen by likelihood for each candidate"

    def heights(self, points: Floats) -> Floats:
        return Density(KERNELS[self.kernel](self.rows, self.bandwidth), self.bandwidth).heights(points)

    @cached_property
    def _anchors(self) -> _Anchors:
        if self.rows.shape[1] != 2 or not self.bandwidth.all():
            return _EXACT
        search = _BandwidthSearch.of_data_alone(self.rows, resists_wild_cells=False)
        return _Anchors.around(self.rows, search.bandwidths[0])

    def _search(self, new: Floats) -> _BandwidthSearch:
        return _BandwidthSearch(rows=self.rows, new=new, resists_wild_cells=False)

    def _searches(self, new: Floats) -> Iterator[_BandwidthSearch]:
        return (self._search(new[at : at + _BLOCK]) for at in range(0, max(len(new), 1), _BLOCK))

    def _epanechnikov_ranker(self) -> Refitted:
        return Refitted(lambda new: self._search(new).epanechnikov()[1], self.rows)

    def _margin(self, new: Floats, rank: int) -> Floats:
        """In bandwidths of the data alone. The loop measures in the candidate's widest, and a candidate that
        joins an outlier can have a far wider one."""
        unit = np.where(self.bandwidth > 0, self.bandwidth, np.inf)
        margins = []
        for search in self._searches(new):
            widening = (search.bandwidths[:, 0] / unit).max(axis=1, initial=1)
            margins.append(search.gaussian(rank, self._anchors).margins * widening)
        return np.concatenate(margins)

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        if self.kernel != "gaussian":
            return self._epanechnikov_ranker().counts(new)
        counts = np.concatenate([search.gaussian().counts for search in self._searches(new)])
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        if self.kernel != "gaussian":
            return replace(self._epanechnikov_ranker().field(rank), endless=ISOLATED)
        field = Field(
            margin=lambda new: self._margin(new, rank),
            seeds=self.rows,
            scale=self.bandwidth,
            detail=frozen.LIKELIHOOD_DETAIL,
        )
        ranges = np.ptp(self.rows, axis=0)
        if not self.bandwidth.all():  # a candidate may give the column the spread that it lacks
            return replace(field, scale=np.where(ranges == 0, 0, feature_scale(self.rows)))
        # No row is further from the others than the data's diagonal, so no member is much further out.
        diagonal = math.hypot(*ranges / self.bandwidth)
        multiples = frozen.LIKELIHOOD_MULTIPLES
        widest = multiples[0] / multiples[self.tuning["chosen"].argmax()]
        reach = 4 * (diagonal + widest * math.sqrt(2 * math.log(len(self.rows))))
        spacing = np.sort(_nearest_gaps(self.rows / self.bandwidth))[-rank]
        coarseness = max(2.0, spacing / 8)  # each reading is costly, and two bandwidths still miss nothing
        box = box_around(self.rows, reach * self.bandwidth)
        return replace(field, scale=self.bandwidth * coarseness, slope=1.25 * coarseness, box=box)


def _nearest_gaps(standard: Floats) -> Floats:
    """About how far each row is from the next, in bandwidths."""
    inverse = np.ones(standard.shape[1])
    rest = gaussian_sums(build_tree(standard, inverse), standard, inverse)[0][:, 1]
    return np.sqrt(-2 * rest.clip(-1e300, 0))
