"""The function that makes prediction intervals around a regression model."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import cutoff_rank, tie_band
from confsets.conformal.split import draw_pilot, pilot_size, spare_rows, whole_ranks
from confsets.core.arrays import Floats
from confsets.core.features import Encoding, read_features
from confsets.core.frames import as_frame, match_columns
from confsets.core.options import read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.geometry.measure import measure
from confsets.regression.intervals_result import PredictionIntervals
from confsets.regression.lasso import fit_lasso
from confsets.regression.pieces import WHOLE_LINE
from confsets.regression.regressor import fit_and_predict, picks_columns, read_regressor
from confsets.regression.response import read_response, warn_of_whole_lines
from confsets.scores.points.mean import MeanFit


def prediction_intervals(
    X: Any,
    y: Any,
    X_new: Any,
    *,
    alpha: Any = 0.1,
    model: Any = "lasso",
    pilot_share: float | None = None,
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionIntervals:
    """Intervals around a regression model that hold each new response with probability at least 1 - alpha.

    The model is tuned and fitted on pilot rows, and the width comes from ranking the other rows' absolute
    residuals. So the guarantee holds after tuning, whether or not the model is right, at every sample size,
    and with more columns than rows. It needs only that the rows and the new row are exchangeable, and is
    over all rows: every interval has the same width. For widths that follow x, use `prediction_band`.

    Parameters
    ----------
    X : array or frame
        The features. Boolean and categorical columns are encoded as 0/1 columns.
    y : vector
        The response for each row of `X`, matched by position.
    X_new : array or frame
        The rows to predict, matched to a frame `X` by column name.
    alpha : float or sequence of floats
        The chance of a miss. Intervals for several levels come from one fit and are nested.
    model : "lasso" or scikit-learn regressor
        "lasso" standardises the features and takes the penalty whose conformal intervals, cross-validated
        on the pilot, are shortest. A regressor is cloned, seeded and fitted once. It sees the encoded
        features, unscaled; a pipeline with a ColumnTransformer sees the frame as it is.
    pilot_share : float, optional
        The share of the rows to learn from. By default a half of a small sample, rising to three quarters.
        The pilot shrinks if the smallest alpha needs more rows to rank. If fewer than five rows can be
        spared, no model is fitted, and the interval is the conformal set of the responses' mean.
    rng : int or numpy.random.Generator, optional
        For the pilot, and for each `random_state` of the model that is None. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionIntervals
        With the frames `intervals`, `summary`, `tuning` and `coefficients`, and `plot` and `plot_tuning`.

    Notes
    -----
    The lasso follows six warm-started paths, and stops once smaller penalties no longer help. Its memory is
    a few copies of `X`. Any other model costs one fit, and a prediction for each ranked or new row.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1200, 500))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=1200)
    >>> r = cs.prediction_intervals(X[:200], y[:200], X[200:])
    >>> r.intervals.columns.tolist()
    ['alpha', 'fit', 'lower', 'upper']
    >>> bool(r.contains(y[200:]).mean() > 0.8)
    True
    """
    features, index, encoding = read_features(X, "X")
    n, levels, seed = len(features), read_levels(alpha), repeatable_seed(rng)
    response = read_response(y, n, "y", "X").values[:, 0]
    new, new_index = encoding.encode(X_new, "X_new")
    regressor = None if isinstance(model, str) and model == "lasso" else read_regressor(model, seed)
    if pilot_share is None:
        wanted = whole_ranks(n, n * np.interp(n, [40, 160], [0.5, 0.75]))
    else:
        wanted = round(read_level(pilot_share, "pilot_share") * n)
    pilot = draw_pilot(
        np.column_stack([features, response]), pilot_size(max(wanted, 5), spare_rows(n, levels), 5), seed
    )
    ranked = np.delete(np.arange(n), pilot)
    tuning, coefficients = pd.DataFrame(), None

    with showing(progress):
        if len(pilot) == 0:
            name, middle = "mean", (response / n).sum()
            fit, ends = np.full(len(new), middle), _mean_sets(response, levels) - middle
        else:
            if regressor is None:
                lasso = fit_lasso(features.take(pilot, axis=0), response[pilot])[0]
                name, tuning = "lasso", lasso.tuning
                coefficients = pd.Series(lasso.coefficients(), _terms(encoding), name="coefficient")
                fitted, fit = lasso.predict(features.take(ranked, axis=0)), lasso.predict(new)
            else:
                name, known, asked = type(regressor).__name__, features, new
                if picks_columns(regressor):
                    known, asked = as_frame(X, "X"), match_columns(X_new, encoding.columns, encoding.named)
                    asked = asked.set_axis(encoding.columns, axis=1)  # type: ignore[attr-defined]
                training, held = (known.take(rows, axis=0) for rows in (pilot, ranked))
                fitted, fit = fit_and_predict(regressor, training, response[pilot], held, asked)
            ends = np.outer(_radii(response[ranked], fitted, levels), [-1, 1])
    warn_of_whole_lines(levels, n, "each interval is")
    pilot_index = index.take(np.sort(pilot))
    return PredictionIntervals(levels, name, n, pilot_index, new_index, fit, ends, tuning, coefficients)


def _radii(y: Floats, fitted: Floats, levels: tuple[Fraction, ...]) -> Floats:
    """For each level, the largest absolute residual that is not too strange."""
    with np.errstate(over="ignore"):
        descending = np.append(np.inf, np.sort(np.abs(y - fitted))[::-1])
    radii = tie_band(descending[[cutoff_rank(level, len(y)) for level in levels]])[1]
    # A matrix product may round equal rows differently, which must not break a tie in a perfect fit.
    return radii + 1e-14 * np.median(np.abs(fitted))


def _mean_sets(y: Floats, levels: tuple[Fraction, ...]) -> Floats:
    """For each level, the ends of the full conformal set of the distance to the mean."""
    ranks, ends = MeanFit(None).ranker(y[:, None].copy(), 0), WHOLE_LINE.repeat(len(levels), axis=0)
    for at, level in enumerate(levels):
        if rank := cutoff_rank(level, len(y)):
            intervals = np.asarray(measure(ranks.field(rank)).intervals)
            ends[at] = intervals.min(), intervals.max()
    return ends


def _terms(encoding: Encoding) -> pd.Index:
    names = ["(intercept)"]
    for at, (column, known) in enumerate(zip(encoding.columns.tolist(), encoding.categories, strict=True)):
        name = str(column) if encoding.named else f"x{at + 1}"
        names += [name] if known is None else [f"{name}={category}" for category in known.tolist()]
    return pd.Index(names, name="term")
