"""Distances to ellipsoids, and single steps of k-means and EM.

Points are (column, row), so that inner loops run along rows. A whitener is a lower-triangular matrix stored
by bands: entry (a, t) multiplies column a - t, and a diagonal one has a single band.
"""

import math

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step

# Numbers worked on at a time, few enough to stay in the nearest cache.
_CACHED = 2560
# A component whose deviance at a row is this far above the least has no share of it.
_NO_SHARE = 20.0


@kernel()
def _tile(width: int) -> int:
    """The rows to take at a time, in whole lanes."""
    return lanes.WIDTH * max(_CACHED // (max(width, 4) * lanes.WIDTH), 5)


@kernel()
def squares(columns: Floats, centres: Floats, whiteners: Floats, found: Floats) -> None:
    """Fill `found`, (centre, row), with squared Mahalanobis distances."""
    (d, n), bands = columns.shape, whiteners.shape[2]  # one band, or all d
    tile = _tile(bands)
    centred, along = np.zeros((bands, tile)), np.empty(tile)
    for start in range(0, n, tile):
        size = min(tile, n - start)
        for j in range(len(centres)):
            row = found[j, start : start + size]
            row[:] = 0.0
            for a in range(d):
                column, centre, weight = columns[a, start : start + size], centres[j, a], whiteners[j, a, 0]
                if bands == 1:
                    for i in range(size):
                        row[i] += (weight * (column[i] - centre)) ** 2
                    continue
                for i in range(size):
                    centred[a, i] = column[i] - centre
                for at in range(0, size, lanes.WIDTH):
                    total = lanes.full(0.0)
                    for t in range(a + 1):
                        total = total + lanes.load(centred, (a - t) * tile + at) * whiteners[j, a, t]
                    lanes.store(along, at, total)
                for i in range(size):
                    row[i] += along[i] ** 2


@kernel()
def seed_centres(columns: Floats, whitener: Floats, draws: Floats, centres: Floats) -> None:
    """Greedy k-means++: each centre is the best of one trial for each of its uniform `draws`."""
    d, n = columns.shape
    nearest, best, trial = np.full(n, np.inf), np.empty(n), np.empty((1, n))
    cumulative, centre = np.arange(1.0, n + 1), np.empty((1, d))
    for j in range(len(centres)):
        least = np.inf
        for draw in draws[j]:
            row, target = 0, draw * cumulative[n - 1]
            while row < n - 1 and cumulative[row] <= target:
                row += 1
            for a in range(d):
                centre[0, a] = columns[a, row]
            squares(columns, centre, whitener, trial)
            total = 0.0
            for i in range(n):
                trial[0, i] = min(trial[0, i], nearest[i])
                total += trial[0, i]
            if total < least:
                least = total
                for i in range(n):
                    best[i] = trial[0, i]
                for a in range(d):
                    centres[j, a] = centre[0, a]
        total = 0.0
        for i in range(n):
            nearest[i] = best[i]
            total += best[i]
            cumulative[i] = total


@kernel()
def lloyd_step(columns: Floats, floor: Floats, centres: Floats, whiteners: Floats, labels: Ints) -> float:
    """Move the centres, and rescale each column by its spread about them. Returns the log determinant."""
    (d, n), k = columns.shape, len(centres)
    table, least, sizes, sums = np.empty((1, n)), np.full(n, np.inf), np.zeros(k), np.empty(k)
    for j in range(k):
        squares(columns, centres[j : j + 1], whiteners[j : j + 1], table)
        for i in range(n):
            closer = table[0, i] < least[i]
            labels[i] = j if closer else labels[i]
            least[i] = table[0, i] if closer else least[i]
    for i in range(n):
        sizes[labels[i]] += 1
    loss = 0.0
    for a in range(d):
        for j in range(k):
            sums[j] = 0.0
        for i in range(n):
            sums[labels[i]] += columns[a, i]
        for j in range(k):
            if sizes[j]:
                centres[j, a] = sums[j] / sizes[j]
        scatter = 0.0
        for i in range(n):
            scatter += (columns[a, i] - centres[labels[i], a]) ** 2
        variance = scatter / n + floor[a]
        for j in range(k):
            whiteners[j, a, 0] = 1 / math.sqrt(variance)
        loss += math.log(variance)
    return loss


@step
def exponentiate(logs: Floats, found: Floats, total: Floats) -> None:
    """Fill `found` with exp(logs), at most 1, and add it to `total`. `logs` is padded, and is overwritten."""
    for at in range(0, len(found), lanes.WIDTH):
        lanes.store(logs, at, lanes.exp(lanes.minimum(lanes.load(logs, at), 0.0)))
    for i in range(len(found)):
        found[i] = logs[i]
        total[i] += logs[i]


@kernel()
def expect(table: Floats, offsets: Floats) -> float:
    """Turn squared distances into each component's share of each row. Returns the mean deviance."""
    k, n = table.shape
    least, total = np.full(n, np.inf), np.zeros(n)
    terms = np.zeros(n + lanes.WIDTH)
    for j in range(k):
        for i in range(n):
            table[j, i] += offsets[j]
            least[i] = min(least[i], table[j, i])
    for j in range(k):
        for i in range(n):
            excess = table[j, i] - least[i]
            terms[i] = -excess / 2 if excess < _NO_SHARE else -1e3
        exponentiate(terms, table[j], total)
    for j in range(k):
        for i in range(n):
            table[j, i] /= total[i]
    deviance = 0.0
    for i in range(n):
        deviance += least[i] - 2 * math.log(total[i])
    return deviance / n


@kernel(fastmath={"reassoc"})
def moments(columns: Floats, share: Floats, centre: Floats, scatter: Floats) -> float:
    """Fill the weighted mean, and the lower triangle of the scatter about it. Returns the total weight."""
    d, n = columns.shape
    size = 1e-100 + share.sum()
    for a in range(d):
        total = 0.0
        for i in range(n):
            total += share[i] * columns[a, i]
        centre[a] = total / size
    members, m = np.empty(n, np.uint64), 0
    for i in range(n):
        members[m] = i
        m += share[i] > 0
    tile = _tile(d)
    centred, roots = np.empty((d, tile)), np.empty(tile)
    scatter[:] = 0.0
    for start in range(0, m, tile):
        rows = members[start : min(start + tile, m)]
        if len(rows) < tile:
            centred[:] = 0.0
        for i in range(len(rows)):
            roots[i] = math.sqrt(share[rows[i]])
        for a in range(d):
            column, middle, offsets = columns[a], centre[a], centred[a]
            for i in range(len(rows)):
                offsets[i] = roots[i] * (column[rows[i]] - middle)
            for b in range(a + 1):
                products = lanes.full(0.0)
                for at in range(0, len(rows), lanes.WIDTH):
                    products = products + lanes.load(offsets, at) * lanes.load(centred, b * tile + at)
                scatter[a, b] += lanes.total(products)
    return size


@kernel()
def maximise(
    columns: Floats,
    shares: Floats,
    prior: Floats,
    imagined: float,
    floor: Floats,
    weights: Floats,
    centres: Floats,
    whiteners: Floats,
    offsets: Floats,
) -> None:
    """Each component from its shares of the rows, and from `imagined` rows with covariance `prior`."""
    d, n = columns.shape
    scatter, factor = np.empty((d, d)), np.empty((d, d))
    for j in range(len(shares)):
        size = moments(columns, shares[j], centres[j], scatter)
        weights[j] = size / n
        offsets[j] = -2 * math.log(weights[j])
        for a in range(d):
            # Row a of the covariance, of its Cholesky factor, and of that factor's inverse.
            for b in range(a + 1):
                total = (scatter[a, b] + imagined * prior[a, b]) / (size + imagined)
                least = floor[a] + 1e-9 * total
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                factor[a, b] = total / factor[b, b] if b < a else math.sqrt(max(total, 0.0) + least)
            offsets[j] += 2 * math.log(factor[a, a])
            for b in range(a + 1):
                total = 1.0 if a == b else 0.0
                for c in range(b, a):
                    total -= factor[a, c] * whiteners[j, c, c - b]
                whiteners[j, a, a - b] = total / factor[a, a]
