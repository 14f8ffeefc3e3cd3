"""The order of rows whose index says when they were observed."""

import numpy as np
import pandas as pd

# Shuffled rows with this many times run backwards by chance once in 3.6 million.
_FEWEST_TIMES = 10


def times_of(index: pd.Index) -> pd.Index:
    """The dates in an index, or its rising floats, which are how R's `ts` keeps time. Else it is empty."""
    known = index.dropna()
    dated = known.inferred_type in ("datetime64", "datetime", "date", "period")
    return known if dated or (known.dtype.kind == "f" and known.is_monotonic_increasing) else known[:0]


def check_in_order(index: pd.Index, name: str) -> None:
    if not times_of(index).is_monotonic_increasing:
        raise _out_of_order(name)


def check_not_reversed(index: pd.Index, name: str) -> None:
    """Shuffled rows pass. Rows that run from the newest would turn each rise into a fall."""
    times = times_of(index)
    if times.is_monotonic_decreasing and times.nunique() >= _FEWEST_TIMES:
        raise _out_of_order(name)


def check_follows(last: pd.Index, index: pd.Index, name: str) -> None:
    """Refuse a series that starts before the last time seen, if there was one."""
    first = times_of(index)[:1]
    both = last.append(first) if len(last) and len(first) else last[:0]
    comparable = len(both) and last.inferred_type == first.inferred_type and both.inferred_type != "mixed"
    if comparable and not both.is_monotonic_increasing:
        raise _seen_before(name, first[0], last[0])


def check_not_repeated(seen: pd.Index, index: pd.Index, name: str) -> None:
    """Refuse rows that go over several of the times seen once more. Rows that merely come late pass."""
    times = times_of(index)
    if len(times) == 0 or times.inferred_type != seen.inferred_type or not seen.is_monotonic_increasing:
        return
    for start in np.flatnonzero(seen == times[0])[:1]:
        again = seen[start : start + len(times)]
        if again.equals(times[: len(again)]) and again.nunique() > 1:
            raise _seen_before(name, times[0], seen[-1])


def _out_of_order(name: str) -> ValueError:
    return ValueError(f"{name} is not in order of time, oldest first; sort it with sort_index()")


def _seen_before(name: str, first: object, last: object) -> ValueError:
    return ValueError(f"{name} starts at {first}, but the state has reached {last}; pass only the later rows")
