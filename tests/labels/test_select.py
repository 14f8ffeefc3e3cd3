"""`select`: against its definition, counted exactly, simulated, and as users hold it."""

import itertools
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import confsets as cs
from confsets.conformal.rank import Calibration
from confsets.labels.selector import Selector, q_values
from tests.labels.data import labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def naive_selection(P, y, P_new, fdr, label):
    """Jin and Candes' p-values as fractions, and Benjamini and Hochberg's step-up procedure."""

    def predicted(row):
        chosen = int(np.argmax(row)) if label is None else label
        return chosen, row[chosen]

    wrong = [predicted(row)[1] for row, truth in zip(P, y, strict=True) if predicted(row)[0] != truth]
    p = [Fraction(1 + sum(other >= predicted(row)[1] for other in wrong), len(y) + 1) for row in P_new]
    passing = [k for k, value in enumerate(sorted(p), 1) if value <= fdr * k / len(p)]
    return p, [value <= fdr * max(passing, default=0) / len(p) for value in p]


def tied_probabilities(rng, n):
    P = rng.multinomial(8, [0.5, 0.3, 0.2], size=n) / 8
    return P, np.array([rng.choice(3, p=row**2 / (row**2).sum()) for row in P])


@pytest.mark.parametrize("label", [None, 1])
@pytest.mark.parametrize("fdr", [Fraction(1, 5), Fraction(1, 3), Fraction(7, 10)])
def test_it_is_the_papers_procedure(label, fdr):
    for seed, m in enumerate([1, 2, 7, 30, 60]):
        P, y = tied_probabilities(np.random.default_rng(seed), 59 + m)
        found = cs.select(P[:59], y[:59], P[59:], fdr=float(fdr), label=label, score="probabilities")
        p, selected = naive_selection(P[:59], y[:59], P[59:], fdr, label)
        assert found.p_value.tolist() == [float(value) for value in p]
        assert found.selected.tolist() == selected


def false_share(is_selected, is_wrong):
    return Fraction(int((is_selected & is_wrong).sum()), max(int(is_selected.sum()), 1))


@pytest.mark.parametrize("m", [1, 2, 3])
@pytest.mark.parametrize(
    "chances", [[0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2], [0.9, 0.9, 0.9, 0.6, 0.6, 0.3, 0.3]]
)
def test_over_every_way_to_deal_a_bag_the_false_share_averages_at_most_fdr(chances, m):
    """For every labelling of seven rows and every rate. Without ties, some labelling attains the bound."""
    chances = np.array(chances)
    n = len(chances) - m
    rates = [Fraction(k, n + 1) for k in range(1, n + 1)]
    batches = [np.isin(np.arange(7), batch) for batch in itertools.combinations(range(7), m)]
    classifier = cs.select(chances, [0, 1] * 3 + [0], label=1, score="probabilities")._selector.guesser
    by_batch = [classifier.predict(np.column_stack([1 - chances, chances])[batch]) for batch in batches]
    worst = Fraction(0)
    for is_wrong in map(np.array, itertools.product([False, True], repeat=7)):
        totals = [Fraction(0)] * len(rates)
        for batch, predicted in zip(batches, by_batch, strict=True):
            wrong = Calibration.of(np.log(chances[~batch & is_wrong]))
            selector = Selector(guesser=classifier, wrong=wrong, n_ranked=n, n_pilot=0)
            q = q_values(selector.ranks(predicted), n)
            for at, fdr in enumerate(rates):
                totals[at] += false_share(q <= float(fdr), is_wrong[batch])
        worst = max(worst, *(total / len(batches) / fdr for total, fdr in zip(totals, rates, strict=True)))
    assert worst == 1 if len(set(chances)) == 7 else 0 < worst <= 1


def test_the_default_model_has_the_exact_rate_given_its_pilot(monkeypatch):
    """Every pair of the ranked rows and two more is the batch in turn. One row is novel, and wrong."""
    X, y = labelled("continuous", 30, d=2)
    X[-1] = 1e4
    monkeypatch.setattr("confsets.labels.selector.shuffle", lambda cells, seed: np.arange(28))
    shares = []
    for batch in map(list, itertools.combinations(range(21, 30), 2)):
        rest = np.delete(np.arange(30), batch)
        found = cs.select(X[rest], y[rest], X[batch], fdr=0.5)
        assert found.summary["n_pilot"][0] == 21
        assert not found.selected[found["novel"]].any()
        shares.append(false_share(found.selected, found.prediction != y[batch]))
    assert 0 < sum(shares) / len(shares) <= Fraction(1, 2)


def test_simulated_batches_use_nearly_all_of_the_rate():
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(150):
        p = rng.random(400).round(2)
        y = (rng.random(400) < p).astype(int)
        found = cs.select(p[:300], y[:300], p[300:], fdr=0.2, label=1, score="probabilities")
        shares.append(float(false_share(found.selected, y[300:] != 1)))
    assert 0.16 < np.mean(shares) < 0.2 + 2.5 * np.std(shares) / 150**0.5


@pytest.fixture(scope="module")
def table():
    X, y = labelled("continuous", 700)
    X = pd.DataFrame(X, np.arange(700) * 2, ["a", "b", "c"])
    return X, pd.Series(np.array(["no", "yes"])[y], X.index)


def test_order_units_and_batches_change_no_p_value(table):
    X, y = table
    found = cs.select(X[:500], y[:500], X[500:], fdr=0.2)
    assert 0.2 < found.selected.mean() < 1
    order = np.argsort(X["b"][:500].to_numpy())
    again = cs.select(1000 * X.iloc[order], y.iloc[order], fdr=0.2)
    assert again.predict(1000 * X[500:]).frame.equals(found.frame)
    assert [found.predict(X.iloc[row]).p_value.item() for row in range(500, 510)] == found.p_value[
        :10
    ].tolist()
    assert found.predict(X[500:], fdr=0.3).selected.equals((found["q_value"] <= 0.3).rename("selected"))


def test_it_evaluates_prints_plots_and_saves(table):
    X, y = table
    new = X[500:].copy()
    new.iloc[3, 1] = np.nan
    found = cs.select(X[:500], y[:500], new, fdr=0.2, nan_policy="omit")
    assert found.frame.iloc[3].isna().all()
    judged = cs.evaluate(pickle.loads(pickle.dumps(found)), y[500:])
    chosen = judged.frame.dropna().query("selected")
    wrong = chosen["prediction"] != chosen["label"]
    assert judged.summary[["n", "n_selected", "error_rate"]].iloc[0].tolist() == [
        199,
        len(wrong),
        wrong.mean(),
    ]
    precision = 1 - wrong.groupby(chosen["prediction"], observed=False).mean()
    np.testing.assert_allclose(judged.class_summary["precision"], precision)
    assert f"{len(wrong)} of 199 rows selected" in repr(judged)
    assert f"{wrong.mean():.1%} proved wrong" in repr(judged)

    check = cs.coverage_check(judged)
    assert (check["n"][0], check["coverage"][0]) == (len(wrong), pytest.approx(1 - wrong.mean()))
    assert check.equals(cs.coverage_check(found, new, y[500:]))
    assert check["p_value"][0] > 0.05
    assert cs.coverage_check(found, new, y[500:].map({"no": "yes", "yes": "no"}))["p_value"][0] < 1e-4

    rates, shares = judged.plot().lines[0].get_data()
    assert shares[np.searchsorted(rates, 0.2, "right") - 1] == len(wrong) / 199


def test_it_says_how_many_rows_are_needed():
    p = np.array([0.9, 0.1] * 50)
    y = (p > 0.5).astype(int)
    options = {"label": 1, "score": "probabilities"}
    with pytest.warns(cs.SmallSampleWarning, match="needs at least 9 ranked rows, but 8 of"):
        assert not cs.select(p[:8], y[:8], [0.9], **options).selected.any()
    batch = [0.9] * 2 + [0.1] * 18
    with pytest.warns(cs.SmallSampleWarning, match="at least 99 ranked rows for the surest 2 of these 20"):
        assert "needs at least 99" in repr(cs.select(p[:98], y[:98], batch, **options))
    assert cs.select(p[:99], y[:99], batch, **options).selected.sum() == 2


def test_a_model_of_the_users_is_kept_as_it_was_and_no_row_is(table):
    X, y = table
    model = LogisticRegression().fit(X[:200], y[:200])
    found = cs.select(X[200:500], y[200:500], X[500:], label="yes", fdr=0.3, fitted=model)
    given = cs.select(model.predict_proba(X[200:500]), y[200:500], label="yes", score="probabilities")
    assert given.predict(model.predict_proba(X[500:])).p_value.tolist() == found.p_value.tolist()
    model.fit(-X[:200], y[:200])
    saved = pickle.dumps(cs.without_rows(found))
    assert pickle.loads(saved).predict(X[500:]).frame.equals(found.frame)
    assert not any(cell.tobytes() in saved for cell in X[200:].to_numpy().ravel())
    with pytest.raises(ValueError, match="pass it to select as fitted="):
        cs.without_rows(cs.select(X[:60], y[:60]))


@pytest.mark.parametrize("n", [2, 3, 5, 13, 20])
def test_tiny_tables_and_a_pilot_of_one_class(n):
    X, y = np.arange(n) * 1.0, np.arange(n) == 0
    found = cs.select(X, y, [0.0, 3.0], classes=[False, True])
    assert found.summary[["n_pilot", "n_ranked"]].sum(axis=None) == n
    assert found.summary["n_ranked"][0] >= 9 or not found.selected.any()
    assert found.p_value.between(0, 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 1.5}, "fdr"),
        ({"label": "maybe"}, r"label must be one of the classes \['no', 'yes'\]"),
        ({"label": ["no"]}, "label must be one of"),
        ({"score": "knn"}, "score must be"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        cs.select(*table, **options)
