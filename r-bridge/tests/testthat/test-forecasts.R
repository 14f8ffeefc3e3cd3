test_that("predict gives the steps ahead, with their times", {
  f <- forecast_intervals(co2, h = 12, level = c(0.5, 0.9))
  expect_equal(predict(f)$time, rep(1998 + 0:11 / 12, 2))
  expect_equal(predict(f, h = 2)$upper, f$ahead$upper[c(1, 2, 13, 14)])
  expect_error(predict(f, h = 13), "from 1 to 12")
  expect_identical(nrow(augment(f)), 468L * 24L)
  expect_equal(max(expect_silent(ggplot_build(autoplot(f)))$plot$data$x), 1998 + 11 / 12)
  expect_match(autoplot(f, horizon = 3)$labels$subtitle, "3 steps ahead")
})

test_that("a function gets a ts, and may return a forecast object or arima's predictions", {
  y <- window(USAccDeaths, end = c(1976, 12))
  lagged <- function(x, h) {
    stopifnot(length(x) >= 12, start(x) == c(1973, 1))
    x[length(x) - frequency(x) + seq_len(h)]
  }
  f <- forecast_intervals(y, lagged, h = 3)
  expect_equal(predict(f)$forecast, y[37:39])
  as_object <- function(x, h) structure(list(mean = ts(lagged(x, h))), class = "forecast")
  expect_equal(predict(forecast_intervals(y, as_object, h = 3)), predict(f))
  early <- through_file(forecast_intervals(window(y, end = c(1975, 2)), lagged, h = 3))
  expect_equal(predict(forecast_intervals(window(y, c(1975, 3)), lagged, state = early$state)), predict(f))
  ar1 <- function(x, h) predict(arima(x, c(1, 0, 0)), n.ahead = h)
  expect_equal(predict(forecast_intervals(lh, ar1, h = 2))$forecast, c(ar1(lh, 2)$pred))
  expect_error(forecast_intervals(lh, function(x, h) stop("no model")), "every origin.*no model")
})

test_that("an mts and a long data frame give the same intervals", {
  wide <- cbind(f = fdeaths, m = mdeaths)
  months <- seq(as.Date("1974-01-01"), by = "month", length.out = 72)
  long <- data.frame(sex = rep(c("f", "m"), each = 72), month = months, deaths = c(wide))
  from_long <- predict(forecast_intervals(long, by = "sex", h = 2))
  expect_equal(from_long$upper, predict(forecast_intervals(wide, h = 2))$upper)
  expect_equal(from_long$month, rep(as.Date(c("1980-01-01", "1980-02-01")), 2))
  expect_equal(predict(forecast_intervals(dplyr::group_by(long, sex), h = 2)), from_long)
  expect_error(forecast_intervals(long), "several rows.*by")
  lagged <- forecast_intervals(wide, list(stats::lag(wide, -1), stats::lag(wide, -2)), h = 2)
  expect_equal(tidy(lagged)$forecast[147:216], c(fdeaths)[1:70])
})

test_that("one number forecasts every step, and bounds are heeded", {
  ahead <- predict(forecast_intervals(pmin(lh, 3), 2.5, h = 3, bounds = c(0, 3)))
  expect_equal(ahead$forecast, rep(2.5, 3))
  expect_equal(max(ahead$upper), 3)
})

test_that("a ts of forecasts that runs past the series gives the steps ahead", {
  lagged <- stats::lag(AirPassengers, -12)
  ahead <- predict(forecast_intervals(AirPassengers, lagged, h = 12))
  expect_equal(ahead$forecast, AirPassengers[133:144])
  expect_false(anyNA(ahead$upper))
  longer <- window(AirPassengers, end = c(1961, 3), extend = TRUE)
  expect_equal(predict(forecast_intervals(longer, lagged, h = 12)), ahead)
  expect_error(forecast_intervals(lh, arima(lh, c(1, 0, 0))), "give a function")
})

test_that("a column of dates names the rows of a drift check", {
  flow <- data.frame(day = as.Date("2020-01-01") + 0:99, volume = c(Nile))
  expect_output(print(drift_check(flow, rng = 0)), "ALARM at 2020-02-14")
})

test_that("a column of years gives the times", {
  flows <- data.frame(year = 1871:1970, flow = c(Nile))
  expect_equal(predict(forecast_intervals(flows, h = 2)), predict(forecast_intervals(Nile, h = 2)))
})
