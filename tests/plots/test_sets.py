import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from scipy import stats

import confsets as cs
from confsets import distributions as ds
from confsets.plots.tuning import plot_tuning

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")
A = [0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7]


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def artist(ax, start):
    (found,) = [child for child in ax.get_children() if str(child.get_label()).startswith(start)]
    return found


def bars(ax, start):
    return artist(ax, start).get_xdata().reshape(-1, 3)[:, :2]


def colours(ax, points):
    """What a reader sees at each point."""
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    return [to_hex(pixels[y, x] / 255) for x, y in ax.transData.transform(points).astype(int)]


def test_two_levels_with_one_set_are_each_plotted():
    ax = cs.kde_prediction_set(A, alpha=[0.2, 0.25], bandwidth=1).plot()
    assert {"80% set (alpha = 0.2)", "75% set (alpha = 0.25)"} <= set(legend(ax))
    for start in ("80%", "75%"):
        np.testing.assert_allclose(bars(ax, start), [[-0.773744, 2.749350], [9.556287, 12.417365]], atol=1e-6)
    assert artist(ax, "80%").get_ydata()[0] != artist(ax, "75%").get_ydata()[0]
    plane = cs.kde_prediction_set(np.column_stack([A, A]), alpha=[0.2, 0.25], bandwidth=1).plot()
    assert legend(plane)[:2] == ["80% set (alpha = 0.2)", "75% set (alpha = 0.25, same set)"]


@pytest.mark.parametrize("method", ["full", "split"])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_the_curve_is_the_kernel_density(kernel, method):
    data = ds.bimodal.rvs(60, 0)
    s = cs.kde_prediction_set(data, bandwidth=0.8, kernel=kernel, method=method)
    x, y = artist(s.plot(), "Fitted density").get_data()
    u = (x[:, None] - (s.pilot[0].to_numpy() if method == "split" else data)) / 0.8
    bumps = stats.norm.pdf(u) if kernel == "gaussian" else 0.75 / 5**0.5 * (1 - u**2 / 5).clip(0)
    np.testing.assert_allclose(y, bumps.mean(axis=1) / 0.8, atol=1e-9)


def test_other_scores_show_p_values_and_keep_densities_off_their_axis():
    s = cs.prediction_set(A, score="mean", alpha=0.2)
    ax = cs.oracle_set(stats.norm(5, 3), alpha=0.2).plot(s.plot())
    x, y = artist(ax, "p-value").get_data()
    np.testing.assert_array_equal(y, s.pvalues(x))
    assert ax.get_ylabel() == "p-value"
    assert "True density" not in legend(ax)
    np.testing.assert_allclose(bars(ax, "80% oracle"), [stats.norm(5, 3).interval(0.8)], atol=1e-6)


def test_far_points_and_endless_intervals_do_not_stretch_the_axis():
    ax = cs.kde_prediction_set([*A, 1e6], alpha=[0.05, 0.1, 0.2], bandwidth=1).plot(new=[1, -1e9])
    assert -5 < ax.get_xlim()[0] < -0.8 < 12.5 < ax.get_xlim()[1] < 17
    assert {
        "1 row beyond the axes",
        "95% set (alpha = 0.05, unbounded)",
        "90% set (alpha = 0.1, runs beyond the axes)",
        "New, in the 95% set (1 beyond the axes)",
    } <= set(legend(ax))
    np.testing.assert_allclose(bars(ax, "95%"), [ax.get_xlim()])


def test_holes_stay_unpainted_and_inner_sets_lie_on_top():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    data = np.vstack([r * np.column_stack([np.cos(angles), np.sin(angles)]) for r in (2.4, 3, 3.1, 3.7)])
    s = cs.kde_prediction_set(data, alpha=[0.6, 0.1], bandwidth=0.5)
    ax = s.plot()
    between = np.array([np.cos(angles[1] / 2), np.sin(angles[1] / 2)])
    outer, inner = (to_hex(artist(ax, start).get_facecolor()) for start in ("90%", "40%"))
    assert colours(ax, np.outer([0, 3.5, 2.95], between)) == ["#ffffff", outer, inner]
    assert outer != inner


def test_new_points_are_marked_by_the_exact_rule():
    data, new = (pd.DataFrame(ds.banana.rvs(60, seed), columns=["a", "b"]) for seed in (0, 1))
    s = cs.kde_prediction_set(data, alpha=[0.5, 0.2], bandwidth=0.4)
    ax, inside = s.plot(new=new[["b", "a"]]), s.contains(new, 0.2)
    np.testing.assert_array_equal(artist(ax, "New, in the 80%").get_xydata(), new[inside])
    np.testing.assert_array_equal(artist(ax, "New, outside the 80%").get_xydata(), new[~inside])


def test_an_unbounded_set_is_painted_to_the_edge():
    data = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    s = cs.prediction_set(data, score=lambda points: np.abs(points[:, 0] - points[:, 1]), alpha=0.5)
    ax = s.plot()
    assert legend(ax)[0] == "50% set (alpha = 0.5, unbounded)"
    probes = np.random.default_rng(1).uniform(*zip(ax.get_xlim(), ax.get_ylim(), strict=True), (500, 2))
    assert (artist(ax, "50%").get_path().contains_points(probes) == s.contains(probes)).mean() > 0.99


@pytest.mark.parametrize("oracle_first", [False, True])
def test_an_oracle_shares_the_legend_and_keeps_the_names(oracle_first):
    names = ["cost in $ ^_{ or $", "_y"]
    s = cs.kde_prediction_set(pd.DataFrame(ds.ring.rvs(60, 0) / 2, columns=names), bandwidth=0.3)
    first, second = [s, cs.oracle_set(ds.ring)][:: -1 if oracle_first else 1]
    ax = second.plot(ax=first.plot())
    assert set(legend(ax)) == {"90% set (alpha = 0.1)", "90% oracle (alpha = 0.1)", "Data"}
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert ax.get_xlim()[1] > 3.6


def test_an_overlay_follows_the_axes_columns():
    data = pd.DataFrame(ds.banana.rvs(50, 0) + np.array([0, 20]), columns=["a", "b"])
    ax = cs.kde_prediction_set(data, bandwidth=0.5).plot()
    cs.kde_prediction_set(data[["b", "a"]], bandwidth=0.5, method="plugin").plot(ax)
    assert artist(ax, "90% set (alpha = 0.1, no guarantee)").get_path().contains_point([0, 20])
    assert ax.get_xlabel() == "a"
    assert ax.get_xlim()[1] < 10


@pytest.mark.parametrize(
    "data", [[3.0], [5.0] * 30, [5.0] * 28 + [6, 9], [[1.0, 2.0]], np.array(A * 2) * 1e-200]
)
def test_degenerate_data_can_be_drawn(data):
    ax = cs.kde_prediction_set(data).plot()
    assert "Data" in legend(ax)
    assert ax.get_xlim()[0] < np.ravel(data)[0] < ax.get_xlim()[1]


def test_refused():
    with pytest.raises(ValueError, match="one or two columns, not 3"):
        cs.oracle_set(ds.ring(3)).plot()
    s = cs.kde_prediction_set(A, alpha=0.2, bandwidth=1)
    with pytest.raises(ValueError, match="new="):
        s.plot([1, 2])
    with pytest.raises(ValueError, match="nothing was tuned"):
        s.plot_tuning()
    assert not pyplot.get_fignums()
    with pytest.raises(ValueError, match="rescale"):
        cs.kde_prediction_set(np.array(A) * 1e-300).plot()


@pytest.mark.parametrize(("rule", "column"), [("likelihood", "log_likelihood"), ("volume", "volume")])
def test_tuning_of_a_set(rule, column):
    s = cs.kde_prediction_set(ds.bimodal.rvs(200, 0), bandwidth=rule)
    ax, tuning = s.plot_tuning(), s.tuning.sort_values(s.tuning.columns[0])
    np.testing.assert_array_equal(artist(ax, "Tried").get_ydata(), tuning[column])
    assert artist(ax, "Chosen").get_xdata()[0] == tuning[tuning.chosen].iloc[0, 0]


def test_tuning_of_any_frame():
    frame = pd.DataFrame({"k_$": [3, 1, 2], "length": [4, np.inf, 5], "chosen": [True, False, False]})
    ax = plot_tuning(frame)
    assert legend(ax) == ["Tried", "Infinite", "Chosen: 3"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("K $", "Length")
    assert ax.get_xlim()[0] < 1
