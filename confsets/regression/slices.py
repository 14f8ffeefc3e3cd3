"""The intervals in which many parallel lines cut one set."""

from dataclasses import replace

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.geometry.field import Field
from confsets.geometry.line import _unsettled
from confsets.geometry.measure import measure
from confsets.geometry.roots import crossings

_LINES = 2000


def slices(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """Along the last column, at each row of the others: the number of intervals, and all their ends."""
    cut = _together if field.box is not None and field.scale[-1] > 0 else _one_by_one
    parts = []
    with progress_bar(len(x)) as advance:
        for start in range(0, len(x), _LINES):
            parts.append(cut(field, x[start : start + _LINES]))
            advance(len(parts[-1][0]))
    sizes, ends = zip(*parts, strict=True)
    return np.concatenate(sizes), np.concatenate(ends)


def _margin(field: Field, x: Floats, y: Floats) -> Floats:
    points = np.empty((len(y), x.shape[-1] + 1))
    points[:, :-1], points[:, -1] = x, y
    return field.margin(points).clip(-1e300, 1e300)


def _one_by_one(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """For a set whose extent is unknown, which happens only with a few degenerate rows."""
    line = Field(field.margin, np.ascontiguousarray(field.seeds[:, -1:]), field.scale[-1:])
    found = [
        measure(replace(line, margin=lambda y, at=at: _margin(field, at, y[:, 0]))).intervals for at in x
    ]  # type: ignore[misc]
    return np.array([len(ends) for ends in found]), np.vstack(found)  # type: ignore[arg-type]


def _together(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """The lines' readings lie end to end in one array. Each line starts and ends outside the set."""
    assert field.box is not None
    start = np.linspace(*field.box[:, -1], 5)
    line, y = np.arange(len(x)).repeat(len(start)), np.tile(start, len(x))
    values = _margin(field, x[line], y)
    # From one line to the next y falls, so the step between them is never split.
    while len(steps := np.flatnonzero(_unsettled(y, values, field.scale[-1], field.slope))):
        middles = y[steps] + (y[steps + 1] - y[steps]) / 2
        values = np.insert(values, steps + 1, _margin(field, x[line[steps]], middles))
        line, y = np.insert(line, steps + 1, line[steps]), np.insert(y, steps + 1, middles)

    inside = values >= 0
    steps = np.flatnonzero(inside[:-1] != inside[1:])
    inner, outer = steps + ~inside[steps], steps + inside[steps]

    def margin(at: np.ndarray) -> Floats:
        return _margin(field, x[at.imag.astype(np.int64)], at.real)

    # The imaginary part carries each point's line through the root finder.
    brackets = (y[side] + 1j * line[steps] for side in (inner, outer))
    ends = crossings(margin, *brackets, values[inner], values[outer], 1e-9).real
    return np.bincount(line[steps[::2]], minlength=len(x)), ends.reshape(-1, 2)
