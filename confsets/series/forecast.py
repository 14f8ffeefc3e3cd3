"""Intervals for the next value of a series, whose long-run miss rate holds whatever the series does."""

import math
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.frames import as_frame
from confsets.core.gaps import read_nan_policy
from confsets.core.inputs import cell_error, check_paired, read_table
from confsets.core.jit import kernel
from confsets.core.memory import check_memory
from confsets.core.options import is_number, read_levels
from confsets.core.record import saved
from confsets.core.times import check_follows, check_in_order, times_of
from confsets.core.wording import intervals_text, percent
from confsets.labels.settings import ALPHA, RAISE, read_carried
from confsets.plots.timeline import Band, Marks, Timeline, time_axis, view_of

# The step g, the moving averages' rates and weights, and the power of the skew were chosen by interval score
# and worst local coverage on returns, sunspots and electricity demand; see validation/forecast.py.
STEP = 0.12
_RECENT_RATE, _LASTING_RATE, _SKEW_RATE, _SKEW_POWER = 1 / 3, 0.01, 0.002, 0.75
# The two sides start equal, with the weight of this many errors; and neither's share falls below a tenth.
_EVEN_ERRORS, _LEAST_SHARE = 50, 0.1
# The fewest errors whose median survives one wild value, which spoils two errors around the previous value.
FIRST_ERRORS = 5
# An error moves the scale as if it were at most this many scales: 1 in 400 Laplace errors is larger.
_CLIP = 6.0
# The scale's floor, as a share of its first value, so that it has no units.
_FLOOR = 1e-9


@saved("forecast_scale")
@dataclass(frozen=True, eq=False)
class Scale:
    """Moving averages of past errors, other than those of exactly 0."""

    first_errors: Floats
    count: int = 0
    # Of their sizes.
    recent: float = 0.0
    lasting: float = 0.0
    floor: float = 0.0
    # Of the squares of the scaled errors on each side; pi / 4 for normal errors over their mean size.
    below: float = math.pi / 4
    above: float = math.pi / 4

    def follow(self, errors: Floats) -> tuple[Floats, "Scale"]:
        """(2, steps): the scales below and above before each error, missing at first. And the next state."""
        scale, start = self, 0
        if wanted := FIRST_ERRORS - len(self.first_errors):
            rows = np.flatnonzero(~np.isnan(errors))[:wanted]
            first = np.append(self.first_errors, np.abs(errors[rows]))
            scale, start = Scale(first), int(rows[-1]) + 1 if len(rows) == wanted else len(errors)
            if len(rows) == wanted and first.any():
                size = float(np.median(first[first > 0])) / math.log(2)  # a Laplace law's mean size
                scale = Scale(first, int(np.count_nonzero(first)), size, size, _FLOOR * size)
        sizes = np.full((2, len(errors)), np.nan)
        return sizes, Scale(scale.first_errors, *_follow(errors, start, sizes, *astuple(scale)[1:]))


@kernel()
def _follow(
    errors: Floats,
    start: int,
    sizes: Floats,
    count: int,
    recent: float,
    lasting: float,
    floor: float,
    below: float,
    above: float,
) -> tuple[int, float, float, float, float, float]:
    for t in range(start, len(errors)):
        size = max(recent / 3 + lasting / 1.5, floor)
        share = min(max(above / (above + below), _LEAST_SHARE), 1 - _LEAST_SHARE)
        sizes[0, t], sizes[1, t] = size * (2 - 2 * share) ** _SKEW_POWER, size * (2 * share) ** _SKEW_POWER
        error = abs(errors[t])
        if error > 0:
            count += 1
            if count == 1:
                size, floor = error, _FLOOR * error
            error = min(error, _CLIP * size)
            recent += max(_RECENT_RATE, 1 / count) * (error - recent)
            lasting += max(_LASTING_RATE, 1 / count) * (error - lasting)
            rate, square = max(_SKEW_RATE, 1 / (count + _EVEN_ERRORS)), (error / size) ** 2
            below += rate * (square * (errors[t] < 0) - below)
            above += rate * (square * (errors[t] > 0) - above)
            below, above = max(below, _FLOOR), max(above, _FLOOR)
    return count, recent, lasting, floor, below, above


@kernel()
def _track(y: Floats, forecast: Floats, sizes: Floats, alpha: float, q: float, ends: Floats) -> float:
    """Fill in each interval's two ends, and return the quantile after the last."""
    for t in range(len(y)):
        ends[0, t] = forecast[t] - max(q, 0.0) * sizes[0, t]
        ends[1, t] = forecast[t] + max(q, 0.0) * sizes[1, t]
        if sizes[0, t] > 0 and not math.isnan(y[t] - forecast[t]):
            # Below 0 the theory's interval is empty. The forecast alone is shown, which only misses less.
            q += STEP * ((q < 0 or y[t] < ends[0, t] or y[t] > ends[1, t]) - alpha)
    return q


@saved("forecast_state")
@dataclass(frozen=True, eq=False, repr=False)
class ForecastState:
    """What `forecast_intervals` carries from call to call. Pass it as `state=`. Its size does not grow."""

    options: dict[str, Any]
    # Whether the forecasts were the caller's; the last value seen; and its time, if it had one.
    own_forecasts: bool
    previous: float
    time: pd.Index
    scale: Scale
    # The largest scaled error; the intervals judged so far; and how many of their forecasts were exact.
    largest: float
    n: int
    exact: int
    omitted: int
    # An entry for each level.
    quantiles: Floats
    misses: Ints
    total_length: Floats

    def __repr__(self) -> str:
        return f"<forecast state: {self.n:,} intervals judged>"


@saved("forecast_intervals")
@dataclass(frozen=True, eq=False, repr=False)
class ForecastIntervals:
    """An interval for each value of a series, from `forecast_intervals`.

    Attributes
    ----------
    state : ForecastState
        Pass it as `state=` to continue.
    """

    state: ForecastState
    _index: pd.Index
    _name: str
    _y: Floats
    _forecast: Floats
    # (2, levels, steps): the lower ends, and the upper.
    _ends: Floats

    @property
    def levels(self) -> tuple[Fraction, ...]:
        """The values of alpha, as fractions."""
        return self.state.options["alpha"]

    @property
    def intervals(self) -> pd.DataFrame:
        """A row for each level and value, under `y`'s index: alpha, forecast, lower, upper, miss.

        `miss` is missing where the value or its interval is.
        """
        k, (lower, upper) = len(self.levels), self._ends
        unknown = np.isnan(lower + self._y).ravel()
        columns = {
            "alpha": np.array(self.levels, float).repeat(len(self._y)),
            "forecast": np.tile(self._forecast, k),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
            "miss": pd.arrays.BooleanArray(self._missed.ravel(), unknown),
        }
        return pd.DataFrame(columns, self._index.append([self._index] * (k - 1)))

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level, over this call and earlier ones: alpha, n, miss_rate, bound, length.

        The miss rate of the n intervals is within `bound` of alpha, or lower if forecasts were exactly
        right. `length` is their mean length.
        """
        state, n = self.state, self.state.n or math.nan
        alphas = np.array(self.levels, float)
        bound = (np.maximum(state.largest, _first_quantiles(alphas)) + STEP) / (STEP * n)
        rates = {"miss_rate": state.misses / n, "bound": bound, "length": state.total_length / n}
        return pd.DataFrame({"alpha": alphas, "n": state.n, **rates})

    def plot(self, ax: Any = None) -> Any:
        """Draw the series with its band and its misses, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        """
        from confsets.plots.series import plot_timeline

        return plot_timeline(self._timeline(), ax)

    def __repr__(self) -> str:
        state = self.state
        lines = [f"Forecast intervals for {self._name}, one step ahead: {state.n:,} judged so far"]
        for row in self.summary.itertuples() if state.n else ():
            # An exact forecast is never a miss, so with one only the upper bound holds.
            bound = (
                f"at most {row.bound:.3g} above alpha" if state.exact else f"within {row.bound:.3g} of alpha"
            )
            bound = bound if row.bound < 1 else "none yet, for errors this large"
            lines.append(
                f"  alpha = {row.alpha:g}: miss rate {row.miss_rate:.3f} (bound: {bound}), "
                f"mean length {row.length:.4g}"
            )
        if len(self._y) and np.isnan(self._y[-1]) and not np.isnan(self._ends[0, 0, -1]):
            for level, ends in zip(self.levels, self._ends[:, :, -1].T, strict=True):
                lines.append(f"  the next {percent(1 - level)} interval is {intervals_text(ends)}")
        if state.exact:
            lines.append(f"{state.exact:,} forecast{'s were' if state.exact > 1 else ' was'} exactly right.")
        if len(state.scale.first_errors) < FIRST_ERRORS:
            lines.append(f"Intervals start after {FIRST_ERRORS} errors have been seen.")
        if state.omitted:
            lines.append(f"{state.omitted:,} step{'s' * (state.omitted > 1)} with a gap left out.")
        return "\n".join(
            [*lines, "The guarantee is a long-run rate, for any series; not a chance at each step."]
        )

    @property
    def _missed(self) -> Bools:
        lower, upper = self._ends
        return (self._y < lower) | (self._y > upper)

    def _timeline(self) -> Timeline:
        (lower, upper), y = self._ends, self._y
        widest, *_ = order = np.argsort(np.array(self.levels, float))
        bands = [Band(f"{percent(1 - self.levels[at])} interval", lower[at], upper[at]) for at in order]
        marks = [
            Marks("Missed, above", "up", y > upper[widest]),
            Marks("Missed, below", "down", y < lower[widest]),
        ]
        judged = int((~np.isnan(y + lower[widest])).sum())
        title = f"{self._missed[widest].sum():,} of {judged:,} outside the {bands[0].label}"
        view = view_of(y, np.append(lower, upper))
        return Timeline(
            *time_axis(self._index), y, self._name, title, view, line="Series", marks=marks, bands=bands
        )


def forecast_intervals(
    y: Any,
    forecast: Any = None,
    *,
    alpha: Any = ALPHA,
    state: ForecastState | None = None,
    nan_policy: str = RAISE,
) -> ForecastIntervals:
    """An interval for each value of a series, from those before it, that misses alpha in the long run.

    The interval reaches q s below the forecast and q s' above it, where s and s' follow the size of recent
    errors, and differ if past errors were skewed. After each value, q moves by g (miss - alpha), with
    g = 0.12. So for any series at all, the miss rate of T intervals is within (B + g) / (g T) of alpha, where
    B is the largest error over its scale, or the first q if that is larger. Only forecasts that are exactly
    right can take it further below. Nothing is promised for one step.

    Each step takes constant time, and the state has a constant size.

    Parameters
    ----------
    y : vector or Series
        The series, oldest first. If its last value is missing, that row gets the next interval.
    forecast : vector, Series or number, optional
        For each value, by position, a forecast made without it or any later one. The first few may be
        missing. A number serves for all, as 0 does for returns. By default, the previous value.
    alpha : float or sequence of floats, default 0.1
        The share of values to miss. Each level is tracked by itself, so close levels may cross.
    state : ForecastState, optional
        An earlier result's `.state`, to continue with its options. Any cut gives the same numbers. If it
        was made with `forecast`, give that again.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" lets any value or forecast be missing. Such a step is not judged, and changes nothing.

    Returns
    -------
    ForecastIntervals
        With `intervals`, `summary`, `state` and `plot()`. Intervals start after five errors.

    References
    ----------
    Angelopoulos, Candes and Tibshirani (2023), Conformal PID control for time series prediction.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> walk = np.random.default_rng(0).normal(size=2000).cumsum()
    >>> r = cs.forecast_intervals(walk)
    >>> r.summary[["n", "miss_rate"]].round(2)
          n  miss_rate
    0  1994        0.1
    >>> cs.forecast_intervals([np.nan], state=r.state).intervals.columns.tolist()
    ['alpha', 'forecast', 'lower', 'upper', 'miss']
    """
    if state is not None and not isinstance(state, ForecastState):
        raise ValueError(f"state must be an earlier forecast's .state, not a {type(state).__name__}")
    held = state.options if state else {}
    options = read_carried(held, alpha=(alpha, read_levels), nan_policy=(nan_policy, read_nan_policy))
    alphas = np.array(options["alpha"], float)
    frame, values = _read_series(y, "y", allow_empty=state is not None)
    check_memory(6 * len(values) * len(alphas), "an interval for each level and value")
    state = state or _first_state(options, alphas)
    check_follows(state.time, frame.index, "y")
    if forecast is None and state.own_forecasts and len(values):
        raise ValueError("the state follows the errors of your own forecasts, so give forecast in every call")
    known = pd.Series(np.append(state.previous, values)).ffill().to_numpy()
    centres = known[:-1].copy() if forecast is None else _read_forecast(forecast, y, frame, state)
    if options["nan_policy"] == "raise":
        _refuse_gaps(frame, "y", np.isnan(values[:-1]))

    errors = values - centres
    sizes, scale = state.scale.follow(errors)
    ends, quantiles = np.empty((len(alphas), 2, len(values))), state.quantiles.copy()
    for at, level in enumerate(alphas):
        quantiles[at] = _track(values, centres, sizes, level, quantiles[at], ends[at])
    name = "y" if frame.columns.tolist() == [0] else str(frame.columns[0])
    result = ForecastIntervals(state, frame.index, name, values, centres, ends.swapaxes(0, 1))

    size = np.where(errors < 0, sizes[0], sizes[1])
    judged = ~np.isnan(errors + size)
    scaled = np.abs(errors[judged & (size > 0)]) / size[judged & (size > 0)]
    # A last missing value is yet to come, and a series may start before its forecasts do.
    gaps = np.isnan(errors) & ~np.isnan(size)
    observed = np.flatnonzero(~np.isnan(values))
    after = ForecastState(
        options,
        state.own_forecasts or forecast is not None,
        float(known[-1]),
        times_of(frame.index[: observed[-1] + 1])[-1:].copy(deep=True) if len(observed) else state.time,
        scale,
        float(scaled.max(initial=state.largest)),
        state.n + int(judged.sum()),
        state.exact + int((errors[judged] == 0).sum()),
        state.omitted + int(gaps.sum() - (gaps & np.isnan(values))[-1:].sum()),
        quantiles,
        state.misses + result._missed.sum(axis=1),
        state.total_length + np.ptp(ends[:, :, judged], axis=1).sum(axis=1),
    )
    return replace(result, state=after)


def _first_quantiles(alphas: Floats) -> Floats:
    """Those of a Laplace error over its mean size; at least a step, which the bound's proof needs."""
    return np.maximum(-np.log(alphas), STEP)


def _first_state(options: dict[str, Any], alphas: Floats) -> ForecastState:
    per_level = _first_quantiles(alphas), np.zeros(len(alphas), np.int64), np.zeros(len(alphas))
    return ForecastState(
        options, False, math.nan, pd.RangeIndex(0), Scale(np.empty(0)), 0.0, 0, 0, 0, *per_level
    )


def _read_series(series: Any, name: str, allow_empty: bool) -> tuple[pd.DataFrame, Floats]:
    frame = as_frame(series, name)
    if frame.shape[1] != 1:
        raise ValueError(f"{name} must be one column of numbers, not {frame.shape[1]}")
    check_in_order(frame.index, name)
    return frame, read_table(frame, name, allow_empty=allow_empty, allow_missing=True).values[:, 0].copy()


def _read_forecast(forecast: Any, y: Any, series: pd.DataFrame, state: ForecastState) -> Floats:
    check_paired(y, forecast, "y", "forecast")
    forecast = np.full(len(series), forecast) if is_number(forecast) else forecast
    frame, centres = _read_series(forecast, "forecast", allow_empty=True)
    if len(frame) != len(series):
        raise ValueError(f"forecast has {len(frame)} value(s) but y has {len(series)}; give one for each")
    if state.options["nan_policy"] == "raise":
        begun = np.logical_or.accumulate(~np.isnan(centres)) | (len(state.scale.first_errors) > 0)
        _refuse_gaps(frame, "forecast", np.isnan(centres) & begun)
    return centres


def _refuse_gaps(frame: pd.DataFrame, name: str, gaps: Bools) -> None:
    if gaps.any():
        raise cell_error(name, frame, 0, int(gaps.argmax()), "is missing; nan_policy='omit' steps over gaps")
