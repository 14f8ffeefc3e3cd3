"""A set's measured geometry."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints


def _one_piece(points: Floats) -> Ints:
    return np.zeros(len(points), np.int64)


@dataclass(frozen=True, eq=False)
class Shape:
    """Components are numbered from 0: left to right on the line, and otherwise largest first."""

    # In logarithms, since a product of many scales can leave the range of floats.
    log_volume: float
    relative_error: float
    components: int
    # The component of each point, given that it is in the set.
    label: Callable[[Floats], Ints] = _one_piece
    # On the line: a row for each interval.
    intervals: Floats | None = None
    # In the plane, if bounded: a shapely polygon for each component, in the data's coordinates.
    polygons: tuple[Any, ...] = ()
    # If a seam cuts a component in two: the component of each interval or polygon.
    component_of: Ints | None = None
    # Above two dimensions, if bounded: `sample(size, rng)` gives points of the set and their log weights.
    # The weights sum to an unbiased estimate of the volume, and `size` counts the draws that missed too.
    sample: Callable[[int, np.random.Generator], tuple[Floats, Floats]] | None = None
    # Why the volume is infinite, if it is.
    unbounded: str | None = None

    @classmethod
    def empty(cls) -> "Shape":
        return cls(log_volume=-math.inf, relative_error=0.0, components=0)

    @classmethod
    def infinite(cls, components: int, label: Callable[[Floats], Ints] = _one_piece) -> "Shape":
        return cls(log_volume=math.inf, relative_error=0.0, components=components, label=label)


def log_of(volume: float) -> float:
    return math.log(volume) if volume > 0 else -math.inf
