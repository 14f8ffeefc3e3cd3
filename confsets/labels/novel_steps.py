"""Rows unlike any that came before. Refusing them only adds labels to sets, so it costs no coverage."""

from functools import partial
from itertools import pairwise

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.progress import showing
from confsets.core.threads import map_blocks
from confsets.labels.probabilities import ProbabilityColumns
from confsets.labels.state import StreamState, memo_of

# Fewer rows say too little about how far apart rows lie.
_FEWEST = 16
# Enough rows to place the 2% and 98% points of a column.
_SAMPLE = 256
# A row is compared with this many of the latest, which hold a class as rare as 1 in 1,000 99% of the time.
_LATEST = 5000
# On real tables, about 1 ordinary row in 1,000 is this many times further from the rest than they are apart.
_FAR = 2.0


def novel_rows(state: StreamState, X: Floats, history: Ints) -> Bools:
    """Whether each row of X is far from all the latest of the state's first `history` rows."""
    novel = np.zeros(len(X), dtype=bool)
    # The yardstick is renewed whenever the stream doubles, so it does not depend on how the stream is cut.
    sizes = _FEWEST << np.arange(max(int(history.max(initial=0)) // _FEWEST, 0).bit_length())
    for size, (start, stop) in zip(sizes, pairwise([*history.searchsorted(sizes), len(X)]), strict=True):
        if start < stop:
            widths, limit = memo_of(state).recall("novelty", size, partial(_yardstick, state, size))
            steps = slice(start, stop)
            work = partial(_mark_far, state.X, history[steps], X[steps], widths, limit, novel[steps])
            with showing(False):  # the stream has a bar of its own
                map_blocks(work, stop - start, 20.0 * X.shape[1])
    return novel


def _yardstick(state: StreamState, size: int) -> tuple[Floats, float]:
    """Each column's half width, and the squared distance in widths beyond which a row is far.

    A width spans the middle 96% of a column, or all of it if that part is constant. A column with no width is
    ignored. The usual distance is the one within which 95% of pairs of rows lie.
    """
    sample = state.X[: size : max(size // _SAMPLE, 1)] / 2  # halved, so that no difference overflows
    last = np.maximum(np.isfinite(sample).sum(axis=0) - 1, 0)
    trimmed = np.minimum(last // 50 + 1, last // 2)
    places = np.array([0 * last, trimmed, last - trimmed, last])
    low, lower, upper, high = np.take_along_axis(np.sort(sample, axis=0), places, axis=0)
    widths = np.where(upper > lower, upper - lower, np.where(high > low, high - low, np.inf))
    if isinstance(state.encoding, ProbabilityColumns):
        widths[: state.encoding.classes] = np.inf
    partners = np.arange(len(sample)) - len(sample) // 8 * np.arange(1, 5)[:, None]
    with np.errstate(over="ignore"):
        squares = np.sort(np.nansum(np.square((sample - sample[partners]) / widths), axis=2), axis=None)
    return widths, _FAR**2 * max(float(squares[int(0.95 * len(squares))]), 0.25)


@kernel()
def _mark_far(
    earlier: Floats, history: Ints, X: Floats, widths: Floats, limit: float, far: Bools, start: int, stop: int
) -> None:
    """An ordinary row meets a near one almost at once. Missing cells count for nothing."""
    for row in range(start, stop):
        far[row] = True
        for other in range(history[row] - 1, max(history[row] - _LATEST, 0) - 1, -1):
            square = 0.0
            for column in range(len(widths)):
                gap = (X[row, column] / 2 - earlier[other, column] / 2) / widths[column]
                square += 0.0 if np.isnan(gap) else gap * gap
                if square > limit:
                    break
            if square <= limit:
                far[row] = False
                break
