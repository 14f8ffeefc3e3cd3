n <- 60
named <- data.frame(a = sin(1:n), b = cos(2 * 1:n), row.names = paste0("é", n:1))
bare <- `rownames<-`(named, NULL)
classes <- rep(c("u", "v"), n / 2)

test_that("row names come back on every answer", {
  expect_identical(conformal_pvalues(bare, named), `rownames<-`(conformal_pvalues(bare, bare), rownames(named)))
  expect_named(prediction_set(bare, "mean")$contains(as.matrix(named)), rownames(named))
  expect_identical(rownames(ranks(1:9, stats::setNames(named$a, classes))), make.unique(classes))
  fit <- prediction_intervals(named, named$a, named[n:1, ], alpha = c(0.1, 0.2))
  expect_identical(rownames(fit$intervals), make.unique(rep(rev(rownames(named)), 2)))
  expect_identical(fit$pilot, rownames(named)[prediction_intervals(bare, named$a, bare, alpha = c(0.1, 0.2))$pilot])
})

test_that("row names stay with a result, in a file and in a record", {
  results <- list(
    kde_prediction_set(named, method = "split"), prediction_band(named, named$a), drift_check(named),
    prediction_intervals(named, named$a, named), evaluate(classify(bare, classes, named), classes)
  )
  for (copies in list(results, through_file(results), lapply(lapply(results, to_record), from_record))) {
    for (result in copies[1:2]) expect_equal(result$pilot[1:2], named[rownames(result$pilot), ])
    for (result in copies[3:5]) expect_identical(rownames(tidy(result)), rownames(named))
  }
})

test_that("an error quotes the row's name, and runs nothing twice", {
  named$b[[3]] <- NA
  expect_error(kde_prediction_set(named), "row 3 (index 'é58') is missing", fixed = TRUE)
  calls <- 0
  failing <- function(points) as.character(calls <<- calls + 1)
  expect_error(prediction_set(stats::setNames(sin(1:1200), 1:1200), failing), class = "confsets_error")
  expect_identical(calls, 1)
})

test_that("a user's column is never taken for a position", {
  X <- data.frame(row = 1:40, cell = 40:1 %% 7L)
  pilot <- prediction_set(X, "mean", method = "split")$pilot
  expect_equal(pilot, X[rownames(pilot), ])
})
