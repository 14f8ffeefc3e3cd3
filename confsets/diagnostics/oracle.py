"""The smallest set that a known distribution allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats
from confsets.core.inputs import Table, read_table
from confsets.core.options import read_levels
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.wording import count_text, promise
from confsets.diagnostics.law import TrueLaw
from confsets.diagnostics.true_density import Cut, TrueDensity, find_cuts
from confsets.geometry.measure import measure
from confsets.geometry.shape import Shape
from confsets.sets.region import Region


@saved("oracle_set")
@dataclass(frozen=True, eq=False, repr=False)
class OracleSet(Region):
    """Nested level sets of a true density, one for each level, from `oracle_set`."""

    distribution: Any
    _cuts: tuple[Cut, ...]
    _seed: int

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, volume_error, components, and the `density` at the cut."""
        return self._measures().assign(density=np.exp([cut.threshold for cut in self._cuts]))

    def __repr__(self) -> str:
        d = len(self._space.columns)
        lines = [f"Oracle set in {count_text(d, 'dimension')}"]
        lines += [f"  {promise(level, 'covers')}: {self._describe(level)}" for level in self.levels]
        return "\n".join(lines)

    @cached_property
    def _density(self) -> TrueDensity:
        return TrueDensity(TrueLaw(self.distribution))

    @cached_property
    def _space(self) -> Table:
        return read_table(self._density.law.sample[:2000], "distribution")

    @property
    def _true_density(self) -> Callable[[Floats], Floats]:
        return lambda points: np.exp(self._density.law.log_density(points).clip(max=700))

    def _profile(self, points: Floats) -> tuple[str, Floats]:
        ceiling = 3 * np.quantile(
            self._true_density(self._space.values), 0.8
        )  # a pole would flatten the rest
        return "Density", self._true_density(points).clip(max=ceiling)

    def _cut(self, level: Fraction) -> Cut:
        return self._cuts[self.levels.index(level)]

    def _members(self, points: Floats, level: Fraction) -> Bools:
        return self._density.heights(points) >= self._cut(level).threshold

    @cached_property
    def _shapes(self) -> dict[Fraction, Shape]:
        return {}

    def _shape(self, level: Fraction) -> Shape:
        if level not in self._shapes:
            cut = self._cut(level)
            shape = measure(self._density.field(cut.threshold), self._density.bounds, self._seed)
            if shape.sample:  # the draws that found the cut give a closer volume than geometry's own
                shape = replace(shape, log_volume=cut.log_volume, relative_error=cut.volume_error)
            else:
                shape = replace(shape, relative_error=math.hypot(shape.relative_error, cut.level_error))
            self._shapes[level] = shape
        return self._shapes[level]


def oracle_set(distribution: Any, *, alpha: Any = 0.1, rng: Any = None) -> OracleSet:
    """The set of least volume that holds 1 - alpha of a known distribution: where its density is highest.

    No set with that coverage is smaller, so it is the yardstick for a prediction set.

    Parameters
    ----------
    distribution : distribution
        A continuous one from `scipy.stats`, such as ``gamma(2)``, ``Normal(mu=1, sigma=2)`` or
        ``multivariate_t(...)``; one from `cs.distributions`; or any object with
        ``rvs(size, random_state)`` and ``logpdf`` or ``pdf``.
    alpha : float or sequence of floats
        The mass left outside.
    rng : int or numpy.random.Generator, optional
        For the draws that place the cut in two or more dimensions. If None, results are repeatable.

    Returns
    -------
    OracleSet
        With `summary`, `regions`, `contains`, `cluster` and `plot`, as a prediction set has.

    Notes
    -----
    On the line, the ends are found by root finding. Otherwise the cut comes from one or two million draws,
    and `volume_error` includes its standard error. Where the density is flat at the cut, as a uniform's is,
    many sets are equally small, and this is the one nearest the median.

    Examples
    --------
    >>> import confsets as cs
    >>> from scipy import stats
    >>> cs.oracle_set(stats.norm(), alpha=0.05)
    Oracle set in 1 dimension
      alpha = 0.05 covers 95%: [-1.95996, 1.95996]
    >>> cs.oracle_set(cs.distributions.l_shape).summary.volume.round().tolist()
    [24.0]
    """
    levels = read_levels(alpha)
    seed = repeatable_seed(rng)
    law = TrueLaw(distribution)
    if law.why_no_density:
        raise ValueError(f"distribution must be continuous to have an oracle set, but {law.why_no_density}")
    cuts = find_cuts(TrueDensity(law), [float(level) for level in levels], seed)
    return OracleSet(levels, distribution, cuts, seed)
