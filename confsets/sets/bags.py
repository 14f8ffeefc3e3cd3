"""Scores of a table's own rows that do not depend on their order, so that any row can be ranked by them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from confsets.conformal.abilities import ScoresAugmented
from confsets.conformal.calibrate import PointScore
from confsets.conformal.split import sorting_order
from confsets.core.arrays import Floats
from confsets.scores.points.user import UserFitted


def scores_in_bag(rows: Floats, score: PointScore, seed: int) -> Floats:
    """How strange each row is among the others, by a score that is fitted to them all as its pilot."""
    if isinstance(score, UserFitted):
        return _in_sorted_order(rows, partial(_cross_fitted, score=score, seed=seed))
    return _in_sorted_order(rows, lambda bag: score.fit(bag, len(bag), seed).scorer(bag).own_scores())


def unsplit_scores(rows: Floats, score: PointScore, seed: int) -> Floats:
    """For a score that needs no pilot: the scores by which each row is ranked as a new point to the rest."""
    fit = score.fit(rows[:0], len(rows) - 1, seed)

    def own_scores(bag: Floats) -> Floats:
        ranker = fit.ranker(bag[:-1], 0)
        # The augmented sample is the whole bag, whichever row is the candidate.
        if isinstance(ranker, ScoresAugmented):
            return ranker.augmented_scores(bag[-1:])[0]
        return fit.scorer(bag).own_scores()

    return _in_sorted_order(rows, own_scores)


def _in_sorted_order(rows: Floats, scores_of: Callable[[Floats], Floats]) -> Floats:
    """The rows' scores from a function that sees them only sorted by value."""
    order = sorting_order(rows)
    ordered = rows.take(order, axis=0) + 0.0  # adding 0 turns -0.0 into 0.0
    own_scores = scores_of(ordered)
    # Sorting leaves identical rows in the order they came, so they must share one score.
    is_first_copy = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    scores = np.empty(len(rows))
    scores[order] = own_scores[is_first_copy][is_first_copy.cumsum() - 1]
    return scores


def _cross_fitted(rows: Floats, score: UserFitted, seed: int) -> Floats:
    """Each half under a fit to the other, since a flexible model finds all its own rows ordinary."""
    in_first_half = np.random.default_rng(seed).permutation(len(rows)) % 2 == 0
    scores = np.empty(len(rows))
    for seen in (in_first_half, ~in_first_half):
        scores[~seen] = score.scorer(rows[seen]).scores(rows[~seen])
    return scores
