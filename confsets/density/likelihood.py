"""The "likelihood" bandwidth: a symmetric function of each augmented sample, so that no row is set aside.

It maximises the leave-one-out likelihood, sum_i log f_{-i}(x_i) (Habbema, Hermans and van den Broek, 1974),
over multiples of Scott's rule. In the compiled loops `columns` is (column, row), padded with infinities, and
`inverse[i, m]` holds one over candidate i's m-th bandwidth, widest first.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal import order
from confsets.conformal.rank import TIE
from confsets.conformal.scales import augmented_scales, inverse_of
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.threads import map_blocks
from confsets.density import KERNELS
from confsets.density.ranker import ISOLATED, Density
from confsets.geometry import kernel_sums, tree
from confsets.geometry.field import Field, box_around
from confsets.geometry.kernel_sums import SMALLEST, gaussian_sums
from confsets.geometry.opaque import Refitted, feature_scale
from confsets.geometry.tree import build_tree, padded_columns

# Of Scott's rule. Each is half the last, so that its kernel is the fourth power of the last one's.
MULTIPLES = np.array([2, 1, 0.5, 0.25, 0.125])
# The likelihood leaves out this share of rows, half of what a 90% set misses, so outliers cannot widen it.
_LEFT_OUT = 0.05
# The log likelihood a row that each halving must gain, since the best density is rougher than the best set.
# It was chosen by the sets' volumes on the families in `confsets.distributions`.
_HANDICAP = 0.07
_BLOCK = 20_000
# Bandwidths that a candidate must move to change a log likelihood by one, roughly.
_BANDWIDTHS_PER_NAT = 0.2
# The anchors' precisions, as multiples of the data's own. A candidate mostly widens the bandwidth.
ANCHORS = (0.87, 0.95, 1.03)


def scott(n: int, d: int) -> float:
    """The bandwidth, in standard deviations, that suits a normal sample (Scott, 1992)."""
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
        for own, precisions in zip(sums, itertools.product(ANCHORS, repeat=2), strict=True):
            _pair_sums(rows, columns, centre * np.sqrt(precisions), np.empty(columns.shape[1]), own)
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
        scales = augmented_scales(self.rows, self.new)
        reference = scales.deviation * scott(n + 1, d)
        return np.maximum(MULTIPLES[:, None] * reference[:, None], scales.step[:, None])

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
            _fill_ranks(self.new[a:b], self.rows, columns, *rule, *outputs)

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
            _epanechnikov_scores(self.new[a:b], columns, inverse[a:b], log_volume[a:b], dropped, *outputs)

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
class LikelihoodRanker:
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

    def heights(self, points: Floats) -> Floats:
        return Density(KERNELS[self.kernel](self.rows, self.bandwidth), self.bandwidth).heights(points)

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


@kernel()
def _pair_sums(rows: Floats, columns: Floats, inverse: Floats, terms: Floats, own: Floats) -> None:
    """Each row's kernel sum over the others, for every bandwidth."""
    n, stride = len(rows), columns.shape[1]
    halved, across = np.zeros(len(inverse), np.bool_), np.empty((len(inverse), n))
    for m in range(len(inverse)):
        halved[m] = m > 0
        for column in range(inverse.shape[1]):
            halved[m] &= inverse[m, column] == 2 * inverse[m - 1, column]
        for at in range(stride):
            own[m, at] = 0.0
    # In a row's own block only the later rows count, so that each pair is met once.
    later = np.empty(2 * lanes.WIDTH)
    for at in range(2 * lanes.WIDTH):
        later[at] = at >= lanes.WIDTH
    blocks = (n - 1) // lanes.WIDTH + 1
    for row in range(n - 1):
        first = (row + 1) // lanes.WIDTH * lanes.WIDTH
        for m in range(len(inverse)):
            if not halved[m]:
                scales = inverse[m]
                for at in range(first, blocks * lanes.WIDTH, lanes.WIDTH):
                    lanes.store(
                        terms, at, lanes.exp(tree.squares(columns, at, stride, rows, row, scales) * -0.5)
                    )
                lanes.store(
                    terms, first, lanes.load(terms, first) * lanes.load(later, first + lanes.WIDTH - row - 1)
                )
            total = lanes.full(0.0)
            for at in range(first, blocks * lanes.WIDTH, lanes.WIDTH):
                values = lanes.load(terms, at)
                lanes.store(own, m * stride + at, lanes.load(own, m * stride + at) + values)
                total = total + values
                # Half the bandwidth is the fourth power of the kernel.
                values = lanes.zero_unless_above(values, 1e-70)
                values = values * values
                lanes.store(terms, at, values * values)
            across[m, row] = lanes.total(total)
    for m in range(len(inverse)):
        for row in range(n - 1):
            own[m, row] += across[m, row]


@step
def _anchor_weight(anchor: int, precision: float) -> float:
    """Lagrange's, for a parabola through the three anchors."""
    weight = 1.0
    for other in range(3):
        if other != anchor:
            weight *= (precision - ANCHORS[other]) / (ANCHORS[anchor] - ANCHORS[other])
    return weight


@step
def _blend_sums(anchors: Floats, centre: Floats, inverse: Floats, own: Floats) -> bool:
    """What `_pair_sums` gives, nearly, from its logs on a 3 x 3 lattice of bandwidths; False if off it."""
    multiples, stride = own.shape
    for m in range(multiples):
        first, second = (inverse[m, 0] / centre[m, 0]) ** 2, (inverse[m, 1] / centre[m, 1]) ** 2
        if not (ANCHORS[0] <= first <= ANCHORS[2] and ANCHORS[0] <= second <= ANCHORS[2]):
            return False
        for anchor in range(9):
            weight = _anchor_weight(anchor // 3, first) * _anchor_weight(anchor % 3, second)
            for at in range(m * stride, (m + 1) * stride, lanes.WIDTH):
                logs = lanes.load(anchors, anchor * own.size + at) * weight
                logs = logs + lanes.load(own, at) if anchor > 0 else logs
                lanes.store(own, at, lanes.exp(logs) if anchor == 8 else logs)
    return True


@kernel()
def _direct(
    columns: Floats, n: int, points: Floats, i: int, inverse: Floats, squares: Floats
) -> tuple[float, float]:
    size = (n // lanes.WIDTH + 1) * lanes.WIDTH
    for at in range(0, size, lanes.WIDTH):
        lanes.store(squares, at, tree.squares(columns, at, columns.shape[1], points, i, inverse))
    return kernel_sums.log_sums(squares, size)


@kernel()
def _log(value: float) -> float:
    """A sum too small for a float is held as its logarithm, which keeps the order and shows in the sign."""
    return math.log(value) if value > 0 else value


@kernel()
def _log_likelihood(sums: Floats, lowest: Floats, log_volume: float) -> float:
    """Leave out the len(lowest) - 1 lowest sums, and any row that matches no other at every bandwidth."""
    lowest[:] = np.inf
    for value in sums:
        order.admit(lowest, value)
    cut, above = lowest[-1], 0
    total, product = 0.0, 1.0
    for value in sums:
        if value > cut:
            above += 1
            if value <= 0:
                total += value
                continue
            product *= value
            if not 1e-50 < product < 1e50:
                total, product = total + math.log(product), 1.0
    ties = len(sums) - (len(lowest) - 1) - above
    total += math.log(product) - above * log_volume
    return total + ties * (_log(cut) - log_volume) if cut > -np.inf else total


@kernel()
def _fill_ranks(
    points: Floats,
    rows: Floats,
    columns: Floats,
    inverse: Floats,
    log_volume: Floats,
    dropped: int,
    anchors: Floats,
    centre: Floats,
    rank: int,
    likelihood: Floats,
    counts: Ints,
    margins: Floats,
) -> None:
    """Fill each candidate's log likelihoods and (stranger, tied) counts; and its margin, if `rank` > 0.

    All are exact if there are no `anchors`.
    """
    n, multiples, stride = len(rows), inverse.shape[1], columns.shape[1]
    own, squares = np.empty((multiples, stride)), np.empty((multiples, stride))
    sums, scratch = np.empty((multiples, 2)), np.empty(stride)
    values, ones = np.empty(n + 1), np.ones(n + 1, np.int64)
    ceiling, lowest = math.log(max(n, 1)), np.empty(dropped + 1)
    for i in range(len(points)):
        if len(anchors) == 0 or not _blend_sums(anchors, centre, inverse[i], own):
            _pair_sums(rows, columns, inverse[i], scratch, own)
        best = 0
        for m in range(multiples):
            sums[m, 0], sums[m, 1] = _direct(columns, n, points, i, inverse[i, m], squares[m])
            for at in range(0, n, lanes.WIDTH):
                terms = lanes.exp(lanes.load(squares, m * stride + at) * -0.5)
                lanes.store(scratch, at, lanes.load(own, m * stride + at) + terms)
            for row in range(n):
                values[row] = scratch[row]
            for row in range(n):
                if own[m, row] < kernel_sums.SMALLEST:
                    own[m, row] = _direct(columns, n, rows, row, inverse[i, m], scratch)[1]
                    if values[row] < kernel_sums.SMALLEST:
                        values[row] = kernel_sums.log_add(own[m, row], -squares[m, row] / 2)
            values[n] = math.exp(sums[m, 0]) if sums[m, 0] > math.log(kernel_sums.SMALLEST) else sums[m, 0]
            likelihood[i, m] = _log_likelihood(values, lowest, log_volume[i, m])
            if likelihood[i, m] > likelihood[i, best] + 1e-9 * n:
                best = m

        margin, side = np.inf, 1.0
        for turn in range(multiples if rank > 0 else 1):
            m = (best + turn) % multiples
            # A rival bandwidth that is about to take over pulls the margin its way, so that it is continuous.
            lead = max(_BANDWIDTHS_PER_NAT * (likelihood[i, best] - likelihood[i, m]), 1e-300)
            if lead * 0.5**best >= margin:
                continue
            stranger = tied = 0
            for row in range(n):
                theirs = _log(own[m, row])
                mine = kernel_sums.without(sums[m, 0], sums[m, 1], squares[m, row])
                standing = order.standing(theirs, mine, 1.0)
                stranger += standing[0]
                tied += standing[1]
                values[row] = -kernel_sums.clearance(theirs, mine, ceiling)
            clearance = -order.select(values, ones, n, rank) * 0.5**m if rank > 0 else 0.0
            if turn == 0:
                counts[i, 0], counts[i, 1] = stranger, tied
                margin, side = abs(clearance), 1.0 if clearance >= 0 else -1.0
            else:
                margin = min(margin, max(lead * 0.5**best, side * clearance))
        margins[i] = side * margin


@kernel()
def _epanechnikov_scores(
    points: Floats,
    columns: Floats,
    inverse: Floats,
    log_volume: Floats,
    dropped: int,
    likelihood: Floats,
    scores: Floats,
) -> None:
    """Fill each candidate's log likelihoods, and the augmented sample's scores under its best bandwidth."""
    n, stride = scores.shape[1] - 1, columns.shape[1]
    columns, rows = columns.copy(), columns.T.copy()
    own, lowest = np.empty(stride), np.empty(dropped + 1)
    for i in range(len(points)):
        for column in range(len(columns)):
            rows[n, column] = columns[column, n] = points[i, column]
        best = 0
        for m in range(inverse.shape[1]):
            own[:] = 0.0
            scales = inverse[i, m]
            for row in range(n):
                total = lanes.full(0.0)
                for at in range(row + 1, n + 1, lanes.WIDTH):
                    terms = lanes.maximum(1.0 - tree.squares(columns, at, stride, rows, row, scales), 0.0)
                    lanes.store(own, at, lanes.load(own, at) + terms)
                    total = total + terms
                own[row] += lanes.total(total)
            isolated = 0
            for row in range(n + 1):
                isolated += own[row] <= TIE
            likelihood[i, m] = -np.inf
            if isolated <= dropped:
                likelihood[i, m] = _log_likelihood(own[: n + 1], lowest, log_volume[i, m])
            if m == 0 or likelihood[i, m] > likelihood[i, best] + 1e-9 * n:
                best = m
                for row in range(n + 1):
                    scores[i, row] = 1 / (1 + own[row])
