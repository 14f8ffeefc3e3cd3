"""The highest-density sets of many mixtures that share their kernels, and differ only in their weights.

A point's score is -log of the mass where its row's density is lower (Izbicki, Shimizu and Stern, 2022),
so that one threshold covers about evenly across rows. Any fixed score keeps the guarantee, so it is defined
by what is quick and exact to invert: that mass is read at three levels and interpolated, and in one or two
dimensions the log density is interpolated on a grid.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.record import saved
from confsets.regression.pieces import Pieces
from confsets.regression.shape import frozen
from confsets.regression.shape.mixture import Kernels

# Grid points among the kernels, on the line and on each axis of the plane; then in widths beyond them.
_GRID_POINTS = (200, 32)
_BEYOND = np.array([2, 6, 20, 100, 1e4, 1e8])
# Quasi-random points that give a volume to a few percent.
_VOLUME_POINTS = 8192
# They are drawn from the kernels widened by these factors, each half as often as the last.
_WIDENINGS = 2 ** np.array([0.1, 0.6, 1.2, 2, 3, 4.5, 7])


@saved("level_sets")
@dataclass(frozen=True, eq=False)
class LevelSets:
    kernels: Kernels
    # The grid's points along each axis; none above two dimensions. Off the grid the density is 0.
    axes: list[Floats]
    # A quadrature rule: points, and the volume that each stands for.
    points: Floats
    volumes: Floats
    # If responses were logged, densities are multiplied by exp(-tilt'z), so that sets are small in the
    # responses' own units. That is the logarithms' Jacobian at a typical row, but for a constant.
    tilt: Floats | None = None

    @classmethod
    def of(cls, kernels: Kernels, tilt: Floats | None = None) -> "LevelSets":
        d = kernels.centres.shape[1]
        axes = [
            _axis(centres, kernels.widths, _GRID_POINTS[d - 1]) for centres in kernels.centres.T if d <= 2
        ]
        if d == 1:
            points = axes[0][:, None]
            volumes = np.gradient(axes[0])
        else:
            points, volumes = _quadrature(kernels, frozen.MASS_POINTS if d == 2 else _VOLUME_POINTS)
        return cls(kernels=kernels, axes=axes, points=points, volumes=volumes, tilt=tilt)

    @property
    def cost(self) -> float:
        """Nanoseconds for one row's score."""
        return 4000 + 100.0 * len(self.kernels.widths)

    @cached_property
    def _at_points(self) -> Floats:
        return self._densities(self.points).T.copy()

    @cached_property
    def _on_grid(self) -> Floats:
        """(first axis, ..., kernels)"""
        grid = np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1)
        return self._densities(grid.reshape(-1, len(self.axes))).reshape(*grid.shape[:-1], -1)

    def _densities(self, z: Floats) -> Floats:
        """(points, kernels)"""
        densities = self.kernels.densities(z)
        return densities if self.tilt is None else densities * self._jacobians(z)[:, None]

    def _jacobians(self, z: Floats) -> Floats:
        if self.tilt is None:
            return np.ones(len(z))
        return np.exp(-(z.clip(-frozen.FURTHEST_TILTED, frozen.FURTHEST_TILTED) @ self.tilt).clip(-300, 300))

    def scores(self, weights: Floats, z: Floats) -> Floats:
        return _interpolated(
            self._log_density(weights, z), self._knots(weights), -np.log(frozen.MASSES)[None]
        )

    def cutoffs(self, weights: Floats, thresholds: Floats) -> Floats:
        """The log density at which each row's score is its threshold."""
        return _interpolated(thresholds, -np.log(frozen.MASSES)[None, ::-1], self._knots(weights)[:, ::-1])

    def _knots(self, weights: Floats) -> Floats:
        """For each row, the log densities below which `frozen.MASSES` lie."""
        first = slice(frozen.MASS_POINTS)
        densities = weights @ self._at_points[:, first] + frozen.TINY
        masses = densities * (self.volumes[first] / self._jacobians(self.points[first]))
        knots = np.empty((len(weights), len(frozen.MASSES)))
        width = frozen.BIN_WIDTH * self.points.shape[1] ** 0.5  # a Gaussian's log density has variance d / 2
        _mass_quantiles(np.log(densities), masses, frozen.MASS_BINS, width, np.array(frozen.MASSES), knots)
        return knots

    def _log_density(self, weights: Floats, z: Floats) -> Floats:
        """Of each row at its point: interpolated between the corners of its cell, if there is a grid."""
        if not self.axes:
            return np.log((weights * self._densities(z)).sum(axis=1) + frozen.TINY)
        # For each axis: each point's cell, and the share of the way across it.
        cells = []
        shares = []
        logs = np.zeros(len(z))
        for axis, values in zip(self.axes, z.T, strict=True):
            cell = (axis.searchsorted(values) - 1).clip(0, len(axis) - 2)
            cells.append(cell)
            shares.append(((values - axis[cell]) / np.diff(axis)[cell]).clip(0, 1))
            logs[(values < axis[0]) | (values > axis[-1])] = -np.inf
        # In the plane, `rings` is linear on the four triangles between a cell's middle and its sides. This
        # turns a corner's bilinear weight into that.
        p = shares[0] - 0.5
        q = shares[-1] - 0.5
        correction = (np.sign(p * q) * np.minimum(np.abs(p), np.abs(q)) / 2 - p * q) * (len(shares) == 2)
        for corner in itertools.product((0, 1), repeat=len(self.axes)):
            nearness = [
                share if is_upper else 1 - share for share, is_upper in zip(shares, corner, strict=True)
            ]
            corner_weight = np.prod(nearness, axis=0) + correction * (-1) ** sum(corner)
            densities = self._on_grid[tuple(cell + step for cell, step in zip(cells, corner, strict=True))]
            logs += corner_weight * np.log((weights * densities).sum(axis=1) + frozen.TINY)
        return logs

    def pieces(self, weights: Floats, cutoffs: Floats) -> Pieces:
        """On the line: where each row's log density reaches its cutoff."""
        axis = self.axes[0]
        densities = weights @ self._at_points + frozen.TINY
        inside = np.pad(densities >= np.exp(cutoffs)[:, None], ((0, 0), (1, 1)))
        row, after = np.nonzero(inside[:, 1:] != inside[:, :-1])
        left = (after - 1).clip(0)
        right = after.clip(max=len(axis) - 1)
        cutoffs = cutoffs.clip(-1e300)  # an infinite threshold's
        low, high = (np.log(densities[row, side]) - cutoffs[row] for side in (left, right))
        share = np.divide(low, low - high, out=np.zeros(len(row)), where=low != high).clip(0, 1)
        ends = axis[left] + share * (axis[right] - axis[left])
        return Pieces(np.bincount(row, minlength=len(weights)) // 2, ends.reshape(-1, 2))

    def rings(self, weights: Floats, cutoffs: Floats) -> tuple[Ints, Floats, tuple[Ints, Ints]]:
        """In the plane: each row's number of vertices, the vertices, and where each ring and polygon starts.

        Outlines run anticlockwise, and holes clockwise.
        """
        from contourpy import contour_generator

        # No row's density is above that of the largest weights, so most of the grid can be left out at once.
        used = self._on_grid @ weights.max(axis=0, initial=0) >= np.exp(cutoffs.min(initial=np.inf))
        first, second = _spans(used)
        grid = self._on_grid[first, second]
        densities = (weights @ grid.reshape(-1, grid.shape[-1]).T).reshape(len(weights), *grid.shape[:-1])
        used = (densities >= np.exp(cutoffs)[:, None, None]).any(axis=0)
        if not used.any():
            none = np.zeros(1, np.int64)
            return none.repeat(len(weights)), np.empty((0, 2)), (none, none)
        across = self.axes[0][first]
        along = self.axes[1][second]
        first, second = _spans(used)
        across = across[first]
        along = along[second]
        # All rows' grids are traced at once, one above another, each between lines that are far outside.
        margins = np.full((len(weights), len(across) + 2, len(along)), -1e4)
        margins[:, 1:-1] = np.log(densities[:, first, second] + frozen.TINY) - cutoffs[:, None, None]
        tracer = contour_generator(
            z=margins.reshape(-1, len(along)), fill_type="ChunkCombinedOffsetOffset", quad_as_tri=True
        )
        (places,), (ring_starts,), (polygon_starts,) = tracer.filled(0, 1e300)  # type: ignore[misc]
        starts: Any = np.int64(ring_starts), np.int64(polygon_starts)  # type: ignore[arg-type]
        return *_off_the_grid(places, starts[0], across, along, len(weights)), starts

    def holds(self, weights: Floats, cutoffs: Floats) -> Any:
        """(rows, points): which of the quadrature's points are in each row's set."""
        return weights @ self._at_points >= np.exp(cutoffs)[:, None]


def _spans(used: Any) -> list[slice]:
    """The lines of a grid that hold every used point, and one more on each side."""
    lines = (np.flatnonzero(used.any(axis=1 - axis)) for axis in (0, 1))
    return [slice(max(each.min(initial=used.size) - 1, 0), each.max(initial=0) + 2) for each in lines]


@kernel()
def _off_the_grid(
    places: Floats, rings: Ints, across: Floats, along: Floats, rows: int
) -> tuple[Ints, Floats]:
    """Each row's number of vertices, and the vertices, from their (column, line) in the stack of grids."""
    sizes = np.zeros(rows, np.int64)
    vertices = np.empty(places.shape)
    for ring in range(len(rings) - 1):
        start = rings[ring]
        stop = rings[ring + 1]
        row = int(places[start, 1]) // (len(across) + 2)
        sizes[row] += stop - start
        for i in range(start, stop):
            j = start + stop - 1 - i  # backwards, since the axes change places
            vertices[i, 0] = _between(across, places[j, 1] - row * (len(across) + 2) - 1)
            vertices[i, 1] = _between(along, places[j, 0])
    return sizes, vertices


@step
def _between(axis: Floats, place: float) -> float:
    at = max(min(int(place), len(axis) - 2), 0)
    return axis[at] + (axis[at + 1] - axis[at]) * min(max(place - at, 0.0), 1.0)


def polygons_of(vertices: Floats, starts: tuple[Ints, Ints]) -> Any:
    if len(vertices) == 0:
        return np.empty(0, object)
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, starts)


def _interpolated(at: Floats, x: Floats, y: Floats) -> Floats:
    """For each row, the falling broken line through its (x, y), which goes on with slope -1 at both ends."""
    inner = (at[:, None].clip(x[:, :-1], x[:, 1:]) - x[:, :-1]) * np.diff(y) / np.diff(x)
    return y[:, 0] + inner.sum(axis=1) - (at - at.clip(x[:, 0], x[:, -1]))


@kernel()
def _mass_quantiles(
    logs: Floats, masses: Floats, n_bins: int, width: float, levels: Floats, found: Floats
) -> None:
    """Each row's quantiles of `logs`, from a histogram of `masses` that hangs from the row's top."""
    bins = np.empty(n_bins)
    for i in range(len(logs)):
        top = logs[i].max()
        total = 0.0
        bins[:] = 0.0
        for j in range(logs.shape[1]):
            # Each mass is shared between two bins, so that quantiles move smoothly with the weights.
            depth = min((top - logs[i, j]) / width, n_bins - 2.0)
            at = int(depth)
            bins[at] += masses[i, j] * (at + 1 - depth)
            bins[at + 1] += masses[i, j] * (depth - at)
            total += masses[i, j]
        at = n_bins - 1
        below = 0.0
        for k in range(len(levels)):
            while at > 0 and below + bins[at] < levels[k] * total:
                below += bins[at]
                at -= 1
            found[i, k] = top - width * (at + 0.5 - (levels[k] * total - below) / bins[at])


def _axis(centres: Floats, widths: Floats, count: int) -> Floats:
    """Points that are dense where kernels are narrow, and thin out with the distance from them."""
    marks = np.unique(centres[:, None] + widths[:, None] * np.sinh(np.linspace(-2.1, 2.1, 15)))
    needed = np.hypot(widths, (marks[:, None] - centres) / 3).min(axis=1)
    steps = np.append(0, np.cumsum(np.diff(marks) / np.maximum(needed[:-1], needed[1:])))
    inner = np.interp(np.linspace(0, steps[-1], count), steps, marks)
    return np.concatenate([inner[0] - needed[0] * _BEYOND[::-1], inner, inner[-1] + needed[-1] * _BEYOND])


def _quadrature(kernels: Kernels, count: int) -> tuple[Floats, Floats]:
    """Importance sampling with Sobol points, of which any first few also make a rule."""
    from scipy.special import chdtri, ndtri
    from scipy.stats.qmc import Sobol

    k, d = kernels.centres.shape
    uniform = Sobol(d + 3, rng=0).random(count).clip(1e-9, 1 - 1e-9)
    shares = 2.0 ** -np.arange(len(_WIDENINGS)) / (2 - 2.0 ** (1 - len(_WIDENINGS)))
    chosen = (uniform[:, d] * k).astype(int)
    widenings = _WIDENINGS[shares.cumsum().searchsorted(uniform[:, d + 1])]
    chi_squares = chdtri(kernels.freedom, uniform[:, d + 2])
    radii = kernels.widths[chosen] * widenings / np.sqrt(chi_squares / kernels.freedom)
    points = kernels.centres[chosen] + radii[:, None] * ndtri(uniform[:, :d])
    wider = (replace(kernels, widths=kernels.widths * factor) for factor in _WIDENINGS)
    density = shares @ np.array([each.densities(points).mean(axis=1) for each in wider])
    return points, 1 / (count * density)
