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
from confsets.geometry import frozen
from confsets.geometry.field import Field, GeometryError, within
from confsets.geometry.roots import crossings

Points = NDArray[np.complex128]
Margin = Callable[[Points], Floats]

_CORNERS = np.array([0, 1, 1 + 1j, 1j])  # anticlockwise; edge k runs from corner k to the next
_MIDDLES = np.array([0.5, 1 + 0.5j, 0.5 + 1j, 0.5j, 0.5 + 0.5j])
_NEIGHBOURS = np.array([-1j, 1, 1j, -1])
# Each child's corners among the parent's four corners and five middles.
_CHILDREN = np.array([[0, 4, 8, 7], [4, 1, 5, 8], [8, 5, 2, 6], [7, 8, 6, 3]])

# Beyond these an outline is refused: the cells held at once, and the steps along one boundary.
_MOST_CELLS = 3_000_000
_LONGEST_FOLLOW = 5000
# More halvings than the range of floats allows.
_MOST_LEVELS = 2200
# The first levels are too coarse for the margin's bend to mean anything.
_FIRST_LEVELS = 4
# Marks a stretch of boundary that has no successor, and one that is in a chain already.
_NONE = -1
_VISITED = -2
_INTRICATE = "the set has too many pieces, or too long and thin a one, to outline; contains still works"


class _Squares(NamedTuple):
    """Squares of one size."""

    corner: Points  # the lower left
    values: Floats  # the margin at the four corners
    size: float

    def keep(self, which: Bools | Ints) -> "_Squares":
        return _Squares(self.corner[which], self.values[which], self.size)

    @property
    def crossing(self) -> Bools:
        inside = self.values.T >= 0
        return (inside[0] != inside[1]) | (inside[1] != inside[2]) | (inside[2] != inside[3])


def find_rings(margin: Margin, box: Floats, seeds: Points, field: Field) -> list[Points]:
    """Rings with the set on their left. The margin is negative outside the box.

    Cells are halved until enough of them cross the boundary, which is then traced. Halving goes on in the
    cells that might still hide a small piece or hole.
    """
    half = 2.0 ** math.ceil(math.log2(np.abs(box).max() * 1.001))
    corner = half * (_CORNERS - 1 - 1j)
    cells = _Squares(corner=corner, values=_read(margin, corner[:, None] + half * _CORNERS), size=half)
    smallest_untraced = 2.0**-30 * min(half, 1)
    seed_inside = margin(seeds) >= 0
    rings: list[Points] = []
    traced_at = None
    for level in range(_MOST_LEVELS):
        levels_since_tracing = 0 if traced_at is None else level - traced_at
        if len(cells.corner) == 0 or levels_since_tracing > frozen.SEED_LEVELS:
            break
        cells, bend = _split(margin, cells)
        crossing = cells.crossing

        suspect, nearest = _undecided(cells, field)
        is_coarse = level < _FIRST_LEVELS or (cells.size > frozen.READ_CELL and math.isfinite(field.slope))
        if not is_coarse:
            suspect &= (nearest < bend) & (levels_since_tracing < frozen.SPECK_LEVELS)
        suspect |= _pointed_to_by_seeds(cells, seeds, seed_inside)
        suspect &= within(cells.corner.view(float).reshape(-1, 2), box - [[cells.size], [0]])

        if traced_at is None:
            ready = level >= _FIRST_LEVELS and _fine_enough(cells, crossing, bend, field.detail)
            if not ready and cells.size > smallest_untraced:
                cells = cells.keep(crossing | suspect)
                continue
            traced_at = level
        # The first tracing follows each boundary right round; later ones take only what closes nearby.
        boundary = _follow(margin, cells.keep(crossing), math.inf if level == traced_at else 1)
        rings += _link(margin, boundary)
        cells = cells.keep(suspect & ~crossing)
        around = cells.corner[:, None] + cells.size * np.concatenate([_NEIGHBOURS, (1 + 1j) * _NEIGHBOURS])
        cells = cells.keep(~_among(around, boundary.corner).any(axis=1))
        # A margin that hovers at zero would keep every cell suspect, so only the closest calls go on.
        closest_first = np.argsort(np.abs(cells.values).max(axis=1), kind="stable")
        cells = cells.keep(closest_first[: max(field.detail, len(rings))])
    return rings


def _undecided(cells: _Squares, field: Field) -> tuple[Bools, Floats]:
    """Whether the margin's slope lets it reach 0 in each cell, and its least size at the corners."""
    sizes = np.abs(cells.values.T)
    nearest = np.minimum.reduce(sizes)
    furthest = np.maximum.reduce(sizes)
    most_change = field.slope * cells.size * math.sqrt(2)  # along a diagonal
    undecided = (nearest <= most_change / 2) & (furthest <= most_change)
    if field.radius:
        most_rise = math.hypot(most_change / 2, field.radius) - field.radius
        undecided &= (cells.values[:, 0] >= 0) | (nearest <= most_rise)
    return undecided, nearest


def _pointed_to_by_seeds(cells: _Squares, seeds: Points, seed_inside: Bools) -> Bools:
    """The large cells that hold a seed, or the small ones that hold a seed on the other side from them."""
    holding = (np.floor(seeds.view(float) / cells.size) * cells.size).view(complex)
    if cells.size > frozen.READ_CELL:
        return _among(cells.corner, holding)
    pointed_to = np.zeros(len(cells.corner), bool)
    for inside in (True, False):
        unlike = np.flatnonzero((cells.values[:, 0] >= 0) != inside)
        pointed_to[unlike] = _among(cells.corner[unlike], holding[seed_inside == inside])
    return pointed_to


def _fine_enough(cells: _Squares, crossing: Bools, bend: Floats, detail: int) -> bool:
    """Whether the boundary crosses `detail` cells, which are small or else show it nearly straight."""
    if cells.size > frozen.READ_CELL or np.count_nonzero(crossing) < detail:
        return False
    if cells.size <= frozen.TRACE_CELL:
        return True
    rise = np.ptp(cells.values[crossing], axis=1).mean()
    return bool(bend[crossing].mean() < frozen.GENTLE_BEND * rise)


def _read(margin: Margin, points: Points) -> Floats:
    """The margin at each point, read once for each distinct one."""
    where, distinct = pd.factorize(points.ravel())  # by hashing: numpy sorts complex numbers slowly
    return margin(distinct)[where].reshape(points.shape)


def _among(points: Points, others: Points) -> Bools:
    """Whether each point equals one of the others."""
    codes = pd.factorize(np.append(others, points))[0]
    return (codes[len(others) :] <= codes[: len(others)].max(initial=-1)).reshape(points.shape)


def _split(margin: Margin, cells: _Squares) -> tuple[_Squares, Floats]:
    """The children, and for each how far its parent's middles were from a straight line."""
    cells = cells.keep(cells.size > 2.0**-48 * np.abs(cells.corner))  # floats cannot divide the rest
    if 4 * len(cells.corner) > _MOST_CELLS:
        raise GeometryError(_INTRICATE)
    middles = _read(margin, cells.corner[:, None] + cells.size * _MIDDLES)
    straight = (cells.values + np.roll(cells.values, -1, axis=1)) / 2
    errors = np.abs(middles - np.column_stack([straight, (straight[:, 0] + straight[:, 2]) / 2]))
    values = np.hstack([cells.values, middles])[:, _CHILDREN].reshape(-1, 4)
    corner = (cells.corner[:, None] + cells.size / 2 * _CORNERS).ravel()
    return _Squares(corner, values, cells.size / 2), np.maximum.reduce(errors.T).repeat(4)


def _follow(margin: Margin, cells: _Squares, rounds: float) -> _Squares:
    """Add the cells into which the boundary passes."""
    found = [cells]
    known = set(cells.corner.tolist())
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
        found.append(_Squares(corner, _read(margin, corner[:, None] + cells.size * _CORNERS), cells.size))
    return _Squares(
        np.concatenate([part.corner for part in found]),
        np.vstack([part.values for part in found]),
        cells.size,
    )


def _link(margin: Margin, cells: _Squares) -> list[Points]:
    """Join each cell's stretch of boundary to the next; chains that do not close are dropped."""
    inside = cells.values >= 0
    following = np.roll(inside, -1, axis=1)
    cell, start = np.nonzero(inside & ~following)
    if len(cell) == 0:
        return []
    entering = (~inside & following)[cell]
    end = entering.argmax(axis=1)
    # Where opposite corners are inside, the middle says whether they are joined.
    saddle = np.flatnonzero(entering.sum(axis=1) == 2)
    if len(saddle):
        joined = margin(cells.corner[cell[saddle]] + cells.size * _MIDDLES[4]) >= 0
        end[saddle] = (start[saddle] + np.where(joined, 1, -1)) % 4
    corner = cells.corner[cell]
    after = (start + 1) % 4
    by_edge = dict(zip((corner + cells.size * _MIDDLES[start]).tolist(), range(len(cell)), strict=True))
    successor = [by_edge.get(edge, _NONE) for edge in (corner + cells.size * _MIDDLES[end]).tolist()]

    loops = _closed_chains(successor)
    if not loops:
        return []
    used = np.concatenate(loops)
    cell = cell[used]
    start = start[used]
    after = after[used]
    corner = corner[used]
    inner = corner + cells.size * _CORNERS[start]
    outer = corner + cells.size * _CORNERS[after]
    vertices = crossings(
        margin, inner, outer, cells.values[cell, start], cells.values[cell, after], frozen.VERTEX_TOLERANCE
    )
    # Off the corners, so that two rings through one corner do not touch.
    vertices += 1e-6 * ((inner + outer) / 2 - vertices)
    return np.split(vertices, np.cumsum([len(loop) for loop in loops[:-1]], dtype=int))


def _closed_chains(successor: list[int]) -> list[list[int]]:
    """The cycles of three or more stretches. `successor` is overwritten."""
    loops = []
    for first in range(len(successor)):
        loop = []
        at = first
        while at != _NONE and successor[at] != _VISITED:
            loop.append(at)
            following = successor[at]
            successor[at] = _VISITED
            at = following
        if at == first and len(loop) > 2:
            loops.append(loop)
    return loops
