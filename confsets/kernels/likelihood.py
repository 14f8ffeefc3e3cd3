"""Full conformal ranks when each candidate picks its own bandwidth by leave-one-out likelihood.

`columns` is (column, row), padded with infinities by two lanes' width. `inverse[i, m]` holds one over
candidate i's m-th bandwidth, widest first.
"""

import math

import numpy as np

from confsets.conformal import order
from confsets.conformal.rank import TIE
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.kernels import gaussian, tree

# Bandwidths that a candidate must move to change a log likelihood by one, roughly.
_BANDWIDTHS_PER_NAT = 0.2
# The anchors' precisions, as multiples of the data's own. A candidate mostly widens the bandwidth.
ANCHORS = (0.87, 0.95, 1.03)


@kernel()
def pair_sums(rows: Floats, columns: Floats, inverse: Floats, terms: Floats, own: Floats) -> None:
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
    """What `pair_sums` gives, nearly, from its logs on a 3 x 3 lattice of bandwidths; False if off it."""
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
    return gaussian.log_sums(squares, size)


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
def ranks(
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
            pair_sums(rows, columns, inverse[i], scratch, own)
        best = 0
        for m in range(multiples):
            sums[m, 0], sums[m, 1] = _direct(columns, n, points, i, inverse[i, m], squares[m])
            for at in range(0, n, lanes.WIDTH):
                terms = lanes.exp(lanes.load(squares, m * stride + at) * -0.5)
                lanes.store(scratch, at, lanes.load(own, m * stride + at) + terms)
            for row in range(n):
                values[row] = scratch[row]
            for row in range(n):
                if own[m, row] < gaussian.SMALLEST:
                    own[m, row] = _direct(columns, n, rows, row, inverse[i, m], scratch)[1]
                    if values[row] < gaussian.SMALLEST:
                        values[row] = gaussian.log_add(own[m, row], -squares[m, row] / 2)
            values[n] = math.exp(sums[m, 0]) if sums[m, 0] > math.log(gaussian.SMALLEST) else sums[m, 0]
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
                mine = gaussian.without(sums[m, 0], sums[m, 1], squares[m, row])
                standing = order.standing(theirs, mine, 1.0)
                stranger += standing[0]
                tied += standing[1]
                values[row] = -gaussian.clearance(theirs, mine, ceiling)
            clearance = -order.select(values, ones, n, rank) * 0.5**m if rank > 0 else 0.0
            if turn == 0:
                counts[i, 0], counts[i, 1] = stranger, tied
                margin, side = abs(clearance), 1.0 if clearance >= 0 else -1.0
            else:
                margin = min(margin, max(lead * 0.5**best, side * clearance))
        margins[i] = side * margin


@kernel()
def epanechnikov_scores(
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
