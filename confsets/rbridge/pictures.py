"""The frames behind R's plots, from the code that Python's plots use. R only draws them."""

from collections.abc import Mapping
from dataclasses import replace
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

# The margin around a set and its points, as a share of their range: ggplot2's own.
_PADDING = 0.05


def region(
    region: Any, new: Any, by: Any = None, columns: Any = None, has_longitudes: bool = False
) -> dict[str, Any]:
    """The frames of `_drawn`; or for several columns those of `_pairs`, and for curves of `_curves`."""
    if has_longitudes:
        region = _away_from_seam(region)
    if isinstance(region, CurveSet):
        return _curves(region, new)
    if isinstance(region, PredictionSet):
        scenes = region._scenes_of(_from_zero(columns, region), new)
        if len(scenes) > 1:
            return _pairs(scenes)
        (scene,) = scenes.values()
        return _drawn(scene, scene.window(_PADDING))
    if (d := len(region._space.columns)) > 2:
        raise GeometryError(f"a plot needs one or two columns, not {d}; use summary and predict, or fit two")
    if isinstance(region, GroupedSet):
        return _groups(region, new, by)
    scene = Scene(region, new)
    return _drawn(scene, scene.window(_PADDING))


def _away_from_seam(region: Any) -> Any:
    """The same set, shown from 0 to 360 degrees or from -180 to 180: whichever makes the narrower map."""
    sets: Any = region._sets if isinstance(region, GroupedSet) else (region,)
    longitudes = np.concatenate([one._landmarks[:, 0] for one in sets])
    # Rounded, so that a tie goes to the usual range.
    west = min((-180, 0), key=lambda west: np.ptp((longitudes - west) % 360).round())
    ranges = sets[0]._support.ranges.copy()
    ranges[:, 0] = [west, west + 360]
    if np.array_equal(ranges, sets[0]._support.ranges, equal_nan=True):
        return region
    shown = tuple(replace(one, _support=one._support.shown_in(ranges)) for one in sets)
    return replace(region, _sets=shown) if isinstance(region, GroupedSet) else shown[0]


def _from_zero(columns: Any, region: PredictionSet) -> Any:
    """Columns without names are chosen by number, which R counts from 1."""
    if columns is None or region._space.named:
        return columns
    return [at - 1 if isinstance(at, int | float) else at for at in np.ravel(columns).tolist()]


def _groups(region: GroupedSet, new: Any, by: Any) -> dict[str, Any]:
    """Every group's scene, in one window."""
    scenes = region._scenes(new, by).values()
    for scene in scenes:
        scene.new = region._sets[0]._support.shown(scene.new)
    corners = np.vstack([scene.window(_PADDING) for scene in scenes])
    window = np.array([corners.min(axis=0), corners.max(axis=0)])
    pictures = [_drawn(scene, window) for scene in scenes]
    drawn: dict[str, Any] = pictures[0] | {
        "by": str(region._groups.name),
        "groups": group_titles(region._groups),
        "group_columns": group_frame(region._groups),
    }
    for name in {"pieces", "rows", "new", "profile"} & drawn.keys():
        frames = [picture[name].assign(group=group) for group, picture in enumerate(pictures, 1)]
        drawn[name] = pd.concat(frames, ignore_index=True)
    drawn["pieces"]["set"] = _widest_first(drawn["pieces"]["set"])
    return drawn


def _pairs(scenes: Mapping[tuple[int, int], Scene]) -> dict[str, Any]:
    """A panel for each pair of columns, which the frames name as `across` and `up`."""
    limits = pair_windows(scenes)
    pictures = [_drawn(scene, limits[:, pair]) for pair, scene in scenes.items()]
    for picture in pictures:
        lowest, highest = picture["window"].to_numpy()
        for points in (picture["rows"], picture["new"]):
            points[["x", "y"]] = points[["x", "y"]].clip(lowest, highest, axis=1)
    names = dict.fromkeys(name for picture in pictures for name in picture["names"])
    drawn: dict[str, Any] = {"pairs": PAIRS_CAPTION, "names": list(names)}
    for name in ("pieces", "rows", "new", "window"):
        frames = [
            picture[name].assign(across=picture["names"][0], up=picture["names"][1]) for picture in pictures
        ]
        drawn[name] = pd.concat(frames, ignore_index=True)
    drawn["pieces"]["set"] = _widest_first(drawn["pieces"]["set"])
    return drawn


def _widest_first(sets: pd.Series) -> pd.Categorical:
    return pd.Categorical(sets, sorted(set(sets), key=lambda label: -float(label.split("%")[0])))


def _drawn(scene: Scene, box: Any) -> dict[str, Any]:
    """A scene within a `window`. `pieces` has the widest set first: its intervals, or its rings' vertices.

    On the line there is a `profile` too, which is the density or the p-value.
    """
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
    of_kind = {kind: group.drawn for kind, group in region._curves(new).groups().items()}
    shown = np.vstack(list(of_kind.values()))
    n_curves, n_columns = shown.shape
    kind_of_curve = np.repeat(np.arange(len(of_kind)), [len(curves) for curves in of_kind.values()])
    curves = pd.DataFrame(
        {
            "curve": np.arange(n_curves).repeat(n_columns),
            "x": np.tile(np.arange(n_columns) + 1, n_curves),
            "y": shown.ravel(),
            "kind": pd.Categorical.from_codes(kind_of_curve.repeat(n_columns), list(of_kind)),
        }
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
    """The intervals of new rows, with a `panel` for each group, and any responses as `y`."""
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
    x = scene.x
    y = scene.y.clip(*scene.view)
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
