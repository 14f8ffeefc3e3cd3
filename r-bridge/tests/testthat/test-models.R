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

test_that("intervals go round any trained model, with the width that its residuals imply", {
  formula <- Petal.Width ~ log(Petal.Length) + Species
  line <- lm(formula, training)
  forest <- ranger::ranger(Petal.Width ~ Petal.Length, training, num.trees = 20, seed = 1)
  curve <- loess(Petal.Width ~ Petal.Length, training, surface = "direct")
  on_response <- function(model) list(model, function(rows) as.vector(predict(model, rows, type = "response")))
  cases <- list(
    on_response(line), on_response(glm(formula, Gamma("log"), training)),
    on_response(mgcv::gam(Petal.Width ~ s(Petal.Length, k = 4), Gamma("log"), training)),
    list(forest, function(rows) predict(forest, rows)$predictions),
    list(parsnip::fit(workflows::workflow(formula, parsnip::linear_reg()), training), on_response(line)[[2]]),
    list(curve, function(rows) unname(predict(curve, rows)))
  )
  for (case in cases) {
    r <- prediction_intervals(Petal.Width ~ ., data = calibration, fitted = case[[1]], width = "constant")
    # The ceiling of 41 * 0.9.
    half <- sort(abs(calibration$Petal.Width - case[[2]](calibration)))[[37]]
    expect_equal(predict(through_file(r), new)$upper, case[[2]](new) + half)
    expect_equal(predict(r, new[1, ])$fit, case[[2]](new)[[1]])
  }
  expect_error(prediction_intervals(formula, calibration, model = line), "already trained as fitted")
})

test_that("a function trains a model on the pilot's rows, as the user holds them", {
  rows <- transform(flowers, day = as.Date("2024-01-01") + 1:150, name = as.character(Species))
  pilots <- list()
  train <- function(data) {
    pilots[[length(pilots) + 1]] <<- data
    lm(log(Petal.Width) ~ Petal.Length + name + day, data)
  }
  r <- prediction_intervals(log(Petal.Width) ~ Petal.Length + name + day, data = rows, model = train)
  pilot <- pilots[[which.max(sapply(pilots, nrow))]]
  expect_setequal(as.integer(rownames(pilot)), r$pilot)
  expect_identical(pilot, rows[rownames(pilot), c("Petal.Width", "Petal.Length", "name", "day")])
  calls <- length(pilots)
  fits <- predict(through_file(r), rows[1:3, ])$fit
  expect_length(pilots, calls)
  expect_equal(fits, unname(predict(train(pilot), rows[1:3, ])))

  fit <- function(...) predict(prediction_intervals(...), cars[1:2, "speed", drop = FALSE])$fit
  expected <- fit(dist ~ speed, cars, model = function(data) lm(dist ~ speed, data))
  expect_equal(fit(cars["speed"], cars$dist, model = function(data) lm(y ~ speed, data)), expected)
  expect_equal(fit(cars$speed, cars$dist, model = function(data) lm(y ~ x, data)), expected)
  expect_equal(fit(cars["speed"], cars["dist"], model = function(X, y) lm(y ~ speed, X)), expected)
})

test_that("a model is given the variable of its offset argument", {
  rate <- glm(carb ~ wt, poisson, mtcars[1:12, ], offset = log(hp))
  r <- prediction_intervals(carb ~ wt, data = mtcars[13:32, ], fitted = rate)
  expect_equal(predict(r, mtcars[1:2, ])$fit, unname(fitted(rate)[1:2]))
})

test_that("a model that cannot be used as it is gets a way out", {
  expect_error(prediction_intervals(mpg ~ wt, data = mtcars, model = lm), "function(data) lm(", fixed = TRUE)
  spline <- smooth.spline(mtcars$wt[1:12], mtcars$mpg[1:12])
  expect_error(prediction_intervals(mpg ~ wt, data = mtcars[13:32, ], fitted = spline), "list for a smooth.spline")
})

test_that("a result names the user's model", {
  line <- lm(Petal.Width ~ Petal.Length, training)
  r <- through_file(prediction_intervals(Petal.Width ~ Petal.Length, calibration, fitted = line))
  expect_output(print(r), "model lm\n")
  expect_identical(summary(r)$model, "lm")
  expect_output(print(regression_set(dist ~ speed, cars, model = function(data) glm(dist ~ speed, data = data))), "glm")
  logistic <- glm(Species ~ Sepal.Length, binomial, training)
  expect_output(print(classify(Species ~ ., calibration, new, fitted = logistic)), "the fitted glm")
})

test_that("a linear model that has seen the ranked rows, or predicts something else, does not pass in silence", {
  around <- function(model, data = calibration) prediction_intervals(Petal.Width ~ Petal.Length, data, fitted = model)
  expect_error(around(lm(Petal.Width ~ poly(Petal.Length, 2), two)), "guarantee would be lost")
  expect_silent(around(lm(Petal.Width ~ Petal.Length, tibble::as_tibble(training)), tibble::as_tibble(calibration)))
  expect_warning(around(lm(log(Petal.Width) ~ Petal.Length, training)), "predicts log(Petal.Width)", fixed = TRUE)
  expect_error(around(lm(training$Petal.Width ~ training$Petal.Length), two[51:100, ]), "ignores new rows")
  expect_error(regression_set(dist ~ speed, cars, model = function(data) lm(dist ~ speed, cars)), "outside the pilot")
  expect_error(forecast_intervals(Nile, arima(Nile, c(1, 0, 0))), "one fit to the whole series")
})

test_that("a model that fails on a blank column, as identifiers are looked for, is not disturbed", {
  rows <- transform(quakes[1:200, ], day = as.Date("2024-01-01") + 1:200)
  picky <- function(X) {
    if (anyNA(X$day) || !inherits(X$day, "Date")) stop(warning("no day"))
    15 * X$mag
  }
  expect_silent(prediction_intervals(stations ~ mag + day, rows, fitted = picky))
})
