"""Full conformal ranks under a density that is fitted anew to each augmented sample.

There is no pilot and no seed. The candidate joins the rows, the sample is sorted (`samples.py`), its columns
are warped (`views.py`), mixtures are fitted (`mixtures.py`) and averaged (`density.py`), and every row is
scored by minus its log density with itself taken out. Each step is a function of the sorted sample alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confsets.conformal.rank import count_augmented
from confsets.conformal.scales import Standard
from confsets.conformal.split import sorting_order
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.density.adaptive.level_set import field_of_flat_columns
from confsets.density.adaptive.scores import mismatch_cost, score_offset
from confsets.density.adaptive.summary import describe_mixtures, tuning_frame
from confsets.density.adaptive.unsplit import frozen, whereabouts
from confsets.density.adaptive.unsplit.density import SampleDensity, fit_density
from confsets.density.adaptive.unsplit.margins import log_margins
from confsets.density.adaptive.unsplit.samples import insert_candidates
from confsets.geometry.field import Field
from confsets.geometry.opaque import Refitted

# A smaller bend is not worth a mention in print.
_VISIBLE_BEND = 0.3
# In nanoseconds. Threads that fit shorter batches mostly wait for one another to release the GIL.
_BATCH_DURATION = 2e7


@saved("unsplit_fit")
@dataclass(frozen=True, eq=False)
class UnsplitFit:
    """Nothing is learnt beforehand."""

    bounds: Floats | None = None

    def within(self, bounds: Floats) -> "UnsplitFit":
        """With the density corrected at the edges of a known support."""
        return replace(self, bounds=bounds if np.isfinite(bounds).any() else None)

    def ranker(self, rows: Floats, n_pilot: int) -> "UnsplitRanker":
        return UnsplitRanker(rows=rows, bounds=self.bounds)


@dataclass(frozen=True, eq=False)
class UnsplitRanker:
    rows: Floats
    bounds: Floats | None

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self._refitted.counts(new)

    def augmented_scores(self, new: Floats) -> Floats:
        """A row for each candidate: the data's scores in its augmented sample, and then its own."""
        table = np.empty((len(new), len(self.rows) + 1))

        def fill(start: int, stop: int) -> None:
            candidates = slice(start * self._batch, stop * self._batch)
            block = table[candidates]
            for which, density, order in self._fits(new[candidates]):
                block[which] = np.take_along_axis(_scores(density), order, axis=0).T[: len(block[which])]

        map_blocks(fill, math.ceil(len(new) / self._batch), self._batch * self._cost)
        return table

    def margin_counts(self, new: Floats) -> tuple[Ints, Ints]:
        """(greater, equal), each (2, column, candidate): by that column alone, and by all the others."""
        d = self.rows.shape[1]
        counts = np.empty((2, 2, d, len(new)), np.int64)
        for which, density, order in self._fits(new):
            samples = density.samples
            mismatches = np.array(
                [samples.mismatches, samples.mismatches.sum(axis=1, keepdims=True) - samples.mismatches]
            )
            scores = score_offset(d) - log_margins(density) + mismatch_cost(len(order), d) * mismatches
            scores = np.take_along_axis(scores, order[None, :, None], axis=1)
            table = np.moveaxis(scores, 1, -1)[:, :, : len(new[which])]
            counts[..., which] = count_augmented(table, table[..., -1])
        return counts[0], counts[1]

    def field(self, rank: int) -> Field:
        margin = self._refitted.field(rank).margin
        if not self._standard.unit.all():
            return field_of_flat_columns(margin, self._sorted_rows, self._standard)
        detail = frozen.OUTLINE_DETAIL if self.rows.shape[1] <= 2 else frozen.VOLUME_DETAIL
        log_level = np.sort(self._alone.log_densities[:, 0])[rank - 1]
        field = Field(margin=margin, seeds=self._sorted_rows, scale=self.bandwidth / 2, detail=detail)
        return whereabouts.level_set(self._alone, self._standard, log_level).charted(field)

    def heights(self, points: Floats) -> Floats:
        """On the line, the density of the data at each point."""
        heights = np.empty(len(points))
        for which, density, order in self._fits(points):
            own = np.exp(np.take_along_axis(density.log_densities, order[-1:], axis=0)[0])
            unit = density.samples.unit[0]
            heights[which] = (own / np.where(unit > 0, unit, np.inf))[: len(heights[which])]
        return heights

    @cached_property
    def bandwidth(self) -> Floats:
        """The parts' standard deviations, as a geometric mean over their weights."""
        warp = whereabouts.warp_of(self._alone)
        logs = np.zeros(self.rows.shape[1])
        for mixture, share in zip(self._alone.mixtures, self._alone.shares[:, 0], strict=True):
            variances = mixture.scatters[..., 0].diagonal(axis1=1, axis2=2) / mixture.laws.factors[:, :1]
            stretches = 1 if mixture.view.parameters is None else warp.stretch(mixture.means[..., 0].T).T
            masses = mixture.memberships[..., 0].mean(axis=1)
            logs += share * masses @ np.log(np.sqrt(variances.clip(frozen.LEAST_VARIANCE)) * stretches)
        return self._standard.unit * np.exp(logs)

    @property
    def tuning(self) -> pd.DataFrame:
        mixtures = self._alone.mixtures
        return tuning_frame(
            sizes=np.array([mixture.size for mixture in mixtures]),
            warped=np.array([mixture.view.parameters is not None for mixture in mixtures])
            & (self._bent_columns > 0),
            shares=self._alone.shares[:, 0],
        )

    @property
    def description(self) -> str:
        model = describe_mixtures(self.tuning, "Student", self._bent_columns)
        return f"{model}, refitted to all {len(self.rows):,} rows with each candidate"

    @property
    def _bent_columns(self) -> int:
        bends = self._alone.warped.bends
        return int(((np.abs(bends[:, 0]) > _VISIBLE_BEND) & (self._standard.unit > 0)).sum())

    @cached_property
    def _places(self) -> Ints:
        """Of each row among the sorted ones."""
        return sorting_order(self.rows).argsort()

    @cached_property
    def _sorted_rows(self) -> Floats:
        return self.rows[sorting_order(self.rows)]

    @cached_property
    def _alone(self) -> SampleDensity:
        """The fit to the data with no candidate, which only describes and locates the set."""
        return fit_density(self._sorted_rows[:, :, None].repeat(lanes.WIDTH, axis=2), self.bounds)

    @cached_property
    def _standard(self) -> Standard:
        return Standard(origin=self._alone.samples.origin[:, 0], unit=self._alone.samples.unit[:, 0])

    @property
    def _refitted(self) -> Refitted:
        return Refitted(self.augmented_scores, self.rows)

    @property
    def _cost(self) -> float:
        """Roughly the nanoseconds of one candidate's fit."""
        n, d = self.rows.shape
        return 5e4 + n * (800 + 20 * d * d)

    @property
    def _batch(self) -> int:
        """How many candidates are fitted at once."""
        return _in_whole_lanes(_BATCH_DURATION / self._cost)

    def _fits(self, new: Floats) -> Iterator[tuple[slice, SampleDensity, Ints]]:
        """For each batch of candidates: which they are, their densities, and the (row, sample) places in
        the sorted samples of the data's rows and lastly of the candidate. The last batch is padded."""
        for start in range(0, len(new), self._batch):
            width = min(self._batch, _in_whole_lanes(len(new) - start))
            which = slice(start, start + width)
            candidates = new[np.arange(which.start, which.stop).clip(max=len(new) - 1)]
            cells, inserted = insert_candidates(self._sorted_rows, candidates)
            moved = self._places[:, None] + (self._places[:, None] >= inserted)
            yield which, fit_density(cells, self.bounds), np.vstack([moved, inserted])


def _in_whole_lanes(count: float) -> int:
    return math.ceil(count / lanes.WIDTH) * lanes.WIDTH


def _scores(density: SampleDensity) -> Floats:
    """(row, sample) scores, larger for stranger."""
    n, d = density.samples.values.shape[:2]
    return (
        score_offset(d) - density.log_densities + mismatch_cost(n, d) * density.samples.mismatches.sum(axis=1)
    )
