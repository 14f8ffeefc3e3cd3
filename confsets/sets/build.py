"""The functions that make prediction sets."""

import math
from fractions import Fraction
from typing import Any, overload

from confsets import scores
from confsets.conformal.design import Design, read_sample
from confsets.conformal.rank import rows_needed, warn_of_few_rows, warn_of_short_groups
from confsets.conformal.serial import in_blocks
from confsets.conformal.split import half_pilot
from confsets.core.inputs import read_table
from confsets.core.options import read_choice, read_flag, read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.scores.points.periodic import Periodic
from confsets.sets.arguments import read_score
from confsets.sets.curves import set_class
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet
from confsets.sets.ranking import LEVEL_SETS, METHODS, pilot_for, rank_rows, with_angles_unwrapped
from confsets.sets.support import PointSupport, read_support


@overload
def kde_prediction_set(data: Any, *, by: None = None, **options: Any) -> PredictionSet: ...
@overload
def kde_prediction_set(data: Any, *, by: Any, **options: Any) -> GroupedSet: ...
def kde_prediction_set(  # type: ignore[misc]
    data: Any,
    *,
    alpha: Any = 0.1,
    bandwidth: Any = "auto",
    kernel: str = "gaussian",
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    period: Any = None,
    by: Any = None,
    subjects: Any = None,
    serial: bool = False,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionSet | GroupedSet:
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
        and clusters, by averaging mixtures in warped coordinates. "auto" is "adaptive" wherever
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
    bounds : pair, sequence of pairs, mapping or polygon, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name. None
        leaves an end open. The adaptive density is corrected at those edges. For two columns, x and y, it
        may be a shapely polygon, holes and all, or a GeoPandas frame of them.
    period : mapping, optional
        The columns that wrap, each with its period, as in ``{"direction": 360}``. They are shown from 0, or
        from minus half a period if any value is negative; give a range such as ``(-180, 180)`` to choose.
    by : column name, list of names or vector, optional
        Groups, each of which gets a set of its own, so that the guarantee holds within each.
    subjects : column name or vector, optional
        Whose each row is, when a subject has several. The guarantee is then for a row of a new subject.
    serial : bool
        Whether the rows are a chain or a track, in order; under `subjects`, one for each. The set is then for
        a draw from their long-run law. Its guarantee is approximate, and it prints the effective rows.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows, and gives an incomplete new row a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot, which a small table lacks, and for Monte-Carlo volumes. If None, results are
        repeatable.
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
    return prediction_set(
        data,
        score=scores.kde(bandwidth, kernel),
        alpha=alpha,
        method=method,
        confidence=confidence,
        bounds=bounds,
        period=period,
        by=by,
        subjects=subjects,
        serial=serial,
        nan_policy=nan_policy,
        rng=rng,
        progress=progress,
    )


@overload
def prediction_set(data: Any, *, by: None = None, **options: Any) -> PredictionSet: ...
@overload
def prediction_set(data: Any, *, by: Any, **options: Any) -> GroupedSet: ...
def prediction_set(  # type: ignore[misc]
    data: Any,
    *,
    score: Any = "kde",
    alpha: Any = 0.1,
    method: str = "full",
    confidence: float | None = None,
    bounds: Any = None,
    period: Any = None,
    by: Any = None,
    subjects: Any = None,
    serial: bool = False,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionSet | GroupedSet:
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
    bounds : pair, sequence of pairs, mapping or polygon, optional
        A known support, as (lower, upper) for all columns, for each column, or by column name. For two
        columns, x and y, it may be a shapely polygon, holes and all, or a GeoPandas frame of them.
    period : mapping, optional
        The columns that wrap, each with its period, as in ``{"direction": 360}``. They are shown from 0, or
        from minus half a period if any value is negative; give a range such as ``(-180, 180)`` to choose.
    by : column name, list of names or vector, optional
        Groups, each of which gets a set of its own, so that the guarantee holds within each.
    subjects : column name or vector, optional
        Whose each row is, when a subject has several. The guarantee is then for a row of a new subject.
    serial : bool
        Whether the rows are a chain or a track, in order; under `subjects`, one for each. The set is then for
        a draw from their long-run law. Its guarantee is approximate, and it prints the effective rows.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows, and gives an incomplete new row a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot, which a small table lacks, and for Monte-Carlo volumes. If None, results are
        repeatable.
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
    sample = read_sample(data, "data", by=by, subjects=subjects, nan_policy=nan_policy)
    design = sample.design
    table = read_table(sample.frame, "data")
    levels = read_levels(alpha)
    score = read_score(score, table)
    support = read_support(bounds, period, table, sample.frame)
    confidence_level = None if confidence is None else read_level(confidence, "confidence")
    dependence = "subjects=" if design.subjects else None
    if read_flag(serial, "serial"):
        dependence = "serial=True"
    method = _method_for(method, score, confidence_level, dependence)
    score = _wrapping(score, method, support)
    seed = repeatable_seed(rng)
    needed = rows_needed(min(levels), confidence_level)

    def set_of_group(code: int) -> PredictionSet:
        rows = table.take(design.members[code]) if design.groups else table
        group = design.of_group(code)
        if serial and group.n:
            group = in_blocks(group, with_angles_unwrapped(rows.values, score))
        pilot = pilot_for(rows, score, method, needed, seed, group)
        ranking = rank_rows(rows, score, method, pilot, seed, group.subjects, support.box)
        ranking.ranker  # noqa: B018  (a faulty score should fail here, not at the first question)
        return set_class(ranking)(
            levels=levels,
            _ranking=ranking,
            _ranks=tuple(ranking.cutoff(level, confidence_level) for level in levels),
            _confidence=confidence_level,
            _support=support,
            _blocks=group.n_units if serial else None,
            _progress=progress,
            # Under `by=` it is the whole result that counts the incomplete rows.
            _omitted=0 if design.groups and design.omitted else design.omitted,
        )

    with showing(progress):
        sets = design.for_each_group(set_of_group)
    for level in levels:
        _warn_if_whole(sets, design, level, rows_needed(level, confidence_level, sets[0]._ranking.ends))
    if design.groups is None:
        return sets[0]
    return GroupedSet(_groups=design.groups, _sets=tuple(sets), _omitted=design.omitted)


def _method_for(method: Any, score: Any, confidence: Fraction | None, dependence: str | None) -> str:
    """The method that will run: `confidence=` and dependent rows need a fixed score, so they split.

    `dependence` is the argument that says that the rows are not independent, if any does.
    """
    is_level_set = read_choice(method, "method", METHODS) in LEVEL_SETS
    if is_level_set and not isinstance(score, scores.kde):
        raise ValueError(f"method={method!r} is for the kde score only; use 'full' or 'split'")
    if confidence and is_level_set:
        raise ValueError(f"confidence= makes a split set, so it cannot go with method={method!r}")
    if dependence and confidence:
        raise ValueError(f"confidence= cannot go with {dependence}: its Beta law needs independent rows")
    if dependence and is_level_set:
        raise ValueError(f"{dependence} makes a split set, so it cannot go with method={method!r}")
    # Order statistics give a tolerance region as they are.
    if dependence or (confidence and not isinstance(score, scores.tails)):
        return "split"
    return method


def _wrapping(score: Any, method: str, support: PointSupport) -> Any:
    """The score, for the columns that have a period."""
    if len(support.wrapping) == 0:
        return score
    if method in LEVEL_SETS:
        raise ValueError(f"period= needs method 'full' or 'split', not {method!r}")
    if not isinstance(score, scores.kde | scores.mean | scores.knn | scores.mixture | scores.kmeans):
        raise ValueError(
            "period= is for the scores 'kde', 'mean', 'knn', 'mixture' and 'kmeans'. A score of your own can "
            "wrap by itself; give it the one period as bounds"
        )
    return Periodic(inner=score, columns=support.wrapping, periods=support.periods)


def _warn_if_whole(sets: list[PredictionSet], design: Design, level: Fraction, needed: int) -> None:
    short = [code for code, one in enumerate(sets) if one._rank(level) == 0]
    outcome = "the set is the whole space"
    if not short:
        return
    first = sets[short[0]]
    ranking = first._ranking
    if first._blocks is not None:
        needed += half_pilot(0, 0)
        lacking = math.ceil(ranking.n * (needed - first._blocks) / first._blocks)
        where = f" of {design.groups.listed(short[:1])}" if design.groups else ""
        shortage = f"the {ranking.n:,} rows{where} count as {first._blocks:,}"
        others = f" in {design.groups.listed(short)}" if design.groups else ""
        outcome += f"{others}. At this rate at least {lacking:,} more rows are needed"
        if design.subjects and first._blocks <= 2 * design.of_group(short[0]).n_units:
            outcome += ", or more series: each keeps to its own ground, and so counts as about one row"
        warn_of_few_rows(level, needed, "effective rows", shortage, outcome)
    elif design.is_plain:
        # A pilot that took every row may have wanted more.
        pilot = len(ranking.pilot) if ranking.n_ranked else max(design.n, half_pilot(design.n, 0))
        warn_of_few_rows(level, needed + pilot, "rows", f"the data has {design.n}", outcome)
    else:
        warn_of_short_groups(design, level, needed, short, outcome)
