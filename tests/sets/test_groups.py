"""Groups, repeated measures, gaps and categories, for sets, p-values and anomalies."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import confsets as cs
from confsets.scores.points import categories

XY = ["x", "y"]


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], n, p=[0.7, 0.3])
    rows = rng.normal(size=(n, 2)) * np.where(sex == "m", 3, 1)[:, None] + 8 * (sex == "m")[:, None]
    return pd.DataFrame(rows, index=np.arange(n)[::-1] * 2, columns=XY).assign(sex=sex)


DATA, NEW = people(200), people(30, 1)


@pytest.mark.parametrize("options", [{"score": "kde"}, {"score": "knn"}, {"score": "kde", "confidence": 0.8}])
def test_each_group_gets_the_set_of_its_own_rows(options):
    s = cs.prediction_set(DATA, by="sex", alpha=[0.1, 0.5], **options)
    assert s.groups.tolist() == ["f", "m"]
    for sex, rows in DATA.groupby("sex"):
        own, new = cs.prediction_set(rows[XY], alpha=[0.1, 0.5], **options), NEW["sex"] == sex
        pd.testing.assert_series_equal(s.pvalues(NEW)[new], own.pvalues(NEW[new]))
        pd.testing.assert_series_equal(s.contains(NEW, 0.5)[new], own.contains(NEW[new], 0.5))
        pd.testing.assert_series_equal(s.cluster(NEW, 0.1)[new], s[sex].cluster(NEW[new], 0.1))
        for name in ("summary", "regions"):
            part = getattr(s, name).query("sex == @sex").drop(columns="sex").reset_index(drop=True)
            pd.testing.assert_frame_equal(part, getattr(own, name))
        assert f"{sex} ({len(rows)} rows): volume" in repr(s)
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(s)).pvalues(NEW), s.pvalues(NEW))


def test_groups_may_be_given_in_any_form():
    expected = cs.kde_prediction_set(DATA, by="sex").pvalues(NEW).to_numpy()
    numbered, asked = (np.column_stack([rows["sex"] == "m", rows[XY]]) for rows in (DATA, NEW))
    categories = DATA.astype({"sex": pd.CategoricalDtype(["m", "unused", "f"])})
    for data, by, new, by_new in [
        (DATA[XY], DATA["sex"], NEW, None),
        (DATA[XY].to_numpy(), DATA["sex"].tolist(), NEW[XY].to_numpy(), NEW["sex"]),
        (categories, "sex", NEW[["sex", "y", "x"]].to_dict("list"), None),
        (numbered, 0, asked, None),
    ]:
        np.testing.assert_array_equal(cs.kde_prediction_set(data, by=by).pvalues(new, by=by_new), expected)
        found = cs.conformal_pvalues(data, new, by=by, by_new=by_new)
        np.testing.assert_array_equal(found["p_value"], expected)
    s, first = cs.kde_prediction_set(DATA, by="sex"), NEW.iloc[0]
    assert s.pvalues(first).item() == s.pvalues(first[XY].tolist(), by=first["sex"]).item() == expected[0]


def test_a_small_or_unseen_group_is_named_and_spoils_no_other():
    odd = pd.DataFrame({"x": [0.0, 1, 2], "y": 0.0, "sex": ["one", "two", "two"]})
    flat = people(40).assign(y=1.0, sex="flat")
    with pytest.warns(cs.SmallSampleWarning, match="sex 'one', 'two'"):
        s = cs.kde_prediction_set(pd.concat([DATA, odd, flat]), by="sex", bounds=(-99, None))
    with pytest.warns(cs.ConfsetsWarning, match="no geometry for sex 'flat'"):
        volume = s.summary.set_index("sex")["volume"]
    assert (np.isnan(volume["flat"]), volume["two"], volume["f"] < 30) == (True, np.inf, True)
    with pytest.warns(cs.UnboundedSetWarning, match="no rows with sex 'x'"):
        assert s.contains([[50, 50], [50, 50], [-100, 0]], by=["x", "f", "x"]).tolist() == [
            True,
            False,
            False,
        ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.kde_prediction_set(DATA, by="age"), "by='age' must name one column"),
        (lambda: cs.kde_prediction_set(DATA, by=["sex", "age"]), "by='age' must name one column"),
        (lambda: cs.kde_prediction_set(DATA[XY], by=DATA["sex"][::-1]), "in another order"),
        (lambda: cs.kde_prediction_set(DATA[XY], by=[None, *DATA["sex"][1:]]), "row 0 is missing"),
        (lambda: cs.kde_prediction_set(DATA, by="sex").contains(NEW[XY]), "give it the column 'sex'"),
        (lambda: cs.conformal_pvalues(DATA[XY], NEW[XY], by=list(DATA["sex"])), "pass by_new="),
        (lambda: cs.conformal_pvalues(DATA[XY], NEW[XY], by_new="f"), "but the data was not"),
        (lambda: cs.kde_prediction_set(DATA, subjects="sex", confidence=0.9), "needs independent rows"),
        (lambda: cs.kde_prediction_set(DATA, subjects="sex", method="outer"), "makes a split set"),
        (lambda: cs.kde_prediction_set(DATA[XY], nan_policy="drop"), "nan_policy must be one of"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_anomalies_are_ranked_within_groups_and_flagged_over_the_batch():
    data, new = people(1500), NEW[:12].copy()
    new.iloc[0] = [8, 8, "f"]  # ordinary for the other group
    found = cs.detect_anomalies(data, new, by="sex")
    assert found.columns.tolist() == ["sex", "p_value", "q_value", "anomaly"]
    assert found["anomaly"].iloc[0]
    assert not cs.detect_anomalies(data[XY], new[XY])["anomaly"].iloc[0]
    np.testing.assert_allclose(found["q_value"], false_discovery_control(found["p_value"]))
    with pytest.warns(cs.SmallSampleWarning, match="fewer in sex 'm'"):
        cs.detect_anomalies(people(400), new, by="sex")


def test_precomputed_scores_take_groups_and_subjects():
    data = pd.DataFrame({"score": [1, 2, 3, 4, 10, 20], "g": list("aaaabb"), "id": [1, 1, 1, 2, 2, 3]})
    new = pd.DataFrame({"score": [2.5, 15], "g": ["a", "b"]})
    found = cs.conformal_pvalues(data, new, score="precomputed", by="g", subjects="id")
    # Subject 2 has a row in each group, and each weighs a half.
    np.testing.assert_allclose(found["p_value"], [(1 / 3 + 1 / 2 + 1) / 2.5, 2 / 2.5])


def visits(subjects, rng):
    who = np.repeat(np.arange(subjects), rng.integers(1, 12, subjects))
    rows = rng.normal(size=(subjects, 2))[who] + 0.05 * rng.normal(size=(len(who), 2))
    return pd.DataFrame(rows, columns=XY).assign(id=who)


def test_subjects_of_one_row_each_give_the_split_set():
    plain = cs.kde_prediction_set(DATA[XY], method="split")
    nested = cs.kde_prediction_set(DATA[XY], subjects=range(200))
    pd.testing.assert_series_equal(nested.pvalues(NEW), plain.pvalues(NEW))
    pd.testing.assert_frame_equal(nested.summary.drop(columns="n_effective"), plain.summary)


@pytest.mark.filterwarnings("ignore::confsets.UnboundedSetWarning")
def test_subjects_stay_on_one_side_and_weigh_one_each():
    rng = np.random.default_rng(0)
    data, new = visits(60, rng), visits(40, rng)
    s = cs.prediction_set(data, score=cs.scores.fitted(lambda pilot: lambda x: x[:, 0]), subjects="id")
    ranked = data.drop(s.pilot.index)
    assert not set(ranked["id"]) & set(data["id"][s.pilot.index])
    assert s.summary["n_effective"].item() == ranked["id"].nunique() == 30
    weights = [Fraction(1, size) for size in ranked.groupby("id").transform("size")]
    expected = [(1 + sum(np.array(weights)[ranked["x"] >= value])) / Fraction(31) for value in new["x"]]
    np.testing.assert_allclose(s.pvalues(new), np.array(expected, float))
    assert s.contains(new).tolist() == [p > Fraction(1, 10) for p in expected]
    assert "a row of a new subject" in repr(s)
    with pytest.warns(cs.SmallSampleWarning, match="9 ranked subjects"):
        cs.kde_prediction_set(visits(8, rng), subjects="id")


def test_new_subjects_are_covered_where_the_plain_set_fails():
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        data, new = visits(40, rng), rng.normal(size=(200, 2))
        nested, plain = (
            cs.prediction_set(data, score="knn", subjects="id"),
            cs.prediction_set(data[XY], score="knn"),
        )
        found.append([nested.contains(new).mean(), plain.contains(new).mean()])
    (nested, plain), error = np.mean(found, axis=0), np.std(found, axis=0)[0] / 5
    assert nested >= 0.9 - 3 * error
    assert plain < 0.8


@pytest.mark.parametrize("by", [None, "sex"])
def test_incomplete_rows_are_left_out_and_get_missing_answers(by):
    columns = [*XY, "sex"] if by else XY
    data, new = people(600)[columns], NEW[columns][:8].assign(unused=np.nan)
    data.iloc[3, 0], data.iloc[5, -1], new.iloc[2, len(columns) - 1] = None, None, None
    s, clean = cs.kde_prediction_set(data, by=by, nan_policy="omit"), data.dropna()
    complete = new.drop(new.index[2])
    assert "2 incomplete rows left out" in repr(s)
    for method in ("contains", "pvalues", "cluster"):
        found = getattr(s, method)(new)
        assert found.isna().tolist() == [at == 2 for at in range(8)]
        assert (
            found.dropna().tolist() == getattr(cs.kde_prediction_set(clean, by=by), method)(complete).tolist()
        )
    for function in (cs.conformal_pvalues, cs.detect_anomalies):
        found = function(data, new, by=by, nan_policy="omit")
        assert found.index.equals(new.index)
        assert found.dropna().to_numpy().tolist() == function(clean, complete, by=by).to_numpy().tolist()
        with pytest.raises(ValueError, match="missing"):
            function(data, new, by=by)


def staff(n, seed=0):
    """A nurse works on a ward and a pilot in the air, where it is higher."""
    rng = np.random.default_rng(seed)
    job = rng.integers(2, size=n)
    columns = {
        "job": pd.Categorical.from_codes(job, ["nurse", "pilot"]),
        "place": pd.Categorical.from_codes(job, ["ward", "air"]),
        "shift": pd.Categorical(rng.choice(list("abc"), n)),
    }
    return pd.DataFrame(columns).assign(height=rng.normal(8 * job), age=rng.normal(size=n))


@pytest.mark.parametrize("score", ["kde", "knn"])
def test_a_rare_combination_is_strange(score):
    rows = [
        ("nurse", "ward", "a", 0, 0),
        ("pilot", "air", "b", 8, 0),
        ("nurse", "air", "a", 0, 0),
        ("nurse", "ward", "a", 8, 0),
        ("nurse", "ward", "a", 0, 9),
        ("diver", "ward", "a", 0, 0),
    ]
    data = staff(1000)
    new = pd.DataFrame(rows, columns=data.columns)
    assert cs.detect_anomalies(data, new, score=score)["anomaly"].tolist() == [False] * 2 + [True] * 4
    assert (cs.conformal_pvalues(data, new, score=score)["p_value"] < 0.03).tolist() == [False] * 2 + [
        True
    ] * 4


def test_categories_alone_make_a_row():
    data = staff(300)[["job", "place"]]
    new = pd.DataFrame({"job": ["nurse", "nurse"], "place": ["ward", "air"]})
    assert (cs.conformal_pvalues(data, new)["p_value"] < 0.01).tolist() == [False, True]


def test_rows_with_categories_vote_as_the_textbook_says_and_score_alike_in_any_batch():
    frame = staff(90)
    rows = np.column_stack([frame.height, frame.age, *(frame[name].cat.codes for name in frame.columns[:3])])
    score = categories.WithCategories(cs.scores.kde(1.0), np.arange(5) >= 2)
    fit = score.fit(rows[:60], 60, 0)
    votes, (x, codes) = fit.votes, categories._parts(rows[60:], score.is_code)
    gaps = (x[:, None] - votes.x) / votes.standard.unit * votes.inverse
    weights = np.exp(-(gaps**2).sum(axis=2) / 2)
    weights = np.maximum(weights / weights.max(axis=1, keepdims=True), 1e-6)
    frequencies = ((codes[:, None] == rows[:60, 2:]).sum(axis=1) + 0.5) / 61
    kernel = (1 - votes.shares) * (codes[:, None] == votes.codes) + votes.shares * frequencies[:, None]
    expected = -np.log((weights * kernel.prod(axis=2)).sum(axis=1) / weights.sum(axis=1))
    np.testing.assert_allclose(votes.surprise(x, codes, np.full(30, -1)), expected)
    alone = np.array([fit.scorer(rows[:60]).scores(row[None]).item() for row in rows[60:]])
    np.testing.assert_array_equal(fit.scorer(rows[:60]).scores(rows[60:]), alone)


@pytest.mark.parametrize(("columns", "panels"), [(["x"], None), (XY, None), (XY, True)])
def test_a_plot_names_each_group(columns, panels):
    drawn = cs.kde_prediction_set(DATA[[*columns, "sex"]], by="sex").plot(new=NEW, panels=panels)
    figure = np.ravel(drawn)[0].figure
    figure.canvas.draw()
    texts = {text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))}
    assert ({"sex = f", "sex = m"} if panels else {"f", "m", "90% set for each sex"}) <= texts


def test_each_group_has_its_geometry():
    s = cs.kde_prediction_set(DATA, by="sex")
    np.testing.assert_allclose([shape.area for shape in s.geometry()], s.summary["volume"], rtol=1e-3)
    assert [feature["properties"]["sex"] for feature in s.__geo_interface__["features"]] == ["f", "m"]


def test_groups_made_from_a_column_are_not_read_from_it():
    data = pd.DataFrame({"age": np.arange(60.0) % 30})
    s = cs.prediction_set(data, score="mean", by=data["age"] // 10)
    with pytest.raises(ValueError, match="does not say which group"):
        s.contains(data[:3])
    assert s.contains([4, 4], by=[0, 2]).tolist() == [True, False]
    same = cs.prediction_set(
        data.assign(sex=[0, 1] * 30), score="mean", by=pd.Series([0.0, 1] * 30, name="sex")
    )
    assert same.groups.name == "sex"
    with pytest.raises(TypeError, match="not iterable"):
        list(s)


def test_the_pilot_leaves_enough_subjects_when_they_span_groups():
    subject, side = np.divmod(np.arange(48), 2)
    values = np.random.default_rng(0).normal(size=48)
    s = cs.kde_prediction_set(values, by=side, subjects=subject)
    assert s.summary["n_ranked"].tolist() == [18, 18]  # each weighs a half, and 9 are needed
    assert not s.contains([50, 50], by=[0, 1]).any()
    with pytest.warns(cs.SmallSampleWarning, match="by its share of rows"):
        cs.kde_prediction_set(values[:36], by=side[:36], subjects=subject[:36])


@pytest.mark.parametrize("score", ["kde", "knn"])
def test_an_unseen_or_unused_category_changes_no_other_answer(score):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "kind": pd.Categorical(rng.choice(["a", "b"], 400))})
    new = pd.DataFrame({"x": [0.5, 1.5, 0], "kind": ["a", "b", "c"]})
    alone = cs.conformal_pvalues(data, new[:2], score=score)
    pd.testing.assert_frame_equal(cs.conformal_pvalues(data, new, score=score)[:2], alone)
    declared = data.assign(kind=data["kind"].cat.add_categories(["y", "z"]))
    pd.testing.assert_frame_equal(cs.conformal_pvalues(declared, new[:2], score=score), alone)


def test_a_wide_table_of_categories_finds_a_row_that_mixes_two_kinds():
    rng = np.random.default_rng(0)
    marks = (np.arange(200) % 2 == 0)[:, None] ^ (rng.random((200, 60)) < 0.05)
    marks[-1] = np.arange(60) < 30
    rows = pd.DataFrame(marks).astype("category")
    assert cs.detect_anomalies(rows[:198], rows[198:])["anomaly"].tolist() == [False, True]
