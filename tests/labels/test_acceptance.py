"""Algorithm 2."""

from fractions import Fraction

import numpy as np
import pytest

import confsets as cs
from tests import naive
from tests.labels.data import KNN, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
PAIR = ["knn", cs.scores.conjugate("knn")]


def papers(vectors, alpha, conjugate=True):
    return naive.acceptance_codes(vectors.tolist(), Fraction(str(alpha)), conjugate)


def conjugate_set(vectors, alpha):
    own, rival = vectors.T
    contested = np.where(own >= rival, own, -np.inf)
    cut = np.sort(contested)[-1 - int(alpha * len(own))]
    return np.where(
        own < rival, 0, 1 + np.sign(own - cut if np.isfinite(cut) else 1.0 * (own > cut) - (own < cut))
    )


def worse_rank(vectors, alpha):
    worst = (vectors[:, None] <= vectors[None]).sum(axis=1).min(axis=1)
    cut = np.sort(worst)[int(alpha * len(worst))]
    return 1 + np.sign(cut - worst)


@pytest.mark.parametrize("shape", ["continuous", "tied", "duplicates"])
@pytest.mark.parametrize("rule", KNN)
@pytest.mark.parametrize("options", [{}, {"smooth": True, "rng": 0, "by_class": True}])
def test_the_papers_acceptance_sets_give_the_two_rules(shape, rule, options):
    X, y = labelled(shape, 40, classes=3)
    options = options | {"alpha": [0.1, 0.25]}
    result = cs.conformal_predict_stream(
        X, y, score=PAIR, acceptance=lambda *given: papers(*given, rule == "conjugate"), **options
    )
    assert (result.kept == KNN[rule](X, y, **options).kept).all()
    assert result.pvalues is None


@pytest.mark.parametrize("shape", ["continuous", "tied"])
def test_across_epochs_cuts_and_late_labels(shape):
    X, y = labelled(shape, 290)
    expected = KNN["conjugate"](X, y, alpha=0.125)
    first = cs.conformal_predict_stream(X[:200], y[:200], alpha=0.125, score=PAIR, acceptance=conjugate_set)
    second = cs.conformal_predict_stream(X[200:], y[200:], state=first.state)
    assert (np.hstack([first.kept, second.kept]) == expected.kept).all()
    blind = cs.conformal_predict_stream(X[:20], None, state=second.state)
    assert blind.sets().equals(cs.conjugate_predict_stream(X[:20], None, state=expected.state).sets())
    with pytest.raises(ValueError, match="continue it with conformal_predict_stream"):
        cs.conjugate_predict_stream(X, y, state=first.state)


@pytest.mark.parametrize("n", [90, 1600])
def test_a_score_in_epochs_takes_an_acceptance_set_too(n):
    X, y = labelled("continuous", n + 10)
    state = cs.learn(X[:n], y[:n], alpha=0.125)
    pair = ["auto", cs.scores.conjugate("auto")]
    by_hand = cs.conformal_predict_stream(X[n:], y[n:], state=state, score=pair, acceptance=conjugate_set)
    assert (by_hand.kept == cs.conjugate_predict_stream(X[n:], y[n:], state=state).kept).all()


@pytest.mark.parametrize(
    "acceptance", [worse_rank, lambda vectors, alpha: 1 + (vectors[:, 0] > vectors[:, 1].min())]
)
def test_two_scores_combined_are_valid_whatever_the_counts(acceptance):
    X, y = labelled("continuous", 40)
    options = {"score": [cs.scores.knn(1), cs.scores.knn(9)], "acceptance": acceptance, "alpha": 0.2}
    missed = 0
    for row in range(40):
        state = cs.learn(np.delete(X, row, axis=0), np.delete(y, row), **options)
        missed += cs.conformal_predict_stream(X[[row]], y[[row]], state=state).steps["error"].sum()
    assert (acceptance is worse_rank) * 5 <= missed <= 8


class Raw:
    """knn as a score that asks for raw features."""

    needs_scaling, row_limit = False, 200
    start = cs.scores.knn().start


def test_a_score_that_needs_no_scaling_gets_raw_features_and_no_pilot():
    X, y = labelled("continuous", 160)
    expected = KNN["conjugate"](X, y, scale=None).p
    for scale in ("online", "all"):
        assert (cs.conjugate_predict_stream(X, y, score=Raw(), scale=scale).p == expected).all()
    with pytest.raises(ValueError, match="at most 200 rows"):
        cs.learn(*labelled("continuous", 201), score=Raw())


def test_a_full_forest_is_not_told_to_use_a_forest():
    with pytest.raises(ValueError, match=r"at most 10 rows.*use score='auto'$"):
        cs.learn(*labelled("continuous", 40), score=cs.scores.forest(trees=10**7))


def test_raw_and_scaled_scores_share_the_ranked_rows():
    X, y = labelled("continuous", 140)
    seen = []
    cs.conformal_predict_stream(
        X, y, score=[Raw(), "knn"], acceptance=lambda v, a: seen.append(v) or np.zeros(len(v))
    )
    np.testing.assert_allclose(seen[-1][:, 0], np.array(naive.vectors(X, y, 139, 1, 2, scale=None))[32:, 0])
    np.testing.assert_allclose(seen[-1][:, 1], np.array(naive.vectors(X, y, 139, 1, 2))[:, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": PAIR}, "needs conformal_predict_stream's acceptance"),
        ({"acceptance": "conjugate"}, "acceptance must be a function"),
        ({"acceptance": lambda v, a: v[:, 0] < 1}, r"must return 0 \(interior\)"),
        ({"acceptance": lambda v, a: 0}, r"must return 0 \(interior\)"),
        ({"acceptance": lambda v, a: 2 * (np.arange(len(v)) == len(v) - 1)}, "acceptance: .* shuffled"),
    ],
)
def test_bad_acceptance(options, message):
    with pytest.raises(ValueError, match=message):
        cs.conformal_predict_stream(*labelled("continuous", 20), **options)
