"""The adaptive density as a score, in the data's units: its fit to the pilot, its ranks and its sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confsets.conformal.keys import cells_of, row_keys
from confsets.conformal.scales import Standard, rounding_steps
from confsets.conformal.split import REFIT_LIMIT, SMALLEST_PILOT, whole_ranks
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import fill_by_chunk
from confsets.density.adaptive import frozen
from confsets.density.adaptive.augmented import Augmented
from confsets.density.adaptive.ensemble import Ensemble
from confsets.density.adaptive.level_set import LevelSet, field_of_flat_columns
from confsets.density.adaptive.mixtures import fit_mixtures
from confsets.density.adaptive.scores import mismatch_cost, score_offset
from confsets.density.adaptive.summary import describe_mixtures, tuning_frame
from confsets.density.adaptive.wild import wild_cells, with_guards
from confsets.geometry.field import Field
from confsets.geometry.opaque import Refitted, score_margin

# The constants of this file were tuned on the laws of `validation/set_sizes.py`. No opened result reads them.
# A part costs the square of this for each row, and its factorisation the cube.
MOST_COLUMNS = 200
# A mixture with a smaller share changes a fixed density too little to be worth evaluating, unless it is
# one of the plain Gaussians that hold up the far tails.
_LEAST_SHARE = 0.01
# The part of a fixed density's rows that shapes the mixtures, and the most that then choose their shares,
# for each of up to three columns.
_SHAPING = 0.7
_MOST_STACKED = 1000
# The more rows choose the shares, the further their EM may go before it fits noise: a step for every 15.
_ROWS_A_STEP = 15
_MOST_STEPS = 100


def wanted_pilot(n: int, d: int) -> int:
    """Half the rows at first, and then four in five of the rest, until more would gain next to nothing."""
    size = whole_ranks(n, max(n / 2, 0.8 * n - 120))
    return min(size if size >= SMALLEST_PILOT else size + 10, _enough_rows(n, d))


def _enough_rows(n: int, d: int) -> int:
    """A parameter fitted to m rows adds about 1 / 2m to the log volume: this keeps five parts under 0.5%.

    A tenth of a larger table costs little beside ranking the rest.
    """
    return min(max(250 * (d + 1) * (d + 2), 5000, n // 10), 50_000)


def _searched_rows(n_pilot: int, d: int) -> int:
    """The most that mixtures are sought on. Later rows only refine them, by a far cheaper step of EM.

    A quarter of a large pilot shows finer structure: a line has little, and many columns make it slow.
    """
    return max(min(700 * d, 1500), 30 * d, min(n_pilot // 4, 4500) if 1 < d <= 10 else 0)


def _is_refitted(n_pilot: int, n: int, d: int) -> bool:
    """Whether the ranked rows are worth absorbing. Past this pilot they gain under 2% in volume."""
    return n_pilot < n <= REFIT_LIMIT and n_pilot <= max(min(150 * d, 600), 3 * d * d)


@saved("adaptive_fit")
@dataclass(frozen=True, eq=False)
class AdaptiveFit:
    standard: Standard
    ensemble: Ensemble | None  # None if every column is constant
    n_fitted: int
    # For a fixed density, each mixture tried and its share. None if each augmented sample chooses them.
    tuning: pd.DataFrame | None

    def within(self, bounds: Floats) -> "AdaptiveFit":
        """With the density corrected at the edges of a known support."""
        if self.ensemble is None:
            return self
        varied = bounds[:, self.standard.unit > 0]
        edges = np.where(np.isfinite(varied), self.standard.varied(bounds), varied)
        return replace(self, ensemble=self.ensemble.within(edges))

    def offsets(self, points: Floats) -> Floats:
        """Each point's score is this, less the log density of the columns that vary."""
        d = points.shape[1]
        flat = self.standard.unit == 0
        if not flat.any():
            return np.full(len(points), score_offset(d))
        gaps = np.abs(points[:, flat] / 2 - self.standard.origin[flat] / 2)
        if d == 1:  # any unit gives the same ranks
            return np.where(
                gaps[:, 0] > 0, frozen.LONE_MISMATCH + np.log(gaps[:, 0].clip(5e-324)), score_offset(0)
            )
        return score_offset(d) + (gaps > 0).sum(axis=1) * mismatch_cost(self.n_fitted, d)

    def scorer(self, rows: Floats) -> "AdaptiveDensity":
        return AdaptiveDensity(self, rows)

    def ranker(self, rows: Floats, n_pilot: int) -> "AdaptiveRanker | None":
        refitted = self.ensemble is not None and self.tuning is None
        return AdaptiveRanker(self, rows, n_pilot) if refitted else None


def fit_adaptive(pilot: Floats, n: int, seed: int) -> AdaptiveFit:
    """For use with n rows in all: the pilot's own number asks for a fixed density."""
    d = pilot.shape[1]
    is_fixed = not _is_refitted(len(pilot), n, d)
    # All that is random here follows the pilot's own content, so a row more or less moves no other row.
    keys = row_keys(cells_of(pilot), seed)
    order = keys.argsort()[: _enough_rows(n, d)]
    rows = pilot[order]
    n_shaping = max(int(_SHAPING * len(rows)), 1) if is_fixed else len(rows)
    n_shaping = min(n_shaping, _searched_rows(len(rows), d))
    shaping = rows[:n_shaping]
    wild = wild_cells(shaping)
    is_wild = wild.any(axis=1)
    standard = Standard.of(shaping[~is_wild])
    if not standard.unit.any():
        return AdaptiveFit(standard=standard, ensemble=None, n_fitted=len(rows), tuning=None)

    columns = _columns(standard, shaping[~is_wild])
    jitter = _jitter(keys[order[:n_shaping]][~is_wild], len(columns))
    ensemble = fit_mixtures(columns, rounding_steps(columns.T)[:, None], jitter)
    ensemble = with_guards(ensemble, standard.varied(shaping[is_wild]), wild[is_wild][:, standard.unit > 0])
    rest = _columns(standard, rows[n_shaping:])
    tuning = None
    if is_fixed:
        ensemble = _stacked(ensemble, rest[:, : _MOST_STACKED * min(d, 3)])
        tuning = _tuning(ensemble)
        ensemble = _worthwhile(ensemble)
    # In batches that double, so that each is assigned by better parts than the last.
    for batch in np.split(rest, n_shaping * (2 ** np.arange(1, 7) - 1), axis=1):
        ensemble = ensemble.absorb(batch)
    return AdaptiveFit(standard=standard, ensemble=ensemble, n_fitted=len(rows), tuning=tuning)


def _jitter(keys: np.ndarray, d: int) -> Floats:
    """(column, row) numbers, uniform on (-1/2, 1/2): each row's key times odd numbers, modulo 2^64."""
    multipliers = np.random.default_rng(0).integers(2**63, size=(d, 1), dtype=np.uint64) * 2 + 1
    return keys.astype(np.uint64) * multipliers / 2.0**64 - 0.5


def _stacked(ensemble: Ensemble, columns: Floats) -> Ensemble:
    """With the shares that these further rows choose."""
    steps = min(max(columns.shape[1] // _ROWS_A_STEP, frozen.STACKING_STEPS), _MOST_STEPS)
    return replace(ensemble, shares=_alone(ensemble, columns, steps)[1])


def _worthwhile(ensemble: Ensemble) -> Ensemble:
    lone_and_plain = (np.bincount(ensemble.mixture_of) == 1) & (ensemble.warp_of == 0)
    return ensemble.keep((lone_and_plain | (ensemble.shares >= _LEAST_SHARE))[ensemble.mixture_of])


def _columns(standard: Standard, points: Floats) -> Floats:
    return np.ascontiguousarray(standard.varied(points).T)


def _alone(pilot: Ensemble, columns: Floats, steps: int = frozen.STACKING_STEPS) -> tuple[Floats, Floats]:
    """The held-out log densities of these rows, and the mixtures' shares, with no candidate among them."""
    logs, shares = Augmented(pilot, columns[:, :-1].copy(), steps).refit(columns[:, -1:].copy())
    return logs[0], shares[0]


def _tuning(ensemble: Ensemble) -> pd.DataFrame:
    warped = np.array([warp.bent.any() for warp in ensemble.warps])[ensemble.warp_of]
    return tuning_frame(sizes=np.bincount(ensemble.mixture_of), warped=warped, shares=ensemble.shares)


@dataclass(frozen=True, eq=False)
class AdaptiveDensity:
    """The density as one fixed function."""

    fit: AdaptiveFit
    rows: Floats  # that it was fitted to

    @property
    def tuning(self) -> pd.DataFrame | None:
        return self.fit.tuning

    @property
    def bandwidth(self) -> Floats:
        """The parts' standard deviations, as a geometric mean over their weights."""
        unit = self.fit.standard.unit
        fit = self.fit.ensemble
        widths = unit.copy()
        if fit is not None:
            widths[unit > 0] *= np.exp(fit.weights @ np.log(fit.deviations * fit.stretches))
        return widths

    @property
    def description(self) -> str:
        fit = self.fit.ensemble
        if fit is None:
            return f"the one value in {self.fit.n_fitted:,} rows"
        model = describe_mixtures(_tuning(fit), "Gaussian", int(fit.warps[-1].bent.sum()))
        return f"{model}, fitted to {self.fit.n_fitted:,} rows"

    def _log_density(self, points: Floats) -> Floats:
        fit = self.fit.ensemble
        logs = np.zeros(len(points))
        if fit is None:
            return logs

        def of_chunk(chunk: slice) -> Floats:
            return fit.log_density(_columns(self.fit.standard, points[chunk]))

        parts, d = fit.means.shape
        return fill_by_chunk(logs, of_chunk, fit.chunk, cost=parts * (2 + d * d / 8) + 20 * d)

    def scores(self, points: Floats) -> Floats:
        return self.fit.offsets(points) - self._log_density(points)

    def own_scores(self) -> Floats:
        """No row has a part to itself, so none needs leaving out."""
        return self.scores(self.rows)

    def heights(self, points: Floats) -> Floats:
        return np.exp(self._log_density(points)) / self.fit.standard.unit[0]

    def field(self, threshold: float) -> Field:
        return self.around(
            lambda points: score_margin(threshold, self.scores(points)), threshold, frozen.FIXED_DETAIL
        )

    def around(self, margin: Callable[[Floats], Floats], threshold: float, detail: int) -> Field:
        """The field of a margin whose set is much like that of the scores up to `threshold`."""
        standard = self.fit.standard
        if self.fit.ensemble is None or not standard.unit.all():
            return field_of_flat_columns(margin, self.rows, standard)
        field = Field(margin=margin, seeds=self.rows, scale=self.bandwidth / 2, detail=detail)
        log_level = score_offset(len(standard.unit)) - threshold
        return LevelSet.at_level(self.fit.ensemble, standard, log_level).charted(field)


@dataclass(frozen=True, eq=False)
class AdaptiveRanker:
    """Full conformal ranks: the pilot's mixtures absorb the ranked rows and each candidate in turn."""

    fit: AdaptiveFit
    rows: Floats
    n_pilot: int

    @cached_property
    def _augmented(self) -> Augmented:
        assert self.fit.ensemble
        return Augmented(self.fit.ensemble, _columns(self.fit.standard, self.rows[self.n_pilot :]))

    @cached_property
    def _data_alone(self) -> tuple[AdaptiveDensity, Floats]:
        """The density with no candidate, and the ranked rows' ascending scores."""
        logs, shares = _alone(self._augmented.pilot, self._augmented.columns)
        ensemble = replace(self._augmented.absorbed, shares=shares)
        fit = AdaptiveFit(standard=self.fit.standard, ensemble=ensemble, n_fitted=len(self.rows), tuning=None)
        return fit.scorer(self.rows), np.sort(self.fit.offsets(self.rows[self.n_pilot :]) - logs)

    @property
    def tuning(self) -> pd.DataFrame:
        ensemble = self._data_alone[0].fit.ensemble
        assert ensemble
        return _tuning(ensemble)

    @property
    def bandwidth(self) -> Floats:
        return self._data_alone[0].bandwidth

    @property
    def description(self) -> str:
        return f"{self._data_alone[0].description}, of which {self.n_pilot:,} gave the starting fit"

    def heights(self, points: Floats) -> Floats:
        return self._data_alone[0].heights(points)

    @cached_property
    def _refitted(self) -> Refitted:
        # The functions below must not hold `self`, or its large tables would outlive it until a collection.
        fit = self.fit
        ranked = self.rows[self.n_pilot :]
        augmented = self._augmented
        offsets = fit.offsets(ranked)
        size = augmented.pilot.chunk

        def of_chunk(new: Floats) -> Floats:
            logs = augmented.refit(_columns(fit.standard, new))[0]
            return np.column_stack([offsets - logs[:, :-1], fit.offsets(new) - logs[:, -1]])

        def table(new: Floats) -> Floats:
            found = np.empty((len(new), len(ranked) + 1))
            return fill_by_chunk(found, lambda chunk: of_chunk(new[chunk]), size, 0)

        return Refitted(table, ranked)

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        greater, equal = self._refitted.counts(new)
        return np.maximum(greater, self._assured(new) - equal), equal

    def _assured(self, new: Floats) -> Ints:
        """A count that each candidate is granted, from the density of the data alone, with no refit.

        It is so far under that density's own count that a refit hardly ever gives less. And raising a count
        only enlarges the set, which keeps the guarantee.
        """
        density, scores = self._data_alone
        stranger = len(scores) - np.searchsorted(scores, density.scores(new), "right")
        return (frozen.ASSURED_SHARE * stranger).astype(np.int64)

    def holds(self, new: Floats, rank: int) -> Bools:
        """As by `counts`, but with no refit for the many points that are well inside."""
        inside = self._assured(new) > rank
        inside[~inside] = np.add(*self._refitted.counts(new[~inside])) > rank
        return inside

    def rough_margin(self, points: Floats, rank: int) -> Floats:
        """The margin of the set that the density of the data alone gives, with no refit."""
        density, scores = self._data_alone
        return scores[-rank] - density.scores(points)

    def field(self, rank: int) -> Field:
        density, scores = self._data_alone
        # The search starts from the rows, and must not depend on their order.
        by_value = replace(density, rows=self.rows[np.lexsort(self.rows.T)])
        field = by_value.around(
            self._refitted.field(rank).margin, float(scores[-rank]), frozen.REFITTED_DETAIL
        )
        return replace(field, membership=lambda new: self.holds(new, rank))
