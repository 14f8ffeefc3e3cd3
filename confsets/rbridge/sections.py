"""A band, a regression set or intervals along one covariate, as outlines for R to draw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.conformal.groups import Groups
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import has_names
from confsets.core.options import read_level
from confsets.core.wording import percent, some_names
from confsets.rbridge.pictures import vertices_of
from confsets.rbridge.rows import covariates, group_frame, group_titles, groups_in, responses_of
from confsets.regression.chart import ordinal
from confsets.regression.response import column_labels
from confsets.regression.section import check_panels, read_axis, section, slice_along

# Enough for a curve to look smooth across a page.
_CURVE_STEPS = 120


def responses(result: Any) -> int:
    return len(responses_of(result).columns)


def outlines(result: Any, along: Any, by: Any = None, cells: Any = None, shown: Any = ()) -> dict[str, Any]:
    """The outlines at each level, and the data's rows near them, for each group within each cell.

    `cells` divides the data's rows as a plot's facets do; they count from 1, and 0 is for no cell.
    `shown` names the covariates that the facets show, and `by` is the one group to draw.
    """
    y = responses_of(result)
    pieces = []
    points = []
    captions = []
    for part in _parts(result, by, cells, shown):
        predict = partial(_numbered_pieces, result, part.group)
        slices, near, held = section(
            part.X, replace(y, values=y.values[part.rows]), along, predict, part.shown
        )
        pieces.append(_joined(slices, near).assign(**part.keys))
        points.append(near.set_axis(["x", "y"], axis=1).assign(panel=part.keys["panel"]))
        captions.append(held)
    drawn = _for_r(result, pieces, near.columns, captions)
    levels = drawn["pieces"]["level"]
    drawn["pieces"]["level"] = pd.Categorical(levels, levels.unique(), ordered=True)
    return drawn | {"points": pd.concat(points, ignore_index=True)}


def centiles(result: Any, along: Any, q: Any, cells: Any = None, shown: Any = ()) -> dict[str, Any]:
    """The curve of each centile, for each group within each cell, as in `outlines`."""
    y = responses_of(result)
    curves = []
    captions = []
    for part in _parts(result, None, cells, shown):
        in_title = [at for at, label in enumerate(part.X.columns) if label in part.shown]
        axis = read_axis(part.X, along, in_title)
        cut = slice_along(part.X, axis, in_title, _CURVE_STEPS)
        found = result.quantiles(cut.grid, q, by=part.group)
        values = _as_numbers(found["value"])
        curve = {
            "q": found["q"].to_numpy(),
            "label": [ordinal(read_level(centile, "q")) for centile in found["q"]],
            "x": cut.steps[found["row"]],
            "y": np.where(np.isfinite(values), values, np.nan),
        }
        curves.append(pd.DataFrame(curve).assign(**part.keys))
        captions.append(cut.held)
    x_name = column_labels(part.X.columns, has_names(part.X), "x")[axis]
    return _for_r(result, curves, [x_name, *column_labels(y.columns, y.named, "y")], captions)


def chart(result: Any, along: Any, q: Any, by: Any) -> dict[str, Any]:
    drawn = result._chart(along, q, _as_label(by))
    return {name: value for name, value in vars(drawn).items() if name != "panels"}


@dataclass(frozen=True)
class _Part:
    """The data's rows that are in one group and one cell."""

    rows: Ints
    X: pd.DataFrame
    # The group's label, or None if there are no groups.
    group: Any
    # The covariates that are constant here and that the plot shows, so that no caption need name them.
    shown: list[Any]
    # The columns by which R knows it: panel, group and cell.
    keys: dict[str, Any]


def _parts(result: Any, by: Any, cells: Any, shown: Any) -> Iterator[_Part]:
    groups = groups_in(result)
    X = covariates(result)
    cells = np.ones(len(X), int) if cells is None else np.broadcast_to(cells, len(X))
    group_codes = result._own_groups if groups else np.zeros(len(X), int)
    shown = [name for name in (*shown, *(groups.columns if groups else ())) if name in X.columns]
    for code, title in _panel_titles(groups, by).items():
        in_group = group_codes == code
        for cell in np.unique(cells[in_group & (cells > 0)]).tolist():
            rows = np.flatnonzero(in_group & (cells == cell))
            yield _Part(
                rows=rows,
                X=X.iloc[rows],
                group=groups.labels[code] if groups else None,
                shown=[name for name in shown if X[name].iloc[rows].nunique() == 1],
                keys={"panel": title, "group": code + 1, "cell": cell},
            )


def _for_r(result: Any, pieces: list[pd.DataFrame], names: Any, captions: list[str]) -> dict[str, Any]:
    groups = groups_in(result)
    return {
        "pieces": pd.concat(pieces, ignore_index=True),
        "names": pd.Series(names),
        "held": captions[0] if len(set(captions)) == 1 else "each group's typical values",
        "group_columns": group_frame(groups) if groups else None,
    }


def _as_label(by: Any) -> Any:
    """The group of several columns comes as a vector or a list."""
    return tuple(by) if isinstance(by, list | np.ndarray) else by


def _panel_titles(groups: Groups | None, by: Any) -> dict[int, str]:
    """The title of each group to draw, by its code."""
    if groups is None:
        if by is not None:
            raise ValueError("by is for a result that was itself made with by=")
        return {0: ""}
    labels = groups.labels.tolist()
    titles = [f"{groups.name} = {title}" for title in group_titles(groups)]
    if by is None:
        check_panels(groups.labels, "by")
        return dict(enumerate(titles))
    label = _as_label(by)
    if label not in labels:
        raise ValueError(f"by must be one of the groups {some_names(labels)}, not {label!r}")
    return {labels.index(label): titles[labels.index(label)]}


def _numbered_pieces(result: Any, group: Any, grid: pd.DataFrame) -> pd.DataFrame:
    """What `predict` gives, as a regression set gives it: with each piece's `row`, and numbers for ends."""
    pieces = result.predict(grid) if group is None else result.predict(grid, by=group)
    if "row" not in pieces:
        pieces = pieces.assign(row=np.arange(len(pieces)) % len(grid))
    return pieces.assign(lower=_as_numbers(pieces["lower"]), upper=_as_numbers(pieces["upper"]))


def _as_numbers(values: pd.Series) -> Floats:
    """An ordered factor's levels count from 1, as on a ggplot's discrete axis."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy() + 1.0
    return values.to_numpy()


def _joined(slices: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """The rings of the union of each level's rectangles."""
    # An infinite end is held beyond all others while the rectangles are joined.
    ends = np.append(slices[["lower", "upper"]], points.iloc[:, 1])
    far = 2 * np.abs(ends[np.isfinite(ends)]).max() + 1
    rings = []
    for alpha, own in slices.dropna().groupby("alpha"):
        boxes = shapely.box(own["left"], own["lower"].clip(-far), own["right"], own["upper"].clip(upper=far))
        outline = vertices_of(shapely.get_parts(shapely.union_all(boxes)))
        outline["y"] = outline["y"].replace({far: np.inf, -far: -np.inf})
        rings.append(outline.assign(level=percent(1 - alpha)))
    return pd.concat(rings, ignore_index=True)
