"""Decisions with a bounded share of mistakes."""

from typing import Any

import pandas as pd

from confsets.core.options import read_choice, read_level
from confsets.core.progress import showing
from confsets.labels.call import no_new_rows, read_call
from confsets.labels.selection import Selection
from confsets.labels.selector import Selector
from confsets.labels.settings import SCORE, Default
from confsets.labels.table import read_labelled_table


def select(
    X: Any,
    y: Any,
    X_new: Any = None,
    *,
    fdr: float = 0.1,
    label: Any = None,
    score: str = SCORE,
    fitted: Any = None,
    classes: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> Selection:
    """Choose the new rows whose predicted labels are safe to act on.

    On average, at most `fdr` of the selected rows are wrongly predicted, counting a batch with none selected
    as having none wrong. That holds for any model, any number of rows and any size of batch, if the labelled
    rows and the new ones are independent draws from one population (Jin and Candes, 2023). So, unlike
    `classify`, it needs the classes to be as common in the table as among the new rows.

    Whether a row is selected depends on its batch: sure rows make room for less sure ones.

    Parameters
    ----------
    X : array-like or DataFrame
        The labelled rows, in any order. Columns may be numeric, boolean or categorical.
    y : array-like
        Their labels, matched by position.
    X_new : array-like or DataFrame, optional
        The batch to select from. A frame's columns are matched by name, and extra ones are ignored. Without
        it, the result's `predict` takes batches later.
    fdr : float, default 0.1
        The false discovery rate to allow.
    label : optional
        Select rows of this class alone. By default each row is predicted to be of its likeliest class.
    score : {"auto", "probabilities"}, default "auto"
        "auto" trains the model of `classify` on three quarters of the table, and ranks the rest. With
        "probabilities", `X` and `X_new` hold a model's probabilities, as in `classify`.
    fitted : classifier or function, optional
        In place of `score`, a model trained **on other rows**, as in `classify`. Every row of `X` is ranked.
    classes : sequence, optional
        Every possible label. By default a categorical's categories, else the labels in `y`.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves out incomplete rows, and gives them missing answers. The guarantee is then for complete
        rows, if labels are missing completely at random.
    rng : int or numpy.random.Generator, optional
        Seeds the split and the fit. Without it, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    Selection
        Its `frame` has each row's `prediction`, `p_value` and whether it is `selected`. `evaluate` scores it
        once the labels are known.

    Warns
    -----
    SmallSampleWarning
        If too few rows are ranked to select any, with the number that it would take. To select k rows of a
        batch of m takes at least m / (k `fdr`) - 1.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> new = [[5.0, 3.4, 1.5, 0.2], [7.2, 3.1, 6.1, 2.1], [6.9, 3.0, 5.8, 2.2]]
    >>> cs.select(X, y, new, label=2).selected.tolist()
    [False, True, True]
    """
    level = read_level(fdr, "fdr")
    if not isinstance(score, Default):
        read_choice(score, "score", ("auto", "probabilities"))
    table = read_labelled_table(X, y, classes, rng, score=score, fitted=fitted, nan_policy=nan_policy)
    new = no_new_rows(table) if X_new is None else read_call(X_new, None, table.state, None, None, "X_new")
    code = None if label is None else _code_of(label, table.state.classes)
    with showing(progress):
        return Selection._of(Selector.of(table, code, level), new, level)


def _code_of(label: Any, classes: pd.Index) -> int:
    names = classes.tolist()
    # R cannot tell the number 2 from a factor's level "2".
    if pd.api.types.is_integer(label) and label not in names and str(label) in names:
        label = str(label)
    if not pd.api.types.is_scalar(label) or pd.isna(label) or label not in names:
        raise ValueError(f"label must be one of the classes {names[:20]}, not {label!r}")
    return names.index(label)
