"""The prediction band that users hold."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import accepted, cutoff_rank, p_values
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import read_new
from confsets.core.memory import check_memory
from confsets.core.options import pick_level
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import promise
from confsets.regression.band_plan import BandPlan
from confsets.regression.pieces import Pieces
from confsets.regression.response import read_response
from confsets.regression.wording import column_labels

# A marginal band's summary is read at no more than this many rows.
_SUMMARY_ROWS = 1000


@saved("prediction_band")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionBand:
    """Nested conformal bands, one for each level, from `prediction_band`."""

    levels: tuple[Fraction, ...]
    _plan: BandPlan
    _progress: bool | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, length, components, cells, n, n_ranked, method.

        `length` is the band's mean total length at the data's x, and `components` its most pieces at any
        of them. A marginal band is read at up to 1,000 of the rows.
        """
        plan, x = self._plan, self._plan.x.values
        if plan.method == "marginal":
            x = x[:: math.ceil(len(x) / _SUMMARY_ROWS)]
        rows = []
        for level in self.levels:
            sizes, ends = self._pieces(x, level)
            rows.append((float(level), float(np.diff(ends / len(x)).sum()), int(sizes.max())))
        n = len(plan.x.values)
        return pd.DataFrame(rows, columns=["alpha", "length", "components"]).assign(
            cells=len(plan.residuals.sets), n=n, n_ranked=n - len(plan.pilot), method=plan.method
        )

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell: cell, its two edges in each covariate, n, n_ranked, bandwidth.

        A cell holds its upper edges but not its lower ones. The bandwidth is that of the scaled residuals.
        A marginal band has one cell.
        """
        plan, sets = self._plan, self._plan.residuals.sets
        names = column_labels(plan.x, "x")
        boxes = np.array(plan.residuals.cells.boxes(np.outer([-np.inf, np.inf], np.ones(len(names)))))
        edges = [f"{name}_{side}" for name in names for side in ("lower", "upper")]
        frame = pd.DataFrame(boxes.transpose(0, 2, 1).reshape(len(sets), -1), columns=edges)
        frame.insert(0, "cell", np.arange(len(sets)))
        return frame.assign(
            n=[len(rows) for rows in plan.residuals.cells.members(plan.x.values)],
            n_ranked=[own.n_ranked for own in sets],
            bandwidth=[own.bandwidth for own in sets],
        )

    @property
    def pilot(self) -> pd.DataFrame:
        """The rows that were learnt from, and so not ranked, with the response as the last column."""
        x, y, rows = self._plan.x, self._plan.y, np.sort(self._plan.pilot)
        columns = column_labels(x, "x") + column_labels(y, "y")
        return pd.DataFrame(np.hstack([x.values[rows], y.values[rows]]), index=x.index[rows], columns=columns)

    def predict(self, x_new: Any) -> pd.DataFrame:
        """The band at each new x: a row for each level, new row and piece, under `x_new`'s index.

        The columns are row (the position in `x_new`), alpha, component, lower and upper. Where a marginal
        band is empty, there is one row, with component -1 and missing ends. With one covariate and over
        4,000 distinct values, a marginal band's ends are interpolated to about 1e-3 of a bandwidth.
        """
        asked = read_new(x_new, self._plan.x, "x_new")
        frame = self._frame(asked.values)
        frame.index = asked.index.take(frame["row"].to_numpy())
        return frame

    def contains(self, x_new: Any, y_new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each new response is in the band, by the exact rule. `alpha` picks a level."""
        level = pick_level(self.levels, alpha)
        (greater, equal, total), index = self._counts(x_new, y_new)
        return pd.Series(accepted(greater, equal, total, level), index=index, name="contains")

    def pvalues(self, x_new: Any, y_new: Any) -> pd.Series:
        """Each new response's p-value. The band is where it exceeds alpha."""
        counts, index = self._counts(x_new, y_new)
        return pd.Series(p_values(*counts), index=index, name="p_value")

    def cell(self, x_new: Any) -> pd.Series:
        """The cell of each new x."""
        asked = read_new(x_new, self._plan.x, "x_new")
        return pd.Series(self._plan.residuals.cells.locate(asked.values), index=asked.index, name="cell")

    def plot(self, ax: Any = None, along: Any = None) -> Any:
        """Draw the bands over the data, and return the matplotlib axes.

        With several covariates, `along` names the one on the horizontal axis, or gives its position; the
        first by default. The others are held at their medians, and only the rows nearest to those are shown.
        """
        from confsets.plots.regression import plot_band
        from confsets.regression.section import section

        return plot_band(*section(self._plan, along, self._frame), ax=ax)

    def __repr__(self) -> str:
        plan, (n, d) = self._plan, self._plan.x.values.shape
        cells = len(plan.residuals.sets)
        where = f" in each of {cells} cells" if cells > 1 else ""
        lines = [
            f"Prediction band from {n:,} rows of {d} covariate{'s' * (d > 1)} "
            f"({n - len(plan.pilot):,} ranked), method {plan.method}"
        ]
        for level, row in zip(self.levels, self.summary.to_dict("records"), strict=True):
            pieces = f", up to {row['components']} pieces at one x" * (row["components"] > 1)
            size = f"mean length {row['length']:.4g}{pieces}" if row["length"] < np.inf else "unbounded"
            lines.append(f"  {promise(level)}{where}: {size}")
        return "\n".join(lines)

    def _counts(self, x_new: Any, y_new: Any) -> tuple[Ints, pd.Index]:
        plan, asked = self._plan, read_new(x_new, self._plan.x, "x_new")
        y = read_response(y_new, len(asked.values), "y_new", "x_new").values[:, 0]
        with showing(self._progress):
            return plan.counts(asked.values, y), asked.index

    def _pieces(self, x: Floats, level: Fraction) -> Pieces:
        with showing(self._progress):
            pieces, sets = self._plan.pieces(x, level), self._plan.residuals.sets
        if np.isinf(pieces.ends).any() and all(cutoff_rank(level, own.n_ranked) for own in sets):
            reason = "too many rows are so unlike all the others that no response is stranger"
            warn(f"the band for alpha={float(level):g} is unbounded: {reason}", UnboundedSetWarning)
        return pieces

    def _frame(self, x: Floats) -> pd.DataFrame:
        check_memory(10 * len(x) * len(self.levels), "the pieces for each level and new row")
        frames = []
        for level in self.levels:
            pieces = self._pieces(x, level)
            empty = pieces.sizes == 0
            if empty.any():
                pieces = Pieces(pieces.sizes + empty, np.insert(pieces.ends, pieces.starts[empty], np.nan, 0))
            row, (lower, upper) = pieces.owners, pieces.ends.T
            component = np.arange(len(row)) - (pieces.starts + empty)[row]
            columns = {"row": row, "alpha": float(level), "component": component}
            frames.append(pd.DataFrame(columns | {"lower": lower, "upper": upper}, copy=False))
        return pd.concat(frames, ignore_index=True)
