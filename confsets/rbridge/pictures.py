"""The frames behind R's plots, from the code that Python's plots use. R only draws them."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.inputs import as_frame, read_new, read_table
from confsets.core.options import pick_level, read_level
from confsets.core.rank import cutoff_rank
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.plots.view import window
from confsets.regression.section import section
from confsets.sets import picture
from confsets.stream.ranks import is_contested


def region(region: Any, new: Any) -> dict[str, Any]:
    """`pieces` has the widest set first: its intervals, or the vertices of its rings."""
    if getattr(region, "_is_curves", False):
        return _curves(region, new)
    space, truth = region._space, region._true_density
    d = len(space.columns)
    if d > 2:
        raise GeometryError(f"a plot needs one or two columns, not {d}; use summary and predict, or fit two")
    levels = sorted(region.levels)
    shapes = [region._shape(level) for level in levels]
    asked = np.empty((0, d)) if new is None else read_new(new, space).values
    edges = np.vstack([picture._edges(shape) for shape in shapes])
    box = window(space.values, asked if truth else np.vstack([space.values, asked]), edges, 0.05)
    labels = [_label(region, level, shape) for level, shape in zip(levels, shapes, strict=True)]
    pieces = [
        pd.DataFrame(shape.intervals, columns=["lower", "upper"])
        if d == 1
        else _vertices(picture._polygons(region, level, box, slice(None)))
        for level, shape in zip(levels, shapes, strict=True)
    ]
    which = np.repeat(np.arange(len(levels)), [len(piece) for piece in pieces])
    axes = ["x", "y"][:d]
    drawn = {
        "pieces": pd.concat(pieces, ignore_index=True).assign(set=pd.Categorical.from_codes(which, labels)),
        "window": pd.DataFrame(box, columns=axes),
        "names": [str(name) for name in space.columns] if space.named else None,
        "rows": pd.DataFrame(space.values[: 0 if truth else None], columns=axes),
        "new": pd.DataFrame(asked, columns=axes).assign(inside=region._members(asked, levels[0])),
    }
    if d == 1:
        height, x, y = picture._curve(region, box, edges)
        drawn |= {"height": height, "profile": pd.DataFrame({"x": x, "y": y})}
    return drawn


def _curves(region: Any, new: Any) -> dict[str, Any]:
    """Some typical curves, the most outlying, and the new ones, in the order in which they are drawn."""
    rows, level = region._space.values, min(region.levels)
    asked = rows[:0] if new is None else read_new(new, region._space).values
    typical, inside = region._typical(level), region._members(asked, level)
    order = region._own_counts.argsort(kind="stable")
    groups = {
        "Typical": np.random.default_rng(0).permutation(rows[typical])[:200],
        "Outlying": rows[order[~typical[order]]][:30],
        "New, in the set": asked[inside][:50],
        "New, outside": asked[~inside][:50],
    }
    shown, d = np.vstack(list(groups.values())), rows.shape[1]
    kinds = np.repeat(np.arange(len(groups)), [d * len(group) for group in groups.values()])
    columns = {"curve": np.arange(len(shown)).repeat(d), "x": np.tile(np.arange(d) + 1, len(shown))}
    curves = pd.DataFrame(columns).assign(
        y=shown.ravel(), kind=pd.Categorical.from_codes(kinds, list(groups))
    )
    return {"curves": curves, "label": f"{float(100 - 100 * level):.9g}% set"}


def _label(region: Any, level: Any, shape: Shape) -> str:
    noun = "oracle" if region._true_density else "set"
    notes = " (no guarantee)" * (not getattr(region, "_valid", True)) + " (unbounded)" * bool(shape.unbounded)
    return f"{float(100 - 100 * level):.9g}% {noun}{notes}"


def _vertices(polygons: Any) -> pd.DataFrame:
    vertices, ring = shapely.get_coordinates(shapely.get_rings(np.array(polygons, object)), return_index=True)
    return pd.DataFrame({"ring": ring, "x": vertices[:, 0], "y": vertices[:, 1]})


def band(band: Any, along: Any) -> dict[str, Any]:
    return dict(zip(("pieces", "points", "held"), section(band._plan, along, band._frame), strict=True))


def scores(result: Any, alpha: Any, step: Any, label: Any) -> dict[str, Any]:
    """One step's score vectors, and the largest score that each rule accepts."""
    at, code = result._trial(step, label)
    level = result.state.options["alpha"][result.levels.index(pick_level(result.levels, alpha))][code]
    vectors = result.vectors(step, label)
    pairs, rank = vectors[["score", "conjugate"]].to_numpy(), cutoff_rank(level, len(vectors) - 1)
    cuts = np.sort([np.where(is_contested(pairs), pairs[:, 0], -np.inf), pairs[:, 0]])[:, -1 - rank]
    title = f"Row t = {result.times[at]} tried as {result.state.classes[code]}, alpha = {float(level):g}"
    return {"vectors": vectors, "cuts": cuts, "title": title}


def drift_alpha(result: Any) -> float:
    return float(result.state.options["alpha"])


def control(pvalues: Any, alpha: float = 0.1) -> pd.DataFrame:
    level, frame = float(read_level(alpha)), as_frame(pvalues, "pvalues")
    values = read_table(frame[["p_value"]] if "p_value" in frame else frame, "pvalues").values
    if values.shape[1] != 1 or not ((values >= 0) & (values <= 1)).all():
        raise ValueError("pvalues must be numbers between 0 and 1, or a data frame with a 'p_value' column")
    p = values[:, 0]
    anomaly = frame["anomaly"].to_numpy(bool) if "anomaly" in frame else False
    return pd.DataFrame({"row": np.arange(len(p)), "p_value": p, "signal": p <= level, "anomaly": anomaly})


def running(result: Any, alpha: Any) -> pd.DataFrame:
    frame = result.running.reset_index(drop=True)
    if frame.empty:
        raise ValueError("this result has no rows to plot")
    return frame if alpha is None else frame[frame["alpha"] == float(pick_level(result.levels, alpha))]
