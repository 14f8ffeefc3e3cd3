"""The functions that make prediction sets."""

from fractions import Fraction
from typing import Any

from confsets import scores
from confsets.conformal.design import Groups
from confsets.conformal.rank import rows_needed
from confsets.conformal.split import half_pilot
from confsets.core.inputs import read_table
from confsets.core.options import read_choice, read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.core.wording import some_names, warn_of_few_rows
from confsets.sets.arguments import LEVEL_SETS, METHODS, pilot_for, rank_rows, read_bounds, read_score
from confsets.sets.curves import set_class
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet
from confsets.sets.sample import Part, read_sample


def kde_prediction_set(
    data: Any,
    *,
    alpha: Any = 0.1,
    bandwidth: Any = "auto",
    kernel: str = "gaussian",
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    by: Any = None,
    subjects: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> Any:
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
        "diagonal" is the first up to 300 rows and the second above. "adaptive" follows skew, correlation
        and clusters, by averaging Gaussian mixtures in warped coordinates. "auto" is "adaptive" wherever
        that can serve, and otherwise "diagonal".
    kernel : {"gaussian", "epanechnikov"}
        The Epanechnikov kernel is radial, and reaches sqrt(d + 4) bandwidths.
    method : {"full", "split", "outer", "inner", "plugin"}
        "full" adds each candidate to the density, where that gains anything.
        "split" fits on half the rows and ranks the rest.
        "outer" and "inner" are the level sets that sandwich the full set, and "plugin" is Hyndman's
        highest density region. "inner" and "plugin" have no guarantee.
    confidence : float, optional
        Ask for a tolerance region: a split set that covers at least 1 - alpha in this share of samples.
    bounds : pair, sequence of pairs or mapping, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name. None
        leaves an end open. The adaptive density is corrected at the edges.
    by : column name or vector, optional
        Groups, each of which gets a set of its own, so that the guarantee holds within each.
    subjects : column name or vector, optional
        Whose each row is, when a subject has several. The guarantee is then for a row of a new subject.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows, and gives an incomplete new row a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot and for Monte-Carlo volumes. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionSet, or under `by=` a GroupedSet

    Notes
    -----
    "adaptive" takes time linear in the rows, for up to 200 columns. A Gaussian kernel of one bandwidth does
    so for up to three columns, and is quadratic above. Geometry is computed when first asked for.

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
    options |= {"by": by, "subjects": subjects, "nan_policy": nan_policy}
    return prediction_set(data, score=scores.kde(bandwidth, kernel), alpha=alpha, **options)  # type: ignore[arg-type]


def prediction_set(
    data: Any,
    *,
    score: Any,
    alpha: Any = 0.1,
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    by: Any = None,
    subjects: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> Any:
    """The conformal set of any score: it holds the next point with probability at least 1 - alpha.

    Parameters
    ----------
    data : array or frame
        A row for each point; a vector is points on the line.
    score : str, score or function
        "kde", "mean", "knn", "mixture", "kmeans", "pseudo_density", "tails", or any score for points from
        `cs.scores`, or a scikit-learn outlier detector. Or a function that takes the (n + 1, d) array of the
        data with one candidate added and gives each row a number, larger for stranger; it must not depend on
        the order of the rows.
    alpha : float or sequence of floats
        The chance of a miss. Sets for several levels come from one fit and are nested.
    method : {"full", "split", "outer", "inner", "plugin"}
        "split" fits the score on half the rows and ranks the rest. The last three are for "kde" only.
    confidence : float, optional
        Ask for a tolerance region: a split set that covers at least 1 - alpha in this share of samples.
    bounds : pair, sequence of pairs or mapping, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name.
    by : column name or vector, optional
        Groups, each of which gets a set of its own, so that the guarantee holds within each.
    subjects : column name or vector, optional
        Whose each row is, when a subject has several. The guarantee is then for a row of a new subject.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows, and gives an incomplete new row a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot and for Monte-Carlo volumes. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionSet, or under `by=` a GroupedSet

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
    sample = read_sample(data, by, subjects, nan_policy)
    table, levels = read_table(sample.frame, "data"), read_levels(alpha)
    score, box = read_score(score, table), read_bounds(bounds, table, "data", sample.frame)
    if read_choice(method, "method", METHODS) in LEVEL_SETS and not isinstance(score, scores.kde):
        raise ValueError(f"method={method!r} is for the kde score only; use 'full' or 'split'")
    certainty = None if confidence is None else read_level(confidence, "confidence")
    if certainty:
        if method in LEVEL_SETS:
            raise ValueError(f"confidence= makes a split set, so it cannot go with method={method!r}")
        # Order statistics give a tolerance region as they are.
        method = method if isinstance(score, scores.tails) else "split"

    if sample.subjects:
        if certainty:
            raise ValueError("confidence= cannot go with subjects=: its Beta law needs independent rows")
        if method in LEVEL_SETS:
            raise ValueError(f"subjects= makes a split set, so it cannot go with method={method!r}")
        method = "split"
    seed, needed = repeatable_seed(rng), rows_needed(min(levels), certainty)

    def one_set(part: Part) -> PredictionSet:
        pilot = pilot_for(part.table, score, method, needed, seed, part.subjects)
        ranking = rank_rows(part.table, score, method, pilot, seed, part.subjects, box)
        ranking.ranker  # noqa: B018  (a faulty score should fail here, not at the first question)
        ranks = tuple(ranking.cutoff(level, certainty) for level in levels)
        # Under `by=` it is the whole result that counts the incomplete rows.
        omitted = 0 if sample.groups and sample.omitted else sample.omitted
        return set_class(ranking)(levels, ranking, ranks, certainty, box, progress, omitted)

    with showing(progress):
        sets = sample.each(table, one_set)
    for level in levels:
        _warn_if_whole(sets, sample.groups, level, rows_needed(level, certainty, sets[0]._ranking.ends))
    return sets[0] if sample.groups is None else GroupedSet(sample.groups, tuple(sets), sample.omitted)


def _warn_if_whole(sets: list[PredictionSet], groups: Groups | None, level: Fraction, needed: int) -> None:
    short = [at for at, s in enumerate(sets) if s._rank(level) == 0]
    if not short:
        return
    ranking = sets[short[0]]._ranking
    if groups is None and ranking.weights is None:
        n = len(ranking.data.values)
        # A pilot that took every row may have wanted more.
        pilot = len(ranking.pilot) if ranking.n_ranked else max(n, half_pilot(n, 0))
        return warn_of_few_rows(level, needed + pilot, n, "the set is the whole space")
    units = "rows" if ranking.weights is None else "subjects"
    whose = "the data" if groups is None else f"{groups.name} {some_names(groups.labels[short].tolist())}"
    shares = ". A subject counts in a group by its share of rows there" * bool(groups and units == "subjects")
    warn(
        f"alpha={float(level):g} needs at least {needed} ranked {units} besides any pilot, more than "
        f"there are in {whose}, so the set{'' if groups is None else ' there'} is the whole space{shares}",
        SmallSampleWarning,
    )
