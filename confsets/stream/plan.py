"""Which rows each step learns from, takes its scales from, and is ranked among."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.rank import rows_needed
from confsets.kernels.standardise import standardised
from confsets.scores.labels import LabelScore
from confsets.stream.options import Options
from confsets.stream.pilots import pilot_sizes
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
        return self.pools[self.state.y]

    @cached_property
    def needed(self) -> list[int]:
        """How many earlier rows each group needs before the smallest alpha can exclude a label."""
        smallest = [min(levels) for levels in zip(*self.options.levels, strict=True)]
        return [rows_needed(level) for level in smallest[: self.pools[-1] + 1]]

    @cached_property
    def pilots(self) -> Ints:
        """For each step: how many first rows give the scales, 0 if none do, or AUGMENTED."""
        if not self.options.scaled or self.options.scale == "all":
            return np.zeros(len(self.X), dtype=np.int64)
        return pilot_sizes(self.history, self.groups, self.needed)

    def features(self, score: LabelScore, rows: Floats, pilot: int) -> Floats:
        """Rows in the units that the score gets under this pilot."""
        if score.needs_scaling and self.options.scale == "all":
            return standardised(
                rows, self.state.X if self.y is not None else np.vstack([self.state.X, self.X])
            )
        return standardised(rows, self.state.X[:pilot]) if pilot else rows

    def epochs(self) -> Iterator[tuple[int, int, int]]:
        """(start, stop, pilot) for each run of steps that share their scales."""
        cuts = [0, *(np.flatnonzero(self.pilots[1:] != self.pilots[:-1]) + 1).tolist(), len(self.X)]
        return ((start, stop, int(self.pilots[start])) for start, stop in pairwise(cuts) if start < stop)

    def totals(self) -> Ints:
        """(steps, classes): how many rows each candidate is ranked among, itself included."""
        bounds = np.array([np.maximum(self.pilots, 0), self.history])
        if not self.options.by_class:
            return np.repeat((bounds[1] - bounds[0] + 1)[:, None], self.classes, axis=1)
        before = np.stack(
            [np.searchsorted(np.flatnonzero(self.groups == c), bounds) for c in self.pools], axis=2
        )
        return before[1] - before[0] + 1
