# Above 1,000, text row names stay in R.
n <- 1200
long <- data.frame(a = sin(1:n), b = cos(2 * 1:n), row.names = paste0("é", n:1))
bare <- `rownames<-`(long, NULL)
classes <- rep(c("u", "v"), n / 2)

test_that("long row names come back on every answer", {
  expect_identical(conformal_pvalues(bare, long), `rownames<-`(conformal_pvalues(bare, bare), rownames(long)))
  expect_named(prediction_set(bare, "mean")$contains(as.matrix(long)), rownames(long))
  expect_identical(rownames(ranks(1:9, stats::setNames(long$a, classes))), make.unique(classes))
  fit <- prediction_intervals(long, long$a, long[n:1, ], alpha = c(0.1, 0.2))
  expect_identical(rownames(fit$intervals), make.unique(rep(rev(rownames(long)), 2)))
  expect_identical(fit$pilot, rownames(long)[prediction_intervals(bare, long$a, bare, alpha = c(0.1, 0.2))$pilot])
})

test_that("long row names stay with a result, in a file and in a record", {
  results <- list(
    kde_prediction_set(long), prediction_band(long, long$a), drift_check(long),
    prediction_intervals(long, long$a, long), evaluate(classify(bare, classes, long), classes)
  )
  reopened <- lapply(results, function(result) from_record(as.vector(to_record(result))))
  for (copies in list(results, through_file(results), reopened)) {
    for (result in copies[1:2]) expect_equal(result$pilot[1:2], long[rownames(result$pilot), ])
    for (result in copies[3:5]) expect_identical(rownames(tidy(result)), rownames(long))
  }
})

test_that("long text labels are their factor", {
  expect_identical(classify(bare, classes, bare[1:3, ])$steps, classify(bare, factor(classes), bare[1:3, ])$steps)
  for (blank in c(NA, "")) expect_error(learn(bare, replace(classes, 1100, blank)), "row 1100 is missing")
})

test_that("long names are there when Python needs them", {
  long$b[[3]] <- NA
  expect_error(kde_prediction_set(long), "row 3 (index 'é1198') is missing", fixed = TRUE)
  wide <- matrix(sin(1:(20 * n)), 20, dimnames = list(NULL, rownames(long)))
  s <- prediction_set(wide, "mean")
  expect_equal(unname(s$pvalues(rev(wide[1, ]))), s$pvalues(wide[1, , drop = FALSE]))
})
