"""What the plot of a region shows, whether matplotlib or R draws it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
import shapely

from confsets.core.arrays import Bools, Floats
from confsets.core.inputs import Table
from confsets.core.wording import percent
from confsets.geometry.field import Field, within
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.plots.sets import Layer, Picture, plot_line, plot_plane, plot_support, window_on
from confsets.plots.style import axes_for
from confsets.plots.view import window

PAIRS_CAPTION = "Each panel shows the set for its two columns alone"


class Drawn(Protocol):
    """What a scene asks of a set or an oracle."""

    @property
    def levels(self) -> tuple[Fraction, ...]: ...
    @property
    def _space(self) -> Table: ...
    @property
    def _landmarks(self) -> Floats: ...
    @property
    def _valid(self) -> bool: ...
    @property
    def _true_density(self) -> Any: ...
    def _shape(self, level: Fraction) -> Shape: ...
    def _members(self, points: Floats, level: Fraction) -> Bools: ...
    def _new_rows(self, new: Any) -> Floats: ...
    def _profile(self, points: Floats) -> tuple[str, Floats]: ...


class Scene:
    """A region of one or two columns, widest set first, and new points judged by that set."""

    def __init__(self, region: Drawn, new: Any) -> None:
        self._region = region
        space = region._space
        self.levels = sorted(region.levels)
        self.shapes = [region._shape(level) for level in self.levels]
        self.edges = [_edges(shape) for shape in self.shapes]
        self.names = [str(name) for name in space.columns] if space.named else None
        self.oracle = bool(region._true_density)
        self.valid = region._valid
        support = getattr(region, "_support", None)
        self.support = support.outline if support and support.polygon is not None else None
        self.noun = "oracle" if self.oracle else "set"
        self.rows = space.values[:0] if self.oracle else region._landmarks[: len(space.values)]
        self.new = region._new_rows(new)
        self.inside = region._members(self.new, self.levels[0])
        self.judge = f"{percent(1 - self.levels[0])} {self.noun}"

    def remark(self, shape: Shape) -> str:
        return " (no guarantee)" * (not self.valid) + " (unbounded)" * bool(shape.unbounded)

    def window(self, padding: float) -> Floats:
        points = np.vstack([self.rows, self.new])
        return window(self._region._landmarks, points, np.vstack(self.edges), padding)

    def pieces(self, box: Floats) -> list[Any]:
        """Each set's intervals, or its polygons."""
        if box.shape[1] == 1:
            return [shape.intervals for shape in self.shapes]
        return [_polygons(self._region, level, box) for level in self.levels]

    def curve(self, box: Floats) -> tuple[str, Floats, Floats]:
        """The name of the height, and the curve: a density if the set comes from one, else the p-value."""
        rows = self._region._landmarks
        low, high = box[:, 0]
        # Readings at the rows catch narrow bumps; those past the window serve if a later plot widens it.
        steps = np.append(np.linspace(0, 1, 800), np.linspace(-3, 4, 700))
        marks = np.append(rows[:: math.ceil(len(rows) / 400), 0], np.vstack(self.edges)[:, 0]).clip(low, high)
        x = np.unique(np.append(low + (high - low) * steps, marks))
        name, heights = self._region._profile(x[:, None].copy())
        return name, x, heights


def pair_windows(scenes: Mapping[tuple[int, int], Scene]) -> Floats:
    """(2, column) limits, shared by all the panels of a column."""
    limits = np.outer([np.inf, -np.inf], np.ones(1 + max(up for _, up in scenes)))
    for pair, scene in scenes.items():
        low, high = scene.window(0.05)
        limits[:, pair] = np.minimum(limits[0, pair], low), np.maximum(limits[1, pair], high)
    return limits


def _edges(shape: Shape) -> Floats:
    if shape.intervals is not None:
        return shape.intervals.reshape(-1, 1)
    return shapely.bounds(np.array(shape.polygons, dtype=object)).reshape(-1, 2)


def _polygons(region: Drawn, level: Fraction, box: Floats) -> Any:
    """An unbounded set has no outline of its own, so the part around the window is traced."""
    shape = region._shape(level)
    if shape.unbounded:
        sides = box[1] - box[0]
        field = Field(
            lambda points: np.where(region._members(points, level), 1.0, -1.0),
            region._landmarks.clip(*box),
            sides / 16,
            box=box + np.outer([-0.25, 0.25], sides),
            detail=600,
        )
        shape = measure(field)
    return np.array(shape.polygons, dtype=object)


def plot_scene(scene: Scene, ax: Any, box: Floats | None = None) -> Any:
    d = scene.new.shape[1]
    ax = axes_for(ax, 4.2 if d == 1 else 5.6)
    names = scene.names
    # Over a plot of the same columns the other way round, follow the axes.
    swapped = d == 2 and names == [ax.get_ylabel(), ax.get_xlabel()] and names[0] != names[1]
    order = slice(None, None, -1 if swapped else 1)

    box = scene.window(0.12 if d == 1 else 0.05) if box is None else box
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
    picture = Picture(
        layers=layers,
        window=box[:, order],
        names=names and names[order],
        rows=None if scene.oracle else scene.rows[:, order],
        new=scene.new[:, order],
        inside=scene.inside,
        judge=scene.judge,
    )
    plot_support(ax, None if swapped else scene.support)
    return plot_plane(picture, ax) if d == 2 else plot_line(picture, scene.curve(box), ax)
