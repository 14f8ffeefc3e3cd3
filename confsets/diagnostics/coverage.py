"""Whether a result covers as often as it should."""

from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.inputs import read_new
from confsets.core.options import read_level
from confsets.core.warnings import warn
from confsets.sets.region import Region
from confsets.sets.result import PredictionSet
from confsets.stream.options import settle
from confsets.stream.plan import ranked_rows
from confsets.stream.report import WIDENING
from confsets.stream.result import StreamResult

# The level, the points checked, those missed, and the chance of each number of misses from 0 up.
_Tally = tuple[Fraction, int, int, Floats]


def coverage_check(result: Any, new: Any = None, *, confidence: float = 0.95) -> pd.DataFrame:
    """How often a set holds new points, or a stream its labels, and whether that is too seldom.

    The guarantee is an average over samples: one set from 40 rows may well cover 84% or 95%. The p-value
    allows for that, as well as for the noise in the count. A small one says that the new points are not
    exchangeable with the data, or that the method is not valid.

    Parameters
    ----------
    result : PredictionSet, OracleSet or StreamResult
        A stream needs its labels; if they came later, pass ``evaluate(result, y)``.
    new : array or frame, optional
        For a set, points that were not used to build it. A stream takes none.
    confidence : float
        The level of the interval from `lower` to `upper`.

    Returns
    -------
    DataFrame
        A row for each level: `alpha`; `n`, the points checked; `coverage`, the share covered; `lower` and
        `upper`, the Clopper-Pearson interval for this result's own coverage; and `p_value`, the chance
        that a valid result covers so few.

    Notes
    -----
    A split set that needs l of its n ranked rows to be as strange has coverage Beta(n + 1 - l, l), so its
    p-value is exact. For other sets, and for rows predicted from one fixed state, that law is made 1.5
    times wider. An oracle, and a stream that learns as it goes, are compared with the binomial law. Under
    `by_class`, each class's rows are held to that class's level. The cost is that of `contains`.

    Examples
    --------
    >>> import confsets as cs
    >>> s = cs.kde_prediction_set(cs.distributions.l_shape.rvs(100, random_state=0))
    >>> new = cs.distributions.l_shape.rvs(500, random_state=1)
    >>> (cs.coverage_check(s, new).p_value < 0.05).tolist()
    [False]
    >>> (cs.coverage_check(s, new + 1.5).p_value < 0.05).tolist()
    [True]
    """
    from statsmodels.stats.proportion import proportion_confint

    risk = float(1 - read_level(confidence, "confidence"))
    if isinstance(result, Region):
        tallies = _set_tallies(result, new)
    elif isinstance(result, StreamResult):
        tallies = _stream_tallies(result, new)
    else:
        raise ValueError(
            f"result must be a prediction set, an oracle set or a stream, not {type(result).__name__}"
        )
    rows = []
    for level, n, missed, chances in tallies:
        lower, upper = proportion_confint(n - missed, n, risk, method="beta")
        p_value = min(chances[missed:].sum() / chances.sum(), 1.0)
        rows.append((float(level), n, (n - missed) / n, lower, upper, p_value))
    return pd.DataFrame(rows, columns=["alpha", "n", "coverage", "lower", "upper", "p_value"])


def _set_tallies(region: Region, new: Any) -> list[_Tally]:
    if new is None:
        raise ValueError("new is needed to check a set: give points that were not used to build it")
    points = read_new(new, region._space).values
    n = len(points)
    if n == 0:
        raise ValueError("new has no rows")
    if not isinstance(region, PredictionSet):
        return [
            (level, n, int((~region._members(points, level)).sum()), _misses(n, float(level)))
            for level in region.levels
        ]
    if np.array_equal(points, region._space.values):
        warn("new is the data that built the set, so its coverage is overstated; check on other points")
    total, widening = region._ranking.n_ranked + 1, 1 if region._ranking.is_split else WIDENING
    counts = np.add(*region._counts(points))  # once for all levels
    return [
        (level, n, int((counts <= rank).sum()), _misses(n, rank / total, total, widening))
        for level, rank in zip(region.levels, region._ranks, strict=True)
    ]


def _stream_tallies(result: StreamResult, new: Any) -> list[_Tally]:
    from scipy.signal import convolve

    if new is not None:
        raise ValueError(
            "a stream is checked on its own rows and takes no new; for late labels, use evaluate"
        )
    if result.labels is None:
        raise ValueError("these rows have no labels, so no coverage; give them with evaluate(result, y)")
    known = result.labels >= 0
    labels, options = result.labels[known], settle(result.state.options)
    if len(labels) == 0:
        raise ValueError("result has no rows")
    sizes = np.bincount(labels) if options.by_class else np.array([len(labels)])
    totals = np.full(len(sizes), np.inf)
    if result.unlearnt is not None:  # every row met the same ranked rows, and so shares their luck
        totals = ranked_rows(result.state, options) + 1
    tallies = []
    for level, alphas, kept in zip(result.levels, options.levels, result.kept, strict=True):
        groups = [
            _misses(int(size), float(alphas[at]), totals[at], WIDENING) for at, size in enumerate(sizes)
        ]
        missed = int((~kept[known, labels]).sum())
        tallies.append((level, len(labels), missed, reduce(convolve, groups).clip(0)))
    return tallies


def _misses(n: int, rate: float, total: float = np.inf, widening: float = 1) -> Floats:
    """The law of the misses among n points, when the miss rate is that of a rank among `total`."""
    from scipy.stats import betabinom, binom

    if rate == 0 or total == np.inf:
        return binom.pmf(np.arange(n + 1), n, rate)
    # A Beta law's variance is rate (1 - rate) / (weight + 1).
    weight = max((total + 1) / widening**2 - 1, 0.1)
    return betabinom.pmf(np.arange(n + 1), n, rate * weight, (1 - rate) * weight)
