"""Rows that are not independent: how many of a series count as one, and signs of dependence in a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, Subjects
from confsets.conformal.groups import members_of
from confsets.core.arrays import Floats, Ints

# The signs are looked for in this many rows, from the start of a table, and in no fewer than the second.
_MOST_ROWS = 20_000
_FEWEST_ROWS = 20
_FEWEST_VALUES = 10
# Steps over four rows are this many times as large, in mean square, as steps over one, at a lag-1
# autocorrelation of 0.35. Less than that costs under a point of coverage.
_GROWTH = 1.5
# Over the root of the rows, the allowance for chance. Set on the tables of R's packages, as are the signs of
# sorting below.
_NOISE = 8
# The chance that a step goes the way of the last is 1/3 for independent rows, and 1/2 for a random walk. For
# the longitudes of a season's hurricanes it is about 0.9.
_PERSISTENCE = 0.7


def in_blocks(design: Design, values: Floats) -> Design:
    """The design of a series, or of one for each subject: its subjects are stretches of rows, each as long as
    the autocorrelation time, numbered along one series after another."""
    codes = design.subjects.codes if design.subjects else np.zeros(design.n, np.int64)
    series = members_of(codes, int(codes.max()) + 1)
    length = max(autocorrelation_time(scores, series) for scores in _normal_scores(values))
    blocks = np.empty(design.n, np.int64)
    first_block = 0
    for rows in series:
        count = max(int(len(rows) / length), 1)
        blocks[rows] = first_block + np.arange(len(rows)) * count // len(rows)
        first_block += count
    subjects = Subjects(codes=blocks, weights=1 / np.bincount(blocks)[blocks])
    return replace(design, subjects=subjects, weights=subjects.weights, is_serial=True)


def _normal_scores(values: Floats) -> list[Floats]:
    """Of each column, and of its distance from its median, since a spread can drift about a steady centre."""
    from scipy.special import ndtri

    columns = [*values.T, *np.abs(values - np.median(values, axis=0)).T]
    return [ndtri(_ranks(column) / (len(values) + 1)) for column in columns]


def _ranks(column: Floats) -> Floats:
    return pd.Series(column).rank().to_numpy()


def autocorrelation_time(values: Floats, series: list[Ints]) -> float:
    """1 + 2 (the sum of the autocorrelations), by Geyer's (1992) initial monotone sequence; at least 1.

    All the series are measured from one mean. So if each keeps to its own ground, each counts as about one
    row.
    """
    from scipy.signal import correlate

    if np.ptp(values) == 0:
        return 1.0
    centred = values - values.mean()
    longest = max(map(len, series))
    covariances = np.zeros(longest + longest % 2 + 2)
    for rows in series:
        covariances[: len(rows)] += correlate(centred[rows], centred[rows], method="fft")[len(rows) - 1 :]
    pairs = covariances.reshape(-1, 2).sum(axis=1) / covariances[0]
    decreasing = np.minimum.accumulate(pairs).clip(0)
    return max(2 * float(decreasing.sum()) - 1, 1.0)


def looks_serial(values: Floats) -> bool:
    """Whether some column wanders from row to row, in a table that is not sorted; or glides, in any table.

    A table that was sorted by something left out of it has a trend plus independent noise, so its steps over
    four rows are no larger than those over one. A chain's or a track's are.
    """
    columns = [_ranks(column) for column in values[:_MOST_ROWS].T if np.ptp(column) > 0]
    if any(map(_glides, columns)):
        return True
    return any(map(_wanders, columns)) and not any(map(_is_sorted, columns))


def _glides(ranks: Floats) -> bool:
    """Whether it both rises and falls in long runs, as a moving thing's position does.

    Tracks that all head north look sorted by latitude, but sorting leaves long runs one way only.
    """
    steps = np.diff(ranks)
    rises = steps[steps != 0] > 0
    for goes_this_way in (rises, ~rises):
        goes_on = goes_this_way[1:][goes_this_way[:-1]]
        if len(goes_on) < _FEWEST_ROWS or goes_on.mean() < _PERSISTENCE:
            return False
    return True


def _wanders(ranks: Floats) -> bool:
    steps = np.diff(ranks)
    # Long runs of a few values are what sorting leaves, too.
    if np.count_nonzero(steps) < _FEWEST_ROWS or len(np.unique(ranks)) < _FEWEST_VALUES:
        return False
    growth = np.square(ranks[4:] - ranks[:-4]).mean() / np.square(steps).mean()
    return bool(growth > _GROWTH + _NOISE / np.sqrt(len(ranks)))


def _is_sorted(ranks: Floats) -> bool:
    """As a whole, nearly so, or within groups. Unlike a chain, it then looks different when read
    backwards."""
    steps = np.diff(ranks)
    moves = np.count_nonzero(steps)
    rising = np.count_nonzero(steps > 0) / moves
    goes_one_way = rising in (0, 1) or abs(rising - 0.5) > 0.15 + 1.5 / np.sqrt(moves)
    has_trend = abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > 0.85
    # Many small rises and a few large falls: the steps are skewed, and by over 1.5 standard errors.
    cubes = steps**3
    least_skew = max(0.6 * np.mean(steps**2) ** 1.5, 1.5 * np.sqrt(np.mean(cubes**2) / len(steps)))
    return bool(goes_one_way or has_trend or abs(cubes.mean()) > least_skew)


def distinct_among_copies(values: Floats) -> int | None:
    """The number of distinct rows, if most are repeated and rounding does not explain it; otherwise None.

    Rounded rows repeat because they crowd a grid, on which their neighbours are taken too. Copies stand
    alone.
    """
    codes, _ = pd.util.hash_pandas_object(pd.DataFrame(values), index=False).factorize()
    _, first_places, counts = np.unique(codes, return_index=True, return_counts=True)
    repeated = values[first_places[counts > 1]]
    if len(repeated) < max(len(counts) / 2, _FEWEST_ROWS):
        return None
    repeated = repeated[:_MOST_ROWS]
    # Resampling repeats every row about as often. Rounding to several units heaps some values, and not
    # others.
    is_even = counts.var() < 1.5 * counts.mean()
    are_copies = _are_apart(repeated) or (is_even and any(map(_is_off_grid, repeated.T)))
    return len(counts) if are_copies else None


def _are_apart(rows: Floats) -> bool:
    """Whether most rows have no other within two distinct values of them in every column."""
    from scipy.spatial import KDTree

    places = pd.DataFrame(rows).rank(method="dense").to_numpy()
    distances, _ = KDTree(places).query(places[:500], k=2, p=np.inf, distance_upper_bound=2.5)
    return bool(np.isinf(distances[:, 1]).mean() > 0.5)


def _is_off_grid(column: Floats) -> bool:
    """Whether most neighbouring gaps between distinct values differ twofold, as random gaps do."""
    log_gaps = np.log(np.diff(np.unique(column)))
    return len(log_gaps) >= _FEWEST_ROWS and bool(np.median(np.abs(np.diff(log_gaps))) > np.log(2.1))
