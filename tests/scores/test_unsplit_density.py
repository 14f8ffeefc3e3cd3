"""The default score of a small table: its twin, its exact validity, and the sets that it gives."""

import numpy as np
import pytest

from confsets.density.adaptive.unsplit.ranker import UnsplitFit
from tests.holding_out import assert_valid
from tests.scores.test_adaptive import AWKWARD, awkward


def ranker_of(rows, bounds=None):
    return UnsplitFit(bounds).ranker(rows, 0)


@pytest.mark.parametrize("kind", [*AWKWARD, "bounded", "lone value"])
@pytest.mark.parametrize(("n", "d"), [(5, 2), (24, 1), (24, 2), (16, 4), (9, 12)])
def test_every_row_held_out_in_turn_sees_one_table_of_scores(kind, n, d):
    bag = awkward(kind, n, d)
    bounds = np.outer([bag.min(), np.inf], np.ones(d)) if kind == "bounded" else None
    if kind == "lone value":
        bag[:, 0] = np.arange(n) == 3
    scores = ranker_of(bag[:-1], bounds).augmented_scores(bag[-1:])[0]
    counts = []
    for row in range(n):
        ranker = ranker_of(np.delete(bag, row, axis=0), bounds)
        found = ranker.augmented_scores(bag[[row]])[0]
        np.testing.assert_array_equal(found, np.append(np.delete(scores, row), scores[row]))
        counts.append(np.add(*ranker.counts(bag[[row]])).item())
    assert np.isfinite(scores).all()
    assert_valid(np.array(counts))
    if kind in ("continuous", "heavy", "skewed", "bounded", "duplicate column"):
        assert sorted(counts) == list(range(1, n + 1))
