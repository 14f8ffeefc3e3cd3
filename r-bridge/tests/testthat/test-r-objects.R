test_that("censored times are refused, with the limit that is valid", {
  lung <- survival::lung
  advice <- "censor.*side = \"lower\""
  expect_error(prediction_intervals(survival::Surv(time, status) ~ age, lung), advice)
  expect_error(regression_set(survival::Surv(time, status) ~ age, lung), advice)
  lifetimes <- survival::Surv(lung$time, lung$status)
  expect_error(regression_set(lung["age"], lifetimes), advice)
  expect_error(prediction_set(lifetimes), advice)
  expect_error(prediction_set(data.frame(age = lung$age, lifetimes)), advice)
  cox <- survival::coxph(survival::Surv(time, status) ~ age, lung[1:100, ])
  expect_error(prediction_intervals(time ~ age, lung[-(1:100), ], fitted = cox), advice)
})

test_that("new points are found on the data's side of the date line", {
  points <- sf::st_as_sf(quakes[1:200, ], coords = c("long", "lat"), crs = 4326)
  s <- prediction_set(points, "mean")
  inside <- s$contains(points)
  expect_gt(mean(inside), 0.88)
  expect_identical(through_file(s)$contains(sf::st_transform(points, 3832)), inside)
})

test_that("sets in two reference systems are compared in one", {
  points <- sf::st_as_sf(quakes[1:100, ], coords = c("long", "lat"), crs = 4326)
  set_in <- function(crs, ...) prediction_set(sf::st_transform(points, crs), "mean", ...)
  metres <- set_in(3832, c(0.1, 0.5))
  shifted <- set_in("+proj=merc +lon_0=170 +x_0=5e6 +datum=WGS84 +units=km", 0.5)
  difference <- symmetric_difference(metres, shifted)
  expect_named(difference, names(symmetric_difference(metres, metres)))
  expect_identical(difference$alpha, 0.5)
  expect_lt(difference$volume / metres$summary$volume[[2]], 1e-3)
  degrees <- set_in(4326)
  expect_lt(symmetric_difference(degrees, metres)$volume / suppressMessages(degrees$summary$volume), 0.1)
})

test_that("a grouped data frame has a set for each group", {
  grouped <- dplyr::group_by(iris[3:5], Species)
  expected <- prediction_set(iris[3:5], "mean", by = "Species")$summary
  expect_identical(prediction_set(grouped, "mean")$summary, expected)
  expect_identical(prediction_set(~ Petal.Length + Petal.Width, grouped, "mean")$summary, expected)
  expect_identical(nrow(summary(prediction_intervals(Petal.Width ~ Petal.Length, grouped))), 3L)
})

test_that("measurements are converted to the data's units", {
  in_unit <- function(x, unit) units::set_units(x, unit, mode = "standard")
  trips <- data.frame(speed = in_unit(datasets::cars$speed, "km/h"), dist = in_unit(datasets::cars$dist, "km"))
  other <- data.frame(speed = in_unit(trips$speed, "m/s"), dist = in_unit(trips$dist, "ft"))
  bare <- datasets::cars
  expected <- prediction_set(bare[-1, ] + 0.1, "mean")$pvalues(bare)
  trips_shifted <- data.frame(Map(function(column, unit) column[-1] + in_unit(0.1, unit), trips, c("km/h", "km")))
  for (s in list(prediction_set(trips_shifted, "mean"), prediction_set(~ speed + dist, trips_shifted, "mean"))) {
    expect_equal(through_file(s)$pvalues(other), expected)
    expect_equal(s$pvalues(bare), expected)
  }
  expect_equal(conformal_pvalues(trips_shifted, other, "mean")$p_value, expected)
  expect_identical(prediction_set(trips$dist, "mean")$contains(in_unit(c(4e4, 4e5), "m")), c(TRUE, FALSE))
  cut <- prediction_set(trips$dist, "mean", bounds = in_unit(c(0, 130000), "m"))
  expect_identical(cut$contains(c(40, 131)), c(TRUE, FALSE))
  for (r in list(regression_set(dist ~ speed, trips), regression_set(trips["speed"], trips$dist))) {
    expect_equal(r$pvalues(other[1:5, ], other$dist[1:5] * 1.01), r$pvalues(bare[1:5, ], bare$dist[1:5] * 1.01))
  }
  expect_error(s$contains(transform(other, dist = in_unit(1, "kg"))), "cannot convert dist from kg to km")
  expect_error(symmetric_difference(s, prediction_set(other, "mean")), "different units")
})

test_that("each facet gets its own band, whenever the facets are added", {
  rows <- transform(mtcars[rep(1:32, 3), ], mpg = mpg + 100 * am + sin(1:96), box = factor(am))
  base <- ggplot2::ggplot(rows, ggplot2::aes(wt, mpg))
  middles <- function(plot) {
    drawn <- ggplot2::layer_data(plot)
    as.vector(tapply(drawn$y, drawn$PANEL, stats::median) > 70)
  }
  # A split set is far quicker to draw.
  fit <- function(formula) regression_set(formula, rows, pilot_share = 0.5)
  by_factor <- autolayer(fit(mpg ~ wt + box))
  facets <- ggplot2::facet_wrap(~box)
  expect_identical(middles(base + by_factor + facets), c(FALSE, TRUE))
  expect_identical(middles(base + facets + by_factor), c(FALSE, TRUE))
  expect_match(ggplot2::get_labs(base + by_factor)$caption, "box = 0")
  expect_null(ggplot2::get_labs(base + by_factor + facets)$caption)
  for (formula in c(mpg ~ wt + factor(am), mpg ~ wt + am)) {
    layer <- autolayer(fit(formula))
    expect_identical(middles(base + layer + ggplot2::facet_grid(am ~ .)), c(FALSE, TRUE))
  }
  coloured <- base + autolayer(fit(mpg ~ wt + box), ggplot2::aes(fill = box))
  expect_length(unique(ggplot2::layer_data(coloured)$fill), 2)
})
