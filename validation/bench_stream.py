"""The knn stream's speed: beside online-cp, beside a bare pass over all distances, and one row at a time."""

import time
from functools import partial

import numba
import numpy as np
import pandas as pd

import confsets as cs
from confsets.core.threads import map_blocks
from validation.claims import report
from validation.timing import SHAPES, beside_import, sample, seconds, versus


def labelled(shape: str, n: int, d: int, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Classes that overlap: slabs along a noisy first column."""
    X = sample(shape, n, d)
    noisy = X[:, 0] + np.random.default_rng(1).normal(size=n)
    return X, np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)


@numba.njit(nogil=True, fastmath=True)
def _distance_pass(columns: np.ndarray, queries: np.ndarray, first: int, triangle: bool) -> float:
    """The sum of squared distances, in doubles, vectorised over tiles that stay in the fastest cache."""
    d, n = columns.shape
    squares, sums, tile = np.zeros(256), np.zeros(256), np.zeros((d, 256))
    for start in range(0, min(n, first + len(queries)) if triangle else n, 256):
        size = min(256, n - start)
        tile[:, :size] = columns[:, start : start + size]
        for q in range(len(queries)):
            live = min(size, first + q - start) if triangle else size
            for j in range(live):
                squares[j] = 0.0
            for pair in range(d // 2):
                f = 2 * pair
                a, b = queries[q, f], queries[q, f + 1]
                for j in range(live):
                    squares[j] += (tile[f, j] - a) ** 2 + (tile[f + 1, j] - b) ** 2
            for f in range(d - d % 2, d):
                a = queries[q, f]
                for j in range(live):
                    squares[j] += (tile[f, j] - a) ** 2
            for j in range(live):
                sums[j] += squares[j]
    return sums.sum()


def distance_pass(X: np.ndarray, new: np.ndarray | None = None) -> float:
    """Each pair of rows once, or each new row with each row, on as many threads as the package uses."""
    columns, queries = np.ascontiguousarray(X.T), X if new is None else new
    cost = 0.1 * X.size
    return sum(
        map_blocks(lambda a, b: _distance_pass(columns, queries[a:b], a, new is None), len(queries), cost)
    )


def online_cp(X: np.ndarray, y: np.ndarray) -> None:
    from online_cp import ConformalNearestNeighboursClassifier

    model = ConformalNearestNeighboursClassifier(k=5, label_space=np.unique(y), rnd_state=0)
    for x, label in zip(X, y, strict=True):
        _, distances = model.predict(x, return_update=True)
        model.learn_one(x, label, precomputed=distances)


def beside_online_cp(shape: str, n: int, d: int = 10, classes: int = 2) -> dict:
    X, y = labelled(shape, n, d, classes)
    ours, theirs = (
        seconds(lambda: cs.conjugate_predict_stream(X, y, score="knn").pvalues),
        seconds(partial(online_cp, X, y)),
    )
    return versus(
        f"stream, n={n}, d={d}, {classes} classes", shape, "online-cp", ours, theirs, 1000 if n >= 2000 else 2
    )


def beside_distances(shape: str, n: int, d: int) -> dict:
    X, y = labelled(shape, n, d)
    ours, theirs = (
        seconds(lambda: cs.conjugate_predict_stream(X, y, score="knn").pvalues),
        seconds(partial(distance_pass, X)),
    )
    return versus(f"stream, n={n}, d={d}", shape, "distance pass", ours, theirs, 0.5, stated=0.43)


def beside_scikit_learn(shape: str, n: int, new: int) -> dict:
    """Its classifier finds each new row's neighbours, and neither ranks nor covers."""
    from sklearn.neighbors import KNeighborsClassifier

    X, y = labelled(shape, n + new, 10)
    ours = seconds(lambda: cs.classify(X[:n], y[:n], X[n:], score="knn").pvalues)
    theirs = seconds(lambda: KNeighborsClassifier().fit(X[:n], y[:n]).predict(X[n:]))
    return versus(f"classify, n={n}, new={new}", shape, "KNeighborsClassifier", ours, theirs, 1)


def one_row_at_a_time(shape: str, t: int, held: str, steps: int = 200) -> dict:
    """A frame has text labels; a mixed one has a boolean and a categorical column too."""
    X, y = labelled(shape, t + steps, 10)
    if held != "array":
        X, y = pd.DataFrame(X, columns=list("abcdefghij")), pd.Series(np.array(["no", "yes"])[y])
    if held == "mixed frame":
        X = X.assign(i=X["i"] > X["i"].median(), j=pd.qcut(X["j"], 3, ["low", "middle", "high"]))
    start = cs.conjugate_predict_stream(X[:t], y[:t], score="knn").state
    arrivals = [(X[at : at + 1], y[at : at + 1]) for at in range(t, t + steps)]

    def singly() -> None:
        state = start
        for row, label in arrivals:
            state = cs.conjugate_predict_stream(row, label, state=state).state

    single = seconds(singly) / steps * 1e3
    inside = seconds(lambda: cs.conjugate_predict_stream(X[t:], y[t:], state=start)) / steps * 1e3
    row = {"job": f"a step through state, t={t}", "shape": shape, "held": held}
    return row | {"alone_ms": single, "in_a_call_ms": inside}


def late_step(adapt: bool, steps: int = 200) -> dict:
    """A call with one row under the default score, after 10,000 rows and after 200,000."""
    X, y = labelled("clustered", 200_000 + steps, 10)

    def cost(t: int) -> float:
        state = cs.conjugate_predict_stream(X[:t], y[:t], adapt=adapt).state
        times = []
        for at in range(t, t + steps):
            began = time.perf_counter()
            state = cs.conjugate_predict_stream(X[at : at + 1], y[at : at + 1], state=state).state
            times.append(time.perf_counter() - began)
        return float(np.mean(times[1:])) * 1e3

    early, late = cost(10_000), cost(200_000)
    return {
        "job": "a step through state",
        "adapt": adapt,
        "early_ms": early,
        "late_ms": late,
        "holds": late < 2 * early,
    }


def start_up() -> list[dict]:
    stream = "import numpy as np, confsets as cs; cs.conjugate_predict_stream(np.arange(300), [0, 1] * 150)"
    return beside_import("stream of 300 rows", stream, stated=0.9)


def run(quick: bool = False) -> tuple[pd.DataFrame, ...]:
    X, y = labelled("clustered", 300, 10)
    cs.conjugate_predict_stream(X, y, score="knn")
    np.testing.assert_allclose(distance_pass(X), np.square(X[:, None] - X).sum() / 2)
    if quick:
        return (pd.DataFrame([beside_online_cp("clustered", 50)]),)
    rows = [beside_online_cp("clustered", 50)]
    rows += [beside_online_cp(shape, 2000) for shape in SHAPES]
    rows += [beside_distances(shape, 100_000, 10) for shape in SHAPES]
    rows += [beside_distances("clustered", 30_000, 50)]
    rows += [beside_online_cp("clustered", 300, d, classes) for d, classes in ((1, 2), (50, 2), (10, 20))]
    rows += [beside_scikit_learn(shape, 10_000, 20_000) for shape in SHAPES]
    return pd.DataFrame(rows + start_up()), pd.DataFrame(map(late_step, (False, True)))


if __name__ == "__main__":
    # These times have no target, so they are shown and not judged.
    forms = ("array", "frame", "mixed frame")
    singly = pd.DataFrame([one_row_at_a_time(shape, 10_000, held) for shape in SHAPES for held in forms])
    print(singly.round(2).to_string(index=False), end="\n\n")
    report(*run())
