"""The reports' code runs at a small size, a failed claim stops a build, and no stale study is served."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from validation import uci
from vignettes import report, studies

FOLDER = studies.ROOT / "vignettes"
CODE = re.compile(
    r"^```\{python\}\n(?:#\|[^\n]*\n)*(.*?)^```$|`\{python\} ([^`]+)`", re.MULTILINE | re.DOTALL
)
# Quarto's kernel is IPython too. Each piece of code comes on standard input, ended by a null.
RUNNER = """
import sys
from IPython import InteractiveShell
from matplotlib import pyplot
shell = InteractiveShell.instance(colors="nocolor")
for code in sys.stdin.buffer.read().decode().split("\\0"):
    shell.run_cell(code).raise_error()
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")
"""


def run_small(text, folder):
    code = "\0".join(cell or inline for cell, inline in CODE.findall(text))
    settings = {"VIGNETTES_SIZE": "small", "VIGNETTES_DATA": str(folder), "IPYTHONDIR": str(folder)}
    return subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=code,
        cwd=studies.ROOT,
        env=os.environ | settings | {"MPLBACKEND": "Agg"},
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )


def reports():
    for path in sorted(FOLDER.glob("*.qmd")):
        needs_r = re.search("rpy2|r_estimators|regression_sets|refusals.py", path.read_text(encoding="utf-8"))
        yield pytest.param(path, id=path.stem, marks=[pytest.mark.r] if needs_r else [])


@pytest.mark.parametrize("path", list(reports()))
def test_a_report_runs_at_a_small_size(path, tmp_path):
    # The data is not distributed, so two overlapping classes stand in for each file.
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    for name in (*uci.NAMES, "electricity"):
        rows = pd.DataFrame(rng.normal(size=(40, 3)) + labels[:, None])
        rows.assign(label=labels).to_csv(tmp_path / f"{name}.csv", index=False)
    X = rng.normal(size=(130, 3))  # enough for the peers
    pd.DataFrame(X).assign(response=rng.normal(X[:, 0])).to_csv(tmp_path / "protein.csv", index=False)
    (tmp_path / "two_responses").mkdir()
    np.savez(tmp_path / "two_responses" / "taxi.npz", X=X, Y=rng.normal(X[:, :2]))
    done = run_small(path.read_text(encoding="utf-8"), tmp_path)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```{python}\nx = 0\n```\nIt is `{python} 1 / x`.", "ZeroDivisionError"),
        ("```{python}\nimport warnings, vignettes.report\nwarnings.warn('stray')\n```", "UserWarning: stray"),
    ],
)
def test_a_small_run_fails_on_an_error_or_a_warning(text, error, tmp_path):
    done = run_small(text, tmp_path)
    assert done.returncode and error in done.stderr


@pytest.mark.parametrize("holds", [[True, False], []])
def test_a_failed_or_empty_claim_stops_a_build(holds, monkeypatch):
    findings = pd.DataFrame({"holds": holds})
    monkeypatch.setattr(report, "SMALL", False)
    with pytest.raises(AssertionError, match="claim fails"):
        report.require(findings)
    monkeypatch.setattr(report, "SMALL", True)
    report.require(findings)
    with pytest.raises(AssertionError, match="claim fails"):
        report.require(findings, exact=True)


def draw(folder=None):
    return os.urandom(16)


@pytest.mark.parametrize("changed", ["confsets/core/a.py", "validation/a.py", "validation/a.R", "data/a.csv"])
def test_a_study_is_kept_until_its_source_or_data_changes(changed, tmp_path, monkeypatch):
    monkeypatch.delenv("VIGNETTES_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "validation.paper_tables", SimpleNamespace(run=draw))
    for name, value in {"ROOT": tmp_path, "DATA": tmp_path / "data", "SMALL": False}.items():
        monkeypatch.setattr(studies, name, value)
    path = tmp_path / changed
    path.parent.mkdir(parents=True)
    path.write_text("1")
    first = studies.study("paper_tables")
    assert studies.study("paper_tables") == first
    path.write_text("2")
    assert studies.study("paper_tables") != first


def test_rendered_reports_have_their_figures_and_no_stray_output():
    rendered = list(FOLDER.glob("[0-9]*.md"))
    assert rendered
    for path in rendered:
        text = path.read_text(encoding="utf-8")
        figures = {Path(name) for name in re.findall(r"[\w-]+_files/[\w/-]+\.png", text)}
        assert figures == {png.relative_to(FOLDER) for png in FOLDER.glob(f"{path.stem}_files/*/*")}
        stray = r"Warning|\{python\}|np\.(float|int)|\bnan\b| at 0x|/(tmp|home|Users)/|\d\d:\d\d:\d\d"
        assert not re.search(stray, text), path.name
