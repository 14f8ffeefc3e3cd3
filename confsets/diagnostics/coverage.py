"""Whether a result covers as often as it should."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.groups import members_of
from confsets.conformal.outcomes import Checkable, Outcome
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import as_frame, has_names
from confsets.core.inputs import check_paired, column_keys
from confsets.core.options import read_level
from confsets.core.wording import distinct

# A number with more distinct values than this is cut into slices, of equally many rows.
_MOST_VALUES = 10
_SLICES = 5
_COLUMNS = ["alpha", "n", "coverage", "lower", "upper", "p_value"]
_TAILS = ["below", "above"]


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
        that a valid result covers so few. For intervals, `below` and `above` are the shares missed on each
        side. With `by`, a row for each level and group, named in a first column. `coverage_chart` draws it.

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
    risk = float(1 - read_level(confidence, "confidence"))
    if not isinstance(result, Checkable):
        kinds = "a prediction set, an oracle set, a regression set, a band, intervals, forecasts or a stream"
        raise ValueError(f"result must be {kinds}, not {type(result).__name__}")
    outcomes = result._coverage_outcomes(new, y_new, by)
    judged = outcomes.judged
    if not judged.any():
        argument = "result" if new is None else "new"
        raise ValueError(f"{argument} has no {'complete rows' if len(judged) else 'rows'}")

    if outcomes.own_groups is not None:
        # Each has a guarantee, so they stay apart even if they are many numbers.
        groups = outcomes.own_groups[judged]
    elif by is not None:
        groups = _sliced(_read_groups(by, new, len(judged))[judged])
    else:
        every_row = np.arange(judged.sum())
        return pd.DataFrame([_tally(each, outcomes.strata, every_row, risk) for each in outcomes.by_level])

    # Missing values make a group of their own.
    codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
    members = members_of(codes, len(labels))
    frame = pd.DataFrame(
        [_tally(each, outcomes.strata, rows, risk) for each in outcomes.by_level for rows in members]
    )
    name = "group" if groups.name is None else groups.name
    if name in _COLUMNS + _TAILS:
        name = f"by_{name}"
    frame.insert(0, name, labels.take(np.tile(range(len(labels)), len(outcomes.by_level))))
    return frame


def _tally(outcome: Outcome, strata: Ints, rows: Ints, risk: float) -> dict[str, Any]:
    """One row of the report, for these of the judged rows."""
    from statsmodels.stats.proportion import proportion_confint

    n = len(rows)
    missed = int(outcome.missed[rows].sum())
    lower, upper = proportion_confint(n - missed, n, risk, method="beta")
    chances = _law_of_misses(outcome, strata[rows])
    tally = {
        "alpha": float(outcome.level),
        "n": n,
        "coverage": (n - missed) / n,
        "lower": lower,
        "upper": upper,
        "p_value": min(chances[missed:].sum() / chances.sum(), 1.0),
    }
    if outcome.below is not None and outcome.above is not None:
        tally["below"] = outcome.below[rows].mean()
        tally["above"] = outcome.above[rows].mean()
    return tally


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
    frame = as_frame(check, "check")
    if not set(_COLUMNS) <= set(frame.columns) or frame.empty:
        raise ValueError("check must be a frame from coverage_check")
    name = next((column for column in frame.columns if column not in _COLUMNS + _TAILS), None)
    labels = "All rows" if name is None else [str(value) for value in frame[name]]
    low = frame["p_value"] < 0.05 / frame.groupby("alpha")["n"].transform("size")  # Bonferroni's bound
    return frame[_COLUMNS].assign(group=labels, low=low), "" if name is None else str(name)


def _read_groups(by: Any, new: Any, n: int) -> pd.Series:
    if np.isscalar(by):
        frame = pd.DataFrame() if new is None else as_frame(new, "new")
        names = column_keys(frame)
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


def _sliced(values: pd.Series) -> pd.Series:
    """A number or a date with many values as slices of equally many rows, named by their ends."""
    if values.dtype.kind not in "iufM" or values.nunique() <= _MOST_VALUES:
        return values
    cuts = values.quantile(np.arange(1, _SLICES) / _SLICES, interpolation="lower").unique()
    slices = pd.Series(np.searchsorted(cuts, values.fillna(cuts[0]))).mask(values.isna().to_numpy())
    ends = values.groupby(slices.to_numpy()).agg(["min", "max"])
    lows, highs = (_as_text(end) for _, end in ends.items())
    labels = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)]
    sliced = pd.Categorical.from_codes(ends.index.get_indexer(slices), labels, ordered=True)
    return pd.Series(sliced, name=values.name)


def _as_text(ends: pd.Series) -> list[str]:
    if ends.dtype.kind == "M":
        return ends.astype(str).tolist()
    return [f"{float(rounded):.15g}" for rounded in distinct(ends, 3)]  # so 1230, and not 1.23e+03


def _law_of_misses(outcome: Outcome, strata: Ints) -> Floats:
    """The chance of each number of misses, from 0 up, among rows of these strata."""
    from scipy.signal import convolve

    laws = [
        _misses(int(size), float(outcome.miss_rates[stratum]), outcome.totals[stratum], outcome.widening)
        for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True)
    ]
    return reduce(convolve, laws).clip(0)


def _misses(n: int, rate: float, total: float = np.inf, widening: float = 1) -> Floats:
    """The law of the misses among n points, when the miss rate is that of a rank among `total`."""
    from scipy.stats import betabinom, binom

    if rate == 0 or total == np.inf:
        return binom.pmf(np.arange(n + 1), n, rate)
    # A Beta law's variance is rate (1 - rate) / (weight + 1).
    weight = max((total + 1) / widening**2 - 1, 0.1)
    return betabinom.pmf(np.arange(n + 1), n, rate * weight, (1 - rate) * weight)
