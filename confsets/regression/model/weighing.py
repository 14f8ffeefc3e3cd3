"""Smooth weights in place of choices, so that nearly equal pilots give nearly equal models."""

from collections.abc import Callable

import numpy as np

from confsets.core.arrays import Floats

# In standard errors: a gain earns nothing up to the first, and all from the second.
_DOUBTFUL = 0.5
_CLEAR = 1.5


def share_earned(before: Floats, after: Floats) -> float:
    """From 0 to 1, as the mean fall in the rows' held-out losses goes from 0.5 to 1.5 standard errors."""
    gains = before - after
    standard_error = gains.std() / np.sqrt(len(gains)) + 1e-9
    return float(np.interp(gains.mean() / standard_error, [_DOUBTFUL, _CLEAR], [0, 1]))


def best_share(loss: Callable[[Floats], Floats], current: Floats, rival: Floats) -> float:
    """The w in [0, 1] at which (1 - w) current + w rival has the least mean loss (Breiman, 1996).

    `current` and `rival` are held-out fits. The mean loss is taken to be a parabola in w.
    """
    first, middle, last = (float(loss(mixed(current, rival, share)).mean()) for share in (0, 0.5, 1))
    curvature = first - 2 * middle + last
    if curvature <= 1e-12:
        return float(last < first - 1e-12)
    return float(np.clip(0.5 + (first - last) / (4 * curvature), 0, 1))


def proven_share(loss: Callable[[Floats], Floats], current: Floats, rival: Floats) -> float:
    """The best share, cut back as far as its gain could be chance."""
    share = best_share(loss, current, rival)
    return share * share_earned(loss(current), loss(mixed(current, rival, share)))


def mixed(current: Floats, rival: Floats, share: float) -> Floats:
    return (1 - share) * current + share * rival
