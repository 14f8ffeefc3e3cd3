"""What users stored with `saveRDS` keeps opening."""

import pytest

from tests.rbridge.hosts import HOSTS, ROOT

OPEN = """
folder <- commandArgs(TRUE)
source(file.path(folder, "answers.R"))
for (path in Sys.glob(file.path(folder, "v*", "*.rds"))) {
  name <- sub("[.]rds$", "", basename(path))
  stored <- readRDS(path)
  saveRDS(stored$result, "again.rds")
  for (result in list(stored$result, readRDS("again.rds"), from_record(to_record(stored$result)))) {
    testthat::expect_equal(answers(name, result), stored$answers, tolerance = 1e-5, label = path)
  }
  if (name == "intervals")
    stopifnot(all.equal(augment(stored$result, mtcars[1:3, ])$.fit, stored$answers$fit))
  writeLines(name)
}
"""


@pytest.mark.r
@pytest.mark.parametrize("host", HOSTS)
def test_stored_results_give_their_stored_answers(hosts, host):
    opened = hosts.r(host, OPEN, ROOT / "tests" / "rbridge" / "saved").stdout.split()
    assert {"set", "named_rows", "band", "intervals", "stream", "state", "own_score", "own_fit"} <= set(
        opened
    )
