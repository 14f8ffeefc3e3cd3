test_that("glass that is not from windows is found, though it is most of the batch", {
  utils::data("Glass", package = "mlbench", envir = environment())
  window <- Glass$Type %in% 1:3
  set.seed(1)
  found <- replicate(20, {
    data <- sample(which(window), 130)
    flags <- suppressWarnings(detect_anomalies(Glass[data, 1:9], Glass[-data, 1:9]))$anomaly
    sum(flags[!window[-data]])
  })
  expect_gte(median(found), 44)
})

test_that("one table is screened, under its row names and in any order", {
  cars <- mtcars[c("mpg", "hp", "wt")]
  cars["Valiant", "wt"] <- 34.6
  screened <- conformal_pvalues(cars)
  expect_identical(rownames(screened), rownames(cars))
  expect_identical(screened["Valiant", "p_value"], min(screened$p_value))
  expect_lte(screened["Valiant", "p_value"], 2 / 32)
  expect_equal(conformal_pvalues(cars[32:1, ])$p_value, rev(screened$p_value))
  expect_equal(conformal_pvalues(~ mpg + hp + wt, cars), screened)
  expect_named(conformal_pvalues(iris, by = "Species"), c("Species", "p_value"))
})

test_that("a table compared with itself is sent to conformal_pvalues", {
  expect_error(detect_anomalies(faithful, faithful), "conformal_pvalues(data)", fixed = TRUE)
})
