"""The groups of `by=`, and the columns or vectors that name groups and subjects."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Ints
from confsets.core.classes import classes_of, codes_of, read_labels
from confsets.core.frames import as_frame, as_pandas
from confsets.core.inputs import check_paired
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import some_names


def is_column_name(key: Any) -> bool:
    return isinstance(key, str | Integral)


def named_columns(key: Any, frame: pd.DataFrame) -> list[Any]:
    """The columns that `by=` or `subjects=` names; none if it is a value for each row."""
    if is_column_name(key):
        return [key]
    if not isinstance(key, list | tuple) or len(key) == len(frame):
        return []
    are_names = all(is_column_name(name) for name in key) and any(name in frame for name in key)
    return list(key) if are_names else []


def read_keys(data: Any, key: Any, argument: str, name: str = "data") -> pd.Series | None:
    """What `by=` or `subjects=` says of each row, with its gaps: a column, several as tuples, or a vector."""
    if key is None:
        return None
    frame = as_frame(data, name)
    columns = named_columns(key, frame)
    if columns:
        return _keys_in_columns(frame, columns, argument, name)
    check_paired(data, key, name, argument)
    keys = read_labels(key, len(frame), argument, name, allow_missing=True)
    return keys.set_axis(frame.index).rename(_source_column(keys, frame))


def _keys_in_columns(frame: pd.DataFrame, columns: list[Any], argument: str, name: str) -> pd.Series:
    names = frame.columns.tolist()
    for column in columns:
        if names.count(column) != 1:
            raise ValueError(
                f"{argument}={column!r} must name one column of {name}, which has {some_names(names)}"
            )
    if len(columns) == 1:
        return frame[columns[0]]
    # Combinations are ordered by each column's own order, which for a categorical need not be alphabetical.
    levels = [classes_of(frame[column].dropna(), argument) for column in columns]
    codes = np.column_stack(
        [codes_of(frame[column].array, known) for column, known in zip(columns, levels, strict=True)]
    )
    complete = (codes >= 0).all(axis=1)
    present, which = np.unique(codes[complete], axis=0, return_inverse=True)
    combinations = pd.MultiIndex(levels=levels, codes=present.T).to_flat_index()
    combined = np.full(len(frame), -1)
    combined[complete] = which.ravel()
    return pd.Series(pd.Categorical.from_codes(combined, combinations), frame.index, name=tuple(columns))


def _source_column(keys: pd.Series, frame: pd.DataFrame) -> str | None:
    """A vector's name, unless the data's column of that name differs from it, as age does from age // 10."""
    if not isinstance(keys.name, str):
        return None
    given = keys.to_numpy(object, na_value=None)[:, None]
    namesakes = frame.loc[:, frame.columns.to_flat_index() == keys.name].astype(object)
    agree = (namesakes.to_numpy(na_value=None, copy=True) == given).all()
    return keys.name if agree else None


def members_of(codes: Ints, count: int) -> list[Ints]:
    """The ascending positions of each of the codes from 0 to `count` - 1."""
    order = codes.argsort(kind="stable")
    starts = codes[order].searchsorted(np.arange(count))
    return np.split(order, starts)[1:]


@saved("groups")
@dataclass(frozen=True, eq=False)
class Groups:
    """Groups that are ranked apart, so that the guarantee holds within each (Vovk's Mondrian rule)."""

    # The column in which new rows name their group: a tuple if there are several, None if `by` was a vector.
    column: Any
    labels: pd.Index

    @classmethod
    def of(cls, keys: pd.Series) -> tuple["Groups", Ints]:
        """The groups that have rows, in order, and each row's position among them."""
        column = keys.name
        keys = read_labels(keys, len(keys), "by")
        if isinstance(keys.dtype, pd.CategoricalDtype):
            keys = keys.cat.remove_unused_categories()
        labels = classes_of(keys, "by")
        return cls(column=column, labels=labels), codes_of(keys.array, labels)

    @property
    def columns(self) -> list[Any]:
        """The columns of the data that name the groups."""
        if self.column is None:
            return []
        return list(self.column) if isinstance(self.column, tuple) else [self.column]

    @property
    def name(self) -> Any:
        """What the groups are of, for messages and legends."""
        if len(self.columns) > 1:
            return " and ".join(map(str, self.columns))
        return "group" if self.column is None else self.column

    @property
    def index(self) -> pd.Index:
        """The labels, named as the data's columns are."""
        return self.labels.set_names(self.columns or [self.name])

    def listed(self, codes: Any) -> str:
        """Some of the groups in words, as in "site 'a', 'b'"."""
        return f"{self.name} {some_names(self.labels[codes].tolist())}"

    def are_named_in(self, frame: pd.DataFrame) -> bool:
        return bool(self.columns) and all(column in frame.columns for column in self.columns)

    def keys_of(self, new: Any, by: Any = None, name: str = "new", argument: str = "by") -> pd.Series:
        """The groups of new rows: their own columns, or else `by`, which is a vector or one group for all."""
        new = as_pandas(new)
        if self._is_one_row(new):
            new = new.to_frame().T
        frame = as_frame(new, name)
        if by is None:
            if not self.are_named_in(frame):
                columns = f"give it the column {some_names(self.columns)}, or " if self.columns else ""
                raise ValueError(f"{name} does not say which group each row is in; {columns}pass {argument}=")
            return _keys_in_columns(frame, self.columns, argument, name)
        if self._is_one_label(by, frame):
            by = pd.Series([by] * len(frame), frame.index)
        keys = read_keys(frame, by, argument, name)
        assert keys is not None
        return keys

    def _is_one_row(self, new: Any) -> bool:
        if not isinstance(new, pd.Series) or not self.columns:
            return False
        return all(isinstance(column, str) and column in new.index for column in self.columns)

    def _is_one_label(self, by: Any, frame: pd.DataFrame) -> bool:
        if isinstance(by, tuple):
            return len(self.columns) > 1 and by in self.labels.tolist()
        return np.ndim(by) == 0 and (by in self.labels or by not in frame.columns)

    def locate(self, keys: pd.Series) -> Ints:
        """Each new row's position among the groups; -1, with a warning, for a group that had no rows."""
        codes = codes_of(read_labels(keys, len(keys), "by").array, self.labels)
        if (codes < 0).any():
            unseen = some_names(keys[codes < 0].unique().tolist())
            warn(
                f"the data has no rows with {self.name} {unseen}, so nothing is ruled out there",
                UnboundedSetWarning,
            )
        return codes

    def members(self, codes: Ints) -> list[Ints]:
        """The positions of each group's rows."""
        return members_of(codes, len(self.labels))

    def stacked(self, frames: Iterable[pd.DataFrame], ignore_index: bool = True) -> pd.DataFrame:
        """A frame for each group as one, with the groups in front."""
        frames = list(frames)
        filled = [frame for frame in frames if len(frame)]
        stacked = pd.concat(filled or frames, ignore_index=ignore_index)
        return self.headed(stacked, self.labels.repeat([len(frame) for frame in frames]))

    def headed(self, frame: pd.DataFrame, labels: Any) -> pd.DataFrame:
        """The frame with each row's group in front, in as many columns as named it."""
        if len(self.columns) > 1:
            missing = (None,) * len(self.columns)
            rows = [label if isinstance(label, tuple) else missing for label in labels]
            heads = {name: column.array for name, column in pd.DataFrame(rows, columns=self.columns).items()}
        else:
            heads = {self.name: getattr(labels, "array", labels)}
        frame = frame.copy(deep=False)
        for place, (name, values) in enumerate(heads.items()):
            frame.insert(place, f"{name}_group" if name in frame.columns else name, values)
        return frame
