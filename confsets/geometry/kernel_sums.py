"""Gaussian kernel sums over the rows in a tree, in logarithms so that nothing underflows.

`own` is the log sum at a row over the other rows, `total` that at a candidate over all rows, and `rest` the
latter without its nearest row. The kernel between a row and the candidate is in both their sums, so the row
is as strange as the candidate when its `own` is at most the candidate's sum without it.
"""

import math

import numpy as np

from confsets.conformal import order
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.geometry import tree

# Terms below exp(-NEGLIGIBLE) of a sum are far inside the tolerance for ties.
NEGLIGIBLE = 30.0
# Above this log sum, taking away one kernel value (at most 1) cannot cancel.
SOLID = 0.1
# A plain sum below this may have lost terms to underflow.
SMALLEST = 1e-250
_BATCH = 32


@kernel()
def log_add(a: float, b: float) -> float:
    larger = max(a, b)
    return larger + math.log1p(math.exp(min(a, b) - larger)) if larger > -np.inf else larger


@kernel()
def log_sums(squares: Floats, size: int) -> tuple[float, float]:
    """(total, rest) from squared distances, padded with infinities to whole lanes."""
    first = second = lanes.full(np.inf)
    for at in range(0, size, lanes.WIDTH):
        values = lanes.load(squares, at)
        second = lanes.minimum(second, lanes.maximum(first, values))
        first = lanes.minimum(first, values)
    nearest = lanes.least(first)
    if nearest == np.inf:
        return -np.inf, -np.inf
    # Find the nearest row's lane, then the row; the second nearest leads another lane or follows it.
    lanes.store(squares, size, first)
    lane, runner_up = -1, lanes.least(second)
    for at in range(lanes.WIDTH):
        if lane < 0 and squares[size + at] == nearest:
            lane = at
        else:
            runner_up = min(runner_up, squares[size + at])
    if runner_up == np.inf:
        return -nearest / 2, -np.inf
    while squares[lane] != nearest:
        lane += lanes.WIDTH
    squares[lane] = np.inf
    terms = lanes.full(0.0)
    for at in range(0, size, lanes.WIDTH):
        terms = terms + lanes.exp((runner_up - lanes.load(squares, at)) * 0.5)
    squares[lane] = nearest
    rest = math.log(lanes.total(terms)) - runner_up / 2
    return log_add(-nearest / 2, rest), rest


@kernel()
def without(total: float, rest: float, square: float) -> float:
    """The candidate's log sum without a row at this squared distance."""
    share = -square / 2 - total
    if not share > -NEGLIGIBLE:
        return total
    if total < SOLID and share > -math.log(2) - order.slack(total, 1.0):
        return rest  # only the nearest row can hold half of the sum
    return total + math.log1p(-math.exp(share))


@kernel()
def radius(level: float, ceiling: float) -> float:
    """A distance in bandwidths that stands for a log sum: it changes by at most one for each one moved.

    `ceiling` is the log of the number of rows. No sum above `level` is further than this from every row.
    """
    return min(math.sqrt(2 * max(ceiling - level, 0.0)), 1e300)


@kernel()
def clearance(own: float, mine: float, ceiling: float) -> float:
    """A signed distance in bandwidths: at least 0 when the row is as strange as the candidate."""
    return radius(own, ceiling) - radius(mine + order.slack(mine, 1.0), ceiling)


@kernel()
def tree_sums(
    points: Floats,
    leaves: Floats,
    boxes: Floats,
    inverse: Floats,
    slot_own: Floats,
    sums: Floats,
    shifts: Ints,
) -> None:
    """Fill `sums` with (total, rest). Given each slot's `own` (infinite if unranked), also fill `shifts`
    with what leaving out the mutual term does to the counts (stranger, tied) against `total`."""
    count, d, size = leaves.shape
    window = 2 * (NEGLIGIBLE + math.log(count * size))
    nodes, gaps = tree.new_stack()
    squares = np.empty(count * size + lanes.WIDTH)
    visited = np.empty(count, np.int64)
    for i in range(len(points)):
        first = second = lanes.full(np.inf)
        limit = np.inf
        nodes[0], gaps[0], depth, seen = 1, 0.0, 1, 0
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < limit:
                continue
            if node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for slot in range(0, size, lanes.WIDTH):
                values = tree.squares(leaves, (node - count) * d * size + slot, size, points, i, inverse)
                lanes.store(squares, seen * size + slot, values)
                second = lanes.minimum(second, lanes.maximum(first, values))
                first = lanes.minimum(first, values)
            visited[seen] = node - count
            seen += 1
            limit = lanes.least(second) * (1 + 1e-9) + window
        total, rest = log_sums(squares, seen * size)
        sums[i, 0], sums[i, 1] = total, rest
        if len(slot_own) == 0 or total == -np.inf:
            continue
        stranger = tied = 0
        reach = 2 * order.slack(total, 1.0)
        for at in range(0, seen * size, lanes.WIDTH):
            slot = visited[at // size] * size + at % size
            # A share s of the sum, up to a half, lowers its log by less than 2 s.
            share = lanes.exp(lanes.minimum(lanes.load(squares, at) * -0.5 - (total - reach), 0.0))
            drop = share * 2.0 + lanes.zero_unless_above(share, 0.4) * 1e308
            lead = total - lanes.maximum(lanes.load(slot_own, slot), -1e307)
            if lanes.least(lanes.maximum(lead - drop, 0.0 - lead)) > reach:
                continue
            for lane in range(lanes.WIDTH):
                own = slot_own[slot + lane]
                if own <= total + reach:
                    before = order.standing(own, total, 1.0)
                    after = order.standing(own, without(total, rest, squares[at + lane]), 1.0)
                    stranger += after[0] - before[0]
                    tied += after[1] - before[1]
        shifts[i, 0], shifts[i, 1] = stranger, tied


@kernel()
def leaf_sums(rows: Floats, start: int, leaves: Floats, boxes: Floats, inverse: Floats, sums: Floats) -> None:
    """Plain sums over the other rows, for consecutive slots from `start`, whose `rows` are given.

    In many dimensions little is pruned, so each leaf is fetched once for a batch of rows, not once a row.
    """
    count, d, size = leaves.shape
    others = np.ones(2 * size)
    others[size] = 0.0
    for first in range(0, len(rows), _BATCH):
        for turn in range(count):
            leaf = ((start + first) // size) ^ turn  # nearby leaves first, so that far ones can be skipped
            for i in range(first, min(first + _BATCH, len(rows))):
                gap = tree.box_square(boxes, count + leaf, rows, i, inverse)
                if gap > 2 * NEGLIGIBLE and math.exp(NEGLIGIBLE - gap / 2) * count * size <= sums[i]:
                    continue
                own_slot = start + i - leaf * size
                total = lanes.full(0.0)
                for slot in range(0, size, lanes.WIDTH):
                    terms = lanes.exp(
                        tree.squares(leaves, leaf * d * size + slot, size, rows, i, inverse) * -0.5
                    )
                    if 0 <= own_slot < size:
                        terms = terms * lanes.load(others, size + slot - own_slot)
                    total = total + terms
                sums[i] += lanes.total(total)


def gaussian_sums(
    rows: tree.Tree, points: Floats, inverse: Floats, slot_own: Floats | None = None
) -> tuple[Floats, Ints]:
    """The log sums and count shifts of `tree_sums`, on threads."""
    sums, shifts = np.empty((len(points), 2)), np.zeros((len(points), 2), np.int64)
    parts = (rows.leaves, rows.boxes, inverse, np.empty(0) if slot_own is None else slot_own)
    cost = 300 + len(rows.row_of_slot) * (0.7 + len(inverse) / 8)
    map_blocks(lambda a, b: tree_sums(points[a:b], *parts, sums[a:b], shifts[a:b]), len(points), cost)
    return sums, shifts
