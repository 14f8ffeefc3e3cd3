"""The size of a response's residuals at each row: unit * (centre / typical centre)^power * exp(model(x))."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression import frozen
from confsets.regression.model.scale import fit_log_scale

# The pilot rows that a spread needs to be seen at all, and beyond which a spread and a shape gain little.
FEWEST_FOR_SCALE = 40
MOST_FOR_SCALE = 30_000
# Standard deviations follow these powers of the mean in the normal, Poisson and gamma families.
POWERS = (0.0, 0.5, 1.0)
# In typical residuals: further ones tell a model no more.
FURTHEST_FITTED = 1e8


@saved("spread")
@dataclass(frozen=True, eq=False)
class Spread:
    # A typical residual.
    unit: float = 1.0
    # Predicts the log of a multiple from the features and the centres, if that varies.
    model: Any = None
    # The least and the greatest of each of those in the pilot; None in a version 2 record.
    box: Floats | None = None
    power: float = 0.0
    typical_centre: float = 1.0
    # A smaller centre counts as this one.
    least_centre: float = 0.0

    @property
    def varies(self) -> bool:
        return self.model is not None or self.power > 0

    def log_multiples(self, inputs: Floats) -> Floats:
        """The log of each row's spread over the unit. `inputs` has the features and then the centres.

        Beyond the pilot's range, the model's part is at least what it is at the nearest edge.
        """
        logs = np.zeros(len(inputs)) if self.model is None else self.model.predict(inputs)
        if self.model is not None and self.box is not None:
            beyond = ((inputs < self.box[0]) | (inputs > self.box[1])).any(axis=1)
            if beyond.any():
                at_edge = self.model.predict(inputs[beyond].clip(*self.box))
                logs[beyond] = np.maximum(logs[beyond], at_edge)
        if self.power > 0:
            logs = logs + self.power * self.log_centres(inputs[:, -1])
        return logs

    def log_centres(self, centres: Floats) -> Floats:
        return np.log(np.maximum(centres, self.least_centre)) - np.log(self.typical_centre)


def fit_spread(
    inputs: Floats, n_responses: int, residuals: Floats, y: Floats, units: Ints, seed: int
) -> tuple[Spread, Floats]:
    """From pilot rows and their held-out residuals: the spread, and each row's log multiple by other rows."""
    spread = Spread(unit=typical_size(residuals, y))
    if len(y) < FEWEST_FOR_SCALE:
        return spread, np.zeros(len(y))
    with np.errstate(over="ignore"):
        sizes = np.abs(residuals / spread.unit).clip(max=FURTHEST_FITTED)
    if n_responses == 1:
        spread = _with_power(spread, inputs[:, -1], sizes)
    of_centre = spread.log_multiples(inputs)
    n_features = inputs.shape[1] - n_responses
    model, of_features = fit_log_scale(inputs, n_features, sizes / np.exp(of_centre), units, seed)
    box = None if model is None else np.array([inputs.min(axis=0), inputs.max(axis=0)])
    return replace(spread, model=model, box=box), of_centre + of_features


def _with_power(spread: Spread, centres: Floats, sizes: Floats) -> Spread:
    """The power of the centre under which Laplace errors are likeliest, if 98% of centres are positive."""
    least, typical = np.quantile(centres, [0.02, 0.5], method="lower").tolist()
    if least <= 0:
        return spread
    positive = replace(spread, typical_centre=typical, least_centre=least)
    log_centres = positive.log_centres(centres)
    losses = []
    for power in POWERS:
        scaled = sizes / np.exp(power * log_centres)
        # Pulled in, so that no wild response decides.
        mean_size = scaled.clip(max=5 * np.quantile(scaled, 0.9)).mean() + 1e-300
        loss = len(sizes) * np.log(mean_size) + power * log_centres.sum()
        losses.append(loss + frozen.POWER_PENALTY * (power > 0))
    power = POWERS[int(np.argmin(losses))]
    return replace(positive, power=power) if power else spread


def typical_size(residuals: Floats, y: Floats) -> float:
    """A normal sample's standard deviation, read past any spike of exact fits, and never below round-off."""
    sizes = np.sort(np.abs(residuals))
    n = len(sizes)
    round_off = 100 * frozen.ROUND_OFF * typical_response(y)
    return float(max(sizes[n * 68 // 100], sizes[n * 9 // 10] / 20, round_off) or sizes[-1] or 1e-150)


def typical_response(y: Floats) -> float:
    """The median of |y|."""
    return float(np.sort(np.abs(y), axis=None)[y.size // 2])
