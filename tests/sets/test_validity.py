"""The guarantee, counted exactly: of a bag's ranked rows, held out in turn, few enough fall outside."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import confsets as cs
from tests.holding_out import pilot_of_first_rows
from tests.samples import KINDS, sample

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")

LEVELS = [Fraction(1, 10), Fraction(1, 4), Fraction(1, 2)]


def misses(bag, **options):
    """For each level, the rows outside and the most allowed. The pilot keeps its rows throughout."""
    bag = np.asarray(bag, float).reshape(len(bag), -1)
    pilot = np.arange(len(cs.prediction_set(bag[:-1], alpha=LEVELS, **options).pilot))
    ranked = range(len(pilot), len(bag))
    outside = np.zeros(len(LEVELS), int)
    for row in ranked:
        with pilot_of_first_rows():
            s = cs.prediction_set(np.delete(bag, row, axis=0), alpha=LEVELS, **options)
        assert sorted(s.pilot.to_numpy().tolist()) == sorted(bag[pilot].tolist())
        outside += [not s.contains(bag[[row]], level).item() for level in LEVELS]
    return outside, np.array([math.floor(level * len(ranked)) for level in LEVELS])


def around_median(pilot):
    return lambda points: np.abs(points - np.median(pilot, axis=0)).sum(axis=1)


VALID = {
    "default": {"score": "kde"},
    "volume": {"score": cs.scores.kde("volume")},
    "epanechnikov": {"score": cs.scores.kde("auto", "epanechnikov")},
    "split": {"score": "kde", "method": "split"},
    "outer": {"score": "kde", "method": "outer"},
    "mean": {"score": "mean"},
    "knn": {"score": "knn"},
    "split knn": {"score": "knn", "method": "split"},
    "fitted": {"score": cs.scores.fitted(around_median)},
}


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize("kind", ["continuous", "tied", "heavy", "duplicates"])
def test_held_out_rows(name, kind):
    outside, allowed = misses(sample(kind, 41 if name == "volume" else 22, 2), **VALID[name])
    assert (outside <= allowed).all()
    if kind == "continuous" and name in ("default", "volume", "split", "mean", "fitted"):
        np.testing.assert_array_equal(outside, allowed)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("score", [cs.scores.kde(0.4), cs.scores.knn(), cs.scores.mean()])
def test_held_out_rows_beyond_the_refitting_size(kind, score):
    bag = sample(kind, 320, 2)
    pilot = cs.prediction_set(bag[:-1], score=score).pilot.index
    order = np.concatenate([pilot, np.delete(np.arange(320), pilot)])
    bag, p_values = bag[order], []
    fit = score.fit(bag[: len(pilot)], 319, 0)
    for row in range(len(pilot), 320):
        counts = fit.ranker(np.delete(bag, row, axis=0), len(pilot)).counts(bag[[row]])
        p_values.append(np.add(*counts).item())
    assert (np.sort(p_values) >= np.arange(1, len(p_values) + 1)).all()


def test_the_count_exposes_a_plug_in_set():
    outside, allowed = misses(sample("continuous", 22, 2), score="kde", method="plugin")
    assert (outside > allowed).any()


def test_tuning_does_not_use_the_ranked_rows():
    assert misses([0, 1, 3, 3, 3, 8, 11, 11, 11, 11], score="kde")[0][0] <= 1


@given(
    st.lists(st.tuples(st.integers(0, 6), st.sampled_from([0, 0, 0, 0.1, 0.3, 50])), min_size=2, max_size=14),
    st.data(),
)
def test_any_small_bag(bag, data):
    score = data.draw(st.sampled_from(["kde", "mean", "knn"]))
    outside, allowed = misses(np.array(bag)[:, : data.draw(st.integers(1, 2))], score=score)
    assert (outside <= allowed).all()


@pytest.mark.parametrize("score", ["kde", "mean", "knn"])
def test_smoothed_p_values_are_uniform_on_tied_data(score):
    from scipy.stats import kstest

    rng = np.random.default_rng(0)
    bags = rng.integers(4, size=(600, 8))
    found = [
        cs.conformal_pvalues(bag[1:], bag[:1], score=score, smooth=True, rng=rng).p_value.item()
        for bag in bags
    ]
    assert kstest(found, "uniform").pvalue > 0.001


def test_a_tolerance_region_takes_its_rank_from_the_beta_law():
    from scipy.stats import beta

    rows = np.random.default_rng(0).random(400)
    s = cs.prediction_set(rows, score=cs.scores.fitted(lambda pilot: lambda x: x[:, 0]), confidence=0.95)
    ranked = np.delete(rows, s.pilot.index)
    rank = (~s.contains(ranked)).sum() + 1
    assert beta.sf(0.9, 201 - rank, rank) >= 0.95 > beta.sf(0.9, 200 - rank, rank + 1)
    with pytest.warns(cs.SmallSampleWarning, match="at least 33 rows"):
        cs.kde_prediction_set(rows[:32], confidence=0.95)
    summary = cs.kde_prediction_set(rows[:33], confidence=0.95).summary.iloc[0]
    assert (summary.method, summary.n_ranked, summary.volume < 5) == ("split", 29, True)
