"""Centiles are as sharp as those of R's gamlss, and with many covariates sharper than crepes'.

Give the folder that holds `concrete.csv`, `bike.csv` and `protein.csv` as the argument. R's tables are read,
and gamlss is run, through Rscript.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom, gmean

import confsets as cs
from validation import regression_sets
from validation.claims import FIGURE, GOAL, GUARANTEE, report
from validation.r_tables import r_frame
from validation.uci import FOLDER, folder_argument

QS = np.array([0.025, 0.1, 0.5, 0.9, 0.975])
FOLDS = 4
# Each is an R expression for a table of x and then y.
TUNED_ON = {
    "dbbmi": "gamlss.data::dbbmi[c('age', 'bmi')]",
    "flchain": "subset(survival::flchain, mgus == 0)[c('age', 'kappa')]",
    "abdom": "gamlss.data::abdom[c('x', 'y')]",
    "GAGurine": "MASS::GAGurine",
}
SET_ASIDE = {
    "grip": "gamlss.data::grip[c('age', 'grip')]",
    "lungFunction": "gamlss.data::lungFunction[c('height', 'slf')]",
    "rent": "gamlss.data::rent[c('Fl', 'R')]",
}
# It reads x, y and fold, and writes each row's quantiles from a fit to the other folds, and that fit's time.
# A row whose fold is negative is never predicted.
GAMLSS = """{
suppressMessages(library(gamlss))
rows <- given
found <- matrix(NA, nrow(rows), 6)
for (k in unique(rows$fold[rows$fold >= 0])) {
  known <- rows[rows$fold != k, ]
  new <- rows[rows$fold == k, "x", drop = FALSE]
  seconds <- system.time(capture.output({
    m <- gamlss(y ~ pb(sqrt(x)), ~pb(sqrt(x)), ~pb(sqrt(x)), family = BCTo, data = known, trace = FALSE)
    p <- predictAll(m, newdata = new, data = known)
  }))[["user.self"]]
  each <- sapply(c(0.025, 0.1, 0.5, 0.9, 0.975), qBCTo, p$mu, p$sigma, p$nu, p$tau)
  found[rows$fold == k, ] <- cbind(each, seconds)
}
found
}"""


def read_pairs(name: str) -> pd.DataFrame:
    """x, y, and a random fold."""
    rows = r_frame(f"na.omit({(TUNED_ON | SET_ASIDE)[name]})")
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    return rows.set_axis(["x", "y"], axis=1).assign(fold=folds)


def by_gamlss(rows: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Each row's quantiles from the other folds, and the seconds for one fold."""
    found = r_frame(GAMLSS, rows).to_numpy()
    return found[:, :-1], found[:, -1].mean()


def by_confsets(rows: pd.DataFrame) -> tuple[np.ndarray, float]:
    found = np.empty((len(rows), len(QS)))
    seconds = []
    for fold in range(FOLDS):
        known = rows[rows["fold"] != fold]
        start = time.process_time()
        quantiles = cs.prediction_intervals(known[["x"]], known["y"]).quantiles(
            rows[rows["fold"] == fold], QS
        )
        seconds.append(time.process_time() - start)
        found[rows["fold"] == fold] = quantiles["value"].to_numpy().reshape(len(QS), -1).T
    return found, float(np.median(seconds))


def pinball(y: np.ndarray, quantiles: np.ndarray, qs: np.ndarray) -> np.ndarray:
    """The mean loss at each q."""
    errors = y[:, None] - quantiles
    return np.maximum(qs * errors, (qs - 1) * errors).mean(axis=0)


def gamlss_chart(name: str) -> pd.DataFrame:
    """Its curves from all the rows, with a column for each q. They bend most at low x, so the points are
    closer there."""
    rows = read_pairs(name).assign(fold=-1)
    x = rows["x"].min() + np.ptp(rows["x"]) * np.linspace(0, 1, 40) ** 2
    grid = pd.DataFrame({"x": x, "y": np.nan, "fold": 0})
    quantiles = by_gamlss(pd.concat([grid, rows]))[0][: len(grid)]
    return pd.DataFrame(quantiles, columns=QS).assign(x=grid["x"], table=name)


def compared(name: str, rows: pd.DataFrame, peer: tuple[np.ndarray, float]) -> dict:
    y = rows["y"].to_numpy()
    ours, seconds = by_confsets(rows)
    misses = pd.DataFrame({"below": y < ours[:, 0], "above": y > ours[:, -1]})
    fifths = rows["x"].rank(method="first").to_numpy() * 5 // (len(rows) + 1)
    row = {
        "table": name,
        "rows": len(rows),
        "loss_ratio": gmean(pinball(y, ours, QS) / pinball(y, peer[0], QS)),
    }
    row |= {**misses.mean(), "worst_fifth": misses.groupby(fifths).mean().max(axis=None)}
    holds = misses.sum().max() <= binom.ppf(0.999, len(rows), QS[0])
    return row | {"speed_up": peer[1] / seconds, "kind": GUARANTEE, "holds": holds}


def beside_gamlss(names: list[str], stated: float) -> pd.DataFrame:
    """`stated` is the manual's figure for the pinball loss over gamlss'."""
    tables = {name: read_pairs(name) for name in names}
    found = pd.DataFrame([compared(name, rows, by_gamlss(rows)) for name, rows in tables.items()])
    ratio = gmean(found["loss_ratio"])
    overall = [
        {"table": "geometric mean", "loss_ratio": ratio, "kind": FIGURE, "holds": ratio <= stated + 0.01},
        {"table": "at most 1.01", "loss_ratio": ratio, "kind": GOAL, "holds": ratio <= 1.01},
    ]
    return pd.concat([found, pd.DataFrame(overall)])


def crps_ratio(name: str, folder: Path, splits: int, most_rows: int = 6000) -> float:
    """On a random fifth, over that of crepes' normalised predictive system around a forest.

    The CRPS is twice the mean pinball loss over 19 quantiles. crepes trains on half the rows.
    """
    from crepes import WrapRegressor
    from crepes.extras import DifficultyEstimator
    from sklearn.ensemble import RandomForestRegressor

    X, y = regression_sets.read_table(name, folder)
    dummies = pd.get_dummies(X).to_numpy(float)
    qs = np.arange(1, 20) / 20
    losses = np.zeros(2)
    for seed in range(splits if len(y) < 2000 else 1):
        order = np.random.default_rng(seed).permutation(len(y))[:most_rows]
        old, new = np.split(order, [len(order) * 4 // 5])
        train, rank = np.array_split(old, 2)
        ours = cs.prediction_intervals(X.iloc[old], y[old]).quantiles(X.iloc[new], qs)["value"].to_numpy()
        forest = RandomForestRegressor(oob_score=True, random_state=0).fit(dummies[train], y[train])
        difficulty = DifficultyEstimator().fit(dummies[train], residuals=y[train] - forest.oob_prediction_)
        peer = WrapRegressor(forest)
        peer.calibrate(dummies[rank], y[rank], de=difficulty, cps=True)
        theirs = peer.predict_cps(dummies[new], higher_percentiles=list(100 * qs))
        losses += [pinball(y[new], each, qs).mean() for each in (ours.reshape(len(qs), -1).T, theirs)]
    return losses[0] / losses[1]


def beside_crepes(names: list[str], folder: Path, splits: int) -> pd.DataFrame:
    ratios = [crps_ratio(name, folder, splits) for name in names]
    table = pd.DataFrame({"table": [*names, "geometric mean"], "crps_ratio": [*ratios, gmean(ratios)]})
    return table.assign(kind=[GOAL] * len(names) + [FIGURE], holds=table["crps_ratio"] <= 0.9)


def run(quick: bool = False, folder: Path = FOLDER) -> tuple[pd.DataFrame, ...]:
    """Beside gamlss on the tables tuned on and on those set aside; its curves, for the report; beside
    crepes."""
    tuned, aside, drawn = [["abdom"]] * 3 if quick else ([*TUNED_ON], [*SET_ASIDE], ["dbbmi", "GAGurine"])
    wide = ["protein"] if quick else [*regression_sets.FIRST_FIVE, *regression_sets.LATER_FIVE]
    return (
        beside_gamlss(tuned, 1.012),
        beside_gamlss(aside, 1.006),
        pd.concat(map(gamlss_chart, drawn)),
        beside_crepes(wide, folder, splits=1 if quick else 2),
    )


if __name__ == "__main__":
    report(*run(folder=folder_argument(__doc__)))
