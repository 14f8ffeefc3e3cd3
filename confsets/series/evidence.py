"""The martingales of a drift check: one on whole rows, and one on each column, overall and in each class.

A cell's rank among the earlier cells of its column needs no pilot, so these see a change from the first row.
Dependent columns share no filtration, and the mean of their martingales would be no martingale. So each gets
a share of alpha: they start at weights that sum to one, and the evidence is the largest of them.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.martingale import DIRECTIONS, Watch, watch
from confsets.conformal.rank import p_values
from confsets.conformal.running import running_counts
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.labels.state import StreamState

# A column is named once its martingale has grown this much: "strong" evidence on Jeffreys' scale.
_STRONG = 10
# Failing that, it is named if it shifted where whole rows did, at this level after Bonferroni's correction.
_CHANCE = 0.01


@saved("drift_alarm")
@dataclass(frozen=True)
class Alarm:
    """The row of the first alarm, from 0, and what was then known of the change."""

    row: int
    change: int | None
    # The encoded column that moved; after the last of those come the classes' shares.
    term: int | None = None
    direction: str | None = None
    # The class within which it moved, if not over all rows.
    group: int | None = None


@saved("drift_evidence")
@dataclass(frozen=True, eq=False)
class Evidence:
    whole_rows: Watch
    # Over all rows; then, if there are labels, within each class.
    columns: tuple[Watch, ...]
    alarm: Alarm | None

    @classmethod
    def start(cls, rows: StreamState, wealth: float = 1.0) -> "Evidence":
        whole_rows, *columns = (Watch.start(wealth * weights) for weights in _weights(rows))
        return cls(whole_rows, tuple(columns), None)

    def after(self, rows: StreamState, p: Floats, tau: Floats, level: float) -> tuple[Floats, "Evidence"]:
        """The evidence after each of the last of `rows`, which have these p-values and smoothing draws."""
        largest, evidence = self._bet(rows, p, tau, rows.n - len(p))
        if self.alarm is None and (largest >= level).any():
            # What is known at the alarm must not depend on how many more rows came in the same call.
            count = int((largest >= level).argmax()) + 1
            then = self._bet(rows, p[:count], tau[:count], rows.n - len(p))[1]
            alarm = then._diagnosis(rows, rows.n - len(p) + count)
            evidence = Evidence(evidence.whole_rows, evidence.columns, alarm)
        return largest, evidence

    def _bet(self, rows: StreamState, p: Floats, tau: Floats, first: int) -> tuple[Floats, "Evidence"]:
        largest, _, whole_rows = watch(p, self.whole_rows)
        columns = []
        with progress_bar(sum(len(held.reserve) for held in self.columns), "column") as advance:
            for group, held in enumerate(self.columns, -1):
                members = _members(rows, group, first + len(p))
                earlier = int(members.searchsorted(first))
                steps, total = members[earlier:] - first, np.arange(earlier, len(members)) + 1
                ranks = np.empty((len(steps), len(held.reserve)))
                for term in range(ranks.shape[1] if len(steps) else 0):
                    # Only exact ties: a band of them is not transitive, and the ranks would not be uniform.
                    counts = running_counts(_cells(rows, members, term), earlier, tolerance=0.0)
                    ranks[:, term] = p_values(*counts, total, tau[steps])
                    advance(1)
                martingales, _, after = watch(ranks, held)
                # Between a class's rows, its martingales stand still.
                standing = np.append(held.martingale.max(), martingales.max(axis=1))
                largest = np.maximum(largest, standing[steps.searchsorted(np.arange(len(p)), "right")])
                columns.append(after)
        return largest, Evidence(whole_rows, tuple(columns), self.alarm)

    def _diagnosis(self, rows: StreamState, n: int) -> Alarm:
        """The alarm at the n-th row, which this evidence has just seen."""
        at = int(np.argmax([held.martingale.max() for held in self.columns]))
        held, members = self.columns[at], _members(rows, at - 1, n)
        term = int(held.martingale.argmax())
        if held.martingale[term] < _STRONG * _weights(rows)[1 + at][term]:
            return self._whole_row_alarm(rows, n)
        cells, direction = _cells(rows, members, term), DIRECTIONS[held.leading[term]]
        if direction in ("up", "down") or len(np.unique(cells)) == 2:  # two values can only shift
            rises, words = _rises(cells, 1), ("down", "up")
            direction = direction if direction in words else words[int(rises.max() > -rises.min())]
        else:
            rises, words = _rises(cells, 2), ("narrower", "wider")
        change = int((rises if direction == words[1] else -rises).argmax()) + 1
        return Alarm(n - 1, int(members[change]), term, direction, at - 1 if at else None)

    def _whole_row_alarm(self, rows: StreamState, n: int) -> Alarm:
        """Whole rows can raise the alarm within a few rows, before a column's martingale has grown."""
        from scipy.special import ndtri

        whole, d = self.whole_rows, rows.X.shape[1]
        change = n - whole.n + int(whole.since[0, whole.leading[0]])
        rises = np.array([_rises(cells, 1)[change - 1] if change else 0 for cells in rows.X[:n].T])
        term = int(np.abs(rises).argmax())
        if abs(rises[term]) < -ndtri(_CHANCE / (2 * d)):
            return Alarm(n - 1, change)
        return Alarm(n - 1, change, term, "up" if rises[term] > 0 else "down")


def _weights(rows: StreamState) -> list[Floats]:
    """Half on whole rows. The rest is on the columns: with labels, half overall and half within classes."""
    d, k = rows.X.shape[1], len(rows.classes)
    if k == 1:
        return [np.array([1 / 2]), np.full(d, 1 / (2 * d))]
    return [np.array([1 / 2]), np.full(d + k, 1 / (4 * (d + k))), *[np.full(d, 1 / (4 * d * k))] * k]


def _members(rows: StreamState, group: int, n: int) -> Ints:
    """Those of the first n rows that are in a class; all of them for -1."""
    return np.arange(n) if group < 0 else np.flatnonzero(rows.y[:n] == group)


def _cells(rows: StreamState, members: Ints, term: int) -> Floats:
    d = rows.X.shape[1]
    return rows.X[members, term] if term < d else (rows.y[members] == term - d).astype(float)


def _rises(cells: Floats, power: int) -> Floats:
    """For a split after each cell but the last, the standardised two-sample rank statistic.

    Van der Waerden's normal scores measure a shift, and their squares (Klotz's) a change of spread.
    """
    from scipy.special import ndtri

    _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    n, before = len(cells), np.arange(1, len(cells))
    scores = ndtri((counts.cumsum() - (counts - 1) / 2) / (n + 1))[which] ** power
    deviations = np.sqrt(before * (n - before) / n) * (scores.std() or 1)
    return -(scores - scores.mean()).cumsum()[:-1] / deviations
