"""The learner of a score that cannot be updated, and so is refitted for each row and label."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.scores.labels import Change

# A bag's scores from its X and y. The dict is shared by the bags that differ only in the last row's label.
Table = Callable[[Floats, Ints, dict[Any, Any]], Floats]


class _Proposal(NamedTuple):
    changes: list[Change]
    X: Floats
    tables: list[Floats]


class RefittedLearner:
    """Its arrays are replaced, never changed, so copies share them."""

    def __init__(self, table: Table, X: Floats, y: Ints, classes: int) -> None:
        self._table, self._X, self._y, self._classes = table, X.copy(), y.copy(), classes

    @cached_property
    def scores(self) -> Floats:
        return self._table(self._X, self._y, {}) if len(self._y) else np.empty((0, self._classes))

    def propose(self, x: Floats) -> _Proposal:
        X, rows = np.concatenate([self._X, x[None]]), np.arange(len(self._y))
        shared: dict[Any, Any] = {}
        tables = [self._table(X, np.append(self._y, c), shared) for c in range(self._classes)]
        return _Proposal([Change(rows, table[:-1], table[-1]) for table in tables], X, tables)

    def add(self, proposal: Any, label: int) -> None:
        self._X, self._y, self.scores = proposal.X, np.append(self._y, label), proposal.tables[label]

    def copy(self) -> "RefittedLearner":
        return copy.copy(self)
