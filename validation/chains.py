"""How much of the long-run law a 95% set covers when its rows are a series, with and without
`serial=True`."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import confsets as cs
from validation.claims import FIGURE, report

ALPHA = 0.05
# The least mean coverage that the manual states for a bounded set under serial=True.
LEAST_COVERAGE = 0.93


def track(rho: float, n: int, rng: np.random.Generator) -> np.ndarray:
    """A stationary autoregression in the plane, with standard normal positions."""
    noise = rng.normal(size=(n, 2))
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


def metropolis(step: float, n: int, rng: np.random.Generator) -> np.ndarray:
    """A random-walk sampler of the same law."""
    draws = np.empty((n, 2))
    here = rng.normal(size=2)
    for at, (move, threshold) in enumerate(
        zip(rng.normal(0, step, (n, 2)), rng.exponential(size=n), strict=True)
    ):
        there = here + move
        if (there @ there - here @ here) / 2 < threshold:
            here = there
        draws[at] = here
    return draws


SERIES: dict[str, Callable[[int, np.random.Generator], np.ndarray]] = {
    **{f"autocorrelation {rho:g}": partial(track, rho) for rho in (0, 0.5, 0.9, 0.98, 0.99)},
    "Metropolis, step 0.3": partial(metropolis, 0.3),
}


def trial(rows: np.ndarray, new: np.ndarray) -> dict[str, float]:
    plain = cs.prediction_set(rows, alpha=ALPHA)
    with warnings.catch_warnings(action="ignore", category=cs.SmallSampleWarning):
        serial = cs.prediction_set(rows, alpha=ALPHA, serial=True)
    volume = serial.summary["volume"].item()
    is_bounded = np.isfinite(volume)
    return {
        "plain": plain.contains(new).mean(),
        "says so": "serially dependent" in repr(plain),
        "bounded": is_bounded,
        "serial": serial.contains(new).mean() if is_bounded else np.nan,
        "volume ratio": volume / plain.summary["volume"].item() if is_bounded else np.nan,
    }


def run(quick: bool = False) -> tuple[pd.DataFrame]:
    found = []
    for name, series in SERIES.items():
        for n in (1000,) if quick else (1000, 10_000):
            rng = np.random.default_rng(0)
            repeats = 2 if quick else 30
            trials = pd.DataFrame([trial(series(n, rng), rng.normal(size=(3000, 2))) for _ in range(repeats)])
            row = {"series": name, "rows": n, **trials.astype(float).mean(), "error": trials["serial"].sem()}
            # The whole space covers everything, so it counts as 1 in the claim, though not in the table.
            covered = trials["serial"].fillna(1)
            found.append(
                row | {"kind": FIGURE, "holds": covered.mean() + 2 * covered.sem() >= LEAST_COVERAGE}
            )
    return (pd.DataFrame(found),)


if __name__ == "__main__":
    report(*run())
