cars <- transform(mtcars, gear = factor(gear), name = rownames(mtcars))

test_that("a formula gives the set of its terms, and is applied to new rows", {
  by_hand <- prediction_set(data.frame(log(cars$wt), cars$mpg), "mean", 0.2)
  new <- data.frame(mpg = c(20, 35, 15), wt = c(3, 3, 4))
  expected <- by_hand$pvalues(cbind(log(new$wt), new$mpg))
  passing_on <- function(...) prediction_set(...)
  sets <- list(
    prediction_set(~ log(wt) + mpg, cars, "mean", 0.2), passing_on(~ log(wt) + mpg, data = cars, "mean", al = 0.2),
    cars |> prediction_set(~ log(wt) + mpg, score = "mean", alpha = 0.2),
    with(cars, prediction_set(~ log(wt) + mpg, score = "mean", alpha = 0.2))
  )
  for (s in c(sets, list(through_file(sets[[1]]), from_record(to_record(sets[[1]]))))) {
    expect_equal(s$pvalues(new), expected)
    expect_equal(augment(s, tibble::as_tibble(new))$.contains, expected > 0.2)
  }
  s <- sets[[1]]
  expect_identical(nrow(predict(s)), 32L)
  expect_equal(coverage_check(s, new)$coverage, mean(expected > 0.2))
  expect_equal(conformal_pvalues(~ log(wt) + mpg, cars, new, "mean")$p_value, expected)
  expect_equal(unname(s$pvalues(unlist(new[1, ]))), expected[[1]])
  wt <- 1:3
  expect_error(s$contains(new["mpg"]), "lacks the formula's variable 'wt'")
  expect_error(s$contains(c(3, 20)), "data frame with the formula's variables")
  expect_identical(prediction_set(~ log(wt), cars, "mean")$contains(c(3, 1.1)), c(TRUE, FALSE))
})

test_that("dots, minus signs, factors, odd names, bases and interactions become the right columns", {
  columns <- function(formula, data = cars) {
    design <- design_of(learn(formula, data))
    expect_equal(columns_of(design, data[2:3, ]), columns_of(design, data)[2:3, , drop = FALSE], ignore_attr = TRUE)
    design$columns
  }
  expect_identical(columns(am ~ . - name), setdiff(names(mtcars), "am"))
  expect_identical(
    columns(am ~ factor(cyl) + poly(wt, 2, raw = TRUE) - 1), c("factor(cyl)", paste0("poly(wt, 2, raw = TRUE).", 1:2))
  )
  expect_length(columns(am ~ splines::ns(wt, knots = 3, Boundary.knots = c(1, 6))), 2)
  expect_identical(columns(am ~ wt * gear), c("wt", "gear", "wt:gear4", "wt:gear5"))
  expect_identical(columns(am ~ wt:hp), "wt:hp")
  power <- 2
  expect_identical(columns(am ~ I(wt^power) + scale(hp, 150, 70)), c("I(wt^power)", "scale(hp, 150, 70)"))
  odd <- stats::setNames(cars[c("am", "wt", "hp")], c("is manual", "a`); stop('x')", "h p"))
  expect_identical(columns(`is manual` ~ ., odd), names(odd)[2:3])
})

test_that("a formula that cannot be honoured says why", {
  expect_error(kde_prediction_set(~ I(wt - mean(wt)), cars), "I\\(wt - mean\\(wt\\)\\) depends on other rows")
  expect_error(learn(am ~ cut(wt, 3), cars), "depends on other rows")
  expect_error(kde_prediction_set(mpg ~ wt, cars), "no response here")
  expect_error(prediction_band(~wt, cars), "needs a response")
  expect_error(prediction_band(mpg ~ weight, cars), "no column 'weight'")
  expect_error(prediction_band(mpg ~ 1, cars), "names no columns")
  expect_error(prediction_band(mpg ~ wt + offset(hp), cars), "offset")
  expect_error(prediction_band(cars$wt, cars$mpg, data = cars), "data goes with a formula")
  expect_error(learn(am ~ ., cars), "'name'.*factor\\(\\)")
  expect_error(prediction_band(Ozone ~ Wind, airquality), "'Ozone', row 5 is missing")
})

test_that("a band takes a formula, and finds new responses among the new rows", {
  band <- prediction_band(log(eruptions) ~ sqrt(waiting), data = faithful)
  by_hand <- prediction_band(sqrt(faithful$waiting), log(faithful$eruptions))
  new <- data.frame(waiting = c(50, 80), eruptions = c(2, 2))
  expect_equal(predict(band, new["waiting"]), predict(by_hand, sqrt(new$waiting)))
  expect_identical(band$contains(new), c(TRUE, FALSE))
  expect_identical(band$contains(new, log(c(4.5, 4.5))), c(FALSE, TRUE))
})

test_that("labels take a formula, and a state goes on with it", {
  new <- flowers[141:150, ]
  old <- flowers[1:140, ]
  expected <- classify(old[1:4], old$Species, new, score = "knn")$pvalues
  expect_identical(classify(Species ~ ., data = old, X_new = new, score = "knn")$pvalues, expected)
  expect_identical(classify(Species ~ ., old, new, score = "knn")$pvalues, expected)

  formula <- Species ~ poly(Petal.Length, 2, raw = TRUE) + log(Petal.Width)
  state <- conjugate_predict_stream(formula, old, score = "knn")$state
  features <- function(rows) unname(cbind(rows$Petal.Length, rows$Petal.Length^2, log(rows$Petal.Width)))
  by_hand <- conjugate_predict_stream(features(old), old$Species, score = "knn")$state
  later <- conjugate_predict_stream(formula, new, state = through_file(state))
  expected <- conjugate_predict_stream(features(new), new$Species, state = by_hand)
  expect_equal(later$pvalues, expected$pvalues, ignore_attr = TRUE)
  expect_identical(augment(later, new)$.label, new$Species)
  expect_identical(evaluate(predict(later, new), new)$steps$label, new$Species)
  expect_error(learn(Species ~ Petal.Width, new, state = state), "contradicts the state's")
})

test_that("regression takes several responses, and leaves out incomplete rows", {
  s <- regression_set(cbind(log(Ozone), Temp) ~ Wind + factor(Month), data = airquality, na.rm = TRUE)
  rows <- airquality[!is.na(airquality$Ozone), ]
  features <- data.frame(rows$Wind, factor(rows$Month))
  by_hand <- regression_set(features, cbind(log(rows$Ozone), rows$Temp))
  expected <- by_hand$pvalues(features[1:5, ], cbind(log(rows$Ozone), rows$Temp)[1:5, ])
  expect_equal(unname(s$pvalues(rows[1:5, ])), expected)
  expect_equal(s$at(rows[1, ])$pvalues(c(log(41), 67)), expected[[1]])
  expect_identical(coverage_check(s, rows[1:5, ])$coverage[[1]], mean(expected > 0.1))
})

test_that("a term may not take its constants from the ranked rows", {
  for (term in c("poly(wt, 2)", "scale(wt)", "splines::ns(wt, 3)", "splines::ns(wt, knots = 3)", "splines::bs(wt)")) {
    expect_error(prediction_set(reformulate(c("mpg", term)), cars, "mean"), paste(term, "depends on"), fixed = TRUE)
  }
})

test_that("a formula's constants and functions stay as they were", {
  power <- 2
  shrink <- function(x) x / 2
  s <- prediction_set(~ I(wt^power) + shrink(mpg), cars, "mean")
  expected <- s$pvalues(cars)
  power <- 3
  rm(shrink)
  expect_identical(s$pvalues(cars), expected)
  expect_identical(through_file(s)$pvalues(cars), expected)
})

test_that("so do those that its functions name", {
  power <- 2
  raise <- function(x, times = 1) if (times) raise(x^power, times - 1) else x
  shrink <- function(x) raise(x) / 2
  s <- prediction_set(~ shrink(wt), cars, "mean")
  power <- 3
  rm(raise)
  expect_equal(through_file(s)$pvalues(cars), prediction_set(cars$wt^2, "mean")$pvalues(cars$wt^2), ignore_attr = TRUE)
})

test_that("a term in brackets stays one term", {
  design <- design_of(learn(am ~ wt + (hp > 150) + (mpg > 20):qsec, cars))
  expected <- with(cars, list(wt, hp > 150, (mpg <= 20) * qsec, (mpg > 20) * qsec))
  expect_equal(unname(as.list(columns_of(design, cars))), expected)
  expect_error(learn(am ~ wt + (1 | gear), cars), "by = or subjects =")
})

test_that("a factor's codes mean the same in new rows", {
  s <- prediction_set(~ as.numeric(gear) + wt, cars, "mean")
  expected <- s$pvalues(data.frame(gear = factor(5, 3:5), wt = 5))
  expect_identical(s$pvalues(data.frame(gear = factor(5), wt = 5)), expected)
  expect_identical(s$pvalues(data.frame(gear = "5", wt = 5)), expected)
})

test_that("caps, imputed values, quantiles and responses may not read other rows either", {
  gaps <- transform(cars, hp = replace(hp, 2, NA))
  formulas <- c(
    mpg ~ pmin(wt, quantile(wt, 0.95)), mpg ~ ifelse(is.na(hp), mean(hp, na.rm = TRUE), hp), rank(mpg) ~ wt,
    mpg ~ cut(wt, quantile(wt), FALSE, TRUE), mpg ~ poly(wt - mean(wt), 2), I(mpg / max(mpg)) ~ wt
  )
  for (formula in formulas) expect_error(prediction_intervals(formula, gaps), "depends on other rows")
})

test_that("a basis makes the model an lm of the pilot's rows alone", {
  rows <- flowers[1:140, ]
  new <- flowers[141:150, ]
  formulas <- c(
    Petal.Width ~ poly(Petal.Length, 2) + Species, log(Petal.Width) ~ splines::ns(Petal.Length, 3),
    Petal.Width ~ scale(Petal.Length) * Species, Petal.Width ~ splines::bs(Petal.Length, 5)
  )
  for (formula in formulas) {
    r <- expect_silent(prediction_intervals(formula, rows, width = "constant"))
    expect_output(print(r), "model lm")
    pilot <- rownames(rows) %in% r$pilot
    fit <- function(at) unname(suppressWarnings(predict(lm(formula, rows[pilot, ]), at)))
    errors <- abs(eval(formula[[2]], rows) - fit(rows))[!pilot]
    expect_equal(predict(through_file(r), new)$upper, fit(new) + sort(errors)[[ceiling(0.9 * (length(errors) + 1))]])
  }
  both <- regression_set(cbind(Petal.Width, Sepal.Width) ~ poly(Petal.Length, 2), rows)
  expect_identical(summary(both)$model, "lm")
  expect_length(both$contains(new[1, ]), 1)
  # A class of one row is often absent from the pilot.
  expect_identical(nrow(predict(prediction_intervals(mpg ~ poly(wt, 2) + factor(carb), cars), cars)), 32L)
  air <- prediction_intervals(Ozone ~ splines::ns(Solar.R, 3), airquality, na.rm = TRUE)
  expect_identical(is.na(predict(air, airquality[4:5, ])$fit), c(FALSE, TRUE))
  expect_error(prediction_intervals(mpg ~ poly(wt, 2), cars, model = "auto"), "raw = TRUE")
})

test_that("a basis is noticed in sorted doses, takes one new row, and outlives its attached package", {
  expect_error(learn(supp ~ poly(dose, 2), ToothGrowth[order(ToothGrowth$dose), ]), "depends on other rows")
  for (formula in c(mpg ~ poly(wt, qsec, degree = 2), mpg ~ poly(wt, qsec, degree = 2, raw = TRUE))) {
    r <- prediction_intervals(formula, cars)
    expect_equal(predict(r, cars[1, ]), predict(r, cars[1:2, ])[1, ])
  }
  r <- withr::with_package("splines", prediction_intervals(mpg ~ ns(wt, 2), cars))
  expect_equal(predict(through_file(r), cars), predict(prediction_intervals(mpg ~ splines::ns(wt, 2), cars), cars))
})

test_that("scale()'s constants change no default answer, and so is accepted there", {
  expect_equal(kde_prediction_set(~ scale(wt) + mpg, cars)$pvalues(cars[1:5, ]),
               kde_prediction_set(~ wt + mpg, cars)$pvalues(cars[1:5, ]))
  intervals <- function(formula) predict(prediction_intervals(formula, cars), cars[1:2, ])
  # A positive column may be logged, so these have both signs, as a scaled one has.
  expect_equal(intervals(mpg ~ scale(wt) + hp), intervals(mpg ~ I(wt - 3) + hp), tolerance = 1e-6)
  upper <- intervals(scale(mpg) ~ wt)$upper * sd(cars$mpg) + mean(cars$mpg)
  expect_equal(upper, intervals(I(mpg - 20) ~ wt)$upper + 20, tolerance = 1e-4)
  expect_error(kde_prediction_set(~ scale(wt), cars, bandwidth = 1), "center and scale")
})
