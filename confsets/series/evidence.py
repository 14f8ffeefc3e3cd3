"""The martingales of a drift check: on whole rows, and on each column's ranks, overall and in each class.

A cell's rank among the earlier cells of its column needs no pilot, so these see a change from the first row.
Dependent columns share no filtration, and the mean of their martingales would be no martingale. So each gets
a share of alpha: they start at weights that sum to one, and the evidence is the largest of them.

A "term" is an encoded column, or, after the last of those, a class's indicator.
"""

from dataclasses import dataclass, replace

import numpy as np

from confsets.conformal.martingale import DIRECTIONS, Watch, watch
from confsets.conformal.rank import p_values
from confsets.conformal.running import running_counts
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.labels.state import StreamState
from confsets.series import frozen
from confsets.series.extremes import Extremes


@saved("drift_alarm")
@dataclass(frozen=True)
class Alarm:
    """The row of the first alarm, from 0, and what was then known of the change."""

    row: int
    change: int | None
    # The term that moved, and how.
    term: int | None = None
    direction: str | None = None
    # The class within which it moved, if not over all rows.
    group: int | None = None
    # Whether only a few of its cells did.
    rare: bool = False


@saved("drift_evidence")
@dataclass(frozen=True, eq=False)
class Evidence:
    whole_rows: Watch
    # Over all rows; then, if there are labels, within each class.
    columns: tuple[Watch, ...]
    # None for a check that was begun before there were such bets, and so has no alpha left for them.
    extremes: Extremes | None
    alarm: Alarm | None

    @classmethod
    def start(cls, rows: StreamState) -> "Evidence":
        terms = len(_weights(rows)[1])
        extremes = Extremes.start(np.full(terms, frozen.EXTREME_SHARE / terms))
        return replace(cls.without_extremes(rows, 1 - frozen.EXTREME_SHARE), extremes=extremes)

    @classmethod
    def without_extremes(cls, rows: StreamState, wealth: float) -> "Evidence":
        whole_rows, *columns = (Watch.start(wealth * weights) for weights in _weights(rows))
        return cls(whole_rows=whole_rows, columns=tuple(columns), extremes=None, alarm=None)

    def after(self, rows: StreamState, p: Floats, tau: Floats, level: float) -> tuple[Floats, "Evidence"]:
        """The evidence after each of the last of `rows`, which have these p-values and smoothing draws."""
        first = rows.n - len(p)
        largest, evidence = self._bet(rows, p, tau, first)
        if self.alarm is None and (largest >= level).any():
            # What is known at the alarm must not depend on how many more rows came in the same call.
            count = int((largest >= level).argmax()) + 1
            _, at_alarm = self._bet(rows, p[:count], tau[:count], first)
            evidence = replace(evidence, alarm=at_alarm._diagnosis(rows, first + count))
        return largest, evidence

    def _bet(self, rows: StreamState, p: Floats, tau: Floats, first: int) -> tuple[Floats, "Evidence"]:
        """The largest martingale after each row from `first` on, and the evidence after them all."""
        on_rows = watch(p, self.whole_rows)
        largest = on_rows.martingale
        extremes = self.extremes
        columns = []
        with progress_bar(sum(len(held.reserve) for held in self.columns), "column") as advance:
            for at, held in enumerate(self.columns):
                members = _members(rows, _class_of(at), first + len(p))
                earlier = int(members.searchsorted(first))
                steps = members[earlier:] - first
                totals = np.arange(earlier, len(members)) + 1
                ranks = np.empty((len(steps), len(held.reserve)))
                for term in range(ranks.shape[1] if len(steps) else 0):
                    # Only exact ties: a band of them is not transitive, and the ranks would not be uniform.
                    counts = running_counts(_cells(rows, members, term), earlier, tolerance=0.0)
                    ranks[:, term] = p_values(*counts, totals, tau[steps])
                    advance(1)
                on_columns = watch(ranks, held)
                columns.append(on_columns.watch)
                # Between a class's rows, its martingales stand still.
                standing = np.append(held.martingale.max(), on_columns.martingale.max(axis=1))
                largest = np.maximum(largest, standing[steps.searchsorted(np.arange(len(p)), "right")])
                if extremes is not None and _class_of(at) is None:
                    on_extremes, extremes = extremes.after(ranks)
                    largest = np.maximum(largest, on_extremes)
        return largest, replace(self, whole_rows=on_rows.watch, columns=tuple(columns), extremes=extremes)

    def _diagnosis(self, rows: StreamState, n: int) -> Alarm:
        """The alarm at the n-th row, which this evidence has just seen."""
        at = int(np.argmax([held.martingale.max() for held in self.columns]))
        held = self.columns[at]
        term = int(held.martingale.argmax())
        growth = held.martingale[term] / _weights(rows)[1 + at][term]
        rare_growth = 0.0
        if self.extremes is not None:
            growth /= 1 - frozen.EXTREME_SHARE
            rare_growth = self.extremes.martingale.max() * len(self.extremes.reserve) / frozen.EXTREME_SHARE
        if growth >= max(frozen.STRONG_GROWTH, rare_growth):
            return _column_alarm(rows, n, term, _class_of(at), DIRECTIONS[held.leading[term]])
        if self.extremes is not None and rare_growth >= frozen.STRONG_GROWTH:
            term = int(self.extremes.martingale.argmax())
            return _rare_alarm(rows, n, term, *self.extremes.leading(term))
        return _whole_row_alarm(rows, n, self.whole_rows)


def _column_alarm(rows: StreamState, n: int, term: int, group: int | None, direction: str) -> Alarm:
    """The change is the split of the term's cells that has the largest rank statistic in that direction."""
    members = _members(rows, group, n)
    cells = _cells(rows, members, term)
    is_spread = direction in ("wider", "narrower")
    rises = _rises(cells, power=2 if is_spread else 1)
    if is_spread and len(np.unique(cells)) == 2:  # two values can only shift
        rises = _rises(cells, power=1)
        direction = "up" if rises.max() > -rises.min() else "down"
    change = int((rises if direction in ("up", "wider") else -rises).argmax()) + 1
    return Alarm(row=n - 1, change=int(members[change]), term=term, direction=direction, group=group)


def _rare_alarm(rows: StreamState, n: int, term: int, direction: str, count: int) -> Alarm:
    """The change is the likeliest start of a higher Poisson rate of the term's `count` most extreme cells."""
    from scipy.special import xlogy

    cells = _cells(rows, np.arange(n), term) * (1 if direction == "up" else -1)
    ordinary = np.sort(cells)[-min(count + 1, n)]
    starts = np.flatnonzero((cells > ordinary) | (cells == cells.max()))
    before = np.arange(len(starts))
    after = len(starts) - before
    likelihoods = xlogy(before, before / starts.clip(min=1)) + xlogy(after, after / (n - starts))
    change = int(starts[likelihoods.argmax()])
    return Alarm(row=n - 1, change=change, term=term, direction=direction, rare=True)


def _whole_row_alarm(rows: StreamState, n: int, whole_rows: Watch) -> Alarm:
    """Whole rows can raise the alarm within a few rows, before a column's martingale has grown."""
    from scipy.special import ndtri

    change = n - whole_rows.n + int(whole_rows.since[0, whole_rows.leading[0]])
    rises = np.array([_rises(cells, power=1)[change - 1] if change else 0 for cells in rows.X[:n].T])
    term = int(np.abs(rises).argmax())
    if abs(rises[term]) < -ndtri(frozen.NAMING_LEVEL / (2 * len(rises))):
        return Alarm(row=n - 1, change=change)
    return Alarm(row=n - 1, change=change, term=term, direction="up" if rises[term] > 0 else "down")


def _weights(rows: StreamState) -> list[Floats]:
    """Half on whole rows. The rest is on the columns: with labels, half overall and half within classes."""
    columns = rows.X.shape[1]
    classes = len(rows.classes)
    whole_rows = np.array([1 / 2])
    if classes == 1:
        return [whole_rows, np.full(columns, 1 / (2 * columns))]
    overall = np.full(columns + classes, 1 / (4 * (columns + classes)))
    within_a_class = np.full(columns, 1 / (4 * columns * classes))
    return [whole_rows, overall, *[within_a_class] * classes]


def _class_of(at: int) -> int | None:
    """The class that an entry of `Evidence.columns` is for; None for all rows."""
    return at - 1 if at else None


def _members(rows: StreamState, group: int | None, n: int) -> Ints:
    """Those of the first n rows that are in a class, or all of them."""
    return np.arange(n) if group is None else np.flatnonzero(rows.y[:n] == group)


def _cells(rows: StreamState, members: Ints, term: int) -> Floats:
    columns = rows.X.shape[1]
    return rows.X[members, term] if term < columns else (rows.y[members] == term - columns).astype(float)


def _rises(cells: Floats, power: int) -> Floats:
    """For a split after each cell but the last, the standardised two-sample rank statistic.

    Van der Waerden's normal scores measure a shift, and their squares (Klotz's) a change of spread.
    """
    from scipy.special import ndtri

    _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    n = len(cells)
    mid_ranks = counts.cumsum() - (counts - 1) / 2
    scores = ndtri(mid_ranks / (n + 1))[which] ** power
    before = np.arange(1, n)
    deviations = np.sqrt(before * (n - before) / n) * (scores.std() or 1)
    return -(scores - scores.mean()).cumsum()[:-1] / deviations
