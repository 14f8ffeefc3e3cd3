"""The public functions of a classified stream."""

from dataclasses import replace
from typing import Any, TypeVar

from confsets.conformal.groups import is_column_name
from confsets.core.options import read_choice
from confsets.core.progress import showing
from confsets.labels.answers import warn_if_few
from confsets.labels.call import Call, no_new_rows, read_call, without_column
from confsets.labels.classification import learn_rows, predict
from confsets.labels.plan import next_plans
from confsets.labels.result import StreamResult, check_resumable, result_of
from confsets.labels.selection import Selection
from confsets.labels.settings import ALPHA, OFF, RAISE, SCALE, SCORE, checked_options
from confsets.labels.state import StreamState
from confsets.labels.table import learn_table, read_labelled_table

Result = TypeVar("Result", StreamResult, Selection)


def conjugate_predict_stream(
    X: Any,
    y: Any = None,
    *,
    alpha: Any = ALPHA,
    score: Any = SCORE,
    fitted: Any = None,
    classes: Any = None,
    scale: str | None = SCALE,
    by_class: bool = OFF,
    adapt: bool = OFF,
    state: StreamState | None = None,
    smooth: bool = OFF,
    tau: Any = None,
    nan_policy: str = RAISE,
    rng: Any = None,
    progress: bool | None = None,
) -> StreamResult:
    """Classify rows one after another, refusing to decide when that is what it takes to bound the error.

    Each row gets a set of labels from the rows before it, and is then learnt. If the rows are exchangeable,
    each set lacks the true label with probability at most `alpha`. The conjugate rule (Kocak, Erkip and
    Shasha, 2016) always keeps a label that fits the row better than any other, and ranks the rest only
    among rows that another label fits as well as their own. It refuses far less than the classical rule.

    With the default score, time and memory are linear in the rows, and a row far from all earlier ones is
    refused. If the errors made contradict the guarantee, it warns.

    Parameters
    ----------
    X : array-like or DataFrame
        The rows in order of arrival. Columns may be numeric, boolean or categorical.
    y : array-like or None
        Their labels, matched by position. None predicts every row from `state` and learns nothing.
    alpha : float, sequence or mapping, default 0.1
        The error rate allowed: 0.1 is 90% coverage. Several give nested sets. With `by_class`, a mapping
        gives each class its own level.
    score : str, score or function, default "auto"
        "auto", "knn", "forest", "ridge", a score from `confsets.scores`, or a function `f(X, y)` of scaled
        rows and label codes 0, 1, ... whose entry (i, c) is how strange row i is under class c, given the
        others. With "probabilities", X holds a model's probabilities, a column for each class.
    fitted : classifier or function, optional
        In place of `score`, a model trained on other rows, as in `classify`. The state carries it.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in the first call. With
        `state`, it may add classes.
    scale : {"online", "all", None}, default "online"
        "online" standardises the columns without looking ahead. "all" standardises the whole input at once
        and cannot be resumed. None leaves them alone. The default score ignores this, and scales them itself.
    by_class : bool, default False
        Bound the error within each class. Otherwise the bound is over all rows, and a rare class may
        bear most of the errors.
    adapt : bool, default False
        For rows that may drift. The level follows the errors made, and rows before a detected change are
        forgotten. Over any T rows from the start, exchangeable or not, the error rate is then at most
        `alpha` + 11 / T, but no single set has a guarantee. Late labels need `learn(..., issued=)`.
    state : StreamState, optional
        Continue from `learn` or an earlier result's `.state`. Options left out are the state's, and one
        that contradicts it is an error. Any cut of a stream into calls gives the same numbers.
    smooth : bool, default False
        Break ties at random, so that no error allowance is left unused by ties.
    tau : float or array-like, optional
        The tie-breaking weights themselves, in [0, 1]: one for all rows or one for each. The guarantee
        needs them to be 1 or drawn uniformly at random.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves out incomplete rows, and gives them missing answers. The guarantee is then for complete
        rows, if labels are missing completely at random.
    rng : int or numpy.random.Generator, optional
        Seeds smoothing and random scores when the stream starts; its state then carries the seeds.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    StreamResult
        With `pvalues`, `sets()`, `steps`, `summary`, `class_summary`, `state` and `plot()`.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=500)
    >>> X = rng.normal(size=(500, 2)) + 2 * y[:, None]
    >>> result = cs.conjugate_predict_stream(X, y, alpha=0.05)
    >>> cs.conjugate_predict_stream([[-1, 0], [3, 2]], None, state=result.state).sets()
           0      1
    0   True  False
    1  False   True
    """
    given = {"alpha": alpha, "score": score, "scale": scale, "by_class": by_class, "smooth": smooth}
    given |= {"fitted": fitted, "nan_policy": nan_policy}
    call = _resume(X, y, state, classes, rng, adapt=adapt, **given)
    with showing(progress):
        return result_of(predict(call, "conjugate", tau, rng))


def conformal_predict_stream(
    X: Any,
    y: Any = None,
    *,
    acceptance: Any = None,
    alpha: Any = ALPHA,
    score: Any = SCORE,
    fitted: Any = None,
    classes: Any = None,
    scale: str | None = SCALE,
    by_class: bool = OFF,
    adapt: bool = OFF,
    state: StreamState | None = None,
    smooth: bool = OFF,
    tau: Any = None,
    nan_policy: str = RAISE,
    rng: Any = None,
    progress: bool | None = None,
) -> StreamResult:
    """Classify rows one after another by the classical conformal rule, or by your own acceptance set.

    A label is kept when the row, under that label, is not among the strangest `alpha` of the rows so far.
    If the rows are exchangeable, each set lacks the true label with probability at most `alpha`, and
    exactly `alpha` when smoothed. With `acceptance` the bound holds whatever shape the acceptance set has.

    The cost is that of `conjugate_predict_stream`. `acceptance` is called for each step, label and level.

    Parameters
    ----------
    X : array-like or DataFrame
        The rows in order of arrival. Columns may be numeric, boolean or categorical.
    y : array-like or None
        Their labels, matched by position. None predicts every row from `state` and learns nothing.
    acceptance : function, optional
        `acceptance(vectors, alpha)` gets the ranked rows' scores, a column for each entry of `score`, and
        returns 0 (interior), 1 (boundary) or 2 (outside) for each row, whatever their order. An interior
        candidate is kept, and any other is ranked by these codes. Such a result has no p-values.
    alpha : float, sequence or mapping, default 0.1
        The error rate allowed: 0.1 is 90% coverage. With `by_class`, a mapping gives each class its own.
    score : str, score, function or list, default "auto"
        As in `conjugate_predict_stream`. With `acceptance`, a list of them, which may include
        `scores.conjugate(score)`.
    fitted : classifier or function, optional
        In place of `score`, a model trained on other rows, as in `classify`.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in the first call. With
        `state`, it may add classes.
    scale : {"online", "all", None}, default "online"
        Standardise the columns without looking ahead, over the whole input, or not at all.
    by_class : bool, default False
        Bound the error within each class, not only over all rows.
    adapt : bool, default False
        Hold the long-run error rate under drift, as in `conjugate_predict_stream`.
    state : StreamState, optional
        Continue from `learn` or an earlier result's `.state`, with its options.
    smooth : bool, default False
        Break ties at random.
    tau : float or array-like, optional
        The tie-breaking weights themselves, in [0, 1]: one for all rows or one for each. The guarantee
        needs them to be 1 or drawn uniformly at random.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves out incomplete rows, and gives them missing answers. The guarantee is then for complete
        rows, if labels are missing completely at random.
    rng : int or numpy.random.Generator, optional
        Seeds smoothing and random scores when the stream starts; its state then carries the seeds.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    StreamResult
        With `pvalues`, `sets()`, `steps`, `summary`, `class_summary`, `state` and `plot()`.

    Examples
    --------
    >>> import confsets as cs
    >>> X = [0.0, 5.0, 0.2, 5.3, 0.5, 5.4, 0.1]
    >>> result = cs.conformal_predict_stream(X, list("abababa"), alpha=0.2, score="knn")
    >>> result.pvalues.tail(1).round(3)
         a      b
    6  1.0  0.143
    """
    given = {"alpha": alpha, "score": score, "scale": scale, "by_class": by_class, "smooth": smooth}
    given |= {"fitted": fitted, "nan_policy": nan_policy}
    call = _resume(X, y, state, classes, rng, adapt=adapt, acceptance=acceptance, **given)
    with showing(progress):
        return result_of(predict(call, "conformal", tau, rng))


def learn(
    X: Any,
    y: Any,
    *,
    state: StreamState | None = None,
    issued: StreamResult | None = None,
    acceptance: Any = None,
    alpha: Any = ALPHA,
    score: Any = SCORE,
    fitted: Any = None,
    classes: Any = None,
    scale: str | None = SCALE,
    by_class: bool = OFF,
    adapt: bool = OFF,
    smooth: bool = OFF,
    nan_policy: str = RAISE,
    rng: Any = None,
    progress: bool | None = None,
) -> StreamState:
    """Add labelled rows to a stream without predicting them.

    The guarantee of later predictions holds if the rows come in order of arrival or in random order, and
    if which labels arrive does not depend on the rows or the predictions (with `by_class` it may depend
    on the class). For a table that may be sorted, use `classify`. An option not given here may be
    given at the next prediction.

    Parameters
    ----------
    X : array-like or DataFrame
        The rows. Columns may be numeric, boolean or categorical.
    y : array-like
        Their labels, matched by position. Rows whose label is missing are skipped.
    state : StreamState, optional
        The stream to add to; it is not changed. By default a new one.
    issued : StreamResult, optional
        Under `adapt`, the result that predicted these very rows. Its errors then move the level and count in
        the long-run bound. Without it the rows are learnt, but nothing adapts and no bound covers them.
    acceptance : function, optional
        As in `conformal_predict_stream`.
    alpha : float, sequence or mapping, default 0.1
        The error rate allowed in later predictions.
    score : str, score, function or list, default "auto"
        As in `conjugate_predict_stream`.
    fitted : classifier or function, optional
        In place of `score`, a model trained on other rows, as in `classify`.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in the first call. With
        `state`, it may add classes.
    scale : {"online", None}, default "online"
        Standardise the columns without looking ahead, or not at all.
    by_class : bool, default False
        Bound the error within each class, not only over all rows.
    adapt : bool, default False
        Hold the long-run error rate under drift, as in `conjugate_predict_stream`.
    smooth : bool, default False
        Break ties at random.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves out incomplete rows, here and in later calls. The guarantee is then for complete rows.
    rng : int or numpy.random.Generator, optional
        Seeds smoothing and random scores when the stream starts.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    StreamState

    Examples
    --------
    >>> import confsets as cs
    >>> state = cs.learn([0.0, 5.0, 0.2, 5.3], ["low", "high", "low", "high"])
    >>> cs.learn([0.4], ["low"], state=state)
    <stream state: 5 rows of 2 classes>
    """
    given = {"alpha": alpha, "score": score, "scale": scale, "by_class": by_class, "smooth": smooth}
    given |= {"fitted": fitted, "nan_policy": nan_policy, "adapt": adapt, "acceptance": acceptance}
    if issued is not None and (state is None or not isinstance(issued, StreamResult)):
        raise ValueError("issued must be the result that predicted these rows, and needs state=")
    call = _resume(X, y, state, classes, rng, late=True, **given)
    if call.state.options.get("scale") == "all":
        raise ValueError("scale='all' needs the whole input at once, so it cannot be used with learn")
    with showing(progress):
        return learn_rows(call, issued)


def evaluate(result: Result, y: Any, *, classes: Any = None) -> Result:
    """Score predictions against labels that came later.

    The sets and the state stay as they were: pass the labels to `learn` as well to learn from them.

    Parameters
    ----------
    result : StreamResult or Selection
        Predictions made with `y=None`, or by `classify` or `select`.
    y : array-like
        The true label of each of its rows, matched by position. Error rates skip those still missing.
    classes : sequence, optional
        The classes, with any that have appeared since. No set held those, so their rows are errors.

    Returns
    -------
    StreamResult or Selection
        The same predictions, with labels and error rates filled in.

    Examples
    --------
    >>> import confsets as cs
    >>> state = cs.learn([0, 5, 0.2, 5.3, 0.5, 5.4] * 3, ["low", "high"] * 9)
    >>> result = cs.conjugate_predict_stream([0.3, 5.1], None, state=state)
    >>> cs.evaluate(result, ["low", "low"]).steps["error"].tolist()
    [False, True]
    """
    if not isinstance(result, StreamResult | Selection):
        raise ValueError(
            f"result must be the result of a stream, classify or select, not a {type(result).__name__}"
        )
    return result._evaluated(y, classes)


def classify(
    X: Any,
    y: Any,
    X_new: Any = None,
    *,
    alpha: Any = 0.1,
    score: Any = SCORE,
    fitted: Any = None,
    rule: str = "conjugate",
    by_class: bool = True,
    subjects: Any = None,
    weights: Any = None,
    classes: Any = None,
    scale: str | None = "online",
    smooth: bool = False,
    tau: Any = None,
    nan_policy: str = RAISE,
    rng: Any = None,
    progress: bool | None = None,
) -> StreamResult:
    """Give each new row a set of labels, learnt from a labelled table.

    If a new row is exchangeable with the table's rows of its class, its set lacks its label with
    probability at most `alpha`. A set with several labels is a refusal to decide. That is no bound on how
    often a decision is wrong, for which see `select`. The order of the table's rows changes nothing.

    With the default score or `fitted`, time is about linear in the rows, and a new row far from all of the
    table is refused. Under the default score, a row of a category that the table lacks keeps the labels
    that it would get under the other categories.

    Parameters
    ----------
    X : array-like or DataFrame
        The labelled rows. Columns may be numeric, boolean or categorical.
    y : array-like
        Their labels, matched by position.
    X_new : array-like or DataFrame, optional
        The rows to classify. A frame's columns are matched by name, and extra ones are ignored. Without
        them the result is a classifier, whose `predict` takes rows later.
    alpha : float, sequence or mapping, default 0.1
        The error rate allowed: 0.1 is 90% coverage. A mapping gives each class its own level.
    score : str, score or function, default "auto"
        As in `conjugate_predict_stream`. With "probabilities", `X` and `X_new` hold a model's probabilities,
        a column for each class: named after it, or else in the order of `classes`.
    fitted : classifier or function, optional
        In place of `score`, a model trained **on other rows**. It is copied, never refitted, and gets `X`
        and `X_new` as they are, but for matching named columns, so every row of `X` calibrates. Its
        probabilities come from `predict_proba`, else the softmax of `decision_function`, else `predict` or a
        call. The result's columns follow its `classes_`.
    rule : {"conjugate", "conformal"}, default "conjugate"
        The conjugate rule refuses less. The classical rule can give an unusual row an empty set.
    by_class : bool, default True
        Bound the error within each class, not only over all rows.
    subjects : str or array-like, optional
        Whose each row is, as a column of `X` or a vector, when a subject gives several rows. The guarantee is
        then for a row of a new subject. The score learns from about half of the subjects.
    weights : function, optional
        `weights(X)` gives each row's density among new rows over its density in the table, up to a constant.
        The guarantee is then for the new rows, if only their features shifted. The score learns from about
        half of the table.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in `y`.
    scale : {"online", "all", None}, default "online"
        "online" standardises the columns so that no new row affects another's set. "all" standardises `X`
        and `X_new` together. None leaves them alone.
    smooth : bool, default False
        Break ties at random.
    tau : float or array-like, optional
        The tie-breaking weights themselves, in [0, 1]: one for all new rows or one for each. The guarantee
        needs them to be 1 or drawn uniformly at random.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves out incomplete rows, and gives them missing answers. The guarantee is then for complete
        rows, if labels are missing completely at random.
    rng : int or numpy.random.Generator, optional
        Seeds the shuffle, smoothing and random scores. Without it only smoothing varies between calls.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    StreamResult
        Predictions for `X_new`, which `evaluate` scores once the labels are known. `predict` gives more.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cs.classify(X, y, [[5.0, 3.4, 1.5, 0.2], [7.2, 3.1, 6.1, 2.1]]).steps["decision"].tolist()
    [0, 2]
    >>> cs.classify(X, y).predict([[5.0, 3.4, 1.5, 0.2]]).steps["decision"].tolist()
    [0]
    """
    rule = read_choice(rule, "rule", ("conjugate", "conformal"))
    given = {"alpha": alpha, "score": score, "scale": scale, "by_class": by_class, "smooth": smooth}
    given |= {"fitted": fitted, "nan_policy": nan_policy}
    table = read_labelled_table(X, y, classes, rng, weights=weights, subjects=subjects, **given)
    subject_column = subjects if is_column_name(subjects) else None
    if X_new is None:
        if scale == "all":
            raise ValueError("scale='all' standardises X and X_new together, so it needs X_new")
        new = no_new_rows(table)
    else:
        # Read before any fitting, so that a mistake in them is heard of at once.
        X_new = without_column(X_new, subject_column, "X_new")
        new = read_call(
            X_new, y=None, state=table.state, classes=None, rng=None, name="X_new", weights=weights
        )
    with showing(progress):
        state = learn_table(table, subject_column)
        if not smooth and tau is None:
            warn_if_few(next_plans(state, checked_options(state.options)))
        new = replace(new, state=state, checked=state.n)
        return result_of(predict(new, rule, tau, rng=None))


def _resume(X: Any, y: Any, state: Any, classes: Any, rng: Any, **given: Any) -> Call:
    call = read_call(X, y, state, classes, rng, **given)
    if state is None:
        return call
    check_resumable(call.state)
    return replace(call, adds_classes=len(call.state.classes) > len(state.classes))
