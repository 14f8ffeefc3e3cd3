"""Boxes that tile the covariates' whole space, with about equally many pilot rows in each."""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.robust import leaning


@dataclass(frozen=True, eq=False)
class Cells:
    """One cell, or a cut with the cells on either side. A value on the edge goes below."""

    axis: int = 0
    edge: float = np.inf
    sides: "tuple[Cells, Cells] | None" = None

    def members(self, x: Floats, rows: Ints | None = None) -> list[Ints]:
        """For each cell, the ascending positions of the rows in it."""
        rows = np.arange(len(x)) if rows is None else rows
        if self.sides is None:
            return [rows]
        below = x[:, self.axis].take(rows) <= self.edge
        return self.sides[0].members(x, rows.compress(below)) + self.sides[1].members(
            x, rows.compress(~below)
        )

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
        below, above = box.copy(), box.copy()
        below[1, self.axis] = above[0, self.axis] = self.edge
        return self.sides[0].boxes(below) + self.sides[1].boxes(above)


def cut_cells(x: Floats, residuals: Floats, count: int, fewest: int) -> Cells:
    """At most `count` cells with at least `fewest` of these pilot rows each; tied values stay together.

    Each cut goes along the covariate that best separates the residuals' distributions.
    """
    count = min(count, len(x) // fewest)
    if count < 2:
        return Cells()
    edges = [_edge(column, count // 2 / count, fewest) for column in x.T]
    cuts = [(axis, edge, x[:, axis] <= edge) for axis, edge in enumerate(edges) if edge is not None]
    if not cuts:
        return Cells()
    if len(cuts) > 1:
        order = (residuals * leaning(residuals)).argsort(kind="stable")
        cuts.sort(key=lambda cut: -_separation(cut[2][order]))
    axis, edge, below = cuts[0]
    with_first = int(np.clip(round(count * (below == below[0]).mean()), 1, count - 1))
    lower = with_first if below[0] else count - with_first
    sides = (
        cut_cells(x[below], residuals[below], lower, fewest),
        cut_cells(x[~below], residuals[~below], count - lower, fewest),
    )
    return Cells(axis, edge, sides)


def _edge(column: Floats, share: float, fewest: int) -> float | None:
    """A value between two distinct ones, with as near as can be to this share of the rows on one side."""
    sign, m = leaning(column), len(column)
    ordered = np.sort(sign * column)
    sizes = np.flatnonzero(ordered[:-1] < ordered[1:]) + 1
    sizes = sizes[(sizes >= fewest) & (m - sizes >= fewest)]
    if len(sizes) == 0:
        return None
    size = sizes[np.abs(sizes - share * m).argmin()]
    pair = sign * ordered[size - 1 : size + 1]
    # Off centre, so that it is no value of a recording grid, whose side round-off would then decide.
    edge = pair[0] * 0.5003 + pair[1] * 0.4997
    return float(edge if pair.min() <= edge < pair.max() else pair.min())


def _separation(below: np.ndarray) -> float:
    """The two-sample Anderson-Darling statistic, from each row's side in the order of the residuals."""
    m, share = len(below), below.mean()
    seen = np.arange(1, m)
    excess = np.cumsum(below)[:-1] - share * seen
    return round(float((excess**2 / (seen * (m - seen))).sum() / (share * (1 - share))), 9)
