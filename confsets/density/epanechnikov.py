"""Epanechnikov sums. The kernel is a polynomial, so a tree node inside its support is summed from moments."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.conformal.rank import TIE
from confsets.conformal.scales import inverse_of
from confsets.core import lanes
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.density.sums import Sums
from confsets.geometry import tree
from confsets.geometry.tree import Tree


class EpanechnikovSums(Sums):
    """K(u) = max(1 - |u|^2, 0), with u in radii of the support."""

    kernel_name = "Epanechnikov"
    logged = False
    area = 4 / 3 * math.sqrt(5)

    def __init__(self, rows: Floats, bandwidth: Floats, tree: Tree | None = None) -> None:
        # The bandwidth is a standard deviation, as for the Gaussian; the support is wider by this much.
        self._support = math.sqrt(rows.shape[1] + 4)
        super().__init__(rows, inverse_of(bandwidth * self._support), tree)
        self._moments = _node_moments(self.tree.leaves, self.tree.boxes, self.inverse)

    def _signed_sums(self, points: Floats) -> Floats:
        """The sums; or outside every row's support, a negative number that falls with the distance."""
        n, d = self.rows.shape
        sums = np.empty(len(points))
        parts = (self.tree.leaves, self.tree.boxes, self.inverse, self._moments)
        cost = 300 + d * n ** (1 - 1 / d)
        map_blocks(lambda a, b: _tree_sums(points[a:b], *parts, sums[a:b]), len(points), cost)
        return sums

    @cached_property
    def leave_one_out(self) -> Floats:
        sums = np.empty(len(self.rows))
        order = self.tree.row_of_slot  # neighbours in turn find their leaves in the cache
        sums[order] = (self._signed_sums(self.rows[order]) - 1).clip(0)
        return sums

    def at(self, points: Floats) -> Floats:
        return self._signed_sums(points).clip(0)

    def totals_and_shifts(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        m = len(points)
        totals = self.at(points).repeat(2).reshape(m, 2)
        return totals, np.zeros(m, bool), np.zeros((m, 2), np.int64)

    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        return lambda points: self._signed_sums(points).repeat(2).reshape(-1, 2)

    def strangeness(self, levels: Floats) -> Floats:
        return 1 / (1 + levels)

    def level_of(self, strangeness: float) -> float:
        return 1 / strangeness - 1

    def reach(self, level: float) -> float:
        return self._support if level > TIE else math.inf


@kernel()
def _node_moments(leaves: Floats, boxes: Floats, inverse: Floats) -> Floats:
    """For each node: its rows' summed offsets from its lower corner, summed squared offsets, and count."""
    n_leaves, d, leaf_size = leaves.shape
    moments = np.zeros((2 * n_leaves, d + 2))
    for node in range(2 * n_leaves - 1, 0, -1):
        if node >= n_leaves:
            for slot in range(leaf_size):
                if leaves[node - n_leaves, 0, slot] < np.inf:
                    moments[node, d + 1] += 1
                    for column in range(d):
                        value = leaves[node - n_leaves, column, slot]
                        offset = (value - boxes[node, 0, column]) * inverse[column]
                        moments[node, column] += offset
                        moments[node, d] += offset**2
        # The node's moments join its parent's, moved to the parent's corner.
        parent = node // 2
        rows = moments[node, d + 1]
        if rows > 0 and parent > 0:
            moments[parent, d] += moments[node, d]
            moments[parent, d + 1] += rows
            for column in range(d):
                shift = (boxes[node, 0, column] - boxes[parent, 0, column]) * inverse[column]
                moments[parent, column] += moments[node, column] + rows * shift
                moments[parent, d] += shift * (2 * moments[node, column] + rows * shift)
    return moments


@kernel()
def _tree_sums(
    points: Floats, leaves: Floats, boxes: Floats, inverse: Floats, moments: Floats, sums: Floats
) -> None:
    """The kernel sum at each point; or, outside every row's support, at most minus the radii to one."""
    n_leaves, d, leaf_size = leaves.shape
    nodes, gaps = tree.new_stack()
    for i in range(len(points)):
        terms = lanes.full(0.0)
        closest = lanes.full(np.inf)
        total = 0.0
        nearest = np.inf
        nodes[0] = 1
        gaps[0] = 0.0
        depth = 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            # Short of any support, go on towards the nearest row: one outlier stretches a box a long way.
            if gaps[depth] >= 1 and (total > 0 or 4 * gaps[depth] >= lanes.least(closest)):
                nearest = min(nearest, gaps[depth])
                continue
            furthest = 0.0
            summed_squares = moments[node, d]
            for column in range(d):
                offset = (points[i, column] - boxes[node, 0, column]) * inverse[column]
                furthest += max(offset, (boxes[node, 1, column] - points[i, column]) * inverse[column]) ** 2
                summed_squares += offset * (moments[node, d + 1] * offset - 2 * moments[node, column])
            if furthest < 0.999:  # nearer the rim, the subtraction would cancel
                total += moments[node, d + 1] - summed_squares
            elif node < n_leaves:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
            else:
                for slot in range(0, leaf_size, lanes.WIDTH):
                    values = tree.squares(
                        leaves, (node - n_leaves) * d * leaf_size + slot, leaf_size, points, i, inverse
                    )
                    terms = terms + lanes.maximum(1.0 - values, 0.0)
                    closest = lanes.minimum(closest, values)
        total += lanes.total(terms)
        sums[i] = total if total > 0 else 1 - np.sqrt(min(nearest, lanes.least(closest), 1e300))
