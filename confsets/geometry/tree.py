"""A balanced k-d tree, and the steps by which compiled loops walk it.

Node 1 is the root and node i has children 2i and 2i + 1. `leaves` is (leaf, column, slot), with unused
slots infinite; `boxes` is (node, 2, column). `inverse` holds one over each column's scale, applied after
subtracting so that data far from the origin loses nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.lanes import WIDTH


@dataclass(frozen=True, eq=False)
class Tree:
    """`row_of_slot` is the row that each used slot holds; the used slots come first."""

    leaves: Floats
    boxes: Floats
    row_of_slot: Ints

    def by_slot(self, values: Floats, unused: float) -> Floats:
        """One value a row, rearranged as one a slot."""
        slots = np.full(self.leaves.shape[0] * self.leaves.shape[2], unused)
        slots[: len(values)] = values[self.row_of_slot]
        return slots


def build_tree(rows: Floats, inverse: Floats) -> Tree:
    """Each node is halved at the median of its widest column, as a few of its rows show it."""
    n, d = rows.shape
    # In many dimensions little is pruned, and long leaves keep the cost of trying low.
    most_in_a_leaf = 96 if d <= 3 else 384
    levels = max(0, math.ceil(math.log2(n / most_in_a_leaf)))
    n_leaves = 2**levels
    leaf_size = max(2, math.ceil(n / n_leaves / WIDTH)) * WIDTH
    columns = np.full((d, n_leaves * leaf_size), np.inf)
    columns[:, :n] = rows.T
    order = np.arange(n_leaves * leaf_size)
    with np.errstate(over="ignore", invalid="ignore"):
        for level in range(levels):
            nodes = order.reshape(2**level, -1)
            probes = columns[:, nodes[:, :: max(1, nodes.shape[1] // 24)]]
            lowest, highest = _extent(probes)
            widest = ((highest - lowest) * inverse[:, None]).argmax(axis=0)
            values = columns.ravel()[nodes + n_leaves * leaf_size * widest[:, None]]
            halves = values.argpartition(nodes.shape[1] // 2)
            order = np.take_along_axis(nodes, halves, axis=1).ravel()
    # Unused slots sort last on every column, but for those in the leaf they share with rows.
    order = np.concatenate([order[order < n], order[order >= n]])
    leaves = columns[:, order].reshape(d, n_leaves, leaf_size)
    boxes = np.zeros((2 * n_leaves, 2, d))
    boxes[n_leaves:] = np.stack(_extent(leaves)).transpose(2, 0, 1)
    for level in reversed(range(levels)):
        children = boxes[2 ** (level + 1) : 2 ** (level + 2)]
        boxes[2**level : 2 ** (level + 1), 0] = np.minimum(children[::2, 0], children[1::2, 0])
        boxes[2**level : 2 ** (level + 1), 1] = np.maximum(children[::2, 1], children[1::2, 1])
    return Tree(leaves=np.ascontiguousarray(leaves.transpose(1, 0, 2)), boxes=boxes, row_of_slot=order[:n])


def _extent(groups: Floats) -> tuple[Floats, Floats]:
    """The least and greatest used value along the last axis."""
    return groups.min(axis=2), np.where(groups < np.inf, groups, -np.inf).max(axis=2)


def padded_columns(rows: Floats) -> Floats:
    """(column, row), with room for one more row and for lanes that run past the end."""
    columns = np.full((rows.shape[1], (len(rows) // WIDTH + 3) * WIDTH), np.inf)
    columns[:, : len(rows)] = rows.T
    return columns


# A walk stacks at most one node more than the tree has levels.
_STACK_SIZE = 128


@step
def squares(columns: Floats, at: int, stride: int, points: Floats, i: int, inverse: Floats) -> object:
    """Squared distances from point i to the sixteen rows whose first column is at flat position `at`."""
    total = lanes.full(0.0)
    for column in range(len(inverse)):
        gap = (lanes.load(columns, at + column * stride) - points[i, column]) * inverse[column]
        total = total + gap * gap
    return total


@step
def square(rows: Floats, row: int, points: Floats, i: int, inverse: Floats) -> float:
    """The squared distance from point i to one row."""
    total = 0.0
    for column in range(len(inverse)):
        total += ((rows[row, column] - points[i, column]) * inverse[column]) ** 2
    return total


@step
def box_square(boxes: Floats, node: int, points: Floats, i: int, inverse: Floats) -> float:
    """The squared distance from point i to a node's box."""
    total = 0.0
    for column in range(len(inverse)):
        value = points[i, column]
        gap = max(boxes[node, 0, column] - value, value - boxes[node, 1, column], 0.0)
        total += (gap * inverse[column]) ** 2
    return total


@step
def push_children(
    boxes: Floats, node: int, points: Floats, i: int, inverse: Floats, nodes: Ints, gaps: Floats, depth: int
) -> int:
    """Stack a node's children with their squared distances, the nearer on top; return the new depth."""
    for side in range(2):
        nodes[depth + side] = 2 * node + side
        gaps[depth + side] = box_square(boxes, 2 * node + side, points, i, inverse)
    if gaps[depth] < gaps[depth + 1]:
        nodes[depth] = 2 * node + 1
        nodes[depth + 1] = 2 * node
        nearer = gaps[depth]
        gaps[depth] = gaps[depth + 1]
        gaps[depth + 1] = nearer
    return depth + 2


@kernel()
def new_stack() -> tuple[Ints, Floats]:
    return np.empty(_STACK_SIZE, np.int64), np.empty(_STACK_SIZE)
