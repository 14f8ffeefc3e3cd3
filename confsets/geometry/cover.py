"""An outline that holds every row that the set holds.

A set's boundary passes exactly through the row at its threshold, and an outline's chords pass just inside.
With counts or rounded values, that one point can be a large share of all new rows.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.geometry.field import Field, within
from confsets.geometry.shape import Shape

# More rows than this are checked only if so many of them show repeats: otherwise none is likely to recur.
_PROBES = 5000
# Rows lie on a lattice if they take at least one in this many of the pairs of their columns' values.
_PAIRS_A_ROW = 5
# In the outline's extent: the room left around a row, and the gap that is put down to a chord.
_PADDING = 1e-7
_CHORD_GAP = 1e-3


def cover_members(shape: Shape, field: Field, rows: Floats, bounds: Floats) -> Shape:
    """The shape in the plane, joined to each member among `rows` that it left out.

    A member that is cut off from every piece becomes a speck of its own.
    """
    outline = shapely.MultiPolygon(shape.polygons)
    points = _likely_to_recur(rows)
    # Overlays multiply coordinates. Powers of two bring them near 1, and back again exactly.
    lower, upper = np.reshape(outline.bounds, (2, 2))
    unit = 2.0 ** np.ceil(np.log2(upper - lower))
    pieces = shapely.transform(np.array(shape.polygons, dtype=object), lambda vertices: vertices / unit)
    scaled_outline = shapely.MultiPolygon(pieces)
    shapely.prepare(scaled_outline)
    outside = points[~shapely.intersects_xy(scaled_outline, points / unit) & within(points, bounds)]
    missed = outside[field.contains(outside)]
    if len(missed) == 0:
        return shape

    missed = np.unique(missed, axis=0) / unit
    area_before = shapely.area(pieces).sum()
    padding = max(_PADDING, 64 * np.spacing(np.abs(missed).max()))
    frame = shapely.box(*(bounds / unit).clip(missed.min(axis=0) - 4, missed.max(axis=0) + 4).ravel())
    nearest = shapely.STRtree(pieces).nearest(shapely.points(missed))
    paths = shapely.shortest_line(pieces[nearest], shapely.points(missed))
    halfway = shapely.get_coordinates(shapely.centroid(paths))
    gaps = shapely.length(paths)
    joined = (gaps < _CHORD_GAP) | ((gaps < 1) & field.contains(halfway * unit))
    patches = shapely.buffer(np.where(joined, paths, shapely.points(missed)), padding, quad_segs=1)
    patches = shapely.intersection(patches, frame)
    for piece in np.unique(nearest[joined]):
        parts = shapely.get_parts(shapely.union_all([pieces[piece], *patches[joined & (nearest == piece)]]))
        pieces[piece] = parts[shapely.area(parts).argmax()]
    specks = patches[~joined]
    pieces = shapely.orient_polygons(np.append(pieces, specks))

    def label(points: Floats) -> Ints:
        labels = shape.label(points)
        for number, speck in enumerate(specks, shape.components):
            labels[shapely.intersects_xy(speck, points / unit)] = number
        return labels

    return replace(
        shape,
        log_volume=shape.log_volume + math.log(shapely.area(pieces).sum() / area_before),
        components=len(pieces),
        label=label,
        polygons=tuple(shapely.transform(pieces, lambda vertices: vertices * unit)),
    )


def _likely_to_recur(rows: Floats) -> Floats:
    """The points that a new row may equal exactly.

    Where the columns take few values, that is every pair of them. Otherwise it is the distinct rows, or none
    if there are many and they do not repeat.
    """
    points = np.ascontiguousarray(rows).view(complex).ravel()
    probes = points[:: math.ceil(len(points) / _PROBES)]
    if len(points) > _PROBES and len(pd.unique(probes)) == len(probes):
        return rows[:0]
    distinct = pd.unique(points)
    first_values = pd.unique(distinct.real)
    second_values = pd.unique(distinct.imag)
    if len(first_values) * len(second_values) <= _PAIRS_A_ROW * len(distinct):
        distinct = np.add.outer(first_values, 1j * second_values).ravel()
    return distinct.view(float).reshape(-1, 2)
