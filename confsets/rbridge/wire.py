"""Messages as bytes, in the part of R's own serialisation format that has no attributes.

Both hosts carry nothing but these bytes, so neither one's conversions can turn an NA into a number or a
vector into a scalar. A message is a nest of lists, arrays, strings, bytes and None. The format is described
in "R Internals", under "Serialization Formats"; this is version 2, in the machine's byte order.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

NA_INTEGER = -(2**31)

# R's codes for its types, from Rinternals.h and serialize.c.
_CHARS = 9
_INTEGER = 13
_DOUBLE = 14
_STRING = 16
_LIST = 19
_RAW = 24
_NULL = 254
# The flag that marks a string as UTF-8.
_UTF8 = 8 << 12
# Binary; the format's version; the R that wrote it (4.0.0); and the oldest R that can read it (2.3.0).
_HEADER = b"B\n" + struct.pack("3i", 2, 0x040000, 0x020300)


class Raw(list[bytes]):
    """One raw vector, in parts that are joined only as the message is."""


def loads(message: Any) -> Any:
    """Arrays in the answer are views of the message."""
    return _read(memoryview(message).cast("B"), len(_HEADER))[0]


def dumps(value: Any) -> bytearray:
    return bytearray().join([_HEADER, *_write(value)])


def _read(message: memoryview, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where the next one begins."""
    (flags,) = struct.unpack_from("i", message, start)
    kind = flags & 0xFF
    if kind == _NULL:
        return None, start + 4
    length, at = _read_length(message, start + 4)
    if kind == _LIST:
        items = []
        for _ in range(length):
            item, at = _read(message, at)
            items.append(item)
        return items, at
    if kind == _STRING:  # always of length one; text in bulk travels as bytes
        return _read(message, at)
    if kind in (_CHARS, _RAW):
        cells = bytes(message[at : at + length])
        return cells if kind == _RAW else cells.decode(errors="backslashreplace"), at + length
    array = np.frombuffer(message, {_INTEGER: np.int32, _DOUBLE: np.float64}[kind], length, at)
    return array, at + array.nbytes


def _read_length(message: memoryview, start: int) -> tuple[int, int]:
    """A vector's length, and where its cells begin. A long one has -1, then its length in two halves."""
    (length,) = struct.unpack_from("i", message, start)
    if length != -1:
        return length, start + 4
    upper, lower = struct.unpack_from("2I", message, start + 4)
    return upper << 32 | lower, start + 12


def _write(value: Any) -> Iterator[Any]:
    match value:
        case None:
            yield struct.pack("i", _NULL)
        case str():
            yield struct.pack("2i", _STRING, 1) + _chars(value)
        case bytes():
            yield from (_start(_RAW, len(value)), value)
        case Raw():
            yield from (_start(_RAW, sum(map(len, value))), *value)
        case list() | tuple():
            yield struct.pack("2i", _LIST, len(value))
            for item in value:
                yield from _write(item)
        case _:
            real = np.asarray(value).dtype.kind == "f"
            array = np.ascontiguousarray(value, np.float64 if real else np.int32)
            yield from (_start(_DOUBLE if real else _INTEGER, array.size), array.data)


def _start(kind: int, length: int) -> bytes:
    if length < 2**31:
        return struct.pack("2i", kind, length)
    return struct.pack("2i2I", kind, -1, *divmod(length, 2**32))


def _chars(text: str) -> bytes:
    cells = text.encode(errors="backslashreplace")
    return struct.pack("2i", _CHARS | _UTF8, len(cells)) + cells
