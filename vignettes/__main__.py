"""Run the reports' studies ahead of a render, and keep their results."""

import argparse
import sys

from validation.claims import failures
from vignettes.studies import NAMES, key, study

parser = argparse.ArgumentParser(prog="python -m vignettes", description=__doc__)
parser.add_argument("studies", nargs="*", default=NAMES, help=f"by default {', '.join(NAMES)}")
names = parser.parse_args().studies

print(f"key {key()}", flush=True)
failed = 0
for name in names:
    result = study(name)
    count = failures(*(result.values() if isinstance(result, dict) else result))
    print(f"{name}: {count} claim(s) fail", flush=True)
    failed += count
sys.exit(failed > 0)
