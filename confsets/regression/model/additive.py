"""Smooth curves, one for each column, for a response's centre or for the log of its scale.

A column's curve is a line plus a smoothing spline in u, its smoothed rank between 0 and 1. The spline is
b u + sum_k a_k sin(k pi u) / k^2, for which the sum of the a_k^2 is a multiple of the integral of the squared
second derivative. So a ridge penalty smooths it, and the curve has most detail where there are most rows.
With one numeric column, each category also gets a curve of its own, which is drawn towards the shared one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from confsets.conformal.scales import middle_of, spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.regression.model.columns import is_numeric
from confsets.regression.model.folds import folds_of
from confsets.regression.model.relevance import most_relevant
from confsets.regression.model.ridge import Ridge, held_out_fits, robust_ridge

# Time is rows x terms^2. These keep a fit under about a tenth of a second; trees see to what is left.
# The most relevant columns get a term, and the most relevant numeric ones among them a curve.
MOST_COLUMNS = 100
_MOST_CURVES = 12
_MOST_TERMS = 120
_MOST_CELLS = 1_000_000
# The most sines in one curve, and in a category's departure from it.
_MOST_SINES = 30
_CATEGORY_SINES = 8
# A curve is stored at this many values of u, and is straight between them.
_NODES = 257
# The smoothed rank is a mean of arctangents at this many quantiles, each as wide as this share of the rows.
_QUANTILES = 12
_WINDOW = 0.4
# In spreads: the least such width, where many rows are tied.
_NARROWEST = 0.2
# Beyond the pilot's range, a curve goes on along its chord over this share of u.
_CHORD = 0.25
# Folds cost next to nothing here, and with more the held-out fits are more like the final one.
_FOLDS = 10
# Each of these costs a whole fit.
_CHOOSING_FOLDS = 3
# In spreads: further cells are all alike, and their squares stay finite.
_FURTHEST = 1e8


@saved("axis")
@dataclass(frozen=True, eq=False)
class Axis:
    """A column's standard units, and in them the values at which its curves are stored."""

    column: int
    centre: float
    spread: float
    nodes: Floats

    def place(self, X: Floats) -> tuple[Ints, Floats]:
        """For each row, the node before its cell, and the share of the way from there to the next."""
        standard = _standard(X[:, self.column], self.centre, self.spread)
        before = np.empty(len(X), np.int64)
        _bisect(self.nodes, standard, before)
        return before, (standard - self.nodes[before]) / np.diff(self.nodes)[before]


@kernel()
def _bisect(nodes: Floats, values: Floats, before: Ints) -> None:
    """Fill in `nodes[1:-1].searchsorted(values)`, which takes several times as long for its branches."""
    for i in range(len(values)):
        first = 0
        gaps = len(nodes) - 1
        while gaps > 1:
            half = gaps // 2
            first += half * (nodes[first + half] < values[i])
            gaps -= half
        before[i] = first


@saved("additive")
@dataclass(frozen=True, eq=False)
class Additive:
    """level + unit x the sum of the curves."""

    level: float
    unit: float
    axes: tuple[Axis, ...]
    # For each curve: its axis, the two-valued axis that switches it on (or -1), and its values at the nodes.
    along: Ints
    switches: Ints
    values: tuple[Floats, ...]

    def predict(self, X: Floats) -> Floats:
        sums = map_blocks(lambda a, b: self._sums(X[a:b]), len(X), 50 * len(self.values))
        with np.errstate(over="ignore"):
            return (self.level + self.unit * np.concatenate(sums)).clip(-1e308, 1e308)

    def _sums(self, X: Floats) -> Floats:
        places = [axis.place(X) for axis in self.axes]
        sums = np.zeros(len(X))
        for axis, switch, values in zip(self.along, self.switches, self.values, strict=True):
            before, share = places[axis]
            curve = values[before] + share * np.diff(values)[before]
            sums += curve if switch < 0 else curve * places[switch][1].clip(0, 1)
        return sums


def fit_additive(X: Floats, y: Floats, units: Ints) -> tuple[Additive, Floats]:
    """From pilot rows in random order: curves for the centre, and each row's fit by other rows.

    Rows are weighted by a first estimate of their precision, as in a location-scale model.
    """
    terms = _Terms(X, y, units)
    level = float(middle_of(y))
    unit = float(spread_of(y)) or 1.0
    response = _standard(y[: len(terms.design)], level, unit)

    plain = robust_ridge(terms.design, response, terms.groups, rounds=3)
    sizes = np.abs(response - held_out_fits(terms.design, response, terms.groups, plain, terms.folds))
    log_scales = terms.design @ _first_log_scale(terms, sizes).weights
    trust = np.exp(-(log_scales - log_scales.mean()).clip(-5, 5))

    design = terms.design * trust[:, None]
    weighted = robust_ridge(design, response * trust, terms.groups, rounds=2, start=plain)
    fits = held_out_fits(design, response * trust, terms.groups, weighted, terms.folds) / trust
    return terms.model(weighted.weights, fits, level, unit)


def fit_additive_scale(X: Floats, sizes: Floats, units: Ints) -> tuple[Additive, Floats]:
    """As `fit_additive`, for the log of the mean of `sizes`, which are absolute residuals.

    Sizes are mostly noise, so columns that were chosen on all the rows seem to fit even held-out ones.
    Where there is such a choice, each fold's fits therefore come from a choice made without it.
    """
    model, fits = _fit_scale(X, sizes, units)
    if is_numeric(X).sum() > _MOST_CURVES:
        for fold in folds_of(units, _CHOOSING_FOLDS):
            others = np.delete(np.arange(len(X)), fold)
            fits[fold] = _fit_scale(X[others], sizes[others], units[others])[0].predict(X[fold])
    return model, fits


def _fit_scale(X: Floats, sizes: Floats, units: Ints) -> tuple[Additive, Floats]:
    """Steps of Fisher scoring for a gamma regression: the response is fit + size / exp(fit) - 1."""
    terms = _Terms(X, sizes, units)
    sizes = sizes[: len(terms.design)]
    fit = _first_log_scale(terms, sizes)
    for _ in range(3):
        log_scales = (terms.design @ fit.weights).clip(-20, 20)
        ratios = sizes / np.exp(log_scales)
        ratios = ratios.clip(max=2 * np.quantile(ratios, 0.9)) + 1e-9
        response = log_scales + ratios / ratios.mean() - 1
        fit = robust_ridge(terms.design, response, terms.groups, rounds=1, start=fit, outlying=1e6)
    fits = held_out_fits(terms.design, response, terms.groups, fit, terms.folds)
    return terms.model(fit.weights, fits, level=0.0, unit=1.0)


def _first_log_scale(terms: "_Terms", sizes: Floats) -> Ridge:
    """Regress log(size + a fifth of a typical one), so that sizes near 0 do not rule the fit."""
    logs = np.log(sizes + 0.2 * max(np.quantile(sizes, 0.6), 1e-6))
    return robust_ridge(terms.design, logs - logs.mean(), terms.groups, rounds=2)


class _Block(NamedTuple):
    """The terms of one curve."""

    axis: int
    switch: int
    # (nodes, terms)
    basis: Floats
    # For each term, the name of the penalty that it shares.
    penalties: list[str]


class _Terms:
    """The design matrix of the pilot's first rows: a constant, and then each block's terms."""

    def __init__(self, X: Floats, y: Floats, units: Ints) -> None:
        self._X = X
        self._axes, self._blocks = _blocks_for(X, y)
        names = [name for block in self._blocks for name in block.penalties]
        self.groups = np.append(0, 1 + np.unique(names, return_inverse=True)[1])
        rows = X[: _MOST_CELLS // len(self.groups)]
        self.folds = folds_of(units[: len(rows)], _FOLDS)

        places = [axis.place(rows) for axis in self._axes]
        columns = [np.ones((len(rows), 1))]
        for block in self._blocks:
            before, share = places[block.axis]
            values = block.basis[before] + share[:, None] * np.diff(block.basis, axis=0)[before]
            columns.append(values if block.switch < 0 else values * places[block.switch][1][:, None])
        self.design = np.hstack(columns)

    def model(self, weights: Floats, fits: Floats, level: float, unit: float) -> tuple[Additive, Floats]:
        """The model of these weights, and from the first rows' held-out `fits`, those of every row."""
        ends = np.cumsum([1] + [len(block.penalties) for block in self._blocks])
        parts = np.split(weights, ends)[1:-1]
        values = [block.basis @ part for block, part in zip(self._blocks, parts, strict=True)]
        model = Additive(
            level=level + unit * float(weights[0]),
            unit=unit,
            axes=tuple(self._axes),
            along=np.array([block.axis for block in self._blocks], np.int64),
            switches=np.array([block.switch for block in self._blocks], np.int64),
            values=tuple(values),
        )
        with np.errstate(over="ignore"):
            held_out = (level + unit * fits).clip(-1e308, 1e308)
        return model, np.append(held_out, model.predict(self._X[len(fits) :]))


def _blocks_for(X: Floats, y: Floats) -> tuple[list[Axis], list[_Block]]:
    used = most_relevant(X, y, MOST_COLUMNS)
    used = used[(X.min(axis=0) < X.max(axis=0))[used]]
    numeric = used[is_numeric(X)[used]]
    curved = numeric[most_relevant(X[:, numeric], y, _MOST_CURVES)]

    axes: list[Axis] = []
    blocks = []
    for column in np.setdiff1d(used, curved).tolist():
        if column in numeric:
            axis = _straight_axis(X, column)
            blocks.append(_Block(len(axes), -1, axis.nodes[:, None], ["lines"]))
        else:
            axis = _two_valued_axis(X, column)
            blocks.append(_Block(len(axes), -1, np.array([[0.0], [1.0]]), ["categories"]))
        axes.append(axis)
    switches = range(len(axes))

    sines = min(_MOST_SINES, max(min(_MOST_TERMS, len(X) // 3) // max(len(curved), 1), 2))
    for column in curved.tolist():
        axis = _numeric_axis(X, column)
        basis = _basis(axis.nodes, sines)
        penalties = [f"line {column}"] + [f"curve {column}"] * (sines + 1)
        blocks.append(_Block(len(axes), -1, basis, penalties))
        axes.append(axis)

    if len(numeric) == 1 and switches:
        count = min(2 + min(sines, _CATEGORY_SINES), max(_MOST_TERMS // len(switches), 1))
        penalties = ["categories' lines"] + ["categories' curves"] * (count - 1)
        blocks += [_Block(len(axes) - 1, switch, basis[:, :count], penalties) for switch in switches]
    return axes, blocks


def _two_valued_axis(X: Floats, column: int) -> Axis:
    low = X[:, column].min() / 2
    high = X[:, column].max() / 2
    return Axis(column=column, centre=low + high, spread=high - low, nodes=np.array([-1.0, 1.0]))


def _straight_axis(X: Floats, column: int) -> Axis:
    cells = np.sort(X[:, column])
    middle = float(cells[len(cells) // 4] / 2 + cells[-1 - len(cells) // 4] / 2)
    return Axis(column=column, centre=middle, spread=float(spread_of(cells)), nodes=np.array([-1.0, 1.0]))


def _numeric_axis(X: Floats, column: int) -> Axis:
    """An axis whose nodes are evenly spaced in the smoothed rank, with one more beyond each end."""
    axis = _straight_axis(X, column)
    ordered = np.sort(_standard(X[:, column], axis.centre, axis.spread))

    def quantiles(shares: Floats) -> Floats:
        return np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered)

    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    centres = quantiles(shares)
    widths = np.maximum(quantiles(shares + _WINDOW / 2) - quantiles(shares - _WINDOW / 2), _NARROWEST) / 2
    fine = np.sinh(np.linspace(np.arcsinh(ordered[0]), np.arcsinh(ordered[-1]), 4 * _NODES))
    ranks = np.arctan((fine[:, None] - centres) / widths).mean(axis=1)
    nodes = np.interp(np.linspace(ranks[0], ranks[-1], _NODES), ranks, fine)
    nodes = np.concatenate([nodes[:1] - 1, nodes, nodes[-1:] + 1])
    return replace(axis, nodes=nodes)


def _basis(nodes: Floats, sines: int) -> Floats:
    """At each node: the line, u, and the sines. The outermost nodes are one spread along their chords."""
    inner = nodes[1:-1]
    u = np.linspace(0, 1, _NODES)
    k = np.arange(1, sines + 1)
    basis = np.column_stack([inner, u - 0.5, np.sin(np.pi * np.outer(u, k)) / k**2])
    basis[:, 2:] -= basis[:, 2:].mean(axis=0)
    step = int(_CHORD * _NODES)
    below = basis[0] - (basis[step] - basis[0]) / (inner[step] - inner[0])
    above = basis[-1] + (basis[-1] - basis[-1 - step]) / (inner[-1] - inner[-1 - step])
    return np.vstack([below, basis, above])


def _standard(values: Floats, centre: float, spread: float) -> Floats:
    with np.errstate(over="ignore"):
        return ((values - centre) / spread).clip(-_FURTHEST, _FURTHEST)
