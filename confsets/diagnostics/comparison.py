"""The volumes that lie in both of two sets, and in only one: exact on the line and in the plane."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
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
from confsets.sets.point_set import PredictionSet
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


class Comparison(NamedTuple):
    only_a: float
    only_b: float
    # Of their sum: 0 on the line, that of the outlines in the plane, and a standard error above that.
    error: float
    # NaN if neither set is bounded.
    both: float
    both_error: float


class _Parted(NamedTuple):
    """The volume of one set outside another, and inside it, each with its standard error."""

    outside: float
    outside_error: float
    inside: float
    inside_error: float


def compare(a: Region, b: Region, names: tuple[str, str], draws: Any, rng: Any) -> dict[Fraction, Comparison]:
    """At each level that the two sets share. `names` are theirs in messages."""
    size = None if draws is None else read_count(draws, "draws", 100)
    seed = repeatable_seed(rng)
    order = _column_order(a, b, names)
    _check_same_wrapping(a, b, order, names)
    if size and len(order) > 2:
        check_memory(3 * size, f"draws: {size:,} points")
    comparisons = {}
    for level in _shared_levels(a, b, names):
        first = _Operand(a, level, np.arange(len(order)))
        second = _Operand(_shown_like(b, a, order), level, order)
        comparisons[level] = _compare(first, second, size, np.random.default_rng(seed))
    return comparisons


def _check_same_wrapping(a: Region, b: Region, order: Ints, names: tuple[str, str]) -> None:
    if isinstance(a, PredictionSet) and isinstance(b, PredictionSet):
        of_a = dict(zip(a._support.wrapping.tolist(), a._support.periods.round(9).tolist(), strict=True))
        of_b = dict(
            zip(order[b._support.wrapping].tolist(), b._support.periods.round(9).tolist(), strict=True)
        )
        if of_a != of_b:
            raise ValueError(f"{names[0]} and {names[1]} differ in period=; build both with the same")


def _shown_like(b: Region, a: Region, order: Ints) -> Region:
    """The set b with its angles in the ranges of a's, since 350 degrees and -10 are one."""
    if not (isinstance(a, PredictionSet) and isinstance(b, PredictionSet)) or a._support.ranges is None:
        return b
    support = b._support.shown_in(a._support.ranges[:, order])
    return b if support is b._support else replace(b, _support=support)


def _shared_levels(a: Region, b: Region, names: tuple[str, str]) -> list[Fraction]:
    shared = [level for level in a.levels if level in b.levels]
    if not shared:
        first, second = (", ".join(f"{float(level):g}" for level in s.levels) for s in (a, b))
        raise ValueError(
            f"{names[0]} has alpha {first} and {names[1]} has alpha {second}; build both with the same alpha"
        )
    return shared


def _column_order(a: Region, b: Region, names: tuple[str, str]) -> Ints:
    """Where each of b's columns is among a's."""
    first = a._space.columns
    second = b._space.columns
    if len(first) != len(second):
        raise ValueError(f"{names[0]} has {len(first)} column(s) but {names[1]} has {len(second)}")
    by_name = (a._space.named and b._space.named) or set(first) == set(second)
    if len(first) == 1 or not by_name or first.equals(second):
        return np.arange(len(first))
    if first.has_duplicates or set(first) != set(second):
        raise ValueError(
            f"{names[0]} has columns {first.tolist()} and {names[1]} has {second.tolist()}; they cannot be "
            "matched"
        )
    return np.array([first.tolist().index(name) for name in second])


def _compare(a: _Operand, b: _Operand, size: int | None, rng: np.random.Generator) -> Comparison:
    if a.shape.intervals is not None and b.shape.intervals is not None:
        return _compare_intervals(a.shape.intervals, b.shape.intervals)
    if len(a.order) == 2 and not (a.shape.unbounded or b.shape.unbounded):
        return _compare_polygons(a, b)
    size = size or _draws_needed(a, b, rng)
    of_a = _parted(a, b, size, rng)
    of_b = _parted(b, a, size, rng)
    error = math.hypot(of_a.outside_error, of_b.outside_error, a.volume_error, b.volume_error)
    # The smaller set's draws fall more densely on what the two share.
    smaller, of_smaller = min((a, of_a), (b, of_b), key=lambda pair: pair[0].shape.log_volume)
    return Comparison(
        only_a=of_a.outside,
        only_b=of_b.outside,
        error=error if of_a.outside + of_b.outside < math.inf else 0.0,
        both=of_smaller.inside,
        both_error=math.hypot(of_smaller.inside_error, smaller.volume_error),
    )


def _draws_needed(a: _Operand, b: _Operand, rng: np.random.Generator) -> int:
    """By Stein's two stages: from separate draws, since stopping on a small error would bias it."""
    trials = [_sampled(one, other, _FIRST_DRAWS, rng) for one, other in ((a, b), (b, a)) if one.shape.sample]
    volume = sum(trial.outside for trial in trials)
    error = math.hypot(*(trial.outside_error for trial in trials))
    are_oracles = isinstance(a.region, OracleSet) and isinstance(b.region, OracleSet)
    most = _MOST_ORACLE_DRAWS if are_oracles else _MOST_DRAWS
    needed = _FIRST_DRAWS * (error / volume / _RELATIVE_ERROR) ** 2 if volume else most
    return int(np.clip(needed, _FIRST_DRAWS, most))


def _compare_intervals(a: Floats, b: Floats) -> Comparison:
    ends = np.unique(np.concatenate([a.ravel(), b.ravel()]))
    lengths = np.diff(ends)
    # A stretch is inside if an odd number of ends come at or before its start.
    in_a, in_b = (np.searchsorted(intervals.ravel(), ends[:-1], "right") % 2 == 1 for intervals in (a, b))
    neither_is_bounded = np.isinf(a).any() and np.isinf(b).any()
    return Comparison(
        only_a=float(lengths[in_a & ~in_b].sum()),
        only_b=float(lengths[in_b & ~in_a].sum()),
        error=0.0,
        both=math.nan if neither_is_bounded else float(lengths[in_a & in_b].sum()),
        both_error=math.nan if neither_is_bounded else 0.0,
    )


def _compare_polygons(a: _Operand, b: _Operand) -> Comparison:
    error = a.volume_error + b.volume_error
    if not (a.shape.polygons and b.shape.polygons):
        return Comparison(
            only_a=volume_of(a.shape), only_b=volume_of(b.shape), error=error, both=0.0, both_error=0.0
        )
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
    both = first.intersection(second).area * unit
    return Comparison(
        only_a=first.difference(second).area * unit,
        only_b=second.difference(first).area * unit,
        error=error,
        both=both,
        both_error=min(error, both),
    )


def _parted(a: _Operand, b: _Operand, size: int, rng: np.random.Generator) -> _Parted:
    """The volume of a, parted by b."""
    if a.shape.unbounded and not b.shape.unbounded:
        return _Parted(outside=math.inf, outside_error=0.0, inside=math.nan, inside_error=math.nan)
    if a.shape.sample:
        return _sampled(a, b, size, rng)
    if a.shape.log_volume == -math.inf:
        return _Parted(outside=0.0, outside_error=0.0, inside=0.0, inside_error=0.0)
    outside, error = _measured_directly(a, b, rng)
    if a.shape.unbounded:
        return _Parted(outside=outside, outside_error=error, inside=math.nan, inside_error=math.nan)
    inside = max(volume_of(a.shape) - outside, 0.0)
    return _Parted(outside=outside, outside_error=error, inside=inside, inside_error=error)


def _sampled(a: _Operand, b: _Operand, size: int, rng: np.random.Generator) -> _Parted:
    assert a.shape.sample
    volume_of(a.shape)  # refuses a volume beyond floating point
    outside = []
    inside = []
    typical = -math.inf
    for start in range(0, size, _BLOCK):
        count = min(_BLOCK, size - start)
        points, log_weights = a.shape.sample(count, rng)
        log_weights = log_weights + math.log(count / size)
        is_in_b = b.holds(a.shared(points))
        outside.append(log_weights[~is_in_b])
        inside.append(log_weights[is_in_b])
        typical = float(np.median(log_weights)) if len(points) else typical

    def volume_and_error(log_weights: list[Floats]) -> tuple[float, float]:
        log_volume, error = estimate(np.concatenate(log_weights), size)
        # No draw in a part does not prove it empty: the error includes one draw's weight.
        return math.exp(log_volume), math.hypot(error * math.exp(log_volume), math.exp(typical))

    return _Parted(*volume_and_error(outside), *volume_and_error(inside))


def _measured_directly(a: _Operand, b: _Operand, rng: np.random.Generator) -> tuple[float, float]:
    """With no outline or sampler to work from, the difference is measured as a set of its own."""
    rows = np.vstack([x.shared(x.region._landmarks[:500]) for x in (a, b)])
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
