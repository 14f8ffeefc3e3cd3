"""Unsplit intervals from 100 rows of 5 covariates, for 1,000 new rows, against MAPIE's jackknife+."""

from functools import partial

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LassoCV
from sklearn.model_selection import LeaveOneOut

import confsets as cs
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus

ROWS = 100
NEW_ROWS = 1000


def jackknife_plus(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    peer = CrossConformalRegressor(LassoCV(), confidence_level=0.9, method="plus", cv=LeaveOneOut())
    return peer.fit_conformalize(X, y).predict_interval(new)[1]


def run() -> pd.DataFrame:
    rows = []
    for shape in SHAPES:
        table = sample(shape, ROWS + NEW_ROWS, 6)
        y = table[:, 0] + table[:, 1] - table[:, 2] / 2
        data = (table[:ROWS, 1:], y[:ROWS], table[ROWS:, 1:])
        ours = seconds(partial(cs.prediction_intervals, *data))
        theirs = seconds(partial(jackknife_plus, *data))
        rows.append(versus("unsplit intervals", shape, "MAPIE's jackknife+", ours, theirs, 5, stated=3.4))
    return pd.DataFrame(rows)


if __name__ == "__main__":
    report(run())
