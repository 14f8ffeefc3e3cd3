"""Run all the benchmarks, or all the studies, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
parser.add_argument("which", choices=["benchmarks", "studies"])
wants_benchmarks = parser.parse_args().which == "benchmarks"

failed = []
for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    if path.stem.startswith("bench_") == wants_benchmarks and "__main__" in path.read_text():
        print(f"== {path.stem}", flush=True)
        if subprocess.run([sys.executable, "-m", f"validation.{path.stem}"], check=False).returncode:
            failed.append(path.stem)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
