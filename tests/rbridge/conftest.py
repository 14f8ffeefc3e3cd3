import os
import sys
from pathlib import Path

import pytest

from tests.rbridge.hosts import ROOT, Hosts, run


@pytest.fixture(scope="session")
def r_environment():
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable, "PYTHONPATH": paths, "LANG": "C.UTF-8"}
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
