"""Work that cannot fit is refused, and work that need not be held at once is not."""

import resource
import tracemalloc

import numpy as np
import proclimits
import pytest

import confsets as cs
from confsets.core import memory, threads
from confsets.scores.points import neighbours


@pytest.fixture
def ten_megabytes(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e7)


def test_the_process_limit_counts(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (12345, 12345))
    assert memory.memory_limit.__wrapped__() == 12345


@pytest.fixture
def batch_job(monkeypatch, tmp_path):
    """Control groups as Slurm and systemd lay them out, with the limits above the process's own group."""
    job = tmp_path / "groups" / "job_7"
    (job / "task_0").mkdir(parents=True)
    for folder, most, cpu in (
        (job.parent, "max", "max"),
        (job, "54321", "50000"),
        (job / "task_0", "max", "max"),
    ):
        files = {"memory.max": most, "memory.current": "100", "memory.stat": "inactive_file 0"}
        for name, text in (files | {"cpu.max": f"{cpu} 100000", "cgroup.controllers": "cpu memory"}).items():
            (folder / name).write_text(text + "\n")
    (tmp_path / "cgroup").write_text("0::/job_7/task_0\n")
    (tmp_path / "mountinfo").write_text(f"30 20 0:26 / {job.parent} rw - cgroup2 cgroup2 rw\n")
    monkeypatch.setattr("proclimits._cgroup._PROC_SELF_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr("proclimits._cgroup._PROC_SELF_MOUNTINFO", tmp_path / "mountinfo")
    monkeypatch.setattr(threads, "_cpu_quota", threads._cpu_quota.__wrapped__)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    proclimits.clear_cache()
    yield
    proclimits.clear_cache()


def test_a_batch_jobs_limits_count(batch_job):
    assert memory.memory_limit.__wrapped__() == 54321
    assert threads.thread_count() == 1


@pytest.mark.parametrize("data", [range(10**13), np.broadcast_to(1.0, 10**13)], ids=["range", "view"])
def test_rows_that_take_no_room_until_they_are_copied(data):
    with pytest.raises(ValueError, match=r"data: 10,000,000,000,000 rows of 1 column.*GB of memory"):
        cs.kde_prediction_set(data)


def test_too_many_neighbours(ten_megabytes):
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    assert len(cs.conformal_pvalues(rows, rows[:3], score=cs.scores.knn(5))) == 3
    with pytest.raises(ValueError, match="score: k=1,000 neighbours of 2,000 rows"):
        cs.conformal_pvalues(rows, rows[:3], score=cs.scores.knn(1000))


def test_the_neighbours_of_new_points_are_not_all_held(monkeypatch):
    rng = np.random.default_rng(0)
    near, new = neighbours.Neighbours(rng.normal(size=(100, 2)), np.ones(2), 50), rng.normal(size=(10_000, 2))
    whole = near.scores(new)
    monkeypatch.setattr(neighbours, "_HELD_DISTANCES", 5000)
    tracemalloc.start()
    in_parts, peak = near.scores(new), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(in_parts, whole) and peak < 1e6


@pytest.mark.parametrize("k", [350, 10**9])
def test_every_row_as_a_neighbour_needs_no_refit(k):
    rows, new = np.random.default_rng(0).normal(size=350), np.linspace(-3, 3, 13)
    sums = [np.abs(bag - bag[:, None]).sum(axis=1) for bag in (np.append(rows, point) for point in new)]
    s = cs.prediction_set(rows, score=cs.scores.knn(k))
    np.testing.assert_allclose(s.pvalues(new), [(total >= total[-1]).mean() for total in sums])
    ((lower, upper),) = s.regions[["lower", "upper"]].to_numpy()
    assert s.contains([lower - 1e-6, lower + 1e-6, upper - 1e-6, upper + 1e-6]).tolist() == [0, 1, 1, 0]


def test_the_limit_on_neighbours():
    with pytest.raises(ValueError, match="k may be at most 30,000 for points, not 40,000"):
        cs.prediction_set(range(100_000), score=cs.scores.knn(40_000), method="split")


def test_a_stream_of_too_many_rows_and_classes(ten_megabytes):
    with pytest.raises(ValueError, match=r"X: 5,000 rows of 100 classes.*GB of memory"):
        cs.conjugate_predict_stream(np.arange(5000.0), np.arange(5000) % 100, adapt=True)


def test_the_default_label_score_holds_no_table_of_all_pairs(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each thread holds a cell's matrices
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    y = X[:, 0] > 0
    cs.classify(X[:2000], y[:2000], X[:5])  # imports and compiles
    tracemalloc.start()
    cs.classify(X, y, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * X.nbytes  # all pairs would take 4,000 times


def test_too_many_levels():
    with pytest.raises(ValueError, match="alpha may have at most 10,000 levels"):
        cs.kde_prediction_set(range(50), alpha=np.broadcast_to(0.1, 10**12))


def test_too_many_forecast_intervals(ten_megabytes):
    with pytest.raises(ValueError, match=r"an interval for each level and value.*GB of memory"):
        cs.forecast_intervals(np.arange(10_000.0), alpha=np.arange(1, 100) / 100)


def test_too_many_draws(ten_megabytes):
    s = cs.prediction_set(cs.distributions.gaussian(3).rvs(50, random_state=0), score="mean")
    with pytest.raises(ValueError, match=r"draws: 1,000,000 points.*GB of memory"):
        cs.symmetric_difference(s, s, draws=10**6)
    with pytest.raises(ValueError, match=r"a sample of 1,000,000 rows.*GB of memory"):
        cs.coverage_study({"never run": pytest.fail}, cs.distributions.bimodal, n=[20, 10**6])


def test_a_vast_sample_and_a_volume_of_many_columns_are_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        cs.distributions.ring.rvs(10**13)
    s = cs.prediction_set(np.random.default_rng(0).normal(size=(20, 30_000)), score="mean")
    assert "at most 200 columns" in repr(s)


def test_too_many_outlines_of_regression_sets(ten_megabytes):
    x, *y = np.random.default_rng(0).normal(size=(3, 1000))
    s = cs.regression_set(x[:30], np.column_stack(y)[:30])
    with pytest.raises(ValueError, match=r"outlines of 1,000 rows.*volume.*GB of memory"):
        s.predict(x)
