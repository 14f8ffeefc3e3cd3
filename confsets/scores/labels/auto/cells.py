"""Ridge regression in each cell of a partition, which takes time linear in the rows."""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.labels.auto.cholesky import solve
from confsets.scores.labels.ridge.similarity import Kernel, similarities

# Rows enough to show a cell's long axis.
_PROBES = 128
# Projections closer than this are equal but for round-off.
_GAP = 1e-7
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


def partition(rows: Floats, size: int, rng: np.random.Generator) -> tuple[Partition, list[Ints]]:
    """Cells of about equal counts, at most `size`, and the ascending positions of each one's rows.

    Each cut is across a random direction, drawn towards the long axis by a step of power iteration. Of a
    point that is repeated more often than a cell can hold, the first copies stand for all.
    """
    normals: list[Floats] = []
    cuts: list[float] = []
    children: list[list[int]] = []
    cells: list[Ints] = []

    def grow(members: Ints) -> int:
        parts = -(-len(members) // size)
        if parts > 1:
            points = rows.take(members, axis=0)
            normal = _long_axis(points, rng)
            along = points @ normal
            ordered = np.sort(along)
            gaps = np.flatnonzero(np.diff(ordered) > _GAP)
        if parts == 1 or not len(gaps):
            cells.append(members[:size])
            return -len(cells)
        at, node = gaps[np.abs(gaps + 1 - len(members) * (parts // 2) // parts).argmin()], len(cuts)
        # Off centre, so that the cut misses the points of a recording grid.
        cut = 0.5003 * ordered[at] + 0.4997 * ordered[at + 1]
        normals.append(normal)
        cuts.append(cut)
        children.append([])
        children[node] = [grow(members[along <= cut]), grow(members[along > cut])]
        return node

    grow(np.arange(len(rows)))
    table = np.array(children, np.int64).reshape(-1, 2)
    return Partition(np.reshape(normals, (len(cuts), rows.shape[1])), np.array(cuts), table), cells


def _long_axis(points: Floats, rng: np.random.Generator) -> Floats:
    probes = points[:: 1 + len(points) // _PROBES]
    probes = probes if np.not_equal(probes, probes[0]).any() else points
    probes = probes - probes.mean(axis=0)
    axis = probes @ (rng.normal(size=len(probes)) @ probes) @ probes
    return axis / (np.linalg.norm(axis) or 1.0)


@saved("label_cells")
@dataclass(frozen=True, eq=False)
class Cells:
    """A fit to the labels' indicators in each cell, from the rows in it."""

    partition: Partition
    # Cell after cell: its rows, the labels among them, and their (labels, rows) coefficients, flattened.
    rows: Floats
    labels: Ints
    coefficients: Floats
    starts: Ints  # (cells + 1, 3): where each cell begins in those three

    @classmethod
    def of(
        cls, kernel: Kernel, rows: Floats, y: Ints, size: int, held: int, rng: np.random.Generator
    ) -> "tuple[Cells, Floats]":
        """The fit, and what each of the last `held` rows is given by earlier rows alone."""
        cuts, members = partition(rows, size, rng)
        cost = size * size * (1 + 0.05 * rows.shape[1] + size / 300)
        fitted = map_each(lambda cell: _fit_cell(kernel, rows[cell], y[cell]), members, cost)
        placed, present, coefficients, from_earlier = zip(*fitted, strict=True)
        starts = np.cumsum([(0, 0, 0), *(list(map(len, cell[:3])) for cell in fitted)], axis=0)
        cells = cls(
            cuts, np.concatenate(placed), np.concatenate(present), np.concatenate(coefficients), starts
        )
        first = len(rows) - held
        fits, unseen = np.zeros((held, y.max() + 1)), np.ones(held, bool)
        for cell, labels, values in zip(members, present, from_earlier, strict=True):
            late = cell[cell >= first] - first
            fits[late[:, None], labels], unseen[late] = values[cell >= first], False
        fits[unseen] = cells.fits(kernel.shape, rows[first:][unseen], fits.shape[1])
        return cells, fits

    def fits(self, shape: Floats, new: Floats, classes: int) -> Floats:
        """(rows, classes). A row gets the same numbers in any batch."""
        cell, fits = self.partition.cells(new), np.zeros((len(new), classes))
        order = np.argsort(cell, kind="stable")
        cuts = np.union1d(np.flatnonzero(np.diff(cell[order])) + 1, np.arange(0, len(new), _QUERIES))
        runs = np.split(order, cuts)[1:]

        def fill(run: Ints) -> None:
            rows, labels, weights = map(slice, *self.starts[cell[run[0]] :][:2])
            k = similarities(new[run], self.rows[rows], shape, False)
            _combine(k, self.coefficients[weights], self.labels[labels], run, fits)

        pairs = len(new) * len(self.rows) / len(self.starts) / max(len(runs), 1)
        map_each(fill, runs, pairs * (2 + 0.2 * new.shape[1]))
        return fits


def _fit_cell(kernel: Kernel, rows: Floats, y: Ints) -> tuple[Floats, Ints, Floats, Floats]:
    """The rows, their labels and coefficients, and each row's fit from the rows before it alone."""
    present = np.unique(y)
    indicators = (y[:, None] == present).astype(float)
    coefficients, errors = solve(kernel, rows, indicators)
    return rows, present, coefficients.ravel(), indicators - errors


@kernel()
def _descend(normals: Floats, cuts: Floats, children: Ints, rows: Floats) -> Ints:
    cells = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        node = 0 if len(cuts) else -1
        while node >= 0:
            along = 0.0
            for f in range(rows.shape[1]):
                along += rows[i, f] * normals[node, f]
            node = children[node, int(along > cuts[node])]
        cells[i] = -1 - node
    return cells


@kernel(fastmath={"reassoc", "contract"})
def _combine(k: Floats, coefficients: Floats, labels: Ints, places: Ints, fits: Floats) -> None:
    """A matrix product whose sums, unlike BLAS's, do not depend on how many rows come together."""
    by_label = coefficients.reshape(len(labels), -1)
    for i in range(len(places)):
        for c in range(len(labels)):
            total = 0.0
            for j in range(by_label.shape[1]):
                total += k[i, j] * by_label[c, j]
            fits[places[i], labels[c]] = total
