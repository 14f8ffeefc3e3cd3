"""Results as one versioned record of plain values, behind both `pickle` and R's `saveRDS`.

A saved class is a frozen dataclass whose fields hold its rows, its options and whatever was fitted or tuned,
so that later tuning cannot change its answers. What follows from those by arithmetic alone is a
`cached_property`. Field names are part of the stored format: once a VERSION is released, any change needs
the next one, and a function in `confsets.migrations`.

A constant that an opened result reads is part of the format too. It is either stored in a field, or kept in
the `frozen.py` of its folder.
"""

import dataclasses
import zlib
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from confsets.core.inputs import Table
from confsets.core.record_arrays import BUILDERS, describe

VERSION = 3

Saved = TypeVar("Saved", bound=type)
Result = TypeVar("Result")
_classes: dict[str, type] = {"table": Table}
_kinds: dict[type, str] = {Table: "table"}
_migrations: dict[tuple[int, str], "Migration"] = {}
_PLAIN = (type(None), bool, int, float, str, bytes)
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def saved(kind: str) -> Callable[[Saved], Saved]:
    """Store a dataclass under a name that outlives any move or renaming of the class."""

    def register(cls: Saved) -> Saved:
        def reduce(self: Any, protocol: int) -> Any:
            if type(self) is not cls:  # a user's subclass is theirs to pickle
                return object.__reduce_ex__(self, protocol)
            return from_record, (to_record(self),)

        _classes[kind] = cls
        _kinds[cls] = kind
        cls.__reduce_ex__ = reduce  # type: ignore[assignment]
        return cls

    return register


class Stored:
    """A value between two versions: its kind, and its fields by name, each of them already opened."""

    def __init__(self, kind: str, /, **fields: Any) -> None:
        self.kind = kind
        self.fields = fields


Migration = Callable[..., Stored]


def stored(value: Any) -> Stored:
    """The kind and the fields of an instance of a saved class."""
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return Stored(_kinds[type(value)], **{name: getattr(value, name) for name in names})


def migrates(kind: str, *, version: int) -> Callable[[Migration], Migration]:
    """Register the function from a kind's fields in `version` to what it is in the next version."""

    def register(migration: Migration) -> Migration:
        if (version, kind) in _migrations:
            raise ValueError(f"{kind!r} already has a migration from version {version}")
        _migrations[version, kind] = migration
        return migration

    return register


def renames(kind: str, *, version: int, **new_names: str) -> None:
    """Register a migration from `version` that only renames fields, given as old="new"."""

    @migrates(kind, version=version)
    def rename(**fields: Any) -> Stored:
        return Stored(kind, **{new_names.get(name, name): value for name, value in fields.items()})


def kind_of_class(cls: type) -> str:
    return _kinds[cls]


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
        With the keys `format`, `version`, `content` and `checksum`.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.to_record(cs.scores.knn(k=3))["content"]
    {'type': 'knn', 'fields': {'k': 3}}
    """
    content = _encode(result)
    return {"format": "confsets", "version": VERSION, "content": content, "checksum": _checksum(content)}


def from_record(record: dict[str, Any]) -> Any:
    """The result that `to_record` described. It gives the same answers.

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
    if not (isinstance(record, dict) and record.get("format") == "confsets"):
        raise ValueError("record is not a confsets record")
    version = record.get("version")
    if not isinstance(version, int) or version < 1 or "content" not in record:
        raise _damaged("it lacks its version or its content")
    if version > VERSION:
        raise ValueError(
            f"this record is from a newer confsets: it has format version {version}, and this one reads up "
            f"to {VERSION}. Upgrade confsets to open it."
        )
    if version > 1 and record.get("checksum") != _checksum(record["content"]):
        raise _damaged("its content does not match its checksum")
    try:
        return _decode(record["content"], version)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise _damaged(f"{type(error).__name__}: {error}") from error


# Every pickle names this function, so it must be by its public name.
from_record.__module__ = "confsets"


def without_rows(result: Result) -> Result:
    """A copy of a result that holds no row of the data, to be saved or passed on.

    It gives the same answers for new rows. It keeps what was fitted, and the ranked rows' scores in sorted
    order. A fit holds statistics such as a column's median, which can equal a cell of the data.
    Your own model stays in it as it is, with whatever rows that holds.

    Parameters
    ----------
    result : result
        One whose score is fixed. A small table's is not, unless it was made with ``method="split"``; nor is
        one that has rows for kernels or neighbours. Those need their rows for every answer, and are refused.

    Examples
    --------
    >>> import pickle, confsets as cs
    >>> rows = cs.distributions.ring.rvs(2000, random_state=0)
    >>> s = cs.without_rows(cs.prediction_set(rows, method="split"))
    >>> s.contains([[0, 0], rows.mean(axis=0) + [9, 0]]).tolist()
    [False, False]
    >>> rows[0].tobytes() in pickle.dumps(s)
    False
    """
    if not hasattr(result, "_without_rows"):
        raise ValueError(
            f"result must be a confsets result that can give up its rows, not {type(result).__name__}"
        )
    return result._without_rows()


def _damaged(sign: str) -> ValueError:
    return ValueError(f"this confsets record is damaged ({sign}); open another copy, or compute it again")


def _checksum(value: Any, running: int = 0) -> int:
    """Of the plain values. Users' own functions and models are their libraries' to check."""
    if type(value) is dict:
        value = [[key, value[key]] for key in sorted(value, key=str)]
    if type(value) is list:
        for item in value:
            running = _checksum(item, running)
        value = len(value)
    if type(value) is bytes:
        return zlib.crc32(value, running)
    return zlib.crc32(ascii(value).encode(), running) if type(value) in _PLAIN else running


def _encode(value: Any) -> Any:
    cls = type(value)
    if cls in _PLAIN:
        return value
    if cls in _kinds:
        fields = stored(value).fields
        return {"type": _kinds[cls], "fields": {name: _encode(field) for name, field in fields.items()}}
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


def _decode(value: Any, version: int) -> Any:
    if isinstance(value, list):
        return [_decode(item, version) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if "fields" in value:
        fields = {name: _decode(field, version) for name, field in value["fields"].items()}
        return _opened(Stored(kind, **fields), version)
    builders: dict[str, Any] = _COLLECTIONS | {"dict": dict, "fraction": Fraction} | BUILDERS
    if "items" in value:
        return builders[kind](_decode(value["items"], version))
    return builders[kind](*_decode(value["parts"], version))


def _opened(value: Stored, version: int) -> Any:
    """Today's instance, through each migration from `version` on."""
    for step in range(version, VERSION):
        if migration := _migrations.get((step, value.kind)):
            value = migration(**value.fields)
    cls = _classes[value.kind]
    # Today's default need not be the value that was lost.
    for field in dataclasses.fields(cls):
        if field.init and field.name not in value.fields:
            raise ValueError(f"a {value.kind!r} lacks its {field.name!r}")
    return cls(**value.fields)
