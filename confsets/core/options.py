"""Checks of scalar options."""

from collections.abc import Collection, Sized
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np

_MOST_LEVELS = 10_000


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def read_level(value: Any, name: str = "alpha") -> Fraction:
    """A probability in (0, 1) as the fraction that was meant, so that 1 - 0.9 is 1/10."""
    if not is_number(value):
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}")
    if not 0 < value < 1:
        hint = ""
        if 1 < value < 100:
            share = value / 100
            meant = min(share, 1 - share) if name in ("alpha", "fdr") else share
            hint = f"; if {value:g} is a percentage, pass {name}={meant:.6g}"
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}{hint}")
    # Through text, so that a float32 0.7 is read as 0.7.
    level = Fraction(str(value)).limit_denominator(10**9)
    if not 0 < level < 1:
        raise ValueError(f"{name} must be at least 1e-9 away from 0 and from 1, not {value}")
    return level


def read_levels(alpha: Any) -> tuple[Fraction, ...]:
    """One level or several, in the caller's order and without repeats."""
    if isinstance(alpha, Sized) and np.iterable(alpha) and len(alpha) > _MOST_LEVELS:
        raise ValueError(f"alpha may have at most {_MOST_LEVELS:,} levels, not {len(alpha):,}")
    values = np.ravel(alpha) if hasattr(alpha, "dtype") or np.ndim(alpha) == 0 else alpha
    levels = tuple(dict.fromkeys(read_level(value) for value in values))
    if not levels:
        raise ValueError("alpha is empty; give at least one level")
    return levels


def pick_level(levels: tuple[Fraction, ...], alpha: Any) -> Fraction:
    """The level that a question about a result refers to."""
    listed = ", ".join(f"{float(level):g}" for level in levels)
    if alpha is None:
        if len(levels) > 1:
            raise ValueError(f"this result has several levels ({listed}); choose one with alpha=")
        return levels[0]
    level = read_level(alpha)
    if level not in levels:
        raise ValueError(f"alpha={alpha} is not among this result's levels ({listed})")
    return level


def read_choice(value: Any, name: str, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def read_count(value: Any, name: str, minimum: int = 1) -> int:
    """A whole number; 5.0 counts, since that is how R writes 5."""
    whole = is_number(value) and (isinstance(value, Integral) or float(value).is_integer())
    if not whole or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def read_positive(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")
    return float(value)


def read_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)
