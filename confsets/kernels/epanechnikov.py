"""Epanechnikov sums. The kernel is a polynomial, so a tree node inside its support is summed from moments."""

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.kernels import tree


@kernel()
def node_moments(leaves: Floats, boxes: Floats, inverse: Floats) -> Floats:
    """For each node: its rows' summed offsets from its lower corner, summed squared offsets, and count."""
    count, d, size = leaves.shape
    moments = np.zeros((2 * count, d + 2))
    for node in range(2 * count - 1, 0, -1):
        if node >= count:
            for slot in range(size):
                if leaves[node - count, 0, slot] < np.inf:
                    moments[node, d + 1] += 1
                    for column in range(d):
                        offset = (leaves[node - count, column, slot] - boxes[node, 0, column]) * inverse[
                            column
                        ]
                        moments[node, column] += offset
                        moments[node, d] += offset**2
        parent, rows = node // 2, moments[node, d + 1]
        if rows > 0 and parent > 0:
            moments[parent, d] += moments[node, d]
            moments[parent, d + 1] += rows
            for column in range(d):
                shift = (boxes[node, 0, column] - boxes[parent, 0, column]) * inverse[column]
                moments[parent, column] += moments[node, column] + rows * shift
                moments[parent, d] += shift * (2 * moments[node, column] + rows * shift)
    return moments


@kernel()
def tree_sums(
    points: Floats, leaves: Floats, boxes: Floats, inverse: Floats, moments: Floats, sums: Floats
) -> None:
    """The kernel sum at each point; or, outside every row's support, at most minus the radii to one."""
    count, d, size = leaves.shape
    nodes, gaps = tree.new_stack()
    for i in range(len(points)):
        terms, closest = lanes.full(0.0), lanes.full(np.inf)
        total, nearest = 0.0, np.inf
        nodes[0], gaps[0], depth = 1, 0.0, 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            # Short of any support, go on towards the nearest row: one outlier stretches a box a long way.
            if gaps[depth] >= 1 and (total > 0 or 4 * gaps[depth] >= lanes.least(closest)):
                nearest = min(nearest, gaps[depth])
                continue
            furthest, summed = 0.0, moments[node, d]
            for column in range(d):
                offset = (points[i, column] - boxes[node, 0, column]) * inverse[column]
                furthest += max(offset, (boxes[node, 1, column] - points[i, column]) * inverse[column]) ** 2
                summed += offset * (moments[node, d + 1] * offset - 2 * moments[node, column])
            if furthest < 0.999:  # nearer the rim, the subtraction would cancel
                total += moments[node, d + 1] - summed
            elif node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
            else:
                for slot in range(0, size, lanes.WIDTH):
                    values = tree.squares(leaves, (node - count) * d * size + slot, size, points, i, inverse)
                    terms = terms + lanes.maximum(1.0 - values, 0.0)
                    closest = lanes.minimum(closest, values)
        total += lanes.total(terms)
        sums[i] = total if total > 0 else 1 - np.sqrt(min(nearest, lanes.least(closest), 1e300))
