"""The Python objects that R holds, each under a key that no other process will ever use."""

import dataclasses
import secrets
import sys
from collections.abc import Iterator
from typing import Any

from confsets.core.record import kind_of
from confsets.rbridge import records

_held: dict[str, Any] = {}
_records: dict[str, bytes] = {}


def hold(value: Any) -> str:
    key = secrets.token_hex(12)
    _held[key] = value
    return key


def held(key: str) -> Any:
    return _held[key]


def release(key: str) -> None:
    _held.pop(key, None)
    _records.pop(key, None)


def record(key: str) -> bytes:
    """R reads these bytes in place, so they live as long as the key."""
    if key not in _records:
        try:
            _records[key] = records.write(_held[key])
        except Exception as error:  # there is no way to fail R's serialize from here
            print(f"confsets: a result could NOT be saved, and will not open: {error}", file=sys.stderr)
            _records[key] = records.write(ValueError(f"this result could not be saved: {error}"))
    return _records[key]


def parts(value: Any) -> Iterator[Any]:
    """A result and everything in its fields."""
    yield value
    if kind_of(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item)
