"""A result as R holds it: the bytes of its pickle, with the R functions that it calls beside them."""

import dataclasses
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import cloudpickle
import pandas as pd

from confsets.core.record import from_record, kind_of
from confsets.rbridge.wire import Raw

# The released R package kept long row names beside a record, which held their positions under this name.
_KEPT_IN_R = "row.names kept in R: "


class _Pickler(pickle.Pickler):
    """Equal results give equal bytes, since nothing notes which of their parts are the same object."""

    def __init__(self, parts: list[bytes]) -> None:
        super().__init__(SimpleNamespace(write=parts.append), protocol=5)
        self.fast = True

    def reducer_override(self, value: Any) -> Any:
        if kind_of(value) or value is from_record or value is pickle.loads:
            return NotImplemented
        # A user's Python model may refer to itself, and their function may be a lambda.
        return pickle.loads, (cloudpickle.dumps(value),)


def write(result: Any) -> tuple[Raw, list[str]]:
    """The record, in which the R functions are numbered from 1, and their keys in that order."""
    numbers: dict[str, str] = {}

    def numbered(part: Any) -> Any:
        if kind_of(part) != "r_function":
            return part
        return dataclasses.replace(part, key=numbers.setdefault(part.key, str(len(numbers) + 1)))

    record = Raw()
    _Pickler(record).dump(changed(result, numbered))
    return record, list(numbers)


def read(record: bytes, keys: dict[str, str], row_names: dict[str, Any]) -> Any:
    """`keys` gives this session's key for each of the record's R functions."""

    def restored(part: Any) -> Any:
        if kind_of(part) == "r_function" and part.key in keys:
            return dataclasses.replace(part, key=keys[part.key])
        if isinstance(part, pd.Index) and str(part.name).startswith(_KEPT_IN_R):
            return pd.Index(row_names[part.name.removeprefix(_KEPT_IN_R)]).take(part.to_numpy(int))
        return part

    try:
        result = pickle.loads(record)
    except (pickle.UnpicklingError, EOFError):
        raise ValueError("record is not a confsets record, or is damaged") from None
    return changed(result, restored)


def changed(value: Any, change: Callable[[Any], Any]) -> Any:
    """A result with `change` applied to each of its parts. Whatever holds no changed part is not copied."""
    if (new := change(value)) is not value:
        return new
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        new = changed(parts, change)
        return value if new is parts else dataclasses.replace(value, **new)
    if type(value) not in (dict, list, tuple):
        return value
    items = value.values() if isinstance(value, dict) else value
    new = [changed(item, change) for item in items]
    if all(after is before for after, before in zip(new, items, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if isinstance(value, dict) else type(value)(new)
