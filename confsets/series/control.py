"""Quality control: readings against a set's limits, or p-values against alpha, in the order they came."""

from typing import Any

import numpy as np

from confsets.core.frames import as_frame, match_columns
from confsets.core.gaps import find_gaps
from confsets.core.inputs import no_rows, position, read_new, read_table
from confsets.core.options import pick_level, read_level
from confsets.core.wording import percent
from confsets.plots.timeline import Band, Marks, Timeline, time_axis, view_of
from confsets.sets.grouped import GroupedSet
from confsets.sets.region import Region


def control_chart(
    pvalues: Any,
    readings: Any = None,
    *,
    alpha: float | None = None,
    nan_policy: str = "raise",
    ax: Any = None,
) -> Any:
    """Draw readings in order against a set's limits, or p-values against alpha, and return the axes.

    A reading outside the set, or a p-value at or below the line, is a signal. While the process is in
    control, each point signals with probability at most alpha. A rising index of dates or numbers is the
    horizontal axis.

    Parameters
    ----------
    pvalues : vector, frame or set
        P-values, or a frame with a `p_value` column, as from `conformal_pvalues`; rows that
        `detect_anomalies` flagged are ringed. Or a set of one column, from readings in control.
    readings : vector or frame, optional
        With a set, the readings to chart. High and low signals are told apart.
    alpha : float, optional
        For p-values, the control limit; by default 0.1. For a set, one of its levels. By default all are
        drawn, as warning and action limits are, and the widest gives the signals.
    nan_policy : {"raise", "omit"}
        "omit" leaves a gap for each missing value.
    ax : matplotlib axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import confsets as cs
    >>> ax = cs.control_chart(cs.conformal_pvalues(range(99), [50, 20, 140, 70]), alpha=0.02)
    >>> ax.get_title(loc="left")
    '1 of 4 signal; in control, at most 0.08 would on average'
    >>> ax = cs.control_chart(cs.prediction_set(range(99), score="mean"), [50, -20, 140, 70])
    >>> ax.get_title(loc="left")
    '2 of 4 signal; in control, at most 0.4 would on average'
    """
    from confsets.plots.series import plot_timeline

    return plot_timeline(read_chart(pvalues, readings, alpha, nan_policy), ax)


def read_chart(pvalues: Any, readings: Any = None, alpha: Any = None, nan_policy: str = "raise") -> Timeline:
    if isinstance(pvalues, GroupedSet):
        raise ValueError("a chart has one group's limits: pass s[label], and that group's readings")
    if isinstance(pvalues, Region) != (readings is not None):
        raise ValueError("give p-values alone, or a set and then its readings: control_chart(s, readings)")
    if readings is None:
        return _pvalue_chart(pvalues, float(read_level(0.1 if alpha is None else alpha)), nan_policy)
    return _readings_chart(pvalues, readings, alpha, nan_policy)


def _pvalue_chart(pvalues: Any, alpha: float, nan_policy: str) -> Timeline:
    frame = as_frame(pvalues, "pvalues")
    if "p_value" not in frame and frame.shape[1] != 1:
        raise ValueError(
            f"pvalues must be a vector or have a 'p_value' column; it has {frame.columns.tolist()}"
        )
    column = frame[["p_value"]] if "p_value" in frame else frame
    gaps = find_gaps(nan_policy, pvalues=column)
    p = gaps.restore(read_table(gaps.drop(column), "pvalues").values[:, 0])
    wrong = (p < 0) | (p > 1)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"pvalues: row {position(row)} is {p[row]:g}, not between 0 and 1")
    marks = [Marks("No signal", "dot", p > alpha), Marks("Signal", "diamond", p <= alpha)]
    if "anomaly" in frame and frame["anomaly"].any():
        marks.append(Marks("Flagged as an anomaly", "ring", frame["anomaly"].to_numpy(bool, na_value=False)))
    foot = min(alpha, p[p > 0].min(initial=1)) / 2  # where 0 is drawn, since the axis is logarithmic
    x, x_label = time_axis(frame.index)
    return Timeline(
        x=x,
        x_label=x_label,
        y=p.clip(foot),
        y_label="p-value" if p.all() else "p-value (0 is drawn at the foot)",
        title=_title(int((p <= alpha).sum()), len(p) - gaps.count, alpha),
        view=(foot / 1.2, 1.25),
        log=True,
        marks=marks,
        limits={f"alpha = {alpha:g}": alpha},
    )


def _readings_chart(region: Region, readings: Any, alpha: Any, nan_policy: str) -> Timeline:
    space = region._space
    if len(space.columns) != 1:
        raise ValueError(
            f"limits need a set of one column, not {len(space.columns)}; chart s.pvalues(readings) instead"
        )
    levels = sorted(region.levels) if alpha is None else [pick_level(region.levels, alpha)]
    frame = match_columns(readings, space.columns, space.named, "readings")
    gaps = find_gaps(nan_policy, readings=frame)
    values = read_new(gaps.drop(frame), space, "readings").values
    if len(values) == 0:
        raise no_rows(gaps.drop(frame), "readings")
    y = gaps.restore(values[:, 0])
    outside = gaps.restore(~region._members(values, levels[0])) == 1
    pieces = [np.asarray(region._shape(level).intervals) for level in levels]
    high = outside & (y > pieces[0].max(initial=-np.inf))
    low = outside & (y < pieces[0].min(initial=np.inf))
    marks = [
        Marks("No signal", "dot", ~outside & ~np.isnan(y)),
        Marks("Signal, high", "up", high),
        Marks("Signal, low", "down", low),
    ]
    if (between := outside & ~high & ~low).any():
        marks.append(Marks("Signal, between pieces", "diamond", between))
    bands = [
        Band(f"{percent(1 - level)} limits", np.full(len(y), lower), np.full(len(y), upper))
        for level, intervals in zip(levels, pieces, strict=True)
        for lower, upper in intervals
    ]
    title = _title(int(outside.sum()), len(values), float(levels[0]), region._valid)
    view = view_of(y, pieces[0].ravel().repeat(len(y)))
    name = str(space.columns[0]) if space.named else "Reading"
    x, x_label = time_axis(frame.index)
    return Timeline(x=x, x_label=x_label, y=y, y_label=name, title=title, view=view, marks=marks, bands=bands)


def _title(signals: int, n: int, alpha: float, valid: bool = True) -> str:
    expected = (
        f"in control, at most {alpha * n:,.6g} would on average"
        if valid
        else "these limits have no guarantee"
    )
    return f"{signals:,} of {n:,} signal; {expected}"
