"""Default intervals on small real tables, beside least squares and jackknife+, and where splitting starts.

Each row is left out in turn, or 60 random ones of a larger table. R's tables are read through Rscript.
"""

import numpy as np
import pandas as pd
from scipy import stats

import confsets as cs
from confsets.regression.unsplit.ranker import is_small
from validation.claims import FIGURE, GOAL, GUARANTEE, interval_scores, report
from validation.r_tables import r_table

ALPHA = 0.1
MOST_LEFT_OUT = 60
# Each table's package, and its response and covariates. A response alone stands for all the other columns.
TUNED_ON = {
    "stackloss": ("datasets", "stack.loss"),
    "trees": ("datasets", "Volume"),
    "mtcars": ("datasets", "mpg wt hp qsec am"),
    "hills": ("MASS", "time"),
    "swiss": ("datasets", "Fertility"),
    "UScrime": ("MASS", "y"),
    "cars": ("datasets", "dist"),
    "ToothGrowth": ("datasets", "len"),
    "mammals": ("MASS", "brain"),
    "Cars93": ("MASS", "Price Horsepower Weight EngineSize Wheelbase MPG.city"),
    "airquality": ("datasets", "Ozone Solar.R Wind Temp"),
    "mcycle": ("MASS", "accel"),
    "cats": ("MASS", "Hwt"),
    "GAGurine": ("MASS", "GAG"),
}
SET_ASIDE = {
    "attitude": ("datasets", "rating"),
    "LifeCycleSavings": ("datasets", "sr"),
    "rock": ("datasets", "perm"),
    "whiteside": ("MASS", "Gas"),
    "birthwt": ("MASS", "bwt age lwt race smoke ptl ht ui ftv"),
    "cpus": ("MASS", "perf syct mmin mmax cach chmin chmax"),
    "warpbreaks": ("datasets", "breaks"),
    "Puromycin": ("datasets", "rate"),
    "quine": ("MASS", "Days"),
    "faithful": ("datasets", "eruptions"),
}
# Tables from which samples are drawn on either side of the size at which splitting starts. The first three
# helped to choose that size.
LARGER = {
    "Boston": ("MASS", "medv"),
    "quakes": ("datasets", "stations"),
    "ChickWeight": ("datasets", "weight Time Diet"),
    "diamonds": ("ggplot2", "price carat depth table"),
    "midwest": ("ggplot2", "percbelowpoverty perchsd percollege percprof popdensity percwhite state"),
    "flchain": ("survival", "kappa age sex lambda"),
}
CODED_CATEGORIES = ("race", "Diet")


def read_table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    package, columns = (TUNED_ON | SET_ASIDE | LARGER)[name]
    response, *covariates = columns.split()
    table = r_table(package, name)
    table = (table[[response, *covariates]] if covariates else table).dropna()
    table = table.astype({column: "category" for column in CODED_CATEGORIES if column in table})
    return table.drop(columns=response), table[response].to_numpy(float)


def ours(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    return cs.prediction_intervals(X, y, new, alpha=ALPHA).intervals[["lower", "upper"]].to_numpy()


def least_squares(design: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The textbook interval, from Student's t."""
    inverse = np.linalg.pinv(design)
    freedom = len(y) - np.linalg.matrix_rank(design)
    variance = np.sum((y - design @ inverse @ y) ** 2) / freedom
    half = stats.t.ppf(1 - ALPHA / 2, freedom) * np.sqrt(variance * (1 + np.sum((new @ inverse) ** 2)))
    return new @ inverse @ y + np.array([-half, half])


def jackknife_plus(design: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Around least squares (Barber, Candes, Ramdas and Tibshirani, 2021)."""
    inverse = np.linalg.pinv(design)
    errors = (y - design @ inverse @ y) / (1 - np.diag(design @ inverse))
    fits = new @ inverse @ y - (new @ inverse) * errors
    rank = int(ALPHA * (len(y) + 1))
    return np.array([np.sort(fits - np.abs(errors))[rank - 1], np.sort(fits + np.abs(errors))[-rank]])


def length_and_score(ends: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.array([np.diff(ends).mean(), interval_scores(y, ends, ALPHA).mean()])


def left_out(name: str, most: int) -> dict:
    """Lengths and scores are over those of least squares."""
    X, y = read_table(name)
    design = np.column_stack([np.ones(len(y)), pd.get_dummies(X, drop_first=True).to_numpy(float)])
    rows = np.arange(len(y))
    if len(y) > most:
        rows = np.random.default_rng(0).choice(len(y), most, replace=False)
    ends = np.empty((3, len(rows), 2))
    for at, row in enumerate(rows):
        rest = np.arange(len(y)) != row
        ends[0, at] = ours(X[rest], y[rest], X[~rest])[0]
        ends[1, at] = jackknife_plus(design[rest], y[rest], design[row])
        ends[2, at] = least_squares(design[rest], y[rest], design[row])
    conformal, jackknife, textbook = (length_and_score(each, y[rows]) for each in ends)
    below = np.count_nonzero(y[rows] < ends[0, :, 0])
    above = np.count_nonzero(y[rows] > ends[0, :, 1])
    return {
        "table": name,
        "rows": len(y),
        "below": below / len(rows),
        "above": above / len(rows),
        "length": conformal[0] / textbook[0],
        "score": conformal[1] / textbook[1],
        "jackknife_length": jackknife[0] / textbook[0],
        "jackknife_score": jackknife[1] / textbook[1],
        # Whichever row is left out, the augmented sample is the whole table. So this bound is not by chance.
        "kind": GUARANTEE,
        "holds": below + above <= ALPHA * len(y),
    }


def at_the_split(name: str, repeats: int) -> dict:
    """The length and score from the smallest table that is split, over those from one row fewer."""
    X, y = read_table(name)
    width = sum(len(X[column].cat.categories) if X[column].dtype == "category" else 1 for column in X)
    most = max(n for n in range(len(y)) if is_small(n, width))
    totals = np.zeros((2, 2))
    for seed in range(repeats):
        rows = np.random.default_rng(seed).permutation(len(y))
        new = rows[most + 1 :][:MOST_LEFT_OUT]
        for extra in (0, 1):
            data = rows[: most + extra]
            totals[extra] += length_and_score(ours(X.iloc[data], y[data], X.iloc[new]), y[new])
    length, score = totals[1] / totals[0]
    row = {"table": name, "most_unsplit": most, "length": length, "score": score}
    return row | {"kind": GOAL, "holds": 0.85 < length < 1.15}


def mean_claim(tables: str, rows: pd.DataFrame, column: str, least: float, most: float) -> dict:
    mean = stats.gmean(rows[column])
    claim = {"tables": tables, "geometric mean of": column, "value": mean, "least": least, "most": most}
    return claim | {"kind": FIGURE, "holds": least <= mean <= most}


def run(quick: bool = False) -> list[pd.DataFrame]:
    """The tables that were tuned on, those set aside, the step at the split, and the means."""
    first = slice(1 if quick else None)
    most = 5 if quick else MOST_LEFT_OUT
    tuned = pd.DataFrame([left_out(name, most) for name in [*TUNED_ON][first]])
    aside = pd.DataFrame([left_out(name, most) for name in [*SET_ASIDE][first]])
    jumps = pd.DataFrame([at_the_split(name, repeats=1 if quick else 8) for name in [*LARGER][first]])
    means = [
        mean_claim("tuned on", tuned, "length", 0, 0.80),
        mean_claim("tuned on", tuned, "score", 0, 0.76),
        mean_claim("set aside", aside, "length", 0, 0.86),
        mean_claim("set aside", aside, "score", 0, 0.87),
        mean_claim("split over unsplit", jumps, "length", 0.9, 1.1),
    ]
    return [tuned, aside, jumps, pd.DataFrame(means)]


if __name__ == "__main__":
    report(*run())
