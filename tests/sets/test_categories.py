"""Categorical columns in p-values and anomalies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

import confsets as cs


def shops(n, levels, seed=0):
    rng = np.random.default_rng(seed)
    shop = pd.Categorical.from_codes(rng.integers(levels, size=n), [f"shop {at}" for at in range(levels)])
    return pd.DataFrame({"sales": rng.normal(size=n), "shop": shop})


@pytest.mark.parametrize("function", [cs.conformal_pvalues, cs.detect_anomalies])
def test_memory_does_not_grow_with_the_number_of_categories(function):
    new = shops(5, 5000, seed=1)
    function(shops(1000, 3), new)  # so that compilation is not counted
    data = shops(1000, 5000)
    tracemalloc.start()
    function(data, new)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # One copy of the rows as 0/1 columns would take 40 MB.
    assert peak < 20e6


@pytest.mark.parametrize("score", ["kde", "remoteness", "knn", IsolationForest(n_estimators=5)])
def test_a_rows_pvalue_does_not_depend_on_the_categories_in_its_batch(score):
    data = shops(120, 3).assign(till=pd.Categorical(["a", "b"] * 60))
    new = pd.DataFrame(
        {"sales": [0.3, 1, -1, 0, 2], "shop": ["shop 0", "x", "y", "shop 2", "x"], "till": list("abazz")}
    )
    alone = [cs.conformal_pvalues(data, new[at : at + 1], score=score).p_value.item() for at in range(5)]
    assert cs.conformal_pvalues(data, new, score=score).p_value.tolist() == alone


@pytest.mark.parametrize("subjects", [None, np.arange(200) // 2])
def test_the_names_and_the_order_of_categories_do_not_matter(subjects):
    def relisted(frame):
        shop = frame.shop.cat.reorder_categories([f"shop {at}" for at in (2, 0, 3, 1)])
        return frame.assign(shop=shop.cat.rename_categories(list("zyxw")).cat.add_categories("unused"))

    data = shops(200, 4)
    new = shops(20, 4, seed=1)
    pd.testing.assert_frame_equal(
        cs.conformal_pvalues(relisted(data), relisted(new), subjects=subjects),
        cs.conformal_pvalues(data, new, subjects=subjects),
    )
