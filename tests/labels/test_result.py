"""The frames, the printed form and the plots say what the p-values say."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

import confsets as cs
from tests import naive
from tests.labels.data import KNN, labelled

X, Y = labelled("continuous", 200, classes=3)
NAMES = np.array(["ant", "bee", "cat"])[Y]


@pytest.mark.parametrize("rule", KNN)
def test_frames_agree(rule):
    result = KNN[rule](X, NAMES, alpha=[0.4, 0.1])
    assert (result.sets(0.1) >= result.sets(0.4)).all(axis=None)
    for alpha, steps in result.steps.groupby("alpha"):
        sets = result.sets(alpha)
        assert sets.equals(result.pvalues > alpha)
        assert steps["t"].tolist() == list(range(1, 201))
        assert (steps["size"] == sets.sum(axis=1)).all()
        assert (steps["error"] != sets.to_numpy()[np.arange(200), Y]).all()
        decided = steps["size"] == 1
        assert (steps["decision"].notna() == decided).all()
        assert (steps["decision"][decided].astype(str) == sets[decided].idxmax(axis=1)).all()
        assert (result.p[np.arange(200), steps["prediction"].cat.codes] == result.p.max(axis=1)).all()
        summaries = [(result.summary.set_index("alpha").loc[alpha], steps)]
        by_class = result.class_summary.set_index(["alpha", "label"])
        summaries += [(by_class.loc[(alpha, name)], steps[steps["label"] == name]) for name in set(NAMES)]
        for summary, rows in summaries:
            wrong = rows["prediction"] != rows["label"]
            rates = [
                rows["error"],
                rows["size"] > 1,
                rows["size"] == 0,
                wrong[rows["size"] == 1],
                wrong[rows["refused"]],
            ]
            np.testing.assert_allclose(summary[:6], [len(rows), *(flags.mean() for flags in rates)])
        for name in set(NAMES):
            right = steps["label"][steps["decision"] == name] == name
            np.testing.assert_allclose(by_class.loc[(alpha, name), "precision"], right.mean())
    np.testing.assert_allclose(
        result.running[-2:][["error_rate", "refusal_rate"]], result.summary.iloc[:, 2:4]
    )
    with pytest.raises(ValueError, match="several levels"):
        result.sets()


def test_editing_a_frame_changes_nothing():
    result = KNN["conjugate"](X, NAMES)
    for get in (lambda: result.pvalues, result.sets, lambda: result.steps, lambda: result.summary):
        frame, before = get(), get().copy()
        frame.iloc[0] = frame.iloc[-1].to_numpy() if len(frame) > 1 else 0
        frame.index.name = "edited"
        pd.testing.assert_frame_equal(get(), before)


def test_the_printed_form():
    result = KNN["conformal"](X, NAMES, alpha=0.9)
    assert "at least 10% coverage over all rows" in repr(result)
    for name, n, error in result.class_summary[["label", "n", "error_rate"]].to_numpy():
        assert f"{name} {n} {error:.1%}" in " ".join(repr(result).split())
    each = cs.classify(X, NAMES, X, alpha={"ant": 0.025, "bee": 0.2, "cat": 0.2})
    assert "97.5% of ant, 80% of bee" in repr(each)
    assert each.class_summary["alpha"].tolist() == [0.025, 0.2, 0.2]
    assert "and 8 classes" in repr(KNN["conjugate"](X, np.arange(200) % 20))


@pytest.mark.parametrize("step", [1, 3, 60, 170])
def test_vectors_and_their_picture(step):
    result = KNN["conjugate"](X, NAMES, alpha=0.2)
    classical = KNN["conformal"](X, NAMES, alpha=0.2)
    for code, name in enumerate(["ant", "bee", "cat"]):
        vectors = result.vectors(step, name)
        np.testing.assert_allclose(vectors[["score", "conjugate"]], naive.vectors(X, Y, step - 1, code, 3))
        ax = result.plot(kind="scores", step=step, label=name)
        if step > 3:
            star = ax.collections[-1].get_offsets()[0]
            region = Path(ax.patches[0].get_xy())
            assert region.contains_point(star - [1e-9, 0]) == result.kept[0, step - 1, code]
            assert (star[0] <= ax.lines[0].get_xdata()[0]) == classical.kept[0, step - 1, code]


def test_rate_plots():
    result = KNN["conjugate"](X, NAMES, alpha=[0.1, 0.2])
    error, refusal = result.plot()
    assert [line.get_ydata()[-1] for line in error.lines] == [*result.summary["error_rate"], 0.1, 0.2]
    assert [line.get_ydata()[-1] for line in refusal.lines] == result.summary["refusal_rate"].tolist()
    band = result.plot(kind="error", alpha=0.1).collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 200, 1]) == {12 / 200, 29 / 200}
    blind = cs.classify(X, NAMES, X)
    assert blind.plot().get_ylabel() == "Refused so far"
    with pytest.raises(ValueError, match="no labels"):
        blind.plot(kind="error")


def test_classify_is_learn_then_predict():
    for rule, predict in KNN.items():
        expected = predict(X[120:], None, state=cs.learn(X[:120], NAMES[:120], by_class=True))
        assert cs.classify(X[:120], NAMES[:120], X[120:], rule=rule, score="knn").steps.equals(expected.steps)
    together = naive.standardise(X, X)
    expected = cs.classify(together[:150], NAMES[:150], together[150:], scale=None, score="knn")
    assert cs.classify(X[:150], NAMES[:150], X[150:], scale="all", score="knn").pvalues.equals(
        expected.pvalues
    )
    with pytest.raises(ValueError, match="X_new has 2 column"):
        cs.classify(X, NAMES, X[:, :2])


def test_classes_with_their_own_levels_are_plotted_against_them():
    result = KNN["conjugate"](X, NAMES, by_class=True, alpha={"ant": 0.05, "bee": 0.1, "cat": 0.3})
    (error, refusal), rates = result.plot(), result.class_summary
    assert [line.get_ydata()[-1] for line in error.lines] == [*rates["error_rate"], 0.05, 0.1, 0.3]
    assert [line.get_ydata()[-1] for line in refusal.lines] == rates["refusal_rate"].tolist()
    assert [line.get_xdata()[-1] for line in refusal.lines] == rates["n"].tolist()
    assert refusal.lines[0].get_label() == "class ant, alpha = 0.05"
    blind = KNN["conjugate"](X[:1], None, state=result.state).plot().lines[0]
    assert (blind.get_label(), blind.get_marker()) == ("alpha by class", "o")


def test_a_given_tau_qualifies_the_printed_promise():
    assert "only if it was drawn" in repr(KNN["conformal"](X, Y, tau=0))
    for options in ({}, {"tau": 1}, {"smooth": True}):
        assert "tau" not in repr(KNN["conformal"](X, Y, **options))
