test_that("score_auto() is the default for labels", {
  new <- iris[c(1, 71, 150), ]
  expect_equal(
    classify(iris[1:4], iris$Species, new, score = score_auto())$pvalues,
    classify(iris[1:4], iris$Species, new)$pvalues
  )
})

test_that("an ordered factor counts as its codes", {
  size <- cut(flowers$Petal.Length, 6, ordered_result = TRUE)
  # In a stream, since classify() shuffles by the rows' numbers, which a factor's codes are not.
  pvalues <- function(X) conjugate_predict_stream(X, flowers$Species, score = "knn")$pvalues
  expect_equal(pvalues(data.frame(size)), pvalues(data.frame(size = as.integer(size) - 1)))
})

test_that("a scikit-learn outlier detector is a score for points", {
  batch <- data.frame(eruptions = c(4.4, 3), waiting = c(80, 200))
  found <- detect_anomalies(faithful, batch, score = sklearn_model("LocalOutlierFactor", n_neighbors = 10))
  expect_equal(found$anomaly, c(FALSE, TRUE))
})
