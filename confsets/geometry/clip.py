"""A shape in the plane, cut by a polygon such as a coast."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.geometry.shape import Shape, log_of


def clip(shape: Shape, outline: Any) -> Shape:
    """The part of a bounded shape within the shapely geometry `outline`."""
    if not shape.polygons:
        return shape
    parts = polygons_in(shapely.intersection(np.array(shape.polygons, dtype=object), outline))
    return with_polygons(shape, parts, np.arange(len(parts)))


def polygons_in(geometries: Any) -> Any:
    """An array of the polygons with some area, among whatever an overlay returned."""
    parts = shapely.get_parts(shapely.get_parts(geometries))
    return parts[shapely.area(parts) > 0]


def with_polygons(shape: Shape, polygons: Any, piece_of: Ints) -> Shape:
    """The shape with these polygons for its own. Those with one number in `piece_of` are one piece."""
    if len(polygons) == 0:
        return Shape.empty()
    areas = np.bincount(piece_of, shapely.area(polygons))
    component_of = np.argsort(-areas, kind="stable").argsort()[piece_of]
    order = component_of.argsort(kind="stable")
    polygons = shapely.orient_polygons(polygons[order])
    component_of = component_of[order]
    sides = np.ptp(shapely.total_bounds(polygons).reshape(2, 2), axis=0)

    def label(points: Floats) -> Ints:
        tree = shapely.STRtree(shapely.transform(polygons, lambda vertices: vertices / sides))
        return component_of[tree.nearest(shapely.points(points / sides))]

    return replace(
        shape,
        log_volume=log_of(float(areas.sum())),
        components=len(areas),
        label=label,
        polygons=tuple(polygons),
        component_of=component_of,
    )
