"""What R needs beyond the public functions, because Python has it as syntax or from another library."""

import inspect
import pickle
import re
from importlib import import_module
from typing import Any

import pandas as pd

from confsets.rbridge import handles
from confsets.rbridge.decode import ROW_NAMES

reopen = handles.reopen
# Where `to_r` leaves a value for R to fetch, and `from_r` finds the one that R sent.
tray: list[Any] = []


def put(sent: Any) -> None:
    tray.append(sent)


def take() -> Any:
    return tray.pop()


def fields(value: Any) -> list[str]:
    """Its public names; or if its docstring lists its attributes, those and the methods that it documents."""
    names = [name for name in dir(value) if not name.startswith("_")]
    listed = (inspect.getdoc(value) or "").partition("Attributes\n---")[2]
    if not listed:
        return names
    methods = {name: vars(type(value)).get(name) for name in names}
    return [
        name
        for name, method in methods.items()
        if f"\n{name} : " in listed or (inspect.isfunction(method) and "Parameters" in (method.__doc__ or ""))
    ]


def field(value: Any, name: str) -> dict[str, Any]:
    if name not in fields(value):
        raise ValueError(f"there is no field {name!r}; there are {', '.join(fields(value))}")
    found = getattr(value, name)
    if isinstance(found, pd.Index) and name != "classes" and found.dtype.kind == "i":
        found = found + (found.name != ROW_NAMES)
    if name == "ellipsoids" and found is not None and not value._space.named:
        numbered = {f"covariance_{at}": f"covariance_V{at + 1}" for at in value._space.columns}
        found = found.rename(columns=numbered).assign(column=[f"V{at + 1}" for at in found["column"]])
    return {"is_method": inspect.ismethod(found), "value": None if inspect.ismethod(found) else found}


def printed(value: Any) -> str:
    return re.sub(r"(?<==)(True|False)\b", lambda match: match[0].upper(), repr(value))


def rows(region: Any) -> pd.DataFrame:
    """The data behind a set."""
    if region._true_density:
        raise ValueError("an oracle set has no data of its own; give newdata")
    return pd.DataFrame(region._space.values, region._space.index, region._space.columns)


def covariates(band: Any) -> pd.DataFrame:
    return pd.DataFrame(band._plan.x.values, band._plan.x.index, band._plan.x.columns)


def rule(result: Any) -> str:
    return result.rule


def record(result: Any) -> bytes:
    return pickle.dumps(result, protocol=5)


def sklearn_model(name: Any, options: Any) -> Any:
    from sklearn.utils import all_estimators

    models = dict(all_estimators(["classifier", "regressor"]))
    if not isinstance(name, str) or name not in models:
        raise ValueError(f"name must be a scikit-learn classifier or regressor, such as 'SVC', not {name!r}")
    return models[name](**_plain(options))


def scipy_distribution(family: Any, options: Any) -> Any:
    found: Any = getattr(import_module("scipy.stats"), str(family), None)
    if not hasattr(found, "rvs"):
        raise ValueError(f"family must name a distribution in scipy.stats, such as 'norm', not {family!r}")
    return found(**_plain(options))


def _plain(options: Any) -> dict[str, Any]:
    if options and not (isinstance(options, dict) and all(options)):
        raise ValueError("every option must have a name")
    return dict(options)
