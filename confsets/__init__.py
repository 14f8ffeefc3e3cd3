"""Exact conformal prediction sets for densities and for classified streams."""

from importlib import import_module
from typing import Any

_HOMES = {
    "conformal_pvalues": "sets.pvalues",
    "kde_prediction_set": "sets.build",
    "prediction_set": "sets.build",
    "PredictionSet": "sets.result",
    "detect_anomalies": "sets.anomalies",
    "control_chart": "sets.control",
    "conjugate_predict_stream": "stream.predict",
    "conformal_predict_stream": "stream.predict",
    "learn": "stream.predict",
    "evaluate": "stream.predict",
    "classify": "stream.classify",
    "prediction_band": "regression.band",
    "prediction_intervals": "regression.intervals",
    "oracle_set": "diagnostics.oracle",
    "symmetric_difference": "diagnostics.difference",
    "coverage_check": "diagnostics.coverage",
    "coverage_study": "diagnostics.study",
    "drift_check": "diagnostics.drift",
    "from_record": "core.record",
    "to_record": "core.record",
    "SmallSampleWarning": "core.warnings",
    "UnboundedSetWarning": "core.warnings",
    "ConfsetsWarning": "core.warnings",
}
__all__ = [*_HOMES, "distributions", "scores"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"confsets.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"confsets.{name}")
    raise AttributeError(f"module 'confsets' has no attribute {name!r}")
