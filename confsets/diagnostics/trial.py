"""One repeat of a coverage study: draw a sample, build each method's set, and judge it."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from confsets.core.arrays import Floats
from confsets.core.progress import showing
from confsets.core.warnings import SmallSampleWarning, UnboundedSetWarning
from confsets.diagnostics.difference import symmetric_difference
from confsets.diagnostics.law import TrueLaw
from confsets.diagnostics.oracle import OracleSet, oracle_set
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.sets.region import Region, volume_of

# Test points by default: an outline answers far more cheaply than the exact rule.
_OUTLINE_POINTS = 20_000
_RULE_POINTS = 2000
# The share of an outline's test points that are also put to the exact rule.
_CHECKED = 0.05
# Each use of random numbers in a repeat has a generator of its own, so that none disturbs another.
_FOR_DATA = 0
_FOR_VOLUMES = 1
_FOR_COVERAGE = 2
_FOR_R = 3

# The method's position, n, repeat, alpha, coverage, volume, symmetric difference, the oracle's volume.
Row = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Trials:
    """Everything a worker needs. Each repeat's draws depend only on the seed, its n and its number."""

    methods: Mapping[Any, Callable[[Any], Region]]
    distribution: Any
    volumes: bool
    test_size: int | None
    seed: int
    oracles: dict[tuple[Fraction, ...], OracleSet] = field(default_factory=dict)

    @cached_property
    def law(self) -> TrueLaw:
        return TrueLaw(self.distribution)

    def run(self, repeats: Sequence[tuple[int, int]]) -> list[list[Row]]:
        """The rows of each (n, repeat)."""
        with showing(False), warnings.catch_warnings():
            # The summary counts unbounded sets, which would otherwise warn at every repeat.
            for category in (SmallSampleWarning, UnboundedSetWarning):
                warnings.simplefilter("ignore", category)
            return [self._repeat(n, repeat) for n, repeat in repeats]

    def _repeat(self, n: int, repeat: int) -> list[Row]:
        def rng(purpose: int) -> np.random.Generator:
            return np.random.default_rng([self.seed, n, repeat, purpose])

        data = self.law.draw(n, rng(_FOR_DATA))
        rows = []
        for at, (name, method) in enumerate(self.methods.items()):
            if hasattr(method, "seed_generator"):  # a function in R, which has random numbers of its own
                method.seed_generator(rng(_FOR_R))
            try:
                region = self._checked(name, method((data[:, 0] if self.law.d == 1 else data).copy()))
                shapes = [self._shape(region, level) for level in region.levels]
                sizes = self._sizes(region, shapes, rng(_FOR_VOLUMES))
                for level, shape, size in zip(region.levels, shapes, sizes, strict=True):
                    coverage = self._coverage(region, level, shape, rng(_FOR_COVERAGE))
                    rows.append((at, n, repeat, float(level), coverage, *size))
            except Exception as error:
                error.add_note(f"in the study's method {name!r}, at n={n}, repeat {repeat}")
                raise
        return rows

    def _checked(self, name: Any, region: Any) -> Region:
        if not isinstance(region, Region):
            raise ValueError(f"methods[{name!r}] must return a prediction set, not {type(region).__name__}")
        if (d := len(region._space.columns)) != self.law.d:
            raise ValueError(f"methods[{name!r}] made a set of {d} column(s) from data of {self.law.d}")
        return region

    def _shape(self, region: Region, level: Fraction) -> Shape | None:
        """On the line it is always found, since intervals give coverage more cheaply than points do."""
        wanted = self.volumes or (self.law.d == 1 and not self.law.why_no_density)
        try:
            return region._shape(level) if wanted else None
        except GeometryError:  # such as a constant column in one small sample; coverage can still be had
            return None

    def _sizes(self, region: Region, shapes: list[Shape | None], rng: np.random.Generator) -> list[Row]:
        """For each level: the volume, the symmetric difference and the oracle's volume."""
        volumes = [volume_of(shape) if shape and self.volumes else math.nan for shape in shapes]
        differences = [math.nan] * len(shapes)
        oracle_volumes = [math.nan] * len(shapes)
        if self.volumes and not self.law.why_no_density:
            if region.levels not in self.oracles:
                self.oracles[region.levels] = oracle_set(self.distribution, alpha=region.levels)
            oracle = self.oracles[region.levels]
            oracle_volumes = [volume_of(oracle._shape(level)) for level in region.levels]
            if all(volume == math.inf for volume in volumes):
                differences = volumes
            elif not np.isnan(volumes).any():
                difference = symmetric_difference(region, oracle, draws=_RULE_POINTS, rng=rng)
                differences = difference["volume"].tolist()
        return list(zip(volumes, differences, oracle_volumes, strict=True))

    def _coverage(
        self, region: Region, level: Fraction, shape: Shape | None, rng: np.random.Generator
    ) -> float:
        # An atom may sit exactly on the boundary, where only the exact rule will do.
        if shape and not self.law.why_no_density:
            if shape.intervals is not None:
                return min(self.law.mass(shape.intervals), 1.0)
            if shape.polygons:
                return _share_inside(region, level, self.law.draw(self.test_size or _OUTLINE_POINTS, rng))
        points = self.law.draw(self.test_size or _RULE_POINTS, rng)
        distinct, counts = np.unique(points, axis=0, return_counts=True)
        return float(np.average(region._members(distinct, level), weights=counts))


def _share_inside(region: Region, level: Fraction, points: Floats) -> float:
    """By the outline, corrected by the exact rule on a few of the points, so that its errors add no bias."""
    outline = shapely.MultiPolygon(region._shape(level).polygons)
    shapely.prepare(outline)
    inside = shapely.contains_xy(outline, points)
    few = math.ceil(len(points) * _CHECKED)
    correction = region._members(points[:few], level).mean() - inside[:few].mean()
    return float(np.clip(inside.mean() + correction, 0, 1))
