"""Columns that wrap, such as angles: cut open to be fitted and measured, and closed again to be shown."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.geometry.clip import polygons_in, with_polygons
from confsets.geometry.field import Field
from confsets.geometry.line import interval_shape
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape


@saved("opening")
@dataclass(frozen=True, eq=False)
class Opening:
    """Coordinates in which each wrapping column runs along a line, from its `start` for one period."""

    columns: Ints
    periods: Floats
    # The value of the data at which each circle is cut, and the coordinate that this value gets.
    cuts: Floats
    starts: Floats

    def opened(self, points: Floats) -> Floats:
        opened = points.copy()
        opened[:, self.columns] = (points[:, self.columns] - self.cuts) % self.periods + self.starts
        return opened

    def closed(self, opened: Floats) -> Floats:
        """In the data's units again, but for whole periods."""
        points = opened.copy()
        points[:, self.columns] += self.cuts - self.starts
        return points

    def box(self, bounds: Floats) -> Floats:
        """The (2, d) `bounds`, with one period for each wrapping column."""
        box = bounds.copy()
        box[:, self.columns] = [self.starts, self.starts + self.periods]
        return box


@dataclass(frozen=True, eq=False, kw_only=True)
class WrappedField(Field):
    """A set in the data's coordinates, with the same set in those of an opening."""

    opening: Opening
    opened: Field

    @classmethod
    def of(cls, opened: Field, opening: Opening) -> "WrappedField":
        return cls(
            margin=lambda points: opened.margin(opening.opened(points)),
            seeds=opening.closed(opened.seeds),
            scale=opened.scale,
            everything=opened.everything,
            opening=opening,
            opened=opened,
        )


def measure_wrapped(field: WrappedField, bounds: Floats, seed: int, rows: Floats) -> Shape:
    """As `measure`. For a wrapping column, `bounds` has the one period in which the set is to be shown."""
    opening = field.opening
    shape = measure(field.opened, opening.box(bounds), seed, rows=opening.opened(rows))
    lowest = bounds[0, opening.columns]
    shown = replace(opening, cuts=lowest, starts=lowest)
    if shape.intervals is not None:
        return _closed_intervals(shape.intervals, _Seam.of(opening, 0, lowest[0]), shown)
    if shape.polygons:
        polygons = wrapped_polygons(np.array(shape.polygons, dtype=object), opening, lowest)
        return joined_at_seams(shape, polygons, shown)

    def sample(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        assert shape.sample
        points, log_weights = shape.sample(size, rng)
        return shown.opened(opening.closed(points)), log_weights

    return replace(
        shape,
        label=lambda points: shape.label(opening.opened(points)),
        sample=sample if shape.sample else None,
    )


@dataclass(frozen=True)
class _Seam:
    """One opened column in two stretches, which change places so that the period starts where it is shown."""

    # For each stretch, its two ends in opened coordinates, and where those go.
    sources: tuple[tuple[float, float], ...]
    targets: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, opening: Opening, at: int, lowest: float) -> "_Seam":
        start = opening.starts[at]
        period = opening.periods[at]
        to_seam = (lowest - opening.cuts[at]) % period
        # One number for both sides of the cut, or round-off would leave a crack there.
        cut = lowest + period - to_seam
        return cls(
            sources=((start + to_seam, start + period), (start, start + to_seam)),
            targets=((lowest, cut), (cut, lowest + period)),
        )


def _closed_intervals(intervals: Floats, seam: _Seam, shown: Opening) -> Shape:
    pieces: list[list[float]] = []
    for source, target in zip(seam.sources, seam.targets, strict=True):
        reaches_in = (intervals[:, 1] >= source[0]) & (intervals[:, 0] <= source[1])
        for lower, upper in np.interp(intervals[reaches_in], source, target).tolist():
            if pieces and pieces[-1][1] >= lower:
                pieces[-1][1] = upper
            else:
                pieces.append([lower, upper])
    shape = interval_shape(np.reshape(pieces, (-1, 2)))
    component_of = np.arange(len(pieces))
    if pieces and (pieces[0][0], pieces[-1][1]) == (seam.targets[0][0], seam.targets[1][1]):
        component_of[-1] = 0
    return replace(
        shape,
        components=len(set(component_of)),
        component_of=component_of,
        label=lambda points: component_of[shape.label(shown.opened(points))],
    )


def wrapped_polygons(polygons: Any, opening: Opening, lowest: Floats) -> Any:
    """Polygons in an opening's coordinates, in the data's: each wrapping column runs from its `lowest`."""
    for at, column in enumerate(opening.columns):
        seam = _Seam.of(opening, at, lowest[at])
        moved = [_moved(polygons, column, *ends) for ends in zip(seam.sources, seam.targets, strict=True)]
        polygons = polygons_in(shapely.union_all(np.concatenate(moved)))
    return polygons


def joined_at_seams(shape: Shape, polygons: Any, shown: Opening) -> Shape:
    """The shape with these polygons for its own, which lie in the ranges in which the columns are `shown`."""
    from scipy.sparse.csgraph import connected_components

    # Two polygons are one piece if they meet once one of them is moved by a period.
    meet = np.eye(len(polygons), dtype=bool)
    for column, period in zip(shown.columns, shown.periods, strict=True):
        step = period * np.eye(2)[column]
        turned = shapely.transform(polygons, lambda points, step=step: points + step)
        meet |= shapely.dwithin(turned[:, None], polygons, 1e-12 * period)
    closed = with_polygons(shape, polygons, connected_components(meet, directed=False)[1])
    return replace(closed, label=lambda points: closed.label(shown.opened(points)))


def _moved(polygons: Any, column: int, source: tuple[float, float], target: tuple[float, float]) -> Any:
    """The polygons' parts within the stretch `source` of one column, moved to the stretch `target`."""
    corners = shapely.total_bounds(polygons).reshape(2, 2)
    corners[:, column] = source

    def move(vertices: Floats) -> Floats:
        moved = vertices.copy()
        moved[:, column] = np.interp(vertices[:, column], source, target)
        return moved

    parts = polygons_in(shapely.intersection(polygons, shapely.box(*corners.ravel())))
    return polygons_in(shapely.make_valid(shapely.transform(parts, move), method="structure"))
