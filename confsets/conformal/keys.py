"""A random order for a table's rows that follows their content, and not their positions.

Each row gets a key: a hash of the seed, a salt, its cells in a unit-free form, and its number among the rows
that look alike. The keys are distinct, so over seeds the rows with the smallest are a simple random sample.
Sorting the table or changing its units changes no key, and correcting a cell seldom changes any but its own.

The keys pick and order the pilot, and nothing else: a fit that they seeded would depend on the ranked rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.frames import as_frame

Hashes = NDArray[np.uint64]

# A column's range is cut into this many steps. Rows that share one are near neighbours, and storing a table
# in single precision moves about one cell in a few thousand to another.
_STEPS = 4096
# The low bits of a hash that make way, while rows are sorted, for their places within a step.
_PLACE_BITS = 20
# A cell this many typical deviations from the median is left out of the range, which it would swamp.
_WILD = 1000
# The salt is read from this many distinct rows. With more, an edit would more often redraw the whole split;
# with fewer, samples of a discrete law would more often share a salt.
_SALT_ROWS = 8


@dataclass(frozen=True, eq=False)
class Cells:
    """All that tells one row of a table from another."""

    numbers: Floats  # (rows, columns)
    # Categories, labels, groups and weights, as a number for each row. They only order rows whose numbers
    # are equal, so that renaming a category or adding a column of names does not redraw the split.
    tie_breakers: tuple[Any, ...] = ()


def cells_of(*tables: Any) -> Cells:
    """The cells of some frames, arrays or vectors of the same rows. They may hold anything, and have gaps."""
    numbers = []
    tie_breakers = []
    for table in tables:
        frame = as_frame(table, "data")
        numbers.append(np.empty((len(frame), 0)))
        for _, column in frame.infer_objects().items():
            if column.dtype.kind in "biuf":
                numbers.append(column.to_numpy(float, na_value=np.nan))
            elif column.dtype.kind in "mM":
                elapsed = (column - column.min()) / pd.Timedelta(seconds=1)
                numbers.append(elapsed.to_numpy(float, na_value=np.nan))
            else:
                tie_breakers.append(_places_by_value(column))
    return Cells(numbers=np.column_stack(numbers), tie_breakers=tuple(tie_breakers))


def _places_by_value(column: pd.Series) -> Ints:
    """Each cell's place among the column's sorted values, however a categorical lists them; -1 for a gap."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    # Cells such as lists can be neither hashed nor compared, but their text can.
    codes, values = (column if is_categorical else column.astype(str)).factorize()
    values = np.asarray(values)
    order = (values if values.dtype.kind in "biuf" else values.astype(str)).argsort()
    return np.append(order.argsort(), -1)[codes]


def row_keys(cells: Cells, seed: int) -> Hashes:
    """A key for each row."""
    hashes, offsets = _hashed_rows(cells.numbers)
    return _keys(hashes, (offsets, *cells.tie_breakers), seed)


def subject_keys(cells: Cells, subjects: Ints, seed: int) -> tuple[Hashes, Hashes]:
    """A key for each subject, made from its rows; and one that orders each row within its subject."""
    hashes, offsets = _hashed_rows(cells.numbers)
    tie_breakers = (offsets, *cells.tie_breakers)
    copies = _Alike.of(_mixed(hashes, subjects), tie_breakers).copy_numbers
    # A first copy keeps its hash, so that subjects of one row each have the keys of plain rows.
    hashes = np.where(copies == 0, hashes, _mixed(hashes, copies))

    count = subjects.max(initial=-1) + 1
    subject_hashes = np.zeros(count, np.uint64)
    np.add.at(subject_hashes, subjects, hashes)
    # Summed in an order of the rows' own, so that round-off does not depend on how the table is sorted.
    order = hashes.argsort()
    totals = tuple(np.bincount(subjects[order], values[order], count) for values in tie_breakers)
    keys = _keys(subject_hashes, totals, seed)
    return keys, _mixed(keys[subjects], hashes)


def _keys(hashes: Hashes, tie_breakers: tuple[Any, ...], seed: int) -> Hashes:
    alike = _Alike.of(hashes, tie_breakers)
    # Without a salt that varies between samples, a discrete law's rows would always fall on the same side.
    first_hashes = hashes[alike.order[np.flatnonzero(alike.starts_run)[:_SALT_ROWS]]]
    salt = [*first_hashes.tolist(), *_first_lengths(alike.starts_run), *_first_lengths(alike.is_distinct)]
    salted_seed = np.random.SeedSequence([seed, *salt]).generate_state(1, np.uint64)
    return _mixed(_mixed(hashes, salted_seed), alike.copy_numbers)


def _first_lengths(starts: Bools) -> list[int]:
    """The lengths of the first few runs, given where each starts."""
    edges = np.append(np.flatnonzero(starts), len(starts))
    return np.diff(edges[: _SALT_ROWS + 1]).tolist()


@dataclass(frozen=True, eq=False)
class _Alike:
    """Rows sorted by their hashes, and then by their tie-breakers, of which the first is their offsets."""

    order: Ints
    # In that order: whether a row differs from the one before in its hash; and in that or in a tie-breaker.
    starts_run: Bools
    is_distinct: Bools
    # In the table's order: each row's number among those with its hash, from 0.
    copy_numbers: Ints

    @classmethod
    def of(cls, hashes: Hashes, tie_breakers: tuple[Any, ...]) -> "_Alike":
        # Sorting by several keys is slow, so one number holds both the hash and the rough offset.
        leading_bits = hashes >> np.uint64(_PLACE_BITS)
        places = (tie_breakers[0].clip(-1, 1) + 1) * (2 ** (_PLACE_BITS - 1) - 1)
        packed = (leading_bits << np.uint64(_PLACE_BITS)) | places.astype(np.uint64)
        order = packed.argsort()
        is_distinct = _sort_ties(order, _changes([packed], order), tie_breakers)

        starts_run = _changes([leading_bits], order)
        run_starts = np.maximum.accumulate(np.arange(len(order)) * starts_run)
        copy_numbers = np.empty(len(order), np.int64)
        copy_numbers[order] = np.arange(len(order)) - run_starts
        return cls(order=order, starts_run=starts_run, is_distinct=is_distinct, copy_numbers=copy_numbers)


def _sort_ties(order: Ints, starts_tie: Bools, tie_breakers: tuple[Any, ...]) -> Bools:
    """Sort each stretch of tied rows in `order`, in place. Returns which then differ from the row before."""
    ties = starts_tie.cumsum() - 1
    is_mixed = np.zeros(len(order), bool)
    is_mixed[ties[_changes(tie_breakers, order) & ~starts_tie]] = True
    places = np.flatnonzero(is_mixed[ties])
    rows = order[places]
    order[places] = rows[np.lexsort([*(values[rows] for values in tie_breakers[::-1]), ties[places]])]
    is_distinct = starts_tie.copy()
    is_distinct[places] |= _changes(tie_breakers, order[places])
    return is_distinct


def _changes(columns: Any, order: Ints) -> Bools:
    """For each row in `order`, whether it is the first, or differs from the one before in any column."""
    changes = np.arange(len(order)) == 0
    for column in columns:
        ordered = column[order]
        changes[1:] |= ordered[1:] != ordered[:-1]
    return changes


def _hashed_rows(numbers: Floats) -> tuple[Hashes, Floats]:
    """A hash of each row's rounded cells, in any order of the columns; and its offset, a weighted sum of
    the cells and of what the rounding took from them, which tells apart the rows that hash alike."""
    hashes = np.zeros(len(numbers), np.uint64)
    offsets = np.zeros(len(numbers))
    varied = (shares for shares in map(_shares_of_range, numbers.T) if shares is not None)
    for place, shares in enumerate(varied):
        # The column is turned so that most of its weight is low, which undoes a change of sign.
        if 2 * np.rint(shares.clip(-1, 2) * 2**24).sum() > 2**24 * len(shares):
            shares = 1 - shares
        # An irrational shift keeps rounded values off the steps' edges, where round-off would decide.
        exact_steps = shares * _STEPS + 1 / np.pi
        steps = np.rint(exact_steps.clip(-_STEPS, 2 * _STEPS))
        hashes += _mixed(steps.astype(np.int64).view(np.uint64), 0)
        # The weights are incommensurable, so different rows have different sums.
        offsets += (exact_steps - steps + shares - 0.5) / (place + np.pi)
    return _mixed(hashes, 0), offsets


def _shares_of_range(column: Floats) -> Floats | None:
    """(x - lowest) / (highest - lowest), over the cells that are not wild; None for a constant column."""
    halves = column / 2  # so that no difference overflows
    is_known = np.isfinite(halves)
    known = halves[is_known]
    if len(known) == 0:
        return None
    deviations = np.abs(known - _median(known))
    if not deviations.any():
        return None if is_known.all() else is_known.astype(float)
    ordinary = known[deviations / _WILD <= _median(deviations[deviations > 0])]
    with np.errstate(over="ignore"):
        shares = (halves - ordinary.min()) / np.ptp(ordinary)
    # A gap goes next to the middle, where a change of sign hardly moves it and no rounded value lies.
    return np.where(is_known, shares.clip(-1e100, 1e100), 0.5 + 1e-9)


def _median(values: Floats) -> float:
    """One partition, where numpy's own takes several."""
    middle = len(values) // 2
    parted = np.partition(values, middle)
    return float(parted[middle] + parted[: (len(values) + 1) // 2].max()) / 2


def _mixed(hashes: Hashes, others: Any) -> Hashes:
    """A hash of each pair, by the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    mixed = np.atleast_1d(others).astype(np.uint64) + np.uint64(1)
    mixed = hashes + mixed * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(30)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed
