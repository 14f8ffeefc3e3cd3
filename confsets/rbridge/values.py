"""R's values as Python's, and back. Each travels as a node: a list that starts with a tag (see R/wire.R)."""

import itertools
import re
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import saved
from confsets.labels.state import StreamState, memo_of
from confsets.rbridge import records
from confsets.rbridge.channel import ask_r, in_r
from confsets.rbridge.vectors import (
    is_whole,
    read_cells,
    read_doubles,
    read_index,
    write_cells,
    write_index,
    write_texts,
)

# Makes one of R's vectors an array: `read_cells` or `read_labels`.
Reader = Callable[[Any], Any]

# The results that R has used lately, by key. R/results.R decides how long each is kept.
open_results: dict[str, Any] = {}
_serial = itertools.count()


def read(node: Any, cells: Reader = read_cells) -> Any:
    """R has no scalars, so a vector of length one is taken for one."""
    match node:
        case ["vector", vector, _]:
            values = cells(vector)
            if len(values) != 1:
                return values
            return (values.astype(np.int64) if is_whole(values) else values).tolist()[0]
        case ["array", vector, shape, rows, names]:
            array = np.asarray(cells(vector)).reshape(shape, order="F")
            if rows is None and names is None:
                return array
            return pd.DataFrame(array, read_index(rows), read_index(names), copy=False)
        case ["frame", *_]:
            return _read_frame(node, cells)
        case ["list", items, names]:
            values = [read(item, cells) for item in items]
            return values if names is None else by_name(names, values)
        case ["result", key]:
            return open_results[key]
        case ["function", key]:
            return RFunction(key)
        case ["raw", content]:
            return content
    return None


def by_name(names: Any, values: list[Any]) -> dict[Any, Any]:
    keys = read_index(names)
    if keys.has_duplicates:
        repeated = keys[keys.duplicated()][0]
        fault = f"the name {repeated!r} appears twice" if repeated else "some have none"
        raise ValueError(f"each entry of a named list or vector needs a name of its own, but {fault}")
    return dict(zip(keys, values, strict=True))


def _read_frame(node: Any, cells: Reader) -> pd.DataFrame:
    _, columns, length, rows, names = node
    # pandas is slow over each column of a wide frame unless they make one block.
    if len(columns) > 1 and all(column[0] == "double" for column in columns):
        frame = pd.DataFrame(read_doubles([column[1] for column in columns]).T, copy=False)
    else:
        frame = pd.DataFrame(dict(enumerate(map(cells, columns))), pd.RangeIndex(length[0]), copy=False)
    frame.columns = pd.RangeIndex(len(columns)) if names is None else read_index(names)
    return frame if rows is None else frame.set_axis(read_index(rows))


def write(value: Any, *, first: int = 1) -> Any:
    """An index of positions counts from `first`: 1 in a result, and 0 in a user's own frame."""
    match value:
        case None:
            return None
        case bytes():
            return ["raw", value]
        case pd.DataFrame():
            columns = [_write_column(column) for _, column in value.items()]
            unnamed = isinstance(value.columns, pd.RangeIndex)
            names = [f"V{at + 1}" for at in range(len(columns))] if unnamed else value.columns
            return ["frame", columns, len(value), write_index(value.index, first), write_texts(names)]
        case pd.Series():
            return ["vector", _write_column(value), write_index(value.index, first)]
        case np.ndarray() if value.ndim > 1:
            return ["array", write_cells(value.ravel(order="F")), np.array(value.shape)]
        case np.ndarray() | np.generic() | str() | Real():
            array = np.asarray(value, float if isinstance(value, Fraction) else None)
            return ["vector", write_cells(array.ravel()), None]
        case pd.MultiIndex():
            return write(value.to_frame(index=False))
        case pd.Index() | pd.api.extensions.ExtensionArray():
            return ["vector", write_cells(value), None]
        case Mapping():
            return ["list", [write(item, first=first) for item in value.values()], write_texts(value)]
        case list() | tuple() if _is_vector(value):
            return write(pd.Index([float(item) if type(item) is Fraction else item for item in value]))
        case list() | tuple():
            return ["list", [write(item, first=first) for item in value], None]
        case RFunction():
            return ["function", value.key]
    record, functions = records.write(value)
    return ["result", *hold(value), record, functions, write_texts(r_classes(type(value)))]


def _is_vector(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether there are some, and all are text or all are numbers."""
    return bool(items) and any(all(isinstance(item, kind) for item in items) for kind in (str, Real))


def _write_column(column: pd.Series) -> list[Any]:
    return write_cells(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array)


def r_classes(cls: type) -> list[str]:
    """`PredictionSet` is `confsets_prediction_set`, and likewise for each of its bases in this package."""
    ours = [base.__name__ for base in cls.__mro__ if base.__module__.startswith("confsets.")]
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_") for name in ours]
    if "grouped_set" in names:  # in R it has a set's methods
        names.append("region")
    return [f"confsets_{name.removeprefix('confsets_')}" for name in names]


def hold(result: Any) -> tuple[str, float]:
    """Keep a result open. Gives its key, and about how many bytes that ties up."""
    key = str(next(_serial))
    open_results[key] = result
    return key, float(_bytes_in(result, set()))


def _bytes_in(value: Any, seen: set[int]) -> int:
    """The size of the arrays that can be reached from a value, but for those already `seen`."""
    if id(value) in seen or callable(value):
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = getattr(value, "__dict__", value)
    if isinstance(value, StreamState):
        parts = [parts, memo_of(value)]
    if isinstance(parts, dict):
        parts = list(parts.values())
    return sum(_bytes_in(part, seen) for part in parts) if isinstance(parts, list | tuple) else 0


class _Loan:
    """Shared by every copy of one R function, so that R can be told when the last has gone."""


_loans: weakref.WeakValueDictionary[str, _Loan] = weakref.WeakValueDictionary()
_lent: set[str] = set()


def returned_functions() -> list[str]:
    """The keys of the R functions that Python has finished with since this was last asked."""
    returned = [key for key in _lent if key not in _loans]
    _lent.difference_update(returned)
    return returned


@saved("r_function")
@dataclass(frozen=True, eq=False, repr=False)
class RFunction:
    """The function itself stays in R, under this key."""

    key: str

    __module__ = "R"  # a user's function, and no class of ours

    def __post_init__(self) -> None:
        object.__setattr__(self, "_loan", _loans.setdefault(self.key, _Loan()))
        _lent.add(self.key)

    @property
    def __name__(self) -> str:
        """As a result prints it: the class of the R model behind the function, if there is one."""
        return str(read(ask_r("name", self.key))) if in_r() else "R function"

    def __call__(self, *arguments: Any) -> Any:
        # The only arrays of whole numbers that a user's function is given are class codes; R counts from 1.
        are_codes = [isinstance(value, np.ndarray) and value.dtype.kind == "i" for value in arguments]
        sent = [value + 1 if is_code else value for value, is_code in zip(arguments, are_codes, strict=True)]
        answer = ask_r("call", self.key, [write(value) for value in sent])
        values = _read_answer(answer)
        if answer is None or answer[0] != "vector":
            return values
        is_distance = len(values) == 1 and len(arguments) == 2 and np.ndim(arguments[0]) == 1
        if is_distance:
            return values[0]
        # R drops the dimensions of one row's scores for each class.
        return values[None] if any(are_codes) and len(arguments[0]) == 1 else values

    def on_each_sample(self, samples: np.ndarray) -> list[Any]:
        """The answer for each matrix along the first axis."""
        answers = ask_r("each", self.key, write(np.moveaxis(samples, 0, -1)))[1]
        return [_read_answer(answer) for answer in answers]

    def seed_generator(self, rng: np.random.Generator) -> None:
        ask_r("set_seed", rng.integers(2**31, size=1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RFunction) and (
            self.key == other.key or read(ask_r("identical", self.key, other.key))
        )

    def __deepcopy__(self, memo: Any) -> "RFunction":
        """R takes a snapshot of its own."""
        return self

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "<R function>"


def _read_answer(answer: Any) -> Any:
    is_vector = answer is not None and answer[0] == "vector"
    return np.asarray(read_cells(answer[1])) if is_vector else read(answer)
