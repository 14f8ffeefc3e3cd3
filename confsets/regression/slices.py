"""The intervals in which many parallel lines cut one set."""

from functools import partial

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.geometry.roots import crossings

_LINES = 4000
# In scales: the longest and shortest step that is not known to be safe.
_STEP, _FINEST = 0.5, 1e-3
# Among many lines through a plane: the widest gap between searched ones, and the error allowed between them.
_GAP, _ERROR = 1 / 8, 1e-4


def slices(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """Along the last column, at each distinct row of the others: the number of intervals, and all their ends.

    With one other column, its values ascend.
    """
    if x.shape[1] == 1 and len(x) > _LINES and field.scale.all():
        return _interpolated(field, x)
    return _searched(field, x)


def _searched(field: Field, x: Floats) -> tuple[Ints, Floats]:
    cut = _one_by_one if field.box is None else _together if field.scale[-1] else _single_values
    parts = []
    with progress_bar(len(x)) as advance:
        for start in range(0, len(x), _LINES):
            parts.append(cut(field, x[start : start + _LINES]))
            advance(len(parts[-1][0]))
    sizes, ends = zip(*parts, strict=True)
    return np.concatenate(sizes), np.concatenate(ends)


def _margin(field: Field, x: Floats, y: Floats) -> Floats:
    points = np.empty((len(y), x.shape[-1] + 1))
    points[:, :-1], points[:, -1] = x, y.ravel()
    return field.margin(points).clip(-1e300, 1e300)


def _one_by_one(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """For a set whose extent is unknown, which happens only with a few degenerate rows."""
    seeds = np.ascontiguousarray(field.seeds[:, -1:])
    lines = (Field(partial(_margin, field, at), seeds, field.scale[-1:]) for at in x)
    found = [np.asarray(measure(line).intervals) for line in lines]
    return np.array([len(ends) for ends in found]), np.vstack(found)


def _single_values(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """For a set whose members must match some row's last column exactly."""
    values = np.unique(field.seeds[:, -1])
    inside = np.array([_margin(field, x, np.full(len(x), value)) >= 0 for value in values]).T
    return inside.sum(axis=1), values[inside.nonzero()[1], None].repeat(2, axis=1)


def _together(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """Walk up all the lines at once. The imaginary part of a position is its line."""
    assert field.box is not None
    low, high = field.box[:, -1]

    def margin(at: np.ndarray) -> Floats:
        return _margin(field, x.take(at.imag.astype(np.int64), axis=0), at.real)

    here = low + 1j * np.arange(len(x))
    values, found = margin(here), []
    while len(here):
        # The margin's slope makes one step safe. Nearer the boundary, a step of the margin's root slows
        # down before any narrow piece or gap, where the margin levels off.
        room = np.abs(values) / field.slope
        with np.errstate(over="ignore"):
            step = np.maximum(room, np.sqrt(4 * room).clip(_FINEST, _STEP)) * field.scale[-1]
        ahead = np.minimum(here.real + np.maximum(step, np.spacing(np.abs(here.real))), high) + 1j * here.imag
        following = margin(ahead)
        crossed, going = (values >= 0) != (following >= 0), ahead.real < high
        found.append([here[crossed], ahead[crossed], values[crossed], following[crossed]])
        here, values = ahead[going], following[going]

    table = np.hstack(found)
    table = table[:, table[0].imag.argsort(kind="stable")]
    table[:, ::2] = table[[1, 0, 3, 2], ::2]  # every other crossing enters the set
    ends = crossings(margin, table[0], table[1], table[2].real, table[3].real, 1e-9).real
    return np.bincount(table[0, ::2].imag.astype(np.int64), minlength=len(x)), ends.reshape(-1, 2)


def _interpolated(field: Field, x: Floats) -> tuple[Ints, Floats]:
    """Search ever closer lines, until the ends run straight from each to the next."""
    at, table = x[:, 0], np.empty((len(x), 0))
    searched = np.zeros(len(x), bool)

    def search(lines: Ints) -> None:
        nonlocal table
        sizes, ends = _searched(field, x[lines])
        if (more := 2 * sizes.max() - table.shape[1]) > 0:
            table = np.hstack([table, np.full((len(x), more), np.nan)])
        line, place = np.nonzero(np.arange(table.shape[1]) < 2 * sizes[:, None])
        table[lines[line], place], searched[lines] = ends.ravel(), True

    def between(left: Ints, lines: Ints, right: Ints) -> Floats:
        share = (at[lines] - at[left]) / (at[right] - at[left])
        return table[left] + share[:, None] * (table[right] - table[left])

    first = np.linspace(0, len(x) - 1, 129).astype(np.int64)
    search(first)
    left, right = first[:-1], first[1:]
    while (wide := right - left > 1).any():
        left, right = left[wide], right[wide]
        middle = at.searchsorted(at[left] / 2 + at[right] / 2).clip(left + 1, right - 1)
        search(middle)
        alike = (np.isnan(table[[left, right]]) == np.isnan(table[middle])).all(axis=(0, 2))
        width = at[right] - at[left]
        share = (at[middle] - at[left]) / width
        # The middle line shows four times the error that is left once it is used too.
        allowed = 16 * share * (1 - share) * _ERROR * field.scale[-1]
        bent = (np.abs(between(left, middle, right) - table[middle]) > allowed[:, None]).any(axis=1)
        doubtful = bent | ~alike | (width > _GAP * field.scale[0])
        left, right = (
            np.append(left[doubtful], middle[doubtful]),
            np.append(middle[doubtful], right[doubtful]),
        )

    known, rest = np.flatnonzero(searched), np.flatnonzero(~searched)
    after = np.cumsum(searched)[rest]
    table[rest] = between(known[after - 1], rest, known[after])
    present = ~np.isnan(table)
    return present.sum(axis=1) // 2, table[present].reshape(-1, 2)
