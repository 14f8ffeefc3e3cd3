"""Seeds and smoothing draws. Global random state is never touched."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.options import is_number, read_count, read_flag


def generator(rng: Any) -> np.random.Generator:
    """The caller's generator; a fresh, unrepeatable one for None."""
    try:
        return np.random.default_rng(read_count(rng, "rng", 0) if is_number(rng) else rng)
    except TypeError:
        raise ValueError(f"rng must be a whole number, a numpy Generator or None, not {rng!r}") from None


def repeatable_seed(rng: Any) -> int:
    """The seed of pilots, forests and Monte-Carlo volumes, which repeat when `rng` is None."""
    return 0 if rng is None else int(generator(rng).integers(2**53))


def read_tau(smooth: Any, tau: Any, rng: Any, n: int) -> Floats | None:
    """One tie-breaking weight for each of n rows, or None when ties count in full."""
    smooth = read_flag(smooth, "smooth")
    if tau is None:
        # A child stream, so that the draws are independent of a seed taken from the same `rng`.
        return np.random.default_rng(generator(rng).integers(2**53, size=2)).random(n) if smooth else None
    given = np.asarray(tau)
    if given.dtype.kind not in "iuf" or not np.all((given >= 0) & (given <= 1)):
        raise ValueError("tau must hold numbers between 0 and 1")
    if given.ndim > 1 or given.size not in (1, n):
        raise ValueError(f"tau must be one number or one for each of the {n} rows, not {given.size}")
    return np.full(n, given, dtype=float)


def seeded_clone(model: Any, seed: int) -> Any:
    """A copy of a scikit-learn model in which every `random_state` left at None is set, even a splitter's."""
    from sklearn.base import clone

    model = clone(model)
    for name, value in model.get_params().items():
        option = name.rpartition("__")[2]
        if option == "random_state" and value is None:
            model.set_params(**{name: seed % 2**32})
        elif option == "cv" and getattr(value, "random_state", 0) is None:
            value.random_state = seed % 2**32
    return model
