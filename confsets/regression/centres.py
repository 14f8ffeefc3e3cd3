"""How rows of covariates are read, and what predicts their responses."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding
from confsets.core.frames import match_columns
from confsets.core.inputs import Table, cell_error, numeric_column
from confsets.core.record import saved
from confsets.regression.model import user_models
from confsets.regression.model.user_models import AsGiven


@dataclass(frozen=True, eq=False)
class Inputs:
    """Some rows, ready for a model."""

    # Finite numbers, for a spread, a shape or the unsplit models.
    features: Floats
    # What the model of the centre gets.
    given: Any
    # What multiplies its predictions.
    exposures: Floats


@saved("regression_centre")
@dataclass(frozen=True, eq=False)
class Centre:
    """The model is built in, a user's, a constant, or none of those if each candidate has its own."""

    covariates: Encoding | AsGiven
    # No rows, but the responses' columns.
    y: Table
    # One for each response.
    built_in: list[Any] = field(default_factory=list)
    # A user's model; under CV+, a list of one for each fold.
    trained: Any = None
    # The argument that `trained` came from, for messages.
    source: str = "model"
    predicts_quantiles: bool = False
    constant: Floats | None = None
    # From what the built-in models predict to the responses.
    unshear: Floats = field(default_factory=lambda: np.ones((1, 1)))
    # The position of the column that `exposure=` names.
    exposure: int | None = None
    # If `by=` is no column of X, the groups, which the encoding has as its last column.
    added_groups: pd.Index | None = None

    @property
    def columns(self) -> pd.Index:
        """Those of X."""
        return self.covariates.columns if self.added_groups is None else self.covariates.columns[:-1]

    @property
    def name(self) -> str:
        if self.constant is not None:
            return "mean"
        if self.trained is not None:
            return user_models.name_of(self.trained[0] if isinstance(self.trained, list) else self.trained)
        if not self.built_in:
            return "Gaussian processes"
        names = [model.name for model in self.built_in]
        most_flexible = [name for name in names if name == "boosted trees"] + [
            name for name in names if name != "lasso"
        ]
        return most_flexible[0] if most_flexible else "lasso"

    def matched(self, X: Any, name: str) -> pd.DataFrame:
        """New rows in the columns of the data."""
        if isinstance(self.covariates, AsGiven):
            return self.covariates.matched(X, name)
        return match_columns(X, self.columns, self.covariates.named, name)

    def read(self, X: Any, frame: pd.DataFrame, group: Ints, name: str) -> Inputs:
        """`frame` is X, matched."""
        if isinstance(self.covariates, AsGiven):
            given = self.covariates.for_model(X, frame)
            return Inputs(
                features=self.covariates.features(frame), given=given, exposures=np.ones(len(frame))
            )
        encodable = for_encoding(frame, self.columns, self.exposure, self.added_groups, group)
        return self.of_encoded(self.covariates.encode(encodable, name)[0], frame, name)

    def of_encoded(self, encoded: Floats, frame: pd.DataFrame, name: str) -> Inputs:
        if self.exposure is None:
            return Inputs(features=encoded, given=encoded, exposures=np.ones(len(frame)))
        exposures = numeric_column(frame, self.exposure, name)
        is_bad = ~((exposures > 0) & np.isfinite(exposures))
        if is_bad.any():
            row = int(is_bad.argmax())
            problem = f"is {exposures[row]:g}, but an exposure must be positive and finite"
            raise cell_error(name, frame, self.exposure, row, problem)
        return Inputs(
            features=np.column_stack([encoded, np.log(exposures)]), given=encoded, exposures=exposures
        )

    def predict(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The fields `centre` and `predictions` of `Rows`."""
        n = len(inputs.exposures)
        no_others = np.empty((n, 0))
        if self.built_in:
            each = np.column_stack([model.predict(inputs.given) for model in self.built_in])
            return each @ self.unshear * inputs.exposures[:, None], no_others
        if self.trained is None:
            return np.tile(np.zeros(1) if self.constant is None else self.constant, (n, 1)), no_others
        if isinstance(self.trained, list):
            by_fold = np.hstack([self.predictions_of(model, inputs.given, n) for model in self.trained])
            return by_fold.mean(axis=1, keepdims=True), by_fold
        return self.parted(self.predictions_of(self.trained, inputs.given, n))

    def parted(self, predictions: Floats) -> tuple[Floats, Floats]:
        """A user's model's predictions as `predict` gives them. Two quantiles that cross are put in order."""
        if not self.predicts_quantiles:
            return predictions, predictions[:, :0]
        return (predictions / 2).sum(axis=1, keepdims=True), np.sort(predictions, axis=1)

    def predictions_of(self, model: Any, given: Any, n: int) -> Floats:
        width = 2 if self.predicts_quantiles else len(self.y.columns)
        if n == 0:
            return np.empty((0, width))
        predictions = user_models.predictions(model, given, n, self.y, self.source)
        if predictions.shape[1] != width:
            raise ValueError(
                f"{self.source}: {user_models.name_of(model)} gave {predictions.shape[1]} column(s) of "
                f"predictions, where {width} are needed"
            )
        return predictions


def for_encoding(
    frame: pd.DataFrame, columns: pd.Index, exposure: int | None, groups: pd.Index | None, group: Ints
) -> pd.DataFrame:
    """The rows with any exposure hidden from the model, and any groups as a last column."""
    if exposure is None and groups is None:
        return frame
    frame = frame.set_axis(columns, axis=1)
    if exposure is not None:
        frame.isetitem(exposure, np.zeros(len(frame)))
    if groups is not None:
        is_numbered = isinstance(columns, pd.RangeIndex)
        label: Any = len(columns) if is_numbered else "group"
        while label in columns:
            label = f"{label}_"
        frame.insert(len(columns), label, pd.Categorical.from_codes(group, groups))
        if is_numbered:
            frame.columns = pd.RangeIndex(len(columns) + 1)
    return frame
