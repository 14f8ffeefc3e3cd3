test_that("several columns in by give a group for each combination", {
  rows <- transform(flowers, wide = Sepal.Width > 3.05 - 0.3 * (Species != "setosa") + 0.3 * (Species == "setosa"))
  by <- c("Species", "wide")
  s <- prediction_set(~ Petal.Length + Sepal.Length, rows, "mean", 0.2, by = by)
  expect_identical(summary(s)$n, as.vector(t(table(rows[by]))))
  alone <- prediction_set(~ Petal.Length + Sepal.Length, rows[rows$Species == "setosa" & rows$wide, ], "mean", 0.2)
  expect_identical(s$group(list("setosa", TRUE))$regions, alone$regions)
  expect_identical(predict(s)$p_value, predict(s, own_rows(s))$p_value)
  expect_named(s$groups, by)
  expect_identical(is.na(predict(s, transform(rows[1:2, ], wide = c(NA, TRUE)))$contains), c(TRUE, FALSE))
  expect_length(unique(ggplot2::layer_data(autoplot(s))$colour), 6)
  grid <- ggplot2::ggplot(rows, ggplot2::aes(Petal.Length, Sepal.Length)) + ggplot2::facet_grid(wide ~ Species)
  drawn <- ggplot2::layer_data(grid + autolayer(s))
  expect_equal(drawn$x[drawn$PANEL == 4], alone$regions$x)

  r <- regression_set(Petal.Width ~ Petal.Length, rows, by = by, alpha = 0.2)
  expect_identical(names(summary(r))[1:2], by)
  expect_identical(predict(r)$lower, predict(r, rows)$lower)
  expect_identical(nlevels(ggplot2::layer_data(autoplot(r))$PANEL), 6L)
})

test_that("level and new_data are accepted", {
  s <- prediction_set(precip, "mean", level = c(0.9, 0.8))
  expect_identical(s$regions, prediction_set(precip, "mean", c(0.1, 0.2))$regions)
  expect_identical(predict(s, new_data = 30, level = 0.8), predict(s, 30, 0.2))
  r <- prediction_intervals(dist ~ speed, datasets::cars, level = c(0.9, 0.8))
  new <- data.frame(speed = c(10, 20))
  expect_equal(predict(r, new_data = new, level = 0.8), predict(r, new)[3:4, ], ignore_attr = "row.names")
  expect_identical(augment(r, new_data = new, level = 0.8)$.upper, predict(r, new)$upper[3:4])
  expect_error(prediction_set(precip, alpha = 0.1, level = 0.9), "not both")
  expect_error(prediction_set(precip, level = 95), "between 0 and 1")
  expect_warning(prediction_set(1:5, "mean", level = 0.95), "level = 0.95", class = "confsets_small_sample_warning")
})

test_that("messages use the caller's own names", {
  expect_error(prediction_intervals(Ozone ~ Wind, airquality), "^data: column 'Ozone', row 5")
  expect_error(prediction_intervals(Wind ~ Ozone, airquality), "^data: column 'Ozone', row 5")
  expect_error(prediction_intervals(Wind ~ weight, airquality), "data has no column 'weight'")
  expect_error(prediction_intervals(weight ~ Wind, airquality), "data has no column 'weight'")
  r <- prediction_intervals(mtcars["wt"], mtcars$mpg)
  error <- expect_error(predict(r, data.frame(wt = "heavy")), "^newdata: column 'wt'")
  expect_match(deparse1(conditionCall(error)), "^predict")
  expect_identical(in_formula_words("y has 'X' in X, as in lm(y ~ x)", "v"), "v has 'X' in data, as in lm(y ~ x)")

  few <- ggplot2::ggplot(transform(iris[1:53, ], site = "A"), ggplot2::aes(Petal.Length, Sepal.Length)) +
    geom_confset(ggplot2::aes(colour = Species), score = "mean") +
    ggplot2::facet_wrap(~site)
  expect_warning(ggplot2::layer_data(few), "^the group 'versicolor' in the panel site = A: .*level = 0.9")
})

test_that("the methods of intervals default to the data, and answer at any level", {
  cars <- datasets::cars
  r <- prediction_intervals(dist ~ log(speed), cars, method = "split")
  expect_identical(predict(r), predict(r, cars))
  expect_identical(tidy(r), predict(r))
  expect_equal(augment(r)[c("dist", ".upper")], data.frame(dist = cars$dist, .upper = predict(r)$upper))
  both <- prediction_intervals(dist ~ log(speed), cars, method = "split", level = c(0.9, 0.8))
  expect_equal(predict(r, cars[1:2, ], level = c(0.9, 0.8)), predict(both, cars[1:2, ]))
  ribbon <- ggplot2::layer_data(ggplot2::ggplot(cars, ggplot2::aes(log(speed), dist)) + autolayer(r))
  expect_equal(max(ribbon$y), max(predict(r)$upper), tolerance = 0.02)
  made <- prediction_intervals(dist ~ log(speed), cars, X_new = cars[1:2, ], method = "split")
  expect_identical(predict(made), predict(r, cars[1:2, ]))
  expect_identical(unname(made$contains(c(5, 500), 0.1)), unname(r$contains(cars[1:2, ], c(5, 500))))
})
