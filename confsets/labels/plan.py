"""For one score: which rows each step learns from, takes its scales from, and is ranked among."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from confsets.conformal.units import in_units, standardised, units_of
from confsets.core.arrays import Floats, Ints
from confsets.labels.frozen import SCALING_ROWS
from confsets.labels.probabilities import ProbabilityColumns
from confsets.labels.settings import Options, groups_of_labels, works_in_epochs
from confsets.labels.state import Epoch, Pilot, StreamState, memo_of
from confsets.scores.labels.function import LabelFunction

# In place of a pilot's sizes: scales come from the augmented sample, and every row is ranked.
AUGMENTED = -1


class Stage(NamedTuple):
    """What a run of steps shares."""

    pilot: Pilot
    start: int  # the number of rows at which its epoch began; 0 for a score that has no epochs


@dataclass(frozen=True)
class Plan:
    """One call's steps, which are the rows of X.

    A group is the rows ranked together: a class, or all. The first rows of each group are its pilot: they
    fit the score or the scales, and are not ranked. An epoch is a run of steps between two such fits.
    """

    state: StreamState  # with the call's rows already in it, if they have labels
    options: Options
    score: Any
    X: Floats
    y: Ints | None
    fixed_pilot: bool = False  # a pilot that never moves makes the steps' p-values independent

    @property
    def learns(self) -> bool:
        """Whether each step's row joins the sample. If not, every step meets the same earlier rows."""
        return self.y is not None

    @property
    def classes(self) -> int:
        return len(self.state.classes)

    @property
    def seed(self) -> int | None:
        """The seed that the score depends on, so that a late `rng` refits only the scores that draw."""
        is_random = getattr(self.score, "is_random", works_in_epochs(self.score))
        return self.state.seed if is_random else None

    @property
    def scale(self) -> str | None:
        return self.options.scale if self.score.needs_scaling else None

    @cached_property
    def history(self) -> Ints:
        """How many earlier rows each step has."""
        steps = len(self.X)
        n = self.state.n
        return np.arange(n - steps, n) if self.learns else np.full(steps, n)

    @cached_property
    def label_groups(self) -> Ints:
        return groups_of_labels(self.classes, self.options.by_class)

    @cached_property
    def group_sizes(self) -> Ints:
        """(steps, groups): how many earlier rows each group has."""
        if not self.options.by_class:
            return self.history[:, None]
        counts = memo_of(self.state).counts
        if self.y is None:
            return np.broadcast_to(counts, (len(self.X), self.classes))
        return counts - np.cumsum(self.y[::-1, None] == np.arange(self.classes), axis=0)[::-1]

    @cached_property
    def members(self) -> list[Ints]:
        """The positions of each group's rows."""
        if not self.options.by_class:
            return [np.arange(self.state.n)]
        return [np.flatnonzero(self.state.y == group) for group in range(self.classes)]

    @cached_property
    def starts(self) -> Ints:
        """For each step, the number of rows at which its epoch began."""
        if not works_in_epochs(self.score):
            return np.zeros_like(self.history)
        starts = np.maximum(self.score.epoch_start(self.history), self.state.table_rows)
        if stored := self._stored_epoch:  # it lasts as long as it would today, or longer
            starts = np.where(self.history >= stored.start, np.maximum(starts, stored.start), starts)
        return starts

    @cached_property
    def pilots(self) -> Ints:
        """(steps, groups): each step's pilot, or a row of AUGMENTED."""
        if works_in_epochs(self.score) and len(self.X):
            starts, which = np.unique(self.starts, return_inverse=True)
            return np.array([self._epoch_pilot(start) for start in starts.tolist()])[which]
        if self.scale != "online":
            return np.zeros(self.group_sizes.shape, dtype=np.int64)
        if self.fixed_pilot:
            return np.where(self.history[:, None] < SCALING_ROWS, AUGMENTED, SCALING_ROWS)
        return _scale_pilots(self.history, self.members, self.options.needed)

    def stage_at(self, step: int) -> Stage:
        return Stage(pilot=tuple(self.pilots[step].tolist()), start=int(self.starts[step]))

    def stages(self) -> Iterator[tuple[int, int, Stage]]:
        """(start, stop, stage) for each run of steps that share one."""
        changes = (self.pilots[1:] != self.pilots[:-1]).any(axis=1) | (self.starts[1:] != self.starts[:-1])
        cuts = [0, *(np.flatnonzero(changes) + 1).tolist(), len(self.X)]
        return ((start, stop, self.stage_at(start)) for start, stop in pairwise(cuts) if start < stop)

    def pilot_rows(self, pilot: Pilot) -> Ints:
        """The positions of the first `pilot[g]` rows of each group g."""
        firsts = [rows[: max(size, 0)] for rows, size in zip(self.members, pilot, strict=True)]
        return np.concatenate(firsts)

    def ranked_groups(self, pilot: Pilot, stop: int) -> Ints:
        """The group of each of the first rows, or -1 if it is in the pilot."""
        groups = self.label_groups[self.state.y[:stop]]
        groups[self.pilot_rows(pilot)] = -1
        return groups

    def totals(self, pilots: Ints) -> Ints:
        """(steps, classes): how many rows each candidate is ranked among, itself included."""
        return (self.group_sizes - np.maximum(pilots, 0) + 1)[:, self.label_groups]

    def epoch(self, stage: Stage) -> Epoch:
        """The stage's fit: the one that the state holds, or else one made now."""
        if (stored := self._stored_epoch) and stored.start == stage.start:
            return stored
        key = stage, self.seed, self.options.needed
        return memo_of(self.state).recall(("epoch", self.score), key, partial(self._fit_epoch, stage))

    def features(self, rows: Floats, pilot: Pilot) -> Floats:
        """Rows in the columns and units that the score gets under this pilot."""
        state = self.state
        if isinstance(state.encoding, ProbabilityColumns):
            return rows[:, : state.encoding.classes]
        if self.scale is None:
            return rows
        if self.fixed_pilot:
            return _in_first_units(rows, state.X[:SCALING_ROWS])
        if self.scale == "all":
            columns, units = self._scales(state.X if self.learns else np.vstack([state.X, self.X]))
        else:
            columns, units = memo_of(state).recall(
                ("scales", self.score),
                pilot,
                lambda: self._scales(state.X.take(self.pilot_rows(pilot), axis=0)),
            )
        return in_units(rows.take(columns, axis=1), units)

    def useful_columns(self, reference: Floats) -> Ints:
        """Those that vary in the reference, or else one. Others, such as unused categories, would be 0."""
        if isinstance(self.score, LabelFunction):  # it may know its columns by position
            return np.arange(reference.shape[1])
        varying = np.flatnonzero((reference != reference[0]).any(axis=0))
        return varying if len(varying) else np.arange(1)

    def _scales(self, reference: Floats) -> tuple[Ints, Floats]:
        columns = self.useful_columns(reference)
        # Under "all", numeric columns keep the paper's plain standard deviations.
        resistant = self.scale != "all" or self.state.encoding.indicators[columns]
        return columns, units_of(reference.take(columns, axis=1), resistant)

    @cached_property
    def _stored_epoch(self) -> Epoch | None:
        key = self.score, self.seed, self.options.needed
        return next(
            (stored for stored in self.state.epochs if (stored.score, stored.seed, stored.needed) == key),
            None,
        )

    def _epoch_pilot(self, start: int) -> Pilot:
        if (stored := self._stored_epoch) and stored.start == start:
            return stored.pilot
        counts = np.array([rows.searchsorted(start) for rows in self.members])
        return tuple(int(size) for size in self.score.pilot_sizes(counts, np.array(self.options.needed)))

    def _fit_epoch(self, stage: Stage) -> Epoch:
        state = self.state
        rows = np.sort(self.pilot_rows(stage.pilot))
        fit = self.score.fit(state.X[rows], state.y[rows], self.classes, stage.start, state.seed)
        return Epoch(
            score=self.score,
            seed=self.seed,
            needed=self.options.needed,
            start=stage.start,
            pilot=stage.pilot,
            fit=fit,
        )


def plans_of(state: StreamState, options: Options, X: Floats, y: Ints | None) -> list[Plan]:
    return [Plan(state=state, options=options, score=score, X=X, y=y) for score in options.distinct_scores]


def next_plans(state: StreamState, options: Options) -> list[Plan]:
    """For the next row, whatever it is."""
    return plans_of(state, options, np.empty((1, state.X.shape[1])), y=None)


def joint_pilots(plans: list[Plan]) -> Ints:
    """(steps, groups): a row is ranked only if it is in no score's pilot."""
    return np.maximum(np.max([plan.pilots for plan in plans], axis=0), 0)


def ranked_rows(state: StreamState, options: Options) -> np.ndarray:
    """For each class, how many of the state's rows a new row is ranked among under that label, in effect."""
    plans = next_plans(state, options)
    if state.weighting is not None:
        return np.array([state.weighting.effective_rows(group) for group in plans[0].label_groups])
    return plans[0].totals(joint_pilots(plans))[0] - 1


def with_next_epochs(state: StreamState, options: Options) -> StreamState:
    """The state with what its next step needs fitted, so that a saved copy is not tuned again."""
    if state.weighting is not None:
        return state
    plans = next_plans(state, options)
    epochs = tuple(plan.epoch(plan.stage_at(0)) for plan in plans if works_in_epochs(plan.score))
    return state if epochs == state.epochs else state.changed(epochs=epochs)


def with_pilot_epochs(state: StreamState, options: Options, pilot: int) -> StreamState:
    """The state with a fit to all of its first rows, for when other rows than these will be ranked."""
    (plan,) = plans_of(state.first(pilot), options, state.X[:0], y=None)
    if not works_in_epochs(plan.score):
        return state
    stage = Stage(pilot=tuple(len(rows) for rows in plan.members), start=pilot)
    return state.changed(epochs=(plan.epoch(stage),))


def _scale_pilots(history: Ints, members: list[Ints], needed: tuple[int, ...]) -> Ints:
    """(steps, groups): the rows that give each step its column scales, so that scaling never looks ahead.

    They are the first rows, a power of two within a quarter of the earlier ones. A group of rows ranked
    together gives up fewer if it would be left without the number it needs, unless it lacks them anyway.
    """
    first = _power_of_two(history // 4)
    sizes = np.empty((len(history), len(members)), dtype=np.int64)
    for group, (rows, need) in enumerate(zip(members, needed, strict=True)):
        share = rows.searchsorted(first)
        spare = rows.searchsorted(history) - need
        sizes[:, group] = np.where((spare < 0) | (spare >= share), share, _power_of_two(spare))
    sizes[sizes.sum(axis=1) < SCALING_ROWS] = AUGMENTED
    return sizes


def _power_of_two(counts: Ints) -> Ints:
    """Rounded down, so that a pilot changes, and the score is refitted, only now and then."""
    return (1 << np.frexp(np.maximum(counts, 0))[1].astype(np.int64)) >> 1


def _in_first_units(rows: Floats, pilot: Floats) -> Floats:
    """A column that is constant in a fixed pilot cannot sit out for ever.

    Leaving that value counts for as much as it would have in the pilot, whatever the units.
    """
    is_constant = (pilot == pilot[0]).all(axis=0)
    side = (rows > pilot[0]).astype(float) - (rows < pilot[0])
    return standardised(rows, pilot, resistant=True) + np.sqrt(len(pilot)) * is_constant * side
