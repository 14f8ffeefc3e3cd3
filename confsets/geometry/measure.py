"""From a field to its shape, in any dimension."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from confsets.core.arrays import Bools, Floats
from confsets.geometry import frozen
from confsets.geometry.cover import cover_members
from confsets.geometry.field import Chart, Field, GeometryError, box_around, within
from confsets.geometry.line import find_intervals, interval_shape
from confsets.geometry.plane import area_error, box_shape, plane_shape
from confsets.geometry.sampling import Membership, estimate, fit_proposal
from confsets.geometry.shape import Shape, log_of

_MOST_COLUMNS = 200

Sampler = Callable[[int, np.random.Generator], tuple[Floats, Floats]]


def measure(field: Field, bounds: Floats | None = None, seed: int = 0, rows: Floats | None = None) -> Shape:
    """The shape of the set within `bounds`, (2, d) corners that may be infinite.

    In the plane, the outline holds every one of `rows` that the set holds.
    """
    d = field.seeds.shape[1]
    if bounds is None:
        bounds = np.array([[-np.inf] * d, [np.inf] * d])
    if field.everything:
        return _whole_box(field, bounds)
    if d > _MOST_COLUMNS:
        raise GeometryError(f"a volume is measured in at most {_MOST_COLUMNS} columns, not {d:,}")
    if field.interval:
        return interval_shape(np.clip([field.interval], *bounds[:, 0]))
    rng = np.random.default_rng(seed)
    if field.chart:
        shape = _through_chart(field, field.chart, bounds, rng)
    else:
        shape = _in_data_coordinates(field, bounds, rng)
    if shape.polygons and rows is not None and len(rows):
        return cover_members(shape, field, rows, bounds)
    return shape


def _in_data_coordinates(field: Field, bounds: Floats, rng: np.random.Generator) -> Shape:
    """Find a box around the set, and then measure it by the method for its dimension."""
    d = field.seeds.shape[1]
    contains = _membership(field, bounds)
    if field.box is not None:
        box = field.box
        far_members = field.seeds[:0]
        endless = False
    else:
        searched = field if field.scale.all() else replace(field, scale=np.abs(field.origin) + 1)
        box, far_members, endless = _search(searched, bounds, rng)
    if not within(box, bounds).all():  # a cut set's margin is no longer the sum's alone
        box = box.clip(*bounds)
        field = replace(field, radius=0.0)
    if d == 1:
        return _on_line(field, box[:, 0], bounds[:, 0], endless)
    if endless:
        anchors = field.to_standard(field.some_seeds(2000))
        pieces = _connected(field, contains, anchors, links=np.empty((0, d)))
        return replace(pieces, unbounded=field.endless)
    if (box[0] >= box[1]).any():
        return Shape.empty()
    if d == 2:
        return _in_plane(field, box, bounds)
    return _in_space(field, contains, far_members, rng)


def _in_space(field: Field, contains: Membership, far_members: Floats, rng: np.random.Generator) -> Shape:
    """Above two columns: the volume by importance sampling, and the pieces from a graph on the draws."""
    seeds = field.to_standard(np.vstack([field.seeds, far_members]))
    proposal = fit_proposal(contains, seeds, field.detail, rng)
    hits, log_volume, error = _sampled(partial(proposal.sample, contains), field.detail, rng)

    def sample(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        points, log_weights = proposal.sample(contains, size, rng)
        return field.from_standard(points), log_weights + field.log_unit_volume

    pieces = _connected(field, contains, proposal.centres, hits[: field.detail])
    return replace(pieces, log_volume=log_volume + field.log_unit_volume, relative_error=error, sample=sample)


def _sampled(sample: Sampler, batch: int, rng: np.random.Generator) -> tuple[Floats, float, float]:
    """Members of the set, its log volume and the relative standard error."""
    # The size is set from a trial, so that stopping early cannot flatter the error.
    trial_error = estimate(sample(batch, rng)[1], batch)[1]
    batches_needed = (trial_error / frozen.RELATIVE_ERROR) ** 2 if trial_error else math.inf
    size = int(batch * np.clip(batches_needed, 5, 20))
    hits, log_weights = sample(size, rng)
    return hits, *estimate(log_weights, size)


def _through_chart(field: Field, chart: Chart, bounds: Floats, rng: np.random.Generator) -> Shape:
    """The shape, found in the chart's coordinates and given in the data's."""
    if bounds.shape[1] == 2 and chart.unbent:
        return _bent_or_not(field, chart.unbent, bounds)
    if bounds.shape[1] <= 2:
        return _traced(field, bounds)
    charted = chart.field
    edges = chart.forward(bounds)

    def sample(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        points, log_densities = chart.draw(size, rng)
        inside = within(points, bounds)
        inside[inside] = field.contains(points[inside])
        return points[inside], -log_densities[inside] - math.log(size)

    hits, log_volume, error = _sampled(sample, field.detail, rng)
    anchors = charted.to_standard(charted.seeds)
    links = charted.to_standard(chart.forward(hits[: field.detail]))
    pieces = _connected(charted, _membership(charted, edges), anchors, links)
    return Shape(
        log_volume=log_volume,
        relative_error=error,
        components=pieces.components,
        label=lambda points: pieces.label(chart.forward(points)),
        sample=sample,
    )


def _traced(field: Field, bounds: Floats) -> Shape:
    """The outline or the intervals, through the field's chart."""
    assert field.chart
    charted = measure(field.chart.field, field.chart.forward(bounds))
    return _pulled_back(charted, field, field.chart, bounds)


def _pulled_back(shape: Shape, field: Field, chart: Chart, bounds: Floats) -> Shape:
    """A shape on the line or in the plane, from the chart's coordinates to the data's."""
    edges = chart.forward(bounds)
    slack = 1e-9 * chart.field.scale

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
    order = np.argsort(-areas, kind="stable")
    area = float(areas.sum())
    rings = [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygons)]
    on_edges = (np.vstack([bounds[:0], *rings])[:, None] == bounds).reshape(-1, 4)
    error = area_error([field.to_standard(ring).view(complex).ravel() for ring in rings], on_edges)
    return replace(
        shape,
        log_volume=log_of(area) + field.log_unit_volume,
        relative_error=error / area if area else 0.0,
        label=lambda points: order.argsort()[shape.label(chart.forward(points))],
        polygons=tuple(polygons[order]),
    )


def _bent_or_not(field: Field, unbent: Callable[[], Field], bounds: Floats) -> Shape:
    """A bend swells a thin strip, as around two columns that are nearly one, until its far end is lost.

    So an outline that fails, or leaves out rows that are well inside, is traced again without the bend.
    """
    rows = field.some_seeds(200)

    def missed(shape: Shape) -> int:
        # In the field's scales, since the test multiplies coordinates.
        outline = shapely.transform(shapely.MultiPolygon(shape.polygons), lambda points: points / field.scale)
        outside = rows[~shapely.intersects_xy(outline, rows / field.scale)]
        return int(np.count_nonzero(field.margin(outside) > frozen.WELL_INSIDE)) if len(outside) else 0

    try:
        shapes = [_traced(field, bounds)]
    except GeometryError:
        return _traced(unbent(), bounds)
    if missed(shapes[0]) <= frozen.MISSED_SHARE * len(rows):
        return shapes[0]
    with suppress(GeometryError):
        shapes.append(_traced(unbent(), bounds))
    return min(shapes, key=missed)


def _membership(field: Field, bounds: Floats) -> Membership:
    """Membership of the set within `bounds`, for points in standard coordinates."""

    def contains(standard: Floats) -> Bools:
        points = field.from_standard(standard)
        inside = within(points, bounds)
        inside[inside] = field.contains(points[inside])
        return inside

    return contains


def _whole_box(field: Field, bounds: Floats) -> Shape:
    """The shape of a set that is everything within `bounds`."""
    d = bounds.shape[1]
    if d == 1:
        return interval_shape(bounds.T.copy(), field.everything)
    if np.isinf(bounds).any():
        return replace(Shape.infinite(components=1), unbounded=field.everything)
    sides = bounds[1] - bounds[0]
    if d == 2:
        return box_shape(replace(field, scale=sides, shear=None), bounds)
    log_volume = sum(map(log_of, sides))

    def sample(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return bounds[0] + sides * rng.random((size, d)), np.full(size, log_volume - math.log(size))

    return Shape(log_volume=log_volume, relative_error=0.0, components=1, sample=sample)


def _search(field: Field, bounds: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, bool]:
    """A box around the set, the furthest members found, and whether it runs on past the horizon."""
    seeds = field.to_standard(np.vstack([field.some_seeds(200), box_around(field.seeds, 0.0)]))
    found = _furthest_members(_membership(field, bounds), seeds, rng)
    box = box_around(field.from_standard(np.vstack([seeds, found])), field.scale)
    furthest = found[np.argsort(-np.abs(found).max(axis=1))[: len(field.seeds) // 4]]
    endless = bool(np.abs(found).max(initial=0) >= frozen.HORIZON * _seed_radius(seeds))
    return _grown(box, 0.25), field.from_standard(furthest), endless


def _grown(box: Floats, share: float) -> Floats:
    """The box with each side moved out by a share of its width."""
    return box + share * (box - box[::-1])


def _on_line(field: Field, box: Floats, bounds: Floats, endless: bool) -> Shape:
    intervals = find_intervals(field, *box)
    if endless:
        for end, bound in zip(box, bounds, strict=True):
            intervals[intervals == end] = bound
    return interval_shape(intervals, field.endless)


def _in_plane(field: Field, box: Floats, bounds: Floats) -> Shape:
    """A box that came from a search is widened for as long as the set runs into its sides."""
    for _ in range(10):
        shape = plane_shape(field, box)
        if field.box is not None or not shape.polygons:
            return shape
        corners = np.array([polygon.bounds for polygon in shape.polygons]).reshape(-1, 2)
        touching = np.abs(box_around(corners, 0.0) - box) < 1e-6 * (box[1] - box[0])
        if not (touching & (box != bounds)).any():
            return shape
        box = _grown(box, 1.5).clip(*bounds)
    return replace(Shape.infinite(shape.components, shape.label), unbounded=field.endless)


def _connected(field: Field, contains: Membership, anchors: Floats, links: Floats) -> Shape:
    """The set's pieces, as a shape whose volume is still to be filled in."""
    from confsets.geometry.graph import Graph  # scipy.spatial is slow to import

    anchors = np.unique(anchors[contains(anchors)], axis=0)
    if len(anchors) == 0:
        return Shape.infinite(min(len(links), 1))
    graph = Graph(contains, np.vstack([anchors, links]), len(anchors))
    return Shape.infinite(graph.components, lambda points: graph.label(field.to_standard(points)))


def _furthest_members(contains: Callable[[Floats], Bools], seeds: Floats, rng: np.random.Generator) -> Floats:
    """Members of the set as far out as can be found, in standard coordinates, up to the horizon."""
    d = seeds.shape[1]
    seed_radius = _seed_radius(seeds)
    random_rays = 24 if d > 1 else 0
    directions = np.vstack([np.eye(d), -np.eye(d), rng.normal(size=(random_rays, d))])
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    radii = seed_radius * np.array([0.5, 1, 1.5, 2, 3, 5, 10, 30, 1e2, 1e3, 1e4, 2 * frozen.HORIZON])
    trials = np.vstack([seeds, (radii[:, None, None] * directions).reshape(-1, d)])
    found = trials[contains(trials)]
    # Rays miss a thin strip. Stepping from one member through another lines up with it instead.
    stalls = 0
    furthest = 0.0
    while len(found) > 1 and stalls < 6 and furthest < frozen.HORIZON * seed_radius:
        distances = np.abs(found).max(axis=1)
        stalls = 0 if distances.max() > 1.05 * furthest else stalls + 1
        furthest = distances.max()
        starts = found[rng.choice(np.argsort(distances)[-frozen.SEARCH_POINTS // 4 :], frozen.SEARCH_POINTS)]
        trials = starts + rng.uniform(0, 1.5, (frozen.SEARCH_POINTS, 1)) * (
            starts - rng.choice(found, frozen.SEARCH_POINTS)
        )
        found = np.vstack([found, trials[contains(trials)]])
    return found


def _seed_radius(seeds: Floats) -> float:
    return max(float(np.abs(seeds).max()), 1.0)
