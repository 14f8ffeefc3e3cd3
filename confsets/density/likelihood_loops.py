"""The compiled loops of the "likelihood" bandwidth.

`columns` is (column, row), padded with infinities. `inverse[i, m]` holds one over candidate i's m-th
bandwidth, widest first, and `charges[i, m]` is what that bandwidth takes from each row's log sum.
`row_sums[m, row]` is a row's kernel sum over the other rows, without the candidate.
"""

import math

import numpy as np

from confsets.conformal import order
from confsets.conformal.rank import TIE
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.density import frozen
from confsets.geometry import kernel_sums, tree


@kernel()
def pair_sums(rows: Floats, columns: Floats, inverse: Floats, terms: Floats, row_sums: Floats) -> None:
    """Each row's kernel sum over the others, for every bandwidth."""
    n = len(rows)
    stride = columns.shape[1]
    halved = np.zeros(len(inverse), np.bool_)
    across = np.empty((len(inverse), n))
    for m in range(len(inverse)):
        halved[m] = m > 0
        for column in range(inverse.shape[1]):
            halved[m] &= inverse[m, column] == 2 * inverse[m - 1, column]
        for at in range(stride):
            row_sums[m, at] = 0.0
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
                lanes.store(row_sums, m * stride + at, lanes.load(row_sums, m * stride + at) + values)
                total = total + values
                # Half the bandwidth is the fourth power of the kernel.
                values = lanes.zero_unless_above(values, 1e-70)
                values = values * values
                lanes.store(terms, at, values * values)
            across[m, row] = lanes.total(total)
    for m in range(len(inverse)):
        for row in range(n - 1):
            row_sums[m, row] += across[m, row]


@step
def _anchor_weight(anchor: int, precision: float) -> float:
    """Lagrange's, for a parabola through the three anchors."""
    weight = 1.0
    for other in range(3):
        if other != anchor:
            weight *= (precision - frozen.ANCHORS[other]) / (frozen.ANCHORS[anchor] - frozen.ANCHORS[other])
    return weight


@step
def _blend_sums(anchors: Floats, centre: Floats, inverse: Floats, row_sums: Floats) -> bool:
    """What `pair_sums` gives, nearly, from its logs on a 3 x 3 lattice of bandwidths; False if off it."""
    multiples, stride = row_sums.shape
    for m in range(multiples):
        first = (inverse[m, 0] / centre[m, 0]) ** 2
        second = (inverse[m, 1] / centre[m, 1]) ** 2
        if not (
            frozen.ANCHORS[0] <= first <= frozen.ANCHORS[2]
            and frozen.ANCHORS[0] <= second <= frozen.ANCHORS[2]
        ):
            return False
        for anchor in range(9):
            weight = _anchor_weight(anchor // 3, first) * _anchor_weight(anchor % 3, second)
            for at in range(m * stride, (m + 1) * stride, lanes.WIDTH):
                logs = lanes.load(anchors, anchor * row_sums.size + at) * weight
                logs = logs + lanes.load(row_sums, at) if anchor > 0 else logs
                lanes.store(row_sums, at, lanes.exp(logs) if anchor == 8 else logs)
    return True


@kernel()
def _direct_log_sums(
    columns: Floats, n: int, points: Floats, i: int, inverse: Floats, squares: Floats
) -> tuple[float, float]:
    """The log sum at point i, with and without its nearest row. Fills `squares` with its distances."""
    size = (n // lanes.WIDTH + 1) * lanes.WIDTH
    for at in range(0, size, lanes.WIDTH):
        lanes.store(squares, at, tree.squares(columns, at, columns.shape[1], points, i, inverse))
    return kernel_sums.log_sums(squares, size)


@kernel()
def _as_log(value: float) -> float:
    """A sum too small for a float is held as its logarithm, which keeps the order and shows in the sign."""
    return math.log(value) if value > 0 else value


@kernel()
def _log_likelihood(sums: Floats, lowest: Floats, charge: float) -> float:
    """The sum of log(sum) - charge over the rows.

    It leaves out the len(lowest) - 1 lowest sums, and any row that matches no other at every bandwidth.
    """
    lowest[:] = np.inf
    for value in sums:
        order.admit(lowest, value)
    cut = lowest[-1]
    above = 0
    total = 0.0
    product = 1.0
    for value in sums:
        if value > cut:
            above += 1
            if value <= 0:
                total += value
                continue
            product *= value  # one logarithm then serves many rows
            if not 1e-50 < product < 1e50:
                total = total + math.log(product)
                product = 1.0
    ties = len(sums) - (len(lowest) - 1) - above
    total += math.log(product) - above * charge
    if cut > -np.inf:
        total += ties * (_as_log(cut) - charge)
    return total


@kernel()
def gaussian_ranks(
    points: Floats,
    rows: Floats,
    columns: Floats,
    inverse: Floats,
    charges: Floats,
    left_out: int,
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
    n = len(rows)
    multiples = inverse.shape[1]
    stride = columns.shape[1]
    row_sums = np.empty((multiples, stride))
    squares = np.empty((multiples, stride))
    sums = np.empty((multiples, 2))
    scratch = np.empty(stride)
    values = np.empty(n + 1)
    ones = np.ones(n + 1, np.int64)
    ceiling = math.log(max(n, 1))
    lowest = np.empty(left_out + 1)
    for i in range(len(points)):
        if len(anchors) == 0 or not _blend_sums(anchors, centre, inverse[i], row_sums):
            pair_sums(rows, columns, inverse[i], scratch, row_sums)
        # Choose the bandwidth, by the likelihood of the rows and the candidate together.
        best = 0
        for m in range(multiples):
            sums[m, 0], sums[m, 1] = _direct_log_sums(columns, n, points, i, inverse[i, m], squares[m])
            for at in range(0, n, lanes.WIDTH):
                terms = lanes.exp(lanes.load(squares, m * stride + at) * -0.5)
                lanes.store(scratch, at, lanes.load(row_sums, m * stride + at) + terms)
            for row in range(n):
                values[row] = scratch[row]
            # Sums that underflow are taken again, and held as their logarithms.
            for row in range(n):
                if row_sums[m, row] < kernel_sums.SMALLEST:
                    row_sums[m, row] = _direct_log_sums(columns, n, rows, row, inverse[i, m], scratch)[1]
                    if values[row] < kernel_sums.SMALLEST:
                        values[row] = kernel_sums.log_add(row_sums[m, row], -squares[m, row] / 2)
            values[n] = math.exp(sums[m, 0]) if sums[m, 0] > math.log(kernel_sums.SMALLEST) else sums[m, 0]
            likelihood[i, m] = _log_likelihood(values, lowest, charges[i, m])
            if likelihood[i, m] > likelihood[i, best] + frozen.LIKELIHOOD_TIE * n:
                best = m

        # Rank the candidate at the best bandwidth, and then let the others bound its margin.
        margin = np.inf
        side = 1.0
        for turn in range(multiples if rank > 0 else 1):
            m = (best + turn) % multiples
            # A rival bandwidth that is about to take over pulls the margin its way, so that it is continuous.
            lead = max(frozen.BANDWIDTHS_PER_NAT * (likelihood[i, best] - likelihood[i, m]), 1e-300)
            if lead * 0.5**best >= margin:
                continue
            stranger = tied = 0
            for row in range(n):
                row_level = _as_log(row_sums[m, row])
                candidate_level = kernel_sums.without(sums[m, 0], sums[m, 1], squares[m, row])
                standing = order.standing(row_level, candidate_level, 1.0)
                stranger += standing[0]
                tied += standing[1]
                values[row] = -kernel_sums.clearance(row_level, candidate_level, ceiling)
            clearance = -order.select(values, ones, n, rank) * 0.5**m if rank > 0 else 0.0
            if turn == 0:
                counts[i, 0] = stranger
                counts[i, 1] = tied
                margin = abs(clearance)
                side = 1.0 if clearance >= 0 else -1.0
            else:
                margin = min(margin, max(lead * 0.5**best, side * clearance))
        margins[i] = side * margin


@kernel()
def epanechnikov_scores(
    points: Floats,
    columns: Floats,
    inverse: Floats,
    charges: Floats,
    left_out: int,
    likelihood: Floats,
    scores: Floats,
) -> None:
    """Fill each candidate's log likelihoods, and the augmented sample's scores under its best bandwidth."""
    n = scores.shape[1] - 1
    stride = columns.shape[1]
    columns, rows = columns.copy(), columns.T.copy()
    row_sums = np.empty(stride)
    lowest = np.empty(left_out + 1)
    for i in range(len(points)):
        for column in range(len(columns)):
            rows[n, column] = columns[column, n] = points[i, column]
        best = 0
        for m in range(inverse.shape[1]):
            row_sums[:] = 0.0
            scales = inverse[i, m]
            for row in range(n):
                total = lanes.full(0.0)
                for at in range(row + 1, n + 1, lanes.WIDTH):
                    terms = lanes.maximum(1.0 - tree.squares(columns, at, stride, rows, row, scales), 0.0)
                    lanes.store(row_sums, at, lanes.load(row_sums, at) + terms)
                    total = total + terms
                row_sums[row] += lanes.total(total)
            isolated = 0
            for row in range(n + 1):
                isolated += row_sums[row] <= TIE
            likelihood[i, m] = -np.inf
            if isolated <= left_out:
                likelihood[i, m] = _log_likelihood(row_sums[: n + 1], lowest, charges[i, m])
            if m == 0 or likelihood[i, m] > likelihood[i, best] + frozen.LIKELIHOOD_TIE * n:
                best = m
                for row in range(n + 1):
                    scores[i, row] = 1 / (1 + row_sums[row])
