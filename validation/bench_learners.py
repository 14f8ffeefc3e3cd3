"""The forest and ridge streams beside refitting at every step."""

import io
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import confsets as cs
from confsets.core.threads import thread_count
from validation import uci
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus

# Reads the rows from its input and the thread count and steps from its arguments; prints seconds for a fit.
_RANGER = """
given <- as.integer(commandArgs(trailingOnly = TRUE))
rows <- as.matrix(read.csv(file("stdin")))
for (t in given[-1]) {
  x <- rows[seq_len(t), -1]
  y <- factor(rows[seq_len(t), 1])
  fit <- function() {
    start <- Sys.time()
    ranger::ranger(x = x, y = y, num.trees = 100, num.threads = given[1], write.forest = FALSE)
    as.numeric(Sys.time() - start, units = "secs")
  }
  cat(min(replicate(5, fit())), "\\n")
}
"""


def sampled_steps(n: int, count: int = 20) -> np.ndarray:
    """The middle step of each of `count` equal parts of a stream."""
    return np.round((np.arange(count) + 0.5) * n / count).astype(int)


def ranger_seconds(X: np.ndarray, y: np.ndarray) -> float:
    """A fit with its out-of-bag predictions, for each step and label."""
    arguments = map(str, [thread_count(), *sampled_steps(len(y))])
    rows = pd.DataFrame(np.column_stack([y, X])).to_csv(index=False)
    command = ["Rscript", "-e", _RANGER.strip(), *arguments]
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=True, timeout=120)
    return float(np.loadtxt(io.StringIO(done.stdout)).mean()) * len(y) * len(set(y))


def cholesky_seconds(X: np.ndarray) -> float:
    """LAPACK's inverse of a ready-made kernel matrix, once for each step, on one thread or all if faster."""
    matrix = np.exp(-cdist(X, X, "cityblock") / X.shape[1]) + 1 + np.eye(len(X))

    def invert(t: int) -> None:
        lapack.dpotri(lapack.dpotrf(matrix[:t, :t], lower=True)[0], lower=True, overwrite_c=True)

    times = []
    for threads in {1, thread_count()}:
        with threadpool_limits(threads):
            times.append([seconds(partial(invert, t), 0.1) for t in sampled_steps(len(X))])
    return float(np.min(times, axis=0).mean()) * len(X)


def stream_seconds(X: np.ndarray, y: np.ndarray, score: str) -> float:
    job = partial(cs.conjugate_predict_stream, X, y, score=score)
    job()
    return seconds(job, 2.0)


def run(quick: bool = False, folder: Path | str = uci.FOLDER) -> pd.DataFrame:
    rows = []
    for name in ("parkinsons",) if quick else uci.NAMES:
        _, X, y = next(uci.shuffled(*uci.load(name, folder), 1))
        ours = stream_seconds(X, y, "forest")
        rows.append(versus("forest stream", name, "ranger, refitted", ours, ranger_seconds(X, y), 10))
    for shape in SHAPES[:1] if quick else SHAPES:
        X = sample(shape, 1000, 10)
        y = X[:, 0] + np.random.default_rng(1).normal(size=1000) > np.median(X[:, 0])
        ours = stream_seconds(X, y, "ridge")
        rows.append(
            versus("ridge stream, 1,000 rows", shape, "Cholesky inverse", ours, cholesky_seconds(X), 50)
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    report(run(folder=uci.folder_argument(__doc__)))
