"""Roughly where an unsplit set lies, from the fit to the data alone.

Geometry takes from this its coordinates, its seeds and its random draws. The boundary itself always comes
from the exact rule, and how far the set reaches from a search with that rule.
"""

import math
from dataclasses import dataclass

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.density.adaptive.ensemble import Ensemble
from confsets.density.adaptive.level_set import LevelSet
from confsets.density.adaptive.unsplit import frozen
from confsets.density.adaptive.unsplit.density import SampleDensity, log_student_peak
from confsets.density.adaptive.warps import Warp

# A mixture with a smaller share hardly moves the boundary.
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class _Part:
    """A Student law, as if its mixture were the only one."""

    warp: int
    weight: float
    mean: Floats
    scale: Floats
    df: float
    log_peak: float  # in its warp's coordinates


def level_set(alone: SampleDensity, standard: Standard, log_level: float) -> LevelSet:
    """Gaussian parts, each with the ellipsoid in which one of the Student parts exceeds the level."""
    d = len(standard.unit)
    warps = (Warp.linear(d), warp_of(alone))
    parts = [*_far_parts(alone), *_mixture_parts(alone)]
    log_stretches = np.array([np.log(warps[part.warp].stretch(part.mean[:, None])).sum() for part in parts])
    heights = np.array([part.log_peak for part in parts]) - log_stretches - log_level
    is_seen = heights >= min(heights.max(), 0)
    parts = [part for part, seen in zip(parts, is_seen, strict=True) if seen]

    df = np.array([part.df for part in parts])
    squares = df * np.expm1(2 * heights[is_seen].clip(0.5) / (df + d))
    typical_square = d + 2 * math.sqrt(2 * d)
    covariances = np.array([part.scale for part in parts]) * (squares / typical_square)[:, None, None]
    # Half by weight and half by volume, since a faint and wide part may be nearly all of the set.
    log_volumes = np.linalg.slogdet(covariances)[1] / 2 + log_stretches[is_seen]
    weights = np.array([part.weight for part in parts])
    volumes = weights * np.exp(log_volumes - log_volumes.max())
    ensemble = Ensemble.of_gaussians(
        warps=warps,
        warp_of=np.array([part.warp for part in parts]),
        weights=(weights / weights.sum() + volumes / volumes.sum()) / 2,
        means=np.array([part.mean for part in parts]),
        covariances=covariances,
    )
    return LevelSet(fit=ensemble, standard=standard, squares=np.full(len(parts), typical_square), box=None)


def warp_of(alone: SampleDensity) -> Warp:
    """The warp of the warped view."""
    parameters = alone.warped.parameters
    assert parameters is not None
    centre, scale, side = parameters[:, :, :1]
    straight = Warp.linear(len(centre)).below
    return Warp(
        centre=centre, below=np.where(side < 0, scale, straight), above=np.where(side > 0, scale, straight)
    )


def _mixture_parts(alone: SampleDensity) -> list[_Part]:
    parts = []
    for mixture, share in zip(alone.mixtures, alone.shares[:, 0], strict=True):
        masses, factors, freedoms, log_peaks = (values[:, 0] for values in mixture.laws)
        for k in np.flatnonzero((masses > 0) & (share >= _LEAST_SHARE)):
            part = _Part(
                warp=int(mixture.view.parameters is not None),
                weight=share * masses[k] / masses.clip(0).sum(),
                mean=mixture.means[k, :, 0],
                scale=mixture.scatters[k, :, :, 0] / factors[k],
                df=freedoms[k],
                log_peak=log_peaks[k] + math.log(masses[k]),
            )
            parts.append(part)
    return parts


def _far_parts(alone: SampleDensity) -> list[_Part]:
    """The background, and a kernel at each wild row."""
    values = alone.samples.values[:, :, 0]
    n, d = values.shape

    def spherical(mean: Floats, df: float, share: float, weight: float) -> _Part:
        log_peak = math.log(share) + log_student_peak(df, d)
        return _Part(warp=0, weight=weight, mean=mean, scale=np.eye(d), df=df, log_peak=log_peak)

    wild_rows = values[alone.samples.weights[:, 0] < 0.5]
    kernels = [spherical(row, frozen.KERNEL_DF, len(wild_rows) / n, 1 / n) for row in wild_rows]
    return [spherical(np.zeros(d), 1.0, frozen.BACKGROUND_SHARE, 1 / n), *kernels]
