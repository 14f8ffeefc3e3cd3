"""Rows of covariates as the numbers that rankers read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved


@saved("regression_rows")
@dataclass(frozen=True, eq=False)
class Rows:
    features: Floats
    # The model's prediction of each response.
    centre: Floats
    # A quantile model's two ends, or under CV+ each fold's prediction. Otherwise there are no columns.
    predictions: Floats
    # 0 if there are no groups, and -1 for one that the data lacks.
    group: Ints
    # From `weights=`; otherwise 1.
    weight: Floats

    def __len__(self) -> int:
        return len(self.group)

    def take(self, which: Any) -> "Rows":
        return Rows(**{name: values[which] for name, values in vars(self).items()})

    def followed_by(self, others: "Rows") -> "Rows":
        names = vars(self)
        return Rows(**{name: np.concatenate([getattr(self, name), getattr(others, name)]) for name in names})


@saved("regression_cases")
@dataclass(frozen=True, eq=False)
class Cases:
    """The rows asked about, and after them the stand-ins of those that are novel.

    A stand-in is a row that the data can speak for. A novel row's set takes in the sets of its stand-ins, so
    it only ever widens, and the guarantee stays.
    """

    rows: Rows
    # For each row asked about.
    novel: Bools
    # For each of `rows`: the row asked about that it answers for, and what is added to its set to do so.
    owners: Ints
    shifts: Floats

    @classmethod
    def of(cls, rows: Rows, novel: Bools | None = None) -> "Cases":
        """With no stand-ins."""
        return cls(
            rows=rows,
            novel=np.zeros(len(rows), bool) if novel is None else novel,
            owners=np.arange(len(rows)),
            shifts=np.zeros(rows.centre.shape),
        )

    def __len__(self) -> int:
        return len(self.novel)

    @property
    def asked(self) -> Rows:
        return self.rows.take(slice(len(self)))

    @property
    def has_stand_ins(self) -> bool:
        return len(self.rows) > len(self)

    def responses(self, y: Floats) -> Floats:
        """From responses for the rows asked about, those to try at each of `rows`."""
        return y[self.owners] - self.shifts

    def largest(self, values: Any) -> Any:
        """For each row asked about, the largest of its own value and its stand-ins'."""
        return self.combined(np.maximum, values)

    def smallest(self, values: Any) -> Any:
        return self.combined(np.minimum, values)

    def combined(self, operation: np.ufunc, values: Any) -> Any:
        n = len(self)
        found = values[:n].copy()
        operation.at(found, self.owners[n:], values[n:])
        return found

    def repeated(self, times: int) -> "Cases":
        """For one row asked about: that row so many times."""
        which = np.arange(len(self.rows)).repeat(times)
        return Cases(
            rows=self.rows.take(which),
            novel=self.novel.repeat(times),
            owners=np.tile(np.arange(times), len(self.rows)),
            shifts=self.shifts[which],
        )
