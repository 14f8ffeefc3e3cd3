"""Levels that follow a stream's own errors (Gibbs and Candes, 2021), and so bound them on any sequence.

After each label, level <- min(level + g (alpha - error), cap), with g = alpha / H. A level of 0 or less keeps
every label. So when a set errs, its level was positive, and the errors known by then were fewer than
alpha T + H. If at most D labels, its own included, arrive between a set's issue and its verdict,

    errors <= alpha T + H + D,   where H = max(10, 2 alpha D).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.martingale import Watch, watch
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.labels.frozen import ALARM, FEWEST_STEPS


@saved("stream_adapted")
@dataclass(frozen=True, eq=False)
class Adapted:
    """How each of a result's sets was issued."""

    level: Floats  # (levels, rows, groups)
    forgotten: Ints  # how many of the stream's first rows had been forgotten
    classical: Floats  # (rows, classes, 2): the classical p-values, without ties and with them
    tied: Bools  # (rows, classes): whether the label has heavy ties


@saved("stream_adaptation")
@dataclass(frozen=True, eq=False)
class Adaptation:
    """Where the levels stand. A group is a class under `by_class`, and otherwise all rows."""

    alpha: Floats  # (levels, groups)
    level: Floats  # likewise
    errors: Ints  # likewise
    followed: Ints  # (groups,): how many sets have moved the level
    delay: Ints  # (groups,): the largest D so far
    forgotten: int
    watch: Watch

    @classmethod
    def start(cls, alpha: Floats) -> "Adaptation":
        groups = alpha.shape[1]
        return cls(
            alpha=alpha,
            level=alpha,
            errors=np.zeros(alpha.shape, np.int64),
            followed=np.zeros(groups, np.int64),
            delay=np.ones(groups, np.int64),
            forgotten=0,
            watch=Watch.start(),
        )

    def with_groups(self, alpha: Floats) -> "Adaptation":
        """With more groups, each starting afresh."""
        fresh = Adaptation.start(alpha[:, self.alpha.shape[1] :])
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(fresh, name)], axis=-1)
            for name in ("alpha", "level", "errors", "followed", "delay")
        }
        return replace(self, **joined)

    @property
    def steps(self) -> Floats:
        """H. Feedback delayed by D swings ever wider once g D passes pi / 2, so g D is kept to a half."""
        return np.maximum(FEWEST_STEPS, 2 * self.alpha * self.delay)

    @property
    def slack(self) -> Floats:
        """How many more errors than alpha T there can be."""
        return self.steps + self.delay

    def in_use(self, rows: int) -> Floats:
        """(levels, rows, groups): the levels for rows whose labels are yet to come."""
        used = np.empty((len(self.level), rows, self.level.shape[1]))
        order = self._descending()
        used[order] = np.minimum.accumulate(self.level[order])[:, None]
        return used

    def kept(self, p: Floats, tied: Bools, used: Floats) -> Bools:
        """(levels, rows, classes): the sets at the levels `used`."""
        level = np.where(tied, np.minimum(used, self.alpha[:, None]), used)
        return (p > level) | (level <= 0)

    def following(self, groups: Ints, p: Floats, tied: Bools) -> tuple["Adaptation", Floats]:
        """After rows whose labels came at once and had the p-values `p`; and the levels of their sets."""
        used = np.empty((len(self.level), len(p), self.level.shape[1]))
        return self._moved(groups, p, tied, used, issued=False), used

    def following_late(
        self, groups: Ints, p: Floats, tied: Bools, used: Floats, then: "Adaptation"
    ) -> "Adaptation":
        """After rows whose sets were issued at the levels `used`, when matters stood as `then`."""
        waited = np.bincount(groups, minlength=len(self.followed))
        present = np.unique(groups)
        waited[present] += self.followed[present] - then.followed[present]
        slower = replace(self, delay=np.maximum(self.delay, waited))
        # The errors so far count as they would have with the smaller step.
        level = self.level + (self.level - self.alpha) * (self.steps / slower.steps - 1)
        return replace(slower, level=level)._moved(groups, p, tied, np.ascontiguousarray(used), issued=True)

    def watching(self, classical: Floats, taus: Floats) -> tuple["Adaptation", int, int]:
        """Bet against rows being exchangeable, given their own labels' classical p-values, until a change.

        Returns the adaptation, the rows watched, and how many of the latest came after the change, or 0.
        """
        watched = watch(classical[:, 0] + taus * (classical[:, 1] - classical[:, 0]), self.watch)
        alarms = np.flatnonzero(watched.martingale >= ALARM)
        if not len(alarms):
            return replace(self, watch=watched.watch), len(taus), 0
        rows = int(alarms[0]) + 1
        return self, rows, self.watch.n + rows - int(watched.since[rows - 1])

    def forgetting(self, rows: int) -> "Adaptation":
        return replace(self, forgotten=self.forgotten + rows, watch=Watch.start())

    def frame(self, classes: pd.Index) -> pd.DataFrame:
        levels, groups = self.alpha.shape
        n = np.where(self.followed > 0, self.followed, np.nan)
        columns: dict[str, Any] = {"alpha": self.alpha.ravel()}
        if groups > 1:
            columns["label"] = pd.Categorical.from_codes(np.tile(np.arange(groups), levels), classes)
        rates = {
            "error_rate": self.errors / n,
            "bound": np.minimum(self.alpha + self.slack / n, 1),
            "level": self.in_use(1),
        }
        columns["n"] = np.tile(self.followed, levels)
        return pd.DataFrame(columns | {name: values.ravel() for name, values in rates.items()})

    def _descending(self) -> Ints:
        return np.argsort(-self.alpha[:, 0])

    def _moved(self, groups: Ints, p: Floats, tied: Bools, used: Floats, issued: bool) -> "Adaptation":
        level = self.level.copy()
        errors = self.errors.copy()
        _move_levels(
            self.alpha,
            self.alpha / self.steps,
            self._descending(),
            groups,
            p,
            tied,
            issued,
            used,
            level,
            errors,
        )
        followed = self.followed + np.bincount(groups, minlength=len(self.followed))
        return replace(self, level=level, errors=errors, followed=followed)


@kernel()
def _move_levels(
    alpha: Floats,
    step: Floats,
    descending: Ints,
    groups: Ints,
    p: Floats,
    tied: Bools,
    issued: bool,
    used: Floats,
    level: Floats,
    errors: Ints,
) -> None:
    """Step `level` and `errors` through the rows, writing each row's levels to `used` unless `issued`."""
    for row in range(len(p)):
        if not issued:
            for group in range(alpha.shape[1]):
                # No level in use passes that of a larger alpha, so that the sets are nested.
                lowest = np.inf
                for at in descending:
                    lowest = min(lowest, level[at, group])
                    used[at, row, group] = lowest
        group = groups[row]
        for at in descending:
            target = alpha[at, group]
            applied = used[at, row, group]
            error = applied > 0 and p[row] <= (min(applied, target) if tied[row] else applied)
            # Without a cap, a level would climb on easy rows until it made errors of its own.
            cap = min(2 * target, (1 + target) / 2)
            level[at, group] = min(level[at, group] + step[at, group] * (target - error), cap)
            errors[at, group] += error
