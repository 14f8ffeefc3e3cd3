"""Anomalies in a batch, with control of the false discovery rate."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.groups import Groups
from confsets.conformal.rank import Calibration, p_values, rows_needed
from confsets.conformal.split import SMALLEST_PILOT, draw_pilot, half_pilot, pilot_size
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.core.wording import some_names
from confsets.scores import kde
from confsets.scores.points.categories import WithCategories
from confsets.scores.points.remoteness import remoteness
from confsets.scores.points.user import UserFitted
from confsets.sets.arguments import rank_rows
from confsets.sets.batch import Part, read_batch

# From this many new rows, the estimated share of ordinary ones is at most 0.04 too high on average.
_LARGE_BATCH = 50


def detect_anomalies(
    data: Any,
    new: Any,
    *,
    fdr: float = 0.1,
    score: Any = "kde",
    method: str = "auto",
    by: Any = None,
    by_new: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Flag the rows of a batch that are unlike the data, with few false flags.

    If the batch's ordinary rows are exchangeable with the data, given its anomalies, then the expected
    share of ordinary rows among those flagged is at most `fdr`, at every sample size. Benjamini-Hochberg
    on `conformal_pvalues` has no such guarantee: it needs p-values from one score that treats the ranked rows
    and the batch alike (Bates and others, 2023; Marandon and others, 2024).

    Parameters
    ----------
    data : array or frame
        Ordinary rows; a vector is points on the line. Categorical columns count as part of the row, so that
        a rare combination is strange.
    new : array or frame
        The batch. Named columns are matched to the data's by name.
    fdr : float
        The false discovery rate to allow.
    score : str, score or function
        Any score for points, as in `prediction_set`. With "precomputed", `data` and `new` are one column
        of scores each, larger for stranger, from a model that has seen neither.
    method : {"auto", "full", "split"}
        "split" learns the score from up to half the data and ranks against the rest, so no row of the batch
        can make another look ordinary. "auto" does the same, unless only all the rows together can flag a
        lone anomaly and one row stands apart; it then ranks them all, by distances that the batch is too
        small to shorten. "full" learns from the data and the batch together, so anomalies that resemble one
        another can all be missed.
    by : column name or vector, optional
        Groups. Each new row is ranked within its own, and `fdr` holds over the whole batch.
    by_new : vector or label, optional
        The groups of `new`, if it lacks the column that `by` names.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows of the data, and gives an incomplete new row a missing answer.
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
    It costs one fit of the score. Under "full", `scores.fitted` costs two, each on half the rows, so that no
    row is scored by a model that has seen it.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> data = np.random.default_rng(0).normal(size=(199, 2))
    >>> cs.detect_anomalies(data, [[0, 0], [1, -1], [9, 9]]).anomaly.tolist()
    [False, False, True]
    """
    batch = read_batch(data, new, score, by, by_new, None, nan_policy)
    level, seed, m = read_level(fdr, "fdr"), repeatable_seed(rng), len(batch.new.values)
    read_choice(method, "method", ("auto", "full", "split"))
    # For each group with new rows: its rows of data, and how many of them a lone anomaly is ranked among.
    sizes = {
        at: (n, n)
        for at, n in enumerate(map(len, batch.design.members))
        if len(batch.new.values[batch.asked.members[at]])
    }

    def of_part(part: Part, points: Floats, ties: Floats) -> Floats:
        n = len(part.table.values)
        counts, n_ranked = _ranks(part.table, points, batch.score, method, level, m, seed)
        if not (_has_fallback(batch.score, method) and n >= rows_needed(level / m)):
            sizes[part.group] = n, n_ranked
        return p_values(*counts, n_ranked + 1)

    with showing(progress):
        pvalues = batch.pvalues(of_part)[:, 0]
    is_large = method == "auto" and batch.design.groups is None and m >= _LARGE_BATCH
    # Estimating the share can cost a lone anomaly its flag, so only where it could not have one anyway.
    estimates_share = is_large and sizes[0][0] < rows_needed(level / m)
    _warn_if_large(m, sizes, batch.design.groups, level, estimates_share)
    q_values = _for_ordinary_share(pvalues, sizes[0][1]) if estimates_share else _q_values(pvalues)
    columns = {"p_value": pvalues, "q_value": q_values, "anomaly": q_values <= round(float(level), 14)}
    return batch.answered(pd.DataFrame(columns, index=batch.new.index))


def _has_fallback(score: Any, method: str) -> bool:
    """Plain distances can stand in for the default score, but not for one that the caller chose."""
    score = score.numeric if isinstance(score, WithCategories) else score
    return method == "auto" and isinstance(score, kde) and score.rule is not None


def _ranks(
    data: Table, batch: Floats, score: PointScore, method: str, fdr: Fraction, m: int, seed: int
) -> tuple[tuple[Ints, Ints], int]:
    """The batch's counts (greater, equal), and the number of rows ranked. Over all groups it has m rows."""
    n = len(data.values)
    wanted, spare = half_pilot(n, n - rows_needed(fdr)), n - rows_needed(fdr / m)
    # A large batch needs small p-values, so the pilot gives up rows: half of them, but never its last 50.
    fewest = min(wanted, max(wanted // 2, 50))
    pooled = None
    if method == "full":
        pooled = _pooled(data.values, batch, lambda rows: _own_scores(score, rows, seed))
    elif 0 <= spare < fewest and _has_fallback(score, method):
        # Whether a row stands apart is a function of the pooled bag, so choosing by it keeps the guarantee.
        pooled = _pooled(data.values, batch, lambda rows: remoteness(rows, len(batch), seed))
    elif spare >= SMALLEST_PILOT and method == "auto":
        fewest = min(fewest, spare)
    if pooled is not None:
        return Calibration.of(pooled[:n]).counts(pooled[n:]), n
    pilot = draw_pilot(data.values, pilot_size(wanted, spare, fewest, essential=True), seed)
    ranking = rank_rows(data, score, "split", pilot, seed)
    return ranking.counts(batch), ranking.n_ranked


def _pooled(data: Floats, batch: Floats, scores_of: Callable[[Floats], Floats | None]) -> Floats | None:
    """Scores that cannot depend on which rows are the data, since `scores_of` sees them only sorted."""
    rows = np.vstack([data, batch])
    order = np.lexsort(rows.T[::-1])
    ordered = rows.take(order, axis=0) + 0.0  # adding 0 turns -0.0 into 0.0
    if (own := scores_of(ordered)) is None:
        return None
    # Sorting leaves identical rows in the order they came, so they must share one score.
    fresh = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    scores = np.empty(len(rows))
    scores[order] = own[fresh][fresh.cumsum() - 1]
    return scores


def _own_scores(score: PointScore, rows: Floats, seed: int) -> Floats:
    if isinstance(score, UserFitted):
        return _cross_fitted(score, rows, seed)
    return score.fit(rows, len(rows), seed).scorer(rows).own_scores()


def _cross_fitted(score: UserFitted, rows: Floats, seed: int) -> Floats:
    """A flexible model finds every row that it was fitted to ordinary."""
    half, scores = np.random.default_rng(seed).permutation(len(rows)) % 2 == 0, np.empty(len(rows))
    for seen in (half, ~half):
        scores[~seen] = score.scorer(rows[seen]).scores(rows[~seen])
    return scores


def _q_values(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's (1995), rounded so that one that equals `fdr` compares equal."""
    from scipy.stats import false_discovery_control

    return false_discovery_control(pvalues).round(14)


def _for_ordinary_share(pvalues: Floats, n_ranked: int) -> Floats:
    """Storey's correction. Benjamini-Hochberg spends only `fdr` times the batch's share of ordinary rows,
    which the p-values above a half estimate. It keeps the guarantee if that half is a whole rank."""
    half = (n_ranked + 1) // 2 / (n_ranked + 1)
    share = (1 + np.count_nonzero(pvalues > half)) / (len(pvalues) * (1 - half))
    small = pvalues <= half
    adjusted = np.ones(len(pvalues))
    adjusted[small] = _q_values(pvalues[small]) * (len(pvalues) * share / max(int(small.sum()), 1))
    return adjusted.clip(max=1).round(14)


def _warn_if_large(
    m: int, sizes: dict[int, tuple[int, int]], groups: Groups | None, level: Fraction, estimates_share: bool
) -> None:
    short = [at for at, (_, n_ranked) in sizes.items() if n_ranked < rows_needed(level / m)]
    if not short:
        return
    n, n_ranked = sizes[short[0]]
    fewest = math.ceil(m / (level * (n_ranked + 1)))
    outcome = "nothing can be flagged" if fewest > m else f"none is flagged unless at least {fewest:,} are"
    if estimates_share:  # how many it takes then depends on the batch
        outcome = "only several together can be flagged"
    lack = f"{n_ranked:,} of the data's {n:,} are ranked, so {outcome}"
    if groups:
        names = some_names(groups.labels[short].tolist())
        lack = f"there are fewer in {groups.name} {names}, where only several together can be flagged"
    warn(
        f"flagging a lone anomaly among {m:,} new row{'s' * (m > 1)} at fdr={float(level):g} needs "
        f"{rows_needed(level / m):,} ranked rows, but {lack}",
        SmallSampleWarning,
    )
