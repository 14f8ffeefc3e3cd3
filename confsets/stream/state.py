"""What a stream has learnt."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding
from confsets.core.record import saved
from confsets.core.row_log import RowLog
from confsets.stream.pilots import Pilot


@saved("stream_state")
@dataclass(frozen=True, eq=False, repr=False)
class StreamState:
    """The rows a stream has learnt, with its classes, encodings and options. Pass it as `state=`.

    No call changes a state, so one state can be continued in several ways. It holds the raw rows.

    Attributes
    ----------
    n : int
        The number of rows learnt.
    classes : pandas.Index
        The class labels.
    """

    X: Floats
    y: Ints
    classes: pd.Index
    encoding: Encoding
    options: dict[str, Any]
    seed: int
    tau_seed: int
    seeded: bool
    tau: float | None = None

    @property
    def n(self) -> int:
        return len(self.y)

    @cached_property
    def fits(self) -> list[Any]:
        # Learners that hold these rows or the first of them. Whoever would change one copies it.
        return []

    @cached_property
    def units(self) -> dict[tuple[Pilot, bool], tuple[Ints, Floats]]:
        # The columns and their scales for each pilot used so far, with or without its constant columns.
        return {}

    @cached_property
    def _log(self) -> RowLog:
        return RowLog(self.X, self.n)

    def __repr__(self) -> str:
        return f"<stream state: {self.n:,} rows of {len(self.classes)} classes>"

    def changed(self, **fields: Any) -> "StreamState":
        # A state of the same rows, which shares this one's fits.
        state = replace(self, **fields)
        state.__dict__.update(fits=self.fits, units=self.units, _log=self._log)
        return state

    def extended(self, X: Floats, y: Ints) -> "StreamState":
        log = self._log.appended(X)
        state = replace(self, X=log.rows, y=np.concatenate([self.y, y]))
        state.__dict__.update(fits=list(self.fits), units=dict(self.units), _log=log)
        return state
