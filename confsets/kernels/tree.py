"""Distances to the parts of a k-d tree (`geometry.tree` builds it).

Node 1 is the root and node i has children 2i and 2i + 1. `leaves` is (leaf, column, slot), with unused
slots infinite; `boxes` is (node, 2, column). `inverse` holds one over each column's scale, applied after
subtracting so that data far from the origin loses nothing.
"""

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step

STACK = 128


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
    total = 0.0
    for column in range(len(inverse)):
        total += ((rows[row, column] - points[i, column]) * inverse[column]) ** 2
    return total


@step
def box_square(boxes: Floats, node: int, points: Floats, i: int, inverse: Floats) -> float:
    total = 0.0
    for column in range(len(inverse)):
        value = points[i, column]
        total += (
            max(boxes[node, 0, column] - value, value - boxes[node, 1, column], 0.0) * inverse[column]
        ) ** 2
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
        nodes[depth], nodes[depth + 1] = nodes[depth + 1], nodes[depth]
        gaps[depth], gaps[depth + 1] = gaps[depth + 1], gaps[depth]
    return depth + 2


@kernel()
def new_stack() -> tuple[Ints, Floats]:
    return np.empty(STACK, np.int64), np.empty(STACK)
