"""The k nearest rows of each class, and what one more row does to the scores that they give.

`neighbours[i, c]` holds row i's k smallest distances to other rows of class c, ascending and padded with inf.
A row is misclassified if another class fits it as well as its own. Its reach is the distance beyond which no
candidate of another class changes whether it is.
"""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.scores.labels.learner import SLACK

# Distances are compared with this much to spare, so that no tie is missed.
WIDER = 1 + SLACK


@step
def insert(neighbours: Floats, i: int, c: int, distance: float) -> None:
    """Without branches: where a distance lands cannot be predicted."""
    before = 0.0
    for at in range(neighbours.shape[2]):
        stored = neighbours[i, c, at]
        nearer = stored if stored < distance else distance
        neighbours[i, c, at] = before if before > nearer else nearer
        before = stored


@step
def mean_with(neighbours: Floats, i: int, c: int, distance: float) -> float:
    """Row i's score under class c if a row of that class appeared at this distance; inf is no row."""
    total = 0.0
    count = 0
    for at in range(neighbours.shape[2]):
        stored = neighbours[i, c, at]
        nearest = stored if stored < distance else distance
        distance = distance if stored < distance else stored
        if nearest == np.inf:
            break
        total += nearest
        count += 1
    return total / count if count else np.inf


@step
def rivals(scores: Floats, i: int, row_label: int) -> tuple[int, float, float]:
    """Of the other classes: the one under which row i scores least, that score, and the next least."""
    closest = -1
    least = np.inf
    second = np.inf
    for c in range(scores.shape[1]):
        score = np.inf if c == row_label else scores[i, c]
        if score < second:
            closest, least, second = (c, score, least) if score < least else (closest, least, score)
    return closest, least, second


@step
def stays_misclassified(
    neighbours: Floats, i: int, score: float, closest: int, least: float, second: float
) -> bool:
    """Whether row i stays misclassified whatever one row of a class not its own does.

    That row moves the score under one class, and only a mean of fewer than k distances can rise.
    """
    return second <= score or (least <= score and neighbours[i, closest, neighbours.shape[2] - 1] < np.inf)


@step
def _crossing(neighbours: Floats, i: int, c: int, score: float) -> float:
    """The distance under which a row of class c brings row i's score under c down to `score`."""
    room = score * WIDER
    for at in range(neighbours.shape[2] - 1):
        if neighbours[i, c, at] < np.inf:
            room += score * WIDER - neighbours[i, c, at]
    return room + 1e-300 if room >= 0 else 0.0


@step
def _reach(neighbours: Floats, scores: Floats, i: int, row_label: int) -> float:
    score = scores[i, row_label]
    reach = 0.0
    closest, least, second = rivals(scores, i, row_label)
    if stays_misclassified(neighbours, i, score, closest, least, second):
        return 0.0
    if least <= score:
        return np.inf
    for c in range(scores.shape[1]):
        if c != row_label:
            reach = max(reach, _crossing(neighbours, i, c, score))
    return reach


@step
def admit(
    neighbours: Floats, scores: Floats, reach: Floats, i: int, row_label: int, c: int, distance: float
) -> None:
    """Give row i a neighbour of class c. Its reach stays wide enough, mostly without visiting each class."""
    fitted = scores[i, c] <= scores[i, row_label]
    insert(neighbours, i, c, distance)
    scores[i, c] = mean_with(neighbours, i, c, np.inf)
    fits = scores[i, c] <= scores[i, row_label]
    if c == row_label or fits != fitted or (fits and reach[i] > 0):
        reach[i] = _reach(neighbours, scores, i, row_label)
    elif not fits:
        reach[i] = max(reach[i], _crossing(neighbours, i, c, scores[i, row_label]))


@kernel()
def summarise(neighbours: Floats, y: Ints, scores: Floats, reach: Floats) -> None:
    """Fill in each row's scores and reach."""
    for i in range(len(neighbours)):
        for c in range(neighbours.shape[1]):
            scores[i, c] = mean_with(neighbours, i, c, np.inf)
        reach[i] = _reach(neighbours, scores, i, y[i])


@kernel()
def scores_with(neighbours: Floats, distances: Floats) -> Floats:
    """Entry (i, c) is row i's score under c once a row of class c lies at `distances[i]` from it."""
    scores = np.empty(neighbours.shape[:2])
    for i in range(len(neighbours)):
        for c in range(neighbours.shape[1]):
            scores[i, c] = mean_with(neighbours, i, c, distances[i])
    return scores
