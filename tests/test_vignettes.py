"""The reports' code runs at a small size, a failed claim stops a build, and no stale study is served."""

import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests import small_reports
from validation import studies, uci
from validation.claims import FIGURE, GOAL, GUARANTEE, failures
from vignettes import report

FOLDER = studies.ROOT / "vignettes"
WITHOUT_R = ("2-", "4-", "5-", "8-", "11-")


def write_stand_ins(folder):
    """The data is not distributed, so a few simulated rows stand in for each file."""
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    for name in (*uci.NAMES, "electricity"):
        rows = pd.DataFrame(rng.normal(size=(40, 3)) + labels[:, None])
        rows.assign(label=labels).to_csv(folder / f"{name}.csv", index=False)
    X = rng.normal(size=(130, 3))  # enough for the peers
    pd.DataFrame(X).assign(response=rng.normal(X[:, 0])).to_csv(folder / "protein.csv", index=False)
    (folder / "two_responses").mkdir()
    np.savez(folder / "two_responses" / "taxi.npz", X=X, Y=rng.normal(X[:, :2]))
    (folder / "anomalies").mkdir()
    pd.DataFrame(X).assign(anomaly=X[:, 0] > 1).to_csv(folder / "anomalies" / "thyroid.csv", index=False)
    days = pd.date_range("2020", periods=130, name="date")
    demand = pd.DataFrame(rng.normal(100, size=(130, 8)), days, ["demand", *"1234567"])
    demand.to_csv(folder / "demand_forecasts.csv")


@pytest.fixture(scope="module")
def run_small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_stand_ins(folder)
    with ProcessPoolExecutor(1, get_context("spawn"), small_reports.start, (str(folder),)) as process:
        yield lambda text: process.submit(small_reports.run, text).result()


def reports():
    for path in sorted(FOLDER.glob("*.qmd")):
        yield pytest.param(
            path, id=path.stem, marks=[] if path.name.startswith(WITHOUT_R) else [pytest.mark.r]
        )


@pytest.mark.parametrize("path", list(reports()))
def test_a_report_runs_at_a_small_size(path, run_small):
    run_small(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```{python}\nx = 0\n```\nIt is `{python} 1 / x`.", ZeroDivisionError),
        ("```{python}\nimport warnings\nwarnings.warn('stray')\n```", UserWarning),
        ("The last report's variable is gone: `{python} warnings`.", NameError),
    ],
)
def test_a_small_run_fails_on_an_error_or_a_warning(text, error, run_small):
    with pytest.raises(error):
        run_small(text)


@pytest.mark.parametrize("holds", [False, None])
def test_only_a_goal_may_be_missed(holds, monkeypatch):
    monkeypatch.setattr(report, "SMALL", False)
    goal, figure, guarantee = (
        pd.DataFrame({"kind": [GUARANTEE, kind], "holds": [True, holds]})
        for kind in (GOAL, FIGURE, GUARANTEE)
    )
    report.require(goal)
    for findings in (figure, guarantee):
        with pytest.raises(AssertionError, match="claim fails"):
            report.require(findings)
    assert failures(goal, figure, guarantee, pd.DataFrame({"measured": [1]})) == 2


def test_a_study_with_no_claim_does_not_pass():
    with pytest.raises(ValueError, match="no claim"):
        failures(pd.DataFrame({"measured": [1]}))


@pytest.mark.parametrize("holds", [[True, False], [True, None], []])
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
    return [os.urandom(16)]


@pytest.mark.parametrize("changed", ["confsets/core/a.py", "validation/a.py", "validation/a.R", "data/a.csv"])
def test_a_study_is_kept_until_its_source_or_data_changes(changed, tmp_path, monkeypatch):
    monkeypatch.delenv("STUDIES_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "validation.paper_tables", SimpleNamespace(run=draw))
    monkeypatch.setattr(studies, "ROOT", tmp_path)
    monkeypatch.setattr(studies, "DATA", tmp_path / "data")
    path = tmp_path / changed
    path.parent.mkdir(parents=True)
    path.write_text("1")
    first = studies.kept("paper_tables")
    assert studies.kept("paper_tables") == first
    path.write_text("2")
    assert studies.kept("paper_tables") != first


def test_rendered_reports_have_their_figures_and_no_stray_output():
    rendered = list(FOLDER.glob("[0-9]*.md"))
    assert rendered
    for path in rendered:
        text = path.read_text(encoding="utf-8")
        figures = {Path(name) for name in re.findall(r"[\w-]+_files/[\w/-]+\.png", text)}
        assert figures == {png.relative_to(FOLDER) for png in FOLDER.glob(f"{path.stem}_files/*/*")}
        stray = r"Warning|\{python\}|np\.(float|int)|\bnan\b| at 0x|/(tmp|home|Users)/|\d\d:\d\d:\d\d"
        assert not re.search(stray, text), path.name


def test_a_report_links_only_to_pages_and_headings_that_the_site_has():
    for path in FOLDER.glob("*.qmd"):
        for page, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            target = FOLDER / page if page else path.with_suffix(".md")
            assert target.suffix == ".md", (path.name, page)
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (path.name, page, anchor)
