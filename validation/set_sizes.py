"""Default sets are small: beside the oracle on known laws, and beside one bandwidth a column on real tables.

Each figure is a geometric mean over samples of the 90% set's volume, with the mean coverage beside it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import confsets as cs
from validation.claims import FIGURE, GOAL, report
from validation.r_tables import r_frame


class Law(NamedTuple):
    """A one-to-one map of a mixture of simple parts, and its log Jacobian at the mixture's draws."""

    parts: list[Any]
    bend: Callable[[np.ndarray], np.ndarray] = np.asarray
    log_stretch: Callable[[np.ndarray], Any] = lambda z: 0.0
    modes: int = 1

    def latent(self, n: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        which = rng.integers(len(self.parts), size=n)
        return np.choose(
            which[:, None], [part.rvs(n, random_state=rng).reshape(n, -1) for part in self.parts]
        )

    def heights(self, z: np.ndarray) -> np.ndarray:
        """The law's density at the images of these draws."""
        return np.mean([part.pdf(z).ravel() for part in self.parts], axis=0) / np.exp(self.log_stretch(z))

    def oracle_volume(self) -> float:
        density = self.heights(self.latent(400_000, 0))
        return float(np.mean((density >= np.quantile(density, 0.1)) / density))


class Polar:
    """Rows near a circle of radius 5."""

    def rvs(self, n: int, random_state: np.random.Generator) -> np.ndarray:
        points = random_state.normal(5, 0.5, n) * np.exp(2j * np.pi * random_state.random(n))
        return np.column_stack([points.real, points.imag])

    def pdf(self, z: np.ndarray) -> np.ndarray:
        radius = np.linalg.norm(z, axis=1)
        return stats.norm(5, 0.5).pdf(radius) / (2 * np.pi * radius)


def chain(d: int, r: float) -> np.ndarray:
    return r ** np.abs(np.subtract.outer(range(d), range(d)))


def gaussian(covariance: Any, mean: Any = None) -> Any:
    return stats.multivariate_normal(mean, covariance)


def lognormal(d: int, r: float, sd: float) -> Law:
    return Law([gaussian(sd**2 * chain(d, r))], np.exp, lambda z: z.sum(axis=1))


def banana(d: int) -> Law:
    second = np.eye(d)[1]
    return Law([gaussian(np.diag(1 - 0.84 * second))], lambda z: z + z[:, :1] ** 2 * second)


BLOBS = [(chain(5, 0.7), [0] * 5), (chain(5, -0.5), [5] * 5), (0.3 * np.eye(5), [5, -5, 5, -5, 0])]
# With what bandwidth="diagonal" gives, over the oracle, at 100 and at 1,000 rows.
LAWS = {
    "normal, d = 2, r = 0.99": (Law([gaussian(chain(2, 0.99))]), 1.33, 1.05),
    "normal, d = 5": (Law([gaussian(chain(5, 0.8))]), 1.86, 1.31),
    "normal, d = 10": (Law([gaussian(chain(10, 0.8))]), 7.91, 3.10),
    "lognormal, d = 1": (lognormal(1, 0, 1), 1.07, 1.01),
    "lognormal, d = 2": (lognormal(2, 0.8, 1), 2.02, 1.24),
    "lognormal, d = 5": (lognormal(5, 0.7, 0.7), 3.94, 2.57),
    "Student, d = 3": (Law([stats.multivariate_t(None, chain(3, 0.7), 3)]), 1.44, 1.12),
    "tight beside wide": (Law([gaussian(0.01, [0, 0]), gaussian(2, [6, 0])], modes=2), 1.51, 1.22),
    "l_shape": (Law([gaussian([4, 0.25], [1.9, 0]), gaussian([0.25, 4], [0, 1.9])], modes=2), 1.21, 1.04),
    "banana, d = 2": (banana(2), 1.36, 1.05),
    "banana, d = 5": (banana(5), 3.45, 2.31),
    "ring": (Law([Polar()], modes=0), 1.34, 1.03),
    "three blobs, d = 5": (Law([gaussian(*blob) for blob in BLOBS], modes=3), 2.54, 1.48),
}
TARGETS = {100: 1.3, 1000: 1.07}
# A figure holds within this many standard errors.
NOISE = 2

# As R expressions, with what bandwidth="diagonal" gives.
DIAMONDS = "ggplot2::diamonds[seq(1, 53940, 18), ]"
TUNED_ON = {
    "faithful": 55.6,
    "MASS::geyser": 95.7,
    f"{DIAMONDS}[c('carat', 'price')]": 5451,
    "iris[1:4]": 7.81,
    "airquality[1:4]": 1.23e7,
    "diff(log(EuStockMarkets))": 1.06e-6,
    "MASS::crabs[4:8]": 4630,
    "MASS::Boston[c('crim', 'nox', 'dis', 'lstat', 'medv')]": 8849,
    "get(data(PimaIndiansDiabetes2, package = 'mlbench'))[2:7]": 5.66e9,
    f"{DIAMONDS}[c('carat', 'depth', 'price', 'x', 'y', 'z')]": 1075,
}
# No constant of the method was chosen on these.
SET_ASIDE = (
    "MASS::Pima.te[2:7]",
    "MASS::Cars93[c('Price', 'MPG.city', 'Horsepower', 'Weight')]",
    "MASS::Sitka[1:2]",
    "swiss",
    "USArrests",
    "Seatbelts[, 2:6]",
    "attenu[c('mag', 'dist', 'accel')]",
    "get(data(Ozone, package = 'mlbench'))[4:8]",
    "get(data(Satellite, package = 'mlbench'))[17:20]",
    "get(data(Vowel, package = 'mlbench'))[2:6]",
)


def measured(splits: list[list[np.ndarray]], **options: Any) -> dict[str, float]:
    sets = [cs.kde_prediction_set(data, **options) for data, _ in splits]
    summary = pd.concat([s.summary for s in sets])
    coverage = np.mean([s.contains(new).mean() for s, (_, new) in zip(sets, splits, strict=True)])
    return {
        "volume": stats.gmean(summary.volume),
        # Of the logarithm, and so a share of the volume.
        "error": np.log(summary.volume).sem(),
        "coverage": coverage,
        "one_piece": (summary.components == 1).mean(),
    }


def is_within(ratio: float, error: float, limit: float) -> bool:
    return bool(np.log(ratio / limit) <= NOISE * error)


def with_mean(
    rows: list[dict[str, Any]], column: str, limit: float, counted: Any = slice(None)
) -> pd.DataFrame:
    """The rows, and the claim that the geometric mean of a column, over those counted, is within its
    limit."""
    table = pd.DataFrame(rows)
    mean = stats.gmean(table[column][counted])
    errors = table["error"][counted]
    error = np.linalg.norm(errors) / len(errors)
    last = {
        table.columns[0]: "geometric mean",
        column: mean,
        "error": error,
        "holds": is_within(mean, error, limit),
    }
    return pd.DataFrame([*rows, last]).assign(kind=FIGURE)


def laws(n: int, samples: int) -> list[pd.DataFrame]:
    """The sizes, and the goal that a law with one mode gets a set in one piece."""
    rows = []
    for name, (law, *diagonals) in LAWS.items():
        diagonal = dict(zip(TARGETS, diagonals, strict=True))[n]
        found = measured(
            [np.split(law.bend(law.latent(n + 500, seed)), [n]) for seed in range(1, samples + 1)]
        )
        ratio = found.pop("volume") / law.oracle_volume()
        row = {"law": name, "n": n, "over_oracle": ratio, "diagonal": diagonal, **found}
        rows.append(row | {"holds": is_within(ratio, found["error"], 1.1 * diagonal)})
    one_mode = pd.DataFrame([row for row in rows if LAWS[row["law"]][0].modes == 1])[
        ["law", "n", "one_piece"]
    ]
    return [
        with_mean(rows, "over_oracle", TARGETS[n]),
        one_mode.assign(kind=GOAL, holds=one_mode["one_piece"] >= 0.9),
    ]


def read_table(source: str) -> np.ndarray:
    return r_frame(f"data.matrix(na.omit(as.data.frame({source})))").to_numpy(float)


def fifths(rows: np.ndarray, samples: int) -> list[Any]:
    """Random splits into four fifths to build on, and one to test."""
    shuffled = (np.random.default_rng(seed).permutation(rows) for seed in range(samples))
    return [np.split(table, [int(0.8 * len(rows))]) for table in shuffled]


def tables(known: dict[str, float | None], target: float, samples: int) -> pd.DataFrame:
    """The target is for the tables of four or more columns."""
    rows = []
    for source, diagonal in known.items():
        table = read_table(source)
        splits = fifths(table, samples)
        found = measured(splits)
        ratio = found.pop("volume") / (diagonal or measured(splits, bandwidth="diagonal")["volume"])
        row = {"table": source[-50:], "rows": len(table), "columns": table.shape[1], "over_diagonal": ratio}
        rows.append(row | found | {"holds": is_within(ratio, found["error"], 1.1)})
    return with_mean(rows, "over_diagonal", target, counted=[row["columns"] >= 4 for row in rows])


def run() -> list[pd.DataFrame]:
    return [
        *laws(100, 12),
        *laws(1000, 20),
        tables(dict(TUNED_ON), 0.42, 5),
        tables(dict.fromkeys(SET_ASIDE), 0.8, 6),
    ]


if __name__ == "__main__":
    report(*run())
