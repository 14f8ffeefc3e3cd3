"""How a set's components nest across levels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Floats
from confsets.geometry.shape import Shape


class Level(NamedTuple):
    alpha: float
    shape: Shape
    rows: Floats  # those of the data that are in the set
    seeds: Floats  # other members, for components that hold no row


def cluster_tree(levels: Iterable[Level]) -> pd.DataFrame:
    """`levels` runs from the widest set inwards."""
    frames: list[pd.DataFrame] = []
    wider = None
    for alpha, shape, rows, seeds in levels:
        members = np.vstack([rows, seeds, _inner_points(shape, rows.shape[1])])
        labels = shape.label(members)
        parent = np.full(shape.components, -1)
        if wider is not None and shape.components:
            # By majority, since a member on a boundary can be given to a neighbouring component.
            votes = pd.DataFrame({"child": labels, "parent": wider.label(members)}).value_counts()
            winners = votes.reset_index().drop_duplicates("child")
            parent[winners["child"]] = winners["parent"]
        size = np.bincount(labels[: len(rows)], minlength=shape.components)[: shape.components]
        component = np.arange(shape.components)
        frames.append(pd.DataFrame({"alpha": alpha, "component": component, "parent": parent, "size": size}))
        wider = shape
    return pd.concat(frames, ignore_index=True)


def _inner_points(shape: Shape, d: int) -> Floats:
    if shape.intervals is not None:
        return np.nan_to_num(shape.intervals[:, :1])
    inner = shapely.point_on_surface(np.array(shape.polygons, dtype=object))
    return shapely.get_coordinates(inner).reshape(-1, d)
