"""The default score for labels: beside online-cp, beside MAPIE, and beside itself on a tenth of the rows."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import confsets as cs
from validation.bench_stream import labelled, online_cp
from validation.claims import report
from validation.selection import FDR, PEERS, around
from validation.timing import SHAPES, seconds, versus


def stream(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return cs.conjugate_predict_stream(X, y).summary


def beside_online_cp(shape: str, n: int = 2000) -> dict:
    X, y = labelled(shape, n, 10)
    ours, theirs = seconds(partial(stream, X, y)), seconds(partial(online_cp, X, y))
    return versus(f"stream, n={n}", shape, "online-cp", ours, theirs, 50)


def mapie(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    from mapie.classification import SplitConformalClassifier
    from sklearn.ensemble import HistGradientBoostingClassifier

    half, model = len(y) * 3 // 4, HistGradientBoostingClassifier(random_state=0)
    predictor = SplitConformalClassifier(model, confidence_level=0.9, prefit=False)
    return predictor.fit(X[:half], y[:half]).conformalize(X[half:], y[half:]).predict_set(new)[1]


def beside_mapie(shape: str, n: int, classes: int, budget: float = 1.0) -> dict:
    """With a quarter as many new rows. MAPIE trains on three quarters of the table."""
    X, y = labelled(shape, n + n // 4, 10, classes)
    ours = seconds(lambda: cs.classify(X[:n], y[:n], X[n:]).sets(), budget)
    theirs = seconds(partial(mapie, X[:n], y[:n], X[n:]), budget)
    stated = 0.7 if classes == 2 and n >= 3000 else None
    return versus(
        f"classify, n={n}, {classes} classes", shape, "MAPIE, boosted trees", ours, theirs, 1, stated
    )


def selection(shape: str, n: int) -> dict:
    X, y = labelled(shape, n + n // 4, 10)
    ours = seconds(lambda: cs.select(X[:n], y[:n], X[n:], fdr=FDR).frame)
    theirs = seconds(lambda: around(PEERS["boosting"], X[:n], y[:n], X[n:], range(2)).frame)
    return versus(f"select, n={n}", shape, "the same rule, boosted trees", ours, theirs, 1, stated=0.9)


def growth(shape: str, n: int) -> dict:
    """Ten times the rows may take 15 times the time and 11 times the memory."""
    X, y = labelled(shape, n, 10)
    stream(X[:5000], y[:5000])
    found = []
    for rows in (n // 10, n):
        began = time.perf_counter()
        error = stream(X[:rows], y[:rows])["error_rate"][0]
        taken = time.perf_counter() - began
        tracemalloc.start()  # in a run of its own, since tracing slows it
        stream(X[:rows], y[:rows])
        found.append((taken, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
    (seconds_, megabytes), (longer, larger) = found[1], np.divide(found[1], found[0])
    row = {"job": f"stream, n={n}", "shape": shape, "error": error, "seconds": seconds_, "MB": megabytes}
    return row | {"time_ratio": longer, "memory_ratio": larger, "holds": longer <= 15 and larger <= 11}


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    if quick:
        return pd.DataFrame([beside_mapie("rounded", 200, 2)]), pd.DataFrame([growth("rounded", 100_000)])
    rows = [beside_online_cp(shape) for shape in SHAPES]
    sizes = (200, 1000, 3000, 10_000, 100_000)
    rows += [beside_mapie(shape, n, classes) for shape in SHAPES for classes in (2, 6) for n in sizes]
    rows += [selection(shape, 100_000) for shape in SHAPES]
    return pd.DataFrame(rows), pd.DataFrame([growth(shape, 1_000_000) for shape in SHAPES])


if __name__ == "__main__":
    report(*run())
