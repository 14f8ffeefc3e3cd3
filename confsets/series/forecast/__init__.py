"""Intervals for the coming values of one series or many.

Start at `intervals.py`, which reads a call, and `tracking.py`, which takes rows through each stage in turn.
"""

from confsets.series.forecast.intervals import forecast_intervals
from confsets.series.forecast.result import ForecastIntervals
from confsets.series.forecast.state import ForecastState

__all__ = ["ForecastIntervals", "ForecastState", "forecast_intervals"]
