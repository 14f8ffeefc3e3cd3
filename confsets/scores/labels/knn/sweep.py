"""Compare new rows with the earlier ones, measuring only the pairs that a cheap bound cannot rule out."""

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.scores.labels.knn import by_class

# Earlier rows that are screened together, and so stay in the fastest cache.
_TILE = 256


@step
def _squared_limit(distance: float) -> np.float32:
    """A single-precision square that errs on the large side. Nothing is nearer than 0."""
    return np.float32(distance * distance * (1 + 1e-6) + 1e-30 if distance > 0 else -np.inf)


@step
def _pack_row(X: Floats, i: int, centre: Floats, out: np.ndarray, j: int) -> np.float32:
    """Write centred row i down column j; return its squared length, less what round-off could add."""
    length = 0.0
    for f in range(X.shape[1]):
        offset = X[i, f] - centre[f]
        out[f, j] = offset
        length += offset * offset
    return np.float32(length * (1 - (X.shape[1] + 10) * 2e-7) if length < 1e30 else -np.inf)


@kernel(fastmath={"contract"}, forceinline=True)
def _lower_bounds(
    tile: np.ndarray,
    norms: np.ndarray,
    width: int,
    queries: np.ndarray,
    lengths: np.ndarray,
    query: int,
    out: np.ndarray,
) -> None:
    """Squared distances from two queries at once, which share each load from the tile."""
    first = lengths[query]
    second = lengths[query + 1]
    for group in range(len(tile) // 4):
        f = 4 * group
        p0 = queries[f, query]
        p1 = queries[f + 1, query]
        p2 = queries[f + 2, query]
        p3 = queries[f + 3, query]
        q0 = queries[f, query + 1]
        q1 = queries[f + 1, query + 1]
        q2 = queries[f + 2, query + 1]
        q3 = queries[f + 3, query + 1]
        for j in range(width):
            a = tile[f, j]
            b = tile[f + 1, j]
            c = tile[f + 2, j]
            d = tile[f + 3, j]
            p = out[0, j] if group else norms[j] + first
            q = out[1, j] if group else norms[j] + second
            out[0, j] = p - p0 * a - p1 * b - p2 * c - p3 * d
            out[1, j] = q - q0 * a - q1 * b - q2 * c - q3 * d


@kernel(fastmath={"reassoc", "contract"})
def rows_near(X: Floats, y: Ints, neighbours: Floats, reach: Floats, x: Floats, label: int) -> Ints:
    """The rows that `sweep` needs for the one new row x, and a few more: cheaper than packing them all."""
    last = neighbours.shape[2] - 1
    squares = np.empty((1, neighbours.shape[1], last + 1))
    squares.fill(np.inf)
    near = np.zeros(len(y), np.int64)
    count = 0
    for i in range(len(y)):
        square = 0.0
        for f in range(len(x)):
            square += (X[i, f] - x[f]) ** 2
        radius = max(reach[i], neighbours[i, y[i], last], neighbours[i, label, last]) * by_class.WIDER
        if square < squares[0, y[i], last] * by_class.WIDER or (radius > 0 and square <= radius * radius):
            by_class.insert(squares, np.int64(0), y[i], square)
            near[count] = i
            count += 1
    return near[:count]


@kernel(inline="always")
def _list_change(changes: list[float], trial: int, row: int, score: float, rival: float) -> None:
    changes.append(float(trial))
    changes.append(float(row))
    changes.append(score)
    changes.append(rival)


@kernel()
def _list_rival_changes(
    changes: list[float],
    first_trial: int,
    neighbours: Floats,
    scores: Floats,
    i: int,
    row_label: int,
    distance: float,
) -> None:
    """List the other labels under which a row at this distance may change whether row i is misclassified."""
    score = scores[i, row_label]
    closest, least, second = by_class.rivals(scores, i, row_label)
    for c in range(scores.shape[1]):
        rival = second if c == closest else least
        if c != row_label and distance < neighbours[i, c, neighbours.shape[2] - 1] and rival > score:
            moved = by_class.mean_with(neighbours, i, c, distance)
            if min(moved, scores[i, c]) <= score * by_class.WIDER:
                _list_change(changes, first_trial + c, i, score, min(rival, moved))


@kernel(fastmath={"contract"})
def sweep(
    X: Floats,
    y: Ints,
    neighbours: Floats,
    scores: Floats,
    reach: Floats,
    order: Ints,
    new: Floats,
    labels: Ints,
    first: int,
    nearest: Floats,
    trying: bool,
) -> Floats:
    """Compare the `new` rows, numbered from `first`, with the earlier rows in `order`, sorted by class.

    Each new row collects its neighbours in `nearest` and, if there are `labels`, becomes theirs. When
    `trying`, the answer lists the changes it would cause under each label: trial, row, own score, rival.
    Rows are screened a tile at a time by a single-precision lower bound; the few that pass are measured.
    """
    m, d = new.shape
    classes = neighbours.shape[1]
    last = neighbours.shape[2] - 1
    padded = (d + 3) // 4 * 4
    centre = np.empty(d)
    for f in range(d):
        low = new[0, f]
        middle = new[m // 2, f]
        high = new[m - 1, f]
        centre[f] = max(min(low, middle), min(max(low, middle), high))
    queries = np.zeros((padded, m + 1), np.float32)
    lengths = np.zeros(m + 1, np.float32)
    for query in range(m):
        lengths[query] = _pack_row(new, query, centre, queries, query)
        for f in range(d):
            queries[f, query] *= 2

    tile = np.zeros((padded, _TILE), np.float32)
    limits = np.zeros((classes + 1, _TILE), np.float32)
    norms = np.zeros(_TILE, np.float32)
    reaches = np.zeros(_TILE, np.float32)
    bounds = np.zeros((2, _TILE), np.float32)
    passed = np.zeros(_TILE, np.uint8)
    words = passed.view(np.uint64)
    least_rivals = np.empty(_TILE)  # NaN until needed, since finding one takes a visit to every class
    changes = [0.0 for _ in range(0)]

    start = 0
    while start < len(order):
        row_label = y[order[start]]
        size = 0
        while size < _TILE and start + size < len(order) and y[order[start + size]] == row_label:
            i = order[start + size]
            norms[size] = _pack_row(X, i, centre, tile, size)
            reaches[size] = _squared_limit(max(reach[i], neighbours[i, row_label, last]) if trying else 0.0)
            limits[classes, size] = -np.inf
            least_rivals[size] = np.nan
            for at in range(min(classes, len(labels))):  # every class, or the block's own labels if fewer
                c = at if classes <= len(labels) else labels[at]
                limits[c, size] = _squared_limit(neighbours[i, c, last])
            size += 1
        live = 0
        width = (size + 31) // 32 * 32
        for query in range(m):
            while live < size and order[start + live] < first + query:
                live += 1
            side = query & 1
            if side == 0:
                _lower_bounds(tile, norms, width, queries, lengths, query, bounds)
            label = labels[query] if len(labels) else classes
            row_label_limit = _squared_limit(nearest[query, row_label, last])
            for j in range(width):
                limit = reaches[j] if reaches[j] > row_label_limit else row_label_limit
                limit = limits[label, j] if limits[label, j] > limit else limit
                passed[j] = not bounds[side, j] >= limit  # an overflow's NaN passes
            any_passed = np.uint64(0)
            for word in range(width // 8):
                any_passed |= words[word]
            for word in range((live + 7) // 8 if any_passed else 0):
                if not words[word]:
                    continue
                for j in range(8 * word, min(8 * word + 8, live)):
                    bound = bounds[side, j]
                    if (bound >= row_label_limit) & (bound >= reaches[j]) & (bound >= limits[label, j]):
                        continue
                    i = order[start + j]
                    distance = 0.0
                    for f in range(d):
                        distance += (X[i, f] - new[query, f]) ** 2
                    distance = np.sqrt(distance)
                    if distance < nearest[query, row_label, last]:
                        by_class.insert(nearest, query, row_label, distance)
                        row_label_limit = _squared_limit(nearest[query, row_label, last])
                    if trying and distance < neighbours[i, row_label, last]:
                        if np.isnan(least_rivals[j]):
                            least_rivals[j] = by_class.rivals(scores, i, row_label)[1]
                        moved = by_class.mean_with(neighbours, i, row_label, distance)
                        _list_change(changes, query * classes + row_label, i, moved, least_rivals[j])
                    if trying and distance < reach[i]:
                        _list_rival_changes(
                            changes, query * classes, neighbours, scores, i, row_label, distance
                        )
                    if label < classes and distance < neighbours[i, label, last]:
                        before = scores[i, label]
                        by_class.admit(neighbours, scores, reach, i, row_label, label, distance)
                        if label != row_label and min(before, scores[i, label]) <= least_rivals[j]:
                            least_rivals[j] = np.nan
                        limits[label, j] = _squared_limit(neighbours[i, label, last])
                        reaches[j] = _squared_limit(
                            max(reach[i], neighbours[i, row_label, last]) if trying else 0.0
                        )
        start += size
    listed = np.empty(len(changes))
    for at in range(len(changes)):
        listed[at] = changes[at]
    return listed


@kernel()
def small_sample_pairs(samples: Floats, history: Ints, y: Ints, classes: int, k: int, pairs: Floats) -> None:
    """Fill `pairs[s, c, i]` with row i's own score and rival when row `history[s]` of sample s has label c.

    Every distance is measured and merged in without a branch, which is quickest for a few hundred rows.
    Without it, the first 128 steps alone would take most of a short stream's time.
    """
    d = samples.shape[2]
    width = lanes.WIDTH
    tile = np.zeros((d, width))
    nearest = np.empty((classes, k, width))
    squares = np.empty(width)
    neighbours = np.empty((width, classes, k))
    scores = np.empty((width, classes))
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
                for place in range(y[j] * k, (y[j] + 1) * k):  # `by_class.insert`, for every lane
                    stored = lanes.load(nearest, place * width)
                    lanes.store(nearest, place * width, lanes.maximum(before, lanes.minimum(stored, square)))
                    before = stored
            for lane in range(size):
                i = first + lane
                distance = np.sqrt(squares[lane])
                for c in range(classes):
                    for place in range(k):
                        neighbours[lane, c, place] = np.sqrt(nearest[c, place, lane])
                    scores[lane, c] = by_class.mean_with(neighbours, lane, c, np.inf)
                row_label = y[i] if i < n else -1
                closest, least, second = by_class.rivals(scores, lane, row_label)
                for c in range(classes):
                    moved = by_class.mean_with(neighbours, lane, c, distance)
                    rival = second if c == closest else least
                    mine = c == row_label or i == n
                    pairs[s, c, i, 0] = moved if mine else scores[lane, row_label]
                    pairs[s, c, i, 1] = rival if mine else min(rival, moved)
