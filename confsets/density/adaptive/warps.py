"""A warp for each column, z = s asinh((x - centre) / s), under which the rows look most Gaussian.

The scale s may differ on the two sides of the centre, and a large one is linear. Bent on both sides, a warp
pulls in heavy tails (Johnson's S_U family, Biometrika 36, 1949). Bent on one, with the centre just beyond the
rows, it is a shifted logarithm that is still defined past the shift.
Rows are standardised, and laid out as (column, row).
"""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.core.record import saved
from confsets.density.adaptive.frozen import LINEAR_SCALE

# In standard deviations: how far beyond the rows a logarithm may start, and the scales of a centred warp.
_SHIFTS = 2.0 ** np.arange(2, -16, -1)
_CENTRED = 2.0 ** np.arange(1, -4, -1)
# Akaike's charge, in log likelihood, for a warp's two parameters.
_CHARGE = 2.0
# More rows than this, or more other columns, would cost time and seldom change the choice.
_MOST_ROWS = 500
_MOST_OTHERS = 8


@saved("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    centre: Floats  # (column, 1), as are the scales on each side of it
    below: Floats
    above: Floats

    @classmethod
    def linear(cls, d: int) -> "Warp":
        return cls(np.zeros((d, 1)), np.full((d, 1), LINEAR_SCALE), np.full((d, 1), LINEAR_SCALE))

    @property
    def bent(self) -> Bools:
        return np.minimum(self.below, self.above)[:, 0] < LINEAR_SCALE

    def two_sided(self) -> "Warp":
        """With the sharper of its two bends on both sides."""
        scale = np.minimum(self.below, self.above)
        return Warp(centre=self.centre, below=scale, above=scale)

    def _scale(self, offsets: Floats) -> Floats:
        return np.where(offsets < 0, self.below, self.above)

    def _with_ratios(self, columns: Floats) -> tuple[Floats, Floats]:
        """z, and (x - centre) / s."""
        offsets = columns - self.centre
        scale = self._scale(offsets)
        ratios = offsets / scale
        return scale * np.arcsinh(ratios), ratios

    def forward(self, columns: Floats) -> Floats:
        return self._with_ratios(columns)[0]

    def with_jacobian(self, columns: Floats) -> tuple[Floats, Floats]:
        """z, and log dz / dx for each cell."""
        warped, ratios = self._with_ratios(columns)
        return warped, np.log(1 + np.square(ratios.clip(-1e130, 1e130))) / -2

    def backward(self, warped: Floats) -> Floats:
        scale = self._scale(warped)
        return self.centre + scale * np.sinh((warped / scale).clip(-300, 300))

    def stretch(self, warped: Floats) -> Floats:
        """dx / dz at warped values, which is at least 1."""
        return np.cosh((warped / self._scale(warped)).clip(-300, 300))


def choose_warp(columns: Floats, step: Floats) -> Warp | None:
    """The likeliest warp under one Gaussian, as in Box and Cox (1964); None if it is linear throughout.

    `step` is each column's recording step, on which scale no warp may bend.
    """
    trials = _trial_warps(columns, step)
    columns = columns[:, :_MOST_ROWS]
    d, m = columns.shape
    every = np.arange(d)
    warped, jacobians = trials.with_jacobian(columns[:, None])  # (column, trial, row)
    jacobians = jacobians.sum(axis=2)
    jacobians[:, 0] += _CHARGE
    warped -= warped.mean(axis=2, keepdims=True)
    squares = np.square(warped).sum(axis=2).clip(1e-300)
    chosen = _best(jacobians - m / 2 * np.log(squares))
    # Close relations, such as a weight that is a product of lengths, say far more than a column's own skew.
    others = min(d - 1, _MOST_OTHERS, m // 3)
    for column in np.tile(every, 2 * (others > 0)):
        rest = np.delete(warped[every, chosen] / np.sqrt(squares[every, chosen, None]), column, axis=0)
        closest = np.argsort(-np.abs(rest @ warped[column, chosen[column]]), kind="stable")[:others]
        basis, sizes, _ = np.linalg.svd(rest[closest].T, full_matrices=False)
        left = squares[column] - np.square(warped[column] @ basis[:, sizes > 1e-6]).sum(axis=1)
        chosen[column] = _best(jacobians[column] - m / 2 * np.log(np.maximum(left, 1e-9 * squares[column])))
    warp = Warp(trials.centre[every, chosen], trials.below[every, chosen], trials.above[every, chosen])
    return warp if warp.bent.any() else None


def _trial_warps(columns: Floats, step: Floats) -> Warp:
    """With arrays of (column, trial, 1): linear, logarithms to the right, those to the left, and centred."""
    low = columns.min(axis=1, keepdims=True)
    high = columns.max(axis=1, keepdims=True)
    deviation = columns.std(axis=1, keepdims=True)
    ordered = np.sort(columns[:, :_MOST_ROWS])
    middles = ordered[:, [ordered.shape[1] // 2] * len(_CENTRED)]
    shifts = np.maximum(_SHIFTS * deviation, step / 2)
    widths = np.maximum(_CENTRED * deviation, step)
    linear = Warp.linear(len(columns))
    straight = np.full_like(shifts, LINEAR_SCALE)
    return Warp(
        centre=np.hstack([linear.centre, low - shifts, high + shifts, middles])[..., None],
        below=np.hstack([linear.below, straight, shifts / 2, widths])[..., None],
        above=np.hstack([linear.above, shifts / 2, straight, widths])[..., None],
    )


def _best(likelihoods: Floats) -> np.ndarray:
    """The first of the likeliest, so that round-off cannot choose between equals."""
    return np.argmax(likelihoods >= likelihoods.max(axis=-1, keepdims=True) - 1e-6, axis=-1)
