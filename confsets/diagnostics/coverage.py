"""Whether a result covers as often as it should."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal.groups import members_of
from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame, has_names
from confsets.core.inputs import check_paired, position, read_new
from confsets.core.options import read_level
from confsets.core.warnings import warn
from confsets.core.wording import distinct, some_names
from confsets.labels.plan import ranked_rows
from confsets.labels.report import WIDENING
from confsets.labels.result import StreamResult
from confsets.labels.settings import settle
from confsets.regression.band.prediction_band import PredictionBand
from confsets.regression.conditional import RegressionSet
from confsets.regression.intervals import PredictionIntervals
from confsets.regression.model.user_models import frame_of
from confsets.regression.rankers import Full
from confsets.series.forecast import ForecastIntervals
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet
from confsets.sets.region import Region

# A number with more distinct values than this is cut into slices, of equally many rows.
_MOST_VALUES, _SLICES = 10, 5
_OWN_ROWS = "new is the data that built the set, so its coverage is overstated; check on other points"


class _Outcome(NamedTuple):
    """At one level: the rows that could be judged, and which of those were missed.

    The rows of one stratum, such as a class or a cell, were judged against the same ranked rows.
    """

    level: Fraction
    judged: Bools
    missed: Bools
    strata: Ints
    # For each stratum: the chance of a miss, and one more than its ranked rows, or infinity.
    rates: Any
    totals: Any
    widening: float


def coverage_check(
    result: Any, new: Any = None, y_new: Any = None, *, by: Any = None, confidence: float = 0.95
) -> pd.DataFrame:
    """How often a result holds new points, responses or labels, and whether that is too seldom.

    The guarantee is an average over samples: one set from 40 rows may well cover 84% or 95%. The p-value
    allows for that, as well as for the noise in the count. A small one says that the new points are not
    exchangeable with the data, or that the method is not valid.

    Parameters
    ----------
    result : any set, band, intervals, forecast intervals or stream result
        A stream needs its labels; if they came later, pass ``evaluate(result, y)``. Forecasts are checked
        on the values of their last call.
    new : array or frame, optional
        Points, or rows of covariates, that were not used to build the result. A stream takes none, and
        intervals use their own `X_new` by default.
    y_new : vector, array or frame, optional
        For a regression, the responses of those rows.
    by : name, position or vector, optional
        Report coverage within groups: a column of `new`, used by the result or not, or a value for each row.
        A number with over ten distinct values is cut into five slices; for others, pass ``pd.cut(...)``.
        Few results promise to cover each group, so here a small p-value shows where one is weak. For a
        result that was made with `by=`, its own groups are the default; if no column of `new` holds them,
        `by` must.
    confidence : float
        The level of the interval from `lower` to `upper`.

    Returns
    -------
    DataFrame
        A row for each level: `alpha`; `n`, the points checked; `coverage`, the share covered; `lower` and
        `upper`, the Clopper-Pearson interval for this result's own coverage; and `p_value`, the chance
        that a valid result covers so few. With `by`, a row for each level and group, named in a first
        column. `coverage_chart` draws it.

    Notes
    -----
    A split set that needs l of its n ranked rows to be as strange has coverage Beta(n + 1 - l, l), so its
    p-value is exact. For other sets, and for rows predicted from one fixed state, that law is made 1.5
    times wider. An oracle, and a stream that learns as it goes, are compared with the binomial law. Under
    `by_class`, each class's rows are held to that class's level. Under `weights` or `subjects` the ranked
    rows count as `n_effective`, and the new rows should be independent: one from each subject. The cost is
    that of `contains`.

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
    outcomes, by = _outcomes(result, new, y_new, by)
    judged = outcomes[0].judged
    if not judged.any():
        raise ValueError(f"{'result' if new is None else 'new'} has no {'complete ' * bool(len(judged))}rows")
    groups = None if by is None else _read_groups(by, new, len(judged))[judged]
    codes, values = (np.zeros(judged.sum(), int), pd.Index([0])) if groups is None else _codes(groups)
    members = members_of(codes, len(values))
    rows = []
    for outcome in outcomes:
        for own in members:
            n, missed = len(own), int(outcome.missed[own].sum())
            lower, upper = proportion_confint(n - missed, n, risk, method="beta")
            chances = _chances(outcome, own)
            p_value = min(chances[missed:].sum() / chances.sum(), 1.0)
            rows.append((float(outcome.level), n, (n - missed) / n, lower, upper, p_value))
    frame = pd.DataFrame(rows, columns=["alpha", "n", "coverage", "lower", "upper", "p_value"])
    if groups is not None:
        name = "group" if groups.name is None else groups.name
        frame.insert(
            0,
            f"by_{name}" if name in frame else name,
            values.take(np.tile(range(len(values)), len(outcomes))),
        )
    return frame


def coverage_chart(check: Any, ax: Any = None) -> Any:
    """Draw each group's coverage and its confidence interval against the promise, and return the axes.

    Parameters
    ----------
    check : DataFrame
        From `coverage_check`. A group whose p-value is under 0.05, shared among the groups, is marked.
    ax : matplotlib axes, optional
        Where to draw. By default a new figure.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> y = x + np.exp(x) * noise
    >>> r = cs.prediction_intervals(x[:500], y[:500], width="constant")
    >>> ax = cs.coverage_chart(cs.coverage_check(r, x[500:], y[500:], by=0))
    """
    from confsets.plots.regression import plot_coverage

    return plot_coverage(*read_check(check), ax)


def read_check(check: Any) -> tuple[pd.DataFrame, str]:
    """A check with each row's `group` as text and whether it is `low`, and what the groups are of."""
    frame, needed = as_frame(check, "check"), ["alpha", "n", "coverage", "lower", "upper", "p_value"]
    if not set(needed) <= set(frame.columns) or frame.empty:
        raise ValueError("check must be a frame from coverage_check")
    name = next((column for column in frame.columns if column not in needed), None)
    labels = "All rows" if name is None else [str(value) for value in frame[name]]
    low = frame["p_value"] < 0.05 / frame.groupby("alpha")["n"].transform("size")  # Bonferroni's bound
    return frame[needed].assign(group=labels, low=low), "" if name is None else str(name)


def _read_groups(by: Any, new: Any, n: int) -> pd.Series:
    if np.isscalar(by):
        frame = pd.DataFrame() if new is None else as_frame(new, "new")
        names = frame.columns.tolist() if has_names(frame) else [position(at) for at in range(frame.shape[1])]
        if by not in names:
            raise ValueError(
                f"by must be a column of new, one of {names}, or a value for each row, not {by!r}"
            )
        groups = frame.iloc[:, names.index(by)].rename(by if has_names(frame) else f"column {by!s}")
    else:
        check_paired(new, by, "new", "by")
        frame = as_frame(by, "by")
        groups = frame.iloc[:, 0].rename(frame.columns[0] if has_names(frame) else None)
        if frame.shape[1] != 1:
            raise ValueError(f"by must be one column, not {frame.shape[1]}")
    if len(groups) != n:
        raise ValueError(f"by has {len(groups)} value(s), but there are {n} row(s) to check")
    return groups


def _codes(groups: pd.Series) -> tuple[Ints, Any]:
    """Each row's group, and the groups in order. Missing values make one of their own."""
    if _is_sliced(groups):
        inner = groups.quantile(np.arange(1, _SLICES) / _SLICES, interpolation="lower").unique()
        part = pd.Series(np.searchsorted(inner, groups.fillna(inner[0]))).mask(groups.isna().to_numpy())
        ends = groups.groupby(part.to_numpy()).agg(["min", "max"])
        lows, highs = (
            distinct(own, 3) if groups.dtype.kind != "M" else own.astype(str) for _, own in ends.items()
        )
        labels = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)]
        groups = pd.Series(pd.Categorical.from_codes(ends.index.get_indexer(part), labels, ordered=True))
    return pd.factorize(groups, sort=True, use_na_sentinel=False)


def _chances(outcome: _Outcome, rows: Ints) -> Floats:
    """The chance of each number of misses among these rows, from 0 up."""
    from scipy.signal import convolve

    strata, sizes = np.unique(outcome.strata[rows], return_counts=True)
    laws = (
        _misses(int(size), float(outcome.rates[at]), outcome.totals[at], outcome.widening)
        for at, size in zip(strata, sizes, strict=True)
    )
    return reduce(convolve, laws).clip(0)


def _outcomes(result: Any, new: Any, y_new: Any, by: Any) -> tuple[list[_Outcome], Any]:
    """Also `by`, which for a result with groups is those by default."""
    if isinstance(result, RegressionSet | PredictionBand | PredictionIntervals):
        if y_new is None or (new is None and not isinstance(result, PredictionIntervals)):
            raise ValueError(
                "a regression is checked on rows that it has not seen, and their responses: "
                "coverage_check(result, X_new, y_new)"
            )
        if isinstance(result, PredictionBand):
            return _band_outcomes(result, new, y_new), by
        return _regression_outcomes(result, new, y_new, by)
    if not isinstance(result, Region | GroupedSet | StreamResult | ForecastIntervals):
        kinds = "a prediction set, an oracle set, a regression set, a band, intervals, forecasts or a stream"
        raise ValueError(f"result must be {kinds}, not {type(result).__name__}")
    if y_new is not None:
        raise ValueError("y_new is for regression sets, bands and intervals")
    if isinstance(result, Region | GroupedSet):
        return _set_outcomes(result, new, by)
    if new is not None:
        raise ValueError(
            "a stream is checked on its own rows and takes no new; for late labels, use evaluate"
        )
    return _stream_outcomes(result) if isinstance(result, StreamResult) else _forecast_outcomes(result), by


def _band_outcomes(band: PredictionBand, new: Any, y_new: Any) -> list[_Outcome]:
    inside = [band.contains(new, y_new, float(level)).to_numpy() for level in band.levels]
    _warn_if_own(read_new(new, band._fit.x).values, band._fit.x.values)
    strata, n_ranked = band.cell(new).to_numpy(), band.cells["n_ranked"].to_numpy()
    return [
        _Outcome(
            level, np.ones(len(own), bool), ~own, strata, _rates(level, n_ranked), n_ranked + 1, WIDENING
        )
        for level, own in zip(band.levels, inside, strict=True)
    ]


def _regression_outcomes(result: Any, new: Any, y_new: Any, by: Any) -> tuple[list[_Outcome], Any]:
    engine, keys = result._engine, None
    groups = engine and engine.groups
    own = _own_groups(groups, new, by)
    if isinstance(result, PredictionIntervals):
        intervals = result._own_intervals if new is None else result.predict(new, own)
        inside = [result._holds(intervals, y_new, level) for level in result.levels]
        keys = intervals.iloc[: len(inside[0]), 0] if groups else None
    else:
        asked = engine.ask(new, own, y_new, with_y=True)
        inside = [asked.answer(engine.contains(asked.rows, asked.y, level), "") for level in result.levels]
        keys = asked.keys
    counts, judged = engine.counts if engine else result.summary[:1], inside[0].notna().to_numpy()
    if engine and engine.has_seen(y_new, judged):
        warn(_OWN_ROWS)
    strata = groups.labels.get_indexer(keys)[judged] if groups else np.zeros(judged.sum(), np.int64)
    # The last stratum is of unseen groups, which are never missed.
    ranked = np.append(counts["n_effective" if "n_effective" in counts else "n_ranked"], 0)
    widening = WIDENING if "n_effective" in counts or (engine and isinstance(engine.ranker, Full)) else 1
    outcomes = []
    for level, answers in zip(result.levels, inside, strict=True):
        rates = float(level) * (ranked > 0) if "n_effective" in counts else _rates(level, ranked)
        outcomes.append(
            _Outcome(level, judged, ~answers[judged].to_numpy(bool), strata, rates, ranked + 1, widening)
        )
    return outcomes, _unsliced(keys) if keys is not None and by is own else by


def _rates(level: Fraction, n_ranked: Any) -> list[float]:
    return [cutoff_rank(level, int(count)) / (count + 1) for count in n_ranked]


def _warn_if_own(points: Floats, data: Floats) -> None:
    if np.array_equal(points, data):
        warn(_OWN_ROWS)


def _set_outcomes(result: Region | GroupedSet, new: Any, by: Any) -> tuple[list[_Outcome], Any]:
    if new is None:
        raise ValueError("new is needed to check a set: give points that were not used to build it")
    sets: Sequence[Any] = [result]
    if isinstance(result, GroupedSet):
        own = _own_groups(result._groups, new, by)
        asked, table = result._ask(new, own)
        sets, gaps, members = result._sets, asked.gaps, asked.members
        if asked.group_keys is not None and by is own:
            by = _unsliced(asked.group_keys.rename(result._groups.name))
    else:
        gaps, table = result._read_new(new)
        members = [np.arange(len(table.values))]
    judged = np.ones(len(table.values), bool) if gaps.keep is None else gaps.keep
    # The last stratum is of unseen groups, which are never missed.
    shape, strata = (len(result.levels), len(sets) + 1), np.full(len(table.values), len(sets))
    missed, rates, totals = (
        np.zeros((shape[0], len(strata)), bool),
        np.zeros(shape),
        np.full(shape[1], np.inf),
    )
    exact = True
    for at, (s, rows) in enumerate(zip(sets, members, strict=True)):
        points, strata[rows], rates[:, at] = table.values[rows], at, result.levels
        if not isinstance(s, PredictionSet):
            missed[:, rows] = [~s._members(points, level) for level in result.levels]
            continue
        _warn_if_own(points, s._space.values)
        ranking, ranks = s._ranking, np.array(s._ranks)
        missed[:, rows] = np.add(*s._counts(points)) <= ranks[:, None]  # once for all levels
        if ranking.weights is None:
            totals[at] = ranking.n_ranked + 1
            rates[:, at] = ranks / totals[at]
        else:
            totals[at] = ranking.weights.sum() + 1
        exact &= ranking.is_split and ranking.weights is None
    return [
        _Outcome(level, judged, missed[at], strata, rates[at], totals, 1 if exact else WIDENING)
        for at, level in enumerate(result.levels)
    ], by


def _own_groups(groups: Any, new: Any, by: Any) -> Any:
    """`by`, if it must also say which of a result's own groups each row is in, since no column does."""
    if by is None or not groups or new is None or groups.column in frame_of(new, "new").columns:
        return None
    keys = groups.keys_of(new, by).dropna()
    if len(keys) and (codes_of(keys.array, groups.labels) < 0).all():
        remedy = "pass those" if groups.column is None else f"give it the column {groups.column!r}"
        raise ValueError(
            f"new does not say which of the result's groups each row is in, and by holds none of them "
            f"({some_names(groups.labels.tolist())}); {remedy}"
        )
    return by


def _unsliced(keys: pd.Series) -> pd.Series:
    """A result's own groups each have a guarantee, so they stay apart even if they are many numbers."""
    return keys.astype("category") if _is_sliced(keys) else keys


def _is_sliced(groups: pd.Series) -> bool:
    return groups.dtype.kind in "iufM" and groups.nunique() > _MOST_VALUES


def _forecast_outcomes(result: ForecastIntervals) -> list[_Outcome]:
    misses = result.intervals["miss"].to_numpy(float, na_value=np.nan).reshape(len(result.levels), -1)
    judged = ~np.isnan(misses[0])
    strata = np.zeros(judged.sum(), np.int64)
    return [
        _Outcome(level, judged, own[judged] > 0, strata, [level], [np.inf], 1)
        for level, own in zip(result.levels, misses, strict=True)
    ]


def _stream_outcomes(result: StreamResult) -> list[_Outcome]:
    if result.labels is None:
        raise ValueError("these rows have no labels, so no coverage; give them with evaluate(result, y)")
    known = result.labels >= 0
    labels, options = result.labels[known], settle(result.state.options)
    strata, judged = labels * options.by_class, result.gaps.restore(known) == 1
    totals = np.full(strata.max(initial=0) + 1, np.inf)
    if result.unlearnt is not None:  # every row met the same ranked rows, and so shares their luck
        totals = ranked_rows(result.state, options) + 1
    return [
        _Outcome(level, judged, ~kept[known, labels], strata, alphas, totals, WIDENING)
        for level, alphas, kept in zip(result.levels, options.levels, result.kept, strict=True)
    ]


def _misses(n: int, rate: float, total: float = np.inf, widening: float = 1) -> Floats:
    """The law of the misses among n points, when the miss rate is that of a rank among `total`."""
    from scipy.stats import betabinom, binom

    if rate == 0 or total == np.inf:
        return binom.pmf(np.arange(n + 1), n, rate)
    # A Beta law's variance is rate (1 - rate) / (weight + 1).
    weight = max((total + 1) / widening**2 - 1, 0.1)
    return betabinom.pmf(np.arange(n + 1), n, rate * weight, (1 - rate) * weight)
