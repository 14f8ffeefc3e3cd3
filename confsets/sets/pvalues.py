"""Conformal p-values of new points, and of a table's own rows."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.design import Subjects
from confsets.conformal.groups import members_of
from confsets.conformal.rank import TIE, count_sorted, p_values, rows_needed
from confsets.conformal.split import shuffle, shuffle_subjects, split_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import showing
from confsets.core.randomness import read_tau, repeatable_seed
from confsets.scores.points.categories import WithCategories
from confsets.sets.bags import unsplit_scores
from confsets.sets.batch import ReferenceGroup, read_batch
from confsets.sets.ranking import pilot_for, rank_rows

# The pilot is that of a set at the default level, so that the two give the same p-values.
_FEWEST_RANKED = rows_needed(Fraction(1, 10))


def conformal_pvalues(
    data: Any,
    new: Any = None,
    *,
    score: Any = "kde",
    smooth: bool = False,
    tau: Any = None,
    by: Any = None,
    by_new: Any = None,
    subjects: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """How ordinary each new point is among the data, or each of the data's rows among the others.

    If a new point is exchangeable with the data, then P(p_value <= a) <= a for every a and every sample
    size, with equality when smoothed. Each new point is tested alone; to flag many at once, use
    `detect_anomalies`. With no new points the same holds for each of the data's rows, if they are all
    exchangeable. That screens one table: the rows with the smallest p-values are the ones to look at.

    Parameters
    ----------
    data : array or frame
        A row for each point; a vector is points on the line. Categorical columns count as part of the
        row, so that a rare combination is strange.
    new : array or frame, optional
        The points to test. Named columns are matched to the data's by name. By default the data's own rows.
    score : str, score or function
        "kde", "mean", "knn", any score for points from `cs.scores`, or "remoteness", the default of
        `detect_anomalies`. Or a function that takes the (n + 1, d) array of the data with one new point added
        and gives each row a number, larger for stranger; it must not depend on the order of the rows. With
        "precomputed", `data` and `new` are such numbers already, and `new` may have a column for each class.
    smooth : bool
        Break ties at random, which makes the p-values exactly uniform.
    tau : float or vector, optional
        The share of ties to count, in place of a random draw.
    by : column name or vector, optional
        Groups. Each new row is ranked within its own, so the guarantee holds within each.
    by_new : vector or label, optional
        The groups of `new`, if it lacks the column that `by` names.
    subjects : column name or vector, optional
        Whose each row is, when a subject has several. The guarantee is then for a row of a new subject.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows of the data, and gives an incomplete new row a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot and for smoothing. If None, the pilot is repeatable and smoothing is not.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    pandas.DataFrame
        Indexed as `new`, or else as `data`: `p_value` (or the columns of a precomputed `new`), and `tau` if
        smoothed. Under `by=`, the group comes first.

    Notes
    -----
    The default takes time linear in the rows, for up to 200 columns. With no new points, a score that needs
    a pilot ranks each half of the table under a fit to the other half, so the least p-value is about 2 / n.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues(range(1, 10), [8, 8.5], score="precomputed")
       p_value
    0      0.3
    1      0.2
    >>> cs.conformal_pvalues([3, 1, 40, 2], score="precomputed").p_value.tolist()
    [0.5, 1.0, 0.25, 0.75]
    """
    if new is None and by_new is not None:
        raise ValueError("by_new gives the groups of new rows, but there are none; the data's are in by=")
    batch = read_batch(
        data,
        new,
        score=score,
        by=by,
        by_new=by_new,
        subjects=subjects,
        nan_policy=nan_policy,
        each_alone=True,
    )
    seed = 0 if batch.score is None else repeatable_seed(rng)
    draws = read_tau(smooth, tau, rng, len(batch.asked.index))
    if draws is not None and batch.asked.gaps.keep is not None:
        draws = draws[batch.asked.gaps.keep]
    tie_shares = np.broadcast_to(1.0, len(batch.new.values)) if draws is None else draws

    def in_group(group: ReferenceGroup, rows: Ints) -> Floats:
        if new is None:
            return _own_pvalues(group, batch.score, tie_shares[rows], seed)
        if batch.score is None:
            return batch.precomputed_pvalues(group, rows, tie_shares)
        found = np.empty(len(rows))
        for places, data_rows, points in batch.apart(group, rows):
            found[places] = _new_pvalues(data_rows, points, batch.score, tie_shares[rows[places]], seed)
        return found

    with showing(progress):
        pvalues = batch.pvalues(in_group, tie_shares)
    columns = batch.new.columns if pvalues.shape[1] > 1 else ["p_value"]
    frame = pd.DataFrame(pvalues, index=batch.new.index, columns=columns)
    if draws is not None:
        if "tau" in frame:
            raise ValueError("new has a column named 'tau', which is where the smoothing draws go; rename it")
        frame["tau"] = draws
    return batch.asked.answered(frame)


def _new_pvalues(group: ReferenceGroup, points: Floats, score: PointScore, tau: Floats, seed: int) -> Floats:
    subjects = group.design.subjects
    method = "split" if subjects else "full"
    pilot = pilot_for(group.table, score, method, _FEWEST_RANKED, seed, group.design)
    if isinstance(score, WithCategories):
        # Drawn again from the cells, since a code is no measurement and must not decide the split.
        size = subjects.take(pilot).count if subjects else len(pilot)
        pilot = split_rows(group.design, group.cells, size, seed).pilot
    ranking = rank_rows(group.table, score, method, pilot, seed, subjects)
    greater, equal = ranking.counts(points)
    return ranking.pvalues(greater, equal, tau)


def _own_pvalues(group: ReferenceGroup, score: PointScore | None, tau: Floats, seed: int) -> Floats:
    """Each row's p-value among the others: among them all, or if the score needs a pilot, in its half."""
    rows = group.table.values
    subjects = group.design.subjects
    if score is None:
        return _among_others(rows[:, 0], subjects, tau, tolerance=0.0)
    if group.design.n_units == 1:
        return tau
    n, d = rows.shape
    if subjects is None and score.pilot_size(n - 1, d, max(n - 1 - _FEWEST_RANKED, 0)) == 0:
        return _among_others(unsplit_scores(rows, score, seed), None, tau)

    pvalues = np.empty(n)
    first, second = _halves(group, seed)
    for pilot, ranked in ((first, second), (second, first)):
        # One row of each subject, or tuning would take their other rows for fresh ones and fit too closely.
        learnt = rows[pilot[: subjects.take(pilot).count] if subjects else pilot]
        scores = score.fit(learnt, len(learnt), seed).scorer(rows[pilot]).scores(rows[ranked])
        pvalues[ranked] = _among_others(scores, subjects.take(ranked) if subjects else None, tau[ranked])
    return pvalues


def _halves(group: ReferenceGroup, seed: int) -> tuple[Ints, Ints]:
    """The positions of two halves of the rows or subjects. Each starts with one row of each of its subjects.

    A half is fitted to in the order of its keys, which says nothing of the other half's rows.
    """
    subjects = group.design.subjects
    if subjects is None:
        order = shuffle(group.cells, seed, group.design)
        return order[: len(order) // 2], order[len(order) // 2 :]
    order = shuffle_subjects(group.cells, subjects, subjects.count, seed)
    first_subjects = subjects.codes[order[: subjects.count // 2]]
    in_first = np.isin(subjects.codes[order], first_subjects)
    return order[in_first], order[~in_first]


def _among_others(scores: Floats, subjects: Subjects | None, tau: Floats, tolerance: float = TIE) -> Floats:
    """Each score's p-value as the candidate, against the other rows, or the rows of the other subjects."""
    if subjects is None:
        greater, equal = count_sorted(np.sort(scores), scores, tolerance)
        # A row was counted twice among its ties: as a ranked row, and as the candidate.
        return p_values(greater, equal - 1, len(scores), tau)

    # The other subjects' weight is that of all the rows, less that of the row's own subject.
    above, tied = _weights_around(scores, subjects.weights, tolerance)
    total = np.full(len(scores), subjects.weights.sum())
    for rows in members_of(subjects.codes, subjects.count):
        own_above, own_tied = _weights_around(scores[rows], subjects.weights[rows], tolerance)
        above[rows] -= own_above
        tied[rows] -= own_tied
        total[rows] -= subjects.weights[rows].sum()
    # The candidate weighs 1. Rounding undoes the round-off of those sums.
    return p_values(above, tied + 1, total + 1, tau).round(12)


def _weights_around(scores: Floats, weights: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """For each score, the weight of those above it, and of those tied with it, itself included."""
    order = scores.argsort()
    greater, equal = count_sorted(scores[order], scores, tolerance)
    weight_of_highest = np.append(0, weights[order[::-1]].cumsum())
    return weight_of_highest[greater], weight_of_highest[greater + equal - 1] - weight_of_highest[greater]
