"""What a stream has learnt, as plain values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.randomness import generator
from confsets.core.record import saved
from confsets.core.row_log import RowLog
from confsets.core.snapshots import FrozenFunction
from confsets.labels.levels import Adaptation
from confsets.labels.novelty import Extent
from confsets.labels.weighting import Weighting

Value = TypeVar("Value")
# How many of its first rows each group of rows gives up; all 0 for a score that needs no pilot.
Pilot = tuple[int, ...]


@saved("stream_epoch")
@dataclass(frozen=True, eq=False)
class Epoch:
    """What a score that works in epochs fitted when the stream had `start` rows."""

    score: Any
    seed: int | None
    needed: tuple[int, ...]  # the rows that each group had to keep for ranking
    start: int
    pilot: Pilot
    fit: Any


@saved("stream_state")
@dataclass(frozen=True, eq=False, repr=False)
class StreamState:
    """The rows a stream has learnt, with its classes, encodings and options. Pass it as `state=`.

    No call changes a state, so one state can be continued in several ways. It holds the raw rows.

    Attributes
    ----------
    n : int
        The number of rows held: all that were learnt, unless `adapt` forgot some.
    classes : pandas.Index
        The class labels.
    long_run : DataFrame or None
        Under `adapt`, from the first prediction on. A row for each alpha, and each `label` under `by_class`:
        `n`, the sets whose labels have moved the level; their `error_rate`; its `bound`; and the `level` now.
    """

    X: Floats
    y: Ints
    classes: pd.Index
    encoding: Any  # an Encoding of features, or ProbabilityColumns
    options: dict[str, Any]
    seed: int
    tau_seed: int
    seeded: bool
    tau: float | None = None
    table_rows: int = 0  # the first rows, if they came to `classify` as one table; an epoch starts there
    epochs: tuple[Epoch, ...] = ()  # those of the next step
    adaptation: Adaptation | None = None
    weighting: Weighting | None = None  # under `subjects=` or `weights=`; `epochs` are then the pilot's
    nan_policy: str = "raise"
    omitted: int = 0  # incomplete rows that came with labels
    extent: Extent | None = None  # where the rows of that table lie
    # How novel rows are told: "by class", or as records before version 3 do, by the "pooled" distance alone.
    novelty: str = "by class"

    def __dir__(self) -> list[str]:
        return ["classes", "long_run", "n"]

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def forgotten(self) -> int:
        return 0 if self.adaptation is None else self.adaptation.forgotten

    @property
    def n_learnt(self) -> int:
        # With those that were since forgotten, or dropped by `without_rows`.
        return self.forgotten + max(self.n, self.table_rows)

    @property
    def design(self) -> str:
        # "plain", "subjects" or "weights".
        return "plain" if self.weighting is None else self.weighting.design

    @property
    def began_as_table(self) -> bool:
        # By `classify`. Records before version 3 have no extent, and go on as the streams that they were.
        return self.extent is not None

    @property
    def long_run(self) -> pd.DataFrame | None:
        return None if self.adaptation is None else self.adaptation.frame(self.classes)

    def __repr__(self) -> str:
        forgotten = f", after forgetting {self.forgotten:,}" * (self.forgotten > 0)
        omitted = f", and {self.omitted:,} incomplete left out" * (self.omitted > 0)
        return f"<stream state: {self.n:,} rows of {len(self.classes)} classes{forgotten}{omitted}>"

    def changed(self, **fields: Any) -> "StreamState":
        # The same rows and classes, so the same work applies.
        state = replace(self, **fields)
        _MEMOS[state] = memo_of(self)
        return state

    def with_tau_seed(self, smooth: bool) -> "StreamState":
        # Without `rng` it is 0 until the stream smooths, so that equal calls give equal states.
        if self.seeded or smooth == bool(self.tau_seed):
            return self
        return self.changed(tau_seed=int(generator(None).integers(1, 2**53)) if smooth else 0)

    def extended(self, X: Floats, y: Ints) -> "StreamState":
        memo = memo_of(self)
        rows = memo.X.appended(X)
        labels = memo.y.appended(y)
        state = replace(self, X=rows.rows, y=labels.rows)
        counts = memo.counts + np.bincount(y, minlength=len(self.classes))
        _MEMOS[state] = Memo(X=rows, y=labels, counts=counts, entries=memo.entries)
        return state

    def first(self, rows: int) -> "StreamState":
        return replace(self, X=self.X[:rows], y=self.y[:rows], table_rows=rows, weighting=None, extent=None)

    def forgetting(self, rows: int) -> "StreamState":
        assert self.adaptation is not None
        X = self.X[rows:].copy()
        y = self.y[rows:].copy()
        adaptation = self.adaptation.forgetting(rows)
        return replace(self, X=X, y=y, table_rows=0, epochs=(), adaptation=adaptation)

    def _without_rows(self) -> "StreamState":
        raise ValueError("a state is its rows; give without_rows the result of classify, and take its state")


def model_of(state: StreamState) -> Any:
    """The model that was given as `fitted=`, or None."""
    return getattr(state.encoding, "model", None)


def model_name(state: StreamState) -> str | None:
    """That model in words, or None."""
    model = model_of(state)
    model = model.function if isinstance(model, FrozenFunction) else model
    return None if model is None else f"the fitted {getattr(model, '__name__', type(model).__name__)}"


@dataclass
class Memo:
    """Work done on a state's rows, or on the first of them. It saves time, and changes no answer.

    Each slot keeps its latest value, under a key that holds all else that the value depends on.
    """

    X: RowLog
    y: RowLog
    counts: Ints  # of the rows in each class
    entries: list[tuple[Any, Any, Any]] = field(default_factory=list)  # replaced, never changed

    def get(self, slot: Any, key: Any) -> Any:
        return next((entry[2] for entry in self.entries if entry[:2] == (slot, key)), None)

    def put(self, slot: Any, key: Any, value: Any) -> None:
        self.entries = [*(entry for entry in self.entries if entry[0] != slot), (slot, key, value)]

    def recall(self, slot: Any, key: Any, compute: Callable[[], Value]) -> Value:
        if (value := self.get(slot, key)) is None:
            self.put(slot, key, value := compute())
        return value


_MEMOS: WeakKeyDictionary[StreamState, Memo] = WeakKeyDictionary()


def memo_of(state: StreamState) -> Memo:
    if state not in _MEMOS:
        counts = np.bincount(state.y, minlength=len(state.classes))
        _MEMOS[state] = Memo(X=RowLog(state.X, state.n), y=RowLog(state.y, state.n), counts=counts)
    return _MEMOS[state]
