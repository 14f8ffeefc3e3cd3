import os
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
def tarball(tmp_path_factory, r_environment) -> Path:
    folder = tmp_path_factory.mktemp("built")
    run(["R", "CMD", "build", ROOT / "r-bridge"], r_environment, folder)
    return next(folder.glob("*.tar.gz"))
