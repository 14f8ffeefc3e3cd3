two <- droplevels(flowers[flowers$Species != "setosa", ])
training <- two[1:50, ]
calibration <- two[51:90, ]
new <- two[91:100, ]

test_that("any model's probabilities are the score, under their classes' names", {
  formula <- Species ~ Sepal.Length + log(Sepal.Width)
  logistic <- glm(formula, binomial, training)
  additive <- mgcv::gam(Species ~ s(Sepal.Length, k = 3), binomial, training)
  forest <- ranger::ranger(Species ~ Sepal.Length, training, num.trees = 20, probability = TRUE, seed = 1)
  flow <- parsnip::fit(workflows::workflow(formula, parsnip::logistic_reg()), training)
  second <- function(model) function(rows) as.vector(predict(model, rows, type = "response"))
  cases <- list(
    list(logistic, second(logistic)), list(additive, second(additive)), list(flow, second(logistic)),
    list(forest, function(rows) predict(forest, rows)$predictions[, "virginica"])
  )
  # In another order than the models know.
  reordered <- transform(calibration, Species = relevel(Species, "virginica"))
  for (case in cases) {
    chances <- function(rows) cbind(versicolor = 1 - case[[2]](rows), virginica = case[[2]](rows))
    expected <- classify(chances(calibration), calibration$Species, chances(new), score = "probabilities")$pvalues
    r <- classify(Species ~ ., data = reordered, X_new = new, fitted = case[[1]])
    expect_equal(r$pvalues[names(expected)], expected, ignore_attr = TRUE)
    expect_equal(predict(through_file(r), new[1, ], type = "pvalues"), r$pvalues[1, ], ignore_attr = TRUE)
  }
  without_formula <- classify(calibration[1:4], calibration$Species, new, fitted = logistic)
  expect_identical(without_formula$sets(), classify(Species ~ Petal.Width, calibration, new, fitted = logistic)$sets())
})

test_that("what is no model is refused", {
  expect_error(classify(Species ~ ., calibration, new, fitted = faithful), "class data.frame, .*no predict")
  voting <- ranger::ranger(Species ~ ., training, num.trees = 5, seed = 1)
  expect_error(classify(Species ~ ., calibration, new, fitted = voting), "probability = TRUE")
})
