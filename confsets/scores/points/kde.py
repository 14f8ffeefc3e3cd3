"""The kernel density score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import SORTED_CELLS, Ranking, SplitRanker
from confsets.conformal.rank import Calibration
from confsets.conformal.scales import sample_scales
from confsets.conformal.split import (
    REFIT_LIMIT,
    REFIT_ROWS,
    SMALLEST_PILOT,
    half_pilot,
    pilot_size,
    quarter_pilot,
)
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import match_columns
from confsets.core.inputs import Table
from confsets.core.options import read_choice
from confsets.core.record import saved
from confsets.density import KERNELS
from confsets.density.adaptive.fit import MOST_COLUMNS, AdaptiveFit, fit_adaptive, wanted_pilot
from confsets.density.adaptive.unsplit.ranker import UnsplitFit
from confsets.density.likelihood import LikelihoodRanker, likeliest, scott
from confsets.density.ranker import Density, KernelRanker
from confsets.density.shear import Shear, Sheared
from confsets.density.volume import smallest_bandwidth

RULES = ("auto", "adaptive", "diagonal", "likelihood", "volume")
# More pilot rows than this cost time, and no longer move the bandwidth chosen.
PILOT_CAP = 2000
# Fewer rows show no spread.
_FEWEST_ADAPTIVE = 4
# The adaptive density goes without a pilot up to the first number of rows, if it has at most so many columns;
# and always up to the second. Beyond, refitting everything would cost much time for a few percent of volume.
_MOST_UNSPLIT = 200
_QUICK_COLUMNS = 10
_ALWAYS_UNSPLIT = 100
# A table too large to refit keeps this pilot, even if its smallest level then goes short.
_LEAST_LARGE_PILOT = 500


@saved("kde")
@dataclass(frozen=True, eq=False)
class kde:
    """Minus the kernel density of the augmented sample, sum_i K((x - x_i) / h).

    This is the score of Lei, Robins and Wasserman, "Distribution-free prediction sets", JASA 108 (2013).

    Parameters
    ----------
    bandwidth : str, number, vector or matrix
        The kernel's standard deviation: one number, one for each column, or a covariance matrix. Or a
        rule: "likelihood" picks it anew for each candidate, at a cost quadratic in the rows; "volume"
        picks the smallest set on pilot rows; "diagonal" is the first up to 300 rows and the second above.
        "adaptive" follows skew, correlation and clusters, by averaging Gaussian mixtures in warped
        coordinates. "auto" is "adaptive" wherever that can serve, and otherwise "diagonal".
    kernel : {"gaussian", "epanechnikov"}
        The Epanechnikov kernel is radial, and reaches sqrt(d + 4) bandwidths.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues([0, 1, 2, 3], [1.5, 9], score=cs.scores.kde(1.0)).p_value.tolist()
    [1.0, 0.2]
    """

    bandwidth: Any = "auto"
    kernel: str = "gaussian"

    def __post_init__(self) -> None:
        object.__setattr__(self, "bandwidth", _read_bandwidth(self.bandwidth))
        read_choice(self.kernel, "kernel", KERNELS)
        if self.rule == "adaptive" and self.kernel != "gaussian":
            raise ValueError("bandwidth='adaptive' is for the Gaussian kernel only; use 'auto'")

    @property
    def rule(self) -> str | None:
        return self.bandwidth if isinstance(self.bandwidth, str) else None

    def for_table(self, data: Table) -> "kde":
        """With any names in its options resolved against the data's."""
        if self.rule == "likelihood" and len(data.values) > REFIT_LIMIT:
            raise ValueError(
                f"bandwidth='likelihood' takes at most {REFIT_LIMIT:,} rows; use 'auto' for more"
            )
        if self.rule == "adaptive" and (d := len(data.columns)) > MOST_COLUMNS:
            raise ValueError(
                f"bandwidth='adaptive' takes at most {MOST_COLUMNS} columns, not {d:,}; use 'auto'"
            )
        return replace(self, bandwidth=_for_columns(self.bandwidth, data))

    def is_unsplit(self, n: int, d: int, spare: int) -> bool:
        """Whether the adaptive density is fitted anew to each augmented sample, with no pilot."""
        is_small = n <= (_MOST_UNSPLIT if d <= _QUICK_COLUMNS else _ALWAYS_UNSPLIT)
        # A level that needs most of the rows would leave a poor pilot to every other level.
        starves_pilot = spare < wanted_pilot(n, d) // 2 and n <= REFIT_LIMIT
        return self._adapts(n, d) and (is_small or starves_pilot)

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        if not self._adapts(n, d):
            return quarter_pilot(n, spare, PILOT_CAP) if self._tunes_volume(n) else 0
        if self.is_unsplit(n, d, spare):
            return 0
        wanted = wanted_pilot(n, d)
        return pilot_size(wanted, spare, min(wanted // 2, _LEAST_LARGE_PILOT), essential=True)

    def fit(
        self, pilot: Floats, n: int, seed: int
    ) -> "AdaptiveFit | UnsplitFit | KernelFit | LikelihoodRule":
        adapts = self._adapts(n, pilot.shape[1])
        if len(pilot) == 0 and self.rule:
            return UnsplitFit() if adapts else LikelihoodRule(self.kernel)
        # From a tiny pilot, kernels do better than the few parts that it can shape.
        if self.rule == "adaptive" or (adapts and len(pilot) >= max(SMALLEST_PILOT, min(n // 10, 100))):
            return fit_adaptive(pilot, n, seed)
        return self.tuned(pilot, n, seed)

    def tuned(self, pilot: Floats, n: int, seed: int) -> "KernelFit":
        """One bandwidth for a density of n rows."""
        d = pilot.shape[1]
        if not self.rule:
            given = self.bandwidth if np.ndim(self.bandwidth) == 2 else np.full(d, self.bandwidth)
            return KernelFit(self.kernel, given, None)
        if self._tunes_volume(n) and len(pilot) >= SMALLEST_PILOT:
            if n == len(pilot) > PILOT_CAP:
                pilot = np.random.default_rng(seed).choice(pilot, PILOT_CAP, replace=False)
            return KernelFit(self.kernel, *smallest_bandwidth(pilot, n, self.kernel, seed))
        bandwidth, tuning = likeliest(pilot, self.kernel, resists_wild_cells=True)
        rescaled = bandwidth * scott(n, d) / scott(len(pilot), d)
        return KernelFit(self.kernel, np.maximum(rescaled, sample_scales(pilot).step), tuning)

    def _adapts(self, n: int, d: int) -> bool:
        is_possible = self.kernel == "gaussian" and d <= MOST_COLUMNS and n >= _FEWEST_ADAPTIVE
        return self.rule in ("auto", "adaptive") and is_possible

    def _tunes_volume(self, n: int) -> bool:
        return self.rule == "volume" or (self.rule in ("auto", "diagonal") and n > REFIT_ROWS)


@saved("kernel_fit")
@dataclass(frozen=True, eq=False)
class KernelFit:
    kernel: str
    bandwidth: Floats  # for each column, or a covariance matrix
    tuning: pd.DataFrame | None

    def scorer(self, rows: Floats) -> Density | Sheared:
        if self.bandwidth.ndim == 1:
            return Density(KERNELS[self.kernel](rows, self.bandwidth), self.bandwidth, self.tuning)
        shear = Shear(self.bandwidth, rows)
        round_kernel = replace(self, bandwidth=np.ones(rows.shape[1]))
        return Sheared(round_kernel.scorer(shear.whiten(rows)), shear)

    def ranker(self, rows: Floats, n_pilot: int) -> KernelRanker | Sheared:
        density = self.scorer(rows)
        if isinstance(density, Sheared):
            return replace(density, inner=KernelRanker(density.inner, n_pilot))
        return KernelRanker(density, n_pilot)


@saved("likelihood_rule")
@dataclass(frozen=True)
class LikelihoodRule:
    """With no pilot, each augmented sample picks its own bandwidth."""

    kernel: str

    def scorer(self, rows: Floats) -> Density | Sheared:
        return KernelFit(self.kernel, *likeliest(rows, self.kernel)).scorer(rows)

    def ranker(self, rows: Floats, n_pilot: int) -> LikelihoodRanker:
        return LikelihoodRanker(rows, self.kernel)


@saved("level_set_fit")
@dataclass(frozen=True, eq=False)
class LevelSetFit:
    """A level set of the density of all the rows: the "outer", "inner" and "plugin" methods."""

    density: KernelFit
    outer: bool

    def ranker(self, rows: Floats, n_pilot: int) -> SplitRanker:
        density = self.density.scorer(rows)
        if not self.outer:
            return SplitRanker.of(density, rows[n_pilot:])
        # Taking each row's own kernel out of its sum lowers the threshold by all that a candidate could add.
        return SplitRanker(density, Calibration.of(density.own_scores()[n_pilot:]))


def level_set_pilot(score: kde, method: str, n: int, spare: int) -> int:
    if score.rule == "adaptive":
        raise ValueError(f"bandwidth='adaptive' cannot go with method={method!r}; use 'auto'")
    if method == "plugin" or not score.rule:
        return 0
    return quarter_pilot(n, spare, PILOT_CAP) or half_pilot(n // 2, spare)


def level_set(data: Table, score: kde, method: str, pilot: Ints, seed: int) -> Ranking:
    """Hyndman's "plugin" tunes on the rows that it ranks, which is one reason why it has no guarantee."""
    density = score.tuned(data.values if method == "plugin" else data.values[pilot], len(data.values), seed)
    return Ranking(
        data=data,
        score=score,
        method=method,
        pilot=pilot,
        seed=seed,
        fit=LevelSetFit(density, method == "outer"),
        calibration=None,
        sorts_rows=data.values.size <= SORTED_CELLS,
    )


def _read_bandwidth(bandwidth: Any) -> Any:
    """A rule's name, a number, or a private array, dict or frame of numbers."""
    if isinstance(bandwidth, str):
        return read_choice(bandwidth, "bandwidth", RULES)
    if isinstance(bandwidth, Mapping | pd.Series) and not isinstance(
        getattr(bandwidth, "index", 0), pd.RangeIndex
    ):
        named = dict(bandwidth.items())
        return dict(zip(named, np.atleast_1d(_read_bandwidth(list(named.values()))).tolist(), strict=True))
    values = np.asarray(bandwidth)
    if values.dtype.kind not in "iuf" or values.ndim > 2 or values.size == 0 or not np.isfinite(values).all():
        raise ValueError(
            f"bandwidth must be {', '.join(map(repr, RULES))}, a number, one number for each column "
            f"or a covariance matrix, not {bandwidth!r}"
        )
    values = values.astype(float)
    if values.ndim < 2:
        if (values <= 0).any():
            raise ValueError(f"bandwidth must be positive, not {bandwidth!r}")
        return values.item() if values.size == 1 else values
    _check_covariance(values)
    if isinstance(bandwidth, pd.DataFrame) and not isinstance(bandwidth.columns, pd.RangeIndex):
        return dict(zip(bandwidth.columns, values, strict=True))
    return values


def _check_covariance(matrix: np.ndarray) -> None:
    if matrix.shape[0] == matrix.shape[1] and (matrix.diagonal() > 0).all():
        deviation = np.sqrt(matrix.diagonal())
        correlation = matrix / deviation / deviation[:, None]
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return
    raise ValueError(
        "bandwidth: a matrix must be a covariance matrix: square, symmetric and positive definite"
    )


def _for_columns(bandwidth: Any, data: Table) -> Any:
    """The bandwidth in the order of the data's columns, and of their number."""
    d = len(data.columns)
    if isinstance(bandwidth, dict):
        positions = pd.DataFrame([range(len(bandwidth))], columns=list(bandwidth))
        order = match_columns(positions, data.columns, data.named, "bandwidth").to_numpy()[0]
        values = np.array(list(bandwidth.values()))
        return values[order] if values.ndim == 1 else values[np.ix_(order, order)]
    if isinstance(bandwidth, np.ndarray) and len(bandwidth) != d:
        raise ValueError(f"bandwidth is for {len(bandwidth)} column(s) but the data has {d}")
    return bandwidth
