"""`python -m confsets.rbridge script.R [arguments]` runs an R script with confsets attached."""

import argparse
import sys
from pathlib import Path

from confsets.rbridge.rpy2_host import run_script

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m confsets.rbridge", description="Run an R script with confsets."
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for commandArgs(trailingOnly = TRUE)")
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"there is no file {options.script}")
    try:
        sys.exit(run_script(str(options.script), options.arguments))
    except ModuleNotFoundError as error:
        sys.exit(str(error))
