import re

import pytest

from tests.rbridge.hosts import ROOT, run

pytestmark = pytest.mark.r
PACKAGE = ROOT / "r-bridge"
HIDE_PYARROW = "open(__file__ + '.tried', 'a').close()\nraise ImportError\n"


def test_r_cmd_check_is_clean_with_examples_and_testthat_under_reticulate(tmp_path, r_environment):
    # An empty repository, or the check would look for cycles of dependencies on CRAN.
    (tmp_path / "src" / "contrib").mkdir(parents=True)
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    (tmp_path / "profile.R").write_text('options(repos = c(CRAN = Sys.getenv("EMPTY_REPOSITORY")))\n')
    offline = {"R_PROFILE_USER": str(tmp_path / "profile.R"), "EMPTY_REPOSITORY": tmp_path.as_uri()}
    environment = r_environment | offline | {"_R_CHECK_TESTS_NLINES_": "0"}
    run(["R", "CMD", "build", PACKAGE], environment, tmp_path)
    log = run(["R", "CMD", "check", "--no-manual", *tmp_path.glob("*.tar.gz")], environment, tmp_path).stdout
    assert "Status: OK" in log, log
    tests = (tmp_path / "confsets.Rcheck" / "tests" / "testthat.Rout").read_text()
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS \d{3}", tests), tests


def test_testthat_passes_under_rpy2_and_without_pyarrow(hosts):
    (hosts.folder / "pyarrow.py").write_text(HIDE_PYARROW)
    code = """
        results <- testthat::test_dir(
          commandArgs(TRUE), package = "confsets", load_package = "installed", reporter = "check",
          stop_on_warning = TRUE
        )
        stopifnot(!isNamespaceLoaded("reticulate"))
    """
    output = hosts.r("rpy2", code, PACKAGE / "tests" / "testthat").stdout
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS \d{3}", output), output
    assert (hosts.folder / "pyarrow.py.tried").exists()


def test_lintr_is_clean(hosts):
    code = "lints <- lintr::lint_package(commandArgs(TRUE)); print(lints); cat(length(lints), 'lints')"
    output = hosts.r("reticulate", code, PACKAGE).stdout
    assert output.splitlines()[-1] == "0 lints", output
