"""R scripts in processes of their own, so that pytest's never embeds R."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOSTS = ["reticulate", "rpy2"]


def run(command, environment, cwd=None, status=0):
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def with_library(environment, library):
    """This R library comes first, before any that the environment names."""
    libraries = filter(None, [str(library), environment.get("R_LIBS")])
    return environment | {"R_LIBS": os.pathsep.join(libraries)}


@dataclass
class Hosts:
    folder: Path
    environment: dict
    library: Path

    def command(self, host, code):
        (self.folder / "script.R").write_text(f"library(confsets)\n{code}", encoding="utf-8")
        if host == "rpy2":
            return [sys.executable, "-m", "confsets.rbridge", "script.R"], self.environment
        return ["Rscript", "script.R"], with_library(self.environment, self.library)

    def r(self, host, code, *arguments, status=0, **variables):
        command, environment = self.command(host, code)
        return run([*command, *arguments], environment | variables, self.folder, status)

    def python(self, code):
        return run([sys.executable, "-c", code], self.environment, self.folder)
