"""A result's fields, for R's `$`, `names` and `print`."""

import inspect
import re
from typing import Any

import pandas as pd

from confsets.rbridge.row_names import WHOLE_NUMBERS


def names(value: Any) -> list[str]:
    """Its public names; or if its docstring lists its attributes, those and the methods that it documents."""
    public = [name for name in dir(value) if not name.startswith("_")]
    listed = (inspect.getdoc(value) or "").partition("Attributes\n---")[2]
    if not listed:
        return public
    methods = {name: vars(type(value)).get(name) for name in public}
    return [
        name
        for name, method in methods.items()
        if f"\n{name} : " in listed or (inspect.isfunction(method) and "Parameters" in (method.__doc__ or ""))
    ]


def get(value: Any, name: str) -> dict[str, Any]:
    if name not in names(value):
        raise ValueError(f"there is no field {name!r}; there are {', '.join(names(value))}")
    found = getattr(value, name)
    if isinstance(found, pd.Index) and name != "classes" and found.dtype.kind == "i":
        found = found + (found.name != WHOLE_NUMBERS)
    if name == "ellipsoids" and found is not None and not value._space.named:
        numbered = {f"covariance_{at}": f"covariance_V{at + 1}" for at in value._space.columns}
        found = found.rename(columns=numbered).assign(column=[f"V{at + 1}" for at in found["column"]])
    return {"is_method": inspect.ismethod(found), "value": None if inspect.ismethod(found) else found}


def printed(value: Any) -> str:
    return re.sub(r"(?<==)(True|False)\b", lambda match: match[0].upper(), repr(value))


def rule(result: Any) -> str:
    return result.rule
