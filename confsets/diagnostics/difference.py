"""The volume on which two sets disagree."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.memory import check_memory
from confsets.core.options import read_count
from confsets.core.randomness import repeatable_seed
from confsets.diagnostics.oracle import OracleSet
from confsets.geometry.field import Field, box_around
from confsets.geometry.measure import measure
from confsets.geometry.sampling import estimate
from confsets.geometry.shape import Shape
from confsets.sets.region import Region, volume_of

# The standard error aimed at; the draws from which the number needed for it is estimated; and a block's size.
_RELATIVE_ERROR = 0.002
_FIRST_DRAWS = 2000
_BLOCK = 50_000
# Asking a fitted set about a point can cost a hundred times more than asking a density.
_MOST_DRAWS = 40_000
_MOST_ORACLE_DRAWS = 1_000_000


@dataclass(frozen=True)
class _Operand:
    """One set at one level. Its columns are those at `order` among the shared ones."""

    region: Region
    level: Fraction
    order: Ints

    @property
    def shape(self) -> Shape:
        return self.region._shape(self.level)

    def holds(self, points: Floats) -> Bools:
        return self.region._members(np.ascontiguousarray(points[:, self.order]), self.level)

    def shared(self, points: Floats) -> Floats:
        return points[:, np.argsort(self.order)]

    @property
    def volume_error(self) -> float:
        """The error of the outline, or of an oracle's cut. Sampling error is counted elsewhere."""
        if self.shape.unbounded:
            return 0.0
        if self.shape.sample is None:
            return self.shape.relative_error * volume_of(self.shape)
        oracle = self.region
        return (
            oracle._cut(self.level).level_error * volume_of(self.shape)
            if isinstance(oracle, OracleSet)
            else 0.0
        )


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
    size = None if draws is None else read_count(draws, "draws", 100)
    seed = repeatable_seed(rng)
    order = _column_order(a, b)
    rows = []
    if size and len(order) > 2:
        check_memory(3 * size, f"draws: {size:,} points")
    for level in _shared_levels(a, b):
        first = _Operand(a, level, np.arange(len(order)))
        second = _Operand(b, level, order)
        only_a, only_b, error = _compare(first, second, size, np.random.default_rng(seed))
        rows.append((float(level), only_a + only_b, only_a, only_b, error))
    return pd.DataFrame(rows, columns=["alpha", "volume", "only_a", "only_b", "volume_error"])


def _shared_levels(a: Region, b: Region) -> list[Fraction]:
    shared = [level for level in a.levels if level in b.levels]
    if not shared:
        first, second = (", ".join(f"{float(level):g}" for level in s.levels) for s in (a, b))
        raise ValueError(f"a has alpha {first} and b has alpha {second}; build both with the same alpha")
    return shared


def _column_order(a: Region, b: Region) -> Ints:
    """Where each of b's columns is among a's."""
    first = a._space.columns
    second = b._space.columns
    if len(first) != len(second):
        raise ValueError(f"a has {len(first)} column(s) but b has {len(second)}")
    by_name = (a._space.named and b._space.named) or set(first) == set(second)
    if len(first) == 1 or not by_name or first.equals(second):
        return np.arange(len(first))
    if first.has_duplicates or set(first) != set(second):
        raise ValueError(
            f"a has columns {first.tolist()} and b has {second.tolist()}; they cannot be matched"
        )
    return np.array([first.tolist().index(name) for name in second])


def _compare(
    a: _Operand, b: _Operand, size: int | None, rng: np.random.Generator
) -> tuple[float, float, float]:
    """(only in a, only in b, the error of their sum)."""
    if a.shape.intervals is not None and b.shape.intervals is not None:
        return *_interval_differences(a.shape.intervals, b.shape.intervals), 0.0
    if len(a.order) == 2 and not (a.shape.unbounded or b.shape.unbounded):
        return *_polygon_differences(a, b), a.volume_error + b.volume_error
    if size is None:
        # Stein's two stages: the size comes from separate draws, as stopping on a small error would bias it.
        sampled = [_sampled(x, y, _FIRST_DRAWS, rng) for x, y in ((a, b), (b, a)) if x.shape.sample]
        volume = sum(part[0] for part in sampled)
        error = math.hypot(*(part[1] for part in sampled))
        most = _MOST_ORACLE_DRAWS if all(isinstance(x.region, OracleSet) for x in (a, b)) else _MOST_DRAWS
        size = int(
            np.clip(
                _FIRST_DRAWS * (error / volume / _RELATIVE_ERROR) ** 2 if volume else most, _FIRST_DRAWS, most
            )
        )
    (only_a, error_a) = _only_in(a, b, size, rng)
    (only_b, error_b) = _only_in(b, a, size, rng)
    return (
        only_a,
        only_b,
        math.hypot(error_a, error_b, a.volume_error, b.volume_error) if only_a + only_b < math.inf else 0.0,
    )


def _interval_differences(a: Floats, b: Floats) -> tuple[float, float]:
    ends = np.unique(np.concatenate([a.ravel(), b.ravel()]))
    # A stretch is inside if an odd number of ends come at or before its start.
    in_a, in_b = (np.searchsorted(intervals.ravel(), ends[:-1], "right") % 2 == 1 for intervals in (a, b))
    return float(np.diff(ends)[in_a & ~in_b].sum()), float(np.diff(ends)[in_b & ~in_a].sum())


def _polygon_differences(a: _Operand, b: _Operand) -> tuple[float, float]:
    if not (a.shape.polygons and b.shape.polygons):
        return volume_of(a.shape), volume_of(b.shape)
    first, second = (shapely.transform(shapely.MultiPolygon(x.shape.polygons), x.shared) for x in (a, b))
    # Overlay multiplies coordinates, so it needs them near 1 whatever the units.
    low, high = np.reshape(first.bounds, (2, 2))
    first, second = (
        shapely.make_valid(
            shapely.transform(x, lambda points: (points - low) / (high - low)), method="structure"
        )
        for x in (first, second)
    )
    unit = float(np.prod(high - low))
    return first.difference(second).area * unit, second.difference(first).area * unit


def _only_in(a: _Operand, b: _Operand, size: int, rng: np.random.Generator) -> tuple[float, float]:
    """The volume in a but not b, and its error."""
    if a.shape.unbounded and not b.shape.unbounded:
        return math.inf, 0.0
    if a.shape.sample:
        return _sampled(a, b, size, rng)
    if a.shape.log_volume == -math.inf:
        return 0.0, 0.0
    return _measured_directly(a, b, rng)


def _sampled(a: _Operand, b: _Operand, size: int, rng: np.random.Generator) -> tuple[float, float]:
    assert a.shape.sample
    volume_of(a.shape)  # refuses a volume beyond floating point
    found = []
    typical = -math.inf
    for start in range(0, size, _BLOCK):
        count = min(_BLOCK, size - start)
        points, log_weights = a.shape.sample(count, rng)
        log_weights = log_weights + math.log(count / size)
        found.append(log_weights[~b.holds(a.shared(points))])
        typical = float(np.median(log_weights)) if len(points) else typical
    log_volume, error = estimate(np.concatenate(found), size)
    # No draw in the difference does not prove it empty: the error includes one draw's weight.
    return math.exp(log_volume), math.hypot(error * math.exp(log_volume), math.exp(typical))


def _measured_directly(a: _Operand, b: _Operand, rng: np.random.Generator) -> tuple[float, float]:
    """With no outline or sampler to work from, the difference is measured as a set of its own."""
    rows = np.vstack([x.shared(x.region._space.values[:500]) for x in (a, b)])
    corners = shapely.bounds(np.array(a.shape.polygons, dtype=object)).reshape(-1, 2)
    box = box_around(a.shared(corners), 0.0) if len(corners) else None
    sides = np.ptp(rows if box is None else box, axis=0)

    def margin(points: Floats) -> Floats:
        inside = a.holds(points)
        inside[inside] = ~b.holds(points[inside])
        return np.where(inside, 1.0, -1.0)

    seeds = rows if box is None else rows.clip(*box)
    shape = measure(
        Field(margin, seeds, np.where(sides > 0, sides, 1) / 16, box=box), seed=int(rng.integers(2**53))
    )
    volume = math.inf if shape.unbounded else volume_of(shape)
    return volume, shape.relative_error and shape.relative_error * volume
