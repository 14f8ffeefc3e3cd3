from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import confsets as cs

METHODS = {
    "_full $^$": partial(cs.kde_prediction_set, bandwidth=0.5),
    "mean": partial(cs.prediction_set, score="mean"),
}


def test_panels_show_the_summary():
    study = cs.coverage_study(METHODS, stats.norm, n=[5, 20, 80], repeats=3)
    axes, rows = study.plot(), study.summary.query("method == 'mean'")
    axes[0].figure.canvas.draw()
    np.testing.assert_array_equal(axes[0].containers[1][0].get_ydata(), rows.coverage)
    np.testing.assert_array_equal(
        axes[1].containers[1][0].get_ydata(), [np.nan, *rows.symmetric_difference[1:]]
    )
    assert [text.get_text() for text in axes[1].get_legend().get_texts()] == [*METHODS, "Infinite"]
    ax = pyplot.subplots()[1]
    assert study.plot(ax, kind="volume") is ax
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(2 * stats.norm.isf(0.05))


def test_coverage_alone():
    study = cs.coverage_study(METHODS, stats.norm, n=20, repeats=2, volumes=False)
    assert study.plot().get_ylabel() == "Coverage"
    with pytest.raises(ValueError, match="has no volume"):
        study.plot(kind="volume")
