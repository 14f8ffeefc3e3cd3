test_that("ranks, ties and smoothing have their textbook values", {
  expect_equal(ranks(1:9, c(8, 8.5, 3, 3.5))$p_value, c(3 / 10, 1 / 5, 4 / 5, 7 / 10))
  expect_equal(ranks(c(1, 2, 2, 3), 2), data.frame(p_value = 4 / 5))
  expect_equal(ranks(c(1, 2, 2, 3), 2, tau = 0.5), data.frame(p_value = 1 / 2, tau = 0.5))
  expect_equal(ranks(1:3, 2.5, tau = 0.25)$p_value, 5 / 16)
  expect_equal(ranks(rep(0, 9), c(0, 1, 1))$p_value, c(1, 0.1, 0.1))
  expect_equal(ranks(1:100000, 1:100000)$p_value[[50001]], 50001 / 100001)
})

test_that("intervals have the right ends, and components count from 1", {
  s <- kde_prediction_set(two_bumps, alpha = c(0.2, 0.25), bandwidth = 1)
  expected <- data.frame(
    alpha = rep(c(0.2, 0.25), each = 2), component = c(1L, 2L),
    lower = c(-0.773744, 9.556287), upper = c(2.749350, 12.417365)
  )
  expect_equal(s$regions, expected, tolerance = 1e-6)
  expect_equal(s$pvalues(c(6, 1)), c(0.1, 1))
  expect_identical(s$cluster(c(1, 6, 11), alpha = 0.2), c(1L, 0L, 2L))
  expect_identical(s$contains(c(1, 6), 1 - 0.8), c(TRUE, FALSE))
  expect_equal(s$cluster_tree$parent, c(0, 0, 1, 2))
})

test_that("far, tied and singular data have their answers", {
  far <- kde_prediction_set(c(two_bumps, 1e6), bandwidth = 1)$regions
  expect_equal(c(far$lower, far$upper), c(-999988.3, 1e6))
  expect_equal(conformal_pvalues(c(rep(0, 16), 1:4), c(10, 4.05), score_kde(0.1))$p_value, c(1, 4) / 21)
  line <- cbind(0:3, 2 * 0:3)
  expect_equal(conformal_pvalues(line, rbind(c(1.5, 3), c(1.5, -3)), score_kde(1))$p_value, c(1, 0.2))
})

test_that("too few rows give the whole space and a warning", {
  expect_warning(s <- kde_prediction_set(1:18, alpha = 0.05), "19 rows", class = "confsets_small_sample_warning")
  expect_identical(s$summary$volume, Inf)
  expect_no_warning(kde_prediction_set(1:19, alpha = 0.05))
})

test_that("options by name and by position reach their columns", {
  by_name <- kde_prediction_set(faithful, bandwidth = c(waiting = 4, eruptions = 0.3))
  expect_equal(by_name$bandwidth, c(eruptions = 0.3, waiting = 4))
  by_matrix <- kde_prediction_set(faithful, bandwidth = diag(c(0.09, 16)))
  expect_equal(by_matrix$pvalues(faithful[1:9, ] + 0.1), by_name$pvalues(faithful[1:9, ] + 0.1))
  bounded <- kde_prediction_set(two_bumps, alpha = 0.2, bandwidth = 1, bounds = c(0, Inf))
  expect_equal(bounded$regions$lower[[1]], 0)
  for (bounds in list(list(waiting = c(43, 96)), list(c(-Inf, Inf), c(43, 96)), sapply(faithful, range))) {
    s <- kde_prediction_set(faithful, bandwidth = c(1, 20), bounds = bounds)
    expect_identical(s$pvalues(c(2, 42)), 0)
  }
})

test_that("a band, intervals and anomalies count rows from 1", {
  band <- prediction_band(faithful["waiting"], faithful$eruptions)
  at <- predict(band, data.frame(waiting = c(50, 90)))
  expect_identical(unique(at$row), 1:2)
  expect_identical(min(at$component), 1L)
  expect_identical(band$cell(c(50, 90)), range(band$cells$cell))
  expect_identical(band$contains(c(50, 50), c(2, 4.5)), c(TRUE, FALSE))
  expect_equal(band$pilot$waiting, faithful$waiting[as.integer(rownames(band$pilot))])

  x <- as.double(1:40)
  fit <- prediction_intervals(x, 2 * x + c(-1, 1), 20, model = sklearn_model("Ridge", alpha = 0))
  learnt <- data.frame(x = x, y = 2 * x + c(-1, 1))[fit$pilot, ]
  expect_equal(fit$intervals$fit, unname(predict(lm(y ~ x, learnt), data.frame(x = 20))))

  flagged <- detect_anomalies(1:99, c(a = 50, b = 1000), score = "precomputed")
  expect_identical(rownames(flagged)[flagged$anomaly], "b")
})

test_that("oracles match closed forms", {
  normal <- oracle_set(distribution_scipy("norm", scale = 2))
  expect_equal(normal$regions$upper, 2 * qnorm(0.95), tolerance = 1e-6)
  standard <- oracle_set(distribution_gaussian(1))
  expect_equal(symmetric_difference(normal, standard)$only_a, 2 * qnorm(0.95), tolerance = 1e-6)
  expect_equal(coverage_check(standard, c(0, 1, 2, 3))$coverage, 0.5)
  mixture <- distribution_gaussian_mixture(rbind(0:1, 2:3), cov = list(diag(2), 4 * diag(2)), weights = c(1, 3))
  expect_equal(mixture$pdf(c(0, 1)), dnorm(0)^2 / 4 + 3 * dnorm(2, sd = 2)^2 / 4)
})
