"""Conformal p-values of new points."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import count_sorted, p_values, rows_needed
from confsets.core.inputs import read_new, read_table
from confsets.core.progress import showing
from confsets.core.randomness import read_tau, repeatable_seed
from confsets.sets.arguments import is_precomputed, pilot_for, rank_rows, read_score


def conformal_pvalues(
    data: Any,
    new: Any,
    *,
    score: Any = "kde",
    smooth: bool = False,
    tau: Any = None,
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
        A row for each point; a vector is points on the line.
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
    rng : int or numpy.random.Generator, optional
        For the pilot and for smoothing. If None, the pilot is repeatable and smoothing is not.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    pandas.DataFrame
        Indexed as `new`: `p_value` (or the columns of a precomputed `new`), and `tau` if smoothed.

    Notes
    -----
    The default takes time linear in the rows for up to three columns, and quadratic above.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues(range(1, 10), [8, 8.5], score="precomputed")
       p_value
    0      0.3
    1      0.2
    """
    table, columns = read_table(data, "data"), pd.Index(["p_value"])
    if is_precomputed(score, table):
        has_column = table.named and table.columns[0] in getattr(new, "columns", ())
        asked = read_new(new, table) if has_column else read_table(new, "new", allow_empty=True)
        columns = asked.columns if len(asked.columns) > 1 else columns
        draws = read_tau(smooth, tau, rng, len(asked.values))
        greater, equal = count_sorted(np.sort(table.values[:, 0]), asked.values, tolerance=0.0)
        total = len(table.values) + 1
    else:
        score, asked, seed = read_score(score, table), read_new(new, table), repeatable_seed(rng)
        draws = read_tau(smooth, tau, rng, len(asked.values))
        # The pilot of a default set, so that the two agree.
        pilot = pilot_for(table, score, "full", rows_needed(Fraction(1, 10)), seed)
        with showing(progress):
            ranking = rank_rows(table, score, "full", pilot, seed)
            greater, equal = (count[:, None] for count in ranking.counts(asked.values))
        total = ranking.n_ranked + 1
    values = p_values(greater, equal, total, 1.0 if draws is None else draws[:, None])
    frame = pd.DataFrame(values, index=asked.index, columns=columns)
    if draws is not None:
        if "tau" in columns:
            raise ValueError("new has a column named 'tau', which is where the smoothing draws go; rename it")
        frame["tau"] = draws
    return frame
