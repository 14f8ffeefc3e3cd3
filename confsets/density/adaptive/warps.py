"""A warp for each column, z = asinh((x - centre) / scale), under which the rows look most Gaussian.

With a large scale it is linear. With the centre below the rows it is a shifted logarithm, above them its
mirror image, and among them it pulls in heavy tails (Johnson's S_U family, Biometrika 36, 1949).
Rows are laid out as (column, row).
"""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.core.record import saved

# In standard deviations: a warp of this scale is linear over the rows to one part in 1e7.
_LINEAR = 1e4
# In standard deviations: how far beyond the rows a logarithm may start, and the scales of a centred warp.
_SHIFTS = 2.0 ** np.arange(2, -12, -1)
_CENTRED = 2.0 ** np.arange(1, -4, -1)
# Akaike's charge, in log likelihood, for a warp's two parameters.
_CHARGE = 2.0
# More rows than this, or more other columns, would cost time and seldom change the choice.
_MOST_ROWS, _MOST_OTHERS = 500, 8


@saved("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    centre: Floats  # (column, 1), as is `scale`
    scale: Floats
    bent: Bools  # False where it is as good as linear

    @classmethod
    def linear(cls, columns: Floats) -> "Warp":
        centre, deviation = columns.mean(axis=1, keepdims=True), columns.std(axis=1, keepdims=True)
        return cls(centre, _LINEAR * deviation, np.zeros(len(columns), bool))

    def forward(self, columns: Floats) -> Floats:
        return np.arcsinh((columns - self.centre) / self.scale)

    def backward(self, warped: Floats) -> Floats:
        return self.centre + self.scale * np.sinh(warped.clip(-300, 300))

    def stretch(self, warped: Floats) -> Floats:
        """dx / dz, at warped values."""
        return self.scale * np.cosh(warped.clip(-300, 300))


def choose_warp(columns: Floats, step: Floats) -> Warp | None:
    """The likeliest warp under one Gaussian, as in Box and Cox (1964); None if it is linear throughout.

    `step` is each column's recording step, on which scale no warp may bend.
    """
    low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    linear, deviation = Warp.linear(columns), columns.std(axis=1, keepdims=True)
    columns = columns[:, :_MOST_ROWS]
    (d, m), every = columns.shape, np.arange(len(columns))
    shifts = np.maximum(_SHIFTS * deviation, step / 2)
    middles = np.sort(columns)[:, [m // 2] * len(_CENTRED)]
    centres = np.hstack([linear.centre, low - shifts, high + shifts, middles])
    scales = np.hstack([linear.scale, shifts / 2, shifts / 2, np.maximum(_CENTRED * deviation, step)])
    trials = Warp(centres[..., None], scales[..., None], linear.bent)
    warped = trials.forward(columns[:, None])  # (column, trial, row)
    jacobians = -np.log(trials.stretch(warped)).sum(axis=2)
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
    warp = Warp(centres[every, chosen, None], scales[every, chosen, None], chosen > 0)
    return warp if warp.bent.any() else None


def _best(likelihoods: Floats) -> np.ndarray:
    """The first of the likeliest, so that round-off cannot choose between equals."""
    return np.argmax(likelihoods >= likelihoods.max(axis=-1, keepdims=True) - 1e-6, axis=-1)
