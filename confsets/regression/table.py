"""The data of a regression, read and checked, in the form that its model takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, read_sample, read_weights
from confsets.conformal.keys import Cells, cells_of
from confsets.core.arrays import Floats, Ints
from confsets.core.features import read_features
from confsets.core.frames import collected
from confsets.core.gaps import take_rows
from confsets.core.inputs import Table, column_keys, no_rows
from confsets.core.wording import some_names
from confsets.regression.centres import Centre, Inputs, for_encoding
from confsets.regression.model import user_models
from confsets.regression.model.user_models import AsGiven, blanked, common_values
from confsets.regression.plan import Request
from confsets.regression.response import as_positions, check_length, ordered_categories, read_responses
from confsets.regression.rows import Rows

# The rows on which a model shows whether it uses a column.
_PROBED_ROWS = 200
# Fewer whole numbers may well all differ without being identifiers.
_FEWEST_IDENTIFIERS = 20


@dataclass(frozen=True, eq=False)
class RegressionTable:
    """The complete rows."""

    # As it was given, and as a frame.
    X: Any
    frame: pd.DataFrame
    y: Table
    # The levels of an ordered response; `y` then has their positions.
    categories: pd.Index | None
    design: Design
    nan_policy: str

    @cached_property
    def cells(self) -> Cells:
        return cells_of(self.frame, self.y.values)

    @cached_property
    def group_codes(self) -> Ints:
        codes = self.design.group_codes
        return np.zeros(self.design.n, np.int64) if codes is None else codes

    @property
    def units(self) -> Ints:
        """Each row's subject, or its own number."""
        return self.design.subjects.codes if self.design.subjects else np.arange(self.design.n)

    def rows(self, at: Ints, features: Floats, centre: Floats, predictions: Floats) -> Rows:
        """Those at the positions `at`, as if they were new. The other arguments are for those rows only."""
        design = self.design
        is_shifted = design.density_ratio is not None and design.weights is not None
        weight = np.asarray(design.weights)[at] if is_shifted else np.ones(len(at))
        return Rows(
            features=features,
            centre=centre,
            predictions=predictions,
            group=self.group_codes[at],
            weight=weight,
        )


def read_regression_table(
    X: Any, y: Any, most_responses: int, *, by: Any, subjects: Any, weights: Any, nan_policy: str
) -> RegressionTable:
    """An ordered categorical is taken only where there may be just one response."""
    X = collected(X)
    sample = read_sample(
        X,
        "X",
        y=y,
        by=by,
        subjects=subjects,
        weights=weights,
        nan_policy=nan_policy,
        by_is_covariate=True,
        frame=user_models.frame_of(X, "X"),
    )
    if sample.design.n == 0:
        raise no_rows(sample.frame, "X")
    categories = ordered_categories(sample.y) if most_responses == 1 else None
    responses = sample.y if categories is None else as_positions(sample.y, categories, "y")
    return RegressionTable(
        X=sample.given,
        frame=sample.frame,
        y=read_responses(responses, "y", most_responses),
        categories=categories,
        design=sample.design,
        nan_policy=nan_policy,
    )


def read_covariates(table: RegressionTable, request: Request) -> tuple[Centre, Inputs]:
    """A centre that has no model yet, and every row as its model will get it."""
    y = table.y
    no_responses = replace(y, values=y.values[:0], index=pd.RangeIndex(0))
    if request.is_built_in:
        form = "encoded"
    else:
        form = "given" if request.fitted is not None else user_models.form_for(request.model, table.X)
    if form == "encoded":
        centre, inputs = _encoded(table, request, no_responses)
    else:
        model = request.model if request.fitted is None else request.fitted
        given = user_models.two_dimensional(model, table.X, table.frame)
        covariates = AsGiven.of(given, table.frame)
        if form == "encoded with gaps":
            covariates = AsGiven.of(given, _with_groups_as_categories(table))
            covariates = replace(covariates, container=form)
            given = covariates.for_model(given, table.frame)
        centre = Centre(covariates=covariates, y=no_responses)
        inputs = Inputs(
            features=np.empty((table.design.n, 0)), given=given, exposures=np.ones(table.design.n)
        )
    check_length(len(y.values), len(table.frame), "y", "X")
    return centre, inputs


def _with_groups_as_categories(table: RegressionTable) -> pd.DataFrame:
    """A column of groups may be text."""
    frame = table.frame.copy(deep=False)
    for column in table.design.groups.columns if table.design.groups else []:
        if column in frame.columns and frame[column].dtype.kind not in "biuf":
            frame[column] = frame[column].astype("category")
    return frame


def _encoded(table: RegressionTable, request: Request, no_responses: Table) -> tuple[Centre, Inputs]:
    if table.frame.columns.empty:
        read_features(table.X, "X")  # for its account of what is wrong
    groups = table.design.groups
    added_groups = groups.labels if groups and not groups.are_named_in(table.frame) else None
    exposure = _read_exposure(request.exposure, table.frame)
    frame = _with_groups_as_categories(table)
    frame = for_encoding(frame, frame.columns, exposure, added_groups, table.group_codes)
    encoded, _, encoding = read_features(frame, "X", compact=request.is_built_in)
    if any(encoding.ordered):  # a response need not move in equal steps from grade to grade
        encoding = replace(encoding, ordered=(False,) * len(encoding.ordered))
        encoded = encoding.encode(frame, "X")[0]
    centre = Centre(covariates=encoding, y=no_responses, exposure=exposure, added_groups=added_groups)
    return centre, centre.of_encoded(encoded, table.frame, "X")


def _read_exposure(exposure: Any, frame: pd.DataFrame) -> int | None:
    if exposure is None:
        return None
    names = column_keys(frame)
    if np.ndim(exposure) or names.count(exposure) != 1:
        raise ValueError(
            f"exposure must name one column of X, since new rows need one too; X has {some_names(names)}"
        )
    return names.index(exposure)


def ignored_identifiers(table: RegressionTable, centre: Centre, rows: Ints) -> list[int]:
    """The columns that look like identifiers in these rows, and that no function of the user's reads."""
    covariates = centre.covariates
    frame = table.frame.iloc[rows]
    if not isinstance(covariates, AsGiven) or covariates.container in ("other", "encoded with gaps"):
        return []
    named_groups = table.design.groups.columns if table.design.groups else []
    suspects = [
        at
        for at, (label, column) in enumerate(frame.items())
        if frame.shape[1] > 1 and label not in named_groups and _is_like_identifiers(column)
    ]
    probed = frame.iloc[:_PROBED_ROWS]
    models = centre.trained if isinstance(centre.trained, list) else [centre.trained]

    def answers(cells: pd.DataFrame) -> Floats:
        given = covariates.for_model(cells, cells)
        predictions = centre.predictions_of(models[0], given, len(cells))
        ratio = table.design.density_ratio
        return (
            predictions if ratio is None else np.append(predictions, read_weights(ratio, given, len(cells)))
        )

    return [at for at in suspects if _are_alike(answers, probed, blanked(probed, [at]))]


def _is_like_identifiers(column: pd.Series) -> bool:
    if column.dtype.kind in "iu":
        return len(column) >= _FEWEST_IDENTIFIERS and column.is_unique
    return column.dtype.kind not in "bf" and common_values(column).empty


def _are_alike(answers: Callable[[pd.DataFrame], Floats], first: pd.DataFrame, second: pd.DataFrame) -> bool:
    try:
        return np.array_equal(answers(first), answers(second))
    except Exception:  # whatever the user's model raises at a blank column, it reads that column
        return False


def some_inputs(inputs: Inputs, rows: Ints) -> Inputs:
    features = inputs.features[rows]
    given = features if inputs.given is inputs.features else take_rows(inputs.given, rows)
    return Inputs(features=features, given=given, exposures=inputs.exposures[rows])
