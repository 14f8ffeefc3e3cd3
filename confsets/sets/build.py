"""The functions that make prediction sets."""

from typing import Any

from confsets import scores
from confsets.conformal.rank import cutoff_rank, rows_needed
from confsets.core.inputs import read_table
from confsets.core.options import read_choice, read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.wording import warn_of_few_rows
from confsets.sets.arguments import LEVEL_SETS, METHODS, pilot_for, rank_rows, read_bounds, read_score
from confsets.sets.curves import set_class
from confsets.sets.result import PredictionSet


def kde_prediction_set(
    data: Any,
    *,
    alpha: Any = 0.1,
    bandwidth: Any = "auto",
    kernel: str = "gaussian",
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionSet:
    """A region of high density that holds the next point with probability at least 1 - alpha.

    The guarantee needs only that the rows and the next point are exchangeable. It holds at every sample
    size, with the bandwidth's tuning included.

    Parameters
    ----------
    data : array or frame
        A row for each point; a vector is points on the line.
    alpha : float or sequence of floats
        The chance of a miss. Sets for several levels come from one fit and are nested.
    bandwidth : str, number, vector or matrix
        The kernel's standard deviation: one number, one for each column, or a covariance matrix, chosen
        without looking at the data. Or a rule: "likelihood" picks it anew for each candidate, at a cost
        quadratic in the rows; "volume" picks the smallest set on pilot rows, which are then not ranked;
        "auto" is the first up to 300 rows and the second above.
    kernel : {"gaussian", "epanechnikov"}
        The Epanechnikov kernel is radial, and reaches sqrt(d + 4) bandwidths.
    method : {"full", "split", "outer", "inner", "plugin"}
        "full" adds each candidate to the density. "split" fits on half the rows and ranks the rest.
        "outer" and "inner" are the level sets that sandwich the full set, and "plugin" is Hyndman's
        highest density region. "inner" and "plugin" have no guarantee.
    confidence : float, optional
        Ask for a tolerance region: a split set that covers at least 1 - alpha in this share of samples.
    bounds : pair, sequence of pairs or mapping, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name. None
        leaves an end open.
    rng : int or numpy.random.Generator, optional
        For the pilot and for Monte-Carlo volumes. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionSet

    Notes
    -----
    The Gaussian kernel takes time linear in the rows for up to three columns, and quadratic above.
    Geometry is computed when first asked for.

    Examples
    --------
    >>> import confsets as cs
    >>> s = cs.kde_prediction_set([0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7], alpha=0.2, bandwidth=1)
    >>> s.regions.round(3)
       alpha  component  lower   upper
    0    0.2          0 -0.774   2.749
    1    0.2          1  9.556  12.417
    >>> s.contains([1, 6]).tolist()
    [True, False]
    """
    options = {"method": method, "confidence": confidence, "bounds": bounds, "rng": rng, "progress": progress}
    return prediction_set(data, score=scores.kde(bandwidth, kernel), alpha=alpha, **options)  # type: ignore[arg-type]


def prediction_set(
    data: Any,
    *,
    score: Any,
    alpha: Any = 0.1,
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionSet:
    """The conformal set of any score: it holds the next point with probability at least 1 - alpha.

    Parameters
    ----------
    data : array or frame
        A row for each point; a vector is points on the line.
    score : str, score or function
        "kde", "mean", "knn", "mixture", "kmeans", "pseudo_density", or any score for points from
        `cs.scores`. Or a function that takes the (n + 1, d) array of the data with one candidate added
        and gives each row a number, larger for stranger; it must not depend on the order of the rows.
    alpha : float or sequence of floats
        The chance of a miss. Sets for several levels come from one fit and are nested.
    method : {"full", "split", "outer", "inner", "plugin"}
        "split" fits the score on half the rows and ranks the rest. The last three are for "kde" only.
    confidence : float, optional
        Ask for a tolerance region: a split set that covers at least 1 - alpha in this share of samples.
    bounds : pair, sequence of pairs or mapping, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name.
    rng : int or numpy.random.Generator, optional
        For the pilot and for Monte-Carlo volumes. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionSet

    Notes
    -----
    A user's function is called once for each candidate, and geometry tries some thousands. Membership is
    always exact, but for such a function the search for pieces can miss one that is far from every row.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.prediction_set(range(1, 10), score="mean", alpha=0.2).regions.round(3)
       alpha  component  lower  upper
    0    0.2          0    1.0    9.0
    """
    table, levels = read_table(data, "data"), read_levels(alpha)
    score, box = read_score(score, table), read_bounds(bounds, table)
    if read_choice(method, "method", METHODS) in LEVEL_SETS and not isinstance(score, scores.kde):
        raise ValueError(f"method={method!r} is for the kde score only; use 'full' or 'split'")
    certainty = None if confidence is None else read_level(confidence, "confidence")
    if certainty:
        if method in LEVEL_SETS:
            raise ValueError(f"confidence= makes a split set, so it cannot go with method={method!r}")
        # Order statistics give a tolerance region as they are.
        method = method if isinstance(score, scores.tails) else "split"

    seed = repeatable_seed(rng)
    pilot = pilot_for(table, score, method, rows_needed(min(levels), certainty), seed)
    ends = score.ends if isinstance(score, scores.tails) and method == "full" else 1
    ranks = tuple(
        cutoff_rank(level, len(table.values) - len(pilot), certainty) // ends * ends for level in levels
    )
    for level in (level for level, rank in zip(levels, ranks, strict=True) if rank == 0):
        enough = rows_needed(level, certainty, ends) + len(pilot)
        warn_of_few_rows(level, enough, len(table.values), "the set is the whole space")
    with showing(progress):
        ranking = rank_rows(table, score, method, pilot, seed, box)
        ranking.ranker  # noqa: B018  (a faulty score should fail here, not at the first question)
    return set_class(ranking)(levels, ranking, ranks, certainty, box, progress)
