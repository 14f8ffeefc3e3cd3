"""Classification with rejection: learn from one table, then predict another."""

from dataclasses import replace
from typing import Any

import numpy as np

from confsets.core.options import read_choice
from confsets.core.progress import showing
from confsets.stream.call import read_call
from confsets.stream.engine import learnt, predict
from confsets.stream.result import StreamResult


def classify(
    X: Any,
    y: Any,
    X_new: Any,
    *,
    alpha: Any = 0.1,
    score: Any = "knn",
    rule: str = "conjugate",
    by_class: bool = True,
    classes: Any = None,
    scale: str | None = "online",
    smooth: bool = False,
    tau: Any = None,
    rng: Any = None,
    progress: bool | None = None,
) -> StreamResult:
    """Give each new row a set of labels, learnt from a labelled table.

    If a new row is exchangeable with the table's rows of its class, its set lacks its label with
    probability at most `alpha`. A set with several labels is a refusal to decide. The table is learnt in a
    shuffled order, so it may be sorted.

    With the default score, learning takes one pass over all pairs of rows, and each new row one pass over
    the table. Both use all cores.

    Parameters
    ----------
    X : array-like or DataFrame
        The labelled rows. Columns may be numeric, boolean or categorical.
    y : array-like
        Their labels, matched by position.
    X_new : array-like or DataFrame
        The rows to classify. A frame's columns are matched by name, and extra ones are ignored.
    alpha : float, sequence or mapping, default 0.1
        The error rate allowed: 0.1 is 90% coverage. A mapping gives each class its own level.
    score : str, score or function, default "knn"
        As in `conjugate_predict_stream`.
    rule : {"conjugate", "conformal"}, default "conjugate"
        The conjugate rule refuses less. The classical rule gives a row unlike every class an empty set.
    by_class : bool, default True
        Bound the error within each class, not only over all rows.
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
    rng : int or numpy.random.Generator, optional
        Seeds the shuffle, smoothing and random scores. Without it only smoothing varies between calls.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    StreamResult
        Predictions for `X_new`. `evaluate` scores them once the labels are known.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cs.classify(X, y, [[5.0, 3.4, 1.5, 0.2], [7.2, 3.1, 6.1, 2.1]]).steps["decision"].tolist()
    [0, 2]
    """
    rule = read_choice(rule, "rule", ("conjugate", "conformal"))
    if y is None:
        raise ValueError("y is None; classify needs the labels of X")
    given = {"alpha": alpha, "score": score, "scale": scale, "by_class": by_class, "smooth": smooth}
    table = read_call(X, y, None, classes, rng, **given)
    assert table.y is not None
    # The first rows become the pilot and are never ranked, which would bias the ranks of a sorted table.
    order = np.random.default_rng(table.state.seed).permutation(len(table.X))
    state = learnt(replace(table, X=table.X[order], y=table.y[order]))
    with showing(progress):
        return predict(read_call(X_new, None, state, None, None, "X_new"), rule, tau, None)
