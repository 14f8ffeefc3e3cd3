"""Coverage under one fixed seed, when the split follows the rows' content.

Over seeds the split is a simple random sample, so the guarantee is exact. But users keep to one seed, so this
measures the default, and the worst of 20 others, on sorted tables whose rows are continuous, discrete or
heavily duplicated. The score is the distance from the pilot's mean, for which the true coverage is cheap.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
import pandas as pd

from confsets.conformal.rank import cutoff_rank
from confsets.conformal.split import draw_pilot
from confsets.core.randomness import repeatable_seed
from validation.claims import FIGURE, report

ALPHA = Fraction(1, 10)
CONFIDENCE = Fraction(9, 10)
N_RANKED = 79
N_PILOT = 40
# The worst of 20 is judged, so this many standard errors are allowed.
ERRORS = 3.5

Law = Callable[[np.random.Generator, int], np.ndarray]
LAWS: dict[str, Law] = {
    "normal": lambda rng, n: rng.normal(size=(n, 1)),
    "uniform pairs": lambda rng, n: rng.random((n, 2)),
    "ratings": lambda rng, n: rng.choice(5, (n, 1), p=[0.04, 0.07, 0.2, 0.39, 0.3]).astype(float),
    "Poisson pairs": lambda rng, n: rng.poisson([2, 6], (n, 2)).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(size=(n, 1)) * (rng.random((n, 1)) < 0.3),
    "copies of 25 rows": lambda rng, n: rng.choice(np.random.default_rng(1).lognormal(size=(25, 2)), n),
}


def coverages(rows: np.ndarray, population: np.ndarray, seed: int, ranks: list[int]) -> np.ndarray:
    """The share of the population in the split set of each cutoff rank."""
    pilot = draw_pilot(rows, N_PILOT, seed)
    centre = rows[pilot].mean(axis=0)
    scores = np.sort(np.square(np.delete(rows, pilot, axis=0) - centre).sum(axis=1))
    return (np.square(population - centre).sum(axis=1) <= scores[np.negative(ranks), None]).mean(axis=1)


def run(quick: bool = False) -> tuple[pd.DataFrame]:
    repeats = 20 if quick else 500
    seeds = [repeatable_seed(seed) for seed in (None, *range(1, 3 if quick else 21))]
    ranks = [cutoff_rank(ALPHA, N_RANKED), cutoff_rank(ALPHA, N_RANKED, CONFIDENCE)]
    found = []
    for name, law in LAWS.items():
        rng = np.random.default_rng(0)
        shares = np.empty((repeats, len(seeds), 2))
        for repeat in range(repeats):
            rows = law(rng, N_PILOT + N_RANKED)
            rows = rows[np.lexsort(rows.T)]
            population = law(rng, 5000)
            shares[repeat] = [coverages(rows, population, seed, ranks) for seed in seeds]
        measures = {"mean coverage": shares[..., 0], "confidence": shares[..., 1] >= float(1 - ALPHA)}
        for measure, values in measures.items():
            means = values.mean(axis=0)
            error = float(values.std() / np.sqrt(repeats))
            row = {"law": name, "measure": measure, "default": means[0], "worst of others": means[1:].min()}
            found.append(row | {"error": error, "kind": FIGURE, "holds": means.min() + ERRORS * error >= 0.9})
    return (pd.DataFrame(found),)


if __name__ == "__main__":
    report(*run())
