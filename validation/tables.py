"""Coverage within groups, for new subjects and under a known shift, each beside the plain call failing.

Run with `python -m validation.tables`.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, report

# A trial gives the share of fresh rows covered with the option, and without it.
Trial = Callable[[np.random.Generator], tuple[float, float]]


def _two_groups(n: int, rng: np.random.Generator, rare: float) -> pd.DataFrame:
    wide = rng.random(n) < rare
    rows = np.exp(0.4 * rng.normal(size=(n, 2)) * (1 + wide[:, None]) + wide[:, None])
    return pd.DataFrame(rows, columns=["a", "b"]).assign(wide=wide)


def set_in_a_rare_group(rng: np.random.Generator) -> tuple[float, float]:
    data, new = _two_groups(400, rng, 0.15), _two_groups(300, rng, 1.0)
    plain = cs.kde_prediction_set(data[["a", "b"]])
    return cs.kde_prediction_set(data, by="wide").contains(new).mean(), plain.contains(new).mean()


def set_for_a_new_subject(rng: np.random.Generator) -> tuple[float, float]:
    """Subjects near the centre have many rows, as when the well are measured more often."""
    centres = rng.normal(size=(50, 2))
    who = np.repeat(np.arange(50), np.where(np.hypot(*centres.T) < 1, 30, 2))
    rows, new = (
        centres[who] + 0.1 * rng.normal(size=(len(who), 2)),
        np.hypot(1, 0.1) * rng.normal(size=(300, 2)),
    )
    nested = cs.kde_prediction_set(rows, subjects=who)
    return nested.contains(new).mean(), cs.kde_prediction_set(rows).contains(new).mean()


def _labels_covered(result: cs.StreamResult, y: np.ndarray) -> float:
    return float(result.sets().to_numpy()[np.arange(len(y)), y].mean())


def label_of_a_new_subject(rng: np.random.Generator) -> tuple[float, float]:
    """40 subjects of 5 to 45 nearly equal rows, which a flexible score learns by heart."""
    y = rng.integers(2, size=340)
    centres, who = (
        rng.normal(size=(340, 4)) + 0.5 * y[:, None],
        np.repeat(np.arange(40), rng.integers(5, 46, 40)),
    )
    rows, new = (part + 0.1 * rng.normal(size=part.shape) for part in (centres[who], centres[40:]))
    nested, plain = (cs.classify(rows, y[who], new, by_class=False, subjects=keys) for keys in (who, None))
    return _labels_covered(nested, y[40:]), _labels_covered(plain, y[40:])


def label_under_a_shift(rng: np.random.Generator) -> tuple[float, float]:
    """The new rows crowd towards the boundary between the classes."""
    X = np.vstack([rng.normal(size=(600, 2)), rng.normal(size=(300, 2)) * [0.3, 1]])
    y = (X[:, 0] + rng.normal(0, 0.35, 900) > 0).astype(int)
    weighted, plain = (
        cs.classify(X[:600], y[:600], X[600:], weights=weights)
        for weights in (lambda rows: np.exp(rows[:, 0] ** 2 * (1 - 1 / 0.09) / 2), None)
    )
    return _labels_covered(weighted, y[600:]), _labels_covered(plain, y[600:])


def interval_in_a_noisy_group(rng: np.random.Generator) -> tuple[float, float]:
    x, noisy = rng.normal(size=600), np.append(rng.random(300) < 0.15, np.ones(300, bool))
    y = x + np.where(noisy, 3, 1) * rng.normal(size=600)
    grouped, plain = (cs.regression_set(x[:300], y[:300], by=by) for by in (noisy[:300], None))
    return grouped.contains(x[300:], y[300:], by=noisy[300:]).mean(), plain.contains(x[300:], y[300:]).mean()


def response_of_a_new_subject(rng: np.random.Generator) -> tuple[float, float]:
    """Trees recognise a subject by its covariates, and remember its own level."""
    who = np.append(np.repeat(np.arange(40), rng.integers(5, 40, 40)), np.arange(40, 340))
    X = rng.normal(size=(340, 3))[who] + 0.05 * rng.normal(size=(len(who), 3))
    y = X[:, 0] + rng.normal(size=340)[who] + 0.1 * rng.normal(size=len(who))
    old = who < 40
    nested, plain = (cs.regression_set(X[old], y[old], subjects=subjects) for subjects in (who[old], None))
    return nested.contains(X[~old], y[~old]).mean(), plain.contains(X[~old], y[~old]).mean()


def interval_under_a_shift(rng: np.random.Generator) -> tuple[float, float]:
    """New rows have x from N(1, 1) in place of N(0, 1), where a line fits worse."""
    x = rng.normal(size=800) + (np.arange(800) >= 500)
    y = np.exp(x) + 0.5 * rng.normal(size=800)
    with warnings.catch_warnings(action="ignore", category=cs.UnboundedSetWarning):
        shifted, plain = (
            cs.prediction_intervals(x[:500], y[:500], x[500:], width="constant", weights=weights)
            for weights in (np.exp, None)
        )
    return shifted.contains(y[500:]).mean(), plain.contains(y[500:]).mean()


TRIALS: list[Trial] = [
    interval_in_a_noisy_group,
    response_of_a_new_subject,
    interval_under_a_shift,
    label_of_a_new_subject,
    label_under_a_shift,
    set_in_a_rare_group,
    set_for_a_new_subject,
]


def run(quick: bool = False) -> tuple[pd.DataFrame]:
    repeats = 12 if quick else 100
    found = []
    for trial in TRIALS:
        rng = np.random.default_rng(0)
        shares = np.array([trial(rng) for _ in range(repeats)])
        ours, plain = shares.mean(axis=0)
        our_error, plain_error = shares.std(axis=0, ddof=1) / np.sqrt(repeats)
        case = {"case": trial.__name__.replace("_", " ")}
        with_option = {"call": "with the option", "coverage": ours, "error": our_error, "kind": GUARANTEE}
        found.append(case | with_option | {"holds": ours + 3 * our_error >= 0.9})
        without = {"call": "plain", "coverage": plain, "error": plain_error, "kind": FIGURE}
        found.append(case | without | {"holds": plain + 3 * plain_error < 0.9})
    return (pd.DataFrame(found),)


if __name__ == "__main__":
    report(*run())
