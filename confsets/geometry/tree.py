"""A balanced k-d tree, laid out for `kernels.tree`."""

import math
from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.lanes import WIDTH
from confsets.core.threads import map_blocks
from confsets.kernels import gaussian


@dataclass(frozen=True, eq=False)
class Tree:
    leaves: Floats
    boxes: Floats
    row_of_slot: Ints

    def by_slot(self, values: Floats, unused: float) -> Floats:
        """One value a row, rearranged as one a slot."""
        slots = np.full(self.leaves.shape[0] * self.leaves.shape[2], unused)
        slots[: len(values)] = values[self.row_of_slot]
        return slots


def build_tree(rows: Floats, inverse: Floats) -> Tree:
    n, d = rows.shape
    # In many dimensions little is pruned, and long leaves keep the cost of trying low.
    levels = max(0, math.ceil(math.log2(n / (96 if d <= 3 else 384))))
    count = 2**levels
    size = max(2, math.ceil(n / count / WIDTH)) * WIDTH
    columns = np.full((d, count * size), np.inf)
    columns[:, :n] = rows.T
    order = np.arange(count * size)
    with np.errstate(over="ignore", invalid="ignore"):
        for level in range(levels):
            nodes = order.reshape(2**level, -1)
            probes = columns[:, nodes[:, :: max(1, nodes.shape[1] // 24)]]
            lowest, highest = _extent(probes)
            widest = ((highest - lowest) * inverse[:, None]).argmax(axis=0)
            halves = columns.ravel()[nodes + count * size * widest[:, None]].argpartition(nodes.shape[1] // 2)
            order = np.take_along_axis(nodes, halves, axis=1).ravel()
    # Unused slots sort last on every column, but for those in the leaf they share with rows.
    order = np.concatenate([order[order < n], order[order >= n]])
    leaves = columns[:, order].reshape(d, count, size)
    boxes = np.zeros((2 * count, 2, d))
    boxes[count:] = np.stack(_extent(leaves)).transpose(2, 0, 1)
    for level in reversed(range(levels)):
        children = boxes[2 ** (level + 1) : 2 ** (level + 2)]
        boxes[2**level : 2 ** (level + 1), 0] = np.minimum(children[::2, 0], children[1::2, 0])
        boxes[2**level : 2 ** (level + 1), 1] = np.maximum(children[::2, 1], children[1::2, 1])
    return Tree(np.ascontiguousarray(leaves.transpose(1, 0, 2)), boxes, order[:n])


def _extent(groups: Floats) -> tuple[Floats, Floats]:
    return groups.min(axis=2), np.where(groups < np.inf, groups, -np.inf).max(axis=2)


def gaussian_sums(
    tree: Tree, points: Floats, inverse: Floats, slot_own: Floats | None = None
) -> tuple[Floats, Ints]:
    """The log sums and count shifts of `kernels.gaussian.tree_sums`, on threads."""
    sums, shifts = np.empty((len(points), 2)), np.zeros((len(points), 2), np.int64)
    parts = (tree.leaves, tree.boxes, inverse, np.empty(0) if slot_own is None else slot_own)
    cost = 300 + len(tree.row_of_slot) * (0.7 + len(inverse) / 8)
    map_blocks(
        lambda a, b: gaussian.tree_sums(points[a:b], *parts, sums[a:b], shifts[a:b]), len(points), cost
    )
    return sums, shifts


def padded_columns(rows: Floats) -> Floats:
    """(column, row), with room for one more row and for lanes that run past the end."""
    columns = np.full((rows.shape[1], (len(rows) // WIDTH + 3) * WIDTH), np.inf)
    columns[:, : len(rows)] = rows.T
    return columns
