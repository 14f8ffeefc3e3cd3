"""Checks of `to_r` and `from_r`, which start R and so run in a process of their own."""

import gc
import pickle

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from confsets.rbridge import expose, from_r, to_r


def check():
    from rpy2.robjects import globalenv, r

    expose()
    expose()
    frames(r, globalenv)
    results(r, globalenv)
    print("checked")


def frames(r, globalenv):
    frame = pd.DataFrame(
        {
            "row": [0, 5],
            "big": [2**40, 1],
            "größe": [0.5, np.nan],
            "text": ["日本", None],
            "flag": pd.array([True, None], "boolean"),
            "count": pd.array([None, 3], "Int64"),
            "kind": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "when": pd.to_datetime(["2024-07-01 12:00", None]).tz_localize("Europe/Paris"),
        },
        index=[7, 0],
    )
    globalenv["frame"] = to_r(frame)
    r("""testthat::expect_identical(frame, data.frame(
      row = c(0L, 5L), big = c(2^40, 1), "größe" = c(0.5, NA), text = c("日本", NA), flag = c(TRUE, NA),
      count = c(NA, 3L), kind = ordered(c("b", NA), c("b", "a")),
      when = as.POSIXct(c("2024-07-01 12:00", NA), "Europe/Paris"), row.names = c(7L, 0L), check.names = FALSE
    ))""")
    back = from_r(r("frame"))
    assert back.index.tolist() == [7, 0] and back.columns.tolist() == frame.columns.tolist()
    assert back.isna().to_numpy().tolist() == frame.isna().to_numpy().tolist()
    for name in frame:
        assert back[name].dropna().tolist() == frame[name].dropna().tolist()

    matrix = np.arange(6.0).reshape(2, 3)
    assert list(r["["](to_r(matrix), 1, 3)) == [2]
    np.testing.assert_array_equal(from_r(to_r(matrix)), matrix)
    assert from_r(r("c(a = 1L, b = NA)")).isna().to_dict() == {"a": False, "b": True}


def results(r, globalenv):
    made = cs.kde_prediction_set([0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7], alpha=0.2, bandwidth=1)
    globalenv["s"] = to_r(made)
    assert from_r(r("s")) is made
    assert from_r(r("tidy(s)"))["component"].tolist() == [1, 2]

    long = from_r(r("list(drift_check(setNames(sin(1:2000), paste0('r', 1:2000))))"))
    assert long[0].steps.index[-1] == "r2000"

    own = from_r(r("prediction_set(1:40, score_fitted(function(pilot) function(points) abs(points)))"))
    r("gc()")
    gc.collect()
    assert own.contains([0, 100]).tolist() == [True, False]
    globalenv["own"] = to_r(pickle.loads(pickle.dumps(own)))
    assert list(r("own$contains(c(0, 100))")) == [True, False]

    failing = from_r(r("prediction_set(1:40, function(x) if (max(x) > 99) stop('too big') else abs(x))"))
    with pytest.raises(RuntimeError, match="too big"):
        failing.pvalues([100])
