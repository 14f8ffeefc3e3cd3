"""A result as the bytes that `pickle` writes."""

import pickle
from typing import Any


def write(result: Any) -> bytes:
    return pickle.dumps(result, protocol=5)


def read(saved: bytes) -> Any:
    try:
        value = pickle.loads(saved)
    except (pickle.UnpicklingError, EOFError):
        raise ValueError("record is not a confsets record") from None
    if isinstance(value, ValueError):  # written in place of a result that could not be saved
        raise value
    return value
