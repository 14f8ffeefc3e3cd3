"""A set in the plane as polygons with holes."""

import itertools
from typing import Any

import numpy as np
import shapely

from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry import frozen
from confsets.geometry.field import Field, box_around
from confsets.geometry.outline import Margin, Points, find_rings
from confsets.geometry.roots import crossings
from confsets.geometry.shape import Shape, log_of


def plane_shape(field: Field, box: Floats) -> Shape:
    """The part of the set within the box."""
    padding = np.minimum(np.diff(box, axis=0)[0] / 16, field.scale)
    low = box[0] - padding
    high = box[1] + padding
    steepness = field.slope if np.isfinite(field.slope) else 1e-300
    # Outside the box the margin carries on from its edge, since a jump would look like a feature. But the
    # way to the edge can cut across tilted features, and the margin there would overstate the distance.
    from_edge = field.shear is None

    def margin(standard: Points) -> Floats:
        points = field.from_standard(_pairs(standard))
        read = np.minimum(np.maximum(points, box[0]), box[1]) if from_edge else points
        values = field.margin(read).clip(-1e300, 1e300)
        gaps = np.maximum(low - points, points - high) / field.scale
        beyond = np.maximum(gaps[:, 0], gaps[:, 1])
        return np.where(beyond > 0, np.minimum(values, -beyond * steepness), values)

    extent = box_around(field.to_standard(_corners(np.stack([low, high]))), 0.0)
    seeds = np.ascontiguousarray(field.to_standard(field.some_seeds(1000))).view(complex).ravel()
    rings = _rounded_out(margin, find_rings(margin, extent, seeds, field), 2 * field.detail)
    frame = shapely.Polygon(field.to_standard(_corners(box)))
    polygons = _assemble(rings)
    cut = ~shapely.contains(frame, shapely.envelope(polygons)) | ~shapely.is_valid(polygons)
    polygons[cut] = shapely.intersection(shapely.make_valid(polygons[cut], method="structure"), frame)
    return polygon_shape(field, box, shapely.get_parts(polygons), area_error(rings))


def polygon_shape(field: Field, box: Floats, standard: Any, error: float = 0.0) -> Shape:
    """From an array of polygons in standard coordinates, which lie in the box, and their area's error."""
    areas = shapely.area(standard)
    largest_first = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    standard = shapely.orient_polygons(standard[largest_first])

    def label(points: Floats) -> Ints:
        if len(standard) <= 1:
            return np.zeros(len(points), np.int64)
        return shapely.STRtree(standard).nearest(shapely.points(field.to_standard(points)))

    def in_data_units(vertices: Floats) -> Floats:
        """Round-off must not move a vertex off the bound that cuts the set, since counts of 0 lie on it."""
        points = field.from_standard(vertices)
        slack = 1e-12 * field.scale + 4 * np.spacing(np.abs(field.origin))
        return np.select([points <= box[0] + slack, points >= box[1] - slack], list(box), points)

    area = float(areas.sum())
    return Shape(
        log_volume=log_of(area) + field.log_unit_volume,
        relative_error=error / area if area else 0.0,
        components=len(standard),
        label=label,
        polygons=tuple(shapely.transform(standard, in_data_units)),
    )


def box_shape(field: Field, box: Floats) -> Shape:
    return polygon_shape(field, box, np.array([shapely.Polygon(field.to_standard(_corners(box)))]))


def _pairs(points: Points) -> Floats:
    """Complex points as rows of (x, y)."""
    return np.ascontiguousarray(points).view(float).reshape(-1, 2)


def _corners(box: Floats) -> Floats:
    """A box's four corners, anticlockwise."""
    return np.array(list(itertools.product(*box.T)))[[0, 2, 3, 1]]


def _assemble(rings: list[Points]) -> Any:
    """Anticlockwise rings are shells; each other ring is a hole in the smallest shell around it."""
    if not rings:
        return np.empty(0, object)
    vertices, _, ring = _joined(rings)
    loops = shapely.linearrings(_pairs(vertices), indices=ring)
    outer = shapely.is_ccw(loops)
    shells = loops[outer]
    holes = loops[~outer]
    polygons = shapely.polygons(shells)
    shell, hole = shapely.STRtree(shapely.get_point(holes, 0)).query(polygons, predicate="intersects")
    smallest_last = np.argsort(-shapely.area(polygons)[shell])
    owner = np.full(len(holes), -1)
    owner[hole[smallest_last]] = shell[smallest_last]
    for at in np.unique(owner[owner >= 0]):
        polygons[at] = shapely.Polygon(shells[at], holes[owner == at])
    return polygons


def _rounded_out(margin: Margin, rings: list[Points], budget: int) -> list[Points]:
    """A piece little larger than a cell is traced as a diamond, and yet may hold many rows.

    So each chord of such a ring gains the boundary point beyond its middle, up to `budget` chords a round.
    """
    rings = list(rings)
    for _ in range(4):
        small = [at for at, ring in enumerate(rings) if len(ring) < frozen.FEWEST_VERTICES]
        if not 0 < sum(len(rings[at]) for at in small) <= budget:
            break
        vertices, following, ring = _joined([rings[at] for at in small])
        chords = vertices[following] - vertices
        first = vertices[np.searchsorted(ring, ring)]
        signed_areas = np.bincount(ring, ((vertices - first).conj() * chords).imag)
        is_shell = (signed_areas > 0)[ring]
        middles = vertices + chords / 2
        beyond = middles + chords * np.where(is_shell, -1j, 1j)
        near, far = margin(np.concatenate([middles, beyond])).reshape(2, -1)
        bulges = np.flatnonzero(((near >= 0) == is_shell) & ((far >= 0) != is_shell))
        inner = np.where(is_shell, middles, beyond)[bulges]
        outer = np.where(is_shell, beyond, middles)[bulges]
        above = np.where(is_shell, near, far)[bulges]
        below = np.where(is_shell, far, near)[bulges]
        added = crossings(margin, inner, outer, above, below, frozen.VERTEX_TOLERANCE)
        vertices = np.insert(vertices, bulges + 1, added)
        ring = np.insert(ring, bulges + 1, ring[bulges])
        for at, rounder in zip(small, np.split(vertices, np.flatnonzero(np.diff(ring)) + 1), strict=True):
            rings[at] = rounder
    return rings


def area_error(rings: list[Points], on_edges: Bools | None = None) -> float:
    """Twice the area between the chords and arcs that bend as the rings do, plus the vertices' own error.

    `on_edges` says for each (vertex, edge of the bounds) whether it lies there. Chords along one are exact.
    """
    if not rings:
        return 0.0
    vertices, following, _ = _joined(rings)
    chords = vertices[following] - vertices
    turns = np.abs(np.angle(chords[following] * chords.conj()))
    squares = np.abs(chords) ** 2
    if on_edges is not None:
        squares[(on_edges & on_edges[following]).any(axis=1)] = 0
    return float(
        (turns * (squares + squares[following])).sum() / 12 + frozen.VERTEX_TOLERANCE * squares.sum()
    )


def _joined(rings: list[Points]) -> tuple[Points, Ints, Ints]:
    """All the vertices, with the position of the next on its ring and the number of that ring."""
    sizes = np.array([len(ring) for ring in rings])
    following = np.arange(1, sizes.sum() + 1)
    following[sizes.cumsum() - 1] -= sizes
    return np.concatenate(rings), following, np.arange(len(rings)).repeat(sizes)
