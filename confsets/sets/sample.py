"""The data, and the rows asked about, with their gaps left out and their groups and subjects set apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal.design import Groups, Subjects, read_keys, without_keys
from confsets.core.arrays import Ints
from confsets.core.frames import as_frame, as_pandas, has_names, match_columns
from confsets.core.gaps import Gaps, find_gaps
from confsets.core.inputs import Table
from confsets.core.progress import progress_bar


class Part(NamedTuple):
    """The rows of one group, or all of them."""

    table: Table
    subjects: Subjects | None
    group: int


@dataclass(frozen=True, eq=False)
class Sample:
    frame: pd.DataFrame  # the complete rows, less the columns that name groups and subjects
    groups: Groups | None
    codes: Ints | None
    subjects: Subjects | None
    omitted: int | None  # None under nan_policy="raise"

    @property
    def sizes(self) -> list[int]:
        return [len(self.frame)] if self.codes is None else np.bincount(self.codes).tolist()

    def each(self, table: Table, work: Callable[[Part], Any]) -> list[Any]:
        """`work` for each group's rows of `table`, which holds the frame's numbers."""
        if self.groups is None or self.codes is None:
            return [work(Part(table, self.subjects, 0))]
        found = []
        with progress_bar(len(table.values)) as advance:
            for at, rows in enumerate(self.groups.members(self.codes)):
                own = replace(table, values=table.values[rows], index=table.index[rows])
                found.append(work(Part(own, self.subjects and self.subjects.take(rows), at)))
                advance(len(rows))
        return found


def read_sample(data: Any, by: Any, subjects: Any, nan_policy: Any) -> Sample:
    data = as_pandas(data)
    group_keys, subject_keys = read_keys(data, by, "by"), read_keys(data, subjects, "subjects")
    frame = as_frame(without_keys(data, by, subjects), "data")
    gaps = find_gaps(nan_policy, data=frame, by=group_keys, subjects=subject_keys)
    groups, codes = (None, None) if group_keys is None else Groups.of(gaps.drop(group_keys))
    nested = None if subject_keys is None else Subjects.of(gaps.drop(subject_keys))
    return Sample(gaps.drop(frame), groups, codes, nested, None if gaps.keep is None else gaps.count)


@dataclass(frozen=True, eq=False)
class Asked:
    frame: pd.DataFrame  # the complete rows, in the data's columns
    gaps: Gaps
    keys: pd.Series | None  # each row's group, incomplete rows too
    members: list[Any]  # for each group, the positions of its complete rows

    def answered(self, frame: pd.DataFrame, groups: Groups | None) -> pd.DataFrame:
        """A frame for the complete rows as one for all, with their groups."""
        frame = self.gaps.restore(frame)
        return frame if groups is None or self.keys is None else groups.headed(frame, self.keys.array)


def read_asked(
    new: Any,
    like: pd.DataFrame | Table | None,
    groups: Groups | None,
    by: Any,
    omitted: int | None,
    argument: str = "by",
) -> Asked:
    """`like` has the columns to match; with None, all of `new`'s own are kept."""
    if groups is None and by is not None:
        raise ValueError("the new rows are given groups, but the data was not; pass by= with the data")
    new = given = as_pandas(new)
    if groups and isinstance(groups.column, Integral) and np.ndim(new) == 2:
        new = as_frame(new, "new")  # so that an array's other columns are found by their numbers
    if like is None:
        frame = as_frame(new, "new")
        frame = frame.drop(columns=[groups.column], errors="ignore") if groups else frame
    else:
        frame = match_columns(new, like.columns, like.named if isinstance(like, Table) else has_names(like))
    if by is not None and len(as_frame(given, "new")) != len(frame):  # a vector that is one point
        given = frame
    keys = groups and groups.keys_of(given, by, argument=argument)
    gaps = find_gaps("raise" if omitted is None else "omit", new=frame, by=keys)
    members = [slice(None)] if groups is None else groups.members(groups.locate(gaps.drop(keys)))
    return Asked(gaps.drop(frame), gaps, keys, members)
