test_that("explain names the column that is to blame", {
  s <- kde_prediction_set(iris[1:4])
  found <- s$explain(rbind(iris[1, 1:4], replace(iris[51, 1:4], "Petal.Width", 0.2)))
  expect_equal(found$row, rep(1:2, each = 4))
  expect_equal(found$column, rep(names(iris)[1:4], 2))
  expect_equal(found$nearest[1:4], found$value[1:4])
  expect_equal(which.max(found$p_without[5:8]), 4)
  expect_true(s$contains(matrix(found$nearest[5:8], 1)))
  expect_equal(kde_prediction_set(unname(as.matrix(faithful)))$explain(cbind(3, 90))$column, c("V1", "V2"))
})

test_that("a set of many columns has a panel for each pair", {
  s <- kde_prediction_set(iris[1:4], method = "split")
  drawn <- ggplot2::ggplot_build(autoplot(s, new = iris[1, ]))
  expect_length(unique(drawn$data[[2]]$PANEL), 6)
  expect_equal(autoplot(s, columns = c("Petal.Width", "Sepal.Length"))$labels$x, "Petal.Width")
  expect_equal(autoplot(kde_prediction_set(unname(as.matrix(iris[1:3]))), columns = c(3, 1))$labels$x, "Column 3")
  expect_error(autoplot(s, columns = "Species"), "Species")
})

test_that("tails gives Wilks's limits", {
  limit <- prediction_set(1:59, score = score_tails("upper"), alpha = 0.05, confidence = 0.95)
  expect_equal(limit$regions[c("lower", "upper")], data.frame(lower = -Inf, upper = 59))
  expect_equal(unlist(prediction_set(1:39, score = "tails")$regions[c("lower", "upper")]), c(lower = 2, upper = 38))
})
