"""The knn scores of many small samples, each from scratch."""

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.kernels import class_neighbours as neighbours


@kernel()
def small_sample_pairs(samples: Floats, history: Ints, y: Ints, classes: int, k: int, pairs: Floats) -> None:
    """Fill `pairs[s, c, i]` with row i's own score and rival when row `history[s]` of sample s has label c.

    Every distance is measured and merged in without a branch, which is quickest for a few hundred rows.
    """
    d, width = samples.shape[2], lanes.WIDTH
    tile, nearest = np.zeros((d, width)), np.empty((classes, k, width))
    squares, best, scores = np.empty(width), np.empty((width, classes, k)), np.empty((width, classes))
    # Added to the squares, row `lane` keeps that lane from being its own neighbour. The last row bars none.
    barred = np.zeros((width + 1, width))
    for lane in range(width):
        barred[lane, lane] = np.inf
    for s in range(len(samples)):
        n = history[s]
        for first in range(0, n + 1, width):
            size = min(width, n + 1 - first)
            for lane in range(size):
                for f in range(d):
                    tile[f, lane] = samples[s, first + lane, f]
            nearest.fill(np.inf)
            for j in range(n + 1):
                square = lanes.load(barred, width * (j - first if 0 <= j - first < width else width))
                for f in range(d):
                    gap = lanes.load(tile, f * width) - samples[s, j, f]
                    square = square + gap * gap
                if j == n:
                    lanes.store(squares, 0, square)
                    break
                before = lanes.full(0.0)
                for place in range(y[j] * k, (y[j] + 1) * k):  # `neighbours.insert`, for every lane
                    held = lanes.load(nearest, place * width)
                    lanes.store(nearest, place * width, lanes.maximum(before, lanes.minimum(held, square)))
                    before = held
            for lane in range(size):
                i, distance = first + lane, np.sqrt(squares[lane])
                for c in range(classes):
                    for place in range(k):
                        best[lane, c, place] = np.sqrt(nearest[c, place, lane])
                    scores[lane, c] = neighbours.mean_with(best, lane, c, np.inf)
                own = y[i] if i < n else -1
                closest, least, second = neighbours.rivals(scores, lane, own)
                for c in range(classes):
                    moved = neighbours.mean_with(best, lane, c, distance)
                    rival, mine = second if c == closest else least, c == own or i == n
                    pairs[s, c, i, 0] = moved if mine else scores[lane, own]
                    pairs[s, c, i, 1] = rival if mine else min(rival, moved)
