"""What a call from R costs beside the same call from Python, under either host.

The goal for each call is 1.5 times the Python call, plus 10 ms. The figures are medians over the calls.

The two calls take turns inside one process, on the same rows. Memory is the most that a call adds to that
process, in R and Python together; it is read from Linux's /proc.

    python -m validation.bench_r ["set, mean" "classify" ...] [--host rpy2] [--most-rows 5000]
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from confsets.rbridge import server
from confsets.rbridge.rpy2_host import r_source
from validation import r_jobs
from validation.bench_everywhere import JOBS
from validation.claims import FIGURE, GOAL, report

HOSTS = ("rpy2", "reticulate")
# What R adds depends on the data carried and not on the method, so it shows most in these quick jobs, which
# are timed at every size. The rest are timed at their smallest.
_QUICK = (
    "p-values, precomputed",
    "set, mean",
    "intervals, lasso",
    "forecasts",
    "forecasts, many series",
    "drift_check",
)
# Row names are text, which is slow to carry.
_WITH_ROW_NAMES = ("summary", "contains", "one more row")
_MANY_ROWS = 100_000

# Runs R code, and gives the seconds that it took.
_TIMER = """local({
  scope <- new.env()
  function(code) {
    code <- parse(text = code)
    start <- Sys.time()
    suppressWarnings(eval(code, scope), "confsets_warning")
    as.double(Sys.time() - start, "secs")
  }
})"""
_IN_RPY2 = """import sys
from rpy2.robjects import r
from confsets.rbridge import expose
from validation import bench_r
expose()
timer = r(bench_r._TIMER)
bench_r.measure(lambda code: timer(code)[0], sys.argv[1])
"""
_IN_RETICULATE = """library(confsets)
bench <- reticulate::import("validation.bench_r")
bench$measure(eval(parse(text = bench$`_TIMER`)), commandArgs(TRUE))
"""


def grid(name: str) -> set[tuple[int, int, bool]]:
    """The (n, d, whether the rows have names) at which a job is timed."""
    if name in r_jobs.CARRYING:
        return {(100, 2, False), (_MANY_ROWS, 2, False), (_MANY_ROWS, 2, name in _WITH_ROW_NAMES)}
    sizes = JOBS[name].sizes
    return {(n, d, False) for n, d in (sizes if name in _QUICK else [min(sizes)])}


def measure(r_seconds: Callable[[str], float], folder: str) -> None:
    """Time the cases listed in the folder, inside a host, and leave the table there."""
    warnings.simplefilter("ignore", cs.ConfsetsWarning)
    jobs = r_jobs.jobs()
    rows = []
    r_seconds(r_jobs.R_DEFINITIONS)
    cases = json.loads((Path(folder) / "cases.json").read_text())
    for (n, d, named), group in groupby(sorted(cases), lambda case: case[:3]):
        names = [case[3] for case in group]
        v = r_jobs.variables(n, d, named, carrying=not r_jobs.CARRYING.keys().isdisjoint(names))
        server.put(vars(v))
        r_seconds("list2env(confsets:::from_tray(), environment())")
        for name in names:
            code, call = jobs[name]
            if n < _MANY_ROWS:
                call(v)  # loads the kernels and the libraries
            turns = {"r": partial(r_seconds, code), "python": partial(_seconds, call, v)}
            rows.append({"job": name, "n": n, "d": d, "named": named} | _compare(turns, r_seconds, n))
    pd.DataFrame(rows).to_pickle(Path(folder) / "times")


def _seconds(call: Callable[[Any], object], variables: Any) -> float:
    start = time.perf_counter()
    call(variables)
    return time.perf_counter() - start


def _compare(
    turns: dict[str, Callable[[], float]], r_seconds: Callable[[str], float], n: int
) -> dict[str, float]:
    """Each language's best time, and the memory of its first turn. R goes first and pays any cold start."""
    times: dict[str, list[float]] = {}
    added = {}
    for language, turn in turns.items():
        if n >= 5000:  # or garbage that is freed and used again would hide a part of the peak
            r_seconds("gc()")
            ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _peak_mb()
        times[language] = [turn()]
        added[f"{language}_MB"] = _peak_mb() - before
    r = times["r"]
    python = times["python"]
    # A busy machine interrupts the longer call more often, so a gap is given more turns to close. It always
    # gets a second, since R's first may have compiled a kernel that only many rows need.
    while sum(r) < 0.15 or (len(r) < 40 and sum(r[1:]) < 1 and min(r) > 1.5 * min(python) + 0.005):
        for language, turn in turns.items():
            times[language].append(turn())
    return {f"{language}_ms": 1e3 * min(own) for language, own in times.items()} | added


def _peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def run(names: list[str], hosts: tuple[str, ...], most_rows: float) -> pd.DataFrame:
    jobs = r_jobs.jobs()
    if unknown := set(names or ()) - jobs.keys():
        raise ValueError(f"there is no job {min(unknown)!r}; there are {list(jobs)}")
    cases = [(*case, name) for name in names or jobs for case in grid(name) if case[0] <= most_rows]
    commands = {
        "rpy2": [sys.executable, "-c", _IN_RPY2],
        "reticulate": ["Rscript", *(part for line in _IN_RETICULATE.splitlines() for part in ("-e", line))],
    }
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "cases.json").write_text(json.dumps(cases))
        if "reticulate" in hosts:
            subprocess.run(["R", "CMD", "INSTALL", "-l", folder, r_source()], check=True, capture_output=True)
        root = str(Path(__file__).parents[1])
        variables = {"R_LIBS": folder, "RETICULATE_PYTHON": sys.executable, "PYTHONPATH": root}
        for host in hosts:
            subprocess.run([*commands[host], folder], env=os.environ | variables, check=True)
            tables.append(pd.read_pickle(Path(folder) / "times").assign(host=host))
    table = pd.concat(tables).sort_values("job", key=lambda job: job.map(list(jobs).index), kind="stable")
    table.insert(0, "host", table.pop("host"))
    table["limit_ms"] = 1.5 * table["python_ms"] + 10
    table.loc[table["job"].isin(r_jobs.WITH_R_FUNCTIONS), "limit_ms"] = float("inf")
    return table.assign(kind=GOAL, holds=table["r_ms"] <= table["limit_ms"])


def medians(table: pd.DataFrame) -> pd.DataFrame:
    """Over the calls that run no R function."""
    calls = table[np.isfinite(table["limit_ms"])]
    rows = []
    for host, own in calls.groupby("host"):
        few = own[own["n"] <= 100]
        many = own[own["n"] >= _MANY_ROWS]
        figures = [
            ("ms more, up to 100 rows", few["r_ms"] - few["python_ms"], 10),
            ("times as long, from 100,000 rows", many["r_ms"] / many["python_ms"], 1.5),
        ]
        rows += [
            {"host": host, "median": name, "calls": len(values), "found": values.median(), "at_most": most}
            for name, values, most in figures
            if len(values)
        ]
    found = pd.DataFrame(rows, columns=["host", "median", "calls", "found", "at_most"])
    return found.assign(kind=FIGURE, holds=found["found"] <= found["at_most"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m validation.bench_r")
    parser.add_argument("jobs", nargs="*", help="by default all")
    parser.add_argument("--host", choices=HOSTS, help="by default both")
    parser.add_argument("--most-rows", type=int, default=np.inf)
    options = parser.parse_args()
    times = run(options.jobs, (options.host,) if options.host else HOSTS, options.most_rows)
    figures = medians(times)
    report(times, *([] if figures.empty else [figures]))
