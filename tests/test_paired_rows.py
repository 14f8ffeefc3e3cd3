"""Every argument that is paired with a table's rows is refused if its labels are in another order."""

import inspect
from functools import cache

import pandas as pd
import pytest

import confsets as cs
from tests.test_inputs_everywhere import DATA, LABELS, LABELS_NEW, NEW, Y_NEW, Y, public

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")

PAIRED = ("y", "y_new", "forecast", "by", "subjects")
CASES = [
    (name, argument)
    for name, function in public().items()
    for argument in PAIRED
    if argument in inspect.signature(function).parameters
    and not name.startswith("StreamState.")
    # These are the series itself, and one label.
    and (name, argument) not in [("forecast_intervals", "y"), ("RegressionSet.plot", "by")]
]
GROUPS, GROUPS_NEW = (pd.Series(list("uv") * (len(rows) // 2)) for rows in (DATA, NEW))


@cache
def result_of(kind, grouped):
    options = {"by": GROUPS} if grouped else {}
    return {
        "PredictionBand": lambda: cs.prediction_band(DATA, Y, **options),
        "PredictionIntervals": lambda: cs.prediction_intervals(DATA, Y, None if grouped else NEW, **options),
        "RegressionSet": lambda: cs.regression_set(DATA, Y, **options),
        "StreamResult": lambda: cs.classify(DATA, LABELS, NEW),
    }.get(kind, lambda: cs.prediction_set(DATA, score="mean", **options))()


def arguments_of(name, paired):
    parameters = inspect.signature(public()[name]).parameters
    kind = {"evaluate": "StreamResult"}.get(name, name.partition(".")[0] if "." in name else "RegressionSet")
    asks = "self" in parameters or "result" in parameters
    labels = (LABELS_NEW if asks else LABELS) if "classes" in parameters else Y
    values = dict.fromkeys(["data", "X", "x"], DATA) | dict.fromkeys(["new", "X_new", "x_new"], NEW)
    values |= {"y": pd.Series(labels), "y_new": pd.Series(Y_NEW), "score": "mean", "q": 0.5}
    values |= {"forecast": pd.Series(Y), "subjects": pd.Series(range(len(DATA))) // 2}
    values["by"] = GROUPS_NEW if asks else GROUPS
    if asks:
        values["self"] = values["result"] = result_of(kind, paired == "by" and "self" in parameters)
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    optional = ["new", "y_new"] if name.startswith("coverage_") else ["new"] * ("new" in parameters)
    optional += ["X_new"] * (paired == "by" and "self" in parameters and "X_new" in parameters)
    optional += ["y_new"] * (name == "PredictionIntervals.contains")
    return {key: values[key] for key in (*required, *optional, paired)}


@pytest.mark.parametrize(("name", "paired"), CASES)
def test_labels_in_another_order_are_refused(name, paired):
    arguments = arguments_of(name, paired)
    arguments[paired] = arguments[paired][::-1]
    with pytest.raises(ValueError, match=f"^{paired} has the index labels of .* in another order"):
        public()[name](**arguments)
