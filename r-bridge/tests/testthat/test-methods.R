test_that("a set has the usual methods", {
  s <- kde_prediction_set(two_bumps, alpha = c(0.2, 0.5), bandwidth = 1)
  expect_output(print(s), "covers at least 80%")
  expect_identical(summary(s), s$summary)
  expect_identical(glance(s), s[["summary"]])
  expect_identical(as.data.frame(s), s$regions)
  expected <- data.frame(row = 1:2, alpha = 0.2, p_value = c(1, 0.1), contains = c(TRUE, FALSE))
  expect_equal(predict(s, c(1, 6), alpha = 0.2), expected)
  expect_identical(nrow(predict(s)), 18L)
  expect_named(augment(s, c(1, 6)), c("value", ".alpha", ".p_value", ".contains"))
  expect_named(predict(oracle_set(distribution_bimodal()), 3), c("row", "alpha", "contains"))
})

test_that("augment keeps the caller's columns beside their own answers", {
  new <- tibble::tibble(id = c("odd", "usual"), waiting = c(90, 55), eruptions = 2)
  added <- augment(kde_prediction_set(faithful, alpha = c(0.1, 0.2)), new)
  expect_s3_class(added, "tbl_df")
  expect_identical(added$.contains, added$id == "usual")
  expect_named(augment(kde_prediction_set(precip), unname(faithful[2])), c("V1", ".alpha", ".p_value", ".contains"))
  steps <- augment(flower_stream(alpha = c(0.1, 0.2)), flowers)
  expect_identical(steps$.label, steps$Species)
  fit <- prediction_intervals(mtcars[-1], mtcars$mpg, mtcars[1:3, ], alpha = c(0.1, 0.2))
  expect_identical(augment(fit, mtcars[1:3, ])$mpg, rep(mtcars$mpg[1:3], 2))
  expect_error(augment(flower_stream(), flowers[1:3, ]), "3 rows but the result has 150")
  expect_named(augment(prediction_band(faithful[2], faithful[1]))[1:2], c("waiting", ".alpha"))
})

test_that("a stream predicts by its own rule, and is scored later", {
  r <- conformal_predict_stream(flowers[1:4], flowers$Species, score = "knn")
  strange <- flowers[1, 1:4] * 100
  expect_true(predict(r, strange)$empty)
  expect_false(predict(r$state, strange)$empty)
  today <- conjugate_predict_stream(iris[1:2, ], state = r$state)
  expect_identical(today$steps$error, c(NA, NA))
  expect_identical(evaluate(today, c("setosa", "virginica"))$steps$error, c(FALSE, TRUE))
  expect_identical(glance(drift_check(precip, rng = 1))$n, 70L)
})

test_that("results are read-only, and list their fields", {
  r <- flower_stream()
  expect_true(all(c("steps", "state", "sets", "pvalues") %in% names(r)))
  expect_error(r$steps <- NULL, "cannot be changed")
  expect_error(r$stepz, "no field 'stepz'.*steps")
  expect_error(r$sets(0.1, 2), "too many arguments")
  expect_output(str(list(r)), "confsets_stream_result")
})

test_that("a hole is left unpainted", {
  circle <- cbind(cos(1:60), sin(1:60))
  ring <- kde_prediction_set(circle, bandwidth = 0.2)
  expect_identical(unique(ring$regions$ring), 1:2)
  expect_identical(centre_red(autoplot(ring)), 255L)
  expect_lt(centre_red(autoplot(prediction_set(circle, "mean"))), 200)
})

test_that("a set on the line is drawn at its intervals", {
  s <- kde_prediction_set(two_bumps, alpha = c(0.2, 0.25), bandwidth = 1)
  bars <- ggplot2::layer_data(autoplot(s), 3)
  expect_equal(bars$xmin, s$regions$lower)
  expect_length(unique(bars$ymax), 2)
})

test_that("every plot draws, in silence", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  s <- kde_prediction_set(faithful, alpha = c(0.1, 0.5))
  r <- flower_stream(alpha = c(0.1, 0.2))
  fit <- prediction_intervals(mtcars[-1], mtcars$mpg, mtcars, model = "lasso")
  everything <- suppressWarnings(lapply(list(1:3, faithful[1:3, ]), kde_prediction_set))
  plots <- list(
    autoplot(s, new = faithful[1:2, ] * c(1, 100)) + autolayer(s), autoplot(s, kind = "cluster_tree"),
    autoplot(everything[[1]]), autoplot(everything[[2]]), autoplot(oracle_set(distribution_bimodal())),
    autoplot(prediction_set(outer(sin(1:30), 1:5), "pseudo_density"), new = 1:5),
    autoplot(r), autoplot(r, "scores", alpha = 0.1, step = 1), autoplot(classify(iris[1:4], iris[5], iris)),
    autoplot(drift_check(precip)), autoplot(prediction_band(trees[1:2], trees[3]), along = 2),
    autoplot(fit, mtcars$mpg), autoplot(fit, kind = "tuning"), control_chart(detect_anomalies(1:99, c(5, 500))),
    autoplot(coverage_study(list(a = kde_prediction_set), distribution_bimodal(), n = c(5, 20), repeats = 2))
  )
  for (plot in plots) expect_silent(print(plot))
  expect_s3_class(s$plot_tuning(), "ggplot")
})

test_that("augment refuses other rows of the same number", {
  cars <- data.frame(wt = mtcars$wt, gear = factor(mtcars$gear), hp = as.integer(mtcars$hp))
  results <- list(
    classify(cars, mtcars$am, cars), drift_check(cars),
    conformal_predict_stream(cars, mtcars$am, state = learn(cars[32:1, ], mtcars$am)), drift_check(cars$wt)
  )
  for (result in results) {
    expect_identical(augment(result, cbind(id = 1:32, cars[3:1]))$id, 1:32)
    expect_identical(augment(result, as.list(cars))$gear, cars$gear)
    expect_error(augment(result, cars[c(2, 1, 3:32), ]), "not what the result was made from", class = "confsets_error")
  }
  expect_error(augment(results[[1]], transform(cars, gear = rev(gear))), "not what")
  fit <- prediction_intervals(cars, mtcars$mpg, cars)
  expect_equal(augment(fit, cars[32:1, ])$.fit, rev(fit$intervals$fit))
})

test_that("classes with levels of their own get a line each", {
  r <- flower_stream(alpha = c(setosa = 0.05, versicolor = 0.1, virginica = 0.2), by_class = TRUE)
  expect_setequal(ggplot2::layer_data(autoplot(r, "error"), 2)$y, c(0.05, 0.1, 0.2))
})

test_that("predict gives sets and p-values, and evaluate takes whatever it gave", {
  r <- flower_stream(alpha = c(0.1, 0.3))
  new <- iris[c(1, 71, 150), ]
  today <- conjugate_predict_stream(new, state = r$state)
  expect_equal(predict(r, new, type = "pvalues"), today$pvalues, ignore_attr = "prediction")
  sets <- predict(r, new, type = "sets", alpha = 0.3)
  expect_equal(sets, today$sets(0.3), ignore_attr = "prediction")
  for (predicted in list(sets, predict(r, new), through_file(sets))) {
    expect_identical(evaluate(predicted, new$Species)$steps, evaluate(today, new$Species)$steps)
  }
  expect_error(evaluate(sets[3:1, ], new$Species), "unchanged")
  expect_identical(augment(r, newdata = new)$.decision, today$steps$decision)
})

test_that("an incomplete row gets NA, and the others their answers", {
  new <- transform(iris[c(1, 51, 101), ], Sepal.Length = c(5, NA, 6), note = NA)
  results <- list(
    prediction_set(iris[1:2], "mean", c(0.1, 0.3)), prediction_set(~ log(Sepal.Length), iris, "mean"),
    prediction_band(iris[1], iris[[3]], alpha = c(0.1, 0.3)), flower_stream(alpha = c(0.1, 0.3)), flower_stream()$state,
    prediction_intervals(Petal.Length ~ Sepal.Length, iris, alpha = c(0.1, 0.3)), regression_set(iris[1], iris[3])
  )
  for (result in results) {
    added <- augment(result, newdata = new)
    gap <- is.na(added$Sepal.Length)
    expect_equal(added[!gap, ], augment(result, newdata = new[-2, ]), ignore_attr = "row.names")
    expect_identical(added$.alpha[gap], unique(added$.alpha))
    expect_true(all(is.na(added[gap, setdiff(names(added), c(names(new), ".alpha"))])))
    expect_identical(nrow(predict(result, new[2, ])), sum(gap))
  }
  expect_identical(predict(prediction_set(precip, "mean"), c(30, NA))$contains, c(TRUE, NA))
  sets <- predict(results[[5]], new, type = "sets")
  expect_identical(rownames(sets), rownames(new))
  expect_identical(as.character(evaluate(sets, new$Species)$steps$label), c("setosa", "virginica"))
})

test_that("summary, augment and single brackets work on every result", {
  study <- coverage_study(list(a = function(x) prediction_set(x, "mean")), distribution_gaussian(1), 20, 2)
  expect_identical(augment(study), study$draws)
  x <- data.frame(rain = unname(precip))
  results <- list(
    prediction_set(x, "mean"), oracle_set(distribution_gaussian(1)), prediction_band(x, sqrt(x$rain)), drift_check(x),
    learn(x, x$rain > 30), classify(x, x$rain > 30, x), prediction_intervals(x, x$rain), regression_set(x, x$rain),
    regression_set(x, x)$at(30), forecast_intervals(x)
  )
  for (result in results) expect_identical(unique(augment(result, newdata = x[1:2, , drop = FALSE])$rain), x$rain[1:2])
  for (result in c(results, list(study))) expect_s3_class(summary(result), "data.frame")
  expect_output(print(summary(score_knn(3))), "k=3")
  expect_identical(study[c("summary", "draws")], list(summary = study$summary, draws = study$draws))
})

test_that("augment recognises a stream's rows when some were left out", {
  results <- list(
    conjugate_predict_stream(airquality[1:4], airquality$Month > 6, score = "knn", na.rm = TRUE),
    drift_check(airquality[1:4], na.rm = TRUE)
  )
  for (result in results) {
    added <- augment(result, airquality)
    expect_identical(is.na(c(added$.size, added$.p_value)), !complete.cases(airquality))
    expect_error(augment(result, airquality[c(2, 1, 3:153), ]), "not what")
  }
})
