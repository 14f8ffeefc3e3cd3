import pickle
import re
import signal
import subprocess
import sys
import threading
import time

import pytest
from jupyter_client import KernelManager

import confsets as cs
from tests.rbridge.hosts import HOSTS, ROOT, run

pytestmark = pytest.mark.r

ASK = """
ask <- function(x) list(
  x$set$summary, x$own$pvalues(c(5, 30)), x$fitted$pvalues(c(5, 30)), x$band$predict(70),
  predict(x$gam, cars[1:2, ]), predict(x$trained, cars[1:2, ]),
  conjugate_predict_stream(iris[1:4], iris$Species, state = x$state)$steps,
  drift_check(precip, state = x$drift$state)$steps
)
"""
SAVE = """
around <- function(shift) function(points) abs(points - mean(points) - shift)
odd <- seq(1, 50, 2)
curve <- mgcv::gam(dist ~ s(speed, k = 3), data = cars[odd, ])
x <- list(
  set = kde_prediction_set(faithful), own = prediction_set(precip, around(2)),
  fitted = prediction_set(precip, score_fitted(function(pilot) function(points) abs(points - mean(pilot)))),
  band = prediction_band(faithful$waiting, faithful$eruptions), drift = drift_check(precip),
  state = learn(iris[1:4], iris$Species, smooth = TRUE),
  gam = prediction_intervals(dist ~ speed, cars[-odd, ], fitted = curve),
  trained = prediction_intervals(dist ~ speed, cars, model = function(data) lm(dist ~ speed, data))
)
saveRDS(list(x, ask(x)), "results.rds")
writeBin(to_record(x$set), "from_r.pickle")
"""
OPEN = """
saved <- readRDS("results.rds")
stopifnot(identical(ask(saved[[1]]), saved[[2]]))
cat(from_record(readBin("from_python.pickle", "raw", 1e6))$pvalues(6))
"""


def test_results_saved_under_one_host_open_under_the_other_and_in_python(hosts):
    made = cs.kde_prediction_set([0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7], bandwidth=1)
    (hosts.folder / "from_python.pickle").write_bytes(pickle.dumps(made))
    hosts.r("rpy2", ASK + SAVE)
    assert hosts.r("reticulate", ASK + OPEN).stdout == "0.1"
    opened = pickle.loads((hosts.folder / "from_r.pickle").read_bytes())
    assert opened.bandwidth.index.tolist() == ["eruptions", "waiting"]


def test_a_workspace_saved_on_quitting_answers_before_the_package_is_attached(hosts):
    hosts.r("reticulate", 's <- score_knn(3); q("yes")')
    environment = hosts.command("reticulate", "")[1]
    assert run(["Rscript", "-e", 'load(".RData"); cat(s$k)'], environment, hosts.folder).stdout == "3"


def test_python_lets_go_of_old_results_and_their_functions(hosts):
    code = """
        first <- prediction_set(1:20, function(points) abs(points))
        for (k in 1:200) local(score_fitted(function(pilot) k))
        open <- length(reticulate::import("confsets.rbridge.values", convert = FALSE)$open_results)
        cat(open < 70, length(confsets:::lent) < 70, first$contains(c(5, 50)), "")

        newer <- to_record(score_knn())
        newer[grepRaw("version", newer) + 8] <- as.raw(99)
        cat(tryCatch(from_record(newer), confsets_error = conditionMessage))
    """
    output = hosts.r("reticulate", code).stdout
    assert output.startswith("TRUE TRUE TRUE FALSE this record is from a newer confsets")


@pytest.mark.parametrize("host", HOSTS)
def test_ctrl_c_stops_python_and_r_functions_and_leaves_the_session_working(hosts, host):
    code = """
        wait <- function(job) {
          start <- function() { cat("started\\n"); flush(stdout()) }
          writeLines(tryCatch({ start(); job; "finished" }, interrupt = function(condition) "interrupted"))
        }
        rows <- matrix(sin(1:2e7), ncol = 10)
        invisible(conformal_pvalues(rows[1:5000, ], rows[1:5000, ], score_kde(1)))
        wait(conformal_pvalues(rows, rows[1:10, ], score_kde(1)))
        wait(prediction_set(1:20, function(points) repeat sum(points)))
        own <- prediction_set(1:20, function(points) abs(points))
        invisible(own$pvalues(1:3))
        for (turn in 1:40) wait(repeat own$pvalues(1:3))
        cat(conformal_pvalues(1:9, 8, "precomputed")$p_value)
    """
    command, environment = hosts.command(host, code)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = environment | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=environment, cwd=hosts.folder, **pipes) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            # The last job keeps crossing between the languages, so many signals land on the way.
            for pause in [1, 1] + [0.02] * 40:
                assert process.stdout.readline() == "started\n"
                time.sleep(pause)
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "interrupted\n"
            assert process.stdout.read() == "0.3"
        finally:
            watchdog.cancel()
            process.kill()


LOOPING_CELL = """%%R
wait <- function() { file.create("started"); repeat sum(1:10) }
writeLines(tryCatch(wait(), interrupt = function(condition) "interrupted"))
"""


def test_jupyters_interrupt_stops_an_r_cell(hosts):
    manager = KernelManager(transport="ipc", ip=str(hosts.folder / "kernel"))
    manager.start_kernel(env=hosts.environment, cwd=hosts.folder)
    client, printed = manager.client(), []

    def interrupt_when_started():
        while manager.is_alive() and not (hosts.folder / "started").exists():
            time.sleep(0.1)
        manager.interrupt_kernel()

    def keep(message):
        printed.append(message["content"].get("text", ""))

    def execute(code):
        reply = client.execute_interactive(code, timeout=120, output_hook=keep)
        assert reply["content"]["status"] == "ok", reply["content"]

    try:
        client.start_channels()
        execute("%load_ext rpy2.ipython\nfrom confsets.rbridge import expose\nexpose()")
        threading.Thread(target=interrupt_when_started, daemon=True).start()
        execute(LOOPING_CELL)
        execute("%%R\ncat(conformal_pvalues(1:9, 8, 'precomputed')$p_value)")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(printed).split() == ["interrupted", "0.3"]


WORKERS = """
here <- Sys.getpid()
level <- 0.2
random_level <- function() level + runif(1) / 2
boosted <- function(x) {
  # This starts OpenMP's threads, after which a fork would hang.
  prediction_intervals(cbind(x), x, model = sklearn_model("HistGradientBoostingRegressor", max_iter = 2))
  prediction_set(x, score_fitted(function(pilot) function(points) abs(points)), round(random_level(), 3))
}
study <- function(method, ...) coverage_study(list(a = method), distribution_gaussian(1), 30, 4, ...)$draws
alone <- study(boosted)
stopifnot(identical(study(boosted, n_jobs = 2), alone), !anyDuplicated(alone$alpha))
"""
FAULTS = """
here <- Sys.getpid()
in_worker <- function(fault) {
  method <- function(x) if (Sys.getpid() == here) prediction_set(x, "mean") else fault()
  study <- function() coverage_study(list(a = method), distribution_gaussian(1), 30, 2, FALSE, n_jobs = 2)
  writeLines(tryCatch(study(), my_error = function(error) "mine", confsets_error = conditionMessage))
}
in_worker(function() tools::pskill(Sys.getpid(), tools::SIGKILL))
in_worker(function() stop(errorCondition("no", class = "my_error")))
"""


def test_workers_start_afresh_and_draw_what_one_process_would(hosts):
    hosts.r("rpy2", WORKERS, OMP_NUM_THREADS="2")


def test_a_workers_death_or_error_is_reported(hosts):
    died, failed = hosts.r("reticulate", FAULTS).stdout.splitlines()
    assert died.startswith("a worker died") and failed == "mine"


def test_the_script_runner_prints_takes_arguments_and_fails_as_rscript_does(hosts):
    code = "commandArgs(TRUE)\nconfsets::score_knn(3)\nkde_prediction_set(c(1, NA))\ncat('not reached')"
    done = hosts.r("rpy2", code, "a b", "--flag", status=1)
    assert done.stdout == '[1] "a b"    "--flag"\nknn(k=3)\n'
    assert done.stderr.startswith("Error in kde_prediction_set(c(1, NA)): data: column 1, row 2 is missing")


def test_to_r_and_from_r(hosts):
    assert hosts.python("from tests.rbridge.conversions import check; check()").stdout == "checked\n"


# Each page has its own variables, and whatever it shows is printed or drawn.
RUN_BLOCKS = """
pdf(NULL)
for (path in commandArgs(TRUE)) {
  tryCatch(capture.output(source(path, new.env(), print.eval = TRUE)), error = function(error) {
    writeLines(paste(path, conditionMessage(error)))
  })
}
"""


def blocks_of(page, language):
    """Those that are not doctests."""
    blocks = re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [code for code in blocks if ">>>" not in code]


def test_the_r_examples_of_the_manual_run(hosts):
    scripts = []
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        if blocks := blocks_of(page, "r"):
            scripts.append(f"{page.parent.name}-{page.stem}.R")
            code = re.sub(r".*install_.*\n", "", "".join(blocks))
            (hosts.folder / scripts[-1]).write_text(code, encoding="utf-8")
    assert len(scripts) >= 4
    # The one start on this Python itself, which may be conda's.
    assert hosts.r("reticulate", RUN_BLOCKS, *scripts, RETICULATE_PYTHON=sys.executable).stdout == ""


def test_the_manuals_examples_of_r_inside_python_run(hosts):
    blocks = [code for name in ("r.md", "saving.md") for code in blocks_of(ROOT / "docs" / name, "python")]
    assert blocks
    hosts.python("".join(blocks))
