"""The order of rows whose index says when they were observed."""

import re

import numpy as np
import pandas as pd

# Shuffled rows with this many times run backwards by chance once in 3.6 million.
_FEWEST_TIMES = 10
# Numbers in this range are taken for years. Those of a frame's rows, if it was reversed, run down to 0.
_YEARS = (1500, 2200)
_YEAR_NAMES = ("year", "years", "yr")
# A date as a file holds it, year first, which alone cannot be misread.
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")


def are_dates(cells: pd.Index | pd.Series) -> bool:
    kinds = ("datetime64", "datetime", "date", "period")
    return cells.dtype.kind == "M" or pd.api.types.infer_dtype(cells) in kinds


def with_dates_as_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Tables from polars and R have no index, and keep their dates in a column."""
    if frame.shape[1] == 1:
        return frame
    dated = [
        at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "MO" and are_dates(frame.iloc[:, at])
    ]
    return frame.set_index(frame.columns[dated[0]]) if len(dated) == 1 else frame


def with_years_as_index(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """A column called "year" that holds years names the rows, and is not one of the frame's series."""
    for at, label in enumerate(frame.columns if frame.shape[1] > 1 else ()):
        if str(label).lower() in _YEAR_NAMES and _are_years(years := pd.Index(frame.iloc[:, at])):
            if not (years.is_monotonic_increasing and years.is_unique) or are_dates(frame.index):
                raise ValueError(
                    f"{name}: column {label!r} holds years, which can name the rows only if they rise from "
                    "row to row and there are no dates; sort the rows, or give dates in its place, and if "
                    "the rows are of several series, name those with by="
                )
            # As floats they are times, like those of R's `ts`. Whole numbers would be positions.
            return frame.drop(columns=label).set_axis(years.astype(float))
    return frame


def _are_years(numbers: pd.Index) -> bool:
    is_numeric = len(numbers) > 0 and numbers.dtype.kind in "iuf"
    return is_numeric and _YEARS[0] <= numbers.min() <= numbers.max() <= _YEARS[1]


def times_of(index: pd.Index) -> pd.Index:
    """The dates in an index, or its rising floats, which are how R's `ts` keeps time. Else it is empty."""
    known = _parsed(index.dropna())
    are_times = are_dates(known) or (known.dtype.kind == "f" and known.is_monotonic_increasing)
    return known if are_times else known[:0]


def _parsed(index: pd.Index) -> pd.Index:
    """As dates, if it is text that `read_csv` could have read as dates."""
    if len(index) == 0 or not (isinstance(index[0], str) and _ISO_DATE.fullmatch(index[0])):
        return index
    try:
        dates = pd.to_datetime(index, format="ISO8601")
    except ValueError:
        return index
    # The season 2010-11 is followed by 2011-12, which is not thirteen months later.
    are_seasons = all(
        str(label)[5:] == f"{(year + 1) % 100:02}" for label, year in zip(index, dates.year, strict=True)
    )
    return index if are_seasons else dates


def check_not_reversed(index: pd.Index, name: str) -> None:
    """Shuffled rows pass. Rows that run from the newest would turn each rise into a fall."""
    if len(index) < _FEWEST_TIMES:
        return
    times = index if _are_years(index) else times_of(index)
    if times.is_monotonic_decreasing and times.nunique() >= _FEWEST_TIMES:
        raise out_of_order(name)


def check_not_repeated(seen: pd.Index, index: pd.Index, name: str) -> None:
    """Refuse rows that go over several of the times seen once more. Rows that merely come late pass."""
    times = times_of(index)
    seen = _parsed(seen) if len(times) else seen
    if len(times) == 0 or times.inferred_type != seen.inferred_type or not seen.is_monotonic_increasing:
        return
    for start in np.flatnonzero(seen == times[0])[:1]:
        again = seen[start : start + len(times)]
        if again.equals(times[: len(again)]) and again.nunique() > 1:
            raise seen_before(name, times[0], seen[-1])


def out_of_order(name: str) -> ValueError:
    return ValueError(f"{name} is not in order of time, oldest first; sort its rows by their dates")


def seen_before(name: str, first: object, last: object) -> ValueError:
    return ValueError(f"{name} starts at {first}, but the state has reached {last}; pass only the later rows")
