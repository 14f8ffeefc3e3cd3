"""Results as one versioned record of plain values, behind both `pickle` and R's `saveRDS`.

A saved class is a frozen dataclass whose fields are its inputs (rows, options, seed) and its answers.
Whatever is derived from them is a `cached_property`, rebuilt on first use. Field names are part of the
stored format: a new field needs a default, and any other change needs a new VERSION.
"""

import dataclasses
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from confsets.core.inputs import Table
from confsets.core.record_arrays import BUILDERS, describe

VERSION = 1

Saved = TypeVar("Saved", bound=type)
_classes: dict[str, type] = {"table": Table}
_kinds: dict[type, str] = {Table: "table"}
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def saved(kind: str) -> Callable[[Saved], Saved]:
    """Store a dataclass under a name that outlives any move or renaming of the class."""

    def register(cls: Saved) -> Saved:
        def reduce(self: Any, protocol: int) -> Any:
            if type(self) is not cls:  # a user's subclass is theirs to pickle
                return object.__reduce_ex__(self, protocol)
            return from_record, (to_record(self),)

        _classes[kind], _kinds[cls] = cls, kind
        cls.__reduce_ex__ = reduce  # type: ignore[assignment]
        return cls

    return register


def kind_of(value: Any) -> str | None:
    """The name under which a value's class is saved, if it is."""
    return _kinds.get(type(value))


def to_record(result: Any) -> dict[str, Any]:
    """A result, a state or a score as nested dicts and lists of plain values, raw rows included.

    This is what `pickle` and R's `saveRDS` store. Your own functions and models stay in it as they are.

    Parameters
    ----------
    result : result, state or score
        Anything that a confsets function returned.

    Returns
    -------
    dict
        With the keys `format`, `version` and `content`.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.to_record(cs.scores.knn(k=3))
    {'format': 'confsets', 'version': 1, 'content': {'type': 'knn', 'fields': {'k': 3}}}
    """
    return {"format": "confsets", "version": VERSION, "content": _encode(result)}


def from_record(record: dict[str, Any]) -> Any:
    """The result that `to_record` described. It gives the same answers; its fit is rebuilt on first use.

    Parameters
    ----------
    record : dict
        From `to_record`, in this version of confsets or an earlier one.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.from_record(cs.to_record(cs.scores.knn(k=3)))
    knn(k=3)
    """
    if not (
        isinstance(record, dict)
        and record.get("format") == "confsets"
        and isinstance(record.get("version"), int)
        and "content" in record
    ):
        raise ValueError("record is not a confsets record")
    if record["version"] > VERSION:
        raise _too_new(f"has format version {record['version']}, and this confsets reads up to {VERSION}")
    return _decode(record["content"])


# Every pickle names this function, so it must be by its public name.
from_record.__module__ = "confsets"


def _too_new(sign: str) -> ValueError:
    return ValueError(f"this record is from a newer confsets: it {sign}. Upgrade confsets to open it.")


def _encode(value: Any) -> Any:
    cls = type(value)
    if value is None or cls in (bool, int, float, str, bytes):
        return value
    if cls in _kinds:
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return {"type": _kinds[cls], "fields": {name: _encode(getattr(value, name)) for name in names}}
    if cls is list:
        return [_encode(item) for item in value]
    if cls in _COLLECTIONS.values():
        return {"type": cls.__name__, "items": [_encode(item) for item in value]}
    if isinstance(value, dict):
        return {"type": "dict", "items": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if cls is Fraction:
        return {"type": "fraction", "parts": [value.numerator, value.denominator]}
    if described := describe(value):
        return {"type": described[0], "parts": [_encode(part) for part in described[1:]]}
    if cls.__module__.startswith("confsets."):
        raise TypeError(f"{cls.__name__} is not a saved class, so it cannot go in a record")
    return value


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if "fields" in value:
        return _rebuild(kind, {name: _decode(field) for name, field in value["fields"].items()})
    builders: dict[str, Any] = _COLLECTIONS | {"dict": dict, "fraction": Fraction} | BUILDERS
    if kind not in builders:
        raise _too_new(f"holds a {kind!r}")
    if "items" in value:
        return builders[kind](_decode(value["items"]))
    return builders[kind](*_decode(value["parts"]))


def _rebuild(kind: str, fields: dict[str, Any]) -> Any:
    cls = _find(kind)
    unknown = fields.keys() - {field.name for field in dataclasses.fields(cls)}
    if unknown:
        raise _too_new(f"holds a {kind!r} with {min(unknown)!r}")
    return cls(**fields)


def _find(kind: str) -> type:
    """A class registers itself when its module is imported, as `import confsets` sees to."""
    if kind not in _classes:
        raise _too_new(f"holds a {kind!r}")
    return _classes[kind]
