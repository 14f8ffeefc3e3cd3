test_that("every kind of result survives a file", {
  results <- list(
    kde_prediction_set(faithful), flower_stream(), drift_check(precip), oracle_set(distribution_bimodal()),
    prediction_band(faithful$waiting, faithful$eruptions), prediction_intervals(mtcars[-1], mtcars$mpg, mtcars)
  )
  reopened <- through_file(results)
  expect_equal(lapply(reopened, tidy), lapply(results, tidy))
  expect_equal(lapply(through_file(reopened), format), lapply(results, format))
  expect_equal(tidy(from_record(to_record(results[[2]]))), tidy(results[[2]]))
})

test_that("R functions are saved with their result", {
  make <- function(shift) function(pilot) function(points) abs(points - mean(pilot) - shift)
  s <- prediction_set(1:40, score = score_fitted(make(3)))
  expected <- s$pvalues(c(5, 30))
  for (reopened in list(through_file(s), from_record(to_record(s)))) {
    expect_equal(reopened$pvalues(5), expected[[1]])
    gc()
    expect_equal(reopened$pvalues(30), expected[[2]])
  }
  expect_error(from_record(as.vector(to_record(s)))$pvalues(5), "lost its R function")
})

test_that("a copy outlives its original", {
  copy <- through_file(kde_prediction_set(two_bumps, alpha = 0.2, bandwidth = 1))
  for (round in 1:2) {
    gc()
    expect_equal(copy$pvalues(6), 0.1)
  }
})

test_that("what is no record is refused", {
  expect_error(from_record(charToRaw("hello")), "not a confsets record")
  expect_error(from_record("hello"), "raw vector")
})

test_that("forked workers use results and send them back", {
  cores <- if (.Platform$OS.type == "unix") 2 else 1
  rows <- matrix(sin(1:20000), ncol = 2)
  s <- kde_prediction_set(rows, bandwidth = 0.1)
  expected <- s$pvalues(rows)
  work <- function(k) list(s$pvalues(rows), kde_prediction_set(k * two_bumps, alpha = 0.2, bandwidth = k))
  answers <- parallel::mclapply(1:2, work, mc.cores = cores)
  for (k in 1:2) {
    expect_identical(answers[[k]][[1]], expected)
    expect_equal(answers[[k]][[2]]$regions$upper, k * c(2.749350, 12.417365), tolerance = 1e-6)
  }
})

test_that("equal results are identical and hash alike, and others are not", {
  own <- `environment<-`(from_median, baseenv())
  makers <- list(
    function(x) kde_prediction_set(x), function(x) prediction_set(x, own),
    function(x) learn(x, x > 30), function(x) prediction_band(x, sqrt(x))
  )
  for (make in makers) {
    a <- make(precip)
    format(a)
    for (b in list(make(precip), through_file(a), from_record(to_record(a)))) expect_true(all.equal(a, b))
    expect_identical(serialize(make(precip), NULL), serialize(a, NULL))
    expect_type(all.equal(a, make(precip + 1)), "character")
  }
  expect_true(identical(kde_prediction_set(precip), kde_prediction_set(precip, 0.1, method = "full")))
})

test_that("results that differ only in their R functions keep their own answers", {
  around <- function(centre) prediction_set(-20:20, score_fitted(function(pilot) function(x) abs(x - centre)))
  for (sets in list(lapply(c(-20, 20), around), through_file(lapply(c(-20, 20), around)))) {
    expect_identical(sapply(sets, function(s) s$contains(-30)), c(TRUE, FALSE))
    expect_gt(symmetric_difference(sets[[1]], sets[[2]])$volume, 50)
  }
})

test_that("c() and sapply() keep results whole", {
  scores <- list(score_knn(1), score_knn(2))
  expect_identical(sapply(1:2, score_knn), scores)
  expect_identical(c(score_knn(1), score_knn(2)), scores)
})
