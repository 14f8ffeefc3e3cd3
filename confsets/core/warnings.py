"""The package's warnings, attributed to the caller's own line."""

import inspect
import warnings


class ConfsetsWarning(UserWarning):
    """The base of every warning that confsets gives."""


class SmallSampleWarning(ConfsetsWarning):
    """There are too few rows to exclude anything at the requested level."""


class UnboundedSetWarning(ConfsetsWarning):
    """The set has infinite volume."""


def warn(message: str, category: type[ConfsetsWarning] = ConfsetsWarning) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("confsets", "functools"):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)
