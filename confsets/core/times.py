"""The order of rows whose index says when they were observed."""

import numpy as np
import pandas as pd

# Shuffled rows with this many times run backwards by chance once in 3.6 million.
_FEWEST_TIMES = 10


def are_dates(cells: pd.Index | pd.Series) -> bool:
    kinds = ("datetime64", "datetime", "date", "period")
    return cells.dtype.kind == "M" or pd.api.types.infer_dtype(cells) in kinds


def times_of(index: pd.Index) -> pd.Index:
    """The dates in an index, or its rising floats, which are how R's `ts` keeps time. Else it is empty."""
    known = index.dropna()
    are_times = are_dates(known) or (known.dtype.kind == "f" and known.is_monotonic_increasing)
    return known if are_times else known[:0]


def check_not_reversed(index: pd.Index, name: str) -> None:
    """Shuffled rows pass. Rows that run from the newest would turn each rise into a fall."""
    times = times_of(index)
    if times.is_monotonic_decreasing and times.nunique() >= _FEWEST_TIMES:
        raise out_of_order(name)


def check_not_repeated(seen: pd.Index, index: pd.Index, name: str) -> None:
    """Refuse rows that go over several of the times seen once more. Rows that merely come late pass."""
    times = times_of(index)
    if len(times) == 0 or times.inferred_type != seen.inferred_type or not seen.is_monotonic_increasing:
        return
    for start in np.flatnonzero(seen == times[0])[:1]:
        again = seen[start : start + len(times)]
        if again.equals(times[: len(again)]) and again.nunique() > 1:
            raise seen_before(name, times[0], seen[-1])


def out_of_order(name: str) -> ValueError:
    return ValueError(f"{name} is not in order of time, oldest first; sort it with sort_index()")


def seen_before(name: str, first: object, last: object) -> ValueError:
    return ValueError(f"{name} starts at {first}, but the state has reached {last}; pass only the later rows")
