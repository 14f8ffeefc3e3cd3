"""`conformal_pvalues(data)`: each row of one table among the others."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import confsets as cs
from tests.samples import sample


def nearest_row(pilot):
    return lambda points: KDTree(pilot).query(points)[0]


def from_median(points):
    return np.abs(points - np.median(points, axis=0)).sum(axis=1)


SCORES = ["kde", "remoteness", "mean", "knn", "mixture", cs.scores.fitted(nearest_row), from_median]


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("kind", ["continuous", "tied", "duplicates"])
@pytest.mark.parametrize("n", [1, 2, 3, 41, 601])
def test_at_most_a_share_a_of_the_rows_have_a_p_value_up_to_a(score, kind, n):
    pvalues = np.sort(cs.conformal_pvalues(sample(kind, n, 2), score=score)["p_value"])
    assert (pvalues >= np.arange(1, n + 1) / n - 1e-12).all()


@pytest.mark.parametrize("score", ["mean", "knn", cs.scores.kde(0.7), from_median])
@pytest.mark.parametrize("kind", ["continuous", "tied"])
def test_with_no_pilot_each_row_is_a_new_point_to_the_others(score, kind):
    rows = sample(kind, 25, 2)
    one_by_one = [
        cs.conformal_pvalues(np.delete(rows, at, axis=0), rows[[at]], score=score, tau=0.3)["p_value"].item()
        for at in range(25)
    ]
    np.testing.assert_allclose(cs.conformal_pvalues(rows, score=score, tau=0.3)["p_value"], one_by_one)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("n", [40, 900])
def test_a_wrong_cell_comes_first_in_any_order(score, n):
    rows = pd.DataFrame(sample("continuous", n, 2), index=[f"row {at}" for at in range(n)])
    rows.iloc[7, 1] = 60
    found = cs.conformal_pvalues(rows, score=score)["p_value"]
    assert found["row 7"] == found.min() <= 2 / n
    shuffled = cs.conformal_pvalues(rows.sample(frac=1, random_state=0), score=score)["p_value"]
    pd.testing.assert_series_equal(shuffled[rows.index], found)


def test_a_flexible_model_never_scores_a_row_that_it_has_seen():
    rows = sample("continuous", 100, 2)
    found = cs.conformal_pvalues(rows, score=cs.scores.fitted(nearest_row))["p_value"]
    np.testing.assert_allclose(np.sort(found), np.arange(1, 51).repeat(2) / 50)


@pytest.mark.parametrize("by", ["site", ["site", "wing"]])
def test_groups_gaps_and_categories(by):
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=300)
    kind = pd.Categorical(rng.choice(["a", "b"], 300))
    rows = pd.DataFrame({"site": site, "wing": 1, "x": rng.normal(50 * site), "kind": kind})
    rows.loc[3, "x"] = np.nan
    rows.loc[4, "x"] = 50 - rows.loc[4, "x"]  # ordinary at the other site
    found = cs.conformal_pvalues(rows, by=by, nan_policy="omit", smooth=True, rng=0)
    assert found.index.equals(rows.index)
    assert found["p_value"].isna().tolist() == [at == 3 for at in range(300)]
    assert found["site"].drop(3).tolist() == rows["site"].drop(3).tolist()
    assert found["p_value"][4] < 0.02
    with pytest.raises(ValueError, match="by_new gives the groups of new rows"):
        cs.conformal_pvalues(rows, by=by, by_new=0)


def test_a_row_is_ranked_among_the_other_subjects():
    rng = np.random.default_rng(0)
    subjects = rng.integers(8, size=40)
    scores = rng.integers(10, size=40)
    one_by_one = []
    for score, subject in zip(scores, subjects, strict=True):
        others = subjects != subject
        found = cs.conformal_pvalues(
            scores[others], [score], score="precomputed", subjects=subjects[others], tau=0.3
        )
        one_by_one.append(found["p_value"].item())
    found = cs.conformal_pvalues(scores, score="precomputed", subjects=subjects, tau=0.3)
    np.testing.assert_allclose(found["p_value"], one_by_one)


def test_a_strange_subject_does_not_hide_behind_its_own_rows():
    rng = np.random.default_rng(0)
    subjects = np.arange(60).repeat(5)
    rows = rng.normal(size=(60, 2))[subjects] + 0.05 * rng.normal(size=(300, 2))
    rows[:5] += 12
    np.testing.assert_allclose(cs.conformal_pvalues(rows, subjects=subjects)["p_value"][:5], 1 / 30)
