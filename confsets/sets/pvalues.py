"""Conformal p-values of new points."""

from fractions import Fraction
from typing import Any

import pandas as pd

from confsets.conformal.rank import rows_needed
from confsets.core.arrays import Floats
from confsets.core.progress import showing
from confsets.core.randomness import read_tau, repeatable_seed
from confsets.sets.arguments import pilot_for, rank_rows
from confsets.sets.batch import Part, read_batch


def conformal_pvalues(
    data: Any,
    new: Any,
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
    """How ordinary each new point is among the data.

    If a new point is exchangeable with the data, then P(p_value <= a) <= a for every a and every sample
    size, with equality when smoothed. Each new point is tested alone; to flag many at once, use
    `detect_anomalies`.

    Parameters
    ----------
    data : array or frame
        A row for each point; a vector is points on the line. Categorical columns count as part of the
        row, so that a rare combination is strange.
    new : array or frame
        The points to test. Named columns are matched to the data's by name.
    score : str, score or function
        "kde", "mean", "knn" or any score for points from `cs.scores`. Or a function that takes the
        (n + 1, d) array of the data with one new point added and gives each row a number, larger for
        stranger; it must not depend on the order of the rows. With "precomputed", `data` and `new` are
        such numbers already, and `new` may have a column for each class.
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
        Indexed as `new`: `p_value` (or the columns of a precomputed `new`), and `tau` if smoothed.
        Under `by=`, the group comes first.

    Notes
    -----
    The default takes time linear in the rows, for up to 200 columns.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues(range(1, 10), [8, 8.5], score="precomputed")
       p_value
    0      0.3
    1      0.2
    """
    batch = read_batch(data, new, score, by, by_new, subjects, nan_policy, wide=True)
    seed, kept = 0 if batch.score is None else repeatable_seed(rng), batch.asked.gaps.keep
    draws = read_tau(smooth, tau, rng, len(batch.new.values if kept is None else kept))
    draws = draws if draws is None or kept is None else draws[kept]

    def of_part(part: Part, points: Floats, ties: Floats) -> Floats:
        method = "split" if part.design.subjects else "full"
        # The pilot of a default set, so that the two agree.
        pilot = pilot_for(part.table, batch.score, method, rows_needed(Fraction(1, 10)), seed, part.design)
        ranking = rank_rows(part.table, batch.score, method, pilot, seed, part.design.subjects)
        return ranking.pvalues(*ranking.counts(points), ties)

    with showing(progress):
        values = batch.pvalues(of_part, draws)
    frame = pd.DataFrame(values, batch.new.index, batch.new.columns if values.shape[1] > 1 else ["p_value"])
    if draws is not None:
        if "tau" in frame:
            raise ValueError("new has a column named 'tau', which is where the smoothing draws go; rename it")
        frame["tau"] = draws
    return batch.answered(frame)
