"""A whole labelled table, which may be sorted, as the state of a stream."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.keys import Cells, cells_of
from confsets.conformal.split import half_pilot, shuffle, split_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.snapshots import private_copy
from confsets.labels.call import Call, check_rows, read_call
from confsets.labels.novelty import Extent
from confsets.labels.plan import with_next_epochs, with_pilot_epochs
from confsets.labels.probabilities import ProbabilityColumns, measurements
from confsets.labels.ranks import pilot_scores
from confsets.labels.settings import Options, checked_options, with_defaults
from confsets.labels.state import StreamState
from confsets.labels.weighting import Weighting


def read_labelled_table(X: Any, y: Any, classes: Any, rng: Any, **options: Any) -> Call:
    """Unlike a stream's first call, it must have rows and their labels."""
    if y is None:
        raise ValueError("y is None, but the labels of X are needed")
    if isinstance(y, str):
        raise ValueError(f"y must be the labels themselves, as in data[{y!r}], and X must lack that column")
    table = read_call(X, y, state=None, classes=classes, rng=rng, **options)
    if not len(table.X):
        raise ValueError(f"X has no {'complete rows' if table.gaps.count else 'rows'}")
    return table


def learn_table(table: Call, subject_column: Any) -> StreamState:
    """The state after the table's rows. A stream's first rows are its pilot, so they are shuffled."""
    assert table.sample is not None and table.y is not None
    design = table.sample.design
    state = table.state.changed(options=with_defaults(table.state.options, table.state.classes))
    options = checked_options(state.options)
    state = state.with_tau_seed(options.smooth)

    cells = cells_of_table(table)
    order = shuffle(cells, state.seed)
    extent = Extent.of(measurements(state.encoding, table.X)[order], table.y[order])
    if design.weights is None:
        return with_next_epochs(_with_table_rows(state, options, table, order, extent), options)

    # Rows that do not count equally need split conformal prediction: one fit, to the pilot alone.
    if options.scale == "all":
        raise ValueError("with subjects= or weights= only pilot rows may shape the score; drop scale='all'")
    pilot = split_rows(design, cells, _pilot_units(state, options, design.n_units), state.seed).pilot
    ranked = order[~np.isin(order, pilot)]
    state = _with_table_rows(state, options, table, np.concatenate([pilot, ranked]), extent)
    state = with_pilot_epochs(state, options, len(pilot))
    weighting = Weighting.of(
        pilot_scores(state, options, len(pilot), table.X[ranked]),
        table.y[ranked],
        options.label_groups,
        design.weights[ranked],
        function=private_copy(design.density_ratio),
        column=subject_column,
        pilot=len(pilot),
    )
    return state.changed(weighting=weighting)


def cells_of_table(table: Call) -> Cells:
    """What tells its rows apart. A model's probabilities stand in for rows that are images or sparse."""
    assert table.sample is not None
    frame = table.sample.frame
    return cells_of(frame if frame.columns.size else table.X, pd.Categorical(table.y))


def _pilot_units(state: StreamState, options: Options, units: int) -> int:
    """A trained model needs no pilot. Any other score gets at least a quarter, or it would be of no use."""
    if isinstance(state.encoding, ProbabilityColumns):
        return 0
    return half_pilot(units, spare=max(units - sum(options.needed), units // 4))


def _with_table_rows(
    state: StreamState, options: Options, table: Call, order: Ints, extent: Extent
) -> StreamState:
    """The empty state with the table's rows, in this order."""
    assert table.y is not None
    rows: Floats = table.X[order]
    if isinstance(state.encoding, ProbabilityColumns):
        # They served only to tell novel rows, which the extent now does, and may be names or secrets.
        measurements(state.encoding, rows)[:] = np.nan
    state = state.changed(table_rows=len(order), extent=extent).extended(rows, table.y[order])
    check_rows(state, options, table)
    return state


def state_without_rows(state: StreamState) -> StreamState:
    """A classifier around a trained model, with its ranked rows' sorted scores in place of the rows."""
    if not isinstance(state.encoding, ProbabilityColumns):
        raise ValueError(
            "this classifier scores a new row by comparing it with the rows of the data, so it cannot do "
            "without them; train a model on other rows, and pass it to classify as fitted="
        )
    if not state.began_as_table or state.n > state.table_rows:
        raise ValueError(
            "a stream, like a classifier saved by an earlier version, tells novel rows by comparing them "
            "with its own, so it cannot do without them; give the rows to classify"
        )
    options = checked_options(state.options)
    weighting = state.weighting
    if weighting is None:
        weighting = Weighting.of(pilot_scores(state, options, 0, state.X), state.y, options.label_groups)
    return replace(state, X=state.X[:0].copy(), y=state.y[:0].copy(), weighting=weighting)
