"""A user's function `f(X, y)` as a score for labelled rows, refitted on each augmented sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.scores.labels import Change, Learner


@saved("label_function")
@dataclass(frozen=True, repr=False)
class LabelFunction:
    function: Callable[[Floats, Ints], Any]

    needs_scaling: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = None

    def __repr__(self) -> str:
        return str(getattr(self.function, "__name__", "function"))

    def table(self, X: Floats, y: Ints, classes: int) -> Floats:
        """The function's answer, checked."""
        table = np.array(self.function(X.copy(), y.copy()), dtype=float, order="C")
        if table.shape != (len(X), classes):
            raise ValueError(
                "score: the function must return a row for each row and a column for each class, "
                f"{(len(X), classes)} here, not {table.shape}"
            )
        if np.isnan(table).any():
            raise ValueError(
                f"score: the function returned NaN on {len(X)} row(s); where it has no answer, as for a "
                "class with no other row, it may return inf"
            )
        return table

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> Learner:
        return _Refitted(self, X, y, classes)


class _Proposal(NamedTuple):
    changes: list[Change]
    X: Floats


@dataclass
class _Refitted:
    """Its arrays are replaced, never changed, so copies may share them."""

    score: LabelFunction
    X: Floats
    y: Ints
    classes: int

    @property
    def scores(self) -> Floats:
        return self.score.table(self.X, self.y, self.classes) if len(self.y) else np.empty((0, self.classes))

    def propose(self, x: Floats) -> _Proposal:
        X = np.vstack([self.X, x])
        tables = (self.score.table(X, np.append(self.y, c), self.classes) for c in range(self.classes))
        return _Proposal([Change(np.arange(len(self.y)), table[:-1], table[-1]) for table in tables], X)

    def add(self, proposal: Any, label: int) -> None:
        self.X, self.y = proposal.X, np.append(self.y, label)

    def copy(self) -> "_Refitted":
        return _Refitted(self.score, self.X, self.y, self.classes)
