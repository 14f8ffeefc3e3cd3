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
