"""Default sets are small: beside the oracle on known laws, and beside one bandwidth a column on real tables.

Each figure is a geometric mean over samples of the 90% set's volume, with the mean coverage beside it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import confsets as cs
from validation.claims import report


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
        "coverage": coverage,
        "one_piece": (summary.components == 1).mean(),
    }


def laws(samples: int) -> Iterator[dict[str, Any]]:
    oracles = {name: law.oracle_volume() for name, (law, *_) in LAWS.items()}
    for at, (n, target) in enumerate(TARGETS.items()):
        ratios = []
        for name, (law, *diagonal) in LAWS.items():
            found = measured(
                [np.split(law.bend(law.latent(n + 500, seed)), [n]) for seed in range(1, samples + 1)]
            )
            ratios.append(ratio := found.pop("volume") / oracles[name])
            holds = ratio <= 1.1 * diagonal[at] and (law.modes != 1 or found["one_piece"] >= 0.9)
            yield {
                "law": name,
                "n": n,
                "over_oracle": ratio,
                "diagonal": diagonal[at],
                **found,
                "holds": holds,
            }
        yield {
            "law": "geometric mean",
            "n": n,
            "over_oracle": (mean := stats.gmean(ratios)),
            "holds": mean <= target,
        }


def read_table(source: str) -> np.ndarray:
    from rpy2 import robjects

    return np.array(robjects.r(f"data.matrix(na.omit(as.data.frame({source})))"), float)


def fifths(rows: np.ndarray, samples: int) -> list[Any]:
    """Random splits into four fifths to build on, and one to test."""
    shuffled = (np.random.default_rng(seed).permutation(rows) for seed in range(samples))
    return [np.split(table, [int(0.8 * len(rows))]) for table in shuffled]


def tables(known: dict[str, float | None], target: float, samples: int) -> Iterator[dict[str, Any]]:
    """The target is for the tables of four or more columns."""
    ratios = []
    for source, diagonal in known.items():
        rows = read_table(source)
        splits = fifths(rows, samples)
        found = measured(splits)
        ratio = found.pop("volume") / (diagonal or measured(splits, bandwidth="diagonal")["volume"])
        ratios += [ratio] * (rows.shape[1] >= 4)
        yield {
            "table": source[-50:],
            "shape": rows.shape,
            "over_diagonal": ratio,
            **found,
            "holds": ratio <= 1.1,
        }
    yield {"table": "geometric mean", "over_diagonal": (mean := stats.gmean(ratios)), "holds": mean <= target}


def run() -> list[pd.DataFrame]:
    found = laws(40), tables(dict(TUNED_ON), 0.42, 5), tables(dict.fromkeys(SET_ASIDE), 0.8, 10)
    return [pd.DataFrame(rows) for rows in found]


if __name__ == "__main__":
    report(*run())
