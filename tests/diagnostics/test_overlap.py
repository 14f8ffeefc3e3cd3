"""What sets share."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confsets as cs


def ball(d, shift):
    return cs.oracle_set(stats.multivariate_normal(shift * np.eye(d)[0]))


@pytest.mark.parametrize("d", [2, 3, 5])
def test_two_balls_share_their_lens(d):
    radius = math.sqrt(stats.chi2(d).ppf(0.9))
    volume = math.pi ** (d / 2) / math.gamma(d / 2 + 1) * radius**d
    share = stats.beta((d + 1) / 2, 0.5).cdf(1 - (0.75 / radius) ** 2)
    found = cs.overlap(ball(d, 0), ball(d, 1.5), draws=20_000).iloc[0]
    assert 0 < found["volume_error"] < 0.03 * volume
    assert found["volume"] == pytest.approx(share * volume, abs=4 * found["volume_error"])
    assert found[["share_a", "share_b"]].tolist() == pytest.approx([share, share], abs=0.02)
    assert found["jaccard"] == pytest.approx(share / (2 - share), abs=0.02)


def test_groups_give_a_row_for_each_pair_and_level():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(900, 2)), columns=["x", "y"]).assign(animal=list("abc") * 300)
    data.loc[data["animal"] == "b", ["x", "y"]] *= 0.2
    data.loc[data["animal"] == "c", "x"] += 50
    s = cs.prediction_set(data, by="animal", alpha=[0.1, 0.5], score="mean")
    found = cs.overlap(s)
    assert (found["a"] + found["b"]).tolist() == ["ab", "ab", "ac", "ac", "bc", "bc"]
    np.testing.assert_allclose(found["share_b"], [1, 1, 0, 0, 0, 0])
    np.testing.assert_allclose(found["volume"][:2], s["b"].summary["volume"])
    np.testing.assert_allclose(found["jaccard"], found["share_a"])
    difference = cs.symmetric_difference(s["a"], s["b"])
    np.testing.assert_allclose(found["volume"][:2] + difference["only_a"], s["a"].summary["volume"])


@pytest.mark.parametrize("d", [1, 2, 3])
def test_an_unbounded_set_holds_a_bounded_one(d):
    with pytest.warns(cs.SmallSampleWarning):
        whole = cs.prediction_set(np.random.default_rng(0).normal(size=(4, d)))
    found = cs.overlap([ball(d, 0), whole, whole], draws=2000)
    assert found[["share_a", "share_b", "jaccard"]][:2].to_numpy().tolist() == [[1, 0, 0]] * 2
    assert found.iloc[2, 3:].isna().all()


def test_bad_sets_are_named():
    with pytest.raises(ValueError, match="from 2 to 500 sets or groups, not 1"):
        cs.overlap(ball(2, 0))
    with pytest.raises(ValueError, match="set fox must be a prediction set"):
        cs.overlap({"hare": ball(2, 0), "fox": np.ones(3)})
    with pytest.raises(ValueError, match=r"set 0 has 2 column\(s\) but set 1 has 3"):
        cs.overlap(ball(2, 0), ball(3, 0))
    with pytest.raises(ValueError, match="differ in period="):
        cs.overlap(*(cs.prediction_set(range(20), period=period, score="mean") for period in (24, None)))
