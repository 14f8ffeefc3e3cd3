"""The intervals in which many parallel lines cut one set."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.geometry.field import Field
from confsets.geometry.line import NARROWEST
from confsets.geometry.measure import measure
from confsets.geometry.roots import crossings, dips
from confsets.regression.band import frozen
from confsets.regression.pieces import Pieces


def slices(field: Field, x: Floats) -> Pieces:
    """Along the last column, at each row of the others."""
    order = np.lexsort(x.T) if x.shape[1] > 1 else x[:, 0].argsort()
    opens = np.append(True, (x[order[1:]] != x[order[:-1]]).any(axis=1))
    lines = x[order[opens]]
    which = np.empty(len(x), np.int64)
    which[order] = np.cumsum(opens) - 1
    many = x.shape[1] == 1 and len(lines) > frozen.LINES and field.scale.all()
    pieces = _interpolated(field, lines) if many else _searched(field, lines)
    return _with_tied_rows(field, lines, pieces).take(which)


def _with_tied_rows(field: Field, x: Floats, pieces: Pieces) -> Pieces:
    """Add members that are data rows. With ties, one can be a piece of no length, yet well worth having."""
    rows = field.seeds[pd.Index(field.seeds[:, 0]).isin(x[:, 0])]
    if len(rows) == 0:
        return pieces
    line = pd.MultiIndex.from_arrays(list(x.T)).get_indexer(pd.MultiIndex.from_arrays(list(rows.T[:-1])))
    return pieces.with_points(
        line[line >= 0], rows[line >= 0, -1], lambda at, y: field.contains(np.column_stack([x[at], y]))
    )


def _searched(field: Field, x: Floats) -> Pieces:
    boxed = field.box is not None and np.isfinite(field.box).all()
    cut = (_together if field.scale[-1] else _single_values) if boxed else _one_by_one
    parts = []
    with progress_bar(len(x)) as advance:
        for start in range(0, len(x), frozen.LINES):
            parts.append(cut(field, x[start : start + frozen.LINES]))
            advance(len(parts[-1].sizes))
    return Pieces(*map(np.concatenate, zip(*parts, strict=True)))


def _margin(field: Field, x: Floats, y: Floats) -> Floats:
    points = np.empty((len(y), x.shape[-1] + 1))
    points[:, :-1] = x
    points[:, -1] = y.ravel()
    return field.margin(points).clip(-1e300, 1e300)


def _one_by_one(field: Field, x: Floats) -> Pieces:
    """For a set whose extent is unknown, which happens only with a few degenerate rows."""
    seeds = np.ascontiguousarray(field.seeds[:, -1:])
    lines = (Field(partial(_margin, field, at), seeds, field.scale[-1:]) for at in x)
    return Pieces.of([np.asarray(measure(line).intervals) for line in lines])


def _single_values(field: Field, x: Floats) -> Pieces:
    """For a set whose members must match some row's last column exactly."""
    values = np.unique(field.seeds[:, -1])
    inside = np.array([_margin(field, x, np.full(len(x), value)) >= 0 for value in values]).T
    return Pieces(inside.sum(axis=1), values[inside.nonzero()[1], None].repeat(2, axis=1))


def _together(field: Field, x: Floats) -> Pieces:
    """Walk up all the lines at once. The imaginary part of a position is its line."""
    assert field.box is not None
    low, high = field.box[:, -1]

    def margin(at: np.ndarray) -> Floats:
        return _margin(field, x.take(at.imag.astype(np.int64), axis=0), at.real)

    here = low + 1j * np.arange(len(x))
    values = margin(here)
    least = np.full(len(x), frozen.SHORTEST_STEP)
    behind = here
    before = np.full(len(x), np.nan)
    found = []
    dipping = []
    while len(here):
        # The margin's slope makes one step safe. Nearer the boundary, a step of the margin's root slows
        # down before any narrow piece or gap, where the margin levels off.
        room = np.abs(values) / field.slope
        bold = np.maximum(np.sqrt(4 * room), least).clip(max=frozen.LONGEST_STEP)
        with np.errstate(over="ignore"):
            step = np.maximum(room, bold) * field.scale[-1]
        ahead = np.minimum(here.real + np.maximum(step, np.spacing(np.abs(here.real))), high) + 1j * here.imag
        following = margin(ahead)
        crossed = (values >= 0) != (following >= 0)
        found.append([here[crossed], ahead[crossed], values[crossed], following[crossed]])
        dipping.append(
            _dipping(np.array([behind, here, ahead]), np.array([before, values, following]), field)
        )
        level = np.abs(following - values) <= 0.05 * np.abs(values) + 1e-9  # speed up over a plateau
        going = ahead.real < high
        behind = here[going]
        before = values[going]
        here = ahead[going]
        values = following[going]
        least = np.where(level, 2 * bold, frozen.SHORTEST_STEP)[going]

    at, readings = (np.hstack(part) for part in zip(*dipping, strict=True))
    # A column for each crossing: the positions on its two sides, and the margins there.
    table = np.hstack([*map(np.array, found), *_hidden_crossings(margin, at, readings, field)])
    table = table[:, np.lexsort((table[0].real, table[0].imag))]
    table[:, ::2] = table[[1, 0, 3, 2], ::2]  # every other crossing enters the set
    ends = crossings(margin, table[0], table[1], table[2].real, table[3].real, 1e-9).real
    # Outwards, past the root finder's error, but not past the reading that is known to be outside.
    ends += 1e-8 * (table[1].real - ends)
    return Pieces(np.bincount(table[0, ::2].imag.astype(np.int64), minlength=len(x)), ends.reshape(-1, 2))


def _dipping(at: np.ndarray, values: Floats, field: Field) -> tuple[np.ndarray, Floats]:
    """The columns of three readings between which a piece or a gap may yet lie."""
    sizes = values * np.where(values[1] >= 0, 1, -1)
    widths = np.diff(at.real, axis=0) / field.scale[-1]
    undecided = (field.slope * widths > sizes[:-1] + sizes[1:]) & (widths > NARROWEST)
    kept = dips(sizes, widths) & (sizes[1] < sizes[0]) & undecided.any(axis=0)
    return at[:, kept], values[:, kept]


def _hidden_crossings(
    margin: Callable[[np.ndarray], Floats], at: np.ndarray, values: Floats, field: Field
) -> Iterator[np.ndarray]:
    """Close in on each dip until it levels off or changes sign."""
    for _ in range(60):
        if at.size == 0:
            return
        middles = at[:-1] + np.diff(at, axis=0) / 2
        at = np.insert(at, [1, 2], middles, axis=0)
        values = np.insert(values, [1, 2], margin(middles.ravel()).reshape(2, -1), axis=0)
        crossed = np.diff(values >= 0, axis=0)
        yield np.array([at[:-1][crossed], at[1:][crossed], values[:-1][crossed], values[1:][crossed]])
        open_dips = np.flatnonzero(~crossed.any(axis=0))
        around = np.abs(values[1:4, open_dips]).argmin(axis=0) + np.arange(3)[:, None]
        at, values = _dipping(at[around, open_dips], values[around, open_dips], field)


def _interpolated(field: Field, x: Floats) -> Pieces:
    """Search ever closer lines of an ascending x, until the ends run straight from each to the next."""
    at = x[:, 0]
    # Each line's ends, padded with NaN.
    table = np.empty((len(x), 0))
    searched = np.zeros(len(x), bool)

    def search(lines: Ints) -> None:
        nonlocal table
        sizes, ends = _searched(field, x[lines])
        if (more := 2 * sizes.max() - table.shape[1]) > 0:
            table = np.hstack([table, np.full((len(x), more), np.nan)])
        line, place = np.nonzero(np.arange(table.shape[1]) < 2 * sizes[:, None])
        table[lines[line], place] = ends.ravel()
        searched[lines] = True

    def between(left: Ints, lines: Ints, right: Ints) -> Floats:
        share = (at[lines] - at[left]) / (at[right] - at[left])
        return table[left] + share[:, None] * (table[right] - table[left])

    first = np.linspace(0, len(x) - 1, frozen.FIRST_LINES).astype(np.int64)
    search(first)
    left = first[:-1]
    right = first[1:]
    # An S-shaped end runs through its chord's middle, so a stretch's parent must be nearly straight too.
    rough = np.ones(len(left), bool)
    while (wide := right - left > 1).any():
        left = left[wide]
        right = right[wide]
        rough = rough[wide]
        middle = at.searchsorted(at[left] / 2 + at[right] / 2).clip(left + 1, right - 1)
        search(middle)
        alike = (np.isnan(table[[left, right]]) == np.isnan(table[middle])).all(axis=(0, 2))
        width = at[right] - at[left]
        share = (at[middle] - at[left]) / width
        # The middle line shows four times the error that is left once it is used too.
        allowed = 16 * share * (1 - share) * frozen.ERROR * field.scale[-1]
        errors = np.abs(between(left, middle, right) - table[middle])
        doubtful = (
            (errors > allowed[:, None]).any(axis=1)
            | rough
            | ~alike
            | (width > frozen.WIDEST_GAP * field.scale[0])
        )
        rough = np.tile(((errors > 4 * allowed[:, None]).any(axis=1) | ~alike)[doubtful], 2)
        left = np.append(left[doubtful], middle[doubtful])
        right = np.append(middle[doubtful], right[doubtful])

    known = np.flatnonzero(searched)
    rest = np.flatnonzero(~searched)
    after = np.cumsum(searched)[rest]
    table[rest] = between(known[after - 1], rest, known[after])
    present = ~np.isnan(table)
    return Pieces(present.sum(axis=1) // 2, table[present].reshape(-1, 2))
