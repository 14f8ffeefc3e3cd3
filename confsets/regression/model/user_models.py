"""Users' own models, and covariates as those models expect them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.frames import as_frame, has_names, match_columns
from confsets.core.gaps import take_rows
from confsets.core.inputs import Table, position
from confsets.core.randomness import seeded_clone
from confsets.core.record import saved
from confsets.core.warnings import warn

BUILT_IN = ("auto", "lasso")
# Of a column of text, this many of the commonest values can shape a set.
_MOST_CATEGORIES = 30


def read_model(model: Any, fitted: Any, default: str, responses: int, seed: int) -> tuple[Any, Any]:
    """(model, fitted), of which one is None. A regressor becomes a private, seeded copy."""
    if fitted is not None:
        if not (isinstance(model, str) and model == default):
            raise ValueError("give model=, to be trained here, or fitted=, trained on other rows; not both")
        if isinstance(fitted, type) or not (callable(fitted) or hasattr(fitted, "predict")):
            raise ValueError(f"fitted must be a function of X, or a model with predict, not {fitted!r}")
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
    return type(model).__name__ if hasattr(model, "predict") else "function"


def prepares_its_input(model: Any, X: Any) -> bool:
    """Whether a model gets X as it is. Otherwise it gets finite numbers, with categories as 0/1 columns."""
    from sklearn.utils import get_tags

    if not hasattr(model, "get_params") or not _is_table(X):
        return True
    parts = [model, *model.get_params().values()]
    if any(hasattr(part, name) for part in parts for name in ("transformers", "categories")):
        return True
    frame = as_frame(X, "X")
    if any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes):
        return False
    if get_tags(model).input_tags.allow_nan or any(hasattr(part, "missing_values") for part in parts):
        return True
    clean = all(dtype.kind in "biuf" for dtype in frame.dtypes) and frame.notna().all(axis=None)
    return not clean and any(hasattr(part, "steps") for part in parts)


def two_dimensional(model: Any, X: Any, frame: pd.DataFrame) -> Any:
    """scikit-learn takes numbers as a table, so a vector becomes one column. Other models get X as it is."""
    numeric = frame.columns.size and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    if hasattr(model, "get_params") and numeric and (isinstance(X, list | tuple) or np.ndim(X) == 1):
        return frame if has_names(frame) else frame.to_numpy()
    return X


def train(model: Any, X: Any, y: Table, rows: Ints) -> Any:
    """A function or a regressor, trained on these rows."""
    from sklearn.base import clone

    known, values = take_rows(X, rows), y.values[rows]
    response: Any = values[:, 0] if values.shape[1] == 1 else values
    try:
        if hasattr(model, "fit"):
            return clone(model).fit(known, response)
        if isinstance(known, pd.DataFrame | pd.Series):
            response = pd.DataFrame(values, known.index, y.columns).squeeze(axis=1)
        trained = model(known, response)
    except ValueError as error:
        raise ValueError(
            f"model: {name_of(model)} failed, with {len(rows)} pilot rows to learn from: {error}"
        ) from error
    except TypeError as error:
        error.add_note("model= is called with X and y; a function of X alone goes in fitted=")
        raise
    if not (callable(trained) or hasattr(trained, "predict")):
        raise ValueError(f"model must return a function of X, or a model with predict, not {trained!r}")
    return trained


def predictions(model: Any, X: Any, n: int, y: Table, name: str) -> Floats:
    """(n, responses) finite numbers from a trained model. `name` is the argument that it came as."""
    d, who = len(y.columns), f"{name}: {name_of(model)}"
    if n == 0:
        return np.empty((0, d))
    try:
        found = getattr(model, "predict", model)(X)
        if y.named and isinstance(found, pd.DataFrame) and set(y.columns) <= set(found.columns):
            found = found[y.columns]
        values = np.array(found, dtype=float)
    except ValueError as error:
        raise ValueError(f"{who} failed to predict: {error}") from error
    if values.shape != (n, d) and not (values.ndim <= 1 and values.size == n * d and 1 in (n, d)):
        raise ValueError(f"{who} gave shape {values.shape} for {n} row(s) of {d} response(s)")
    bad = ~np.isfinite(values.reshape(n, d)).all(axis=1)
    if bad.any():
        raise ValueError(
            f"{who} predicted a missing or infinite value, for row {position(int(bad.argmax()))}"
        )
    return values.reshape(n, d)


def _is_table(X: Any) -> bool:
    """Sparse matrices and stacks of images are not, and only the model can read them."""
    return not hasattr(X, "toarray") and getattr(X, "ndim", 2) <= 2


def frame_of(X: Any, name: str) -> pd.DataFrame:
    return as_frame(X, name) if _is_table(X) else pd.DataFrame(index=pd.RangeIndex(X.shape[0]))


@saved("given_covariates")
@dataclass(frozen=True, eq=False)
class AsGiven:
    """Covariates that a user's model reads for itself. Scales and shapes make what they can of them."""

    # No rows, but the columns and their types.
    template: pd.DataFrame
    # "frame", "series", "array", "vector", another library's name, or "other".
    container: str
    # From the pilot: each numeric column's median, to fill gaps, and each other column's commonest values.
    medians: Floats | None = None
    categories: list[list[str]] | None = None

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
        return cls(frame.iloc[:0].reset_index(drop=True).copy(), container)

    @property
    def columns(self) -> pd.Index:
        return self.template.columns

    @property
    def named(self) -> bool:
        return has_names(self.template)

    def matched(self, new: Any, name: str) -> pd.DataFrame:
        if len(self.columns) == 0 or not _is_table(new):
            return frame_of(new, name)
        return match_columns(new, self.columns, self.named, name).set_axis(self.columns, axis=1)

    def for_model(self, new: Any, frame: pd.DataFrame) -> Any:
        """New rows in the columns and the container that X had."""
        import narwhals.stable.v2 as nw

        if self.container == "other" or not _is_table(new):
            return new
        if self.container in ("array", "vector"):
            cells = frame.to_numpy()
            return cells if self.container == "array" else cells[:, 0]
        if self.container not in ("frame", "series"):
            held = nw.from_native(new, pass_through=True, eager_only=True)
            if isinstance(held, nw.DataFrame) and str(held.implementation) == self.container:
                return held.select(self.columns.tolist()).to_native()
            return nw.from_dict(frame.to_dict("list"), backend=self.container).to_native()  # type: ignore
        frame = frame.copy(deep=False)
        for at, dtype in enumerate(self.template.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and frame.iloc[:, at].isin(dtype.categories).all():
                frame.isetitem(at, pd.Categorical(frame.iloc[:, at].astype(object), dtype=dtype))
        return frame if self.container == "frame" else frame.iloc[:, 0]

    def numbers(self, frame: pd.DataFrame) -> Floats:
        """The columns of numbers, with NaN for any cell that is not a finite one."""
        part = frame if self._numeric.all() else frame.iloc[:, self._numeric]
        if not all(dtype.kind in "biuf" for dtype in part.dtypes):
            part = part.apply(pd.to_numeric, errors="coerce")
        values = part.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def learnt(self, pilot: pd.DataFrame) -> "AsGiven":
        ordered = np.sort(self.numbers(pilot), axis=0)  # gaps come last
        middles = ((~np.isnan(ordered)).sum(axis=0) - 1) // 2
        medians = np.nan_to_num(ordered[middles, np.arange(len(middles))])
        counts = (column.value_counts() for column in self._texts(pilot))
        return replace(
            self,
            medians=medians,
            categories=[own.index[own > 1][:_MOST_CATEGORIES].tolist() for own in counts],
        )

    def features(self, frame: pd.DataFrame) -> Floats:
        """The numbers, how many were missing, and a 0/1 column for each common value of any other column."""
        if self.medians is None or self.categories is None:
            return np.empty((len(frame), 0))
        numbers = self.numbers(frame)
        gaps = np.isnan(numbers)
        marks = [
            pd.Index(known, dtype=object).get_indexer(column)[:, None] == np.arange(len(known))
            for column, known in zip(self._texts(frame), self.categories, strict=True)
        ]
        return np.column_stack([np.where(gaps, self.medians, numbers), gaps.sum(axis=1), *marks])

    def _texts(self, frame: pd.DataFrame) -> list[pd.Series]:
        return [frame.iloc[:, at].astype(str) for at in np.flatnonzero(~self._numeric).tolist()]

    @property
    def _numeric(self) -> Any:
        return np.array([dtype.kind in "biuf" for dtype in self.template.dtypes], bool)
