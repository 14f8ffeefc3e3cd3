"""What R needs for forecast intervals."""

from typing import Any

import pandas as pd

from confsets import ForecastIntervals, forecast_intervals
from confsets.core.times import with_years_as_index
from confsets.rbridge import pictures
from confsets.rbridge.vectors import TIMES


def intervals(y: Any, forecast: Any = None, **options: Any) -> ForecastIntervals:
    """R has no scalars, so a forecast of length one is a number, unless it is missing."""
    if isinstance(forecast, pd.Series) and len(forecast) == 1 and forecast.notna().all():
        forecast = forecast.item()
    if isinstance(y, pd.DataFrame) and options.get("by") is None:
        by_year = with_years_as_index(y, "y")
        # Under this name, the years go back to R as a column.
        y = y if by_year is y else by_year.rename_axis(TIMES)
    return forecast_intervals(y, forecast, **options)


def chart(result: Any, series: Any = None, horizon: Any = None) -> dict[str, Any]:
    return pictures._timeline(result._timeline(series, horizon))
