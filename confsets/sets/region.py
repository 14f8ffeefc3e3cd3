"""What prediction sets and oracle sets share: nested regions, one for each level."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.conformal.outcomes import Outcomes
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.gaps import Gaps
from confsets.core.inputs import Table, read_new
from confsets.core.options import pick_level
from confsets.core.wording import count_text, intervals_text
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.sets.outcomes import Misses, check_arguments, outcomes_of


@dataclass(frozen=True, eq=False)
class Region(ABC):
    """The underscored methods are the package's own view of a region, on checked arrays."""

    levels: tuple[Fraction, ...]

    @property
    @abstractmethod
    def _space(self) -> Table:
        """A table with the region's columns."""

    @abstractmethod
    def _shape(self, level: Fraction) -> Shape: ...

    @abstractmethod
    def _members(self, points: Floats, level: Fraction) -> Bools: ...

    @abstractmethod
    def _profile(self, points: Floats) -> tuple[str, Floats]:
        """What a plot on the line draws above the set: its name, and its heights."""

    @property
    def _true_density(self) -> Callable[[Floats], Floats] | None:
        """The density behind an oracle set, whose `_space` then holds draws and not data."""
        return None

    @property
    def _valid(self) -> bool:
        return True

    @property
    def _landmarks(self) -> Floats:
        """Points that show where the region lies: its rows, if it has them."""
        return self._space.values

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        check_arguments(new, y_new)
        gaps, table = self._read_new(new)
        return outcomes_of([self], [np.arange(len(table.values))], table.values, gaps)

    def _misses(self, points: Floats) -> Misses:
        """For a region whose coverage is known to be 1 - alpha."""
        missed = np.array([~self._members(points, level) for level in self.levels])
        return Misses(missed=missed, rates=np.array(self.levels, float), total=np.inf, is_exact=True)

    def _new_rows(self, new: Any) -> Floats:
        return self._space.values[:0] if new is None else self._read_new(new)[1].values

    def _measures(self) -> pd.DataFrame:
        """The columns that every summary starts with."""
        shapes = [self._shape(level) for level in self.levels]
        volumes = [volume_of(shape) for shape in shapes]
        errors = [
            shape.relative_error and shape.relative_error * v
            for shape, v in zip(shapes, volumes, strict=True)
        ]
        components = [shape.components for shape in shapes]
        alphas = [float(level) for level in self.levels]
        return pd.DataFrame(
            {"alpha": alphas, "volume": volumes, "volume_error": errors, "components": components}
        )

    def _describe(self, level: Fraction) -> str:
        """One level's set, in a few words."""
        try:
            shape = self._shape(level)
            volume = volume_of(shape)
        except GeometryError as error:
            return str(error)
        if shape.intervals is not None and 0 < shape.components <= 4:
            joined = ", the first and the last being one piece" * (len(shape.intervals) > shape.components)
            return intervals_text(shape.intervals) + joined
        if shape.unbounded:
            return f"unbounded, since {shape.unbounded}"
        doubt = f" +/- {volume * shape.relative_error:.2g}" if shape.sample and shape.relative_error else ""
        return f"volume {volume:.4g}{doubt} in {count_text(shape.components, 'piece')}"

    @property
    def regions(self) -> pd.DataFrame:
        """On the line, a row for each interval. In the plane, a row for each vertex of each closed ring,
        where ring 0 is a component's outline and the others are its holes; an unbounded set has none.

        A component that crosses the seam of a `period` has an interval or an outline on each side. Its
        outlines are then told apart by a column `part`.
        """
        d = len(self._space.columns)
        if d > 2:
            raise GeometryError(
                f"regions needs one or two columns, not {d}; use contains, cluster and summary"
            )
        describe = _interval_rows if d == 1 else _vertex_rows
        frames = [
            pd.DataFrame({"alpha": float(level), **describe(self._shape(level))}) for level in self.levels
        ]
        frame = pd.concat(frames, ignore_index=True)
        return frame.drop(columns="part") if "part" in frame and not frame["part"].any() else frame

    def geometry(self, alpha: float | None = None) -> shapely.MultiPolygon:
        """A set of two columns as a shapely `MultiPolygon`, whose parts are in the order of `regions`.

        Parameters
        ----------
        alpha : float, optional
            One of several levels.

        Examples
        --------
        >>> import confsets as cs
        >>> s = cs.kde_prediction_set(cs.distributions.ring.rvs(300, random_state=0))
        >>> [len(piece.interiors) for piece in s.geometry().geoms]
        [1]
        """
        if (d := len(self._space.columns)) != 2:
            raise GeometryError(
                f"geometry needs two columns, not {d}; use {'regions' if d == 1 else 'contains'}"
            )
        shape = self._shape(pick_level(self.levels, alpha))
        if shape.unbounded:
            raise GeometryError(f"the set has no outline: it is unbounded, since {shape.unbounded}")
        return shapely.MultiPolygon(shape.polygons)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """GeoJSON for a set of two columns: a feature for each level, with its `alpha` and `area`."""
        if len(self._space.columns) != 2:
            # Libraries ask with hasattr.
            raise AttributeError("only a set of two columns has a __geo_interface__")
        outlines = {float(level): self.geometry(float(level)) for level in self.levels}
        features = [
            {
                "type": "Feature",
                "properties": {"alpha": alpha, "area": each.area},
                "geometry": each.__geo_interface__,
            }
            for alpha, each in outlines.items()
        ]
        return {"type": "FeatureCollection", "features": features}

    def contains(self, new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each new point is in the set, by the exact rule. `alpha` picks one of several levels."""
        level = pick_level(self.levels, alpha)
        return self._answers(new, "contains", lambda points: self._members(points, level))

    def cluster(self, new: Any, alpha: float | None = None) -> pd.Series:
        """The component that holds each new point, or -1 outside. `alpha` picks one of several levels."""
        level = pick_level(self.levels, alpha)
        return self._answers(new, "cluster", lambda points: self._components(points, level))

    def _components(self, points: Floats, level: Fraction) -> Ints:
        inside = self._members(points, level)
        labels = np.full(len(inside), -1)
        labels[inside] = self._shape(level).label(points[inside])
        return labels

    def _answers(self, new: Any, name: str, answer: Callable[[Floats], Any]) -> pd.Series:
        gaps, asked = self._read_new(new)
        return gaps.restore(pd.Series(answer(asked.values), index=asked.index, name=name))

    def _read_new(self, new: Any) -> tuple[Gaps, Table]:
        """The complete rows among the new ones, and where the others were."""
        return Gaps(), read_new(new, self._space)

    def plot(self, ax: Any = None, new: Any = None) -> Any:
        """Draw a set of one or two columns, with its data, and return the axes.

        On the line: the density, or for other scores the p-value, over a bar for each level. In the plane:
        the nested regions. Pass the axes to another set's `plot`, such as an oracle's, to overlay it.
        Points far from the rest are drawn on the edge of the axes, and the legend counts them.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure.
        new : array or frame, optional
            Points to mark as in or outside the widest set.

        Examples
        --------
        >>> import confsets as cs
        >>> s = cs.kde_prediction_set(cs.distributions.ring.rvs(100, random_state=0), alpha=[0.1, 0.5])
        >>> ax = s.plot(new=[[0, 0], [3, 0]])
        """
        if (d := len(self._space.columns)) > 2:
            raise GeometryError(
                f"plot needs one or two columns, not {d}; use summary and contains, or fit two columns"
            )
        from confsets.plots.scene import Scene, plot_scene

        return plot_scene(Scene(self, new), ax)

    def plot_tuning(self, ax: Any = None) -> Any:
        """Draw the volume, or the log likelihood, of each value in `tuning`, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure.
        """
        from confsets.plots.tuning import plot_tuning

        return plot_tuning(getattr(self, "tuning", pd.DataFrame()), ax)


def volume_of(shape: Shape) -> float:
    if 700 < abs(shape.log_volume) < math.inf and shape.intervals is None:
        power = shape.log_volume / math.log(10)
        raise GeometryError(f"the volume, about 1e{power:.0f}, is beyond floating point; rescale the columns")
    return math.exp(shape.log_volume) if shape.intervals is None else float(np.diff(shape.intervals).sum())


def _interval_rows(shape: Shape) -> dict[str, Any]:
    assert shape.intervals is not None
    return {
        "component": _component_of(shape, len(shape.intervals)),
        "lower": shape.intervals[:, 0],
        "upper": shape.intervals[:, 1],
    }


def _vertex_rows(shape: Shape) -> dict[str, Any]:
    rings, polygon_of_ring = shapely.get_rings(np.array(shape.polygons, dtype=object), return_index=True)
    vertices, ring_of_vertex = shapely.get_coordinates(rings, return_index=True)
    polygon_of_vertex = polygon_of_ring[ring_of_vertex]
    component_of = _component_of(shape, len(shape.polygons))
    return {
        "component": component_of[polygon_of_vertex],
        "part": _places_in_runs(component_of)[polygon_of_vertex],
        "ring": _places_in_runs(polygon_of_ring)[ring_of_vertex],
        "x": vertices[:, 0],
        "y": vertices[:, 1],
    }


def _component_of(shape: Shape, n_parts: int) -> Ints:
    return np.arange(n_parts) if shape.component_of is None else shape.component_of


def _places_in_runs(ascending: Ints) -> Ints:
    """Each entry's number among those equal to it, from 0."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
