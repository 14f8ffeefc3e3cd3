"""Anomalies in a batch, with control of the false discovery rate."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import count_sorted, p_values, rows_needed
from confsets.conformal.split import REFIT_ROWS
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table, read_new, read_table
from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.scores._fitted import UserFitted
from confsets.scores.points import PointScore
from confsets.sets.ranking import is_precomputed, pilot_size, plan_ranking, read_score


def detect_anomalies(
    data: Any,
    new: Any,
    *,
    fdr: float = 0.1,
    score: Any = "kde",
    method: str = "auto",
    rng: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Flag the rows of a batch that are unlike the data, with few false flags.

    If the batch's ordinary rows are exchangeable with the data, given its anomalies, then the expected
    share of ordinary rows among those flagged is at most `fdr`, at every sample size. Benjamini-Hochberg
    on `conformal_pvalues` has no such guarantee.

    Parameters
    ----------
    data : array or frame
        Ordinary rows; a vector is points on the line.
    new : array or frame
        The batch. Named columns are matched to the data's by name.
    fdr : float
        The false discovery rate to allow.
    score : str, score or function
        Any score for points, as in `prediction_set`. With "precomputed", `data` and `new` are one column
        of scores each, larger for stranger, from a model that has seen neither.
    method : {"auto", "full", "split"}
        "full" learns and tunes the score on the data and the batch together, and ranks against all the
        data. Anomalies that resemble one another then make each other look ordinary. "split" finds those
        too: it learns from up to half the data alone, and ranks against the rest. "auto" splits
        more than 300 rows, unless only all of them together are enough to flag a lone anomaly.
    rng : int or numpy.random.Generator, optional
        For pilots and fits. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    pandas.DataFrame
        Indexed as `new`: `p_value`; `q_value`, the smallest `fdr` that flags the row; and `anomaly`.

    Warns
    -----
    SmallSampleWarning
        If a lone anomaly could not be flagged, which takes about len(new) / fdr ranked rows.

    Notes
    -----
    It costs one fit of the score. `scores.fitted` costs two, each on half the rows, so that no row is
    scored by a model that has seen it.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> data = np.random.default_rng(0).normal(size=(199, 2))
    >>> cs.detect_anomalies(data, [[0, 0], [1, -1], [9, 9]]).anomaly.tolist()
    [False, False, True]
    """
    table, level, seed = read_table(data, "data"), read_level(fdr, "fdr"), repeatable_seed(rng)
    read_choice(method, "method", ("auto", "full", "split"))
    precomputed = is_precomputed(score, table)
    score, asked = score if precomputed else read_score(score, table), read_new(new, table)
    n_ranked, m = len(table.values), len(asked.values)
    with showing(progress):
        if precomputed or m == 0:
            counts = count_sorted(np.sort(table.values[:, 0]), asked.values[:, 0], tolerance=0.0)
        elif n_pilot := _pilot(table, score, method, level, m):
            ranking = plan_ranking(table, score, "split", n_pilot, seed)
            counts, n_ranked = ranking.counts(asked.values), ranking.n_ranked
        else:
            scores = _pooled_scores(score, np.vstack([table.values, asked.values]), seed)
            counts = count_sorted(np.sort(scores[:n_ranked]), scores[n_ranked:])
    _warn_if_large(m, n_ranked, level)
    q_values = _q_values(np.add(*counts), n_ranked + 1)
    columns = {"p_value": p_values(*counts, n_ranked + 1), "q_value": q_values}
    return pd.DataFrame({**columns, "anomaly": q_values <= float(level)}, index=asked.index)


def _pilot(data: Table, score: PointScore, method: str, fdr: Fraction, m: int) -> int:
    """How many rows of the data the score learns from; none if it learns from data and batch together."""
    n, needed = len(data.values), rows_needed(fdr / m)
    size = pilot_size(data, score, "split", rows_needed(fdr))
    # A large batch needs small p-values, so up to half the pilot gives way to ranked rows.
    size = min(size, max(size // 2, n - needed, 50))
    affordable = n > REFIT_ROWS and not n - size < needed <= n
    return size if method == "split" or (method == "auto" and affordable) else 0


def _pooled_scores(score: PointScore, rows: Floats, seed: int) -> Floats:
    """Scores that cannot depend on which rows are the data, since the score sees them only sorted."""
    order = rows[:, 0].argsort()
    first = rows[order, 0]
    if (first[1:] == first[:-1]).any():
        order = np.lexsort(rows.T[::-1])
    ordered = rows.take(order, axis=0) + 0.0  # adding 0 turns -0.0 into 0.0
    if isinstance(score, UserFitted):
        own = _cross_fitted(score, ordered, seed)
    else:
        own = score.train(ordered, seed).own_scores()
    # Sorting leaves identical rows in the order they came, so they must share one score.
    fresh = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    scores = np.empty(len(rows))
    scores[order] = own[fresh][fresh.cumsum() - 1]
    return scores


def _cross_fitted(score: UserFitted, rows: Floats, seed: int) -> Floats:
    """A flexible model finds every row that it was fitted to ordinary."""
    half, scores = np.random.default_rng(seed).permutation(len(rows)) % 2 == 0, np.empty(len(rows))
    for seen in (half, ~half):
        scores[~seen] = score.train(rows[seen], seed).scores(rows[~seen])
    return scores


def _q_values(counts: Ints, total: int) -> Floats:
    """Benjamini-Hochberg. One division of whole numbers, so that a q-value equal to `fdr` compares equal."""
    order, m = counts.argsort(), len(counts)
    ratios = (counts[order] * m) / (np.arange(1, m + 1) * total)
    q_values = np.empty(m)
    q_values[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return q_values


def _warn_if_large(m: int, n_ranked: int, level: Fraction) -> None:
    fewest = math.ceil(m / (level * (n_ranked + 1)))
    if fewest > 1:
        outcome = (
            "nothing can be flagged" if fewest > m else f"none is flagged unless at least {fewest:,} are"
        )
        warn(
            f"flagging a lone anomaly among {m:,} new row{'s' * (m > 1)} at fdr={float(level):g} needs "
            f"{rows_needed(level / m):,} ranked rows of data, but there are {n_ranked:,}, so {outcome}",
            SmallSampleWarning,
        )
