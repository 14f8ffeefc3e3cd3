"""The built-in centre gets no markedly worse across any threshold in its code.

Each case fits the same rows on either side of one threshold. The loss is the 90% quantile of the absolute
errors on new rows, which is half the length of an interval of one width.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from confsets.core.features import MOST_INDICATORS, read_features
from confsets.regression.model.centre import fit_centre
from validation.claims import FIGURE, report

# A step is a jump if the log loss rises by this much, beyond two standard errors.
JUMP = 0.05
NEW_ROWS = 2000
# What changes; the pilot's rows, numeric columns and categories before and after; and the repeats.
THRESHOLDS = (
    ("curves begin", (19, 2, 0), (20, 2, 0), 40),
    ("trees begin", (59, 4, 0), (60, 4, 0), 20),
    ("two folds", (9999, 4, 0), (10_000, 4, 0), 3),
    ("a second covariate", (600, 1, 0), (600, 2, 0), 10),
    ("the surface chooses", (600, 3, 0), (600, 4, 0), 10),
    ("curves choose", (600, 12, 0), (600, 13, 0), 6),
    ("lines choose", (1500, 100, 0), (1500, 101, 0), 3),
    ("digits begin", (6000, 2, MOST_INDICATORS), (6000, 2, MOST_INDICATORS + 1), 3),
)


def log_loss(n: int, d: int, categories: int, bearing: int, repeat: int) -> float:
    """Only the first `bearing` columns, and at most three, bear on the response."""

    def draws(stream: int) -> np.ndarray:
        return np.random.default_rng([repeat, stream]).normal(size=NEW_ROWS + n)

    X = pd.DataFrame({f"x{at}": draws(at + 2) for at in range(d)})
    a, b, c = (X[f"x{at}"].to_numpy() if at < bearing else 0 for at in range(3))
    y = 2 * np.sin(2 * a) + np.abs(b) + b * c + draws(0)
    if categories:
        codes = (1e6 * np.abs(draws(1))).astype(int) % MOST_INDICATORS
        X["group"] = pd.Categorical(codes, range(categories))
        y += 2 * np.sin(codes)
    rows, _, encoding = read_features(X, compact=True)
    model = fit_centre(rows[NEW_ROWS:], y[NEW_ROWS:], np.arange(n), True, 0, encoding=encoding)[0]
    return float(np.log(np.quantile(np.abs(y[:NEW_ROWS] - model.predict(rows[:NEW_ROWS])), 0.9)))


def steps(quick: bool) -> Iterator[dict]:
    for name, before, after, repeats in THRESHOLDS[:2] if quick else THRESHOLDS:
        rises = pd.Series(
            log_loss(*after, before[1], repeat) - log_loss(*before, before[1], repeat)
            for repeat in range(repeats)
        )
        holds = rises.mean() - 2 * rises.sem() < JUMP
        yield {"threshold": name, "rise": rises.mean(), "error": rises.sem(), "kind": FIGURE, "holds": holds}


def run(quick: bool = False) -> tuple[pd.DataFrame]:
    return (pd.DataFrame(steps(quick)),)


if __name__ == "__main__":
    report(*run())
