"""`detect_anomalies` keeps its false discovery rate, and finds as much as scikit-learn's detectors.

Run with `python -m validation.anomalies [folder]`. The folder's `anomalies/` holds ten tables of ADBench
(Han, Hu, Huang, Jiang and Zhao, 2022) as CSV files, whose column `anomaly` is 1 for an anomaly. Five more
tables come from R's mlbench package.
"""

import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import false_discovery_control
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import confsets as cs
from validation.claims import FIGURE, GOAL, GUARANTEE, report
from validation.r_tables import r_table
from validation.uci import FOLDER, folder_argument

FDR = 0.2
SPLITS = 12
# Found by a search for bags on which the naive procedure does badly.
BAG = np.array([0, 0.6, 1.6, 1.7, 5, 5.2, 7, 7.2, 8.4, 8.7, 10.6])
# The default score's constants were chosen on these tables, on other splits than the study's.
TUNED_ON = (
    *("annthyroid", "cardio", "cardiotocography", "fault", "mammography"),
    *("pageblocks", "thyroid", "vowels", "waveform", "wilt"),
)
# These were looked at only afterwards. Each has its column of classes, and the classes that are anomalies.
SET_ASIDE = {
    "BreastCancer": ("Class", ["malignant"]),
    "Ionosphere": ("Class", ["bad"]),
    "PimaIndiansDiabetes": ("diabetes", ["pos"]),
    "Satellite": ("classes", ["cotton crop", "damp grey soil", "vegetation stubble"]),
    "Shuttle": ("Class", ["Fpv.Close", "Fpv.Open", "Bypass", "Bpv.Close", "Bpv.Open"]),
}
PEERS = ("5 neighbours", "LocalOutlierFactor", "IsolationForest", "OneClassSVM")


def exact_rates() -> pd.DataFrame:
    """Every way to call two of the bag's rows new. None is an anomaly, so any flag is false."""
    score, naive, ours = cs.scores.kde(1.0), [], []
    for pair in itertools.combinations(range(len(BAG)), 2):
        data, new = np.delete(BAG, pair), BAG[list(pair)]
        pvalues = cs.conformal_pvalues(data, new, score=score)["p_value"]
        naive.append((false_discovery_control(pvalues) <= FDR + 1e-12).any())
        ours.append(cs.detect_anomalies(data, new, fdr=FDR, score=score, method="full")["anomaly"].any())
    procedures = ["Benjamini-Hochberg on conformal_pvalues", "detect_anomalies"]
    rates = pd.DataFrame({"procedure": procedures, "fdr": [np.mean(naive), np.mean(ours)], "allowed": FDR})
    holds = (rates["fdr"] > FDR) == [True, False]
    return rates.assign(claim=["fails", "controls"], kind=[FIGURE, GUARANTEE], holds=holds)


def _nearest_row(pilot: np.ndarray) -> Any:
    """A model that gives each row it has seen a score of 0."""
    tree = KDTree(pilot)
    return lambda points: tree.query(points)[0]


def _batch(kind: str, m: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    strange = np.arange(m) < (0 if kind == "none" else m // 5)
    angles = rng.uniform(0, 2 * np.pi, m) if kind == "scattered" else rng.normal(0, 0.02, m)
    radii = rng.uniform(4, 12, m) if kind == "scattered" else rng.normal(6, 0.1, m)
    anomalies = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(strange[:, None], anomalies, rng.normal(size=(m, 2))), strange


def simulated_rates() -> pd.DataFrame:
    """Normal data, and a batch in which no row or a fifth are anomalies, scattered or in one tight cluster.

    Each case has two claims: the rate, and a power of 0.7 on scattered anomalies or under "split" on a
    cluster.
    """
    scores = {name: name for name in ("remoteness", "kde", "knn", "mixture", "kmeans", "pseudo_density")}
    scores["fitted"] = cs.scores.fitted(_nearest_row)
    sizes = [(60, 5, 200), (1500, 100, 40)]
    rng, found = np.random.default_rng(0), []
    cases = [("full", "none"), *itertools.product(("full", "split"), ("scattered", "clustered"))]
    for (n, m, repeats), name, (method, kind) in itertools.product(sizes, scores, cases):
        if kind == "clustered" and m < 10:
            continue
        false, power = np.empty(repeats), np.empty(repeats)
        for repeat in range(repeats):
            data, (new, strange) = rng.normal(size=(n, 2)), _batch(kind, m, rng)
            flags = cs.detect_anomalies(data, new, fdr=FDR, score=scores[name], method=method)["anomaly"]
            false[repeat] = flags[~strange].sum() / max(flags.sum(), 1)
            power[repeat] = flags[strange].mean()
        error = false.std(ddof=1) / np.sqrt(repeats)
        case = {"score": name, "method": method, "anomalies": kind, "n": n, "new": m}
        rate = {"measure": "fdr", "found": false.mean(), "error": error, "kind": GUARANTEE}
        found.append(case | rate | {"holds": false.mean() <= FDR + 3 * error})
        if kind != "none" and (method, kind) != ("full", "clustered"):
            found.append(
                case
                | {"measure": "power", "found": power.mean(), "kind": FIGURE, "holds": power.mean() >= 0.7}
            )
    return pd.DataFrame(found)


def power_by_size() -> pd.DataFrame:
    """One normal and three lognormal columns, and a batch of 100 with five rows at 8 in the first."""
    found = []
    for n in (500, 700, 998, 1000, 1100, 1300, 1600, 2000, 5000, 20_000):
        powers = []
        for seed in range(20):
            rows = np.random.default_rng([n, seed]).normal(size=(n + 100, 4))
            rows[:, 1:] = np.exp(rows[:, 1:])
            rows[:5, 0] = 8
            powers.append(cs.detect_anomalies(rows[100:], rows[:100])["anomaly"][:5].mean())
        found.append({"n": n, "power": np.mean(powers), "kind": FIGURE, "holds": np.mean(powers) >= 0.8})
    return pd.DataFrame(found)


def _table(name: str, folder: Path) -> pd.DataFrame:
    if name in TUNED_ON:
        return pd.read_csv(folder / "anomalies" / f"{name}.csv")
    table = r_table("mlbench", name).drop(columns="Id", errors="ignore").dropna()
    column, anomalous = SET_ASIDE[name]
    return table.drop(columns=column).assign(anomaly=table[column].isin(anomalous).astype(int))


def _divided(table: pd.DataFrame, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three quarters of the ordinary rows; a batch of up to 450 others and a ninth as many anomalies; and
    which of the batch those are."""
    rng = np.random.default_rng([seed, len(table)])
    rows = table.drop(columns="anomaly").to_numpy(float)
    ordinary = rng.permutation(rows[table["anomaly"] == 0])
    # OneClassSVM takes time quadratic in the rows, so the largest table is cut short.
    data, others = np.split(ordinary, [min(3 * len(ordinary) // 4, 10_000)])
    others = others[:450]
    anomalies = rng.permutation(rows[table["anomaly"] == 1])[: len(others) // 9]
    batch = np.vstack([others, anomalies])
    return data, batch, np.arange(len(batch)) >= len(others)


def _peer_scores(name: str, pilot: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A detector with scikit-learn's defaults, on standardised columns. Larger is stranger."""
    scaler = StandardScaler().fit(pilot)
    pilot = scaler.transform(pilot)
    points = scaler.transform(points)
    if name == "5 neighbours":
        distances, _ = NearestNeighbors(n_neighbors=5).fit(pilot).kneighbors(points)
        return distances.mean(axis=1)
    detectors = {
        "LocalOutlierFactor": LocalOutlierFactor(novelty=True),
        "IsolationForest": IsolationForest(random_state=0),
        "OneClassSVM": OneClassSVM(),
    }
    return -detectors[name].fit(pilot).score_samples(points)


def _detected(name: str, data: np.ndarray, batch: np.ndarray) -> pd.DataFrame:
    """A peer is fitted to half the data, and its scores then go through the same procedure as ours."""
    if name == "confsets":
        return cs.detect_anomalies(data, batch, fdr=FDR)
    pilot, ranked = np.array_split(data, 2)
    ranked_scores, new_scores = np.split(_peer_scores(name, pilot, np.vstack([ranked, batch])), [len(ranked)])
    return cs.detect_anomalies(ranked_scores, new_scores, fdr=FDR, score="precomputed")


def on_real_tables(folder: Path, names: Sequence[str], splits: int) -> pd.DataFrame:
    """A row for each table, split and detector: its AUROC, its power, and its share of false flags."""
    found = []
    for name in names:
        table = _table(name, folder)
        for split, detector in itertools.product(range(splits), ("confsets", *PEERS)):
            data, batch, is_anomaly = _divided(table, split)
            answer = _detected(detector, data, batch)
            flags = answer["anomaly"].to_numpy()
            found.append(
                {
                    "table": name,
                    "split": split,
                    "detector": detector,
                    "auroc": roc_auc_score(is_anomaly, -answer["p_value"]),
                    "power": flags[is_anomaly].mean(),
                    "false": flags[~is_anomaly].sum() / max(flags.sum(), 1),
                }
            )
    return pd.DataFrame(found)


def by_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each table and a column for each detector, and then the means."""
    means = results.pivot_table(measure, "table", "detector", sort=False)
    totals = means.groupby(np.where(means.index.isin(TUNED_ON), "tuned on", "set aside"), sort=False).mean()
    return pd.concat([means, totals]).rename_axis(index="table", columns=None)


def claims(results: pd.DataFrame) -> pd.DataFrame:
    auroc = by_table(results, "auroc")
    power = by_table(results, "power").loc["tuned on", "confsets"]
    leads = auroc["confsets"] - auroc["5 neighbours"]
    false = results.loc[results["detector"] == "confsets", "false"]
    stated = [
        ("1 - false discovery rate", 1 - false.mean(), 1 - FDR - 3 * false.sem(), GUARANTEE),
        ("mean AUROC", auroc.loc["tuned on", "confsets"], 0.88, FIGURE),
        ("least lead in AUROC over the neighbours", leads.filter(TUNED_ON).min(), -0.05, FIGURE),
        ("the same, on the tables set aside", leads.filter(SET_ASIDE).min(), -0.05, GOAL),
        ("mean power", power, 0.33, FIGURE),
        ("mean power", power, 0.40, GOAL),
    ]
    table = pd.DataFrame(stated, columns=["claim", "found", "at_least", "kind"])
    return table.assign(holds=table["found"] >= table["at_least"])


def run(quick: bool = False, folder: Path = FOLDER) -> tuple[pd.DataFrame, ...]:
    """Each real table's AUROC and power, and the claims about them. A full run adds the simulations."""
    names = ("thyroid", "Ionosphere") if quick else (*TUNED_ON, *SET_ASIDE)
    with warnings.catch_warnings(action="ignore", category=cs.SmallSampleWarning):
        results = on_real_tables(folder, names, splits=1 if quick else SPLITS)
        simulations = () if quick else (exact_rates(), simulated_rates(), power_by_size())
    measures = [
        by_table(results, measure).reset_index().assign(measure=measure) for measure in ("auroc", "power")
    ]
    return *measures, claims(results), *simulations


if __name__ == "__main__":
    report(*run(folder=folder_argument(__doc__)))
