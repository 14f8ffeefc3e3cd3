test_that("the Nile's drop is reported by its year", {
  check <- drift_check(Nile, rng = 1)
  expect_lte(check$alarm_at, 50)
  expect_identical(list(check$change_at, check$column, check$direction), list(29L, 1L, "down"))
  expect_output(print(check), "near 1899 \\(t = 29\\): column 1 went down")
  expect_equal(check$steps$time, 1871:1970)
  expect_equal(check$steps$martingale, drift_check(as.vector(Nile), rng = 1)$steps$martingale)
  expect_identical(drift_check(cbind(flat = 1, flow = Nile), rng = 1)$column, "flow")
  expect_identical(nrow(augment(check, Nile)), 100L)
})

test_that("forecast intervals keep a series' times, and continue", {
  whole <- forecast_intervals(co2, alpha = c(0.1, 0.5))
  expect_equal(tidy(whole)$time, rep(as.vector(time(co2)), 2))
  expect_equal(tidy(whole)$forecast[2:6], co2[1:5])
  expect_identical(is.na(tidy(whole)$miss[1:7]), rep(c(TRUE, FALSE), c(6, 1)))
  early <- through_file(forecast_intervals(window(co2, end = c(1979, 12)), alpha = c(0.1, 0.5)))
  expect_equal(glance(forecast_intervals(window(co2, 1980), state = early$state)), summary(whole))
  expect_equal(forecast_intervals(NA, state = early$state)$intervals$upper, tidy(whole)$upper[c(253, 721)])
})

test_that("a forecast that is a time series is paired by time", {
  expect_equal(tidy(forecast_intervals(co2, stats::lag(co2, -1)))$forecast, c(NA, co2))
  expect_equal(tidy(forecast_intervals(diff(co2), 0))$forecast, numeric(467))
  expect_error(forecast_intervals(co2, Nile), "different frequencies")
  expect_error(forecast_intervals(Nile, ts(c(Nile))), "no time in common")
  expect_error(forecast_intervals(co2, cbind(co2, co2)), "2 columns, but horizon")
})

test_that("a forecast may be a data frame's column", {
  previous <- data.frame(previous = c(NA, Nile[-100]))
  expect_equal(summary(forecast_intervals(Nile, previous)), summary(forecast_intervals(Nile, stats::lag(Nile, -1))))
})

test_that("times that a state has seen are refused", {
  early <- window(Nile, end = 1900)
  expect_error(forecast_intervals(Nile, state = forecast_intervals(early)$state), "starts at 1871.*reached 1900")
  expect_error(drift_check(Nile, state = drift_check(early)$state), "starts at 1871.*reached 1900")
})

test_that("gaps in a series need na.rm", {
  expect_error(forecast_intervals(presidents), "row 1 .*is missing")
  expect_identical(forecast_intervals(presidents, na.rm = TRUE)$summary$n, 108L)
  rows <- augment(drift_check(presidents, na.rm = TRUE), presidents)
  expect_identical(is.na(rows$.p_value), is.na(as.vector(presidents)))
})

test_that("series are drawn against their times", {
  limits <- prediction_set(Nile[1:27], score = "mean")
  plots <- list(control_chart(limits, Nile), autoplot(forecast_intervals(Nile)), autoplot(drift_check(Nile)))
  for (plot in plots) expect_equal(range(expect_silent(ggplot_build(plot))$plot$data$x), c(1871, 1970))
  marks <- plots[[1]]$layers[[3]]$data
  expect_equal(marks$x[marks$label == "Signal, low"], time(Nile)[Nile < limits$regions$lower])
})
