"""What the plot of a region shows, whether matplotlib or R draws it."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from confsets.core.arrays import Floats
from confsets.core.inputs import read_new
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.plots.curves import Curves
from confsets.plots.view import window
from confsets.scores import kde
from confsets.scores.density import KERNELS

if TYPE_CHECKING:
    from confsets.sets.region import Region
    from confsets.sets.result import PredictionSet


class Scene:
    """A region of one or two columns, widest set first, and new points judged by that set."""

    def __init__(self, region: "Region", new: Any) -> None:
        self._region, space = region, region._space
        self.levels = sorted(region.levels)
        self.shapes = [region._shape(level) for level in self.levels]
        self.edges = [_edges(shape) for shape in self.shapes]
        self.names = [str(name) for name in space.columns] if space.named else None
        self.oracle, self.valid = bool(region._true_density), getattr(region, "_valid", True)
        self.noun = "oracle" if self.oracle else "set"
        self.rows = space.values[:0] if self.oracle else space.values
        self.new = _new_rows(region, new)
        self.inside = region._members(self.new, self.levels[0])

    def window(self, padding: float) -> Floats:
        points = np.vstack([self.rows, self.new])
        return window(self._region._space.values, points, np.vstack(self.edges), padding)

    def pieces(self, box: Floats) -> list[Any]:
        """Each set's intervals, or its polygons."""
        if box.shape[1] == 1:
            return [shape.intervals for shape in self.shapes]
        return [_polygons(self._region, level, box) for level in self.levels]

    def curve(self, box: Floats) -> tuple[str, Floats, Floats]:
        return _curve(self._region, box, np.vstack(self.edges))


def curves_of(region: "PredictionSet", new: Any) -> Curves:
    data, levels, asked = region._space, sorted(region.levels), _new_rows(region, new)
    typical = {float(level): region._typical(level) for level in levels}
    inside = region._members(asked, levels[0])
    return Curves(data.values, data.columns, region._own_counts, typical, asked, inside)


def _new_rows(region: "Region", new: Any) -> Floats:
    return region._space.values[:0] if new is None else read_new(new, region._space).values


def _edges(shape: Shape) -> Floats:
    if shape.intervals is not None:
        return shape.intervals.reshape(-1, 1)
    return shapely.bounds(np.array(shape.polygons, dtype=object)).reshape(-1, 2)


def _polygons(region: "Region", level: Fraction, box: Floats) -> Any:
    """An unbounded set has no outline of its own, so the part around the window is traced."""
    shape = region._shape(level)
    if shape.unbounded:
        sides = box[1] - box[0]
        field = Field(
            lambda points: np.where(region._members(points, level), 1.0, -1.0),
            region._space.values.clip(*box),
            sides / 16,
            box=box + np.outer([-0.25, 0.25], sides),
            detail=600,
        )
        shape = measure(field)
    return np.array(shape.polygons, dtype=object)


def _curve(region: Any, box: Floats, edges: Floats) -> tuple[str, Floats, Floats]:
    """The name of the height, and the curve: a density if the set comes from one, else the p-value."""
    rows, (low, high) = region._space.values, box[:, 0]
    # Readings at the rows catch narrow bumps; those past the window serve if a later plot widens it.
    steps = np.append(np.linspace(0, 1, 800), np.linspace(-3, 4, 700))
    marks = np.append(rows[:: math.ceil(len(rows) / 400), 0], edges[:, 0]).clip(low, high)
    x = np.unique(np.append(low + (high - low) * steps, marks))
    points = x[:, None].copy()
    if region._true_density:
        heights = region._true_density(points)
        # A pole would flatten the rest.
        return "Density", x, heights.clip(max=3 * np.quantile(region._true_density(rows), 0.8))
    ranking = region._ranking
    if not isinstance(ranking.score, kde) or not region.bandwidth.all():
        return "p-value", x, region.pvalues(points).to_numpy()
    rows = rows[ranking.pilot] if ranking.method == "split" else rows
    bandwidth = region.bandwidth.to_numpy(copy=True)
    sums = KERNELS[ranking.score.kernel](rows, bandwidth)
    # Each kernel is 1 at its centre; this is its area at a standard deviation of 1.
    area = math.sqrt(2 * math.pi) if sums.logged else 4 / 3 * math.sqrt(5)
    totals = np.exp(sums.at(points)) if sums.logged else sums.at(points)
    return "Density", x, totals / (len(rows) * area * bandwidth[0])
