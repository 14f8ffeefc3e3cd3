"""A region's scene, labelled and fitted to matplotlib axes."""

from typing import TYPE_CHECKING, Any

import shapely

from confsets.core.wording import percent
from confsets.geometry.field import GeometryError, within
from confsets.plots.sets import Layer, Picture, plot_line, plot_plane, window_on
from confsets.plots.style import axes_for
from confsets.sets.scene import Scene

if TYPE_CHECKING:
    from confsets.sets.region import Region


def plot_region(region: "Region", ax: Any, new: Any) -> Any:
    d = len(region._space.columns)
    if d > 2:
        raise GeometryError(
            f"plot needs one or two columns, not {d}; use summary, contains and cluster, or fit two columns"
        )
    scene = Scene(region, new)
    ax, names = axes_for(ax, 4.2 if d == 1 else 5.6), scene.names
    # Over a plot of the same columns the other way round, follow the axes.
    swapped = d == 2 and names == [ax.get_ylabel(), ax.get_xlabel()] and names[0] != names[1]
    order = slice(None, None, -1 if swapped else 1)

    box = scene.window(0.12 if d == 1 else 0.05)
    if (box[1] - box[0] < 1e-280).any():
        raise ValueError("the values are too small for matplotlib to draw; rescale the columns")
    box = window_on(ax, box[:, order])[:, order]
    layers = []
    for at, (level, shape, pieces) in enumerate(
        zip(scene.levels, scene.shapes, scene.pieces(box), strict=True)
    ):
        notes = {
            "no guarantee": not scene.valid,
            "same set": d == 2 and at > 0 and shape is scene.shapes[at - 1],
            "unbounded": shape.unbounded,
            "runs beyond the axes": not shape.unbounded and not within(scene.edges[at], box).all(),
        }
        remarks = [f"alpha = {float(level):g}", *(note for note, holds in notes.items() if holds)]
        placed = shapely.transform(pieces, lambda points: points[:, order]) if swapped else pieces
        layers.append(Layer(f"{percent(1 - level)} {scene.noun} ({', '.join(remarks)})", placed))
    rows, asked = None if scene.oracle else scene.rows[:, order], scene.new[:, order]
    judge = f"{percent(1 - scene.levels[0])} {scene.noun}"
    picture = Picture(layers, box[:, order], names and names[order], rows, asked, scene.inside, judge)
    return plot_plane(picture, ax) if d == 2 else plot_line(picture, scene.curve(box), ax)
