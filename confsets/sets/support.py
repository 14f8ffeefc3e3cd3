"""Where points can be: within a box or a polygon, and around the circle of a column that wraps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.inputs import Table, column_name, given_row
from confsets.core.options import is_number
from confsets.core.record import saved
from confsets.core.warnings import warn
from confsets.core.wording import some_names
from confsets.geometry.clip import clip, polygons_in
from confsets.geometry.field import Field, within
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.geometry.wrap import Opening, WrappedField, joined_at_seams, measure_wrapped, wrapped_polygons
from confsets.sets.arguments import read_bounds

# Angles in mixed conventions span under two periods. Degrees taken for hours span 15, and for radians 57.
_MOST_TURNS = 10


@saved("support")
@dataclass(frozen=True, eq=False)
class PointSupport:
    """Where points can lie at all, from `bounds=` and `period=`."""

    # (2, d) corners that hold every possible point, infinite where nothing is known; None if nothing is.
    box: Floats | None = None
    # For two columns, a polygon within that box, as well-known binary.
    polygon: bytes | None = None
    # (2, d): for a column that wraps, the one period in which it is shown, and NaN for any other.
    ranges: Floats | None = None

    @property
    def wrapping(self) -> Ints:
        """The positions of the columns that wrap."""
        return np.empty(0, np.int64) if self.ranges is None else np.flatnonzero(np.isfinite(self.ranges[0]))

    @property
    def periods(self) -> Floats:
        return np.empty(0) if self.ranges is None else np.ptp(self.ranges[:, self.wrapping], axis=0)

    @property
    def _opening(self) -> Opening:
        """Each circle cut at the ends of the range in which it is shown."""
        assert self.ranges is not None
        lowest = self.ranges[0, self.wrapping]
        return Opening(columns=self.wrapping, periods=self.periods, cuts=lowest, starts=lowest)

    @cached_property
    def outline(self) -> Any:
        outline = shapely.from_wkb(self.polygon)
        shapely.prepare(outline)
        return outline

    def shown(self, points: Floats) -> Floats:
        """The points, with each angle in the range in which its column is shown."""
        if self.ranges is None:
            return points
        lowest, highest = self.ranges[:, self.wrapping]
        angles = points[:, self.wrapping]
        shown = points.copy()
        in_range = (lowest <= angles) & (angles <= highest)
        shown[:, self.wrapping] = np.where(in_range, angles, (angles - lowest) % self.periods + lowest)
        return shown

    def shown_in(self, ranges: Floats) -> "PointSupport":
        """The same support, with the same columns wrapping but shown in these ranges."""
        if self.ranges is None or np.array_equal(ranges, self.ranges, equal_nan=True):
            return self
        if self.polygon is None:
            return replace(self, ranges=ranges)
        moved = wrapped_polygons(polygons_in(self.outline), self._opening, ranges[0, self.wrapping])
        return replace(self, polygon=shapely.to_wkb(shapely.MultiPolygon(moved)), ranges=ranges)

    def holds(self, points: Floats) -> Bools:
        inside = np.ones(len(points), bool) if self.box is None else within(points, self.box)
        if self.polygon is not None:
            inside &= shapely.intersects_xy(self.outline, *self.shown(points).T)
        return inside

    def limiting(self, margin: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        """A set's margin, made negative outside any polygon."""
        if self.polygon is None:
            return margin
        return lambda points: np.where(self.holds(points), margin(points), -1.0)

    def on_columns(self, columns: list[int]) -> "PointSupport":
        """That of some columns alone. A polygon's is its box, unless they are its own two."""
        polygon = None
        if self.polygon is not None and len(columns) == 2:
            polygon = shapely.to_wkb(shapely.transform(self.outline, lambda points: points[:, columns]))
        box = None if self.box is None else self.box[:, columns]
        wraps = self.ranges is not None and np.isin(self.wrapping, columns).any()
        ranges = self.ranges[:, columns] if self.ranges is not None and wraps else None
        return PointSupport(box=box, polygon=polygon, ranges=ranges)

    def measure(self, field: Field, seed: int, rows: Floats) -> Shape:
        """The shape of the part of a set that lies in the support. Its outline holds the `rows` in it."""
        box = self.box
        if self.ranges is not None:
            unwrapped = np.array([[-np.inf], [np.inf]]) if box is None else box
            box = np.where(np.isnan(self.ranges), unwrapped, self.ranges)
        if isinstance(field, WrappedField):
            assert box is not None
            shape = measure_wrapped(field, box, seed, rows)
        else:
            shape = measure(field, box, seed, rows=rows)
        if self.polygon is None:
            return shape
        shape = clip(shape, self.outline)
        if self.ranges is None or not shape.polygons:
            return shape
        return joined_at_seams(shape, np.array(shape.polygons, dtype=object), self._opening)


def read_support(bounds: Any, period: Any, data: Table, frame: pd.DataFrame) -> PointSupport:
    """From `bounds=` and `period=`. The `frame` of the same rows knows their places among incomplete ones."""
    ranges = _read_ranges(period, data)
    if geometries := _geometries_in(bounds):
        return _read_polygon(geometries, ranges, data, frame)
    support = PointSupport(box=read_bounds(bounds, data, "data", frame), ranges=ranges)
    for column in support.wrapping:
        if support.box is not None and np.isfinite(support.box[:, column]).any():
            raise ValueError(
                f"{column_name(data.columns, column, data.named)} has both bounds and a period, but a column "
                "that wraps has no ends; name the other columns in bounds"
            )
    return support


def _read_ranges(period: Any, data: Table) -> Floats | None:
    if period is None:
        return None
    names = data.columns.tolist()
    if isinstance(period, pd.Series):
        period = period.to_dict()
    if not isinstance(period, Mapping):
        if len(names) > 1:
            raise ValueError(
                f"period must say which of the {len(names)} columns wrap, as in {{{names[0]!r}: 360}}, "
                f"not {period!r}"
            )
        period = {names[0]: period}
    ranges = np.full((2, len(names)), np.nan)
    for name, given in period.items():
        if name not in names:
            raise ValueError(f"period names column {name!r}, but the data has {some_names(names)}")
        column = names.index(name)
        ranges[:, column] = _range_of(given, data.values[:, column], name)
        _warn_of_other_units(data.values[:, column], float(np.ptp(ranges[:, column])), name)
    return ranges if period else None


def _warn_of_other_units(angles: Floats, period: float, name: Any) -> None:
    """Degrees under a period of 2 pi are scattered evenly around the circle, and give a set of no use."""
    turns = np.ptp(angles) / period
    if turns > _MOST_TURNS:
        warn(
            f"the values of column {name!r} run from {angles.min():g} to {angles.max():g}, which is "
            f"{turns:,.0f} periods of {period:g}. Check that both are in the same units; if they are, take "
            "the values modulo the period"
        )


def _range_of(given: Any, angles: Floats, name: Any) -> tuple[float, float]:
    """From 0 for a period, unless some angle is negative: then from minus half a period."""
    ends = np.ravel(np.array(given, dtype=object)).tolist()
    if len(ends) in (1, 2) and all(is_number(end) and np.isfinite(end) for end in ends):
        if len(ends) == 2 and ends[0] < ends[1]:
            return ends[0], ends[1]
        if len(ends) == 1 and ends[0] > 0:
            return (-ends[0] / 2, ends[0] / 2) if angles.min() < 0 else (0, ends[0])
    raise ValueError(
        f"period of {name!r} must be a positive number, or a range such as (-180, 180), not {given!r}"
    )


def _read_polygon(
    geometries: list[Any], ranges: Floats | None, data: Table, frame: pd.DataFrame
) -> PointSupport:
    if len(data.columns) != 2:
        raise ValueError(f"a polygon as bounds needs data of two columns, x and y, not {len(data.columns)}")
    outline = _united(geometries)
    box = np.reshape(outline.bounds, (2, 2))
    if ranges is not None:
        wraps = np.isfinite(ranges[0])
        # The set is shown in the polygon's own convention, such as longitudes from 0 to 360.
        is_shifted = wraps & ((box[0] < ranges[0]) | (box[1] > ranges[1]))
        ranges = np.where(is_shifted, ranges - ranges[0] + box[0], ranges)
        box[:, wraps] = [[-np.inf], [np.inf]]
    support = PointSupport(box=box, polygon=shapely.to_wkb(outline, output_dimension=2), ranges=ranges)
    outside = np.flatnonzero(~support.holds(data.values))
    if len(outside):
        x, y = data.values[outside[0]]
        hint = "it must hold every possible point, so correct those rows or buffer the polygon"
        if len(outside) > len(data.values) / 2:
            hint = "the columns must be x and then y, in the polygon's own coordinates"
        raise ValueError(
            f"data: {len(outside):,} of {len(data.values):,} rows are outside the polygon in bounds, first "
            f"row {given_row(frame, outside[0])} at ({x:g}, {y:g}); {hint}"
        )
    return support


def _geometries_in(bounds: Any) -> list[Any]:
    """Shapely geometries, from one or a list of them, or from GeoJSON; none if `bounds` is anything else."""
    if isinstance(bounds, shapely.Geometry):
        return [bounds]
    if isinstance(bounds, list | tuple | np.ndarray):
        is_listed = np.iterable(bounds) and all(isinstance(item, shapely.Geometry) for item in bounds)
        return list(bounds) if is_listed else []
    described = getattr(bounds, "__geo_interface__", bounds)
    if not (isinstance(described, Mapping) and isinstance(described.get("type"), str)):
        return []
    features = described.get("features", [described])
    return [shapely.geometry.shape(feature) for feature in features] or [shapely.Polygon()]


def _united(pieces: list[Any]) -> Any:
    """One valid polygon or multipolygon."""
    for piece in pieces:
        if piece.geom_type not in ("Polygon", "MultiPolygon"):
            raise ValueError(f"bounds must be a polygon with some area, not a {piece.geom_type}")
        if not piece.is_valid:
            raise ValueError(
                f"bounds is not a valid polygon ({shapely.is_valid_reason(piece)}); mend it with make_valid"
            )
    outline = shapely.union_all(pieces)
    if outline.is_empty:
        raise ValueError("bounds is an empty polygon")
    return outline
