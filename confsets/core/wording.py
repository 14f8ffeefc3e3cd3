"""How every result words its level, its numbers and its columns."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np


def percent(share: Fraction | float) -> str:
    """In full if it ends within nine decimals, and otherwise to four figures."""
    share = Fraction(share).limit_denominator(10**9)
    return f"{float(100 * share):.{10 if (10**9 * share).denominator == 1 else 4}g}%"


def count_text(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def promise(level: Fraction, verb: str = "covers at least") -> str:
    return f"alpha = {float(level):g} {verb} {percent(1 - level)}"


def distinct(values: Any, digits: int = 6) -> list[str]:
    """Numbers to `digits` figures, or to as many more as show the smallest gap between them to two."""
    numbers = np.ravel(values).astype(float)
    finite = np.unique(numbers[np.isfinite(numbers)])
    sizes = np.maximum(np.abs(finite[:-1]), np.abs(finite[1:]))
    gap = (finite[1:] / sizes - finite[:-1] / sizes).min(initial=1)
    needed = int(np.ceil(-np.log10(max(gap, 1e-15)))) + 2
    if (
        needed > digits and 10**digits <= sizes.max(initial=0) < 1e15
    ):  # epoch seconds read best when written out
        needed = max(needed, int(np.log10(sizes.max())) + 1)
    return [f"{number:.{max(digits, needed)}g}" for number in numbers]


def intervals_text(intervals: Any) -> str:
    ends = distinct(intervals)
    return " and ".join(f"[{lower}, {upper}]" for lower, upper in zip(ends[::2], ends[1::2], strict=True))


def columns_text(columns: Iterable[Any], named: bool) -> str:
    """As in "2 columns (a, b)", so that a column that slipped in is seen. Long lists keep both ends."""
    names = [str(column) for column in columns]
    shown = names if len(names) <= 10 else [*names[:7], "...", *names[-2:]]
    return count_text(len(names), "column") + f" ({', '.join(shown)})" * named


def some_names(labels: list[Any]) -> str:
    others = f" and {len(labels[10:]):,} more" if labels[10:] else ""
    return ", ".join(map(repr, labels[:10])) + others


def omitted_text(count: int) -> str:
    """The line that a result adds under nan_policy="omit"; empty if no row was left out."""
    rows = count_text(count, "incomplete row")
    return f"{rows} left out; the guarantee is for complete rows." if count else ""
