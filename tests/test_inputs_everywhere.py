"""Every public function, given data as people hold it: the clean answer, or an error that names the cause."""

import inspect
import io
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import confsets as cs
from confsets.conformal import split
from confsets.labels.settings import _DEFAULTS, Default

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")

# Whole numbers, which every type holds exactly. Those of b pass 1,000, so they can have separators.
_rng = np.random.default_rng(0)
_rows = pd.DataFrame(_rng.normal([50, 3000], [15, 400], (66, 2)).round(), columns=["a", "b"])
_rows.iloc[-1] = [140, 1200]
DATA, NEW = _rows[:60], _rows[60:].reset_index(drop=True)
_y = (2 * _rows["a"] + _rng.normal(0, 9, 66)).round().to_numpy()
Y, Y_NEW = _y[:60], _y[60:]
LABELS, LABELS_NEW = (Y > 100) * 1.0, (Y_NEW > 100) * 1.0
SCORES = ("kde", "mean", "knn", "mixture", "kmeans", "pseudo_density")


def like(values, data):
    """As many of the values as the data has rows, up to all of them."""
    return values[: len(data)]


def responses_for(new):
    return np.resize(Y_NEW, min(len(new), 100))


def axes():
    return Figure().subplots()


def drawn(ax):
    """The coordinates of every line and marker."""
    parts = [line.get_xydata() for line in ax.lines] + [dots.get_offsets() for dots in ax.collections]
    return np.concatenate([[], *map(np.ravel, parts)])


def least_alone(s, new):
    found = s.explain(new)
    return found.p_alone.groupby(found.index // len(s.bandwidth)).min()


class Call(NamedTuple):
    """`run(data, new)`, and what its messages call each; None for one that it does not read."""

    run: Callable
    data: str | None
    new: str | None


@cache
def made(kind):
    return {
        "set": lambda: cs.prediction_set(DATA, score="mean"),
        "grouped": lambda: cs.prediction_set(DATA, score="mean", by=LABELS),
        "oracle": lambda: cs.oracle_set(MIXTURE),
        "band": lambda: cs.prediction_band(DATA, Y),
        "regression": lambda: cs.regression_set(DATA, Y),
        "intervals": lambda: cs.prediction_intervals(DATA, Y, NEW),
        "selection": lambda: cs.select(DATA, LABELS, NEW, fdr=0.4),
        "classified": lambda: cs.classify(DATA, LABELS, NEW),
    }[kind]()


def asking(question, name="new"):
    return Call(lambda _, new: question(new), None, name)


def with_score(score):
    return Call(lambda data, new: cs.prediction_set(data, score=score).pvalues(new), "data", "new")


def streaming(predict):
    return Call(lambda X, _: predict(X, like(LABELS, X), classes=[0, 1]).pvalues, "X", None)


def learnt(X, new):
    return cs.conjugate_predict_stream(new, state=cs.learn(X, like(LABELS, X), classes=[0, 1])).pvalues


def classified(X, new):
    return cs.classify(X, like(LABELS, X), new, classes=[0, 1]).pvalues


MIXTURE = cs.distributions.gaussian_mixture([[50, 3000]], sd=[[15, 400]])

# A key is the public name, then any variant.
TABLES = {
    "kde_prediction_set": Call(lambda data, new: cs.kde_prediction_set(data).pvalues(new), "data", "new"),
    "PredictionSet.explain kde": Call(
        lambda data, new: least_alone(cs.kde_prediction_set(data), new),
        "data",
        "new",
    ),
    **{f"prediction_set {score}": with_score(score) for score in SCORES[1:]},
    "conformal_pvalues": Call(cs.conformal_pvalues, "data", "new"),
    "detect_anomalies": Call(cs.detect_anomalies, "data", "new"),
    "prediction_band": Call(lambda x, new: cs.prediction_band(x, like(Y, x)).predict(new), "x", "x_new"),
    "prediction_intervals": Call(
        lambda X, new: cs.prediction_intervals(X, like(Y, X), new).intervals, "X", "X_new"
    ),
    "regression_set": Call(lambda X, new: cs.regression_set(X, like(Y, X)).predict(new), "X", "X_new"),
    "classify": Call(classified, "X", "X_new"),
    "learn": Call(learnt, "X", "X"),
    "conjugate_predict_stream": streaming(cs.conjugate_predict_stream),
    "conjugate_predict_stream adapting": streaming(partial(cs.conjugate_predict_stream, adapt=True)),
    "conformal_predict_stream": streaming(cs.conformal_predict_stream),
    "drift_check": Call(lambda data, _: cs.drift_check(data, rng=0).steps, "data", None),
    "coverage_check": asking(lambda new: cs.coverage_check(made("set"), new)),
    "PredictionSet.pvalues": asking(lambda new: made("set").pvalues(new)),
    "PredictionSet.contains": asking(lambda new: made("set").contains(new)),
    "PredictionSet.cluster": asking(lambda new: made("set").cluster(new)),
    "PredictionSet.plot": asking(lambda new: drawn(made("set").plot(axes(), new))),
    "GroupedSet.pvalues": asking(lambda new: made("grouped").pvalues(new, by=1)),
    "GroupedSet.contains": asking(lambda new: made("grouped").contains(new, by=1)),
    "GroupedSet.cluster": asking(lambda new: made("grouped").cluster(new, by=1)),
    "GroupedSet.explain": asking(lambda new: made("grouped").explain(new, by=1)[["p_alone", "nearest"]]),
    "GroupedSet.plot": asking(lambda new: drawn(made("grouped").plot(axes(), new, by=1))),
    "OracleSet.contains": asking(lambda new: made("oracle").contains(new)),
    "OracleSet.cluster": asking(lambda new: made("oracle").cluster(new)),
    "OracleSet.plot": asking(lambda new: drawn(made("oracle").plot(axes(), new))),
    "PredictionIntervals.predict": asking(lambda new: made("intervals").predict(new), "X_new"),
    "PredictionIntervals.quantiles": asking(
        lambda new: made("intervals").quantiles(new, [0.1, 0.5]), "X_new"
    ),
    "PredictionIntervals.cdf": asking(lambda new: made("intervals").cdf(new, responses_for(new)), "X_new"),
    "PredictionIntervals.pvalues": asking(
        lambda new: made("intervals").pvalues(new, responses_for(new)), "X_new"
    ),
    "StreamResult.predict": asking(lambda new: made("classified").predict(new).pvalues, "X_new"),
    "Selection.predict": asking(lambda new: made("selection").predict(new).frame, "X_new"),
    "RegressionSet.predict": asking(lambda new: made("regression").predict(new), "X_new"),
    "RegressionSet.volume": asking(lambda new: made("regression").volume(new), "X_new"),
    "RegressionSet.pvalues": asking(lambda new: made("regression").pvalues(new, responses_for(new)), "X_new"),
    "PredictionBand.cell": asking(lambda new: made("band").cell(new), "x_new"),
    "PredictionBand.predict": asking(lambda new: made("band").predict(new), "x_new"),
    "PredictionBand.contains": asking(lambda new: made("band").contains(new, responses_for(new)), "x_new"),
    "PredictionBand.pvalues": asking(lambda new: made("band").pvalues(new, responses_for(new)), "x_new"),
}
FITS = [name for name, call in TABLES.items() if call.data]
ASKS = [name for name, call in TABLES.items() if call.new]
# Both tables are given, so their columns can be matched by any names.
BOTH = [name for name in FITS if name in ASKS]

# The function of one vector, what its messages call it, and the clean vector.
VECTORS = {
    "kde_prediction_set": (lambda v: cs.kde_prediction_set(v).regions, "data", Y),
    "prediction_set by": (
        lambda v: cs.prediction_set(DATA, score="mean", by=v).pvalues(NEW, by=1),
        "by",
        LABELS,
    ),
    "prediction_set subjects": (
        lambda v: cs.prediction_set(DATA, score="mean", subjects=v).pvalues(NEW),
        "subjects",
        Y,
    ),
    "conformal_pvalues data": (lambda v: cs.conformal_pvalues(v, Y_NEW, score="precomputed"), "data", Y),
    "conformal_pvalues new": (lambda v: cs.conformal_pvalues(Y, v, score="precomputed"), "new", Y_NEW),
    "detect_anomalies": (lambda v: cs.detect_anomalies(Y, v, score="precomputed"), "new", Y_NEW),
    "control_chart": (lambda v: drawn(cs.control_chart(v, ax=axes()))[1::2], "pvalues", LABELS),
    "control_chart readings": (
        lambda v: drawn(cs.control_chart(cs.prediction_set(Y, score="mean"), v, ax=axes()))[1::2],
        "readings",
        Y_NEW,
    ),
    "forecast_intervals": (lambda v: cs.forecast_intervals(v).intervals, "y", Y),
    "forecast_intervals forecast": (lambda v: cs.forecast_intervals(Y[::-1], v).intervals, "forecast", Y),
    "prediction_band": (lambda v: cs.prediction_band(DATA, v).predict(NEW), "y", Y),
    "prediction_intervals": (lambda v: cs.prediction_intervals(DATA, v, NEW).intervals, "y", Y),
    "prediction_intervals upper": (
        lambda v: cs.prediction_intervals(DATA, v, NEW, side="upper", confidence=0.5).intervals,
        "y",
        Y,
    ),
    "prediction_intervals cv+": (
        lambda v: cs.prediction_intervals(DATA, v, NEW, model=LinearRegression(), method="cv+").intervals,
        "y",
        Y,
    ),
    "PredictionIntervals.cdf": (lambda v: made("intervals").cdf(NEW, v), "y_new", Y_NEW),
    "prediction_set period": (lambda v: cs.prediction_set(v, score="mean", period=360).regions, "data", Y),
    "prediction_set serial": (lambda v: cs.prediction_set(v, score="mean", serial=True).regions, "data", Y),
    "conformal_pvalues alone": (lambda v: cs.conformal_pvalues(v), "data", Y),
    "forecast_intervals horizon": (lambda v: cs.forecast_intervals(v, horizon=3).intervals, "y", Y),
    "select": (lambda v: cs.select(DATA, v, NEW, fdr=0.4).frame, "y", LABELS),
    "PredictionBand.contains": (lambda v: made("band").contains(NEW, v), "y_new", Y_NEW),
    "PredictionBand.pvalues": (lambda v: made("band").pvalues(NEW, v), "y_new", Y_NEW),
    "regression_set": (lambda v: cs.regression_set(DATA, v).predict(NEW), "y", Y),
    "regression_set subjects": (lambda v: cs.regression_set(DATA, Y, subjects=v).predict(NEW), "subjects", Y),
    "RegressionSet.contains": (lambda v: made("regression").contains(NEW, v), "y_new", Y_NEW),
    "RegressionSet.at": (lambda v: made("regression").at(NEW[:1]).pvalues(v), "new", Y_NEW),
    "RowSet.contains": (lambda v: made("regression").at(NEW[:1]).contains(v), "new", Y_NEW),
    "RowSet.pvalues": (lambda v: made("regression").at(NEW.iloc[1]).pvalues(v), "new", Y_NEW),
    "PredictionIntervals.contains": (lambda v: made("intervals").contains(v), "y_new", Y_NEW),
    "PredictionIntervals.plot": (lambda v: drawn(made("intervals").plot(axes(), v)), "y_new", Y_NEW),
    "classify": (lambda v: cs.classify(DATA, v, NEW).pvalues, "y", LABELS),
    "learn": (lambda v: cs.conjugate_predict_stream(NEW, state=cs.learn(DATA, v)).pvalues, "y", LABELS),
    "conjugate_predict_stream": (lambda v: cs.conjugate_predict_stream(DATA, v).pvalues, "y", LABELS),
    "conformal_predict_stream": (lambda v: cs.conformal_predict_stream(DATA, v).pvalues, "y", LABELS),
    "drift_check": (lambda v: cs.drift_check(DATA, v, rng=0).steps, "y", LABELS),
    "evaluate": (lambda v: cs.evaluate(made("classified"), v).summary, "y", LABELS_NEW),
}

# These take results, distributions or options, and no rows.
NO_DATA = {
    *("coverage_study", "oracle_set", "symmetric_difference", "to_record", "from_record"),
    *("overlap", "without_rows", "Selection.plot", "StreamState.with_tau_seed"),
    *(
        "CoverageStudy.plot",
        "DriftResult.plot",
        "ForecastIntervals.plot",
        "OracleSet.plot_tuning",
        "PredictionBand.plot",
    ),
    *("PredictionIntervals.plot_tuning", "PredictionSet.plot_cluster_tree", "PredictionSet.plot_tuning"),
    *("coverage_chart", "RegressionSet.plot", "RowSet.plot"),
    *("GroupedSet.geometry", "OracleSet.geometry", "PredictionSet.geometry", "GroupedSet.group"),
    *("StreamResult.plot", "StreamResult.sets", "StreamResult.vectors"),
    *("StreamState.changed", "StreamState.extended", "StreamState.first", "StreamState.forgetting"),
}


def public():
    """Every public function and method, by name."""
    found = {}
    for name in cs.__all__:
        value = getattr(cs, name)
        if inspect.isfunction(value):
            found[name] = value
        elif inspect.isclass(value):
            methods = inspect.getmembers(value, inspect.isfunction)
            found |= {f"{name}.{key}": method for key, method in methods if not key.startswith("_")}
    return found


def test_every_public_function_is_in_a_table():
    assert set(public()) - NO_DATA == {key.split()[0] for key in (*TABLES, *VECTORS)}


def numbers(answer):
    return pd.DataFrame(answer).astype("Float64").to_numpy(float, na_value=np.nan)


@cache
def clean(name):
    return numbers(TABLES[name].run(DATA, NEW))


def assert_same(answer, expected, form=""):
    np.testing.assert_array_equal(numbers(answer), expected, err_msg=form, strict=True)


def read_only(frame):
    array = frame.to_numpy(copy=True)
    array.flags.writeable = False
    return array


def exported(edit=lambda text: text, cell="{:.0f}", sep=",", swap=None, **reading):
    """What read_csv makes of a table saved with this cell format, and then edited."""

    def form(frame):
        cells = frame.map(lambda value: cell.format(value).translate(str.maketrans(swap or {})))
        text = edit(cells.to_csv(index=False, sep=sep, lineterminator="\n"))
        return pd.read_csv(io.BytesIO(text.encode()), **reading)

    return form


def with_cell(frame, value, dtype=object):
    cells = frame.to_numpy(object, copy=True)
    cells[3, -1] = value
    return pd.DataFrame(cells, columns=frame.columns).astype(dtype)


EUROPEAN = {"sep": ";", "swap": {",": ".", ".": ","}}

# Forms of a table, or of a vector, that give the clean answer.
SAME = {
    "list": lambda f: f.to_numpy().tolist(),
    "integer": lambda f: f.to_numpy(np.uint16),
    "float32": lambda f: f.to_numpy(np.float32),
    "masked": lambda f: np.ma.masked_array(f.to_numpy(), mask=False),
    "read-only": read_only,
    "strided": lambda f: f.to_numpy()[::-1].repeat(2, axis=0)[::-2],
    "nullable": lambda f: f.astype("Int64"),
    "Arrow-backed": lambda f: f.astype("float64[pyarrow]"),
    "Arrow": lambda f: pa.table(f) if f.ndim == 2 else pa.array(f),
    "polars": pl.from_pandas,
    "Dask": lambda f: dd.from_pandas(f, npartitions=2),
    "repeated index": lambda f: f.set_axis([7] * len(f)),
    "multi-level index": lambda f: f.set_axis(pd.MultiIndex.from_product([["v", "u"], range(len(f) // 2)])),
}
SAME_FILES = {
    "BOM and CRLF": exported(lambda text: "\ufeff" + text.replace("\n", "\r\n")),
    "empty last lines": exported(lambda text: text + "\n\n"),
    "spaces around numbers": exported(cell=" {:.1f} "),
    "thousands, declared": exported(cell="{:,.0f}", thousands=","),
    "decimal commas, declared": exported(
        cell="{:,.1f}", **EUROPEAN, delimiter=";", decimal=",", thousands="."
    ),
}
# Forms that are refused, with what the message says after the argument's name.
REFUSED = {
    "NaN": (lambda f: with_cell(f, np.nan, float), "row 3 is missing"),
    "None": (lambda f: with_cell(f, None).to_numpy().tolist(), "row 3 is missing"),
    "nullable NA": (lambda f: with_cell(f, pd.NA, "Int64"), "row 3 is missing"),
    "Arrow null": (lambda f: with_cell(f, None, "float64[pyarrow]"), "row 3 is missing"),
    "polars null": (lambda f: pl.from_pandas(with_cell(f, np.nan, float)), "row 3 is missing"),
    "masked cell": (lambda f: np.ma.masked_equal(with_cell(f, -9, int).to_numpy(), -9), "row 3 is missing"),
}
REFUSED_TABLES = {
    "infinity": (lambda f: with_cell(f, np.inf, float), "column 'b', row 3 is infinite"),
    "spreadsheet error": (lambda f: exported(cell="{}")(with_cell(f, "#DIV/0!")), "row 3 holds .*'#DIV/0!'"),
    "blank last rows": (exported(lambda text: text + ",\n,\n"), "row 60? is missing, as is the whole row"),
    "thousands": (exported(cell="{:,.0f}"), "column 'b', row 0 holds the text '.,...'"),
    "decimal commas": (exported(cell="{:.1f}", **EUROPEAN, delimiter=";"), "column 'a', row 0 .*',?..,0'"),
    "percent signs": (exported(cell="{:.0f}%"), "column 'a', row 0 holds the text '..%'"),
    "currency": (exported(cell="${:,.2f}"), "column 'a', row 0 holds the text '.*00'"),
    "hard spaces": (exported(cell="{:.0f}\xa0"), "column 'a', row 0 holds the text '.*xa0'"),
    "vast view": (lambda f: np.broadcast_to(1.0, (10**13, 2)), "10,000,000,000,000 rows.*GB of memory"),
}
# Refused as data. In new rows, columns that the data lacks are ignored.
EXTRA_COLUMNS = {
    "blank last column": (exported(lambda text: text.replace("\n", ",\n")), "'Unnamed: 2'.*whole column"),
    "row numbers": (lambda f: pd.read_csv(io.StringIO(f.to_csv())), "'Unnamed: 0'.*index_col=0"),
    "repeated row numbers": (
        lambda f: pd.read_csv(io.StringIO(f.set_axis(np.arange(len(f)) // 2).to_csv())),
        "'Unnamed: 0'.*index_col=0",
    ),
}
REFUSED_DATA = {
    **EXTRA_COLUMNS,
    "semicolons": (exported(sep=";"), "column 'a;b', row 0 holds the text '..;....'"),
    "semicolons and decimal commas": (exported(cell="{:.1f}", **EUROPEAN), "column 'a;b'.*sep=';'"),
    "no rows": (lambda f: f[:0], "has no rows"),
    "header alone": (lambda f: exported()(f[:0]), "has no rows"),
    "no columns": (lambda f: f[[]], "has no columns"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_give_the_clean_answer(name):
    for form, held in (SAME | SAME_FILES).items():
        assert_same(TABLES[name].run(held(DATA), held(NEW)), clean(name), form)


@pytest.mark.parametrize("name", VECTORS)
def test_vectors_give_the_clean_answer(name):
    run, _, values = VECTORS[name]
    for form, held in (SAME | {"one column": pd.Series.to_frame, "tuple": tuple}).items():
        assert_same(run(held(pd.Series(values, name="v"))), numbers(run(values)), form)
    if values.max() > 1:
        assert_same(run(range(len(values))), numbers(run(np.arange(float(len(values))))), "range")
    else:
        text = "\n".join(["v", *np.where(values, "TRUE", "FALSE")])
        assert_same(run(pd.read_csv(io.StringIO(text))["v"]), numbers(run(values)), "TRUE and FALSE")


@pytest.mark.parametrize("form", REFUSED | REFUSED_TABLES | REFUSED_DATA)
@pytest.mark.parametrize("name", FITS)
def test_faulty_data_is_refused(name, form):
    held, cause = (REFUSED | REFUSED_TABLES | REFUSED_DATA)[form]
    with pytest.raises(ValueError, match=rf"^{TABLES[name].data}\b.*{cause}"):
        TABLES[name].run(held(DATA), NEW)


@pytest.mark.parametrize("form", REFUSED | REFUSED_TABLES)
@pytest.mark.parametrize("name", ASKS)
def test_faulty_new_rows_are_refused(name, form):
    held, cause = (REFUSED | REFUSED_TABLES)[form]
    with pytest.raises(ValueError, match=rf"^{TABLES[name].new}\b.*{cause}"):
        TABLES[name].run(DATA, held(NEW))


@pytest.mark.parametrize("name", VECTORS)
def test_faulty_vectors_are_refused(name):
    run, argument, values = VECTORS[name]
    for held, cause in REFUSED.values():
        if name in ("learn", "evaluate") and "missing" in cause:  # such a label has yet to arrive
            continue
        with pytest.raises(ValueError, match=rf"^{argument}\b.*{cause}"):
            run(held(pd.DataFrame({"v": values})))


@pytest.mark.parametrize("name", [name for name in ASKS if not name.startswith("OracleSet")])
def test_new_columns_are_matched_by_name(name):
    call = TABLES[name]
    swapped = [held(NEW[["b", "a"]]) for held in (pd.DataFrame, SAME["Dask"], SAME["polars"], SAME["Arrow"])]
    for new in (*swapped, NEW.assign(note="text"), *(held(NEW) for held, _ in EXTRA_COLUMNS.values())):
        assert_same(call.run(DATA, new), clean(name))
    with pytest.raises(ValueError, match=rf"^{call.new} lacks the data's column 'b'; it has \['a', ' b'\]"):
        call.run(DATA, exported(lambda text: text.replace(",", ", "))(NEW))
    with pytest.raises(ValueError, match=rf"^{call.new} .*column 'b' appears twice"):
        call.run(DATA, NEW[["a", "b", "b"]])


@pytest.mark.parametrize("name", [name for name in FITS if TABLES[name].data == "X"])
def test_row_numbers_beside_categories_are_refused(name):
    X = DATA.assign(b=pd.Categorical(LABELS)).reset_index(names="Unnamed: 0")
    with pytest.raises(ValueError, match=r"^X: column 'Unnamed: 0' looks like the file's row numbers"):
        TABLES[name].run(X, X)


@pytest.mark.parametrize("name", FITS)
def test_any_column_names_will_do(name):
    for names in ([1, 0], [2.5, pd.Timestamp(0)], pd.MultiIndex.from_product([["x"], [1, 2]]), ["a", "a"]):
        data, new = (frame.set_axis(names, axis=1) for frame in (DATA, NEW))
        new = new.iloc[:, ::-1] if new.columns.is_unique else new
        assert_same(TABLES[name].run(data, new), clean(name), str(names))


@pytest.mark.parametrize("name", FITS)
def test_true_and_false_are_one_and_zero(name):
    flags = [frame.assign(b=(frame["b"] > 3000) * 1.0) for frame in (DATA, NEW)]
    words = [frame.assign(b=np.where(frame["b"], "TRUE", "FALSE")) for frame in flags]
    assert_same(TABLES[name].run(*map(exported(cell="{}"), words)), numbers(TABLES[name].run(*flags)))
    with pytest.raises(ValueError, match=r"column 'b', row 0 holds the text ' (TRUE|FALSE)'"):
        TABLES[name].run(*map(exported(cell=" {}"), words))


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**986], ids=["1e-300", "1e300"])
@pytest.mark.parametrize("name", FITS)
def test_extreme_units_change_nothing(name, unit):
    np.testing.assert_allclose(numbers(TABLES[name].run(DATA * unit, NEW * unit)), clean(name), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-300, 1e298])
@pytest.mark.parametrize(
    "name", ["kde_prediction_set", "prediction_band", "prediction_intervals", "regression_set"]
)
def test_ends_follow_extreme_units(name, unit):
    run = VECTORS[name][0]
    y = Y + 0.5  # whole responses would get whole ends
    ends = ["lower", "upper"]
    np.testing.assert_allclose(run(y * unit)[ends] / unit, run(y)[ends], rtol=1e-6)


POINT_TESTS = [name for name in BOTH if TABLES[name].data == "data"]
REGRESSIONS = ["prediction_band", "prediction_intervals", "regression_set"]


def ranked(name, n):
    """How many of n rows are ranked. Anomalies are ranked among half, and p-values as in a set."""
    if name == "detect_anomalies":
        return n // 2
    score = name.split()[-1] if " " in name else "kde"
    return n - len(cs.prediction_set(DATA[:n], score=score).pilot)


@pytest.mark.parametrize("name", FITS)
def test_one_row_rules_nothing_out(name):
    answer = TABLES[name].run(DATA[:1], NEW[:5])
    if name in REGRESSIONS:
        assert (answer["lower"] == -np.inf).all() and (answer["upper"] == np.inf).all()
    elif name == "drift_check":
        assert answer["p_value"].tolist() == answer["tau"].tolist() and not answer["alarm"].any()
    elif name == "detect_anomalies":  # the batch joins the fit, so two rows need not tie
        assert answer["p_value"].isin([0.5, 1]).all() and not answer["anomaly"].any()
    else:
        assert (numbers(answer) == 1).all()


@pytest.mark.parametrize("name", FITS)
def test_equal_rows_all_tie(name):
    answer = TABLES[name].run(DATA * 0 + 5, [[5, 5], [6, 5]])
    if name in POINT_TESTS:
        assert numbers(answer)[:, 0].tolist() == [1, 1 / (ranked(name, 60) + 1)]
    elif name in REGRESSIONS:  # x says nothing, so its interval holds most of y; an unseen x gets no less
        (lower, upper), (far_lower, far_upper) = answer[["lower", "upper"]].to_numpy()
        assert far_lower <= lower and upper <= far_upper
        assert 0.8 < ((lower <= Y) & (upper >= Y)).mean() < 1
    elif name == "drift_check":
        np.testing.assert_allclose(answer["p_value"], answer["tau"])
    else:  # only the classes' shares tell the labels apart, and both are too common to leave out
        assert (numbers(answer)[0 if name in BOTH else slice(10, None)] > 0.1).all()


@pytest.mark.parametrize("name", FITS)
def test_more_columns_than_rows(name, monkeypatch):
    # Copies of a column multiply every distance alike, so ranks by distance stay as they were.
    run, data, new = TABLES[name].run, DATA[:30], NEW.assign(a=[*NEW["a"][:5], 1e4])
    wide = [np.tile(frame, 20) for frame in (data, new)]
    if name == "prediction_band":
        with pytest.raises(ValueError, match="x has 40 columns, but a band takes at most 3"):
            run(*wide)
    elif name in REGRESSIONS:
        monkeypatch.setattr(split, "draw_pilot", lambda rows, size, seed: np.arange(size))
        np.testing.assert_allclose(numbers(run(*wide))[:5], numbers(run(data, new))[:5], rtol=0.05)
    elif name in POINT_TESTS and name.split()[-1] not in ("mean", "knn"):
        p_values = numbers(run(*wide))[:, 0]
        assert p_values[-1] == 1 / (ranked(name, 30) + 1) and p_values[:-1].max() > 0.3
    elif TABLES[name].data == "X":  # the default score's kernel depends on the number of columns
        assert (numbers(run(*wide))[-5:].min(axis=1) <= 0.1).any()
        monkeypatch.setitem(_DEFAULTS, "score", Default("knn"))
        assert_same(run(*wide), numbers(run(data, new)))
    elif name == "drift_check":  # more columns share alpha
        assert run(*wide)["p_value"].equals(run(data, new)["p_value"])
    else:
        assert_same(run(*wide), numbers(run(data, new)))


@pytest.mark.parametrize("name", [name for name in ASKS if not name.endswith(".plot")])
def test_no_new_rows(name):
    for new in (NEW[:0], exported()(NEW[:0]), []):
        if name == "coverage_check":
            with pytest.raises(ValueError, match="new has no rows"):
                TABLES[name].run(DATA, new)
        else:
            assert_same(TABLES[name].run(DATA, new), clean(name)[:0])


@pytest.mark.parametrize("name", POINT_TESTS)
def test_new_points_near_1e300_are_the_strangest(name):
    answer = TABLES[name].run(DATA, [[1e300, 1e300], [-1e300, 3000], [1e-300, 1e-300]])
    assert (numbers(answer)[:, 0] == 1 / (ranked(name, 60) + 1)).all()


# Each function that takes a level: the call, and what its result prints at 0.9.
LEVELS = {
    "kde_prediction_set": (lambda a: cs.kde_prediction_set(Y, alpha=a), "covers at least 10%"),
    "prediction_set": (lambda a: cs.prediction_set(Y, score="mean", alpha=a), "covers at least 10%"),
    "prediction_band": (lambda a: cs.prediction_band(DATA, Y, alpha=a), "covers at least 10%"),
    "prediction_intervals": (lambda a: cs.prediction_intervals(DATA, Y, NEW, alpha=a), "covers at least 10%"),
    "regression_set": (lambda a: cs.regression_set(DATA, Y, alpha=a), "covers at least 10%"),
    "oracle_set": (lambda a: cs.oracle_set(cs.distributions.bimodal, alpha=a), "covers 10%"),
    "classify": (lambda a: cs.classify(DATA, LABELS, NEW, alpha=a), "at least 10% coverage"),
    "learn": (
        lambda a: cs.conjugate_predict_stream(NEW, state=cs.learn(DATA, LABELS, alpha=a)),
        "at least 10% coverage",
    ),
    "conjugate_predict_stream": (
        lambda a: cs.conjugate_predict_stream(DATA, LABELS, alpha=a),
        "10% coverage",
    ),
    "conformal_predict_stream": (
        lambda a: cs.conformal_predict_stream(DATA, LABELS, alpha=a),
        "10% coverage",
    ),
    "drift_check": (lambda a: cs.drift_check(DATA, alpha=a), "at most 90% of streams without drift"),
    "forecast_intervals": (
        lambda a: cs.forecast_intervals(np.sin(range(999)), alpha=a),
        "alpha = 0.9: miss rate 0.",
    ),
    "control_chart": (
        lambda a: cs.control_chart([0.5] * 10, alpha=a, ax=axes()).get_title(loc="left"),
        "in control, at most 9 would",
    ),
}


def test_every_function_with_a_level_is_in_the_table():
    takers = {
        name for name, function in public().items() if "alpha" in inspect.signature(function).parameters
    }
    assert {name for name in takers if "." not in name} == set(LEVELS)


@pytest.mark.parametrize("name", LEVELS)
def test_a_level_given_as_the_coverage(name):
    run, printed = LEVELS[name]
    assert printed in str(run(0.9))
    with pytest.raises(ValueError, match=r"if 90 is a percentage, pass alpha=0\.1$"):
        run(90)


def test_a_false_discovery_rate_given_as_a_percentage():
    with pytest.raises(ValueError, match=r"if 10 is a percentage, pass fdr=0\.1$"):
        cs.detect_anomalies(DATA, NEW, fdr=10)


def test_the_table_of_select_may_be_held_in_any_form():
    expected = numbers(cs.select(DATA, LABELS, NEW, fdr=0.4).frame)
    for form, held in (SAME | SAME_FILES).items():
        assert_same(cs.select(held(DATA), LABELS, held(NEW), fdr=0.4).frame, expected, form)
    for held, cause in (REFUSED | REFUSED_TABLES).values():
        with pytest.raises(ValueError, match=rf"^X\b.*{cause}"):
            cs.select(held(DATA), LABELS, NEW)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_file_read_as_one_column_names_the_likely_cause(separator):
    one_column = exported(sep=separator)(DATA)
    with pytest.raises(ValueError, match="separator a semicolon or a tab"):
        cs.prediction_set(one_column.select_dtypes("number"))


@pytest.mark.parametrize(
    "held",
    [
        lambda f: pl.from_pandas(f).lazy(),
        lambda f: dd.from_pandas(f, npartitions=2),
        lambda f: pa.table({name: pa.array(f[name].to_numpy(), from_pandas=False) for name in f}),
        lambda f: pa.table({name: f[name].to_numpy() for name in f}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["LazyFrame", "Dask", "Arrow NaN", "Arrow-backed NaN"],
)
def test_gaps_are_left_out_of_any_frame(held):
    gappy = with_cell(DATA, np.nan, float)
    calls = [
        lambda X: cs.prediction_set(X, score="mean", nan_policy="omit").pvalues(NEW),
        lambda X: cs.prediction_intervals(X, Y, NEW, model=LinearRegression(), nan_policy="omit").intervals,
        lambda X: cs.classify(X, LABELS, NEW, nan_policy="omit").pvalues,
    ]
    for call in calls:
        np.testing.assert_allclose(numbers(call(held(gappy))), numbers(call(gappy)))
