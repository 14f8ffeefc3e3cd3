"""One view of a distribution, whether from scipy.stats, old style or new, or from `cs.distributions`."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from confsets.core.arrays import Floats

_EXAMPLES = "such as scipy.stats.gamma(2) or cs.distributions.l_shape"


class TrueLaw:
    """The distribution of a study. Draws are rows, whatever shape the distribution gives them."""

    def __init__(self, distribution: Any) -> None:
        self._source = distribution
        if isinstance(distribution, type) or not self._has("rvs", "icdf"):
            raise ValueError(
                f"distribution must be one that can be drawn from, {_EXAMPLES}, not {distribution!r}"
            )
        try:
            trial = self._sample(7, np.random.default_rng(0))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"distribution cannot be drawn from; give it one valid value for each parameter ({error})"
            ) from error
        if (
            trial.ndim > 2
            or trial.shape[:1] != (7,)
            or (trial.ndim == 2 and self._has("icdf", "ppf") and trial.size > 7)
        ):
            raise ValueError(
                f"distribution must draw numbers or rows, but 7 draws have shape {trial.shape}; "
                "give it one value for each parameter"
            )
        self.d = trial.size // 7
        # The cdf of scipy's multivariate laws, which have a `dim`, is itself a random estimate.
        self._has_cdf = self.d == 1 and self._has("cdf") and not hasattr(distribution, "dim")

    def _has(self, *methods: str) -> bool:
        return any(callable(getattr(self._source, method, None)) for method in methods)

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        if self._has("rvs"):
            points = np.asarray(self._source.rvs(size=size, random_state=rng), dtype=float)
        else:
            points = np.asarray(self._source.sample(size, rng=rng), dtype=float)
        if np.isnan(points).any():
            raise ValueError("its draws are missing values")
        return points

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        return np.array(self._sample(size, rng).reshape(size, self.d), order="C")

    def log_density(self, points: Floats) -> Floats:
        """Minus infinity outside the support, and finite at a pole."""
        if len(points) == 0:
            return np.empty(0)
        x = points[:, 0] if self.d == 1 else points
        with np.errstate(all="ignore"):
            values = self._source.logpdf(x) if self._has("logpdf") else np.log(self._source.pdf(x))
        return np.nan_to_num(np.reshape(values, len(points)), nan=-np.inf, neginf=-np.inf, posinf=1e300)

    @cached_property
    def why_no_density(self) -> str | None:
        """Why there is no density with respect to volume; None if there is one."""
        if not self._has("logpdf", "pdf"):
            return "it is discrete" if self._has("pmf") else "it has no pdf or logpdf"
        draws = self.draw(max(40, 4 * self.d), np.random.default_rng(0))
        # Rescaled by column and by row, so that neither units nor far clusters look like flatness.
        gaps = np.diff(draws, axis=0)
        for axis in (0, 1):
            gaps /= np.abs(gaps).max(axis=axis, keepdims=True).clip(1e-300)
        if self.d > 1 and np.linalg.matrix_rank(gaps, tol=1e-5) < self.d:
            return "its draws lie in a flat subspace, which has no volume"
        if (self.log_density(draws) >= 1e300).all():
            return "it is discrete"
        try:
            self.log_density(1.001 * draws)
        except ValueError as error:
            return f"its density is not defined between its draws ({error})"
        return None

    @cached_property
    def sample(self) -> Floats:
        """Fixed draws that show where the mass is. Few will do where a cdf can find the rest."""
        return self.draw(400 if self._has_cdf else 100_000, np.random.default_rng(0))

    def mass(self, intervals: Floats) -> float:
        """The probability of disjoint intervals on the line."""
        return float(np.diff(self.cdf(intervals.ravel()).reshape(-1, 2)).sum()) if len(intervals) else 0.0

    def cdf(self, x: Floats) -> Floats:
        if self._has_cdf:
            # Far out in a tail, scipy's numerical routines warn of overflow and yet give 0 or 1.
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                return np.reshape(self._source.cdf(x), x.shape)
        knots, cumulative = self._table
        x = x.clip(knots[0], knots[-1])
        at = np.searchsorted(knots, x, "right") - 1
        return cumulative[at] + self._integral(knots[at], x)

    @cached_property
    def median(self) -> Floats:
        """Each column's; exact on the line."""
        from scipy.optimize import brentq

        if self.d > 1:
            return np.median(self.sample, axis=0)

        def excess_mass(x: float) -> float:
            return self.cdf(np.array([x]))[0] - 0.5

        low = self.sample.min()
        high = self.sample.max()
        if not excess_mass(low) < 0 < excess_mass(high):
            raise ValueError("distribution: its cdf does not agree with its draws")
        precision = 1e-14 * np.ptp(np.quantile(self.sample, [0.25, 0.75]))
        root = brentq(excess_mass, low, high, xtol=precision or 1e-300, disp=False)
        return np.array([root])

    @cached_property
    def support(self) -> Floats:
        """(2, d) corners."""
        ends = self._source.support() if self.d == 1 and self._has("support") else (-np.inf, np.inf)
        return np.outer(ends, np.ones(self.d))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Knots, and the mass below each."""
        x = np.sort(self.sample[:, 0])
        # Knots at both ends of each wide gap, and at doubling steps from them, follow each mode's tails.
        wide = np.argsort(np.diff(x))[-30:]
        steps = np.median(np.diff(x[::200])) * 2.0 ** np.arange(90)
        inner = steps < np.diff(x)[wide, None] / 2
        gap_ends = [(x[wide, None] + steps)[inner], (x[wide + 1, None] - steps)[inner], x[wide], x[wide + 1]]
        knots = np.unique(np.concatenate([x[::200], x[-1:], x[0] - steps, x[-1] + steps, *gap_ends]))
        cumulative = np.append(0, self._integral(knots[:-1], knots[1:]).cumsum())
        if not math.isclose(cumulative[-1], 1, abs_tol=2e-3):
            raise ValueError(
                f"distribution: its pdf integrates to {cumulative[-1]:.4g}, not 1; give it a cdf too"
            )
        return knots, cumulative

    def _integral(self, starts: Floats, stops: Floats) -> Floats:
        """The tanh-sinh rule, whose nodes crowd towards the ends and so cope with a pole there."""
        t = np.arange(-24, 25) / 8
        stretched = np.pi / 2 * np.sinh(t)
        shares = (1 + np.tanh(stretched)) / 2
        weights = np.pi / 32 * np.cosh(t) / np.cosh(stretched) ** 2
        nodes = starts[:, None] + (stops - starts)[:, None] * shares
        logs = self.log_density(nodes.reshape(-1, 1)).reshape(nodes.shape)
        return (stops - starts) * (np.exp(np.where(logs < 1e300, logs, -np.inf)) @ weights)
