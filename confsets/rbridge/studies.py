"""Coverage studies of R functions, whose workers must be R processes. R/studies.R starts those."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from confsets.core.threads import thread_count
from confsets.diagnostics.study import Batch, CoverageStudy, RunRound, run_study
from confsets.diagnostics.trial import Trials


def coverage_study(in_workers: Any, **arguments: Any) -> CoverageStudy:
    """`in_workers` is an R function that takes a round of batches to `run` in its workers."""

    def start_workers(jobs: int | None) -> nullcontext[RunRound]:
        count = effective_n_jobs(jobs)
        workers = {"count": count, "threads": max(thread_count() // count, 1), "python": sys.executable}

        def run_round(trials: Trials, batches: list[Batch]) -> Any:
            if count == 1:
                return map(trials.run, batches)
            return in_workers(workers, {"trials": trials, "batches": list(map(np.array, batches))})

        return nullcontext(run_round)

    return run_study(start_workers, **arguments)


def run(trials: Trials, batch: np.ndarray) -> list[np.ndarray]:
    return list(map(np.array, trials.run(batch.tolist())))
