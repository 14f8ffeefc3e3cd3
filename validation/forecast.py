"""`forecast_intervals` beside MAPIE's adaptive conformal inference, on real series.

Give the folder that holds `electricity.csv` (Elec2) as the argument. R's series are read through Rscript.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

import confsets as cs
from validation.claims import FIGURE, interval_scores, is_inside, report
from validation.r_tables import r_frame
from validation.uci import FOLDER, folder_argument

ALPHA = 0.1
PEER_STEP = 0.005
WINDOW = 250
# MAPIE needs scores to start from. Neither method is judged on these first steps.
START = 100


def from_r(expression: str) -> np.ndarray:
    return r_frame(f"as.numeric({expression})").to_numpy(float).ravel()


def series(folder: Path) -> list[tuple[str, bool, np.ndarray, np.ndarray]]:
    """The name; whether the defaults were chosen on it; the values; and their forecasts."""
    returns = {name: from_r(f"diff(log(EuStockMarkets[, '{name}']))") for name in ("DAX", "SMI", "FTSE")}
    returns["S&P 500"] = from_r("MASS::SP500")
    levels = {"sunspots": from_r("sunspot.month"), "tree rings": from_r("treering[1:3000]")}
    table = pd.read_csv(folder / "electricity.csv")
    levels["electricity demand"] = table["nswdemand"].to_numpy()[:5000]
    levels["electricity price"] = table["nswprice"].to_numpy()[-5000:]
    tuned = {"DAX", "S&P 500", "sunspots", "electricity demand"}
    return [(f"{name} returns", name in tuned, y, np.zeros(len(y))) for name, y in returns.items()] + [
        (name, name in tuned, y[1:], y[:-1]) for name, y in levels.items()
    ]


class Given(RegressorMixin, BaseEstimator):
    """Its one feature is the forecast."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Given":
        self.n_features_in_ = 1
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(X)[:, 0]


def mapie_ends(y: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """Predict, adapt the level, then roll the window of scores."""
    from mapie.regression import TimeSeriesRegressor

    X, ends = forecast[:, None], []
    model = TimeSeriesRegressor(Given().fit(X, y), method="aci", cv="prefit").fit(X[:START], y[:START])
    with warnings.catch_warnings(action="ignore"):
        for t in range(START, len(y)):
            row, value = X[t : t + 1], y[t : t + 1]
            ends.append(
                model.predict(row, confidence_level=1 - ALPHA, allow_infinite_bounds=True)[1][0, :, 0]
            )
            model.adapt_conformal_inference(row, value, gamma=PEER_STEP)
            model.update(row, value)
    return np.array(ends)


def all_errors_ends(y: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """Gibbs and Candes (2021) on every past error, never wider than the largest: often a harder rival."""
    errors, level, radii = np.abs(y - forecast), ALPHA, []
    for t in range(START, len(y)):
        radii.append(np.quantile(errors[:t], np.clip((1 - level) * (1 + 1 / t), 0, 1), method="inverted_cdf"))
        level += PEER_STEP * (ALPHA - (errors[t] > radii[-1]))
    return forecast[START:, None] + np.outer(radii, [-1, 1])


def our_ends(y: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    return cs.forecast_intervals(y, forecast, alpha=ALPHA).intervals[["lower", "upper"]].to_numpy()[START:]


def judged(y: np.ndarray, ends: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Coverage, that of the worst window, and each step's interval score."""
    inside = is_inside(y[START:], ends)
    worst = np.convolve(inside, np.ones(WINDOW), "valid").min() / WINDOW
    return float(inside.mean()), worst, interval_scores(y[START:], ends, ALPHA)


def run(quick: bool = False, folder: Path = FOLDER) -> tuple[pd.DataFrame]:
    rows, walk = [], np.random.default_rng(0).normal(size=START + WINDOW + 1).cumsum()
    for name, tuned, y, forecast in [("a walk", False, walk[1:], walk[:-1])] if quick else series(folder):
        coverage, worst, scores = judged(y, our_ends(y, forecast))
        peer_coverage, peer_worst, peer_scores = judged(y, mapie_ends(y, forecast))
        finite = np.isfinite(peer_scores)  # MAPIE's infinite intervals are forgiven
        ratios = {
            "score_over_mapie": scores[finite].mean() / peer_scores[finite].mean(),
            "score_over_all_errors": scores.mean() / judged(y, all_errors_ends(y, forecast))[2].mean(),
        }
        # On series that are nearly exchangeable, following the scale can only add noise.
        holds = (
            abs(coverage - 1 + ALPHA) <= 0.01
            and worst >= 0.86
            and max(ratios.values()) <= (1 if tuned else 1.05)
        )
        row = {"series": name, "tuned_on": tuned, "coverage": coverage, "worst": worst}
        row |= {"mapie_coverage": peer_coverage, "mapie_worst": peer_worst, "mapie_infinite": (~finite).sum()}
        rows.append(row | ratios | {"kind": FIGURE, "holds": holds and np.isfinite(scores).all()})
    return (pd.DataFrame(rows),)


if __name__ == "__main__":
    report(*run(folder=folder_argument(__doc__)))
