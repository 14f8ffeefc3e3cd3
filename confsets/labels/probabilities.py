"""Class probabilities as the score: given as the columns of X, or by a model trained on other rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.frames import as_frame, as_pandas, has_names, match_columns
from confsets.core.inputs import cell_error, no_rows, read_table
from confsets.core.record import saved
from confsets.core.snapshots import private_copy

# Probabilities summed in single precision pass 0 and 1 by about this much.
_ROUND_OFF = 1e-6


@saved("probabilities")
@dataclass(frozen=True)
class probabilities:
    """Minus the logarithm of a label's probability, which unlike 1 - p tells tiny probabilities apart.

    This orders labels as the least ambiguous classifier of Sadinle, Lei and Wasserman (2019) does.
    """

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def __repr__(self) -> str:
        return "the given probabilities"

    def table(self, X: Floats, classes: int) -> Floats:
        """A class with no column has probability 0."""
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(np.pad(X, ((0, 0), (0, classes - X.shape[1]))))


@saved("probability_columns")
@dataclass(frozen=True, eq=False)
class ProbabilityColumns:
    """How rows become numbers: a probability for each class, then the measurements that a model saw."""

    model: Any  # None when X holds the probabilities themselves
    outputs: pd.Index  # the columns of probabilities, in the order of the classes
    columns: pd.Index  # those of X
    named: bool
    numeric: tuple[int, ...]  # the positions in X of the measurements, which only tell novel rows

    @property
    def classes(self) -> int:
        return max(len(self.outputs), 2)

    @property
    def width(self) -> int:
        return self.classes + len(self.numeric)

    def encode(self, data: Any, name: str) -> tuple[Floats, pd.Index]:
        if self.model is None:
            chances = match_columns(data, self.outputs, self.named, name)
            return _checked(chances, name), chances.index
        if count_rows(data) == 0:
            return np.empty((0, self.width)), pd.RangeIndex(0)
        # A model that reads columns by position would take reordered ones in silence.
        table = as_pandas(data)
        ours = self.columns.tolist()
        names = table.index if isinstance(table, pd.Series) else getattr(table, "columns", None)
        if self.named and names is not None and set(ours) <= set(names):
            same = not isinstance(table, pd.Series) and list(names) == ours
            data = data if same else match_columns(table, self.columns, True, name)
        return self.beside(_predicted(self.model, data, name), data, name)

    def beside(self, chances: pd.DataFrame, data: Any, name: str) -> tuple[Floats, pd.Index]:
        """A model's probabilities for some rows, then those rows' measurements, NaN where there is none."""
        said = f"fitted's answer for {name}"
        chances = match_columns(chances, self.outputs, has_names(chances), said)
        rows = np.full((len(chances), self.width), np.nan)
        rows[:, : self.classes] = _checked(chances, said)
        frame = as_table(data, len(rows))
        if self.named and has_names(frame) and frame.columns.is_unique:
            frame = frame.reindex(columns=self.columns)
        if frame.shape[1] == len(self.columns):
            cells = frame.iloc[:, list(self.numeric)].apply(pd.to_numeric, errors="coerce")
            cells = cells.to_numpy(float, na_value=np.nan)
            rows[:, self.classes :] = np.where(np.isfinite(cells), cells, np.nan)
        return rows, frame.index


def measurements(encoding: Any, rows: Floats) -> Floats:
    """A view of the columns of some encoded rows by which novel ones are told: all but any probabilities."""
    return rows[:, encoding.classes :] if isinstance(encoding, ProbabilityColumns) else rows


def read_probabilities(
    X: Any, model: Any, known: pd.Index, name: str
) -> tuple[Floats, pd.Index, ProbabilityColumns, pd.Index]:
    """The first rows, their index, their encoding, and the class of each column, given the `known` labels."""
    if model is None:
        chances = as_frame(X, name)
        encoding = ProbabilityColumns(
            model=None, outputs=chances.columns, columns=chances.columns, named=has_names(chances), numeric=()
        )
        rows = _checked(chances, name)
        index = chances.index
    elif count_rows(X) == 0:  # only its answer says what columns a model gives
        raise no_rows(as_table(X, 0), name)
    else:
        chances = _predicted(model, X, name)
        frame = as_table(X, len(chances))
        numeric = tuple(at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf")
        encoding = ProbabilityColumns(
            model=private_copy(model),
            outputs=chances.columns,
            columns=frame.columns,
            named=has_names(frame),
            numeric=numeric,
        )
        rows, index = encoding.beside(chances, X, name)
    if not hasattr(model, "classes_"):
        return rows, index, encoding, _column_classes(chances, known, name if model is None else "fitted")
    classes = pd.Index(np.asarray(model.classes_).tolist())
    if len(classes) != encoding.classes:
        raise ValueError(f"fitted has {len(classes)} classes, but gave {chances.shape[1]} column(s) for them")
    return rows, index, encoding, classes


def _column_classes(chances: pd.DataFrame, known: pd.Index, name: str) -> pd.Index:
    """By name if the columns name each label once, and otherwise by position."""
    labels = known.tolist()
    width = max(chances.shape[1], 2)
    names = chances.columns.tolist() if has_names(chances) else []
    for holds in (_ends_with, _holds_words):
        found = [_label_named(column, labels, holds) for column in names]
        named = [label for label in found if label is not None]
        # "not_spam" alone holds a label too, so a single column must be no more than a probability of one.
        if len(names) == len(named) == 1 and len(labels) == 2 and _is_only(str(names[0]), str(named[0])):
            return known if named[0] == labels[1] else known[::-1]
        if len(names) > 1 and len(named) == len(set(named)) == len(labels):
            return pd.Index([column if c is None else c for column, c in zip(names, found, strict=True)])
    # Made-up names such as p_1, p_2 for the labels 0, 1 match only in part, and none exactly.
    absent = [label for label in labels if label not in found]
    if absent and len(names) > 1 and any(str(column) in map(str, labels) for column in names):
        raise ValueError(f"{name} has no column for the class {absent[0]!r}; its columns are {names}")
    if width != len(labels):
        raise ValueError(
            f"{name} gives probabilities for {width} classes, but the labels are {labels[:20]}; name the "
            "columns after their classes, or list the class of each column in classes="
        )
    return known


def _label_named(column: Any, labels: list[Any], holds: Callable[[str, str], bool]) -> Any:
    """The longest label that a column's name holds, so that "p_not_spam" is not read as "spam"."""
    matches = [label for label in labels if holds(str(column), str(label))]
    return column if column in labels else max(matches, key=lambda label: len(str(label)), default=None)


def _ends_with(column: str, label: str) -> bool:
    """Letter for letter, which tells "p_-1" from "p_1" and "p_A" from "p_a"."""
    return re.fullmatch(rf"(.*[_. ])?{re.escape(label)}", column) is not None


def _holds_words(column: str, label: str) -> bool:
    """Whatever the case and punctuation, as "P(Very Good)" and "very.good_prob" hold "Very good"."""
    return bool(words := " ".join(_words(label))) and f" {words} " in f" {' '.join(_words(column))} "


def _is_only(column: str, label: str) -> bool:
    return set(_words(column)) <= {*_words(label), "p", "pr", "prob", "proba", "probability", "pred"}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _predicted(model: Any, X: Any, name: str) -> pd.DataFrame:
    if hasattr(model, "predict_proba"):
        answer = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        from scipy.special import expit, softmax

        margins = np.asarray(model.decision_function(X), dtype=float)
        answer = expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)
    elif callable(model) and not hasattr(model, "predict"):
        answer = model(X)
    elif hasattr(model, "predict"):  # as statsmodels' and Keras' classifiers give their probabilities
        answer = model.predict(X)
    else:
        raise ValueError(f"fitted must be a trained classifier or a function of X, not {model!r}")
    chances = as_frame(answer, "fitted's answer")
    if (rows := count_rows(X)) not in (None, len(chances)):
        raise ValueError(f"fitted gave {len(chances)} row(s) of probabilities for the {rows} of {name}")
    return chances


def count_rows(X: Any) -> int | None:
    shape = getattr(X, "shape", (len(X),) if isinstance(X, list | tuple) else ())
    return shape[0] if shape and isinstance(shape[0], int) else None


def as_table(X: Any, rows: int) -> pd.DataFrame:
    """Models also take sparse matrices, images and ragged lists, in which there are no columns to compare."""
    try:
        frame = as_frame(as_pandas(X), "X").infer_objects()
    except ValueError:
        frame = pd.DataFrame()
    return frame if len(frame) == rows else pd.DataFrame(index=pd.RangeIndex(rows))


def _checked(chances: pd.DataFrame, name: str) -> Floats:
    """A single column is the probability of the second of two classes."""
    values = read_table(chances, name, allow_empty=True).values
    for row, column in np.argwhere((values < -_ROUND_OFF) | (values > 1 + _ROUND_OFF))[:1]:
        raise cell_error(name, chances, column, row, f"holds {values[row, column]:g}, not a probability")
    values = values.clip(0, 1)
    return np.hstack([1 - values, values]) if values.shape[1] == 1 else values
