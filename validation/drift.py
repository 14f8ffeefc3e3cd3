"""How often `drift_check` raises a false alarm, and how soon it finds a real change."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.datasets import nile

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, report

Stream = tuple[np.ndarray, np.ndarray | None]
CHANGE, LENGTH = 500, 1000

STEADY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "continuous": lambda X: X,
    "heavy-tailed": lambda X: X / np.roll(X, 1, axis=1),
    "rounded": np.round,
    "binary": lambda X: X > 1.5,
    "constant": np.zeros_like,
}
# What happens to the rows after the change, and whether the labels are watched too.
CHANGES: dict[str, tuple[Callable[[np.ndarray, np.ndarray], Stream], bool]] = {
    "every column moves by 2 sd": (lambda X, y: (X + 2, y), False),
    "every column moves by 1 sd": (lambda X, y: (X + 1, y), False),
    "one column moves by 3 sd": (lambda X, y: (X + np.eye(X.shape[1])[-1] * 3, y), False),
    "spread grows by half": (lambda X, y: (X * 1.5, y), False),
    "spread halves": (lambda X, y: (X / 2, y), False),
    "labels swap": (lambda X, y: (X, 1 - y), True),
}


# The manual's median delay, and the delay within which it says that 90% are found.
STATED = {
    "every column moves by 2 sd": (6, 7),
    "every column moves by 1 sd": (25, 35),
    "one column moves by 3 sd": (6, 8),
    "spread grows by half": (23, 33),
    "spread halves": (19, 22),
    "labels swap": (11, 13),
}
# The share of streams in which the manual says that each rare change is found.
RARE = {
    "one cell in 20 becomes -9999": 1.0,
    "the same, in the only column": 0.955,
    "the same, in one column of five": 0.9,
    "a 0/1 column goes from 1% to 10%": 0.935,
    "a class goes from 1% to 10%": 0.945,
}


def draw(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Five normal columns, the first of which separates two classes by 3 sd."""
    rng = np.random.default_rng([1, seed])
    y, X = rng.integers(2, size=LENGTH), rng.normal(size=(LENGTH, 5))
    X[:, 0] += 3 * y - 1.5
    return X, y


def false_alarms(repeats: int) -> pd.DataFrame:
    rows = []
    for case, (name, transform) in enumerate(STEADY.items()):
        for labelled in (False, True):
            seeds = range((2 * case + labelled) * repeats, (2 * case + labelled + 1) * repeats)
            streams = [(transform(X), y if labelled else None) for X, y in map(draw, seeds)]
            checks = [cs.drift_check(*stream, rng=seed) for stream, seed in zip(streams, seeds, strict=True)]
            peaks = np.array([check.martingale.max() for check in checks])
            uniform = stats.kstest(np.concatenate([check.p for check in checks]), "uniform").pvalue
            for alpha in (0.01, 0.1):
                alarms = int((peaks >= 1 / alpha).sum())
                holds = alarms <= stats.binom.ppf(0.999, repeats, alpha) and uniform > 1e-4
                row = {"data": name, "labelled": labelled, "alpha": alpha, "streams": repeats}
                rows.append(
                    row
                    | {
                        "false_alarm_rate": alarms / repeats,
                        "uniformity_p": uniform,
                        "kind": GUARANTEE,
                        "holds": holds,
                    }
                )
    return pd.DataFrame(rows)


def delays(repeats: int) -> pd.DataFrame:
    """The manual says that all are found, and how soon. Noise is allowed a tenth of that, and a row."""
    rows = []
    for name, (change, labelled) in CHANGES.items():
        waits = np.empty(repeats)
        for seed in range(repeats):
            X, y = draw(seed)
            X[CHANGE:], y[CHANGE:] = change(X[CHANGE:], y[CHANGE:])
            waits[seed] = (cs.drift_check(X, y if labelled else None, rng=seed).alarm_at or np.inf) - CHANGE
        waits = waits[waits > 0]
        median, slow = np.quantile(waits, [0.5, 0.9], method="inverted_cdf")
        found = np.isfinite(waits).mean()
        stated_median, stated_slow = STATED[name]
        holds = found >= 0.99 and median <= 1.1 * stated_median + 1 and slow <= 1.1 * stated_slow + 1
        row = {"change": name, "found": found, "median_delay": median, "delay_90": slow}
        rows.append(row | {"kind": FIGURE, "holds": holds})
    return pd.DataFrame(rows)


def rare_stream(name: str, seed: int) -> Stream:
    X, _ = draw(seed)
    rng = np.random.default_rng([3, seed])
    late = np.arange(LENGTH) >= CHANGE
    if "1% to 10%" in name:
        rare = rng.random(LENGTH) < np.where(late, 0.1, 0.01)
        return (X, rare) if "class" in name else (np.column_stack([X[:, 1:], rare]), None)
    coded = np.where(late[:, None] & (rng.random(X.shape) < 0.05), -9999, X)
    if "of five" in name:
        coded[:, :-1] = X[:, :-1]
    return coded[:, -1:] if "only" in name else coded, None


def rare_changes(repeats: int) -> pd.DataFrame:
    rows = []
    for name, stated in RARE.items():
        alarms = [cs.drift_check(*rare_stream(name, seed), rng=seed).alarm_at for seed in range(repeats)]
        waits = np.array([alarm or np.inf for alarm in alarms]) - CHANGE
        found = int((np.isfinite(waits) & (waits > 0)).sum())
        holds = found >= stats.binom.ppf(0.001, repeats, min(stated, 0.99))
        row = {"change": name, "found": found / repeats, "median_delay": np.median(waits)}
        rows.append(row | {"kind": FIGURE, "holds": holds})
    return pd.DataFrame(rows)


def early_changes(repeats: int) -> pd.DataFrame:
    """Changes within or just after the rows that fix the scales. Only the Nile's smoothing draws vary."""
    flow = nile.load_pandas().data[["volume"]].to_numpy()

    def jump(seed: int, d: int) -> np.ndarray:
        X = np.random.default_rng([2, seed]).normal(size=(LENGTH, d))
        X[39:, 0] += 10
        return X

    cases = {"the Nile": (lambda seed: flow, 29, 50, "down")} | {
        f"10 sd in 1 of {d} column(s)": (partial(jump, d=d), 40, 55, "up") for d in (1, 5, 20)
    }
    rows = []
    for name, (data, first, deadline, direction) in cases.items():
        checks = [cs.drift_check(data(seed), rng=seed) for seed in range(repeats)]
        alarms = np.array([check.alarm_at or np.inf for check in checks])
        found = {
            "median_alarm": np.median(alarms),
            "deadline": deadline,
            "in_time": ((first <= alarms) & (alarms <= deadline)).mean(),
            "change_within_2": np.mean([abs((check.change_at or 0) - first) <= 2 for check in checks]),
            "cause_named": np.mean([(check.column, check.direction) == (0, direction) for check in checks]),
        }
        holds = found["in_time"] >= 0.98 and min(found["change_within_2"], found["cause_named"]) >= 0.9
        rows.append({"change": name, "first_changed": first, **found, "kind": FIGURE, "holds": holds})
    return pd.DataFrame(rows)


def run(quick: bool = False) -> tuple[pd.DataFrame, ...]:
    repeats = 1 if quick else 200
    return false_alarms(repeats), delays(repeats), rare_changes(repeats), early_changes(repeats)


if __name__ == "__main__":
    report(*run())
