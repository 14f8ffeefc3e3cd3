"""A running test that a stream's rows are still exchangeable."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.rank import p_values
from confsets.core.arrays import Floats
from confsets.core.features import read_features
from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.wording import percent
from confsets.scores.labels.function import LabelFunction
from confsets.scores.labels.learner import LabelScore
from confsets.scores.named import named_score
from confsets.stream.call import Call, empty_state, read_call
from confsets.stream.engine import smoothing_draws
from confsets.stream.fixed_ranks import own_counts
from confsets.stream.martingale import NO_CAPITAL, bet
from confsets.stream.options import SCALE, Default, carried, read_score
from confsets.stream.state import StreamState

_ALPHA: Any = Default(0.01)
_SCORE: Any = Default("knn")


@saved("drift_state")
@dataclass(frozen=True, eq=False, repr=False)
class DriftState:
    """The rows a drift check has seen, and its martingale. Pass it as `state=`."""

    rows: StreamState
    options: dict[str, Any]
    log_capital: Floats
    alarm_at: int | None

    def __repr__(self) -> str:
        return f"<drift state: {self.rows.n:,} rows>"


@saved("drift_result")
@dataclass(frozen=True, eq=False, repr=False)
class DriftResult:
    """The evidence of drift after each row of one call.

    Attributes
    ----------
    steps : DataFrame
        A row for each row: `t` (its place in the stream, from 1), `p_value`, `martingale`, `alarm` (true
        from the first time the martingale reaches 1 / alpha) and `tau`.
    alarm_at : int or None
        The `t` of that first time, in this call or an earlier one.
    state : DriftState
        Pass it as `state=` to continue.
    """

    state: DriftState
    index: pd.Index
    p: Floats
    martingale: Floats
    tau: Floats

    @property
    def alarm_at(self) -> int | None:
        return self.state.alarm_at

    @property
    def steps(self) -> pd.DataFrame:
        t = np.arange(self.state.rows.n - len(self.p), self.state.rows.n) + 1
        alarm = t >= (self.alarm_at or np.inf)
        columns = {"t": t, "p_value": self.p, "martingale": self.martingale, "alarm": alarm, "tau": self.tau}
        return pd.DataFrame(columns, index=self.index.copy())

    def plot(self, ax: Any = None) -> Any:
        """Draw the martingale against its alarm level, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        """
        from confsets.plots.drift import plot_martingale

        return plot_martingale(self.steps, float(self.state.options["alpha"]), self.alarm_at, ax)

    def __repr__(self) -> str:
        alpha: Fraction = self.state.options["alpha"]
        verdict = "no alarm" if self.alarm_at is None else f"ALARM at t = {self.alarm_at:,}"
        now = f"The martingale is {self.martingale[-1]:.3g}. " if len(self.p) else ""
        return (
            f"Drift check after {self.state.rows.n:,} rows: {verdict}\n{now}The alarm level is "
            f"{float(1 / alpha):g}, which at most {percent(alpha)} of streams without drift ever reach."
        )


def drift_check(
    data: Any,
    y: Any = None,
    *,
    alpha: float = _ALPHA,
    score: Any = _SCORE,
    state: DriftState | None = None,
    classes: Any = None,
    scale: str | None = SCALE,
    rng: Any = None,
    progress: bool | None = None,
) -> DriftResult:
    """Watch a stream for a change in distribution, which would void the guarantee of its predictions.

    Each row gets a smoothed conformal p-value from the rows before it. While the rows are exchangeable
    these are independent and uniform, so a martingale that bets against that reaches 1 / `alpha` with
    probability at most `alpha`, however long the stream runs. No alarm is not proof of no change.

    With the default score, step t takes time in proportion to t, and memory is linear in the rows.

    Parameters
    ----------
    data : array-like or DataFrame
        The rows in order of arrival. Columns may be numeric, boolean or categorical.
    y : array-like, optional
        Their class labels. With them, a change in how labels depend on the rows is found too.
    alpha : float, default 0.01
        The chance allowed of ever raising a false alarm.
    score : str, score or function, default "knn"
        With `y`, as in `conjugate_predict_stream`. Without, "knn", a function `f(points)` that scores every
        row of its argument, or another score for points, which is trained once on the first 100 rows.
    state : DriftState, optional
        An earlier check's `.state`, to continue with its options. Any cut gives the same numbers.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in the first call.
    scale : {"online", None}, default "online"
        "online" standardises the columns by the first 32 rows, which later rows are not ranked against.
        None leaves them alone.
    rng : int or numpy.random.Generator, optional
        Seeds the smoothing when the stream starts. By default the draws are fresh.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    DriftResult
        With `steps`, `alarm_at`, `state` and `plot()`.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rows = np.random.default_rng(0).normal(size=(600, 3))
    >>> rows[400:] += 2
    >>> 400 < cs.drift_check(rows, rng=0).alarm_at < 450
    True
    """
    if state is not None and not isinstance(state, DriftState):
        raise ValueError(f"state must be an earlier drift check's .state, not a {type(state).__name__}")
    call = _read_rows(data, y, state, classes, rng)
    state = state or DriftState(call.state, {}, NO_CAPITAL, None)
    options = _read_options(state.options, y is not None, alpha=alpha, score=score, scale=scale)
    assert call.y is not None
    rows = call.state.extended(call.X, call.y)
    tau = smoothing_draws(rows.tau_seed, call.state.n, len(call.X))
    with showing(progress):
        p = p_values(*own_counts(rows, call, options["score"], options["scale"]), tau)
    martingale, log_capital = bet(p, call.state.n, state.log_capital)
    reached = (np.flatnonzero(martingale >= float(1 / options["alpha"])) + call.state.n + 1).tolist()
    alarm_at = state.alarm_at or next(iter(reached), None)
    return DriftResult(DriftState(rows, options, log_capital, alarm_at), call.index, p, martingale, tau)


def _read_rows(data: Any, y: Any, state: DriftState | None, classes: Any, rng: Any) -> Call:
    """Unlabelled rows are a stream of one class."""
    if state is not None and (len(state.rows.classes) == 1) != (y is None):
        raise ValueError("y must be given in every call of a drift check, or in none")
    if y is not None:
        return read_call(data, y, state and state.rows, classes, rng, "data")
    if classes is not None:
        raise ValueError("classes needs y")
    if state is None:
        X, index, encoding = read_features(data, "data")
        call = Call(empty_state(encoding, pd.RangeIndex(1), rng), X, None, index)
    else:
        call = read_call(data, None, state.rows, None, rng, "data")
    return replace(call, y=np.zeros(len(call.X), dtype=np.int64))


def _read_options(held: dict[str, Any], labelled: bool, **given: Any) -> dict[str, Any]:
    readers = {
        "alpha": read_level,
        "score": lambda score: _read_score(score, labelled),
        "scale": lambda scale: read_choice(scale, "scale", ("online", None)),
    }
    options = dict(held)
    for name, value in given.items():
        if not isinstance(value, Default):
            carried(options, name, readers[name](value), value)
        elif name not in held:
            options[name] = readers[name](value.value)
    return options


def _read_score(score: Any, labelled: bool) -> Any:
    score = named_score(score)
    if not labelled and isinstance(score, PointScore):
        return score
    score = read_score(score)
    if not isinstance(score, LabelScore):
        raise ValueError("score: a drift check takes one score, not a conjugate")
    if labelled:
        return score
    if not isinstance(score, LabelFunction):
        raise ValueError(f"score {type(score).__name__!r} needs labels; give y")
    return replace(score, takes_labels=False)
