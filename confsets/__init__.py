"""Exact conformal prediction sets for densities and for classified streams."""

from confsets import distributions, migrations, scores  # noqa: F401  (migrations register themselves)
from confsets.core.record import from_record, to_record, without_rows
from confsets.core.warnings import ConfsetsWarning, SmallSampleWarning, UnboundedSetWarning
from confsets.diagnostics.coverage import coverage_chart, coverage_check
from confsets.diagnostics.difference import overlap, symmetric_difference
from confsets.diagnostics.oracle import OracleSet, oracle_set
from confsets.diagnostics.study import CoverageStudy, coverage_study
from confsets.geometry.field import GeometryError
from confsets.labels.predict import (
    classify,
    conformal_predict_stream,
    conjugate_predict_stream,
    evaluate,
    learn,
)
from confsets.labels.result import StreamResult
from confsets.labels.select import select
from confsets.labels.selection import Selection
from confsets.labels.state import StreamState
from confsets.regression.band.prediction_band import PredictionBand, prediction_band
from confsets.regression.conditional import RegressionSet, RowSet, regression_set
from confsets.regression.intervals import PredictionIntervals, prediction_intervals
from confsets.series.control import control_chart
from confsets.series.drift import DriftResult, DriftState, drift_check
from confsets.series.forecast import ForecastIntervals, ForecastState, forecast_intervals
from confsets.sets.anomalies import detect_anomalies
from confsets.sets.build import kde_prediction_set, prediction_set
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet
from confsets.sets.pvalues import conformal_pvalues

__version__ = "0.3.0"

__all__ = [
    "ConfsetsWarning",
    "CoverageStudy",
    "DriftResult",
    "DriftState",
    "ForecastIntervals",
    "ForecastState",
    "GeometryError",
    "GroupedSet",
    "OracleSet",
    "PredictionBand",
    "PredictionIntervals",
    "PredictionSet",
    "RegressionSet",
    "RowSet",
    "Selection",
    "SmallSampleWarning",
    "StreamResult",
    "StreamState",
    "UnboundedSetWarning",
    "classify",
    "conformal_predict_stream",
    "conformal_pvalues",
    "conjugate_predict_stream",
    "control_chart",
    "coverage_chart",
    "coverage_check",
    "coverage_study",
    "detect_anomalies",
    "distributions",
    "drift_check",
    "evaluate",
    "forecast_intervals",
    "from_record",
    "kde_prediction_set",
    "learn",
    "oracle_set",
    "overlap",
    "prediction_band",
    "prediction_intervals",
    "prediction_set",
    "regression_set",
    "scores",
    "select",
    "symmetric_difference",
    "to_record",
    "without_rows",
]


def __dir__() -> list[str]:
    """The public names, without the folders that importing them brings along."""
    return [*__all__, "__version__"]
