"""What `forecast_intervals` carries from call to call."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from confsets.conformal.groups import Groups
from confsets.core.arrays import Ints
from confsets.core.record import saved
from confsets.series.forecast.constants import Constants
from confsets.series.forecast.dates import Calendar
from confsets.series.forecast.memory import Memory, Method, Tables

# Where the forecasts come from.
DEFAULT = "default"
GIVEN = "given"
FUNCTION = "function"


@saved("forecast_waiting")
@dataclass(frozen=True, eq=False)
class Waiting:
    """The rows after each series' last value. They may yet come; if later ones do instead, they are gaps."""

    series: Ints
    times: pd.Index | None

    @classmethod
    def none(cls) -> "Waiting":
        return cls(series=np.empty(0, np.int64), times=None)

    def take(self, rows: Any) -> "Waiting":
        return Waiting(series=self.series[rows], times=None if self.times is None else self.times[rows])


@saved("forecast_state")
@dataclass(frozen=True, eq=False, repr=False)
class ForecastState:
    """What `forecast_intervals` carries from call to call. Pass it as `state=`.

    It holds averages, and each series' last value and latest errors, so it does not grow with time. Only if
    `forecast` was a function does it hold the whole history, which that function will need.
    """

    _options: dict[str, Any]
    _constants: dict[str, Any]
    _source: str
    _horizons: Ints
    # The series, or None if there is only one.
    _groups: Groups | None
    _calendar: Calendar
    # By the series' number: the time of its last value, if it had one.
    _last_times: pd.Series | None
    _waiting: Waiting
    _histories: dict[int, pd.Series]
    _tables: Tables
    # Rows with a gap, which could not be judged.
    _omitted: int

    def __repr__(self) -> str:
        judged = self._tables["tallies"]["n"][..., 0].sum()
        return f"<forecast state: {judged:,} intervals judged>"

    @property
    def _levels(self) -> tuple[Fraction, ...]:
        return self._options["alpha"]

    @property
    def _level_order(self) -> Ints:
        """Where each of the caller's levels lies among the method's, which fall."""
        return (-np.array(self._levels, float)).argsort().argsort()

    @property
    def _count(self) -> int:
        return 1 if self._groups is None else len(self._groups.labels)

    @property
    def _method(self) -> Method:
        lower, upper = self._options["bounds"] or (None, None)
        return Method(
            horizons=self._horizons,
            alphas=np.array(sorted(self._levels, reverse=True), float),
            lower=lower,
            upper=np.inf if upper is None else upper,
            constants=Constants(**self._constants),
            makes_forecasts=self._source == DEFAULT,
        )

    def _memory(self) -> Memory:
        """A copy to work on, with room for any new series or seasons."""
        return Memory.start(self._method, self._count, self._calendar.seasons).restore(self._tables)

    def _without_rows(self) -> NoReturn:
        kept = (
            "the whole history" if self._source == FUNCTION else "only the last value and the latest errors"
        )
        raise ValueError(
            "a forecast starts from the latest rows, so it cannot do without them; the least that can be "
            f"saved is its .state, which holds {kept} of each series"
        )
