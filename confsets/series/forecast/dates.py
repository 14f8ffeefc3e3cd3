"""What the rows' times say: their order across series, their season, and which times come next."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Ints
from confsets.core.record import saved

# Two weeks of working days, which is enough for pandas to tell them from daily rows.
_RECENT_TIMES = 10
# For rows that are so many days apart, at least and at most: the part of a date that is its season.
_CYCLES = {"hour": (0, 0.5), "day_of_week": (0.9, 5), "month": (27, 32), "quarter": (88, 93)}
_SEASONS = {"hour": 24, "day_of_week": 7, "month": 12, "quarter": 4}
# R's `ts` counts time in cycles, so a time's fraction is its season, if there are at most a week's hours.
_FRACTION = "fraction"
_MOST_FRACTIONS = 168
_NO_CYCLE = "none"
_SHORTEST_MONTH = 28


@saved("forecast_calendar")
@dataclass(frozen=True, eq=False)
class Calendar:
    """Times are dates, periods or floats. All the series share one calendar."""

    # The latest distinct times; None if the rows have none.
    recent: pd.Index | None = None
    # The first two times settle the cycle, so that it does not depend on where a series is cut.
    cycle: str | None = None
    seasons: int = 0

    @classmethod
    def without_seasons(cls, recent: pd.Index | None) -> "Calendar":
        return cls(recent=recent, cycle=_NO_CYCLE)

    def comparable(self, times: pd.Index | None) -> pd.Index | None:
        """These times in the calendar's own zone; None if they are of another kind than its own."""
        if times is None or self.recent is None:
            return times
        zone = getattr(self.recent, "tz", None)
        if zone is not None:
            return None if getattr(times, "tz", None) is None else times.tz_convert(zone)
        are_dates = all(
            isinstance(each.dtype, np.dtype) and each.dtype.kind == "M" for each in (times, self.recent)
        )
        return times if are_dates or times.dtype == self.recent.dtype else None

    def after(self, times: pd.Index | None) -> "Calendar":
        if times is None or len(times) == 0:
            return self
        known = times if self.recent is None else self.recent.append(times)
        if not (known.is_monotonic_increasing and known.is_unique):
            known = known.unique().sort_values()
        calendar = replace(self, recent=known[-_RECENT_TIMES:].copy(deep=True))
        if self.cycle is None and len(known) > 1:
            cycle, seasons = _cycle_of(known[:2])
            return replace(calendar, cycle=cycle, seasons=seasons)
        return calendar

    def seasons_of(self, times: pd.Index | None, rows: int) -> Ints:
        """Each row's season, from 0; or -1 for none."""
        if times is None or self.seasons == 0:
            return np.full(rows, -1)
        if self.cycle == _FRACTION:
            return np.round(times.to_numpy() * self.seasons).astype(np.int64) % self.seasons
        return getattr(times, str(self.cycle)).to_numpy(np.int64) % self.seasons

    def ticks(self, times: pd.Index) -> Ints:
        """Each time's rank, in which the calendar's latest is 0."""
        if self.recent is None:
            return pd.factorize(times, sort=True)[0] + 1
        ranks = pd.factorize(self.recent[-1:].append(times), sort=True)[0]
        return ranks[1:] - ranks[0]

    @property
    def frequency(self) -> Any:
        """The step from one time to the next, if they are regular."""
        recent = self.recent
        if recent is None or getattr(recent, "freq", None) is not None:
            return getattr(recent, "freq", None)
        if isinstance(recent, pd.DatetimeIndex):
            return pd.DatetimeIndex(recent, freq="infer").freq or _months_apart(recent)
        gaps = np.diff(recent)
        return gaps.mean() if len(gaps) and np.allclose(gaps, gaps[0], rtol=1e-4, atol=0) else None

    def following(self, last: pd.Index, steps: Ints) -> pd.Index | None:
        """The time so many steps after each of `last`. For irregular times, a guess from the usual gap."""
        step = self.frequency
        if step is None and self.recent is not None and len(self.recent) > 1:
            step = self.recent.to_series().diff().median()
        if step is None or len(last) == 0:
            return None
        if not isinstance(last, pd.DatetimeIndex):
            return last + (steps if isinstance(last, pd.PeriodIndex) else steps * step)
        which, starts = last.factorize()
        count = int(steps.max()) + 1
        runs = [pd.date_range(start, periods=count, freq=step, unit=last.unit) for start in starts]
        return runs[0].append(runs[1:])[which * count + steps].rename(last.name)


def _months_apart(dates: pd.DatetimeIndex) -> pd.DateOffset | None:
    """Pandas finds no frequency in dates such as the 15th of each month."""
    months = np.unique(np.diff(12 * dates.year + dates.month))
    is_same_day = dates.day.nunique() == 1 and dates[0].day <= _SHORTEST_MONTH
    is_regular = len(dates) > 2 and is_same_day and len(months) == 1 and months[0] > 0
    return pd.DateOffset(months=int(months[0])) if is_regular else None


def _cycle_of(first: pd.Index) -> tuple[str, int]:
    """The cycle that suits rows as far apart as these two, and its number of seasons."""
    if first.dtype.kind == "f":
        per_cycle = 1 / (first[1] - first[0])
        is_whole = 1.5 < per_cycle < _MOST_FRACTIONS + 0.5 and abs(per_cycle - round(per_cycle)) < 1e-3
        return (_FRACTION, round(per_cycle)) if is_whole else (_NO_CYCLE, 0)
    dates = first.to_timestamp() if isinstance(first, pd.PeriodIndex) else first
    days = (dates[1] - dates[0]) / pd.Timedelta(days=1)
    for cycle, (least, most) in _CYCLES.items():
        if least <= days <= most:
            return cycle, _SEASONS[cycle]
    return _NO_CYCLE, 0
