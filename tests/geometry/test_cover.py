"""An outline holds the points of a lattice that the set holds."""

import numpy as np
import pytest
import shapely

import confsets as cs
from confsets.geometry.measure import measure


@pytest.mark.parametrize("score", ["kde", "knn", "mixture", "mean"])
@pytest.mark.parametrize("mean", [3, 10])
def test_an_outline_of_counts_holds_every_member(score, mean):
    rng = np.random.default_rng(500)
    rows = rng.poisson(mean, (500, 2)).astype(float)
    new = np.unique(rng.poisson(mean, (5000, 2)), axis=0)
    new = new[np.isin(new[:, 0], rows[:, 0]) & np.isin(new[:, 1], rows[:, 1])]
    s = cs.prediction_set(rows, score=score)
    field = s._field(s._rank(s.levels[0]))
    plain = measure(field)
    covering = measure(field, rows=rows)
    outline = shapely.MultiPolygon(covering.polygons)
    assert outline.is_valid
    assert shapely.intersects_xy(outline, new[s.contains(new)]).all()
    assert covering.log_volume == pytest.approx(plain.log_volume, abs=1e-3)
