"""Ridge regression in each cell of a partition, which takes time linear in the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.conformal import scales
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.labels.auto.cholesky import solve
from confsets.scores.labels.ridge.similarity import Kernel, similarities

# Rows enough to show a cell's long axis.
_PROBES = 128
# Projections closer than this are equal but for round-off.
_GAP = 1e-7
# New rows that are compared with a cell together. It changes no answer.
_QUERIES = 256


@saved("label_partition")
@dataclass(frozen=True, eq=False)
class Partition:
    """Space cut by hyperplanes into cells."""

    normals: Floats
    cuts: Floats
    # A row for each cut: what lies below it, and above. That is another cut, or cell k written as -1 - k.
    children: Ints

    def cells(self, rows: Floats) -> Ints:
        return _descend(self.normals, self.cuts, self.children, rows)


def random_cells(rows: Floats, size: int, count: int, y: Ints, rng: np.random.Generator) -> list[Ints]:
    """At most `count` random cells of a partition that hold several labels. No others are cut out."""
    cells: list[Ints] = []
    uncut = [np.arange(len(rows))]
    while uncut and len(cells) < count:
        # The rows are in random order, so the first rows' cells are random ones.
        members = uncut.pop(int(np.argmin([part[0] for part in uncut])))
        if not np.ptp(y[members]):
            continue
        if halves := _halves(rows, members, size, rng):
            uncut += [halves.below, halves.above]
        elif np.ptp(y[members[:size]]):
            cells.append(members[:size])
    return cells


class _Halves(NamedTuple):
    normal: Floats
    cut: float
    below: Ints
    above: Ints


def _halves(rows: Floats, members: Ints, size: int, rng: np.random.Generator) -> _Halves | None:
    """Cut across a random direction, drawn towards the long axis by a step of power iteration.

    None if the members fit in one cell, or are all one point.
    """
    if len(members) <= size:
        return None
    normal, along = _long_axis(rows, members, rng.normal(size=_PROBES))
    n_cells = -(-len(members) // size)
    cut = _cut_near(np.sort(along), len(members) * (n_cells // 2) // n_cells)
    if cut == np.inf:
        return None
    is_below = along <= cut
    return _Halves(
        normal=normal, cut=cut, below=members.compress(is_below), above=members.compress(~is_below)
    )


def partition(rows: Floats, size: int, rng: np.random.Generator) -> tuple[Partition, list[Ints]]:
    """Cells of about equal counts, at most `size`, and the ascending positions of each one's rows.

    Of a point that is repeated more often than a cell can hold, the first copies stand for all.
    """
    normals: list[Floats] = []
    cuts: list[float] = []
    children: list[list[int]] = []
    cells: list[Ints] = []

    def grow(members: Ints) -> int:
        halves = _halves(rows, members, size, rng)
        if halves is None:
            cells.append(members[:size])
            return -len(cells)
        node = len(cuts)
        normals.append(halves.normal)
        cuts.append(halves.cut)
        children.append([])
        children[node] = [grow(halves.below), grow(halves.above)]
        return node

    grow(np.arange(len(rows)))
    found = Partition(
        normals=np.reshape(normals, (len(cuts), rows.shape[1])),
        cuts=np.array(cuts),
        children=np.array(children, np.int64).reshape(-1, 2),
    )
    return found, cells


@kernel(fastmath={"reassoc", "contract"})
def _long_axis(rows: Floats, members: Ints, draws: Floats) -> tuple[Floats, Floats]:
    """A unit vector, and each member's place along it."""
    axis = _power_step(rows, members[:: 1 + len(members) // len(draws)].copy(), draws)
    if not axis.any():  # those probes are all one point
        axis = _power_step(rows, members, draws)
    along = np.empty(len(members))
    for i in range(len(members)):
        along[i] = _along(rows, members[i], axis)
    return axis, along


@kernel(fastmath={"reassoc", "contract"})
def _power_step(rows: Floats, probes: Ints, draws: Floats) -> Floats:
    """C'C C' draws, for the centred probes C, at unit length; or zero."""
    d = rows.shape[1]
    n = len(probes)
    centred = np.empty((d, n))
    for i in range(n):
        for f in range(d):
            centred[f, i] = rows[probes[i], f] - rows[probes[0], f]
    places = np.zeros(n)
    for f in range(d):
        mean = start = 0.0
        for i in range(n):
            mean += centred[f, i] / n
        for i in range(n):
            centred[f, i] -= mean
            start += draws[i % len(draws)] * centred[f, i]
        for i in range(n):
            places[i] += start * centred[f, i]
    axis = np.zeros(d)
    square = 0.0
    for f in range(d):
        for i in range(n):
            axis[f] += places[i] * centred[f, i]
        square += axis[f] ** 2
    for f in range(d if square > 0 else 0):
        axis[f] /= np.sqrt(square)
    return axis


@step
def _along(rows: Floats, i: int, normal: Floats) -> float:
    total = 0.0
    for f in range(len(normal)):
        total += rows[i, f] * normal[f]
    return total


@kernel()
def _cut_near(ordered: Floats, below: int) -> float:
    """A cut in the gap with most nearly so many values below it, or infinity if there is no gap."""
    for distance in range(len(ordered)):
        for at in (below - distance, below + distance):
            if 0 < at < len(ordered) and ordered[at] - ordered[at - 1] > _GAP:
                return scales.cut_between(ordered[at - 1], ordered[at])
    return np.inf


@saved("label_cells")
@dataclass(frozen=True, eq=False)
class CellFits:
    """A fit to the labels' indicators in each cell, from the rows in it."""

    partition: Partition
    # Cell after cell: its rows, the labels among them, and their (labels, rows) coefficients, flattened.
    rows: Floats
    labels: Ints
    coefficients: Floats
    starts: Ints  # (cells + 1, 3): where each cell begins in those three

    @classmethod
    def of(
        cls, kernel: Kernel, rows: Floats, y: Ints, size: int, n_held_out: int, rng: np.random.Generator
    ) -> "tuple[CellFits, Floats]":
        """The fit, and what each of the last `n_held_out` rows is given by earlier rows alone."""
        cuts, members = partition(rows, size, rng)
        cost = size * size * (1 + 0.05 * rows.shape[1] + size / 300)
        fitted = map_each(lambda cell: _fit_cell(kernel, rows.take(cell, axis=0), y[cell]), members, cost)
        placed, present, coefficients, from_earlier = zip(*fitted, strict=True)
        starts = np.cumsum([(0, 0, 0), *(list(map(len, cell[:3])) for cell in fitted)], axis=0)
        cells = cls(
            partition=cuts,
            rows=np.concatenate(placed),
            labels=np.concatenate(present),
            coefficients=np.concatenate(coefficients),
            starts=starts,
        )
        first = len(rows) - n_held_out
        fits = np.zeros((n_held_out, y.max() + 1))
        unseen = np.ones(n_held_out, bool)
        for cell, labels, values in zip(members, present, from_earlier, strict=True):
            if len(late := cell[cell.searchsorted(first) :] - first):
                fits[late, labels[:, None]] = values[:, -len(late) :]
                unseen[late] = False
        fits[unseen] = cells.fits(kernel.shape, rows[first:][unseen], fits.shape[1])
        return cells, fits

    def fits(self, shape: Floats, new: Floats, classes: int) -> Floats:
        """(rows, classes). A row gets the same numbers in any batch."""
        cell = self.partition.cells(new)
        fits = np.zeros((len(new), classes))
        # Runs of rows that are in one cell.
        order = np.argsort(cell, kind="stable")
        cuts = np.union1d(np.flatnonzero(np.diff(cell[order])) + 1, np.arange(0, len(new), _QUERIES))
        runs = np.split(order, cuts)[1:]

        def fill(run: Ints) -> None:
            rows, labels, weights = map(slice, *self.starts[cell[run[0]] :][:2])
            k = similarities(new[run], self.rows[rows], shape, False)
            weighted_sums(k, self.coefficients[weights], self.labels[labels], run, fits)

        pairs = len(new) * len(self.rows) / len(self.starts) / max(len(runs), 1)
        map_each(fill, runs, pairs * (2 + 0.2 * new.shape[1]))
        return fits


def _fit_cell(kernel: Kernel, rows: Floats, y: Ints) -> tuple[Floats, Ints, Floats, Floats]:
    """The rows, their labels and coefficients, and the (labels, rows) fits from earlier rows alone."""
    present = np.bincount(y).nonzero()[0]
    indicators = (present[:, None] == y).astype(float)
    coefficients, errors = solve(kernel, rows, indicators)
    return rows, present, coefficients.ravel(), indicators - errors


@kernel()
def _descend(normals: Floats, cuts: Floats, children: Ints, rows: Floats) -> Ints:
    cells = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        node = 0 if len(cuts) else -1
        while node >= 0:
            node = children[node, int(_along(rows, i, normals[node]) > cuts[node])]
        cells[i] = -1 - node
    return cells


@kernel(fastmath={"reassoc", "contract"})
def weighted_sums(k: Floats, coefficients: Floats, labels: Ints, places: Ints, fits: Floats) -> None:
    """fits[places, labels] = k coefficients'. Unlike BLAS's, a row's sums are the same in any batch."""
    by_label = coefficients.reshape(len(labels), -1)
    for i in range(len(places)):
        for c in range(len(labels)):
            total = 0.0
            for j in range(by_label.shape[1]):
                total += k[i, j] * by_label[c, j]
            fits[places[i], labels[c]] = total
