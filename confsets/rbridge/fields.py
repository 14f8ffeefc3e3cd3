"""The fields and methods that R's `$` and `names` find on each kind of result."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.rbridge.vectors import TIMES, WHOLE_NUMBERS

# Given a result and the value of one of its members, what R gets.
ForR = Callable[[Any, Any], Any]


def as_is(result: Any, value: Any) -> Any:
    return value


def positions(*columns: str) -> ForR:
    """A Series of positions, or a frame with these columns of them. R counts from 1, so -1 for none is 0."""

    def from_one(result: Any, value: Any) -> Any:
        if value is None:
            return None
        if not columns:
            return value + 1
        return value.assign(**{column: value[column] + 1 for column in columns if column in value})

    return from_one


def row_names(result: Any, index: pd.Index) -> pd.Index:
    """Rows that had no names go by their numbers."""
    return index + 1 if index.dtype.kind == "i" and index.name != WHOLE_NUMBERS else index


def ellipsoids(result: Any, frame: pd.DataFrame | None) -> pd.DataFrame | None:
    """Columns without names are V1, V2, ... as R would call them."""
    if frame is not None and not result._space.named:
        numbered = {f"covariance_{at}": f"covariance_V{at + 1}" for at in result._space.columns}
        frame = frame.rename(columns=numbered).assign(column=[f"V{at + 1}" for at in frame["column"]])
    return positions("ellipsoid")(result, frame)


def with_times(result: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """Times or dates as a column, since row names could not repeat for each level."""
    has_dates = isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is not None
    return frame.reset_index() if has_dates or frame.index.name == TIMES else frame


def explanation(result: Any, frame: pd.DataFrame) -> pd.DataFrame:
    columns = frame["column"] if result._space.named else [f"V{at + 1}" for at in frame["column"]]
    return frame.assign(row=np.arange(len(frame)) // len(result._space.columns) + 1, column=columns)


def _plain(names: str) -> dict[str, ForR]:
    return dict.fromkeys(names.split(), as_is)


# By the name of a class, which also has the members of its bases. R draws `plot` and each `plot_kind` itself.
MEMBERS: dict[str, dict[str, ForR]] = {
    "Region": {
        **_plain("levels summary contains plot plot_tuning"),
        "regions": positions("component", "part", "ring"),
        "cluster": positions(),
    },
    "PredictionSet": {
        **_plain("pvalues bandwidth tuning pilot curve_pvalues plot_cluster_tree"),
        "cluster_tree": positions("component", "parent"),
        "ellipsoids": ellipsoids,
        "explain": explanation,
    },
    "GroupedSet": {
        **_plain("levels summary groups group bandwidth tuning pilot contains pvalues plot"),
        "explain": explanation,
        "regions": positions("component", "part", "ring"),
        "cluster": positions(),
    },
    "OracleSet": _plain("distribution"),
    "PredictionBand": {
        **_plain("levels summary pilot contains pvalues plot"),
        "predict": positions("row", "component"),
        "cells": positions("cell"),
        "cell": positions(),
    },
    "PredictionIntervals": {
        **_plain("levels summary intervals tuning coefficients predict contains plot plot_tuning"),
        "quantiles": positions("row"),
        "folds": positions(),
        "pilot": row_names,
    },
    "RegressionSet": {
        **_plain("levels summary contains pvalues volume at plot"),
        "predict": positions("row", "component", "ring"),
        "pilot": row_names,
    },
    "RowSet": {**_plain("levels summary contains pvalues plot"), "regions": positions("component", "ring")},
    "StreamResult": _plain("levels summary steps pvalues sets class_summary running vectors state plot"),
    "Selection": {},
    "StreamState": _plain("n classes long_run"),
    "ForecastIntervals": {
        **_plain("levels summary state plot"),
        "intervals": with_times,
        "ahead": with_times,
    },
    "ForecastState": {},
    "DriftResult": {
        **_plain("alarm_at change_at direction state plot"),
        "steps": with_times,
        "column": lambda result, column: column + 1 if isinstance(column, int) else column,
    },
    "DriftState": {},
    "CoverageStudy": {**_plain("summary plot"), "draws": positions("repeat")},
}


def members(value: Any) -> dict[str, ForR]:
    """Those declared above, and any other that has a docstring.

    A score, a distribution or a model has no entry above, and shows every public name.
    """
    public = [name for name in dir(value) if not name.startswith("_")]
    declared = [MEMBERS[cls.__name__] for cls in type(value).__mro__[::-1] if cls.__name__ in MEMBERS]
    if not declared:
        return dict.fromkeys(public, as_is)
    # R makes a `geometry` of its own, from `regions`.
    found = {name: as_is for name in public if name != "geometry" and _is_documented(type(value), name)}
    return found | {name: for_r for of_class in declared for name, for_r in of_class.items()}


def _is_documented(cls: type, name: str) -> bool:
    member = getattr(cls, name, None)
    return (inspect.isfunction(member) or isinstance(member, property | cached_property)) and bool(
        member.__doc__
    )


def names(value: Any) -> list[str]:
    return sorted(members(value))


def get(value: Any, name: str) -> dict[str, Any]:
    if name not in members(value):
        raise ValueError(f"there is no field {name!r}; there are {', '.join(names(value))}")
    found = getattr(value, name)
    is_method = inspect.ismethod(found)
    return {"is_method": is_method, "value": None if is_method else members(value)[name](value, found)}


def printed(value: Any) -> str:
    """With R's TRUE, FALSE and Inf."""
    text = re.sub(r"(?<==)(True|False)\b", lambda match: match[0].upper(), repr(value))
    return re.sub(r"(?<=\[-)inf(?=,)|(?<=, )inf(?=\])", "Inf", text)


def rule(result: Any) -> str:
    return result.rule


def levels(state: Any) -> list[Any]:
    return [max(by_class) for by_class in state.options.get("alpha", ())]
