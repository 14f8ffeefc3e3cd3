"""A saved set scores a frame that no worker can hold."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import confsets as cs

PARTS, ROWS, WORKER_BYTES = 20, 20_000, 1_200_000_000
UNUSED = 400  # columns that the set does not ask about, which make the frame large at little cost


def part(number):
    rng = np.random.default_rng(number)
    frame = pd.DataFrame(np.ones((ROWS, UNUSED)), number * ROWS + np.arange(ROWS)).add_prefix("other_")
    frame = frame.assign(site=rng.integers(2, size=ROWS), y=rng.normal(size=ROWS), x=rng.normal(size=ROWS))
    return frame.assign(x=frame["x"].mask(rng.random(ROWS) < 0.01 * (number % 2)))


def test_a_saved_set_scores_a_frame_larger_than_the_clusters_memory():
    assert 8 * PARTS * ROWS * UNUSED > WORKER_BYTES
    made = cs.kde_prediction_set(part(99)[["x", "y", "site"]][:3000], by="site", nan_policy="omit")
    s = pickle.loads(pickle.dumps(made))
    frame = dd.from_map(part, range(PARTS), meta=part(0)[:0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_BYTES}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster):
        inside = frame.map_partitions(s.contains, meta=("contains", "boolean")).compute()
    assert len(inside) == PARTS * ROWS
    assert abs(inside.mean() - 0.9) < 0.03
    pd.testing.assert_series_equal(inside[ROWS : 2 * ROWS], made.contains(part(1)))
