diamonds <- as.data.frame(ggplot2::diamonds)[withr::with_seed(1, sample(53940, 3000)), ]

test_that("one-sided limits, quantiles and centiles agree", {
  r <- prediction_intervals(price ~ log(carat), diamonds[1:1000, ], level = 0.95, side = "upper")
  new <- diamonds[1001:1003, ]
  found <- r$quantiles(new, c(0.5, 0.95))
  expect_identical(found$row, rep(1:3, 2))
  expect_equal(found$value[4:6], predict(r, new)$upper)
  expect_equal(unname(r$cdf(transform(new, price = found$value[1:3]))), rep(0.5, 3), tolerance = 0.02)
  sure <- prediction_intervals(price ~ log(carat), diamonds[1:1000, ], level = 0.95, side = "upper", confidence = 0.99)
  expect_gt(mean(sure$contains(diamonds[-(1:1000), ])), mean(r$contains(diamonds[-(1:1000), ])))
})

test_that("a GLM's widths follow its mean, from few rows", {
  gamma <- glm(price ~ log(carat), Gamma("log"), diamonds[1:500, ])
  r <- prediction_intervals(price ~ carat, diamonds[501:639, ], fitted = gamma)
  new <- diamonds[1001:3000, ]
  expect_gte(min(predict(r, new)$lower), 0)
  expect_gte(mean(r$contains(new[new$carat > stats::quantile(new$carat, 0.8), ])), 0.8)
})

test_that("an offset is an exposure", {
  claims <- withr::with_seed(1, {
    rows <- data.frame(x = runif(600), years = exp(runif(600, 0, 4)))
    cbind(rows, n = rpois(600, rows$years * exp(rows$x)), z = log(rows$years))
  })
  new <- data.frame(x = 0.5, years = c(5, 50), z = log(c(5, 50)))
  expected <- predict(prediction_intervals(n ~ x + offset(log(years)), claims), new)
  expect_equal(expected$fit, c(5, 50) * exp(0.5), tolerance = 0.1)
  expect_equal(predict(prediction_intervals(n ~ x + offset(z), claims), new), expected)
  expect_equal(predict(prediction_intervals(n ~ x, claims, exposure = "years"), new), expected)
  rate <- function(data) glm(n ~ x + offset(log(years)), poisson, data)
  own <- prediction_intervals(n ~ x + offset(log(years)), claims, model = rate)
  expect_equal(predict(own, new)$fit, expected$fit, tolerance = 0.1)
})

test_that("a quantile model's two ends are calibrated", {
  narrow <- quantreg::rq(price ~ carat, c(0.25, 0.75), diamonds[1:300, ], method = "fn")
  r <- prediction_intervals(price ~ carat, diamonds[301:1000, ], fitted = narrow)
  expect_equal(mean(r$contains(diamonds[1001:3000, ])), 0.9, tolerance = 0.04)
})

test_that("an ordered factor gets a run of its levels", {
  rows <- transform(quakes[1:500, ], felt = cut(stations, c(0, 20, 40, 70, 200), ordered_result = TRUE))
  r <- prediction_intervals(felt ~ mag, rows)
  found <- predict(r, data.frame(mag = c(4.1, 5.9, NA)))
  expect_identical(levels(found$lower), levels(rows$felt))
  expect_identical(as.integer(c(found$lower[[1]], found$upper[2:3])), c(1L, 4L, NA))
  expect_identical(augment(r)$felt, rows$felt)
  expect_gte(mean(r$contains(rows)), 0.88)
  expect_identical(ggplot2::get_guide_data(autoplot(r), "y")$.label, levels(rows$felt))
  points <- ggplot2::ggplot(rows, ggplot2::aes(mag, felt)) + ggplot2::geom_point()
  expect_equal(range(as.numeric(ggplot2::layer_data(points + autolayer(r), 2)$y)), c(1, 4), tolerance = 0.02)
})

test_that("a censored lifetime gets the lower limit of its follow-up time", {
  lung <- survival::lung
  expected <- predict(prediction_intervals(time ~ age, lung, side = "lower"), lung[1:2, ])
  r <- prediction_intervals(survival::Surv(time, status) ~ age, lung, side = "lower")
  expect_identical(predict(r, lung[1:2, ]), expected)
  expect_identical(unname(r$contains(lung[1:2, ])), lung$time[1:2] >= expected$lower)
  weibull <- survival::survreg(survival::Surv(time, status) ~ age, lung[1:100, ])
  around <- prediction_intervals(survival::Surv(time, status) ~ age, lung[-(1:100), ], fitted = weibull, side = "lower")
  expect_identical(predict(around, lung[1, ])$upper, Inf)
})

test_that("cv+ around an R model gives the intervals of its definition", {
  rows <- transform(mtcars, fold = rep(1:4, 8))
  line <- function(data) lm(qsec ~ hp, data)
  r <- through_file(prediction_intervals(qsec ~ hp, rows, model = line, method = "cv+", folds = rows$fold))
  new <- data.frame(hp = 150)
  fits <- lapply(1:4, function(fold) line(rows[rows$fold != fold, ]))
  errors <- abs(rows$qsec - vapply(1:32, function(at) predict(fits[[rows$fold[[at]]]], rows[at, ]), 0))
  centres <- vapply(fits, predict, 0, new)[rows$fold]
  # The floor of 33 * 0.1, and the ceiling of 33 * 0.9.
  expected <- c(sort(centres - errors)[[3]], sort(centres + errors)[[30]])
  expect_equal(unlist(predict(r, new)[c("lower", "upper")], use.names = FALSE), expected)
  expect_equal(unname(r$folds), rows$fold)
  expect_identical(summary(r)$model, "lm")
})

test_that("a chart and a layer draw the same centiles, in a panel for each category", {
  rows <- transform(quakes, deep = factor(depth > 300))
  r <- prediction_intervals(stations ~ mag + deep, rows)
  q <- c(0.1, 0.5, 0.9)
  chart <- autoplot(r, q = q)
  layered <- ggplot2::ggplot(rows, ggplot2::aes(mag, stations)) + autolayer(r, q = q) + ggplot2::facet_wrap(~deep)
  for (at in 1:3) {
    columns <- c("x", "y", "PANEL")
    expect_equal(ggplot2::layer_data(layered, at)[columns], ggplot2::layer_data(chart, at + 1)[columns])
  }
  expect_identical(trimws(ggplot2::layer_data(chart, 4)$label), rep(c("10th", "50th", "90th"), 2))
  withr::local_pdf(NULL)
  expect_silent(print(layered + ggplot2::scale_y_log10()))
})

test_that("folds without cv+ are refused", {
  expect_error(prediction_intervals(dist ~ speed, cars, folds = 5), "is for method")
})
