"""A regression set's answers at new rows: its ranker's, within the bounds, and widened for novel rows."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.inputs import Table
from confsets.core.memory import check_memory
from confsets.geometry.field import GeometryError, within
from confsets.regression.engine import Engine, Sizes
from confsets.regression.pieces import Pieces, long_frame
from confsets.regression.rankers import JointRanker
from confsets.regression.rows import Cases

# The numbers that one row's outline takes on its way into a frame.
_OUTLINE_NUMBERS = 2500


def pvalues(engine: Engine, cases: Cases, y: Floats) -> Floats:
    found = cases.largest(engine.ranker.pvalues(cases.rows, cases.responses(y)))
    return np.where(y[:, 0] == _nearest_bounds(engine, cases), 1.0, found * within(y, engine.bounds))


def contains(engine: Engine, cases: Cases, y: Floats, level: Fraction) -> Bools:
    found = cases.largest(engine.ranker.contains(cases.rows, cases.responses(y), level))
    return (found & within(y, engine.bounds)) | (y[:, 0] == _nearest_bounds(engine, cases))


def pieces(engine: Engine, cases: Cases, level: Fraction) -> Pieces:
    """For one response."""
    found: Pieces = engine.ranker.pieces(cases.rows, level)
    if cases.has_stand_ins:
        moved = Pieces(found.sizes, found.ends + cases.shifts[found.owners])
        found = moved.united(cases.owners, len(cases))
    points = _nearest_bounds(engine, cases)
    outside = np.flatnonzero(~np.isnan(points))
    return found.within(*engine.bounds[:, 0]).with_points(outside, points[outside])


def _nearest_bounds(engine: Engine, cases: Cases) -> Floats:
    """Where the fit of the one response is beyond a bound, that bound, which its set holds; elsewhere NaN."""
    if engine.novelty is None or len(engine.centre.y.columns) > 1 or np.isinf(engine.bounds).all():
        return np.full(len(cases), np.nan)
    centres = engine.ranker.centres(cases.asked)[:, 0]
    nearest = centres.clip(*engine.bounds[:, 0])
    return np.where(nearest == centres, np.nan, nearest)


def polygons(engine: Engine, cases: Cases, level: Fraction) -> tuple[Ints, Any]:
    """For two responses: each piece's row, and the pieces, largest first. An unbounded set has none."""
    ranker: JointRanker = engine.ranker
    is_unbounded = ranker.unbounded(cases.rows, level)
    owners, shapes = ranker.polygons(cases.rows.take(~is_unbounded), level)
    owners = cases.owners[~is_unbounded][owners]
    if cases.has_stand_ins:
        owners, shapes = _united(owners, shapes, np.unique(cases.owners[len(cases) :]))
    if np.isfinite(engine.bounds).all():
        whole = np.flatnonzero(is_unbounded[: len(cases)])
        owners = np.append(owners, whole)
        shapes = np.append(shapes, np.full(len(whole), shapely.box(*engine.bounds.ravel())))
    corners = shapely.bounds(shapes).reshape(-1, 2, 2)
    is_cut = (corners.clip(*engine.bounds) != corners).any(axis=(1, 2))
    if is_cut.any():
        boxes = shapely.box(*corners[is_cut].clip(*engine.bounds).reshape(-1, 4).T)
        inside = shapely.intersection(shapely.make_valid(shapes[is_cut], method="structure"), boxes)
        shapes[is_cut] = shapely.orient_polygons(inside)
        shapes, parts = shapely.get_parts(shapes, return_index=True)
        owners = owners[parts]
    areas = shapely.area(shapes)
    order = np.lexsort((-areas, owners))
    order = order[areas[order] > 0]
    return owners[order], shapes[order]


def _united(owners: Ints, shapes: Any, widened: Ints) -> tuple[Ints, Any]:
    """The pieces, with those of each row in `widened` joined where they overlap."""
    unions = [shapely.union_all(shapely.make_valid(shapes[owners == row])) for row in widened]
    parts, which = shapely.get_parts(shapely.orient_polygons(unions), return_index=True)
    others = ~np.isin(owners, widened)
    return np.append(owners[others], widened[which]), np.append(shapes[others], parts)


def volumes_and_counts(engine: Engine, cases: Cases, level: Fraction) -> tuple[Floats, Floats]:
    """Each row's volume, and its number of pieces, which is NaN above two responses."""
    n = len(cases)
    d = len(engine.centre.y.columns)
    if d == 1:
        found = pieces(engine, cases, level)
        with np.errstate(over="ignore"):
            lengths = np.diff(found.ends)[:, 0]
        return np.bincount(found.owners, lengths, n).astype(float), found.sizes.astype(float)
    ranker: JointRanker = engine.ranker
    is_unbounded = ranker.unbounded(cases.rows, level)
    if d == 2:
        owners, shapes = polygons(engine, cases, level)
        volumes = np.bincount(owners, shapely.area(shapes), n).astype(float)
        counts = np.bincount(owners, minlength=n).astype(float)
    else:
        volumes = np.zeros(len(cases.rows))
        if not is_unbounded.all():
            volumes[~is_unbounded] = ranker.volumes(cases.rows.take(~is_unbounded), level, engine.bounds)
        # For a row with stand-ins this is an upper bound, since their sets may overlap.
        volumes = cases.combined(np.add, volumes)
        counts = np.full(n, np.nan)
    whole_space = np.diff(engine.bounds, axis=0).prod()
    return np.where(is_unbounded[:n], whole_space, volumes), np.where(is_unbounded[:n], 1, counts)


def typical_sizes(engine: Engine) -> Sizes:
    if isinstance(engine.typical, Sizes):
        return engine.typical
    found = np.array([volumes_and_counts(engine, Cases.of(engine.typical), level) for level in engine.levels])
    return Sizes(group=engine.typical.group, volumes=found[:, 0], pieces=found[:, 1])


def check_drawable(y: Table, what: str) -> None:
    if len(y.columns) > 2:
        raise GeometryError(
            f"{what} needs one or two responses, not {len(y.columns)}; use contains, pvalues and volume"
        )


def regions(engine: Engine, cases: Cases) -> pd.DataFrame:
    """A row for each level, case and piece, or for two responses each vertex."""
    check_drawable(engine.centre.y, "listing a set")
    n = len(cases)
    if len(engine.centre.y.columns) == 1:
        return long_frame(lambda level: pieces(engine, cases, level), engine.levels, pd.RangeIndex(n))
    check_memory(_OUTLINE_NUMBERS * n * len(engine.levels), f"the outlines of {n:,} rows' sets (try volume)")
    return pd.concat([_vertices(*polygons(engine, cases, level), n, level) for level in engine.levels])


def _vertices(owners: Ints, shapes: Any, n: int, level: Fraction) -> pd.DataFrame:
    """A row for each vertex of each ring. Any of the n sets that has no piece gets one row, of -1 and NaN."""
    vertices = shapely.get_coordinates(shapes)
    n_rings = 1 + shapely.get_num_interior_rings(shapes)
    piece_of_ring = np.arange(len(shapes)).repeat(n_rings)
    ring_sizes = shapely.get_num_coordinates(shapes).repeat(n_rings)
    # Taking out a ring copies it, so that is done only where there are holes.
    has_holes = n_rings > 1
    ring_sizes[has_holes[piece_of_ring]] = shapely.get_num_coordinates(shapely.get_rings(shapes[has_holes]))
    labels = np.array([owners[piece_of_ring], _numbered(owners)[piece_of_ring], _numbered(piece_of_ring)])
    if len(blank := np.setdiff1d(np.arange(n), owners)):
        places = labels[0].searchsorted(blank)
        vertices = np.insert(vertices, np.append(0, ring_sizes.cumsum())[places], np.nan, axis=0)
        labels = np.insert(labels, places, [blank, -np.ones_like(blank), -np.ones_like(blank)], axis=1)
        ring_sizes = np.insert(ring_sizes, places, 1)
    row, component, ring = labels.repeat(ring_sizes, axis=1)
    columns = {"row": row, "alpha": float(level), "component": component, "ring": ring}
    return pd.DataFrame(columns | {"x": vertices[:, 0], "y": vertices[:, 1]}, copy=False)


def _numbered(ascending: Ints) -> Ints:
    """Each value's place among those equal to it."""
    return np.arange(len(ascending)) - ascending.searchsorted(ascending)
