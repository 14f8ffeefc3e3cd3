"""Distances to ellipsoids, and single steps of k-means and EM.

Points are (column, row), so that inner loops run along rows. A whitener is a lower-triangular matrix stored
by bands: entry (a, t) multiplies column a - t, and a diagonal one has a single band.
"""

import math

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.density.mixture import frozen

# Numbers worked on at a time, few enough to stay in the nearest cache.
_CACHED = 2560


@kernel()
def _tile_rows(width: int) -> int:
    """The rows to take at a time, in whole lanes."""
    return lanes.WIDTH * max(_CACHED // (max(width, 4) * lanes.WIDTH), 5)


@kernel()
def squares(columns: Floats, centres: Floats, whiteners: Floats, table: Floats) -> None:
    """Fill `table`, (centre, row), with squared Mahalanobis distances."""
    (d, n) = columns.shape  # one band, or all d
    bands = whiteners.shape[2]
    tile = _tile_rows(bands)
    centred = np.zeros((bands, tile))
    whitened = np.empty(tile)
    for start in range(0, n, tile):
        size = min(tile, n - start)
        for centre_at in range(len(centres)):
            row = table[centre_at, start : start + size]
            row[:] = 0.0
            for axis in range(d):
                column = columns[axis, start : start + size]
                centre = centres[centre_at, axis]
                weight = whiteners[centre_at, axis, 0]
                if bands == 1:
                    for i in range(size):
                        row[i] += (weight * (column[i] - centre)) ** 2
                    continue
                for i in range(size):
                    centred[axis, i] = column[i] - centre
                for at in range(0, size, lanes.WIDTH):
                    total = lanes.full(0.0)
                    for band in range(axis + 1):
                        total = (
                            total
                            + lanes.load(centred, (axis - band) * tile + at)
                            * whiteners[centre_at, axis, band]
                        )
                    lanes.store(whitened, at, total)
                for i in range(size):
                    row[i] += whitened[i] ** 2


@kernel()
def seed_centres(columns: Floats, whitener: Floats, draws: Floats, centres: Floats) -> None:
    """Greedy k-means++: each centre is the best of one trial for each of its uniform `draws`."""
    d, n = columns.shape
    nearest = np.full(n, np.inf)
    best = np.empty(n)
    trial = np.empty((1, n))
    cumulative = np.arange(1.0, n + 1)
    centre = np.empty((1, d))
    for cluster in range(len(centres)):
        least = np.inf
        for draw in draws[cluster]:
            row = 0
            target = draw * cumulative[n - 1]
            while row < n - 1 and cumulative[row] <= target:
                row += 1
            for axis in range(d):
                centre[0, axis] = columns[axis, row]
            squares(columns, centre, whitener, trial)
            total = 0.0
            for i in range(n):
                trial[0, i] = min(trial[0, i], nearest[i])
                total += trial[0, i]
            if total < least:
                least = total
                for i in range(n):
                    best[i] = trial[0, i]
                for axis in range(d):
                    centres[cluster, axis] = centre[0, axis]
        total = 0.0
        for i in range(n):
            nearest[i] = best[i]
            total += best[i]
            cumulative[i] = total


@kernel()
def lloyd_step(columns: Floats, floor: Floats, centres: Floats, whiteners: Floats, labels: Ints) -> float:
    """Move the centres, and rescale each column by its spread about them. Returns the log determinant."""
    (d, n) = columns.shape
    n_clusters = len(centres)
    table = np.empty((1, n))
    least = np.full(n, np.inf)
    sizes = np.zeros(n_clusters)
    sums = np.empty(n_clusters)
    for cluster in range(n_clusters):
        squares(columns, centres[cluster : cluster + 1], whiteners[cluster : cluster + 1], table)
        for i in range(n):
            closer = table[0, i] < least[i]
            labels[i] = cluster if closer else labels[i]
            least[i] = table[0, i] if closer else least[i]
    for i in range(n):
        sizes[labels[i]] += 1
    loss = 0.0
    for axis in range(d):
        for cluster in range(n_clusters):
            sums[cluster] = 0.0
        for i in range(n):
            sums[labels[i]] += columns[axis, i]
        for cluster in range(n_clusters):
            if sizes[cluster]:
                centres[cluster, axis] = sums[cluster] / sizes[cluster]
        scatter = 0.0
        for i in range(n):
            scatter += (columns[axis, i] - centres[labels[i], axis]) ** 2
        variance = scatter / n + floor[axis]
        for cluster in range(n_clusters):
            whiteners[cluster, axis, 0] = 1 / math.sqrt(variance)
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
    least = np.full(n, np.inf)
    total = np.zeros(n)
    terms = np.zeros(n + lanes.WIDTH)
    for component in range(k):
        for i in range(n):
            table[component, i] += offsets[component]
            least[i] = min(least[i], table[component, i])
    for component in range(k):
        for i in range(n):
            excess = table[component, i] - least[i]
            terms[i] = -excess / 2 if excess < frozen.NO_SHARE else -1e3
        exponentiate(terms, table[component], total)
    for component in range(k):
        for i in range(n):
            table[component, i] /= total[i]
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
    # Only rows with a share are visited, which in well-parted clusters is few of them.
    members = np.empty(n, np.uint64)
    m = 0
    for i in range(n):
        members[m] = i
        m += share[i] > 0
    tile = _tile_rows(d)
    centred = np.empty((d, tile))
    roots = np.empty(tile)
    scatter[:] = 0.0
    for start in range(0, m, tile):
        rows = members[start : min(start + tile, m)]
        if len(rows) < tile:
            centred[:] = 0.0
        for i in range(len(rows)):
            roots[i] = math.sqrt(share[rows[i]])
        for a in range(d):
            column = columns[a]
            middle = centre[a]
            offsets = centred[a]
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
    prior_rows: float,
    floor: Floats,
    weights: Floats,
    centres: Floats,
    whiteners: Floats,
    offsets: Floats,
) -> None:
    """The M step: fill each component's weight, centre, whitener and offset.

    Its covariance is (scatter + prior_rows * prior) / (size + prior_rows), and its offset is
    log det(covariance) - 2 log(weight).
    """
    d, n = columns.shape
    scatter = np.empty((d, d))
    factor = np.empty((d, d))
    for j in range(len(shares)):
        size = moments(columns, shares[j], centres[j], scatter)
        weights[j] = size / n
        offsets[j] = -2 * math.log(weights[j])
        for a in range(d):
            # Row a of the covariance, of its Cholesky factor, and of that factor's inverse.
            for b in range(a + 1):
                total = (scatter[a, b] + prior_rows * prior[a, b]) / (size + prior_rows)
                least = floor[a] + 1e-9 * total
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                if b < a:
                    factor[a, b] = total / factor[b, b]
                else:
                    factor[a, a] = math.sqrt(max(total, 0.0) + least)
            offsets[j] += 2 * math.log(factor[a, a])
            for b in range(a + 1):
                total = 1.0 if a == b else 0.0
                for c in range(b, a):
                    total -= factor[a, c] * whiteners[j, c, c - b]
                whiteners[j, a, a - b] = total / factor[a, a]
