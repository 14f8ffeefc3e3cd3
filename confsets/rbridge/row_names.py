"""R's row names as an index.

Text is slow to carry and Python only hands it back, so R keeps long row names under a key, beside each result
that needs them. Python gets a stand-in: an index of positions that is named by the key.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import kind_of

# The name of an index of whole-number row names, which unlike positions go back to R unchanged.
WHOLE_NUMBERS = "row.names"
_KEPT = "row.names kept in R: "


def stand_in(key: str, length: int) -> pd.Index:
    # Not integers, or a long named vector that is one point would be matched to the columns by position.
    return pd.Index(np.arange(length, dtype=float), name=_KEPT + key, copy=False)


def key_of(value: Any) -> str | None:
    """The key of a stand-in, or of any selection from one."""
    name = value.name if isinstance(value, pd.Index) else None
    return name.removeprefix(_KEPT) if isinstance(name, str) and name.startswith(_KEPT) else None


def restored(value: Any, kept: dict[str, pd.Index]) -> Any:
    """A copy of a result with the names in place of their stand-ins, for use outside R."""
    if key := key_of(value):
        return kept[key].take(value.to_numpy(int))
    if not kind_of(value):
        return value
    names = (field.name for field in dataclasses.fields(value) if field.init)
    return dataclasses.replace(value, **{name: restored(getattr(value, name), kept) for name in names})
