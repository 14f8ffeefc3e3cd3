"""A band, a regression set or intervals along one covariate, as outlines for R to draw."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.conformal.groups import Groups
from confsets.core.arrays import Ints
from confsets.core.frames import has_names
from confsets.core.wording import percent, some_names
from confsets.rbridge.pictures import vertices_of
from confsets.rbridge.rows import covariates, group_frame, group_titles, groups_in, responses_of
from confsets.regression.section import check_panels, section


def responses(result: Any) -> int:
    return len(responses_of(result).columns)


def outlines(result: Any, along: Any, by: Any = None, cells: Any = None, shown: Any = ()) -> dict[str, Any]:
    """The outlines at each level, and the data's rows near them, for each group within each cell.

    `cells` divides the data's rows as a plot's facets do; they count from 1, and 0 is for no cell.
    `shown` names the covariates that the facets show, and `by` is the one group to draw.
    """
    groups = groups_in(result)
    n = len(covariates(result))
    cells = np.ones(n, int) if cells is None else np.broadcast_to(cells, n)
    group_codes = result._own_groups if groups else np.zeros(n, int)
    shown = [*shown, *(groups.columns if groups else ())]

    pieces, points, captions = [], [], set()
    for group, title in _panel_titles(groups, by).items():
        in_group = group_codes == group
        for cell in np.unique(cells[in_group & (cells > 0)]).tolist():
            rows = np.flatnonzero(in_group & (cells == cell))
            label = groups.labels[group] if groups else None
            slices, near, held = _section_of_rows(result, rows, along, shown, label)
            pieces.append(_joined(slices, near).assign(panel=title, group=group + 1, cell=cell))
            points.append(near.set_axis(["x", "y"], axis=1).assign(panel=title))
            captions.add(held)
    drawn = pd.concat(pieces, ignore_index=True)
    drawn["level"] = pd.Categorical(drawn["level"], drawn["level"].unique(), ordered=True)
    return {
        "pieces": drawn,
        "points": pd.concat(points, ignore_index=True),
        "names": pd.Series(near.columns),
        "held": captions.pop() if len(captions) == 1 else "each group's typical values",
        "group_columns": group_frame(groups) if groups else None,
    }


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
    label = tuple(by) if isinstance(by, list | np.ndarray) else by
    if label not in labels:
        raise ValueError(f"by must be one of the groups {some_names(labels)}, not {label!r}")
    return {labels.index(label): titles[labels.index(label)]}


def _section_of_rows(
    result: Any, rows: Ints, along: Any, shown: list[Any], group: Any
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """What `section` gives for these rows. Its caption leaves out the columns that are `shown`."""
    X = covariates(result).iloc[rows]
    if has_names(X) and type(along) is int and 1 <= along <= X.shape[1]:
        along = X.columns[along - 1]
    fixed = [name for name in X.columns if name in shown and name != along and X[name].nunique() == 1]

    def predict(grid: pd.DataFrame) -> pd.DataFrame:
        constants = X[fixed].iloc[np.zeros(len(grid), int)].set_axis(grid.index)
        new = pd.concat([grid, constants], axis=1)[X.columns] if fixed else grid
        answers = result.predict(new) if group is None else result.predict(new, by=group)
        # Intervals have one row for each new row and level.
        return answers if "row" in answers else answers.assign(row=np.arange(len(answers)) % len(grid))

    y = responses_of(result)
    return section(X.drop(columns=fixed), replace(y, values=y.values[rows]), along, predict)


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
