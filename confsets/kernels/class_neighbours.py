"""The k nearest rows of each class, kept up to date as rows arrive.

`best[i, c]` holds row i's k smallest distances to other rows of class c, ascending and padded with inf.
"""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

_TILE = 256
# Wider than the band of ties, so that no change which could alter a rank is left out.
_SLACK = 1 + 1e-8


@kernel(forceinline=True)
def _insert(best: Floats, i: int, c: int, distance: float) -> None:
    """Without branches: where a distance lands cannot be predicted."""
    for at in range(best.shape[2]):
        held = best[i, c, at]
        best[i, c, at] = held if held < distance else distance
        distance = distance if held < distance else held


@kernel(forceinline=True)
def _mean_with(best: Floats, i: int, c: int, distance: float) -> float:
    """Row i's score under class c if a row of that class appeared at this distance; inf is no row."""
    total, count = 0.0, 0
    for at in range(best.shape[2]):
        held = best[i, c, at]
        nearest = held if held < distance else distance
        distance = distance if held < distance else held
        if nearest == np.inf:
            break
        total += nearest
        count += 1
    return total / count if count else np.inf


@kernel(forceinline=True)
def _rival(scores: Floats, i: int, own: int, other: int) -> float:
    """Row i's smallest score, leaving out two classes."""
    rival = np.inf
    for c in range(scores.shape[1]):
        if c != own and c != other and scores[i, c] < rival:
            rival = scores[i, c]
    return rival


@kernel(forceinline=True)
def _reach(best: Floats, scores: Floats, i: int, own: int, c: int) -> float:
    """The distance under which a row of class c moves row i's own score, or its score under c across that."""
    k = best.shape[2]
    if c == own:
        return best[i, c, k - 1]
    if scores[i, c] <= scores[i, own]:  # only a mean of fewer than k distances can rise
        return np.inf if best[i, c, k - 1] == np.inf else 0.0
    room = scores[i, own] * _SLACK
    for at in range(k - 1):
        if best[i, c, at] < np.inf:
            room += scores[i, own] * _SLACK - best[i, c, at]
    return room + 1e-300 if room >= 0 else 0.0


@kernel(forceinline=True)
def _settled(best: Floats, scores: Floats, i: int, own: int) -> bool:
    """Whether a class with k neighbours fits row i as well as its own, which no other class can then undo."""
    for c in range(scores.shape[1]):
        if c != own and scores[i, c] <= scores[i, own] and best[i, c, best.shape[2] - 1] < np.inf:
            return True
    return False


@kernel()
def _full_reach(best: Floats, scores: Floats, i: int, own: int) -> float:
    if _settled(best, scores, i, own):
        return best[i, own, best.shape[2] - 1]
    reach = 0.0
    for c in range(scores.shape[1]):
        reach = max(reach, _reach(best, scores, i, own, c))
    return reach


@kernel(forceinline=True)
def _bar(distance: float) -> np.float32:
    """A single-precision square that errs on the large side. Nothing is nearer than 0."""
    return np.float32(distance * distance * (1 + 1e-6) + 1e-30 if distance > 0 else -np.inf)


@kernel()
def summarise(best: Floats, y: Ints, scores: Floats, reach: Floats) -> None:
    """Fill in each row's scores, and its reach: the distance beyond which no candidate alters its rank."""
    for i in range(len(best)):
        for c in range(best.shape[1]):
            scores[i, c] = _mean_with(best, i, c, np.inf)
        reach[i] = _full_reach(best, scores, i, y[i])


@kernel()
def scores_with(best: Floats, distances: Floats) -> Floats:
    """Entry (i, c) is row i's score under c once a row of class c lies at `distances[i]` from it."""
    scores = np.empty(best.shape[:2])
    for i in range(len(best)):
        for c in range(best.shape[1]):
            scores[i, c] = _mean_with(best, i, c, distances[i])
    return scores


@kernel()
def _coarse(X: Floats, i: int, centre: Floats, out: np.ndarray, j: int) -> np.float32:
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
    step: int,
    out: np.ndarray,
) -> None:
    """Squared distances from two queries at once, which share each load from the tile."""
    first, second = lengths[step], lengths[step + 1]
    for group in range(len(tile) // 4):
        f = 4 * group
        p0, p1, p2, p3 = queries[f, step], queries[f + 1, step], queries[f + 2, step], queries[f + 3, step]
        q0, q1 = queries[f, step + 1], queries[f + 1, step + 1]
        q2, q3 = queries[f + 2, step + 1], queries[f + 3, step + 1]
        for j in range(width):
            a, b, c, d = tile[f, j], tile[f + 1, j], tile[f + 2, j], tile[f + 3, j]
            p = out[0, j] if group else norms[j] + first
            q = out[1, j] if group else norms[j] + second
            out[0, j] = p - p0 * a - p1 * b - p2 * c - p3 * d
            out[1, j] = q - q0 * a - q1 * b - q2 * c - q3 * d


@kernel(fastmath={"reassoc", "contract"})
def rows_near(X: Floats, y: Ints, best: Floats, reach: Floats, x: Floats, label: int) -> Ints:
    """The rows that `sweep` needs for the one new row x, and a few more: cheaper than packing them all."""
    last = best.shape[2] - 1
    squares = np.empty((1, best.shape[1], last + 1))
    squares.fill(np.inf)
    near, count = np.zeros(len(y), np.int64), 0
    for i in range(len(y)):
        square = 0.0
        for f in range(len(x)):
            square += (X[i, f] - x[f]) ** 2
        radius = max(reach[i], best[i, label, last]) * _SLACK
        if square < squares[0, y[i], last] * _SLACK or (radius > 0 and square <= radius * radius):
            _insert(squares, np.int64(0), y[i], square)
            near[count] = i
            count += 1
    return near[:count]


@kernel(fastmath={"contract"})
def sweep(
    X: Floats,
    y: Ints,
    best: Floats,
    scores: Floats,
    reach: Floats,
    order: Ints,
    new: Floats,
    labels: Ints,
    first: int,
    nearest: Floats,
    trying: bool,
) -> Floats:
    """Show the `new` rows, numbered from `first`, to each earlier row in `order`, which is sorted by class.

    Each new row collects its neighbours in `nearest` and, if there are `labels`, becomes theirs. When
    `trying`, the answer lists the changes it would cause under each label: trial, row, own score, rival.
    Rows are screened a tile at a time by a single-precision lower bound; the few that pass are measured.
    """
    (m, d), classes, last = new.shape, best.shape[1], best.shape[2] - 1
    padded = (d + 3) // 4 * 4
    centre = np.empty(d)
    for f in range(d):
        low, middle, high = new[0, f], new[m // 2, f], new[m - 1, f]
        centre[f] = max(min(low, middle), min(max(low, middle), high))
    queries = np.zeros((padded, m + 1), np.float32)
    lengths = np.zeros(m + 1, np.float32)
    for step in range(m):
        lengths[step] = _coarse(new, step, centre, queries, step)
        for f in range(d):
            queries[f, step] *= 2

    tile = np.zeros((padded, _TILE), np.float32)
    bars = np.zeros((classes + 1, _TILE), np.float32)
    norms = np.zeros(_TILE, np.float32)
    reaches = np.zeros(_TILE, np.float32)
    bounds = np.zeros((2, _TILE), np.float32)
    passed = np.zeros(_TILE, np.uint8)
    words = passed.view(np.uint64)
    changes = [0.0 for _ in range(0)]

    start = 0
    while start < len(order):
        own, size = y[order[start]], 0
        while size < _TILE and start + size < len(order) and y[order[start + size]] == own:
            i = order[start + size]
            norms[size] = _coarse(X, i, centre, tile, size)
            reaches[size] = _bar(reach[i] if trying else 0.0)
            bars[classes, size] = -np.inf
            for c in range(classes if len(labels) else 0):
                bars[c, size] = _bar(best[i, c, last])
            size += 1
        live, width = 0, (size + 31) // 32 * 32
        passed.fill(0)
        for step in range(m):
            while live < size and order[start + live] < first + step:
                live += 1
            side = step & 1
            if side == 0:
                _lower_bounds(tile, norms, width, queries, lengths, step, bounds)
            label = labels[step] if len(labels) else classes
            bar = _bar(nearest[step, own, last])
            for j in range(width):
                limit = reaches[j] if reaches[j] > bar else bar
                limit = bars[label, j] if bars[label, j] > limit else limit
                passed[j] = not bounds[side, j] >= limit  # an overflow's NaN passes
            any_passed = np.uint64(0)
            for word in range(_TILE // 8):
                any_passed |= words[word]
            for word in range((live + 7) // 8 if any_passed else 0):
                if not words[word]:
                    continue
                for j in range(8 * word, min(8 * word + 8, live)):
                    bound = bounds[side, j]
                    if (bound >= bar) & (bound >= reaches[j]) & (bound >= bars[label, j]):
                        continue
                    i = order[start + j]
                    distance = 0.0
                    for f in range(d):
                        distance += (X[i, f] - new[step, f]) ** 2
                    distance = np.sqrt(distance)
                    if distance < nearest[step, own, last]:
                        _insert(nearest, step, own, distance)
                        bar = _bar(nearest[step, own, last])
                    tried, stop = 0, classes if trying and distance < reach[i] else 0
                    if stop and _settled(best, scores, i, own):
                        tried, stop = own, own + 1
                    for c in range(tried, stop):
                        if distance >= best[i, c, last]:
                            continue
                        score, moved = scores[i, own], _mean_with(best, i, c, distance)
                        if c != own and min(moved, scores[i, c]) > score * _SLACK:
                            continue
                        rival = _rival(scores, i, own, c)
                        if c != own and rival <= score:
                            continue
                        changes.append(float(step * classes + c))
                        changes.append(float(i))
                        changes.append(moved if c == own else score)
                        changes.append(rival if c == own else min(rival, moved))
                    if label < classes and distance < best[i, label, last]:
                        _insert(best, i, label, distance)
                        scores[i, label] = _mean_with(best, i, label, np.inf)
                        if label == own or reach[i] == np.inf or _settled(best, scores, i, own):
                            reach[i] = _full_reach(best, scores, i, own)
                        else:
                            reach[i] = max(reach[i], _reach(best, scores, i, own, label))
                        bars[label, j] = _bar(best[i, label, last])
                        reaches[j] = _bar(reach[i] if trying else 0.0)
        start += size
    listed = np.empty(len(changes))
    for at in range(len(changes)):
        listed[at] = changes[at]
    return listed


@kernel(fastmath={"contract"})
def small_sample_pairs(samples: Floats, history: Ints, y: Ints, classes: int, k: int, pairs: Floats) -> None:
    """Fill `pairs[s, c, i]` with row i's own score and rival when row `history[s]` of sample s has label c.

    Every distance is measured and merged in without a branch, which is quickest for a few hundred rows.
    """
    most, d = samples.shape[1] + 16, samples.shape[2]
    columns, squares = np.zeros((d + 3, most)), np.zeros(most)
    nearest, best = np.zeros((classes, k, most)), np.zeros((most, classes, k))
    scores = np.zeros((most, classes))
    for s in range(len(samples)):
        n = history[s]
        width = (n + 16) // 16 * 16  # whole vectors
        for i in range(n + 1):
            for f in range(d):
                columns[f, i] = samples[s, i, f]
        nearest.fill(np.inf)
        for j in range(n + 1):
            for group in range((d + 3) // 4):
                f = 4 * group
                x0, x1, x2, x3 = columns[f, j], columns[f + 1, j], columns[f + 2, j], columns[f + 3, j]
                for i in range(width):
                    square = squares[i] if group else 0.0
                    square = square + (columns[f, i] - x0) ** 2 + (columns[f + 1, i] - x1) ** 2
                    squares[i] = square + (columns[f + 2, i] - x2) ** 2 + (columns[f + 3, i] - x3) ** 2
            squares[j] = np.inf
            for place in range(k if j < n else 0):  # the candidate's distances stay in `squares`
                own = y[j]
                for i in range(width):
                    held, square = nearest[own, place, i], squares[i]
                    nearest[own, place, i] = held if held < square else square
                    squares[i] = square if held < square else held
        for i in range(n + 1):
            for c in range(classes):
                for place in range(k):
                    best[i, c, place] = np.sqrt(nearest[c, place, i])
                scores[i, c] = _mean_with(best, i, c, np.inf)
            for c in range(classes):
                own = y[i] if i < n else c
                moved, rival = _mean_with(best, i, c, np.sqrt(squares[i])), _rival(scores, i, own, c)
                pairs[s, c, i, 0] = moved if c == own else scores[i, own]
                pairs[s, c, i, 1] = rival if c == own else min(rival, moved)
