"""A scikit-learn outlier detector or density as a score for points."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.inputs import Table
from confsets.core.randomness import seeded_clone
from confsets.core.record import saved
from confsets.scores.points.user import UserFitted


@saved("detector")
@dataclass(frozen=True, eq=False, repr=False)
class _Detector:
    """Fits a clone to the pilot. It is fitted again when a result is opened, so its seeds are all set."""

    model: Any
    columns: pd.Index | None  # for a pipeline, which may pick its columns by name, or a frozen model

    def __repr__(self) -> str:
        return repr(self.model)

    def __call__(self, pilot: Floats) -> Callable[[Floats], Floats]:
        from sklearn.base import clone

        model = clone(self.model).fit(self._table(pilot), None)  # a frozen model insists on a y
        conformity = model.score_samples if hasattr(model, "score_samples") else model.decision_function
        return lambda points: -conformity(self._table(points))

    def _table(self, points: Floats) -> Any:
        return points if self.columns is None else pd.DataFrame(points, columns=self.columns)


def detector_score(model: Any, data: Table) -> UserFitted:
    """Minus the model's `score_samples`, or else its `decision_function`; both are lower for stranger."""
    from sklearn.base import is_classifier, is_regressor
    from sklearn.pipeline import Pipeline

    # A clone shares any frozen part with its owner, who may fit it again later.
    model = seeded_clone(deepcopy(model), 0)
    # LocalOutlierFactor scores new rows only if told to expect them.
    novelty = [name for name in model.get_params() if name.rpartition("__")[2] == "novelty"]
    if novelty:
        model.set_params(**dict.fromkeys(novelty, True))
    scores_rows = hasattr(model, "score_samples") or hasattr(model, "decision_function")
    if is_classifier(model) or is_regressor(model) or not scores_rows:
        raise ValueError(
            f"score: {type(model).__name__} is not an outlier detector, such as IsolationForest, or a density"
        )
    wants_names = isinstance(model, Pipeline) or hasattr(model, "feature_names_in_")
    columns = data.columns if data.named and wants_names else None
    return UserFitted(_Detector(model=model, columns=columns))
