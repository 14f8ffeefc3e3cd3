"""What geometry needs to know about a set."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.geometry import frozen


class GeometryError(ValueError):
    """The set's shape cannot be given, though membership still can."""


class Chart(NamedTuple):
    """Coordinates in which a bounded set is easier to trace. Each is an increasing function of one column."""

    field: "Field"  # the set in those coordinates
    forward: Callable[[Floats], Floats]
    backward: Callable[[Floats], Floats]
    # `draw(size, rng)` gives points spread over the set, in the data's coordinates, and their log density.
    draw: Callable[[int, np.random.Generator], tuple[Floats, Floats]]
    # If this chart bends, the same set with one that does not.
    unbent: Callable[[], "Field"] | None


@dataclass(frozen=True, eq=False)
class Field:
    """A set as {margin >= 0}, with enough about its whereabouts that no piece is missed."""

    # Best if continuous, so that root finding converges quickly.
    margin: Callable[[Floats], Floats]
    # Points near which pieces lie, such as the rows or a mixture's means.
    seeds: Floats
    # For each column, the size of the set's features; 0 for a column that must match exactly.
    scale: Floats
    # If known, |margin| / slope is at most the distance to the boundary, in scales. Then empty space is
    # crossed in long strides, and yet nothing in it is missed.
    slope: float = math.inf
    # A box that holds the set, as (2, d) corners; None if only a search outwards can tell.
    box: Floats | None = None
    # Membership, where it is quicker than the margin's sign.
    membership: Callable[[Floats], Bools] | None = None
    # The Cholesky factor of the features' correlation, if they are tilted.
    shear: Floats | None = None
    # Roughly the vertices that an outline deserves; lower it for a costly margin.
    detail: int = frozen.DETAIL
    # For a Gaussian sum, the distance at which all the rows together just reach the level; else 0.
    # A log sum plus half the squared distance is convex, which rules out cells that `slope` alone cannot.
    radius: float = 0.0
    chart: Chart | None = None
    # The ends of a set that is known to be one interval. An open end is intended, and no cause for a warning.
    interval: tuple[float, float] | None = None
    # Why the set is the whole space, if it is known to be.
    everything: str | None = None
    # What to say if a search outwards finds no end to it.
    endless: str = "the score still accepts points a million times further out than the data"

    def contains(self, points: Floats) -> Bools:
        if len(points) == 0:
            return np.empty(0, bool)
        return self.membership(points) if self.membership else self.margin(points) >= 0

    def some_seeds(self, most: int) -> Floats:
        """At most so many, evenly spaced through the seeds."""
        return np.ascontiguousarray(self.seeds[:: math.ceil(len(self.seeds) / most)])

    @cached_property
    def origin(self) -> Floats:
        """Near each column's median, so that standard coordinates lose nothing to round-off."""
        seeds = self.some_seeds(1000)
        return np.sort(seeds, axis=0)[len(seeds) // 2]

    def to_standard(self, points: Floats) -> Floats:
        """Coordinates in which features are round and of size one."""
        scaled = (points - self.origin) / self.scale
        return scaled if self.shear is None else scaled @ np.linalg.inv(self.shear).T

    def from_standard(self, standard: Floats) -> Floats:
        scaled = standard if self.shear is None else standard @ self.shear.T
        return self.origin + scaled * self.scale

    @property
    def log_unit_volume(self) -> float:
        """The log volume of a standard unit cube."""
        sides = self.scale if self.shear is None else self.scale * self.shear.diagonal()
        return float(np.log(sides).sum())


def box_around(points: Floats, padding: Floats | float) -> Floats:
    """The lower and upper corners, (2, d), of the points' range plus `padding` on every side."""
    columns = np.ascontiguousarray(points.T)
    return np.stack([columns.min(axis=1) - padding, columns.max(axis=1) + padding])


def within(points: Floats, box: Floats) -> Bools:
    """Whether each point is in the closed box."""
    inside = np.ones(len(points), bool)
    for column in np.flatnonzero(np.isfinite(box).any(axis=0)):  # numpy is slow along short rows
        inside &= (points[:, column] >= box[0, column]) & (points[:, column] <= box[1, column])
    return inside
