"""Coordinate descent for the lasso."""

from confsets.core.arrays import Floats
from confsets.core.jit import kernel


@kernel(fastmath=True)
def _sweep(
    columns: Floats, squares: Floats, threshold: float, weights: Floats, residuals: Floats, everywhere: bool
) -> tuple[float, int]:
    """Update each weight, or only those not at 0. Gives the largest squared move, and how many it met."""
    largest, visited = 0.0, 0
    for j in range(len(columns)):
        if squares[j] <= 0 or not (everywhere or weights[j] != 0):
            continue
        visited += 1
        pull = weights[j] * squares[j]
        for i in range(len(residuals)):
            pull += columns[j, i] * residuals[i]
        weight = (max(pull - threshold, 0.0) + min(pull + threshold, 0.0)) / squares[j]
        step = weight - weights[j]
        if step != 0:
            weights[j] = weight
            for i in range(len(residuals)):
                residuals[i] -= step * columns[j, i]
            largest = max(largest, step * step * squares[j])
    return largest, visited


@kernel()
def descend(
    columns: Floats, squares: Floats, threshold: float, tolerance: float, weights: Floats, residuals: Floats
) -> bool:
    """Move `weights` and `residuals` towards the minimum of |residuals|^2 / 2 + threshold |weights|_1.

    Returns whether it got there. It stops after about a tenth of a second, so that Ctrl-C is heard.
    """
    budget, everywhere = 2e8, True
    while budget > 0:
        largest, visited = _sweep(columns, squares, threshold, weights, residuals, everywhere)
        settled = largest <= tolerance
        if settled and everywhere:
            return True
        everywhere = settled
        budget -= visited * (len(residuals) + 20) + len(columns)
    return False
