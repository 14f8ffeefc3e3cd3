"""Tables that are not a plain sample: groups, repeated measures of subjects, and shifted covariates."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.split import draw_units
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import classes_of, codes_of, read_labels
from confsets.core.frames import as_frame, as_pandas
from confsets.core.inputs import check_paired, given_row, one_number_each
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import some_names


def is_column_name(key: Any) -> bool:
    return isinstance(key, str | Integral)


def read_keys(data: Any, key: Any, argument: str, name: str = "data") -> pd.Series | None:
    """What `by=` or `subjects=` says of each row: a column of the data, or a vector. Gaps are kept."""
    if key is None:
        return None
    frame = as_frame(data, name)
    if not is_column_name(key):
        if isinstance(key, list | tuple) and len(key) != len(frame) and all(k in frame for k in key):
            raise ValueError(f"{argument} takes one column, not {list(key)}; join them into one first")
        check_paired(data, key, name, argument)
        keys = read_labels(key, len(frame), argument, name, allow_missing=True)
        return keys.set_axis(frame.index).rename(_source_column(keys, frame))
    if frame.columns.tolist().count(key) != 1:
        columns = some_names(frame.columns.tolist())
        raise ValueError(f"{argument}={key!r} must name one column of {name}, which has {columns}")
    return frame[key]


def _source_column(keys: pd.Series, frame: pd.DataFrame) -> str | None:
    """A vector's name, unless the data's column of that name differs from it, as age does from age // 10."""
    if not isinstance(keys.name, str):
        return None
    given = keys.to_numpy(object, na_value=None)[:, None]
    namesakes = frame.loc[:, frame.columns.to_flat_index() == keys.name].astype(object)
    return keys.name if (namesakes.to_numpy(na_value=None, copy=True) == given).all() else None


def without_keys(data: Any, *keys: Any) -> Any:
    """The data less the columns that `by=` and `subjects=` name."""
    names = [key for key in keys if is_column_name(key)]
    return as_frame(data, "data").drop(columns=names) if names else data


def members_of(codes: Ints, count: int) -> list[Ints]:
    """The ascending positions of each of the codes from 0 to `count` - 1."""
    order = codes.argsort(kind="stable")
    return np.split(order, codes[order].searchsorted(np.arange(count)))[1:]


@saved("groups")
@dataclass(frozen=True, eq=False)
class Groups:
    """Groups that are ranked apart, so that the guarantee holds within each (Vovk's Mondrian rule)."""

    column: Any  # the column in which new rows name their group; None if `by` was a bare vector
    labels: pd.Index

    @classmethod
    def of(cls, keys: pd.Series) -> tuple["Groups", Ints]:
        """The groups that have rows, in order, and each row's position among them."""
        column, keys = keys.name, read_labels(keys, len(keys), "by")
        if isinstance(keys.dtype, pd.CategoricalDtype):
            keys = keys.cat.remove_unused_categories()
        labels = classes_of(keys, "by")
        return cls(column, labels), codes_of(keys.array, labels)

    @property
    def name(self) -> Any:
        """The column that frames of results gain."""
        return "group" if self.column is None else self.column

    def keys_of(self, new: Any, by: Any = None, name: str = "new", argument: str = "by") -> pd.Series:
        """The groups of new rows: their own column, or else `by`, which is a vector or one group for all."""
        new = as_pandas(new)
        is_row = isinstance(new, pd.Series) and isinstance(self.column, str) and self.column in new.index
        frame = as_frame(new.to_frame().T if is_row else new, name)
        if by is None:
            if self.column is None or self.column not in frame.columns:
                column = "" if self.column is None else f"give it the column {self.column!r}, or "
                raise ValueError(f"{name} does not say which group each row is in; {column}pass {argument}=")
            by = self.column
        elif np.ndim(by) == 0 and (by in self.labels or by not in frame.columns):
            by = pd.Series([by] * len(frame), frame.index)
        keys = read_keys(frame, by, argument, name)
        assert keys is not None
        return keys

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
        """A frame for each group as one, with the groups in a first column."""
        frames = list(frames)
        stacked = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=ignore_index)
        return self.headed(stacked, self.labels.repeat([len(frame) for frame in frames]).array)

    def headed(self, frame: pd.DataFrame, labels: Any) -> pd.DataFrame:
        """The frame with each row's group in a first column."""
        frame = frame.copy(deep=False)
        frame.insert(0, f"{self.name}_group" if self.name in frame.columns else self.name, labels)
        return frame


@dataclass(frozen=True, eq=False)
class Subjects:
    """Rows nested in exchangeable subjects (Lee, Barber and Willett, 2023).

    A row weighs one over its subject's rows and a candidate weighs 1, so a row of a new subject is covered.
    """

    codes: Ints  # for each row, from 0 with none skipped
    weights: Floats

    @classmethod
    def of(cls, keys: pd.Series) -> "Subjects":
        codes = pd.factorize(read_labels(keys, len(keys), "subjects"))[0].astype(np.int64)
        return cls(codes, 1 / np.bincount(codes)[codes])

    @cached_property
    def count(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def needed(self, weight: int) -> int:
        """How many of them weigh this much on average: more, in a group that has only some of their rows."""
        return math.ceil(round(weight * self.count / self.weights.sum(), 6))

    def take(self, rows: Ints) -> "Subjects":
        """Those of a group or a pilot. Weights stay as they were counted, over all of a subject's rows."""
        return Subjects(pd.factorize(self.codes[rows])[0].astype(np.int64), self.weights[rows])

    def draw_pilot(self, rows: Floats, size: int, seed: int) -> Ints:
        """The positions of all the rows of `size` subjects: first a random row of each, then their others."""
        chosen, order = draw_units(rows, self.count, size, seed)
        firsts = order[np.unique(self.codes[order], return_index=True)[1]][chosen]
        return np.append(firsts, order[np.isin(self.codes[order], chosen) & ~np.isin(order, firsts)])


def read_weights(function: Any, X: Any, rows: int, name: str = "X") -> Floats:
    """What `weights=` gives these rows, which it gets as the caller gave them."""
    if not callable(function):
        raise ValueError(
            f"weights must be a function of X that gives the new rows' density over the old rows', not "
            f"{type(function).__name__}: each new row needs a weight too"
        )
    if rows == 0:
        return np.empty(0)
    answer = function(X)
    check_paired(X, answer, name, "weights")
    demand = f"weights must return one number for each of the {rows} row(s) of {name}"
    weights = one_number_each(answer, rows, demand)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(
            f"weights returned {weights[row]:g} for row {given_row(X, row)} of {name}; a ratio of "
            "densities is finite and not negative"
        )
    return weights
