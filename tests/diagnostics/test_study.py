import pickle
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confsets as cs
from confsets import distributions as ds

FIXED = partial(cs.kde_prediction_set, bandwidth=0.7)
METHODS = {"full": lambda data: FIXED(data, alpha=[0.2, 0.1]), "plugin": partial(FIXED, method="plugin")}


def small_study(**options):
    return cs.coverage_study(METHODS, ds.l_shape, **{"n": [40, 20], "repeats": 4, "rng": 3} | options)


@pytest.fixture(scope="module")
def serial():
    return small_study()


def test_frames(serial):
    draws, summary = serial.draws, serial.summary
    assert draws.columns.tolist() == [
        "method",
        "n",
        "repeat",
        "alpha",
        "coverage",
        "volume",
        "symmetric_difference",
    ]
    assert len(draws) == 3 * 2 * 4
    groups = draws.groupby(["method", "n", "alpha"], sort=False)
    for name in ("coverage", "volume", "symmetric_difference"):
        np.testing.assert_allclose(summary[name], groups[name].mean())
        np.testing.assert_allclose(summary[f"{name}_se"], groups[name].std() / 2)
    np.testing.assert_allclose(summary.oracle_volume[summary.alpha == 0.1], 23.8, rtol=0.01)
    draws.loc[:, "coverage"] = 0.0
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(serial)).summary, summary)
    assert "plugin" in repr(serial)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_any_workers_give_the_same_numbers(serial, backend):
    with joblib.parallel_config(backend):
        pd.testing.assert_frame_equal(small_study(n_jobs=2).draws, serial.draws, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers(serial):
    from dask.distributed import Client, LocalCluster, get_task_stream

    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # Even with no dashboard the scheduler opens a port for its status, by default a fixed one.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=quiet, **loopback) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
        get_task_stream() as stream,
    ):
        draws = small_study().draws
    assert stream.data
    pd.testing.assert_frame_equal(draws, serial.draws, check_exact=True)


def test_a_smaller_study_is_part_of_a_larger(serial):
    part = cs.coverage_study({"plugin": METHODS["plugin"]}, ds.l_shape, n=40, repeats=2, rng=3).draws
    whole = serial.draws.query("method == 'plugin' and n == 40 and repeat < 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(part, whole)
    assert not np.isin(small_study(rng=4, repeats=1).draws.volume, serial.draws.volume).any()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_each_number_is_that_sets_own(d):
    made = []

    def method(data):
        made.append(FIXED(data))
        data[:] = 0  # must not reach the next method
        return made[-1]

    distribution = ds.skewed(d)
    draws = cs.coverage_study(
        {"a": method, "b": method}, distribution, n=50, repeats=1, test_size=50_000
    ).draws
    assert draws.iloc[0, 1:].tolist() == draws.iloc[1, 1:].tolist()
    assert draws.coverage[0] == pytest.approx(made[0].contains(distribution.rvs(50_000, 1)).mean(), abs=0.007)
    assert draws.volume[0] == made[0].summary.volume[0]
    difference = cs.symmetric_difference(made[0], cs.oracle_set(distribution)).volume[0]
    assert draws.symmetric_difference[0] == pytest.approx(difference, rel=0.1 if d == 3 else 1e-9)


def test_a_valid_method_is_told_from_a_plug_in():
    methods = {
        name: partial(cs.kde_prediction_set, bandwidth=0.2, method=name) for name in ("full", "plugin")
    }
    full, plugin = cs.coverage_study(
        methods, stats.Normal(), n=29, repeats=100, volumes=False
    ).summary.itertuples()
    assert abs(full.coverage - 0.9) < 3 * full.coverage_se < 0.02
    assert plugin.coverage < 0.9 - 5 * plugin.coverage_se
    assert np.isnan(full.volume)


def test_atoms_on_the_boundary_count():
    made = []

    def method(data):
        made.append(cs.prediction_set(data, score="mean"))
        return made[-1]

    draws = cs.coverage_study({"mean": method}, stats.poisson(3), n=40, repeats=5, test_size=50_000).draws
    exact = [stats.poisson(3).pmf(range(30)) @ s.contains(range(30)) for s in made]
    np.testing.assert_allclose(draws.coverage, exact, atol=0.005)
    assert draws.symmetric_difference.isna().all()


@pytest.mark.filterwarnings("error")
def test_unbounded_sets_are_counted():
    row = cs.coverage_study({"full": FIXED}, ds.gaussian, n=5, repeats=3).summary.iloc[0]
    assert row[["coverage", "volume", "symmetric_difference", "unbounded"]].tolist() == [1, np.inf, np.inf, 1]


def test_an_outlines_errors_do_not_bias_the_coverage():
    def method(data):
        s = FIXED(data)
        s.__dict__["_shape"] = lambda level: FIXED(data / 2)._shape(level)
        return s

    coverage = cs.coverage_study({"true": FIXED, "wrong": method}, ds.l_shape, n=50, repeats=1).draws.coverage
    assert coverage[1] == pytest.approx(coverage[0], abs=0.05)


def test_a_set_without_volume_still_has_coverage():
    methods = {"curves": partial(cs.prediction_set, score="pseudo_density")}
    row = cs.coverage_study(methods, ds.gaussian(4), n=99, repeats=1).summary.iloc[0]
    assert 0.75 < row.coverage < 1
    assert np.isnan(row.symmetric_difference)


def test_progress(capsys):
    cs.coverage_study({"full": FIXED}, stats.norm, n=20, repeats=3, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_a_failure_names_its_method():
    with pytest.raises(ZeroDivisionError) as caught:
        cs.coverage_study({"broken": lambda data: 1 / 0}, stats.norm, n=20)
    assert "'broken', at n=20" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": FIXED}, "methods must map"),
        ({"methods": {"a": "kde"}}, "must be a function"),
        ({"methods": {"a": len}}, "must return a prediction set"),
        ({"methods": {"a": lambda data: FIXED(data[:, 0])}}, "1 column"),
        ({"n": []}, "n is empty"),
        ({"n": [10, 2.5]}, "n must be a whole number"),
        ({"n": 10**12}, "too large"),
        ({"repeats": 0}, "repeats must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"distribution": [1, 2]}, "distribution must be"),
    ],
)
def test_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cs.coverage_study(**{"methods": METHODS, "distribution": ds.ring, "n": 20} | options)
