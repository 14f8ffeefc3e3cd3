"""Draws that Python would take afresh come from R's generator, so that `set.seed` controls them."""

from typing import Any

import numpy as np

from confsets.rbridge import decode
from confsets.rbridge.functions import ask_r
from confsets.stream.state import StreamState

_ALWAYS_DRAW = {"drift_check", "rvs"}


def seeded(name: str, arguments: dict[str, Any], parameters: Any) -> dict[str, Any]:
    """A call that draws nothing afresh leaves R's generator alone."""
    state = arguments.get("state")
    carried = isinstance(state, StreamState) and state.options.get("smooth")
    smooths = (arguments.get("smooth") is True or carried) and arguments.get("tau") is None
    slot = "rng" if "rng" in parameters else "random_state"
    # A stream that has its seed draws afresh only for rows that it does not learn.
    resumed = state is not None and (name == "drift_check" or (carried and arguments.get("y") is not None))
    if resumed or arguments.get(slot) is not None or not (smooths or name in _ALWAYS_DRAW):
        return arguments
    seed = decode.value(ask_r("seed"))
    if isinstance(state, StreamState) and not (carried or state.seeded):  # it was learnt without smoothing
        arguments = arguments | {"state": state.changed(tau_seed=seed)}
    return arguments | {slot: np.random.default_rng(seed)}
