"""Sets with every default beside R's ks and hdrcde and scipy; their growth, opening and start-up."""

import itertools
import pickle
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from rpy2 import robjects
from scipy.stats import gaussian_kde

import confsets as cs
from validation.bench_sets import whole_set
from validation.claims import report
from validation.timing import SHAPES, beside_import, sample, seconds, versus

# Up to this many rows every candidate is a whole fit, and the aims are lower.
MOST_UNSPLIT = 200
PEERS = {
    1: ("hdrcde", "function(x) hdrcde::hdr(x, prob = 90)", 5, 2),
    2: (
        "ks",
        "function(x) suppressWarnings(ks::contourSizes(ks::kde(matrix(x, ncol = 2)), cont = 90))",
        2,
        1,
    ),
}


def defaults() -> Iterator[dict[str, Any]]:
    for d, (name, source, target, likelihood_target) in PEERS.items():
        peer = robjects.r(source)
        for n in (100, 300, 500, 1000, 10_000, 100_000):
            for shape in SHAPES:
                data = sample(shape, n, d)
                column_major = robjects.FloatVector(data.ravel("F"))
                ours = seconds(lambda data=data: whole_set(data), 0.4)
                theirs = seconds(lambda peer=peer, x=column_major: peer(x), 0.6)
                job = f"default set, d = {d}, n = {n}"
                if n <= MOST_UNSPLIT:
                    yield versus(job, shape, name, ours, theirs, 1 / 2, 0.13 if d == 2 else None)
                else:
                    yield versus(job, shape, name, ours, theirs, likelihood_target if n <= 300 else target)


def membership() -> Iterator[dict[str, Any]]:
    """scipy's time is linear in the points, as is an unsplit set's, so each is timed on a share of them."""
    for d, n in itertools.product((1, 2, 5), (30, 100, 280, 500, 850, 2000, 10_000)):
        data, new = sample("clustered", n, d), sample("clustered", 50_000, d, seed=1)
        s, peer, some = cs.kde_prediction_set(data), gaussian_kde(data.T), new[: 2_000_000 // max(n, 40)]
        asked = new[:2000] if n <= MOST_UNSPLIT else new
        ours = seconds(partial(s.contains, asked), 0.2) * len(new) / len(asked)
        theirs = seconds(partial(peer, some.T), 0.1) * len(new) / len(some)
        job = f"contains, 5e4 new, d = {d}, n = {n}"
        if n <= MOST_UNSPLIT:
            yield versus(job, "clustered", "scipy", ours, theirs, 1 / 100, 1 / 190)
        else:
            yield versus(job, "clustered", "scipy", ours, theirs, 10 if n >= 10_000 else 1 / 3)


def growth() -> Iterator[dict[str, Any]]:
    """Against a tenth of the rows, so that a "speed-up" of 1 / 12 is the target."""
    rng = np.random.default_rng(0)
    spike = np.where(rng.random(10**6) < 0.8, 1e-4 * rng.normal(size=10**6), rng.lognormal(3, size=10**6))
    for d, shape in ((1, "spike"), (4, "heavy-tailed"), (5, "rounded"), (10, "clustered"), (50, "clustered")):
        data = spike if shape == "spike" else sample(shape, 10**6, d)
        times = [
            seconds(lambda rows=data[:n]: cs.kde_prediction_set(rows).summary, 0.1) for n in (10**6, 10**5)
        ]
        yield versus(f"set of 1e6 rows, d = {d}", shape, "1e5 rows", *times, 1 / 12)


def opening() -> dict[str, Any]:
    data = sample("clustered", 100_000, 2)
    saved = pickle.dumps(cs.kde_prediction_set(data))
    ours = seconds(lambda: pickle.loads(saved).contains(data[:1]), 0.2)
    theirs = seconds(lambda: cs.kde_prediction_set(data).contains(data[:1]), 0.2)
    return versus("open a set of 1e5 rows, and ask", "clustered", "the first call", ours, theirs, 10)


def start_up() -> list[dict[str, Any]]:
    first_set = "import confsets as cs, numpy as np; "
    first_set += "repr(cs.kde_prediction_set(np.random.default_rng(0).normal(size=(100, 2))))"
    return beside_import("set of 100 rows", first_set, stated=0.8)


def run() -> pd.DataFrame:
    return pd.DataFrame([*defaults(), *membership(), *growth(), opening(), *start_up()])


if __name__ == "__main__":
    report(run())
