"""Streams as the paper writes them: every score refitted for every step and label. Nothing is shared."""

import math
from fractions import Fraction

import numpy as np


def tied(a, b):
    return a == b or math.isclose(a, b, rel_tol=1e-10)


def below(a, b):
    return a < b and not tied(a, b)


def knn_table(X, y, classes, k=5):
    """Entry (i, c): the mean distance from row i to its k nearest other rows of class c."""
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    distances = np.linalg.norm(X[:, None] - X[None], axis=2)
    np.fill_diagonal(distances, np.inf)
    table = np.full((len(X), classes), np.inf)
    for c in range(classes):
        nearest = np.sort(distances[:, y == c], axis=1)[:, :k]
        count = np.isfinite(nearest).sum(axis=1)
        table[count > 0, c] = (
            np.where(np.isfinite(nearest), nearest, 0).sum(axis=1)[count > 0] / count[count > 0]
        )
    return table


def standardise(X, reference, resistant=False):
    columns = []
    for new, cells in zip(X.T, reference.T, strict=True):
        gaps, least = np.abs(cells - np.median(cells)), 0
        if resistant and gaps.any():
            least = np.quantile(gaps[gaps > 0], 0.5, method="lower") / 2
            cells = cells[gaps <= 10 / 1.645 * np.quantile(gaps[gaps > 0], 0.9, method="lower")]
        columns.append((new - cells.mean()) / max(cells.std(), least) if np.ptp(cells) else 0 * new)
    return np.column_stack(columns)


def pilot_rows(labels, alpha, by_class):
    """The rows set aside after these labels; none while the augmented sample gives the scales."""

    def power_of_two(count):
        return max([0, *(2**power for power in range(30) if 2**power <= count)])

    first, needed, pilot = power_of_two(len(labels) / 4), math.ceil(1 / alpha) - 1, []
    for group in set(labels) if by_class else [None]:
        rows = [i for i, label in enumerate(labels) if group in (None, label)]
        given = [i for i in rows if i < first]
        if len(rows) >= needed > len(rows) - len(given):
            given = given[: power_of_two(len(rows) - needed)]
        pilot += given
    return pilot if len(pilot) >= 32 else []


def vectors(
    X, y, t, label, classes, *, table=knn_table, scale="online", by_class=False, alpha=Fraction(1, 10)
):
    """The ranked rows' (alpha_i, beta_i) when row t, counted from 0, has this label. Row t comes last."""
    rows, labels = X[: t + 1], np.append(y[:t], label).astype(int)
    pilot = pilot_rows(y[:t], alpha, by_class) if scale == "online" else []
    if scale is not None:
        rows = standardise(rows, X if scale == "all" else rows[pilot] if pilot else rows, scale != "all")
    scores = table(rows, labels, classes).tolist()
    return [
        (scores[i][own], min(scores[i][:own] + scores[i][own + 1 :], default=math.inf))
        for i, own in enumerate(labels.tolist())
        if i not in pilot and (own == label or not by_class)
    ]


def conformal_p(pairs, tau=1):
    """Algorithm 1, line 7."""
    own = pairs[-1][0]
    return (sum(below(own, a) for a, _ in pairs) + tau * sum(tied(a, own) for a, _ in pairs)) / len(pairs)


def conjugate_p(pairs, tau=1):
    if below(*pairs[-1]):
        return 1.0
    contested = [pair for pair in pairs if not below(*pair)]
    return conformal_p(contested, tau) * len(contested) / len(pairs)


def stream_pvalues(X, y, classes, rule, *, tau=None, steps=None, **options):
    p = conjugate_p if rule == "conjugate" else conformal_p
    return np.array(
        [
            [p(vectors(X, y, t, c, classes, **options), 1 if tau is None else tau[t]) for c in range(classes)]
            for t in (range(len(X)) if steps is None else steps)
        ]
    )


def acceptance_codes(pairs, epsilon, conjugate=True):
    """Section 4.1: S = {a < b or a <= sup L}. Each vector is interior (0), boundary (1) or outside (2).

    The count in L's definition rises only at the scores, so sup L is the first score that overfills it.
    """
    free = [conjugate and below(a, b) for a, b in pairs]

    def in_L(gamma):
        covered = sum(easy or not below(gamma, a) for easy, (a, _) in zip(free, pairs, strict=True))
        return covered <= (1 - epsilon) * len(pairs)

    sup = min(gamma for gamma in [-math.inf, *(a for a, _ in pairs)] if not in_L(gamma))
    return [
        0 if easy or below(a, sup) else 1 if tied(a, sup) else 2
        for easy, (a, _) in zip(free, pairs, strict=True)
    ]


def algorithm_2(codes, epsilon, tau):
    """Lines 8 to 11, for the last vector."""
    if codes[-1] != 1:
        return codes[-1] == 0
    return tau >= (codes.count(0) + codes.count(1) - (1 - epsilon) * len(codes)) / codes.count(1)
