"""A running test that a stream's rows are still exchangeable."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.rank import p_values
from confsets.core.arrays import Floats, Ints
from confsets.core.features import read_features
from confsets.core.frames import as_frame, match_columns
from confsets.core.gaps import find_gaps, read_nan_policy
from confsets.core.inputs import check_paired, column_name
from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.times import check_not_repeated, check_not_reversed, with_dates_as_index
from confsets.core.wording import columns_text, omitted_text, percent
from confsets.labels.answers import smoothing_draws
from confsets.labels.call import Call, empty_state, read_call
from confsets.labels.settings import RAISE, SCALE, Default, read_carried, read_score
from confsets.labels.state import StreamState
from confsets.plots.timeline import Timeline, time_axis
from confsets.scores.labels.function import LabelFunction
from confsets.scores.labels.learner import LabelScore
from confsets.scores.named import named_score
from confsets.series.evidence import Alarm, Evidence
from confsets.series.fixed_ranks import own_counts, trained_fit

_ALPHA: Any = Default(0.01)
_SCORE: Any = Default("knn")
_MOVES = {"up": "went up", "down": "went down", "wider": "spread out", "narrower": "narrowed"}


@saved("drift_state")
@dataclass(frozen=True, eq=False, repr=False)
class DriftState:
    """The rows a drift check has seen, and its martingales. Pass it as `state=`."""

    rows: StreamState
    options: dict[str, Any]
    evidence: Evidence
    # Every row's label, and the places among them of the incomplete rows, which `rows` lacks.
    index: pd.Index
    omitted: Ints
    # What a score for points learnt from the first rows.
    fit: Any

    def __repr__(self) -> str:
        return f"<drift state: {len(self.index):,} rows>"

    def _without_rows(self) -> NoReturn:
        raise ValueError(
            "a drift check ranks each new row among all the earlier ones, so it cannot do without them; to "
            "keep only its findings, save its .steps"
        )


@saved("drift_result")
@dataclass(frozen=True, eq=False, repr=False)
class DriftResult:
    """The evidence of drift after each row of one call. A row's `t` is its place in the stream, from 1.

    Attributes
    ----------
    steps : DataFrame
        A row for each row: `t`; the whole row's `p_value`; `martingale`, the largest of the weighted
        martingales; `alarm`, true from the first time that it reaches 1 / alpha; and `tau`.
    alarm_at : int or None
        The `t` of that first time, in this call or an earlier one.
    change_at : int or None
        The `t` of the first changed row, as estimated at the alarm.
    column, direction
        The column that had moved most by the alarm, and how: "up", "down", "wider" or "narrower". Both are
        None if no one column stood out by then.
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
        return None if self._alarm is None else self._t(self._alarm.row)

    @property
    def change_at(self) -> int | None:
        return None if self._alarm is None or self._alarm.change is None else self._t(self._alarm.change)

    @property
    def column(self) -> Any:
        terms = self.state.rows.encoding.terms
        if self._alarm is None or self._alarm.term is None or self._alarm.term >= len(terms):
            return None
        at, _ = terms[self._alarm.term]
        return self._columns.tolist()[at]

    @property
    def direction(self) -> str | None:
        return None if self._alarm is None or self.column is None else self._alarm.direction

    @property
    def steps(self) -> pd.DataFrame:
        t = np.arange(len(self.state.index) - len(self.p), len(self.state.index)) + 1
        alarm = t >= (self.alarm_at or np.inf)
        columns = {"t": t, "p_value": self.p, "martingale": self.martingale, "alarm": alarm, "tau": self.tau}
        return pd.DataFrame(columns, index=self.index.copy())

    def plot(self, ax: Any = None) -> Any:
        """Draw the martingale against its alarm level, with the estimated change, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        """
        from confsets.plots.series import plot_timeline

        return plot_timeline(self._timeline(), ax)

    def __repr__(self) -> str:
        state = self.state
        n = len(state.index)
        alpha = state.options["alpha"]
        columns = columns_text(self._columns, state.rows.encoding.named)
        verdict = "no alarm" if self.alarm_at is None else f"ALARM at {self._place(self.alarm_at)}"
        lines = [f"Drift check of {columns} after {n:,} row{'s' * (n != 1)}: {verdict}"]
        if self.change_at:
            lines.append(f"The change began near {self._place(self.change_at)}: {self._cause()}.")
        known = self.martingale[~np.isnan(self.martingale)]
        now = f"The martingale is now {known[-1]:.3g}. " if len(known) else ""
        lines.append(
            f"{now}The alarm level is {float(1 / alpha):g}, which at most {percent(alpha)} of streams "
            "without drift ever reach."
        )
        if len(state.omitted):
            lines.append(omitted_text(len(state.omitted)))
        return "\n".join(lines)

    def _without_rows(self) -> NoReturn:
        self.state._without_rows()

    @property
    def _alarm(self) -> Alarm | None:
        return self.state.evidence.alarm

    @property
    def _columns(self) -> pd.Index:
        return self.state.rows.encoding.columns

    def _t(self, row: int) -> int:
        """The place in the stream, from 1, of the complete row at this position."""
        return int(np.delete(np.arange(len(self.state.index)), self.state.omitted)[row]) + 1

    def _place(self, t: int) -> str:
        index = self.state.index
        # pandas drops the time of day if no row has one.
        label = index.astype(str)[t - 1] if index.dtype.kind == "M" else index[t - 1 : t].tolist()[0]
        if isinstance(label, int) and label == t - 1:  # a mere position
            return f"t = {t:,}"
        return f"{f'{label:.10g}' if isinstance(label, float) else label} (t = {t:,})"

    def _cause(self) -> str:
        alarm = self._alarm
        encoding = self.state.rows.encoding
        classes = self.state.rows.classes.tolist()
        if alarm is None or alarm.term is None or alarm.direction is None:
            if encoding.width == 1 and len(classes) == 1:
                return "the values changed, though not clearly in level or spread"
            return "whole rows changed, but no one column stood out"
        if alarm.term >= encoding.width:
            return f"the share of class {classes[alarm.term - encoding.width]!r} {_MOVES[alarm.direction]}"
        at, category = encoding.terms[alarm.term]
        what = column_name(self._columns, at, encoding.named)
        if category is not None:
            what = f"the share of {category!r} in {what}"
        elif alarm.rare:
            return f"{what} had more of its {'highest' if alarm.direction == 'up' else 'lowest'} values"
        within = "" if alarm.group is None else f" within class {classes[alarm.group]!r}"
        return f"{what} {_MOVES[alarm.direction]}{within}"

    def _timeline(self) -> Timeline:
        level = float(1 / self.state.options["alpha"])
        t = self.steps["t"].to_numpy()
        # Far above the alarm level the size says nothing more, and would flatten the rest.
        ceiling = 1e6 * level
        known = self.martingale[self.martingale > 0]
        top = known.max(initial=10 * level)
        events = {
            f"{name} {self._place(at)}": int(at - t[0])
            for name, at in (("Change near", self.change_at), ("Alarm at", self.alarm_at))
            if at is not None and at in t
        }
        title = "No alarm" if self.alarm_at is None else "Alarm"
        x, x_label = time_axis(self.index, t, "Row t")
        return Timeline(
            x=x,
            x_label=x_label,
            y=self.martingale.clip(max=ceiling),
            y_label="Evidence of drift",
            title=f"{title}: {self._cause()}" if self.change_at else title,
            view=(known.min(initial=1) / 2, 2 * min(top, ceiling)),
            log=True,
            line=f"Martingale, drawn up to {ceiling:.0e}" if top > ceiling else "Martingale",
            limits={f"Alarm level, 1 / alpha = {level:g}": level},
            events=events,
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
    nan_policy: str = RAISE,
    rng: Any = None,
    progress: bool | None = None,
) -> DriftResult:
    """Watch a stream for a change in distribution, which would void the guarantee of its predictions.

    Each row gets a smoothed conformal p-value from the rows before it, and each of its cells a rank in its
    column. While the rows are exchangeable, each such series is independent and uniform, and a martingale
    M_j bets against that: on a shift, a change of spread, or a few extreme ranks, as of wild codes or a rare
    category. The alarm comes when the largest w_j M_j reaches 1 / `alpha`, for weights w_j that sum to one.
    By Ville's inequality, a false alarm ever has probability at most `alpha`, however long the stream runs.
    No alarm is not proof of no change.

    With the default score, step t takes time in proportion to t, and memory is linear in the rows.

    Parameters
    ----------
    data : array-like or DataFrame
        The rows in order of arrival. Columns may be numeric, boolean or categorical. Dates, as the index or
        one column, only name the rows.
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
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" steps over incomplete rows. They still count in `t`.
    rng : int or numpy.random.Generator, optional
        Seeds the smoothing when the stream starts. By default the draws are fresh.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    DriftResult
        With `steps`, `alarm_at`, `change_at`, `column`, `direction`, `state` and `plot()`.

    References
    ----------
    Vovk, Nouretdinov and Gammerman (2003), Testing exchangeability on-line.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rows = np.random.default_rng(0).normal(size=(600, 3))
    >>> rows[400:, 1] += 5
    >>> check = cs.drift_check(rows, rng=0)
    >>> check.alarm_at < 410, check.change_at, check.column, check.direction
    (True, 401, 1, 'up')
    """
    if state is not None and not isinstance(state, DriftState):
        raise ValueError(f"state must be an earlier drift check's .state, not a {type(state).__name__}")
    if state is not None and (len(state.rows.classes) == 1) != (y is None):
        raise ValueError("y must be given in every call of a drift check, or in none")
    options = read_carried(
        state.options if state else {},
        alpha=(alpha, read_level),
        score=(score, lambda score: _read_score(score, y is not None)),
        scale=(scale, lambda scale: read_choice(scale, "scale", ("online", None))),
        nan_policy=(nan_policy, read_nan_policy),
    )
    check_paired(data, y, "data", "y")
    data = with_dates_as_index(as_frame(data, "data"))
    if state is not None:
        data = match_columns(data, state.rows.encoding.columns, state.rows.encoding.named, "data")
    gaps = find_gaps(options["nan_policy"], data=data, y=y)
    call = _read_rows(gaps.drop(data), gaps.drop(y), state, classes, rng)
    assert call.y is not None
    rows = call.state.extended(call.X, call.y)
    index = call.index if gaps.index is None else gaps.index
    check_not_reversed(index, "data")
    if state is None:
        state = DriftState(
            rows=call.state,
            options=options,
            evidence=Evidence.start(call.state),
            index=index[:0],
            omitted=np.empty(0, np.int64),
            fit=None,
        )
    check_not_repeated(state.index, index, "data")

    tau = smoothing_draws(rows.tau_seed, call.state.n, len(call.X))
    with showing(progress):
        fit = trained_fit(rows, options["score"]) if state.fit is None else state.fit
        p = p_values(*own_counts(rows, call, options["score"], options["scale"], fit), tau)
        martingale, evidence = state.evidence.after(rows, p, tau, float(1 / options["alpha"]))

    seen = len(state.index)
    omitted = state.omitted
    if gaps.keep is not None:
        omitted = np.append(omitted, seen + np.flatnonzero(~gaps.keep))
    # Rows without labels are numbered on from the last call.
    labels = index + seen if isinstance(index, pd.RangeIndex) and index.start == 0 else index
    state = DriftState(
        rows=rows,
        options=options,
        evidence=evidence,
        index=state.index.append(labels) if seen else labels,
        omitted=omitted,
        fit=fit,
    )
    return DriftResult(
        state=state,
        index=index,
        p=gaps.restore(p),
        martingale=gaps.restore(martingale),
        tau=gaps.restore(tau),
    )


def _read_rows(data: Any, y: Any, state: DriftState | None, classes: Any, rng: Any) -> Call:
    """Unlabelled rows are a stream of one class."""
    if y is not None:
        call = read_call(data, y, state and state.rows, classes, rng, "data")
        if state is not None and len(call.state.classes) != len(state.rows.classes):
            raise ValueError("classes contradicts the state; a drift check needs every class from the start")
        return call
    if classes is not None:
        raise ValueError("classes needs y")
    if state is None:
        X, index, encoding = read_features(data, "data", compact=True)
        call = Call(empty_state(encoding, pd.RangeIndex(1), rng), X, None, index)
    else:
        call = read_call(data, None, state.rows, None, rng, "data")
    return replace(call, y=np.zeros(len(call.X), dtype=np.int64))


def _read_score(score: Any, labelled: bool) -> Any:
    score = named_score(score)
    if not labelled and isinstance(score, PointScore):
        return score
    score = read_score(score)
    if not isinstance(score, LabelScore):
        raise ValueError(
            "score: a drift check takes one fixed score, such as 'knn'; not 'auto' or a conjugate"
        )
    if labelled:
        return score
    if not isinstance(score, LabelFunction):
        raise ValueError(f"score {type(score).__name__!r} needs labels; give y")
    return replace(score, takes_labels=False)
