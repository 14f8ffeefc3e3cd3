"""A bandwidth for each cell: the one whose set on the pilot is shortest, with the cells tuned together."""

import numpy as np

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats
from confsets.geometry.tree import build_tree, gaussian_sums
from confsets.regression.robust import leaning, middle_of, spread_of
from confsets.scores.density.likelihood import scott

_MULTIPLES = 2 ** np.arange(1.5, -10, -0.5)
# One order statistic of a small pilot is noisy, so lengths are averaged over levels.
_LEVELS = np.linspace(0.05, 0.35, 7)
# The pilot rows read in all, and in each cell at the least.
_MOST_ROWS, _CELL_ROWS = 2000, 80
# A cell's own pilot and the mean over all cells count equally at this many rows.
_EQUAL_SAY = 80
# So that noise does not cut slivers, a further piece must shorten the set by this share.
_PIECE = 0.05
# In reference bandwidths: outliers are pulled in to here, so that cells can lie side by side on one line.
_FURTHEST = 100
_BEYOND = 2.0 ** np.arange(-1, 8)


def cell_bandwidths(pilots: list[Floats], sizes: list[int], floor: Floats) -> Floats:
    """From each cell's shuffled pilot residuals, for a density of its `sizes` rows. None is below `floor`."""
    spreads = np.array([_spread(pilot) for pilot in pilots])
    most = max(_MOST_ROWS // len(pilots), _CELL_ROWS)
    pilots = [np.sort(pilot[:most] * leaning(pilot)) for pilot in pilots]
    rulers = _Rulers(
        [
            (pilot - pilot[len(pilot) // 2]).clip(-_FURTHEST * unit, _FURTHEST * unit) / (unit or 1)
            for pilot, unit in zip(pilots, spreads * [scott(len(p), 1) for p in pilots], strict=True)
        ]
    )
    lengths: list[Floats] = []

    def mean_log_length(multiple: float) -> float:
        lengths.append(rulers.log_lengths(multiple))
        return float(lengths[-1].mean())

    references = spreads * [scott(size, 1) for size in sizes]
    useful = np.count_nonzero((_MULTIPLES[:, None] * references > floor).any(axis=1)) + 1
    smallest("multiple", _MULTIPLES[:useful].tolist(), mean_log_length, patience=4)
    logs, say = np.array(lengths), np.array([len(pilot) / (len(pilot) + _EQUAL_SAY) for pilot in pilots])
    blend = say * logs + (1 - say) * logs.mean(axis=1, keepdims=True)
    return np.maximum(_MULTIPLES[blend.round(9).argmin(axis=0)] * references, floor)


def _spread(values: Floats) -> float:
    """A normal sample's standard deviation, read where a 90% set ends: past any spike, short of outliers."""
    reach = np.quantile(np.abs(values - middle_of(values)), 0.9, method="lower")
    return float(reach / 1.645 or spread_of(values))


class _Rulers:
    """The cells' ascending rows, far apart on one line, with marks at which to read their densities."""

    def __init__(self, cells: list[Floats]) -> None:
        cells = [rows + 20 * _FURTHEST * at for at, rows in enumerate(cells)]
        marks = [
            np.sort(
                np.concatenate([rows, rows[:-1] / 2 + rows[1:] / 2, rows[0] - _BEYOND, rows[-1] + _BEYOND])
            )
            for rows in cells
        ]
        self._rows, self._marks = np.concatenate(cells)[:, None], np.concatenate(marks)[:, None]
        self._tree = build_tree(self._rows, np.ones(1))
        sizes, counts = (np.array([len(part) for part in parts]) for parts in (cells, marks))
        self._row_cell, self._mark_cell = (np.arange(len(cells)).repeat(each) for each in (sizes, counts))
        self._row_marks = self._marks[:, 0].searchsorted(self._rows[:, 0])
        self._ranks = np.cumsum(sizes) - tuning_ranks(_LEVELS[:, None], sizes)
        self._widths = np.diff(self._marks[:, 0]) * (np.diff(self._mark_cell) == 0)

    def log_lengths(self, bandwidth: float) -> Floats:
        """For each cell, the log of its sets' mean length, with a charge for each piece."""
        sums = gaussian_sums(self._tree, self._marks, np.array([1 / bandwidth]))[0]
        # On this scale a density falls away from its rows in nearly straight lines.
        heights, own = np.sqrt(np.log(len(self._rows)) + 1 - sums.T)
        own = own[self._row_marks]
        cuts = own[np.lexsort((own, self._row_cell))][self._ranks][:, self._mark_cell[1:]]
        rise, foot = np.abs(np.diff(heights)) + 1e-9, np.minimum(heights[:-1], heights[1:])
        held = ((cuts - foot) / rise).clip(0, 1)
        lengths = np.bincount(self._mark_cell[1:], held.mean(axis=0) * self._widths)
        ends = np.bincount(self._mark_cell[1:], ((held > 0) & (held < 1)).mean(axis=0))
        return np.log(lengths + 1e-6) + _PIECE * ends / 2
