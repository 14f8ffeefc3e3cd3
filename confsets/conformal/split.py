"""Which rows are the pilot, to be learnt from, and which are ranked."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from confsets.conformal.design import Design, Subjects
from confsets.conformal.groups import members_of
from confsets.conformal.keys import Cells, row_keys, subject_keys
from confsets.conformal.rank import rows_needed
from confsets.core.arrays import Floats, Ints

# Up to this many rows, a score can afford to be refitted for each candidate, and needs no pilot.
REFIT_ROWS = 300
# Refitting takes time quadratic in the rows for every candidate, so it is never done on more than this.
REFIT_LIMIT = 5000
# From fewer rows, a standard deviation is off by over a quarter on average.
SMALLEST_PILOT = 10


def pilot_size(wanted: int, spare: int, fewest: int, essential: bool = False) -> int:
    """The `wanted` rows, or as many as the levels can `spare`.

    With under `fewest` there is no pilot, unless one is `essential`: then it is the levels that go short.
    """
    size = min(wanted, spare)
    return size if size >= fewest else fewest * essential


def spare_rows(n: int, levels: Iterable[Fraction]) -> int:
    """The rows left over by the smallest level that n rows can meet at all."""
    return n - max((needed for needed in map(rows_needed, levels) if needed <= n), default=1)


def half_pilot(n: int, spare: int) -> int:
    """For a score that is nothing without a pilot; four rows are the fewest that show a spread."""
    return pilot_size(n // 2, spare, 4, essential=True)


def quarter_pilot(n: int, spare: int, cap: int) -> int:
    """For a score that only tunes on its pilot, and that can be refitted for each candidate instead."""
    wanted = min(n // 4, cap)
    wanted = whole_ranks(n, wanted) if wanted >= 40 else wanted
    return pilot_size(wanted, spare, SMALLEST_PILOT, essential=n > REFIT_LIMIT)


def distance_pilot(n: int, d: int, spare: int) -> int:
    """For a score built on distances, whose pilot only weighs the columns: so none on the line."""
    return quarter_pilot(n, spare, 200) if d > 1 and n > REFIT_ROWS else 0


def whole_ranks(n: int, pilot: float) -> int:
    """A pilot of about this size that makes alpha (ranked + 1) whole at 0.1 and 0.05, so none is wasted."""
    period = 20 if n - pilot >= 30 else 10
    return n + 1 - period * max(int((n + 1 - pilot) / period + 0.5), 1)


@dataclass(frozen=True, eq=False)
class Split:
    """Positions among a table's complete rows."""

    # In the order of their keys. Under `subjects=` it starts with one row of each of its subjects.
    pilot: Ints
    # For each of those rows, the unit that a fold must keep whole: its subject, or itself.
    pilot_units: Ints
    # Ascending.
    ranked: Ints


def split_rows(
    design: Design,
    cells: Cells | Floats,
    size: int,
    seed: int,
    levels: Iterable[Fraction] = (),
    fewest: int = 0,
) -> Split:
    """A pilot of `size` units, those with the smallest keys, and the rows that are left to rank.

    `cells` holds all that tells one row from another, responses and labels too. Under `by=` each group
    gives its share of the pilot, though it keeps the rows that the `levels` need, unless that leaves the
    pilot under `fewest`.
    """
    subjects = design.subjects
    cells = _with_design(cells, design)
    if size == 0:
        pilot = np.empty(0, np.int64)
    elif subjects is not None and design.is_serial:
        pilot = _first_stretch(subjects, size)
    elif subjects is not None:
        pilot = _pilot_of_subjects(design, subjects, cells, size, seed, tuple(levels), fewest)
    elif design.groups is not None:
        pilot = _share_of_each_group(design, shuffle(cells, seed), size, tuple(levels), fewest)
    else:
        pilot = draw_pilot(cells, size, seed)
    pilot_units = subjects.take(pilot).codes if subjects else np.arange(len(pilot))
    return Split(pilot=pilot, pilot_units=pilot_units, ranked=np.delete(np.arange(design.n), pilot))


def _first_stretch(blocks: Subjects, size: int) -> Ints:
    """The first `size` blocks of a series: the middle row of each, and then their others.

    Scattered blocks would each lie next to ranked ones, which the fit would then flatter.
    """
    members = members_of(blocks.codes, blocks.count)[:size]
    middles = np.array([rows[len(rows) // 2] for rows in members])
    return np.append(middles, np.setdiff1d(np.concatenate(members), middles))


def _pilot_of_subjects(
    design: Design,
    subjects: Subjects,
    cells: Cells,
    size: int,
    seed: int,
    levels: tuple[Fraction, ...],
    fewest: int,
) -> Ints:
    if not _subjects_stay_in_groups(design, subjects):
        return shuffle_subjects(cells, subjects, size, seed)
    order = shuffle_subjects(cells, subjects, subjects.count, seed)
    chosen = _share_of_each_group(design, order[: subjects.count], size, levels, fewest)
    return order[np.isin(subjects.codes[order], subjects.codes[chosen])]


def _subjects_stay_in_groups(design: Design, subjects: Subjects) -> bool:
    if design.group_codes is None:
        return False
    group_of_subject = np.empty(subjects.count, np.int64)
    group_of_subject[subjects.codes] = design.group_codes
    return bool((group_of_subject[subjects.codes] == design.group_codes).all())


def _share_of_each_group(
    design: Design, order: Ints, size: int, levels: tuple[Fraction, ...], fewest: int
) -> Ints:
    """About `size` of these shuffled rows: the first of each group."""
    assert design.groups is not None and design.group_codes is not None
    chosen = np.zeros(len(order), bool)
    for places in design.groups.members(design.group_codes[order]):
        share = round(len(places) * size / len(order))
        chosen[places[: min(share, spare_rows(len(places), levels))]] = True
    lacking = max(fewest - chosen.sum(), 0)
    chosen[np.flatnonzero(~chosen)[:lacking]] = True
    return order[chosen]


def sorting_order(rows: Floats) -> Ints:
    """By the first column, then by the second, and so on."""
    return np.lexsort(rows.T[::-1])


def shuffle(cells: Cells | Floats, seed: int, design: Design | None = None) -> Ints:
    """The rows in the order of their keys, which starts with any plain table's pilot."""
    return row_keys(_with_design(cells, design), seed).argsort()


def draw_pilot(cells: Cells | Floats, size: int, seed: int) -> Ints:
    """The start of `shuffle`, without sorting the rest."""
    keys = row_keys(_with_design(cells, None), seed)
    if size >= len(keys):
        return keys.argsort()
    chosen = keys.argpartition(size)[:size]
    return chosen[keys[chosen].argsort()]


def shuffle_subjects(cells: Cells | Floats, subjects: Subjects, size: int, seed: int) -> Ints:
    """The positions of all the rows of `size` subjects: first a random row of each, then their others."""
    of_subjects, of_rows = subject_keys(_with_design(cells, None), subjects.codes, seed)
    chosen = of_subjects.argsort()[:size]
    order = of_rows.argsort()
    _, first_places = np.unique(subjects.codes[order], return_index=True)
    firsts = order[first_places[chosen]]
    others = np.delete(order, first_places)
    return np.append(firsts, others[np.isin(subjects.codes[others], chosen)])


def _with_design(cells: Cells | Floats, design: Design | None) -> Cells:
    """The cells, with each row's group and weight to order the rows that are otherwise equal."""
    if not isinstance(cells, Cells):
        cells = Cells(numbers=cells[:, None] if cells.ndim == 1 else cells)
    if design is None:
        return cells
    extra = [values for values in (design.group_codes, design.weights) if values is not None]
    return Cells(numbers=cells.numbers, tie_breakers=(*cells.tie_breakers, *extra))
