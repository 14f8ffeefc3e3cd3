"""The function that makes prediction bands."""

from typing import Any

from confsets.conformal.rank import rows_needed
from confsets.core.inputs import position, read_table
from confsets.core.options import read_choice, read_count, read_flag, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.regression.band_plan import plan_band
from confsets.regression.band_result import PredictionBand
from confsets.regression.response import read_response
from confsets.regression.wording import warn_of_whole_lines

_MOST_COVARIATES = 3


def prediction_band(
    x: Any,
    y: Any,
    *,
    alpha: Any = 0.1,
    method: str = "local",
    cells: int | None = None,
    trend: bool = True,
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionBand:
    """A band that holds the next response with probability at least 1 - alpha, with no model for the data.

    The band follows the response's density, so it may be lopsided, or have several pieces at one x. A value
    at which the response piles up, such as 0 or a cap, is a piece of no length. The guarantee needs only that
    the rows and the next row are exchangeable, and holds at every sample size. Such values, the trend, the
    cells and the bandwidths are learnt from pilot rows, which are not ranked.

    Parameters
    ----------
    x : array or frame
        One to three numeric or boolean covariates; a vector is one covariate.
    y : vector
        The response for each row of `x`, matched by position.
    alpha : float or sequence of floats
        The chance of a miss. Bands for several levels come from one fit and are nested.
    method : {"local", "marginal"}
        "local" cuts the covariates into cells and gives each a conformal density set, so the guarantee
        holds within every cell. "marginal" slices one density set of covariates and response together.
        Its guarantee is over all rows only: it is narrow, or empty, where rows are rare.
    cells : int, optional
        The most cells that "local" may use. By default they grow with the rows, from two at 200 rows.
        Fewer are used if some would have too few rows for the smallest alpha.
    trend : bool, default True
        Take out a smooth trend first, and build the sets on the residuals. For "local" the trend has a
        scale too, so the band also widens and narrows within a cell.
    rng : int or numpy.random.Generator, optional
        For the pilot. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionBand
        With `predict`, `contains`, `pvalues`, `cell` and `plot`, and the frames `summary` and `cells`.

    Notes
    -----
    "local" takes time linear in the rows, and about a microsecond for each new row. "marginal" costs what
    `kde_prediction_set` does with one more column, and its `predict` searches a line for each distinct x.
    With three covariates and over 40,000 rows, its density is that of 10,000 pilot rows, and its time is
    linear.

    The outer cells have no outer edge, so every x gets an answer. But an x far outside the data is not
    exchangeable with it, and there the band only continues the trend's linear part.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 1, 2000)
    >>> y = rng.choice([-1, 1], 2000) * (3 + x) + rng.normal(0, 0.3, 2000)
    >>> band = cs.prediction_band(x, y)
    >>> band.predict([0.5]).round({"lower": 0, "upper": 0})
       row  alpha  component  lower  upper
    0    0    0.1          0   -4.0   -3.0
    0    0    0.1          1    3.0    4.0
    >>> band.contains([0.5, 0.5], [3.5, 0]).tolist()
    [True, False]
    """
    covariates, levels = read_table(x, "x"), read_levels(alpha)
    n, d = covariates.values.shape
    if d > _MOST_COVARIATES:
        raise ValueError(
            f"x has {d} columns, but a band takes at most {_MOST_COVARIATES}; use prediction_intervals"
        )
    response = read_response(y, n, "y", "x")
    if read_choice(method, "method", ("local", "marginal")) == "marginal" and cells is not None:
        raise ValueError("cells is for method='local' only")
    count = None if cells is None else read_count(cells, "cells")
    plan = plan_band(
        covariates, response, levels, method, count, read_flag(trend, "trend"), repeatable_seed(rng)
    )
    with showing(progress):
        ranked = [own.n_ranked for own in plan.residuals.sets]
    warn_of_whole_lines(levels, n, "the band is")
    for level in levels:
        if min(ranked) < rows_needed(level) <= n:
            warn(
                f"alpha={float(level):g} needs {rows_needed(level)} ranked rows in each cell, but cell "
                f"{position(ranked.index(min(ranked)))} has {min(ranked)}, so the band is the whole line "
                "there; ask for fewer with cells=",
                SmallSampleWarning,
            )
    return PredictionBand(levels, plan, progress)
