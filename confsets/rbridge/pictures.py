"""The frames behind R's plots, from the code that Python's plots use. R only draws them."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.wording import percent
from confsets.diagnostics.coverage import read_check
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.plots.scene import PAIRS_CAPTION, Scene, pair_windows
from confsets.plots.timeline import Timeline
from confsets.rbridge.rows import group_frame, group_titles
from confsets.series.control import read_chart
from confsets.sets.curves import CurveSet
from confsets.sets.grouped import GroupedSet
from confsets.sets.point_set import PredictionSet


def region(region: Any, new: Any, by: Any = None, columns: Any = None) -> dict[str, Any]:
    """`pieces` has the widest set first: its intervals, or the vertices of its rings."""
    if isinstance(region, CurveSet):
        return _curves(region, new)
    if isinstance(region, PredictionSet):
        return _columns(region, new, columns)
    if (d := len(region._space.columns)) > 2:
        raise GeometryError(f"a plot needs one or two columns, not {d}; use summary and predict, or fit two")
    if not isinstance(region, GroupedSet):
        scene = Scene(region, new)
        return _drawn(scene, scene.window(0.05))
    scenes = region._scenes(new, by).values()
    corners = np.vstack([scene.window(0.05) for scene in scenes])
    each = [_drawn(scene, np.array([corners.min(axis=0), corners.max(axis=0)])) for scene in scenes]
    drawn: dict[str, Any] = each[0] | {
        "by": str(region._groups.name),
        "groups": group_titles(region._groups),
        "group_columns": group_frame(region._groups),
    }
    for name in {"pieces", "rows", "new", "profile"} & drawn.keys():
        frames = [own[name].assign(group=at + 1) for at, own in enumerate(each)]
        drawn[name] = pd.concat(frames, ignore_index=True)
    drawn["pieces"]["set"] = _widest_first(drawn["pieces"]["set"])
    return drawn


def _columns(region: PredictionSet, new: Any, columns: Any) -> dict[str, Any]:
    """One scene, or a panel for each pair, whose frames then name the columns `across` and `up`."""
    if columns is not None and not region._space.named:
        columns = [at - 1 if isinstance(at, int | float) else at for at in np.ravel(columns).tolist()]
    scenes = region._scenes_of(columns, new)
    if len(scenes) == 1:
        (scene,) = scenes.values()
        return _drawn(scene, scene.window(0.05))
    limits = pair_windows(scenes)
    each = [_drawn(scene, limits[:, pair]) for pair, scene in scenes.items()]
    names = list(dict.fromkeys(name for own in each for name in own["names"]))
    drawn: dict[str, Any] = {"pairs": PAIRS_CAPTION, "names": names}
    for name in ("pieces", "rows", "new", "window"):
        frames = [own[name].assign(across=own["names"][0], up=own["names"][1]) for own in each]
        for frame, own in zip(frames if name in ("rows", "new") else [], each, strict=False):
            frame[["x", "y"]] = frame[["x", "y"]].clip(*own["window"].to_numpy(), axis=1)
        drawn[name] = pd.concat(frames, ignore_index=True)
    drawn["pieces"]["set"] = _widest_first(drawn["pieces"]["set"])
    return drawn


def _widest_first(sets: pd.Series) -> pd.Categorical:
    return pd.Categorical(sets, sorted(set(sets), key=lambda label: -float(label.split("%")[0])))


def _drawn(scene: Scene, box: Any) -> dict[str, Any]:
    d = box.shape[1]
    axes = ["x", "y"][:d]
    labels = [_label(scene, level, shape) for level, shape in zip(scene.levels, scene.shapes, strict=True)]
    pieces = [
        pd.DataFrame(piece, columns=["lower", "upper"]) if d == 1 else vertices_of(piece)
        for piece in scene.pieces(box)
    ]
    which = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    drawn = {
        "pieces": pd.concat(pieces, ignore_index=True).assign(set=pd.Categorical.from_codes(which, labels)),
        "window": pd.DataFrame(box, columns=axes),
        "names": scene.names,
        "rows": pd.DataFrame(scene.rows, columns=axes),
        "new": pd.DataFrame(scene.new, columns=axes).assign(inside=scene.inside),
    }
    if d == 1:
        height, x, y = scene.curve(box)
        drawn |= {"height": height, "profile": pd.DataFrame({"x": x, "y": y})}
    return drawn


def _curves(region: Any, new: Any) -> dict[str, Any]:
    """Some typical curves, the most outlying, and the new ones, in the order in which they are drawn."""
    groups = {kind: group.drawn for kind, group in region._curves(new).groups().items()}
    shown, d = np.vstack(list(groups.values())), len(region._space.columns)
    kinds = np.repeat(np.arange(len(groups)), [d * len(group) for group in groups.values()])
    columns = {"curve": np.arange(len(shown)).repeat(d), "x": np.tile(np.arange(d) + 1, len(shown))}
    curves = pd.DataFrame(columns).assign(
        y=shown.ravel(), kind=pd.Categorical.from_codes(kinds, list(groups))
    )
    return {"curves": curves, "label": f"{percent(1 - min(region.levels))} set"}


def _label(scene: Scene, level: Any, shape: Shape) -> str:
    return f"{percent(1 - level)} {scene.noun}{scene.remark(shape)}"


def vertices_of(polygons: Any) -> pd.DataFrame:
    vertices, ring = shapely.get_coordinates(shapely.get_rings(polygons), return_index=True)
    return pd.DataFrame({"ring": ring, "x": vertices[:, 0], "y": vertices[:, 1]})


def panels(result: Any, rows: Any = None, by: Any = None) -> dict[str, Any]:
    """A regression set at some rows, or one row's set."""
    regions, titles, names = result._panels(rows, by) if hasattr(result, "at") else result._panels()
    regions = regions.dropna().reset_index(drop=True)
    return {
        "regions": regions.assign(row=regions["row"] + 1),
        "titles": pd.Series(titles),
        "names": pd.Series(names),
    }


def intervals(result: Any, y_new: Any, X_new: Any, by: Any) -> pd.DataFrame:
    frames = []
    for title, (frame, y) in result._pictures(y_new, X_new, by).items():
        frame = frame[["alpha", "fit", "lower", "upper"]].assign(panel=title)
        frames.append(frame if y is None else frame.assign(y=np.tile(y, len(result.levels))))
    return pd.concat(frames, ignore_index=True)


def coverage(check: Any) -> dict[str, Any]:
    return dict(zip(("check", "name"), read_check(check), strict=True))


def polygons(region: Any) -> list[bytes]:
    """The set of each row of `summary`, as well-known binary."""
    sets = region._sets if isinstance(region, GroupedSet) else [region]
    return [own.geometry(float(level)).wkb for own in sets for level in region.levels]


def scores(result: Any, alpha: Any, step: Any, label: Any) -> dict[str, Any]:
    return result._score_plane(alpha, step, label)


def series(result: Any) -> dict[str, Any]:
    return _timeline(result._timeline())


def control(
    pvalues: Any, readings: Any = None, alpha: Any = None, nan_policy: str = "raise"
) -> dict[str, Any]:
    return _timeline(read_chart(pvalues, readings, alpha, nan_policy))


def _timeline(scene: Timeline) -> dict[str, Any]:
    x, y = scene.x, scene.y.clip(*scene.view)
    marks = [
        pd.DataFrame({"x": x[kind.rows], "y": y[kind.rows], "label": kind.label, "shape": kind.shape})
        for kind in scene.marks
    ]
    bands = [
        pd.DataFrame({"x": x, "piece": at, "label": band.label}).assign(
            lower=band.lower.clip(*scene.view), upper=band.upper.clip(*scene.view)
        )
        for at, band in enumerate(scene.bands)
    ]
    return {
        "values": pd.DataFrame({"x": x, "y": y}),
        "marks": pd.concat(marks, ignore_index=True) if marks else None,
        "bands": pd.concat(bands, ignore_index=True).dropna() if bands else None,
        "limits": pd.DataFrame({"y": scene.limits.values(), "label": scene.limits.keys()}),
        "events": pd.DataFrame({"x": x[list(scene.events.values())], "label": scene.events.keys()}),
        "view": np.array(scene.view),
        **{name: getattr(scene, name) for name in ("x_label", "y_label", "title", "log", "line")},
    }


def running(result: Any, alpha: Any) -> pd.DataFrame:
    return result._curves(alpha)
