"""Exact conformal prediction sets for densities and for classified streams."""

from confsets import distributions, migration, scores  # noqa: F401  (migrations register themselves)
from confsets.core.record import from_record, to_record
from confsets.core.warnings import ConfsetsWarning, SmallSampleWarning, UnboundedSetWarning
from confsets.diagnostics.coverage import coverage_chart, coverage_check
from confsets.diagnostics.difference import symmetric_difference
from confsets.diagnostics.oracle import OracleSet, oracle_set
from confsets.diagnostics.study import CoverageStudy, coverage_study
from confsets.regression.band import PredictionBand, prediction_band
from confsets.regression.conditional import RegressionSet, RowSet, regression_set
from confsets.regression.intervals import PredictionIntervals, prediction_intervals
from confsets.sets.anomalies import detect_anomalies
from confsets.sets.build import kde_prediction_set, prediction_set
from confsets.sets.control import control_chart
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet
from confsets.sets.pvalues import conformal_pvalues
from confsets.stream.drift import DriftResult, drift_check
from confsets.stream.forecast import ForecastIntervals, forecast_intervals
from confsets.stream.predict import (
    classify,
    conformal_predict_stream,
    conjugate_predict_stream,
    evaluate,
    learn,
)
from confsets.stream.result import StreamResult
from confsets.stream.state import StreamState

__all__ = [
    "ConfsetsWarning",
    "CoverageStudy",
    "DriftResult",
    "ForecastIntervals",
    "GroupedSet",
    "OracleSet",
    "PredictionBand",
    "PredictionIntervals",
    "PredictionSet",
    "RegressionSet",
    "RowSet",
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
    "prediction_band",
    "prediction_intervals",
    "prediction_set",
    "regression_set",
    "scores",
    "symmetric_difference",
    "to_record",
]
