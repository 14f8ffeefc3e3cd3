"""How far sets agree: the volume that two share, and that on which they differ."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from confsets.core.inputs import position
from confsets.core.progress import progress_bar
from confsets.diagnostics.comparison import Comparison, compare
from confsets.sets.grouped import GroupedSet
from confsets.sets.region import Region

# The pairs of more sets than this would run to hours.
_MOST_SETS = 500


def symmetric_difference(a: Any, b: Any, *, draws: int | None = None, rng: Any = None) -> pd.DataFrame:
    """The volume that lies in one of two sets and not in the other; against an oracle, a set's inefficiency.

    Parameters
    ----------
    a, b : PredictionSet or OracleSet
        Columns are matched by name if both sets have names, and otherwise by position. The sets are
        compared at each level that they share.
    draws : int, optional
        Above two dimensions, how many points to draw for each set. By default, enough for a standard error
        of 0.2%, but at most 40,000, or a million between two oracles.
    rng : int or numpy.random.Generator, optional
        For those draws. If None, results are repeatable.

    Returns
    -------
    DataFrame
        A row for each level: `alpha`; `volume`, the sum of `only_a` and `only_b`; and `volume_error`, which
        is 0 on the line, the error of the outlines in the plane, and a standard error above that.

    Notes
    -----
    Intervals and polygons are subtracted exactly. An unbounded set less a bounded one has volume `inf`.
    When both are unbounded, in two or more dimensions, their difference is searched for outwards from the
    data, and a piece far from every row can be missed.

    Examples
    --------
    >>> import confsets as cs
    >>> from scipy import stats
    >>> cs.symmetric_difference(cs.oracle_set(stats.norm(0, 1)), cs.oracle_set(stats.norm(0.5, 1))).round(3)
       alpha  volume  only_a  only_b  volume_error
    0    0.1     1.0     0.5     0.5           0.0
    """
    for name, given in (("a", a), ("b", b)):
        if not isinstance(given, Region):
            raise ValueError(f"{name} must be a prediction set or an oracle set, not {type(given).__name__}")
    rows = [
        (float(level), found.only_a + found.only_b, found.only_a, found.only_b, found.error)
        for level, found in compare(a, b, ("a", "b"), draws, rng).items()
    ]
    return pd.DataFrame(rows, columns=["alpha", "volume", "only_a", "only_b", "volume_error"])


def overlap(sets: Any, *others: Any, draws: int | None = None, rng: Any = None) -> pd.DataFrame:
    """How much each pair of sets shares, such as two animals' home ranges or two species' niches.

    Parameters
    ----------
    sets : GroupedSet, mapping or sequence of sets
        The groups of a result made with `by=`, or up to 500 prediction or oracle sets of the same columns.
    *others : sets
        More sets, as in ``overlap(a, b, c)``. Sets without names are numbered.
    draws : int, optional
        Above two dimensions, how many points to draw for each set, as in `symmetric_difference`.
    rng : int or numpy.random.Generator, optional
        For those draws. If None, results are repeatable.

    Returns
    -------
    DataFrame
        A row for each pair, `a` and `b`, and each `alpha` that they share. `volume` is what lies in both.
        `share_a` and `share_b` are that over each one's own volume, and `jaccard` is that over the volume in
        either. `volume_error` is 0 on the line, the error of the outlines in the plane, and a standard error
        above that. Between two unbounded sets, all of these are NaN.

    Notes
    -----
    These describe the two sets as they are. Another sample would give other sets, and `volume_error` says
    nothing of that.

    Examples
    --------
    >>> import confsets as cs
    >>> from scipy import stats
    >>> near, far = cs.oracle_set(stats.norm(0, 1)), cs.oracle_set(stats.norm(1, 1))
    >>> cs.overlap({"near": near, "far": far}).round(3)
          a    b  alpha  volume  share_a  share_b  jaccard  volume_error
    0  near  far    0.1    2.29    0.696    0.696    0.534           0.0
    """
    named = _named_sets([sets, *others] if others else sets)
    pairs = list(combinations(named, 2))
    rows = []
    with progress_bar(len(pairs), "pair") as advance:
        for first, second in pairs:
            a = named[first]
            b = named[second]
            for level, found in compare(a, b, (f"set {first}", f"set {second}"), draws, rng).items():
                rows.append({"a": first, "b": second, "alpha": float(level), **_shares(found)})
            advance(1)
    return pd.DataFrame(rows)


def _named_sets(sets: Any) -> dict[Any, Region]:
    named: dict[Any, Any]
    if isinstance(sets, GroupedSet):
        named = dict(zip(sets.groups, sets._sets, strict=True))
    elif isinstance(sets, Mapping | pd.Series):
        named = dict(sets.items())
    else:
        named = {position(at): one for at, one in enumerate(sets if isinstance(sets, Sequence) else [sets])}
    for name, one in named.items():
        if not isinstance(one, Region):
            raise ValueError(
                f"set {name} must be a prediction set or an oracle set, not {type(one).__name__}"
            )
    if not 2 <= len(named) <= _MOST_SETS:
        raise ValueError(f"overlap takes from 2 to {_MOST_SETS} sets or groups, not {len(named):,}")
    return named


def _shares(found: Comparison) -> dict[str, float]:
    def share(whole: float) -> float:
        return found.both / whole if whole > 0 else math.nan

    return {
        "volume": found.both,
        "share_a": share(found.both + found.only_a),
        "share_b": share(found.both + found.only_b),
        "jaccard": share(found.both + found.only_a + found.only_b),
        "volume_error": found.both_error,
    }
