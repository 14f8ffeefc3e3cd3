"""A user's function `f(X, y)` as a score for labelled rows, refitted on each augmented sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.scores.labels.learner import Learner, RefittedLearner


@saved("label_function")
@dataclass(frozen=True, repr=False)
class LabelFunction:
    function: Callable[..., Any]
    takes_labels: bool = True  # otherwise it is `f(points)`, and the rows are all of one class

    needs_scaling: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = None

    def __repr__(self) -> str:
        return str(getattr(self.function, "__name__", "function"))

    def table(self, X: Floats, y: Ints, classes: int) -> Floats:
        """The function's answer, checked."""
        answer = self.function(X.copy(), y.copy()) if self.takes_labels else self.function(X.copy())
        shape = (len(X), classes) if self.takes_labels else (len(X),)
        table = np.array(answer, dtype=float, order="C", ndmin=1)
        if table.shape != shape:
            wanted = "row and class" if self.takes_labels else "row"
            raise ValueError(
                f"score: the function must score each {wanted}: shape {shape}, not {table.shape}"
            )
        if np.isnan(table).any():
            raise ValueError(
                f"score: the function returned NaN on {len(X)} row(s); where it has no answer, as for a "
                "class with no other row, it may return inf"
            )
        return table.reshape(len(X), classes)

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> Learner:
        return RefittedLearner(lambda X, y, shared: self.table(X, y, classes), X, y, classes)
