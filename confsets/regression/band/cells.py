"""The cells of a local band: boxes that tile the covariates' space, and a bandwidth for each.

The boxes hold about equally many pilot rows. Each bandwidth is the one whose set on the pilot is shortest,
with the cells tuned together.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import cut_between, middle_of, orientation, spread_of
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.density.likelihood import scott
from confsets.geometry.kernel_sums import gaussian_sums
from confsets.geometry.tree import build_tree

# Version 1's bands are refitted with these two, so they are never to be tuned.
# In reference bandwidths: outliers are pulled in to here, so that cells can lie side by side on one line.
_FURTHEST = 100
# In reference bandwidths: where a density is read past a cell's outermost rows.
_BEYOND = 2.0 ** np.arange(-1, 8)


@dataclass(frozen=True, kw_only=True)
class CellSettings:
    """How the cells' bandwidths are tuned. An opened result reads none of these."""

    # The multiples of Scott's rule that are tried, from the widest, and how many in a row may bring no gain.
    multiples: tuple[float, ...]
    patience: int
    # One order statistic of a small pilot is noisy, so lengths are averaged over these levels.
    alphas: tuple[float, ...]
    # The pilot rows read in all, and in each cell at the least.
    most_rows: int
    rows_a_cell: int
    # A cell's own pilot and the mean over all cells count equally at this many rows.
    equal_weight: int
    # So that noise does not cut slivers, a further piece must shorten the set by this share.
    piece_charge: float


# Tuned by the length of bands on the laws in validation/bands.py. The narrowest multiples are for spikes.
SETTINGS = CellSettings(
    multiples=tuple(2 ** np.arange(1.5, -10, -0.5)),
    patience=4,
    alphas=tuple(np.linspace(0.05, 0.35, 7)),
    most_rows=2000,
    rows_a_cell=80,
    equal_weight=80,
    piece_charge=0.05,
)


@saved("cells")
@dataclass(frozen=True, eq=False)
class CellTree:
    """One cell, or a cut with the cells on either side. A value on the edge goes below."""

    axis: int = 0
    edge: float = np.inf
    sides: "tuple[CellTree, CellTree] | None" = None

    def members(self, x: Floats, rows: Ints | None = None) -> list[Ints]:
        """For each cell, the ascending positions of the rows in it."""
        rows = np.arange(len(x)) if rows is None else rows
        if self.sides is None:
            return [rows]
        below = x[:, self.axis].take(rows) <= self.edge
        lower, upper = self.sides
        return lower.members(x, rows.compress(below)) + upper.members(x, rows.compress(~below))

    def locate(self, x: Floats) -> Ints:
        """The number of each row's cell."""
        numbers = np.empty(len(x), np.int64)
        for number, rows in enumerate(self.members(x)):
            numbers[rows] = number
        return numbers

    def boxes(self, box: Floats) -> list[Floats]:
        """For each cell, its (2, d) corners within `box`."""
        if self.sides is None:
            return [box]
        below = box.copy()
        below[1, self.axis] = self.edge
        above = box.copy()
        above[0, self.axis] = self.edge
        return self.sides[0].boxes(below) + self.sides[1].boxes(above)


def cut_cells(x: Floats, residuals: Floats, count: int, fewest: int) -> CellTree:
    """At most `count` cells with at least `fewest` of these pilot rows each; tied values stay together.

    Each cut goes along the covariate that best separates the residuals' distributions.
    """
    count = min(count, len(x) // fewest)
    if count < 2:
        return CellTree()
    edges = [_edge(column, count // 2 / count, fewest) for column in x.T]
    cuts = [(axis, edge, x[:, axis] <= edge) for axis, edge in enumerate(edges) if edge is not None]
    if not cuts:
        return CellTree()
    if len(cuts) > 1:
        order = (residuals * orientation(residuals)).argsort(kind="stable")
        cuts.sort(key=lambda cut: -_separation(cut[2][order]))
    axis, edge, below = cuts[0]
    # Rounded on the first row's side, so that the cells do not depend on which way the axis runs.
    n_with_first_row = int(np.clip(round(count * (below == below[0]).mean()), 1, count - 1))
    lower = n_with_first_row if below[0] else count - n_with_first_row
    sides = (
        cut_cells(x[below], residuals[below], lower, fewest),
        cut_cells(x[~below], residuals[~below], count - lower, fewest),
    )
    return CellTree(axis=axis, edge=edge, sides=sides)


def _edge(column: Floats, share: float, fewest: int) -> float | None:
    """A value between two distinct ones, with as near as can be to this share of the rows on one side."""
    m = len(column)
    sign = orientation(column)
    ordered = np.sort(sign * column)
    sizes = np.flatnonzero(ordered[:-1] < ordered[1:]) + 1
    sizes = sizes[(sizes >= fewest) & (m - sizes >= fewest)]
    if len(sizes) == 0:
        return None
    size = sizes[np.abs(sizes - share * m).argmin()]
    pair = sign * ordered[size - 1 : size + 1]
    edge = cut_between(*pair)
    return float(edge if pair.min() <= edge < pair.max() else pair.min())


def _separation(below: np.ndarray) -> float:
    """The two-sample Anderson-Darling statistic, from each row's side in the order of the residuals."""
    m = len(below)
    share = below.mean()
    seen = np.arange(1, m)
    excess = np.cumsum(below)[:-1] - share * seen
    return round(float((excess**2 / (seen * (m - seen))).sum() / (share * (1 - share))), 9)


def cell_bandwidths(pilots: list[Floats], sizes: list[int], floor: Floats, settings: CellSettings) -> Floats:
    """From each cell's shuffled pilot residuals, for a density of its `sizes` rows. None is below `floor`."""
    spreads = np.array([_spread(pilot) for pilot in pilots])
    most = max(settings.most_rows // len(pilots), settings.rows_a_cell)
    standardised = []
    for pilot, spread in zip(pilots, spreads, strict=True):
        ordered = np.sort(pilot[:most] * orientation(pilot))
        unit = spread * scott(len(ordered), 1)
        centred = ordered - ordered[len(ordered) // 2]
        standardised.append(centred.clip(-_FURTHEST * unit, _FURTHEST * unit) / (unit or 1))
    densities = _CellDensities(standardised, settings)
    log_lengths: list[Floats] = []

    def mean_log_length(multiple: float) -> float:
        log_lengths.append(densities.log_lengths(multiple))
        return float(log_lengths[-1].mean())

    multiples = np.array(settings.multiples)
    references = spreads * [scott(size, 1) for size in sizes]
    useful = np.count_nonzero((multiples[:, None] * references > floor).any(axis=1)) + 1
    smallest("multiple", multiples[:useful].tolist(), mean_log_length, patience=settings.patience)

    tried = np.array(log_lengths)  # (multiples, cells)
    cell_weight = np.array([len(rows) / (len(rows) + settings.equal_weight) for rows in standardised])
    pooled = cell_weight * tried + (1 - cell_weight) * tried.mean(axis=1, keepdims=True)
    return np.maximum(multiples[pooled.round(9).argmin(axis=0)] * references, floor)


def _spread(values: Floats) -> float:
    """A normal sample's standard deviation, read where a 90% set ends: past any spike, short of outliers."""
    reach = np.quantile(np.abs(values - middle_of(values)), 0.9, method="lower")
    return float(reach / 1.645 or spread_of(values))


class _CellDensities:
    """Every cell's kernel density from one sum: the cells' rows are laid far apart on one line.

    Each density is read at marks: the rows, the midpoints between them, and a few points beyond.
    """

    def __init__(self, cells: list[Floats], settings: CellSettings) -> None:
        self._piece_charge = settings.piece_charge
        cells = [rows + 20 * _FURTHEST * at for at, rows in enumerate(cells)]
        marks = [
            np.sort(
                np.concatenate([rows, rows[:-1] / 2 + rows[1:] / 2, rows[0] - _BEYOND, rows[-1] + _BEYOND])
            )
            for rows in cells
        ]
        self._rows = np.concatenate(cells)[:, None]
        self._marks = np.concatenate(marks)[:, None]
        self._tree = build_tree(self._rows, np.ones(1))
        sizes = np.array([len(rows) for rows in cells])
        self._row_cell = np.arange(len(cells)).repeat(sizes)
        self._mark_cell = np.arange(len(cells)).repeat([len(cell_marks) for cell_marks in marks])
        self._row_marks = self._marks[:, 0].searchsorted(self._rows[:, 0])
        self._ranks = np.cumsum(sizes) - tuning_ranks(np.array(settings.alphas)[:, None], sizes)
        self._widths = np.diff(self._marks[:, 0]) * (np.diff(self._mark_cell) == 0)

    def log_lengths(self, bandwidth: float) -> Floats:
        """For each cell, the log of its sets' mean length, with a charge for each piece."""
        sums = gaussian_sums(self._tree, self._marks, np.array([1 / bandwidth]))[0]
        # On this scale a density falls away from its rows in nearly straight lines.
        depths, left_out = np.sqrt(np.log(len(self._rows)) + 1 - sums.T)
        scores = left_out[self._row_marks]
        # (levels, gaps between marks)
        thresholds = scores[np.lexsort((scores, self._row_cell))][self._ranks][:, self._mark_cell[1:]]
        rise = np.abs(np.diff(depths)) + 1e-9
        foot = np.minimum(depths[:-1], depths[1:])
        share_inside = ((thresholds - foot) / rise).clip(0, 1)
        lengths = np.bincount(self._mark_cell[1:], share_inside.mean(axis=0) * self._widths)
        ends = np.bincount(self._mark_cell[1:], ((share_inside > 0) & (share_inside < 1)).mean(axis=0))
        return np.log(lengths + 1e-6) + self._piece_charge * ends / 2
