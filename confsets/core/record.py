"""Results as one versioned record of plain values, behind both `pickle` and R's `saveRDS`.

A saved class is a frozen dataclass whose fields are its inputs (rows, options, seed) and its answers.
Whatever is derived from them is a `cached_property`, rebuilt on first use. Field names are part of the
stored format.
"""

import dataclasses
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from confsets.core.inputs import Table

VERSION = 1

Saved = TypeVar("Saved", bound=type)
_classes: dict[str, type] = {"table": Table}


def saved(kind: str) -> Callable[[Saved], Saved]:
    """Store a dataclass under a name that outlives any move or renaming of the class."""

    def register(cls: Saved) -> Saved:
        _classes[kind] = cls
        cls.__reduce__ = lambda self: (from_record, (to_record(self),))  # type: ignore[assignment,misc]
        return cls

    return register


def to_record(result: Any) -> dict[str, Any]:
    """A result, a state or a score as nested dicts and lists of plain values, raw rows included."""
    return {"format": "confsets", "version": VERSION, "content": _encode(result)}


def from_record(record: dict[str, Any]) -> Any:
    """The result that `to_record` described."""
    if not isinstance(record, dict) or record.get("format") != "confsets":
        raise ValueError("record is not a confsets record")
    if record["version"] > VERSION:
        raise ValueError(
            f"this record has format version {record['version']}, from a newer confsets; "
            f"this one reads up to version {VERSION}. Upgrade confsets to open it."
        )
    return _decode(record["content"])


def _encode(value: Any) -> Any:
    kinds = {cls: kind for kind, cls in _classes.items()}
    if type(value) in kinds:
        fields = {field.name: _encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": kinds[type(value)], "fields": fields}
    if isinstance(value, Fraction):
        return {"type": "fraction", "parts": [value.numerator, value.denominator]}
    if isinstance(value, np.ndarray):
        cells = _encode(value.ravel().tolist()) if value.dtype == object else value.tobytes()
        return {"type": "array", "dtype": value.dtype.str, "shape": list(value.shape), "cells": cells}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pd.Index):
        return {"type": "index", "values": value.tolist(), "name": value.name}
    if isinstance(value, tuple):
        return {"type": "tuple", "items": [_encode(item) for item in value]}
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, dict):
        return {"type": "dict", "items": [[_encode(key), _encode(item)] for key, item in value.items()]}
    return value


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "fraction":
            return Fraction(*value["parts"])
        case "array" if isinstance(value["cells"], bytes):
            return np.frombuffer(value["cells"], value["dtype"]).reshape(value["shape"]).copy()
        case "array":
            return np.fromiter(_decode(value["cells"]), object).reshape(value["shape"])
        case "index":
            return pd.Index(value["values"], name=value["name"])
        case "tuple":
            return tuple(_decode(value["items"]))
        case "dict":
            return dict(_decode(value["items"]))
        case kind:
            return _classes[kind](**{name: _decode(field) for name, field in value["fields"].items()})
