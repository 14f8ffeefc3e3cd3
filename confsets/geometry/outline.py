"""The rings that bound a set in the plane, by marching squares on a quadtree.

Points are complex numbers in standard coordinates. Cells are squares of a power of two, so a corner shared
by two cells is the same float in both. Only cells near the boundary are ever held, so one far outlier costs
a few more levels and no resolution.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry.field import Field, GeometryError, within
from confsets.geometry.roots import crossings

Points = NDArray[np.complex128]
Margin = Callable[[Points], Floats]

_CORNERS = np.array([0, 1, 1 + 1j, 1j])  # anticlockwise; edge k runs from corner k to the next
_MIDDLES = np.array([0.5, 1 + 0.5j, 0.5 + 1j, 0.5j, 0.5 + 0.5j])
_NEIGHBOURS = np.array([-1j, 1, 1j, -1])
# Each child's corners among the parent's four corners and five middles.
_CHILDREN = np.array([[0, 4, 8, 7], [4, 1, 5, 8], [8, 5, 2, 6], [7, 8, 6, 3]])

# The cell at which any undecided area is read, and the largest on which a winding boundary is traced.
_READ, _TRACE = 0.5, 0.25
# A boundary is not winding if the margin there bends by less than this share of its rise.
_GENTLE = 0.05
# Further halvings in search of pieces and holes that fit inside one traced cell.
# A seed on the wrong side of its cell is proof of one, and is pursued further.
_SPECK_LEVELS, _SEED_LEVELS = 6, 24
_MOST_CELLS, _LONGEST_FOLLOW = 3_000_000, 5000
_INTRICATE = "the set has too many pieces, or too long and thin a one, to outline; contains still works"
# A vertex is on the boundary to about this share of its cell.
VERTEX_TOLERANCE = 5e-3


class _Cells(NamedTuple):
    corner: Points
    values: Floats
    size: float

    def keep(self, which: Bools | Ints) -> "_Cells":
        return _Cells(self.corner[which], self.values[which], self.size)

    @property
    def crossing(self) -> Bools:
        inside = self.values.T >= 0
        return (inside[0] != inside[1]) | (inside[1] != inside[2]) | (inside[2] != inside[3])


def find_rings(margin: Margin, box: Floats, seeds: Points, field: Field) -> list[Points]:
    """Rings with the set on their left. The margin is negative outside the box."""
    slope, detail = field.slope, field.detail
    half = 2.0 ** math.ceil(math.log2(np.abs(box).max() * 1.001))
    corner = half * (_CORNERS - 1 - 1j)
    cells = _Cells(corner, _read(margin, corner[:, None] + half * _CORNERS), half)
    seed_inside = margin(seeds) >= 0
    rings: list[Points] = []
    traced_at = None
    for level in range(2200):
        if len(cells.corner) == 0 or (traced_at is not None and level > traced_at + _SEED_LEVELS):
            break
        cells, bend = _split(margin, cells)
        sizes = np.abs(cells.values.T)
        nearest, furthest = np.minimum.reduce(sizes), np.maximum.reduce(sizes)
        stride = slope * cells.size * math.sqrt(2)
        undecided = (nearest <= stride / 2) & (furthest <= stride)
        if field.radius:
            undecided &= (cells.values[:, 0] >= 0) | (
                nearest <= math.hypot(stride / 2, field.radius) - field.radius
            )
        holding = (np.floor(seeds.view(float) / cells.size) * cells.size).view(complex)
        if level < 4 or (cells.size > _READ and math.isfinite(slope)):
            suspect = undecided
        else:
            suspect = undecided & (nearest < bend) & (traced_at is None or level < traced_at + _SPECK_LEVELS)
        if cells.size > _READ:
            suspect |= _among(cells.corner, holding)
        else:
            for inside in (True, False):
                unlike = np.flatnonzero((cells.values[:, 0] >= 0) != inside)
                suspect[unlike] |= _among(cells.corner[unlike], holding[seed_inside == inside])
        suspect &= within(cells.corner.view(float).reshape(-1, 2), box - [[cells.size], [0]])
        crossing = cells.crossing
        ready = level >= 4 and cells.size <= _READ and np.count_nonzero(crossing) >= detail
        if ready and cells.size > _TRACE:
            ready = bend[crossing].mean() < _GENTLE * np.ptp(cells.values[crossing], axis=1).mean()
        if traced_at is None and not ready and cells.size > 2.0**-30 * min(half, 1):
            cells = cells.keep(crossing | suspect)
            continue
        # The first tracing follows each boundary right round; later ones take only what closes nearby.
        boundary = _follow(margin, cells.keep(crossing), math.inf if traced_at is None else 1)
        rings += _link(margin, boundary)
        traced_at = level if traced_at is None else traced_at
        cells = cells.keep(suspect & ~crossing)
        around = cells.corner[:, None] + cells.size * np.concatenate([_NEIGHBOURS, (1 + 1j) * _NEIGHBOURS])
        cells = cells.keep(~_among(around, boundary.corner).any(axis=1))
        # A margin that hovers at zero would keep every cell suspect, so only the closest calls go on.
        cells = cells.keep(
            np.argsort(np.abs(cells.values).max(axis=1), kind="stable")[: max(detail, len(rings))]
        )
    return rings


def _read(margin: Margin, points: Points) -> Floats:
    where, distinct = pd.factorize(points.ravel())  # by hashing: numpy sorts complex numbers slowly
    return margin(distinct)[where].reshape(points.shape)


def _among(points: Points, others: Points) -> Bools:
    codes = pd.factorize(np.append(others, points))[0]
    return (codes[len(others) :] <= codes[: len(others)].max(initial=-1)).reshape(points.shape)


def _split(margin: Margin, cells: _Cells) -> tuple[_Cells, Floats]:
    """The children, and for each how far its parent's middles were from a straight line."""
    cells = cells.keep(cells.size > 2.0**-48 * np.abs(cells.corner))  # floats cannot divide the rest
    if 4 * len(cells.corner) > _MOST_CELLS:
        raise GeometryError(_INTRICATE)
    middles = _read(margin, cells.corner[:, None] + cells.size * _MIDDLES)
    straight = (cells.values + np.roll(cells.values, -1, axis=1)) / 2
    errors = np.abs(middles - np.column_stack([straight, (straight[:, 0] + straight[:, 2]) / 2]))
    values = np.hstack([cells.values, middles])[:, _CHILDREN].reshape(-1, 4)
    corner = (cells.corner[:, None] + cells.size / 2 * _CORNERS).ravel()
    return _Cells(corner, values, cells.size / 2), np.maximum.reduce(errors.T).repeat(4)


def _follow(margin: Margin, cells: _Cells, rounds: float) -> _Cells:
    """Add the cells into which the boundary passes."""
    found, known = [cells], set(cells.corner.tolist())
    while len(found) <= rounds:
        inside = found[-1].values >= 0
        cell, edge = np.nonzero(inside != np.roll(inside, -1, axis=1))
        fresh = set((found[-1].corner[cell] + cells.size * _NEIGHBOURS[edge]).tolist()) - known
        if not fresh:
            break
        if len(found) > _LONGEST_FOLLOW:
            raise GeometryError(_INTRICATE)
        known |= fresh
        corner = np.sort(np.array(list(fresh)))
        found.append(_Cells(corner, _read(margin, corner[:, None] + cells.size * _CORNERS), cells.size))
    return _Cells(
        np.concatenate([part.corner for part in found]),
        np.vstack([part.values for part in found]),
        cells.size,
    )


def _link(margin: Margin, cells: _Cells) -> list[Points]:
    """Join each cell's stretch of boundary to the next; chains that do not close are dropped."""
    inside = cells.values >= 0
    following = np.roll(inside, -1, axis=1)
    cell, start = np.nonzero(inside & ~following)
    if len(cell) == 0:
        return []
    entering = (~inside & following)[cell]
    end = entering.argmax(axis=1)
    saddle = np.flatnonzero(entering.sum(axis=1) == 2)
    if len(saddle):
        joined = margin(cells.corner[cell[saddle]] + cells.size * _MIDDLES[4]) >= 0
        end[saddle] = (start[saddle] + np.where(joined, 1, -1)) % 4
    corner, after = cells.corner[cell], (start + 1) % 4
    by_edge = dict(zip((corner + cells.size * _MIDDLES[start]).tolist(), range(len(cell)), strict=True))
    successor = [by_edge.get(edge, -1) for edge in (corner + cells.size * _MIDDLES[end]).tolist()]

    loops = []
    for first in range(len(cell)):
        loop, at = [], first
        while at >= 0 and successor[at] != -2:
            loop.append(at)
            successor[at], at = -2, successor[at]
        if at == first and len(loop) > 2:
            loops.append(loop)
    if not loops:
        return []
    used = np.concatenate(loops)
    cell, start, after, corner = cell[used], start[used], after[used], corner[used]
    inner, outer = corner + cells.size * _CORNERS[start], corner + cells.size * _CORNERS[after]
    vertices = crossings(
        margin, inner, outer, cells.values[cell, start], cells.values[cell, after], VERTEX_TOLERANCE
    )
    # Off the corners, so that two rings through one corner do not touch.
    vertices += 1e-6 * ((inner + outer) / 2 - vertices)
    return np.split(vertices, np.cumsum([len(loop) for loop in loops[:-1]], dtype=int))
