"""Version 1 refits its scores when it is opened, with settings of its own."""

from dataclasses import replace

import numpy as np
import pytest

from confsets.density import volume
from confsets.density.mixture import fits
from confsets.migrations import bands, sets
from confsets.regression.model import trend
from confsets.scores.points.curves import decoys
from tests.core.saved import large
from tests.core.saved.write import FOLDER


def gives_its_answers(name):
    result, expected = large.load(FOLDER / "v1" / "large" / f"{name}.gz")
    found = large.answers(name, result)
    return all(
        len(found[key]) == len(values) and np.allclose(found[key], values, rtol=1e-6, equal_nan=True)
        for key, values in expected.items()
    )


@pytest.mark.parametrize(
    ("module", "kept", "change", "name"),
    [
        (volume, "_VOLUME", {"multiples": tuple(2 ** np.arange(2, -20, -0.7))}, "set_volume-900"),
        (fits, "_FITS", {"em_gain": 1e-2}, "set_mixture-900"),
        (decoys, "_DECOYS", {"decoys": 300}, "set_curves-250"),
    ],
)
def test_tuning_cannot_reach_version_1(monkeypatch, module, kept, change, name):
    tuned = replace(module.SETTINGS, **change)
    monkeypatch.setattr(module, "SETTINGS", tuned)
    assert gives_its_answers(name)
    monkeypatch.setattr(sets, kept, tuned)
    assert not gives_its_answers(name)


def test_tuning_cannot_reach_a_band_of_version_1(monkeypatch):
    tuned = replace(trend.SETTINGS, decay=2.4)
    monkeypatch.setattr(trend, "SETTINGS", tuned)
    assert gives_its_answers("band_local-900")
    monkeypatch.setattr(bands, "_SETTINGS", replace(bands._SETTINGS, trend=tuned))
    assert not gives_its_answers("band_local-900")
