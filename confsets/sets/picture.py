"""From a region to what its plot shows."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from confsets.core.arrays import Floats
from confsets.core.inputs import read_new
from confsets.geometry.field import Field, GeometryError, within
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.plots.sets import Layer, Picture, plot_line, plot_plane, window_on
from confsets.plots.style import axes_for
from confsets.plots.view import window
from confsets.scores import kde
from confsets.scores.density.sums import KERNELS

if TYPE_CHECKING:
    from confsets.sets.region import Region


def plot_region(region: "Region", ax: Any, new: Any) -> Any:
    space, truth = region._space, region._true_density
    d = len(space.columns)
    if d > 2:
        raise GeometryError(
            f"plot needs one or two columns, not {d}; use summary, contains and cluster, or fit two columns"
        )
    levels = sorted(region.levels)
    shapes = [region._shape(level) for level in levels]
    asked = np.empty((0, d)) if new is None else read_new(new, space).values
    ax = axes_for(ax, 4.2 if d == 1 else 5.6)
    names = [str(name) for name in space.columns] if space.named else None
    # Over a plot of the same columns the other way round, follow the axes.
    swapped = d == 2 and names == [ax.get_ylabel(), ax.get_xlabel()] and names[0] != names[1]
    order = slice(None, None, -1 if swapped else 1)

    edges = [_edges(shape) for shape in shapes]
    points = asked if truth else np.vstack([space.values, asked])
    box = window(space.values, points, np.vstack(edges), 0.12 if d == 1 else 0.05)
    if (box[1] - box[0] < 1e-280).any():
        raise ValueError("the values are too small for matplotlib to draw; rescale the columns")
    box = window_on(ax, box[:, order])[:, order]
    noun, layers = "oracle" if truth else "set", []
    for at, (level, shape) in enumerate(zip(levels, shapes, strict=True)):
        notes = {
            "no guarantee": not getattr(region, "_valid", True),
            "same set": d == 2 and at > 0 and shape is shapes[at - 1],
            "unbounded": shape.unbounded,
            "runs beyond the axes": not shape.unbounded and not within(edges[at], box).all(),
        }
        remarks = [f"alpha = {float(level):g}", *(note for note, holds in notes.items() if holds)]
        pieces = shape.intervals if d == 1 else _polygons(region, level, box, order)
        layers.append(Layer(f"{_percent(level)} {noun} ({', '.join(remarks)})", pieces))
    rows, inside = None if truth else space.values[:, order], region._members(asked, levels[0])
    judge = f"{_percent(levels[0])} {noun}"
    picture = Picture(layers, box[:, order], names and names[order], rows, asked[:, order], inside, judge)
    return (
        plot_plane(picture, ax) if d == 2 else plot_line(picture, _curve(region, box, np.vstack(edges)), ax)
    )


def _percent(level: Fraction) -> str:
    return f"{float(100 - 100 * level):.7g}%"


def _edges(shape: Shape) -> Floats:
    if shape.intervals is not None:
        return shape.intervals.reshape(-1, 1)
    return shapely.bounds(np.array(shape.polygons, dtype=object)).reshape(-1, 2)


def _polygons(region: "Region", level: Fraction, box: Floats, order: slice) -> Any:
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
    return shapely.transform(np.array(shape.polygons, dtype=object), lambda points: points[:, order])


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
