import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.rbridge.hosts import ROOT, Hosts, run


@pytest.fixture(scope="session")
def r_python(tmp_path_factory) -> str:
    """This Python. reticulate takes seconds to activate conda at each start, so a venv stands in front."""
    if not (Path(sys.prefix) / "conda-meta").exists():
        return sys.executable
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, system_site_packages=True, symlinks=True)
    return str(folder / "bin" / "python")


@pytest.fixture(scope="session")
def r_environment(r_python):
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"RETICULATE_PYTHON": r_python, "PYTHONPATH": paths, "LANG": "C.UTF-8"}
    # A conda environment that is only on the PATH has not told sf where its projections are.
    projections = Path(sys.prefix) / "share" / "proj"
    return environment | ({"PROJ_DATA": str(projections)} if projections.exists() else {})


@pytest.fixture(scope="session")
def r_library(tmp_path_factory, r_environment) -> Path:
    library = tmp_path_factory.mktemp("library")
    run(["R", "CMD", "INSTALL", "--no-test-load", "-l", library, ROOT / "r-bridge"], r_environment)
    return library


@pytest.fixture
def hosts(tmp_path, r_environment, r_library):
    return Hosts(tmp_path, r_environment, r_library)


@pytest.fixture(scope="session")
def repository(tmp_path_factory, r_environment) -> Path:
    """A git repository of the two packages as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    litter = shutil.ignore_patterns("__pycache__", "_problems")
    for name in ("confsets", "r-bridge"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "--all"], [*author, "commit", "--message", "All"]):
        run(["git", *command], r_environment, folder)
    return folder


@pytest.fixture(scope="session")
def clone(tmp_path_factory, r_environment, repository) -> Path:
    """As Windows makes one."""
    folder = tmp_path_factory.mktemp("clone")
    run(["git", "clone", "--config", "core.symlinks=false", repository, folder], r_environment)
    return folder


@pytest.fixture(scope="session")
def tarball(tmp_path_factory, r_environment, clone) -> Path:
    folder = tmp_path_factory.mktemp("built")
    source = shutil.copytree(clone, folder / "clone") / "r-bridge"
    run(["Rscript", "-e", "pkgbuild::build(commandArgs(TRUE), '.')", source], r_environment, folder)
    return next(folder.glob("*.tar.gz"))
