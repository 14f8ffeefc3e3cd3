"""Scores from out-of-bag votes. Column 0 of a table of votes is abstentions."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel


@kernel()
def against(votes: Ints) -> Floats:
    """The share of each row's votes that are against each label; with none, nothing speaks for any label."""
    scores = np.empty((len(votes), votes.shape[1] - 1))
    for i in range(len(votes)):
        total = 0
        for c in range(scores.shape[1]):
            total += votes[i, 1 + c]
        for c in range(scores.shape[1]):
            scores[i, c] = (total - votes[i, 1 + c]) / total if total else 1.0
    return scores


@kernel()
def list_changes(votes: Ints, moved: np.ndarray, trials: Ints, distinct: Ints, held: int) -> Any:
    """The scores of each trial's own row, then a trial, a row and its scores for each other change.

    The stream's row i is distinct row `distinct[i]`; `held` rows precede the first trial, and another follows
    each that is kept, whose changes stay in `votes`.
    """
    kinds = votes.shape[1]
    own, listed = np.empty((len(trials), kinds), np.int64), 0
    most = len(trials) * len(distinct) + 1
    places, rows, tallies = (
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        np.empty((most, kinds), np.int64),
    )
    for trial in range(len(trials)):
        target, keep, place = trials[trial, 0], trials[trial, 2], trials[trial, 3]
        for c in range(kinds):
            own[place, c] = votes[target, c] + moved[place, target, c]
        for row in range(held):
            changed = False
            places[listed], rows[listed] = place, row
            for c in range(kinds):
                changed |= moved[place, distinct[row], c] != 0
                tallies[listed, c] = votes[distinct[row], c] + moved[place, distinct[row], c]
            listed += changed
        if keep:
            held += 1
            for i in range(len(votes)):
                for c in range(kinds):
                    votes[i, c] += moved[place, i, c]
    return against(own), places[:listed], rows[:listed], against(tallies[:listed])
