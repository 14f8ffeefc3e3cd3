"""Run the benchmarks one at a time, or the studies two at a time. Each has a process of its own."""

import argparse
import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from validation import studies
from validation.claims import failures, printed

# Most of a study's calls are too short to share between threads, so whole studies share the cores instead.
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def all_names(which: str) -> list[str]:
    paths = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    programs = [path.stem for path in paths if "__main__" in path.read_text(encoding="utf-8")]
    return [name for name in programs if name.startswith("bench_") == (which == "benchmarks")]


def failed_benchmarks(names: list[str]) -> list[str]:
    failed = []
    for name in names:
        print(f"== {name}", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"validation.{name}"], check=False).returncode:
            failed.append(name)
        print(f"== {name} took {time.perf_counter() - start:.0f} s", flush=True)
    return failed


def failed_studies(names: list[str], at_once: int) -> list[str]:
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"), STUDIES_KEY=studies.key())
    print(f"Findings are kept under STUDIES_KEY={studies.key()}", flush=True)
    failed = []
    pool = ProcessPoolExecutor(at_once, get_context("spawn"), max_tasks_per_child=1)
    try:
        running = {pool.submit(studies.kept, name): name for name in names}
        for done in as_completed(running):
            name = running[done]
            if error := done.exception():
                print(f"== {name} stopped\n{''.join(traceback.format_exception(error))}", flush=True)
                failed.append(name)
                continue
            findings = done.result()
            count = failures(*findings.tables)
            print(f"== {name}: {findings.cpu_seconds:.0f} s of one core, {count} claim(s) fail")
            print(printed(*findings.tables), end="", flush=True)
            if count:
                failed.append(name)
    finally:
        pool.shutdown(cancel_futures=True)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("which", choices=["benchmarks", "studies"])
    parser.add_argument("names", nargs="*", help="by default all")
    parser.add_argument("--at-once", type=int, default=2, help="how many studies run together")
    asked = parser.parse_args()
    known = all_names(asked.which)
    if unknown := set(asked.names) - set(known):
        parser.error(f"{min(unknown)!r} is not among the {asked.which}: {', '.join(known)}")
    names = asked.names or known
    failed = failed_studies(names, asked.at_once) if asked.which == "studies" else failed_benchmarks(names)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
