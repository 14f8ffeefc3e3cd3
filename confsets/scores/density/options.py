"""The check of a bandwidth that the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.frames import match_columns
from confsets.core.inputs import Table
from confsets.core.options import read_choice

RULES = ("auto", "likelihood", "volume")


def read_bandwidth(bandwidth: Any) -> Any:
    """A rule's name, a number, or a private array, dict or frame of numbers."""
    if isinstance(bandwidth, str):
        return read_choice(bandwidth, "bandwidth", RULES)
    if isinstance(bandwidth, Mapping | pd.Series) and not isinstance(
        getattr(bandwidth, "index", 0), pd.RangeIndex
    ):
        named = dict(bandwidth.items())
        return dict(zip(named, np.atleast_1d(read_bandwidth(list(named.values()))).tolist(), strict=True))
    values = np.asarray(bandwidth)
    if values.dtype.kind not in "iuf" or values.ndim > 2 or values.size == 0 or not np.isfinite(values).all():
        raise ValueError(
            f"bandwidth must be {', '.join(map(repr, RULES))}, a number, one number for each column "
            f"or a covariance matrix, not {bandwidth!r}"
        )
    values = values.astype(float)
    if values.ndim < 2:
        if (values <= 0).any():
            raise ValueError(f"bandwidth must be positive, not {bandwidth!r}")
        return values.item() if values.size == 1 else values
    _check_covariance(values)
    if isinstance(bandwidth, pd.DataFrame) and not isinstance(bandwidth.columns, pd.RangeIndex):
        return dict(zip(bandwidth.columns, values, strict=True))
    return values


def _check_covariance(matrix: np.ndarray) -> None:
    if matrix.shape[0] == matrix.shape[1] and (matrix.diagonal() > 0).all():
        deviation = np.sqrt(matrix.diagonal())
        correlation = matrix / deviation / deviation[:, None]
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return
    raise ValueError(
        "bandwidth: a matrix must be a covariance matrix: square, symmetric and positive definite"
    )


def for_columns(bandwidth: Any, data: Table) -> Any:
    """The bandwidth in the order of the data's columns, and of their number."""
    d = len(data.columns)
    if isinstance(bandwidth, dict):
        positions = pd.DataFrame([range(len(bandwidth))], columns=list(bandwidth))
        order = match_columns(positions, data.columns, data.named, "bandwidth").to_numpy()[0]
        values = np.array(list(bandwidth.values()))
        return values[order] if values.ndim == 1 else values[np.ix_(order, order)]
    if isinstance(bandwidth, np.ndarray) and len(bandwidth) != d:
        raise ValueError(f"bandwidth is for {len(bandwidth)} column(s) but the data has {d}")
    return bandwidth
