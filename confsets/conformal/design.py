"""How a table was sampled: `by=`, `subjects=`, `weights=` and gaps, for the data and for new rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from confsets.conformal.groups import Groups, named_columns, read_keys
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import read_labels
from confsets.core.frames import as_frame, collected
from confsets.core.gaps import Gaps, find_gaps, some_rows
from confsets.core.inputs import check_paired, given_row, one_number_each
from confsets.core.progress import progress_bar

Answer = TypeVar("Answer")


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
        return cls(codes=codes, weights=1 / np.bincount(codes)[codes])

    @cached_property
    def count(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def needed(self, weight: int) -> int:
        """How many of them weigh this much on average: more, in a group that has only some of their rows."""
        return math.ceil(round(weight * self.count / self.weights.sum(), 6))

    def take(self, rows: Ints) -> "Subjects":
        """Those of a group or a pilot. Weights stay as they were counted, over all of a subject's rows."""
        return Subjects(codes=pd.factorize(self.codes[rows])[0].astype(np.int64), weights=self.weights[rows])


@dataclass(frozen=True, eq=False)
class Design:
    """How the complete rows of a table were sampled. Arrays have an entry for each of those rows."""

    n: int
    gaps: Gaps = field(default_factory=Gaps)
    groups: Groups | None = None
    # Each row's position among the groups; None if there are none.
    group_codes: Ints | None = None
    subjects: Subjects | None = None
    # The function that was given as `weights=`.
    density_ratio: Any = None
    # From that function or from the subjects; None if the rows count equally.
    weights: Floats | None = None
    # Whether the subjects are consecutive stretches of a series, and so only nearly exchangeable.
    is_serial: bool = False

    @property
    def is_plain(self) -> bool:
        return self.groups is None and self.weights is None

    @property
    def n_units(self) -> int:
        """How many exchangeable units there are: subjects, or else rows."""
        return self.subjects.count if self.subjects else self.n

    @property
    def unit(self) -> str:
        """What is counted when there are too few."""
        if self.subjects:
            return "subjects"
        return "effective rows" if self.density_ratio else "rows"

    @property
    def omitted(self) -> int | None:
        """How many incomplete rows were left out; None under nan_policy="raise"."""
        return None if self.gaps.keep is None else self.gaps.count

    @cached_property
    def members(self) -> list[Ints]:
        """The positions of each group's rows; one list of them all if there are no groups."""
        if self.groups is None or self.group_codes is None:
            return [np.arange(self.n)]
        return self.groups.members(self.group_codes)

    def of_group(self, code: int) -> "Design":
        """The design of one group's rows, as a table of their own."""
        if self.groups is None:
            return self
        rows = self.members[code]
        return Design(
            n=len(rows),
            subjects=self.subjects.take(rows) if self.subjects else None,
            density_ratio=self.density_ratio,
            weights=None if self.weights is None else self.weights[rows],
        )

    def for_each_group(self, work: Callable[[int], Answer]) -> list[Answer]:
        """`work(code)` for each group in turn, or once if there are none."""
        if self.groups is None:
            return [work(0)]
        answers = []
        with progress_bar(self.n) as advance:
            for code, rows in enumerate(self.members):
                answers.append(work(code))
                advance(len(rows))
        return answers


@dataclass(frozen=True, eq=False)
class Sample:
    """A table's complete rows, less the columns that only name groups or subjects, and their design."""

    # In the caller's own container, for the caller's own model.
    given: Any
    frame: pd.DataFrame
    # The responses or labels of those rows, unchecked; None if there are none.
    y: Any
    design: Design


def read_sample(
    X: Any,
    name: str,
    *,
    y: Any = None,
    by: Any = None,
    subjects: Any = None,
    weights: Any = None,
    nan_policy: Any = "raise",
    by_is_covariate: bool = False,
    frame: pd.DataFrame | None = None,
) -> Sample:
    """The data of any function of a table. Pass `frame` if X needs more than `as_frame` to be read."""
    if subjects is not None and weights is not None:
        raise ValueError(
            "subjects= and weights= cannot be combined: weights that follow a row's covariates say nothing "
            "of how likely a whole new subject is"
        )
    X = collected(X)
    frame = as_frame(X, name) if frame is None else frame
    X = _in_container_of_rows(X, frame)
    # An array's rows have no labels, so those that its frame gives them must not be compared with others.
    labelled = X if frame.columns.size else frame
    group_keys = read_keys(labelled, by, "by", name)
    subject_keys = read_keys(labelled, subjects, "subjects", name)

    naming_columns = named_columns(subjects, frame)
    if not by_is_covariate:
        naming_columns += named_columns(by, frame)
    if naming_columns:
        X = frame = labelled = frame.drop(columns=naming_columns)

    gaps = find_gaps(nan_policy, **{name: labelled}, y=y, by=group_keys, subjects=subject_keys)
    X, frame = _complete_rows(X, frame, gaps)
    groups, group_codes = (None, None) if group_keys is None else Groups.of(gaps.drop(group_keys))
    nested = None if subject_keys is None else Subjects.of(gaps.drop(subject_keys))
    row_weights = nested.weights if nested else None
    if weights is not None:
        row_weights = read_weights(weights, X, len(frame), name)
        if len(frame) and not row_weights.any():
            raise ValueError(f"weights is 0 for every row of {name}, so none of them is like the new rows")
    design = Design(
        n=len(frame),
        gaps=gaps,
        groups=groups,
        group_codes=group_codes,
        subjects=nested,
        density_ratio=weights,
        weights=row_weights,
    )
    return Sample(given=X, frame=frame, y=gaps.drop(y), design=design)


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete ones among the rows asked about, and how to give an answer for them all."""

    # In the caller's own container, and in the data's columns.
    given: Any
    frame: pd.DataFrame
    y: Any
    gaps: Gaps
    # The labels of all the rows, and the groups that they name: the incomplete ones too.
    index: pd.Index
    group_keys: pd.Series | None
    groups: Groups | None
    # Each complete row's position among the groups: 0 if there are none, -1 for one that the data lacks.
    group_codes: Ints

    @cached_property
    def members(self) -> list[Ints]:
        """The positions of each group's complete rows."""
        return self.groups.members(self.group_codes) if self.groups else [np.arange(len(self.frame))]

    def answer(self, values: Any, name: str) -> pd.Series:
        """A value for each complete row, as a Series of all the rows."""
        return self.gaps.restore(pd.Series(values, self.frame.index, name=name))

    def answered(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A frame for the complete rows as one for all, with their groups in front."""
        return self.labelled(self.gaps.restore(frame), np.arange(len(self.index)))

    def labelled(self, frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
        """A frame whose rows answer these of all the rows, under their labels and after their groups."""
        frame = frame.set_axis(self.index.take(rows))
        if self.groups is None or self.group_keys is None:
            return frame
        return self.groups.headed(frame, self.group_keys.array.take(rows))


def read_new_rows(
    new: Any,
    frame: pd.DataFrame,
    name: str,
    *,
    y: Any = None,
    groups: Groups | None = None,
    by: Any = None,
    by_argument: str = "by",
    nan_policy: Any = "raise",
) -> NewRows:
    """Rows to answer for. `frame` is `new` in the data's columns, so a gap in another does not count."""
    if groups is None and by is not None:
        raise ValueError(
            f"{by_argument} is for a result that was itself made with by=: the new rows are given groups, "
            "but the data was not"
        )
    new = collected(new)
    group_keys = None
    if groups is not None:
        # A column that only names the groups is in the rows as they were given, but not as they were matched.
        is_one_point = by is not None and len(as_frame(new, name)) != len(frame)
        source = frame if is_one_point or groups.are_named_in(frame) else new
        group_keys = groups.keys_of(source, by, name, by_argument).set_axis(frame.index)
    gaps = find_gaps(nan_policy, **{name: frame}, y_new=y, by=group_keys)
    given, complete = _complete_rows(new, frame, gaps)
    group_codes = groups.locate(gaps.drop(group_keys)) if groups else np.zeros(len(complete), np.int64)
    return NewRows(
        given=given,
        frame=complete,
        y=gaps.drop(y),
        gaps=gaps,
        index=frame.index,
        group_keys=group_keys,
        groups=groups,
        group_codes=group_codes,
    )


def _in_container_of_rows(X: Any, frame: pd.DataFrame) -> Any:
    if isinstance(X, Mapping):
        return frame
    return np.array(X) if isinstance(X, range) else X


def _complete_rows(X: Any, frame: pd.DataFrame, gaps: Gaps) -> tuple[Any, pd.DataFrame]:
    if gaps.keep is None or gaps.count == 0:
        return X, frame
    return some_rows(X, frame, gaps.keep), gaps.drop(frame)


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
