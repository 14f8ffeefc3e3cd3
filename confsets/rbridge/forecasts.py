"""What R needs for forecast intervals."""

from typing import Any

import pandas as pd

from confsets import ForecastIntervals, forecast_intervals
from confsets.rbridge import pictures


def intervals(y: Any, forecast: Any = None, **options: Any) -> ForecastIntervals:
    """R has no scalars, so a forecast of length one is a number, unless it is missing."""
    if isinstance(forecast, pd.Series) and len(forecast) == 1 and forecast.notna().all():
        forecast = forecast.item()
    return forecast_intervals(y, forecast, **options)


def chart(result: Any, series: Any = None, horizon: Any = None) -> dict[str, Any]:
    return pictures._timeline(result._timeline(series, horizon))
