"""The prediction set that users hold."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats
from confsets.core.inputs import Table, column_name, read_new
from confsets.core.progress import showing
from confsets.core.rank import p_values
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.geometry.field import Field, GeometryError, within
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.sets.ranking import Ranking
from confsets.sets.region import Region, volume_of


@saved("prediction_set")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionSet(Region):
    """Nested conformal sets, one for each level, from `kde_prediction_set` or `prediction_set`."""

    _ranking: Ranking
    # For each level, how many ranked rows must be at least as strange as a member.
    _ranks: tuple[int, ...]
    _confidence: Fraction | None
    _bounds: Floats | None
    _progress: bool | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, volume_error, components, n, n_ranked, method, valid."""
        ranking = self._ranking
        sizes = {"n": len(ranking.data.values), "n_ranked": ranking.n_ranked}
        return self._measures().assign(**sizes, method=ranking.method, valid=self._valid)

    @property
    def bandwidth(self) -> pd.Series | None:
        """The kernel's standard deviation for each column; None for a score without one.

        Under "likelihood" each candidate has its own, and this is that of the data alone.
        """
        bandwidth = getattr(self._ranking.fitted, "bandwidth", None)
        return (
            None
            if bandwidth is None
            else pd.Series(bandwidth, self._space.columns, name="bandwidth", copy=True)
        )

    @property
    def tuning(self) -> pd.DataFrame:
        """What was tried, and which was `chosen`; empty if nothing was tuned."""
        tuning = self._ranking.fitted.tuning
        return pd.DataFrame() if tuning is None else tuning.copy()

    @property
    def pilot(self) -> pd.DataFrame:
        """The rows that were learnt from, and so not ranked."""
        data, rows = self._space, np.sort(self._ranking.pilot)
        return pd.DataFrame(data.values[rows], index=data.index[rows], columns=data.columns)

    def pvalues(self, new: Any) -> pd.Series:
        """Each new point's p-value; 0 outside `bounds`.

        The set is where it exceeds alpha. A tolerance region reaches further than that.
        """
        asked = read_new(new, self._space)
        values = p_values(*self._counts(asked.values), self._ranking.n_ranked + 1)
        return pd.Series(values, index=asked.index, name="p_value")

    def __repr__(self) -> str:
        ranking, (n, d) = self._ranking, self._space.values.shape
        score = type(ranking.score).__name__
        lines = [
            f"Prediction set from {n:,} rows of {d} column{'s' * (d > 1)} ({ranking.n_ranked:,} ranked), "
            f"score {score if score.islower() else 'of your own'}, method {ranking.method}"
        ]
        if not self._valid:
            lines.append("This method has NO coverage guarantee.")
        for level in self.levels:
            promise = "covers at least" if self._valid else "aims at"
            samples = f" in {float(100 * self._confidence):.7g}% of samples" if self._confidence else ""
            coverage = f"{promise} {float(100 - 100 * level):.9g}%{samples}"
            lines.append(f"  alpha = {float(level):g} {coverage}: {self._describe(level)}")
        return "\n".join(lines)

    @property
    def _valid(self) -> bool:
        return self._ranking.method not in ("inner", "plugin")

    @property
    def _space(self) -> Table:
        return self._ranking.data

    def _counts(self, points: Floats) -> tuple[Any, Any]:
        with showing(self._progress):
            greater, equal = self._ranking.counts(points)
        possible = True if self._bounds is None else within(points, self._bounds)
        return greater * possible, equal * possible

    def _members(self, points: Floats, level: Fraction) -> Bools:
        return np.add(*self._counts(points)) > self._ranks[self.levels.index(level)]

    @cached_property
    def _shapes(self) -> dict[int, Shape]:
        return {}

    def _shape(self, level: Fraction) -> Shape:
        rank = self._ranks[self.levels.index(level)]
        if rank not in self._shapes:
            with showing(self._progress):
                shape = measure(self._field(rank), self._bounds, self._ranking.seed)
            if shape.unbounded and rank > 0:
                warn(
                    f"the set for alpha={float(level):g} is unbounded: {shape.unbounded}", UnboundedSetWarning
                )
            self._shapes[rank] = shape
        return self._shapes[rank]

    def _field(self, rank: int) -> Field:
        data = self._space
        if rank == 0:
            ones = np.ones(len(data.columns))
            return Field(
                lambda points: np.ones(len(points)), data.values, ones, everything="there are too few rows"
            )
        field = self._ranking.fitted.field(rank)
        if not field.everything and not field.scale.all():
            flat = column_name(data.columns, int(field.scale.argmin()), data.named)
            problem = f"{flat} has too little spread: members must match it exactly, so the set has no volume"
            if len(data.columns) > 1:
                raise GeometryError(f"{problem}; drop the column, or use kde with a fixed bandwidth")
            warn(problem)
        return field

    def _describe(self, level: Fraction) -> str:
        try:
            shape = self._shape(level)
            volume = volume_of(shape)
        except GeometryError as error:
            return str(error)
        if shape.intervals is not None and 0 < shape.components <= 4:
            return " and ".join(f"[{lower:.6g}, {upper:.6g}]" for lower, upper in shape.intervals)
        if shape.unbounded:
            return f"unbounded, since {shape.unbounded}"
        error_text = (
            f" +/- {volume * shape.relative_error:.2g}" if shape.sample and shape.relative_error else ""
        )
        return f"volume {volume:.4g}{error_text} in {shape.components} piece{'s' * (shape.components != 1)}"
