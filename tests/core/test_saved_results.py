import copy
import dataclasses
import json
import pickle
import pickletools
import re
import subprocess
import sys

import numpy as np
import pytest

from confsets.core import record
from tests.core.saved import large
from tests.core.saved.write import FOLDER, answers, frozen_constants, results

FILES = sorted(FOLDER.glob("v*/*.pickle"))
RETUNED = ("state_online-250", "stream_auto-250")


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_record_opens_and_gives_its_stored_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = answers(path.stem, pickle.loads(path.read_bytes()))
    if path == FOLDER / "v1" / "drift.pickle":  # it goes on with today's martingales; see test_drift.py
        del found[2::5], expected[2::5]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/large/*.gz")), ids=lambda path: f"{path.parts[-3]}/{path.stem}"
)
def test_a_large_stored_record_gives_its_stored_answers(path):
    result, expected = large.load(path)
    found = large.answers(path.stem, result)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        if key == "continued" and path.parts[-3] == "v2" and path.stem in RETUNED:
            # At row 256 the default score tunes again, by today's method. Each step has two p-values.
            found[key] = found[key][:12]
            values = values[:12]
        # Version 1 streams go on with today's column scales, which give rare categories less weight.
        rescaled = key == "continued" and "ridge_online" in path.stem and path.parts[-3] == "v1"
        np.testing.assert_allclose(found[key], values, 1e-6, 0.03 if rescaled else 1e-9, err_msg=key)


@pytest.mark.parametrize("name", sorted({path.stem for path in FILES}))
def test_a_fresh_result_pickles_and_copies_with_no_internals(name):
    result = results()[name]
    expected, saved = answers(name, result), pickle.dumps(result)
    for twin in (pickle.loads(saved), copy.deepcopy(result)):
        np.testing.assert_array_equal(answers(name, twin), expected)
    texts = [text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)]
    assert not [text for text in texts if text.startswith(("confsets.", "pandas", "numpy", "shapely"))]


def test_importing_the_package_registers_every_saved_class():
    root, code = FOLDER.parents[2], "from confsets.core import record; print(*record._classes)"
    sources = [path for path in (root / "confsets").rglob("*.py") if path.parent.name != "rbridge"]
    declared = {kind for path in sources for kind in re.findall(r'@saved\("(\w+)"', path.read_text("utf-8"))}
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert {"prediction_set"} < declared <= set(done.stdout.split()), done.stderr


def parts(value):
    """A result and everything in its fields."""
    yield value
    if record.kind_of(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item)


def test_every_saved_class_is_in_a_stored_record():
    results = [pickle.loads(path.read_bytes()) for path in FILES if path.parent.name != "v1"]
    results += [large.load(path)[0] for path in FOLDER.glob("v[2-9]/large/*.gz")]
    stored = {record.kind_of(part) for result in results for part in parts(result)}
    ours = {kind for kind, cls in record._classes.items() if cls.__module__.startswith("confsets.")}
    assert ours - stored == set()


def test_a_record_opens_in_a_process_that_has_imported_nothing():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).summary.n_ranked[0])"
    saved = (FOLDER / "v1" / "set_kde.pickle").read_bytes()
    done = subprocess.run(
        [sys.executable, "-c", code], input=saved, cwd=FOLDER.parents[2], capture_output=True
    )
    assert done.stdout.strip() == b"40", done.stderr


def test_the_frozen_constants_are_as_they_were_released():
    """Opened results read them. A new one may be added to the list, but none may change."""
    released = json.loads((FOLDER / "frozen.json").read_text())
    assert frozen_constants() == released
