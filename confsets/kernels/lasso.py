"""Coordinate descent for the lasso.

Feature j is `(columns[j] - shifts[j]) * kept`, with mean 0 and the sum of squares `squares[j]`.
"""

from confsets.core.arrays import Floats
from confsets.core.jit import kernel


@kernel(fastmath=True)
def descend(
    columns: Floats,
    shifts: Floats,
    kept: Floats,
    squares: Floats,
    threshold: float,
    tolerance: float,
    weights: Floats,
    residuals: Floats,
) -> bool:
    """Move `weights` and `residuals` towards the minimum of |residuals|^2 / 2 + threshold |weights|_1.

    Returns whether it got there. It stops after about a tenth of a second, so that Ctrl-C is heard.
    """
    # Between sweeps of every feature come sweeps of only those in use.
    budget, everywhere = 2e8, True
    while budget > 0:
        largest = 0.0
        for j in range(len(weights)):
            if squares[j] <= 0 or not (everywhere or weights[j] != 0):
                continue
            budget -= len(residuals) + 20
            pull = weights[j] * squares[j]
            for i in range(len(residuals)):
                pull += columns[j, i] * residuals[i]
            weight = (max(pull - threshold, 0.0) + min(pull + threshold, 0.0)) / squares[j]
            step, shift = weight - weights[j], shifts[j]
            if step != 0:
                weights[j] = weight
                for i in range(len(residuals)):
                    residuals[i] -= step * (columns[j, i] - shift) * kept[i]
                largest = max(largest, step * step * squares[j])
        if largest <= tolerance and everywhere:
            return True
        everywhere = largest <= tolerance
        budget -= len(weights)
    return False
