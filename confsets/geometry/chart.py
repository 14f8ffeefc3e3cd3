"""A set measured through a change of coordinates, in which a skewed one is round enough to trace."""

from dataclasses import replace

import numpy as np
import shapely

from confsets.core.arrays import Floats
from confsets.geometry.field import Chart, Field
from confsets.geometry.line import interval_shape
from confsets.geometry.plane import area_error
from confsets.geometry.shape import Shape, log_of


def pulled_back(shape: Shape, field: Field, chart: Chart, bounds: Floats) -> Shape:
    """A shape on the line or in the plane, from the chart's coordinates to the data's."""
    edges, slack = chart.forward(bounds), 1e-9 * chart.field.scale

    def backward(points: Floats) -> Floats:
        """Round-off must not move a point off the bound that cuts the set there."""
        sides = [points <= edges[0] + slack, points >= edges[1] - slack]
        return np.select(sides, list(bounds), chart.backward(points))

    if shape.intervals is not None:
        return interval_shape(backward(shape.intervals.reshape(-1, 1)).reshape(-1, 2))
    polygons = shapely.transform(np.array(shape.polygons, dtype=object), backward)
    # Chords that were apart in the chart can cross at the tip of a sliver.
    for at in np.flatnonzero(~shapely.is_valid(polygons)):
        parts = shapely.get_parts(shapely.make_valid(polygons[at], method="structure"))
        polygons[at] = shapely.orient_polygons(parts[shapely.area(parts).argmax()])
    # Unsheared, the ends of a thin tilted set would count as wide arcs in the error.
    field = replace(field, shear=chart.field.shear)
    areas = shapely.area(shapely.transform(polygons, field.to_standard))
    order, area = np.argsort(-areas, kind="stable"), float(areas.sum())
    rings = [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygons)]
    on_edges = (np.vstack([bounds[:0], *rings])[:, None] == bounds).reshape(-1, 4)
    error = area_error([field.to_standard(ring).view(complex).ravel() for ring in rings], on_edges)
    return replace(
        shape,
        log_volume=log_of(area) + field.log_unit_volume,
        relative_error=area and error / area,
        label=lambda points: order.argsort()[shape.label(chart.forward(points))],
        polygons=tuple(polygons[order]),
    )
