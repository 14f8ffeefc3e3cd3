"""Which rows each step learns from, takes its scales from, and is ranked among."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from confsets.conformal.rank import rows_needed
from confsets.conformal.scales import in_units, units_of
from confsets.core.arrays import Floats, Ints
from confsets.scores.labels.function import LabelFunction
from confsets.scores.labels.learner import LabelScore
from confsets.stream.options import Options
from confsets.stream.pilots import Pilot, pilot_sizes
from confsets.stream.state import StreamState


@dataclass(frozen=True)
class Plan:
    state: StreamState  # with the call's rows already in it, if they have labels
    options: Options
    X: Floats
    y: Ints | None

    @property
    def classes(self) -> int:
        return len(self.state.classes)

    @cached_property
    def history(self) -> Ints:
        """How many earlier rows each step has."""
        steps, n = len(self.X), self.state.n
        return np.full(steps, n) if self.y is None else np.arange(n - steps, n)

    @cached_property
    def pools(self) -> Ints:
        """The group of rows among which each label is ranked."""
        return np.arange(self.classes) * self.options.by_class

    @cached_property
    def groups(self) -> Ints:
        return self.state.y if self.options.by_class else np.zeros(self.state.n, dtype=np.int64)

    @cached_property
    def needed(self) -> list[int]:
        """How many earlier rows each group needs before the smallest alpha can exclude a label."""
        smallest = [min(levels) for levels in zip(*self.options.levels, strict=True)]
        return [rows_needed(level) for level in smallest[: self.pools[-1] + 1]]

    @cached_property
    def members(self) -> list[Ints]:
        if not self.options.by_class:
            return [np.arange(self.state.n)]
        return [np.flatnonzero(self.groups == group) for group in range(self.classes)]

    @cached_property
    def pilots(self) -> Ints:
        """(steps, groups): each step's pilot, or a row of AUGMENTED."""
        if not self.options.scaled or self.options.scale == "all":
            return np.zeros((len(self.X), len(self.members)), dtype=np.int64)
        return pilot_sizes(self.history, self.members, self.needed)

    def pilot_at(self, step: int) -> Pilot:
        return tuple(self.pilots[step].tolist())

    def pilot_rows(self, pilot: Pilot) -> Ints:
        return np.concatenate([rows[: max(size, 0)] for rows, size in zip(self.members, pilot, strict=True)])

    def features(self, score: LabelScore, rows: Floats, pilot: Pilot) -> Floats:
        """Rows in the columns and units that the score gets under this pilot."""
        if score.needs_scaling and self.options.scale == "all":
            whole = self.state.X if self.y is not None else np.vstack([self.state.X, self.X])
            columns, units = _scales(score, whole)
        elif any(pilot):
            key = pilot, isinstance(score, LabelFunction)
            if key not in self.state.units:
                self.state.units[key] = _scales(score, self.state.X.take(self.pilot_rows(pilot), axis=0))
            columns, units = self.state.units[key]
        else:
            return rows
        return in_units(rows.take(columns, axis=1), units)

    def epochs(self) -> Iterator[tuple[int, int, Pilot]]:
        """(start, stop, pilot) for each run of steps that share their scales."""
        changes = (self.pilots[1:] != self.pilots[:-1]).any(axis=1).nonzero()[0] + 1
        cuts = [0, *changes.tolist(), len(self.X)]
        return ((start, stop, self.pilot_at(start)) for start, stop in pairwise(cuts) if start < stop)

    def totals(self) -> Ints:
        """(steps, classes): how many rows each candidate is ranked among, itself included."""
        held = np.array([rows.searchsorted(self.history) for rows in self.members]).T
        return (held - np.maximum(self.pilots, 0) + 1)[:, self.pools]


def useful_columns(score: LabelScore, reference: Floats) -> Ints:
    """Those that vary in the reference, or else one. Any other, such as an unused category, would be 0."""
    if isinstance(score, LabelFunction):  # it may know its columns by position
        return np.arange(reference.shape[1])
    varying = np.flatnonzero((reference != reference[0]).any(axis=0))
    return varying if len(varying) else np.arange(1)


def _scales(score: LabelScore, reference: Floats) -> tuple[Ints, Floats]:
    columns = useful_columns(score, reference)
    return columns, units_of(reference.take(columns, axis=1))
