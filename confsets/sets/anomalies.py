"""Anomalies in a batch, with control of the false discovery rate."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.design import Design
from confsets.conformal.rank import Calibration, rows_needed
from confsets.conformal.split import half_pilot, split_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.core.wording import count_text
from confsets.scores.points.remoteness import MOST_REFERENCE_ROWS, Remoteness
from confsets.sets.bags import scores_in_bag
from confsets.sets.batch import Batch, ReferenceGroup, read_batch

# From this many new rows, the estimated share of ordinary ones is at most 0.04 too high on average.
_LARGE_BATCH = 50
# That estimate's standard deviation is then at most 0.14, so it seldom exceeds this.
_LARGEST_SHARE = Fraction(4, 3)
# A pilot gives up rows to be ranked, so that a lone anomaly can be flagged in a batch of up to this size.
# In a larger batch it keeps a good size first. Giving that up too cost a tenth of the power on the ADBench
# tables of `validation/anomalies.py`.
_USUAL_BATCH = 100
_GOOD_PILOT = 1000
# It always keeps a quarter of the data, and at least this many rows.
_SMALL_PILOT = 50
# Two samples of a discrete law can have the same counts of a few values, but hardly of this many.
_TELLING_VALUES = 10
# Rows that the batch shares with the data are put down to chance, unless that is less likely than this.
_LEAST_CHANCE = 1e-6
# Q-values are rounded to this many decimals, so that one that equals `fdr` compares equal.
_DECIMALS = 14

_ONE_TABLE = (
    "detect_anomalies compares a batch with other rows that are known to be ordinary. Within one table each "
    "row would hide behind itself, and no false discovery rate can be promised. To rank each row among the "
    "others, use conformal_pvalues(data)"
)
_SAME_ROWS = f"new has the same rows as data: {_ONE_TABLE}"


def detect_anomalies(
    data: Any,
    new: Any,
    *,
    fdr: float = 0.1,
    score: Any = "remoteness",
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
        The batch, of other rows than the data's. Named columns are matched to the data's by name. Sharing
        more rows with the data than chance explains gives a warning, or an error if all are shared. To screen
        one table for unusual rows, use `conformal_pvalues(data)`.
    fdr : float
        The false discovery rate to allow.
    score : str, score or function
        "remoteness" is the distance to the nearest rows, both in the columns as they are and with their skew
        and correlation removed. Or any score for points, as in `prediction_set`. With "precomputed", `data`
        and `new` are one column of scores each, larger for stranger, from a model that has seen neither.
    method : {"auto", "full", "split"}
        "split" learns the score from up to half the data and ranks against the rest, so no row of the batch
        can make another look ordinary. "auto" does the same, and in a batch of 50 or more rows with no
        groups it also estimates how many are ordinary, to flag more if few are. "full" learns from the data
        and the batch together and ranks all the data, but anomalies that resemble one another can be missed.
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
    The default takes time linear in the rows. Any other score is fitted once; but under "full",
    `scores.fitted` is fitted to each half of the rows, so that none is scored by a model that has seen it.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> data = np.random.default_rng(0).normal(size=(199, 2))
    >>> cs.detect_anomalies(data, [[0, 0], [1, -1], [9, 9]]).anomaly.tolist()
    [False, False, True]
    """
    if new is None:
        raise ValueError(f"new is missing: {_ONE_TABLE}")
    batch = read_batch(data, new, score=score, by=by, by_new=by_new, nan_policy=nan_policy)
    level = read_level(fdr, "fdr")
    read_choice(method, "method", ("auto", "full", "split"))
    seed = repeatable_seed(rng)
    if new is data:
        raise ValueError(_SAME_ROWS)
    _check_shared_rows(batch)

    m = len(batch.new.values)
    estimates_share = method == "auto" and batch.design.groups is None and m >= _LARGE_BATCH
    # Estimating the share of ordinary rows can lower the rate that there is to spend.
    least_level = level / _LARGEST_SHARE if estimates_share else level
    whole_ties = np.ones(m)
    # For each group that has new rows, how many rows they are ranked among.
    n_ranked: dict[int, int] = {}

    def in_group(group: ReferenceGroup, rows: Ints) -> Floats:
        n_ranked[group.code] = group.design.n
        if batch.score is None:
            return batch.precomputed_pvalues(group, rows, whole_ties)
        points = batch.new.values[rows]
        if method == "full":
            ranked_scores, new_scores = _pooled_scores(group, points, batch.score, seed)
        else:
            size = _pilot_size(group.design.n, batch.score, least_level, m)
            ranked_scores, new_scores = _split_scores(group, points, batch.score, size, seed)
        n_ranked[group.code] = len(ranked_scores)
        return Calibration.of(ranked_scores).pvalues(new_scores)

    with showing(progress):
        pvalues = batch.pvalues(in_group, whole_ties)[:, 0]
    if estimates_share and n_ranked[0] > 1:
        share, highest_flagged = _ordinary_share(pvalues, n_ranked[0])
    else:
        share = Fraction(1)
        highest_flagged = 1.0
    _warn_if_too_few_ranked(batch.design, n_ranked, m, level, share)
    q_values = _q_values(pvalues, share, highest_flagged)
    is_anomaly = q_values <= round(float(level), _DECIMALS)
    columns = {"p_value": pvalues, "q_value": q_values, "anomaly": is_anomaly}
    return batch.asked.answered(pd.DataFrame(columns, index=batch.new.index))


def _check_shared_rows(batch: Batch) -> None:
    """Refuse a batch that was taken from the data, and warn of one that partly was."""
    data = batch.data.values
    new = batch.new.values
    # One column is enough to clear most batches.
    if np.count_nonzero(np.isin(new[:, 0], data[:, 0])) < _TELLING_VALUES:
        return
    in_data, in_new = _counts_of_distinct_rows(data, new)
    if np.array_equal(in_data, in_new) and len(in_data) >= _TELLING_VALUES:
        raise ValueError(_SAME_ROWS)
    if not _share_beyond_chance(in_data, in_new, has_groups=batch.design.groups is not None):
        return
    n_shared = in_new[in_data > 0].sum()
    if n_shared == len(new):
        raise ValueError(f"every row of new is also in data: {_ONE_TABLE}")
    warn(
        f"{n_shared:,} rows of new are also in data, which is more than chance explains. Each hides behind "
        "its copy; leave them out of data"
    )


def _counts_of_distinct_rows(data: Floats, new: Floats) -> tuple[Ints, Ints]:
    """How often each distinct row of either table occurs in the data, and how often in the batch."""
    # Adding zero gives -0.0 the hash of 0.0.
    pooled = pd.DataFrame(np.vstack([data, new]) + 0.0)
    codes, distinct = pd.factorize(pd.util.hash_pandas_object(pooled, index=False))
    in_data = np.bincount(codes[: len(data)], minlength=len(distinct))
    in_new = np.bincount(codes[len(data) :], minlength=len(distinct))
    return in_data, in_new


def _share_beyond_chance(in_data: Ints, in_new: Ints, has_groups: bool) -> bool:
    """Whether too many of the rows that occur just twice are once in each table.

    If the rows are exchangeable and a share p of them are new, such a pair is split with chance about
    2 p (1 - p), whatever their law. So discrete data, which has pairs within each table too, passes.
    """
    from scipy.special import bdtrc

    n_pairs = np.count_nonzero(in_data + in_new == 2)
    n_split = np.count_nonzero((in_data == 1) & (in_new == 1))
    if n_split < _TELLING_VALUES:
        return False
    share_new = float(in_new.sum() / (in_data.sum() + in_new.sum()))
    # Within a group, or among the ordinary rows of a large batch, p may be a half, which is the worst case.
    if has_groups or share_new > 0.5:
        share_new = 0.5
    chance_of_split = 2 * share_new * (1 - share_new)
    return bool(bdtrc(n_split - 1, n_pairs, chance_of_split) < _LEAST_CHANCE)


def _pilot_size(n: int, score: PointScore, level: Fraction, m: int) -> int:
    """Half of n rows, or fewer, so that a lone anomaly among m new rows can be flagged at this level.

    Neither the pilot nor the ranked rows shrink as n grows, so more data never costs power.
    """
    most = half_pilot(n, n - rows_needed(level))
    if isinstance(getattr(score, "numeric", score), Remoteness):
        most = min(most, MOST_REFERENCE_ROWS)
    spare = n - rows_needed(level / m)
    spare_in_usual_batch = n - rows_needed(level / _USUAL_BATCH)
    fewest = min(max(_SMALL_PILOT, n // 4, spare_in_usual_batch), _GOOD_PILOT)
    return min(most, max(spare, fewest))


def _split_scores(
    group: ReferenceGroup, points: Floats, score: PointScore, size: int, seed: int
) -> tuple[Floats, Floats]:
    """The scores of the ranked rows and of the points, under a fit to a pilot of `size` rows."""
    if size >= group.design.n:
        return np.empty(0), np.zeros(len(points))
    split = split_rows(group.design, group.cells, size, seed)
    pilot = group.table.values[split.pilot]
    scorer = score.fit(pilot, len(pilot), seed).scorer(pilot)
    return scorer.scores(group.table.values[split.ranked]), scorer.scores(points)


def _pooled_scores(
    group: ReferenceGroup, points: Floats, score: PointScore, seed: int
) -> tuple[Floats, Floats]:
    """The scores of all the group's rows and of the points, under a fit that cannot tell which are which."""
    scores = scores_in_bag(np.vstack([group.table.values, points]), score, seed)
    return scores[: group.design.n], scores[group.design.n :]


def _ordinary_share(pvalues: Floats, n_ranked: int) -> tuple[Fraction, float]:
    """Storey's estimate of the share of ordinary rows in the batch, and the p-value above which it counts.

    With n ranked rows, m new ones and K = floor((n + 1) / 2), it is

        (1 + the p-values above K / (n + 1)) / (m (n - K) / (n + 1)).

    Given that one ordinary row is flagged, the chance q that another's p-value is counted follows
    Beta(n + 1 - K, K + 1), for which the mean of 1 / q is (n + 1) / (n - K). Independent p-values would
    have n + 1 - K there, which flags too many.
    """
    middle_rank = (n_ranked + 1) // 2
    middle = middle_rank / (n_ranked + 1)
    n_above = int(np.count_nonzero(pvalues > middle))
    chance_above = Fraction(n_ranked - middle_rank, n_ranked + 1)
    return (1 + n_above) / (len(pvalues) * chance_above), middle


def _q_values(pvalues: Floats, share: Fraction, highest_flagged: float) -> Floats:
    """The least rate at which Benjamini and Hochberg (1995) flag each row, if `share` of them are ordinary.

    For the i-th smallest of m p-values it is the least of share * m * p_(j) / j over j >= i. Those above
    `highest_flagged` went into the estimate of the share, and are never flagged.
    """
    m = len(pvalues)
    order = pvalues.argsort()
    ordered = pvalues[order]
    rates = np.where(ordered <= highest_flagged, float(share * m) * ordered / np.arange(1, m + 1), 1.0)
    q_values = np.empty(m)
    q_values[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return q_values.clip(max=1).round(_DECIMALS)


def _warn_if_too_few_ranked(
    design: Design, n_ranked: dict[int, int], m: int, level: Fraction, share: Fraction
) -> None:
    if m == 0:
        return
    needed = rows_needed(level / (m * share))
    short = [code for code, count in n_ranked.items() if count < needed]
    if not short:
        return
    if design.groups:
        lack = f"there are fewer in {design.groups.listed(short)}, where only several together can be flagged"
    else:
        fewest = math.ceil(m * share / (level * (n_ranked[0] + 1)))
        outcome = (
            "nothing can be flagged" if fewest > m else f"none is flagged unless at least {fewest:,} are"
        )
        lack = f"{n_ranked[0]:,} of the data's {design.n:,} are ranked, so {outcome}"
        if n_ranked[0] < design.n and design.n >= rows_needed(level / m):
            lack += ". method='full' ranks them all, but can miss anomalies that resemble one another"
    warn(
        f"flagging a lone anomaly among {count_text(m, 'new row')} at fdr={float(level):g} needs "
        f"{needed:,} ranked rows, but {lack}",
        SmallSampleWarning,
    )
