"""Which steps of a stream are novel, given the rows before each. `novelty` has the rules."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from confsets.conformal.groups import members_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.features import Encoding
from confsets.labels.frozen import COMPARED_ROWS, FEWEST_FOR_NOVELTY
from confsets.labels.novelty import DistanceRule, SeenCategories
from confsets.labels.probabilities import measurements
from confsets.labels.state import StreamState, memo_of


def far_steps(state: StreamState, X: Floats, history: Ints) -> Bools:
    """Whether each row i of X is far from the state's first `history[i]` rows. The histories ascend."""
    X = measurements(state.encoding, X)
    if state.extent is None:
        return _far_in_stream(state, 0, X, history) & (history >= FEWEST_FOR_NOVELTY)
    far = state.extent.is_far(X)
    far[far] = _far_in_stream(state, state.table_rows, X[far], history[far] - state.table_rows)
    return far


def unseen_steps(state: StreamState, X: Floats, history: Ints) -> Bools:
    """Whether each row i of X has a category that the state's first `history[i]` rows lack."""
    if state.novelty == "pooled" or not isinstance(state.encoding, Encoding):
        return np.zeros(len(X), dtype=bool)
    return seen_categories(state).has_unseen(X, history) & (history >= FEWEST_FOR_NOVELTY)


def seen_categories(state: StreamState) -> SeenCategories:
    """Those of all the state's rows. A call reads only the rows that the last call had not."""
    memo = memo_of(state)
    seen = memo.get("categories", None) or SeenCategories.of(state.encoding, state.X[:0])
    seen = seen.extended(state.X[seen.n :])
    memo.put("categories", None, seen)
    return seen


def _far_in_stream(state: StreamState, first: int, X: Floats, history: Ints) -> Bools:
    """Among the rows from `first` on, which `history` counts. With too few of them, every row is far."""
    rows = measurements(state.encoding, state.X[first:])

    def among_first(size: int, steps: slice) -> Bools:
        pooled = memo_of(state).recall("distance rule", (first, size), partial(DistanceRule.of, rows[:size]))
        far = pooled.is_far(X[steps], rows, history[steps])
        if state.novelty == "pooled" or not far.any():
            return far
        for members in members_of(state.y[first:], len(state.classes)):
            far[far] = _far_from_class(pooled, rows, members, X[steps][far], history[steps][far])
        return far

    return _by_doublings(history, FEWEST_FOR_NOVELTY, among_first)


def _far_from_class(pooled: DistanceRule, rows: Floats, members: Ints, X: Floats, history: Ints) -> Bools:
    """From the class whose rows are at the positions `members`, by that class's own rule."""
    counts = members.searchsorted(history)

    def among_first(size: int, steps: slice) -> Bools:
        distance_rule = pooled.widened_for(rows[members[:size]])
        oldest = max(counts[steps][0] - COMPARED_ROWS, 0)
        return distance_rule.is_far(
            X[steps], rows[members[oldest : counts[steps][-1]]], counts[steps] - oldest
        )

    return _by_doublings(counts, 1, among_first)


def _by_doublings(history: Ints, fewest: int, is_far: Callable[[int, slice], Bools]) -> Bools:
    """`is_far(size, steps)` for the steps whose history is from `size` to twice that; True under `fewest`.

    A rule that is renewed only when the rows double does not depend on how a stream is cut into calls.
    """
    far = np.ones(len(history), dtype=bool)
    doublings = (int(history.max(initial=0)) // fewest).bit_length()
    sizes = fewest << np.arange(doublings)
    starts = history.searchsorted(sizes)
    for size, (start, stop) in zip(sizes.tolist(), pairwise([*starts, len(history)]), strict=True):
        if start < stop:
            far[start:stop] = is_far(size, slice(start, stop))
    return far
