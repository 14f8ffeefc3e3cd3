"""Users' own models, and covariates as those models expect them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame, has_names, match_columns
from confsets.core.gaps import take_rows
from confsets.core.inputs import Table, position
from confsets.core.randomness import seeded_clone
from confsets.core.record import saved
from confsets.core.warnings import warn

BUILT_IN = ("auto", "lasso")
# Of a column of text, this many of the commonest values can shape a set. Each needs this many pilot rows,
# and this share of them, so that names and other identifiers are never kept.
_MOST_CATEGORIES = 30
_CATEGORY_ROWS = 3
_CATEGORY_SHARE = 0.005


def read_model(model: Any, fitted: Any, responses: int, seed: int) -> tuple[Any, Any]:
    """(model, fitted), of which one is None. A regressor becomes a private, seeded copy."""
    if fitted is not None:
        if not (isinstance(model, str) and model in BUILT_IN):
            raise ValueError("give model=, to be trained here, or fitted=, trained on other rows; not both")
        if isinstance(fitted, type) or not (callable(fitted) or hasattr(fitted, "predict")):
            given = "the predictions themselves" if pd.api.types.is_list_like(fitted) else repr(fitted)
            raise ValueError(f"fitted must be a function of X, or a model with predict, not {given}")
        return None, fitted
    if isinstance(model, str) and model in BUILT_IN:
        return model, None
    if callable(model) and not isinstance(model, type) and not hasattr(model, "predict"):
        return model, None
    from sklearn.base import BaseEstimator, is_regressor
    from sklearn.frozen import FrozenEstimator
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.utils import get_tags

    if isinstance(model, FrozenEstimator):
        return None, model
    if not (isinstance(model, BaseEstimator) and is_regressor(model)):
        raise ValueError(
            "model must be 'auto', 'lasso', a scikit-learn regressor such as Ridge(), or a function of X and "
            f"y that returns a function of X, not {model!r}; pass a model that is already trained as fitted="
        )
    if _is_trained(model):
        warn(
            f"model: this {type(model).__name__} is already fitted, but model= trains a copy afresh on these "
            "rows; if it was trained on other rows, pass it as fitted= to use it as it is"
        )
    alone = responses > 1 and not get_tags(model).target_tags.multi_output
    return seeded_clone(MultiOutputRegressor(model) if alone else model, seed), None


def _is_trained(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import get_tags
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return bool(get_tags(model).requires_fit)


def name_of(model: Any) -> str:
    if getattr(model, "__module__", None) == "R":  # such a function is named after the model behind it
        return str(model.__name__)
    return type(model).__name__ if hasattr(model, "predict") else "function"


def form_for(model: Any, X: Any) -> str:
    """How a model that is to be trained gets X.

    "given" is as the caller gave it. "encoded" is as finite numbers, with categories as 0/1 columns, and
    "encoded with gaps" the same with NaN for missing cells.
    """
    from sklearn.utils import get_tags

    if not hasattr(model, "get_params") or not is_table(X):
        return "given"
    parts = [model, *model.get_params().values()]
    if any(hasattr(part, name) for part in parts for name in ("transformers", "categories")):
        return "given"
    frame = as_frame(X, "X")
    takes_gaps = get_tags(model).input_tags.allow_nan or any(
        hasattr(part, "missing_values") for part in parts
    )
    if any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes):
        return "encoded with gaps" if takes_gaps else "encoded"
    is_clean = all(dtype.kind in "biuf" for dtype in frame.dtypes) and frame.notna().all(axis=None)
    is_pipeline = any(hasattr(part, "steps") for part in parts)
    return "given" if takes_gaps or (is_pipeline and not is_clean) else "encoded"


def two_dimensional(model: Any, X: Any, frame: pd.DataFrame) -> Any:
    """scikit-learn takes numbers as a table, so a vector becomes one column. Other models get X as it is."""
    numeric = frame.columns.size and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    if hasattr(model, "get_params") and numeric and (isinstance(X, list | tuple) or np.ndim(X) == 1):
        return frame if has_names(frame) else frame.to_numpy()
    return X


def train(model: Any, X: Any, y: Table, rows: Ints) -> Any:
    """A function or a regressor, trained on these rows."""
    from sklearn.base import clone

    known = take_rows(X, rows)
    values = y.values[rows]
    response: Any = values[:, 0] if values.shape[1] == 1 else values
    try:
        if hasattr(model, "fit"):
            return clone(model).fit(known, response)
        if isinstance(known, pd.DataFrame | pd.Series):
            response = pd.DataFrame(values, known.index, y.columns).squeeze(axis=1)
        trained = model(known, response)
    except ValueError as error:
        raise ValueError(
            f"model: {name_of(model)} failed, with {len(rows)} rows to learn from: {error}"
        ) from error
    except TypeError as error:
        error.add_note("model= is called with X and y; a function of X alone goes in fitted=")
        raise
    if not (callable(trained) or hasattr(trained, "predict")):
        raise ValueError(f"model must return a function of X, or a model with predict, not {trained!r}")
    return trained


def predictions(model: Any, X: Any, n: int, y: Table, name: str) -> Floats:
    """Finite numbers from a trained model: a column for each response, or two quantiles of the only one.

    `name` is the argument that the model came as.
    """
    d = len(y.columns)
    who = f"{name}: {name_of(model)}"
    try:
        found = getattr(model, "predict", model)(X)
        if y.named and isinstance(found, pd.DataFrame) and set(y.columns) <= set(found.columns):
            found = found[y.columns]
        values = np.array(found, dtype=float)
    except ValueError as error:
        raise ValueError(f"{who} failed to predict: {error}") from error
    if d == 1 and isinstance(found, tuple) and values.shape == (2, n):
        values = values.T
    if values.ndim <= 1 and (n == 1 or values.size == n):
        values = values.reshape(n, -1)
    if values.shape != (n, d) and not (d == 1 and values.shape == (n, 2)):
        others = "; give one prediction for each row, or two columns of a lower and an upper quantile"
        raise ValueError(
            f"{who} gave shape {values.shape} for {n} row(s) of {d} response(s){others * (d == 1)}"
        )
    bad = ~np.isfinite(values).all(axis=1)
    if bad.any():
        raise ValueError(
            f"{who} predicted a missing or infinite value, for row {position(int(bad.argmax()))}"
        )
    return values


def is_table(X: Any) -> bool:
    """Sparse matrices and stacks of images are not, and only the model can read them."""
    return not hasattr(X, "toarray") and getattr(X, "ndim", 2) <= 2


def frame_of(X: Any, name: str) -> pd.DataFrame:
    return as_frame(X, name) if is_table(X) else pd.DataFrame(index=pd.RangeIndex(X.shape[0]))


def numbers_of(frame: pd.DataFrame, columns: Ints) -> Floats:
    """These columns as floats, with NaN for any cell that is not a finite number."""
    part = frame if len(columns) == frame.shape[1] else frame.take(columns, axis=1)
    values = part.to_numpy()
    if values.dtype.kind not in "biuf":
        if not all(dtype.kind in "biuf" for dtype in part.dtypes):
            part = part.apply(pd.to_numeric, errors="coerce")
        values = part.to_numpy(float, na_value=np.nan)
    values = values.astype(float, copy=False)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def common_values(column: pd.Series) -> pd.Index:
    """The commonest values of a column that is not of numbers. Ties go by text, never by position."""
    try:
        counts = column.value_counts()
    except TypeError:  # cells such as lists
        return pd.Index([], dtype=object)
    counts = counts[counts >= max(_CATEGORY_ROWS, _CATEGORY_SHARE * len(column))]
    values = pd.Index(counts.index.tolist(), dtype=object, tupleize_cols=False)
    return values[np.lexsort((values.astype(str), -counts.to_numpy()))[:_MOST_CATEGORIES]]


def blanked(frame: pd.DataFrame, columns: Any) -> pd.DataFrame:
    """The frame with these columns emptied: whole numbers become 0, and anything else is missing."""
    frame = frame.copy(deep=False)
    for at in columns:
        is_number = frame.dtypes.iloc[at].kind in "iu"
        frame.isetitem(at, np.zeros(len(frame), np.int64) if is_number else np.full(len(frame), None))
    return frame


@saved("given_covariates")
@dataclass(frozen=True, eq=False)
class AsGiven:
    """Covariates that a user's model reads for itself. Scales and shapes make what they can of them."""

    # No rows, but the columns and their types.
    template: pd.DataFrame
    # "frame", "series", "array", "vector", "encoded with gaps", another library's name, or "other".
    container: str
    # From the pilot: each numeric column's median, to fill gaps, and each other column's commonest values.
    medians: Floats | None = None
    categories: list[Any] | None = None
    # The positions of identifiers that the model does not use. Nothing is kept of them.
    ignored: tuple[int, ...] = ()
    # Version 2 matched categories by their text, and its records go on doing so.
    matches_text: bool = False

    @classmethod
    def of(cls, X: Any, frame: pd.DataFrame) -> "AsGiven":
        import narwhals.stable.v2 as nw

        container = "other"
        if isinstance(X, pd.DataFrame | pd.Series):
            container = "frame" if X.ndim == 2 else "series"
        elif isinstance(X, np.ndarray) and X.ndim <= 2:
            container = "array" if X.ndim == 2 else "vector"
        elif isinstance(held := nw.from_native(X, pass_through=True, eager_only=True), nw.DataFrame):
            container = str(held.implementation)
        template = frame.iloc[:0].reset_index(drop=True).copy()
        template.attrs = {}
        return cls(template=template, container=container)

    @property
    def columns(self) -> pd.Index:
        return self.template.columns

    @property
    def named(self) -> bool:
        return has_names(self.template)

    def ignoring(self, columns: list[int]) -> "AsGiven":
        return replace(self, template=blanked(self.template, columns), ignored=tuple(columns))

    def matched(self, new: Any, name: str) -> pd.DataFrame:
        if len(self.columns) == 0 or not is_table(new):
            return frame_of(new, name)
        frame = match_columns(new, self.columns, self.named, name)
        return frame if frame.columns.equals(self.columns) else frame.set_axis(self.columns, axis=1)

    def for_model(self, new: Any, frame: pd.DataFrame) -> Any:
        """New rows in the columns and the container that X had."""
        import narwhals.stable.v2 as nw

        if self.container == "other" or not is_table(new):
            return new
        if self.container in ("array", "vector"):
            cells = frame.to_numpy()
            return cells if self.container == "array" else cells[:, 0]
        if self.container == "encoded with gaps":
            return self._encoded(frame)
        if self.container in ("frame", "series"):
            frame = self._with_categories(frame)
            return frame if self.container == "frame" else frame.iloc[:, 0]
        held = nw.from_native(new, pass_through=True, eager_only=True)
        if isinstance(held, nw.DataFrame) and str(held.implementation) == self.container:
            return held.select(self.columns.tolist()).to_native()
        return nw.from_dict(frame.to_dict("list"), backend=self.container).to_native()  # type: ignore

    def like(self, new: Any, frame: pd.DataFrame) -> Any:
        """Rows that were made from `new`, as a caller might have given them."""
        if self.container != "other":
            return frame
        cells = frame.to_numpy()
        return (cells[:, 0] if np.ndim(new) == 1 and cells.shape[1] == 1 else cells).tolist()

    def learnt(self, pilot: pd.DataFrame) -> "AsGiven":
        ordered = np.sort(numbers_of(pilot, self._numeric), axis=0)  # gaps come last
        middles = ((~np.isnan(ordered)).sum(axis=0) - 1) // 2
        medians = np.nan_to_num(ordered[middles, np.arange(len(middles))])
        categories = [common_values(pilot.iloc[:, at]) for at in self._others]
        return replace(self, medians=medians, categories=categories)

    def features(self, frame: pd.DataFrame) -> Floats:
        """The numbers, how many were missing, and a 0/1 column for each common value of any other column."""
        if self.medians is None or self.categories is None:
            return np.empty((len(frame), 0))
        numbers = numbers_of(frame, self._numeric)
        gaps = np.isnan(numbers)
        marks = [
            self._codes(frame.iloc[:, at], known)[:, None] == np.arange(len(known))
            for at, known in zip(self._others, self.categories, strict=True)
            if len(known)
        ]
        return np.column_stack([np.where(gaps, self.medians, numbers), gaps.sum(axis=1), *marks])

    def _codes(self, column: pd.Series, known: Any) -> Ints:
        if self.matches_text:
            return pd.Index(known, dtype=object).get_indexer(column.astype(str))
        return codes_of(column.array, known)

    def _with_categories(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each categorical with the data's own categories, matched by value, and then any others."""
        for at, dtype in self._categoricals.items():
            cells = frame.iloc[:, at].array
            if isinstance(cells, pd.Categorical) and cells.categories.identical(dtype.categories):
                continue
            known = dtype.categories
            strays = cells[(codes_of(cells, known) < 0) & ~pd.isna(cells)]
            if len(strays):
                known = pd.Index([*known.tolist(), *dict.fromkeys(strays.tolist())])
            frame = frame.copy(deep=False)
            frame.isetitem(at, pd.Categorical.from_codes(codes_of(cells, known), known, dtype.ordered))
        return frame

    def _encoded(self, frame: pd.DataFrame) -> Floats:
        """Each categorical as a 0/1 column for each category, all of them NaN where it is missing."""
        parts = []
        for at, (label, column) in enumerate(frame.items()):
            if at in self._categoricals:
                known = self._categoricals[at].categories
                marks = codes_of(column.array, known)[:, None] == np.arange(len(known))
                parts.append(np.where(column.isna().to_numpy()[:, None], np.nan, marks))
                continue
            try:
                parts.append(column.to_numpy(float, na_value=np.nan))
            except (TypeError, ValueError):
                raise ValueError(f"column {label!r} must hold numbers, or be a categorical") from None
        return np.column_stack(parts)

    @cached_property
    def _categoricals(self) -> dict[int, Any]:
        dtypes = enumerate(self.template.dtypes)
        return {at: dtype for at, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}

    @cached_property
    def _numeric(self) -> Ints:
        kinds = enumerate(dtype.kind for dtype in self.template.dtypes)
        return np.array([at for at, kind in kinds if kind in "biuf" and at not in self.ignored], np.int64)

    @cached_property
    def _others(self) -> list[int]:
        return [at for at, dtype in enumerate(self.template.dtypes) if dtype.kind not in "biuf"]
