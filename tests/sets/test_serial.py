"""Chains and tracks, and the signs of dependence that a printed set reports."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import confsets as cs
from confsets.conformal.serial import autocorrelation_time, distinct_among_copies, looks_serial


def track(n, rho, seed=0, d=2):
    """Stationary, with standard normal positions."""
    noise = np.random.default_rng(seed).normal(size=(n, d))
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


NEW = track(4000, 0, 99)


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_the_autocorrelation_time_is_that_of_the_process(rho):
    found = autocorrelation_time(track(100_000, rho)[:, 0], [np.arange(100_000)])
    assert found == pytest.approx((1 + rho) / (1 - rho), rel=0.1)


def test_a_long_track_gets_a_bounded_set_that_covers():
    sets = [cs.prediction_set(track(10_000, 0.98, seed), alpha=0.05, serial=True) for seed in range(12)]
    assert np.mean([s.contains(NEW).mean() for s in sets]) > 0.93
    assert not any(s.contains([[9, 9]]).item() for s in sets)
    assert "effective rows" in repr(sets[0]) and "covers about 95%" in repr(sets[0])
    pilot = sets[0].pilot.index
    assert pilot.equals(pd.RangeIndex(len(pilot)))


def test_a_short_track_says_how_many_more_rows_are_needed():
    with pytest.warns(cs.SmallSampleWarning, match=r"23 effective rows, but the 500 rows .* more rows"):
        s = cs.prediction_set(track(500, 0.98), alpha=0.05, serial=True)
    assert s.summary["volume"].item() == np.inf


def test_chains_may_be_interleaved_and_those_that_never_meet_count_once():
    chains = [track(1000, 0.8, seed) for seed in range(4)]
    stacked = cs.prediction_set(np.vstack(chains), subjects=np.repeat(range(4), 1000), serial=True)
    woven = cs.prediction_set(np.hstack(chains).reshape(-1, 2), subjects=np.tile(range(4), 1000), serial=True)
    np.testing.assert_allclose(woven.pvalues(NEW), stacked.pvalues(NEW))
    assert 300 < stacked._blocks < 500
    apart = np.vstack([chain + 10 * at for at, chain in enumerate(chains)])
    with pytest.warns(cs.SmallSampleWarning, match="count as 4,"):
        cs.prediction_set(apart, subjects=np.repeat(range(4), 1000), serial=True)


def test_each_group_has_its_own_blocks():
    rows = np.vstack([track(1000, 0), track(1000, 0.995)])
    with pytest.warns(cs.SmallSampleWarning, match="slow"):
        s = cs.prediction_set(rows, by=np.repeat(["quick", "slow"], 1000), serial=True)
    assert np.isfinite(s.summary["volume"]).tolist() == [True, False]
    assert "effective" in repr(s)


def test_serial_cannot_give_a_tolerance_region():
    with pytest.raises(ValueError, match="confidence= cannot go with serial=True"):
        cs.prediction_set(track(500, 0.5), serial=True, confidence=0.9)


def test_a_printed_set_says_when_its_rows_look_dependent_or_copied():
    rows = track(500, 0.98)
    assert "serially dependent" in repr(cs.prediction_set(rows, score="mean"))
    assert "serially dependent" in repr(cs.prediction_set(rows, score="mean", by=[0] * 250 + [1] * 250))
    assert "LESS" not in repr(cs.prediction_set(np.random.default_rng(0).permutation(rows), score="mean"))
    copies = np.random.default_rng(0).choice(track(400, 0), 4000)
    assert "copies: 400 of 4,000" in repr(cs.prediction_set(copies, score="mean"))


def tables(n):
    rng = np.random.default_rng(n)
    normal = rng.normal(size=(n, 3)) @ [[1, 0.9, 0.99], [0, 0.4, 0], [0, 0, 0.1]]
    yield normal
    yield normal.round(1)
    yield normal.round()
    yield np.log(np.exp(normal).round(1) + 1)
    yield rng.poisson([3, 40, 0.2], (n, 3))
    yield rng.integers(0, 2, (n, 6))
    yield np.where(rng.random((n, 1)) < 0.7, 0, normal)


@pytest.mark.parametrize("n", [20, 60, 300, 5000])
def test_sorted_tables_and_rounded_data_raise_no_doubt(n):
    for table in tables(n):
        group = np.random.default_rng(0).integers(0, n // 8, n)
        orders = [np.arange(n), np.lexsort(table.T), np.lexsort([table[:, 0], group]), table.sum(1).argsort()]
        for order in orders:
            for columns in (slice(None), slice(1), slice(1, 3)):
                rows = table[order][:, columns].astype(float)
                assert not looks_serial(rows)
                assert distinct_among_copies(rows) is None


@pytest.mark.parametrize("d", [1, 2, 5])
def test_dependence_and_copies_are_seen_in_any_dimension(d):
    assert all(looks_serial(track(500, rho, seed, d)) for rho in (0.7, 0.98) for seed in range(5))
    assert distinct_among_copies(np.repeat(track(300, 0, d=d), 2, axis=0)) == 300


def test_tracks_that_all_head_one_way_are_not_taken_for_a_sorted_table():
    rng = np.random.default_rng(0)
    age = np.linspace(0, 1, 30)
    # As hurricanes do, each goes west and then east, and always north.
    storms = [
        rng.normal(0, 5, 2) + np.column_stack([60 * (age - rng.uniform(0.3, 0.7)) ** 2, 25 * age])
        for _ in range(15)
    ]
    rows = np.vstack(storms).round(1)
    assert "serially dependent" in repr(cs.prediction_set(rows, score="mean"))
    assert not looks_serial(rows[rows[:, 1].argsort()])
