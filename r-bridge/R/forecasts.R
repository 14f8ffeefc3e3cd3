#' Intervals for the coming values of one series or many
#'
#' Each interval uses only what was known at its origin. Its centre and scale follow the errors so far, by season
#' if there is one, and it widens after a miss and narrows after a hit. So for any series at all, the share of
#' misses at each horizon stays within a printed bound of `alpha`. Nothing is promised for one step.
#'
#' @inheritParams kde_prediction_set
#' @param y The series, oldest first: a vector, `ts` or `zoo`; an `mts` or data frame with a column for each series; or,
#'   with `by`, a long data frame. A data frame may have a column of dates. The last `horizon` values may be `NA`.
#' @param forecast A column for each horizon, in which row t of column h was made h steps before t. One column is
#'   the last horizon alone. Two `ts` objects are paired by time, and anything else by position. Or a function of
#'   the history and `h`, as for `forecast::tsCV()`, that returns numbers, a `forecast` object, or what
#'   `predict()` gives for `arima()`. It is run from every origin, and one at which it fails has no forecast.
#'   One number serves for all. By default, the last value or a smoothed level, plus any clear drift. If there are
#'   seasons, that is averaged with models of a trend and a season that adds or multiplies.
#' @param alpha The share of values to miss: one level or several.
#' @param state An earlier result's `$state`, to continue with its options.
#' @param na.rm Whether to step over any missing value or forecast.
#' @param horizon How many steps ahead. `h =` will do.
#' @param by The column or columns that name each row's series, or a vector of those names. Short series borrow
#'   from the others.
#' @param bounds `c(lower, upper)`: limits that no value can pass. By default a series gets no negative end until
#'   it has been negative.
#' @param progress Whether to show a progress bar. By default, long calls do on a terminal.
#' @param x,object The result.
#' @param ... Not used.
#' @return A result with the fields `ahead` (the intervals to come, which `predict` gives too), `intervals`
#'   (`alpha`, `horizon`, `forecast`, `lower`, `upper` and `miss` for each value, which `tidy` gives), `summary`
#'   (`n`, `miss_rate`, `bound` and `length`, which `glance` gives), `levels` and `state`. Intervals start after
#'   six values.
#' @examples
#' f <- forecast_intervals(co2, h = 12, level = c(0.5, 0.9))
#' f
#' predict(f, h = 2)
#' autoplot(f)
#' @seealso [drift_check()], [prediction_intervals()]
#' @export
forecast_intervals <- function(y, forecast = NULL, alpha = 0.1, state = NULL, na.rm = FALSE, horizon = 1,
                               by = NULL, bounds = NULL, progress = NULL, level = NULL) {
  attempts <- new.env(parent = emptyenv())
  if (is.function(forecast)) {
    forecast <- as_forecaster(forecast, y, attempts)
  } else if (stats::is.ts(y) && stats::is.ts(forecast)) {
    y <- with_steps_ahead(y, forecast, if (is.null(state) || !missing(horizon)) horizon else 0)
    forecast <- at_times(forecast, y)
  } else if (is.list(forecast) && is.object(forecast) && !is.data.frame(forecast)) {
    fail(paste(
      "forecast is one fit to the whole series, but intervals learn from forecasts made at every origin;",
      "give a function that fits and forecasts, such as function(x, h) predict(arima(x, c(1, 0, 0)), n.ahead = h)"
    ), sys.call())
  } else if (is.list(forecast) && !is.object(forecast) && stats::is.ts(y)) {
    for (at in which(vapply(forecast, stats::is.ts, NA))) forecast[[at]] <- at_times(forecast[[at]], y)
  }
  if (is.null(by) && length(grouping_columns(y))) by <- grouping_columns(y)
  y <- with_times(y)
  result <- forward("forecasts.intervals")
  if (is.null(attempts$succeeded) && !is.null(attempts$failure)) {
    fail(paste("forecast failed at every origin; at the last:", conditionMessage(attempts$failure)), sys.call())
  }
  result
}

# The user's function as Python calls it. As in tsCV(), a history that is too short to fit gives NA.
# The environment `attempts` notes whether any call `succeeded`, and the last `failure`.
as_forecaster <- function(forecast, y, attempts) {
  force(forecast)
  frequency <- if (stats::is.ts(y)) stats::frequency(y)
  takes_h <- "h" %in% names(formals(forecast))
  function(history, horizon) {
    # The history's names are its times.
    start <- names(history)[1] %||% 1
    history <- unname(history)
    if (!is.null(frequency)) history <- stats::ts(history, as.numeric(start), frequency = frequency)
    tryCatch(
      {
        ahead <- suppressWarnings(if (takes_h) forecast(history, h = horizon) else forecast(history, horizon))
        attempts$succeeded <- TRUE
        if (is.list(ahead)) ahead <- if (inherits(ahead, "forecast")) ahead[["mean"]] else ahead[["pred"]]
        as.numeric(ahead)
      },
      error = function(failure) {
        attempts$failure <- failure
        rep(NA_real_, horizon)
      }
    )
  }
}

#' @rdname forecast_intervals
#' @param h For `predict()`, how many of the steps ahead to give; by default all.
#' @export
predict.confsets_forecast_intervals <- function(object, h = NULL, ...) {
  refuse_dots(...)
  ahead <- object$ahead
  if (is.null(h)) {
    return(ahead)
  }
  longest <- max(object$summary$horizon)
  if (!is.numeric(h) || length(h) != 1 || !h %in% seq_len(longest)) {
    fail(sprintf("h must be a whole number from 1 to %d, the horizon of these intervals", longest), sys.call())
  }
  ahead <- ahead[rep_len(seq_len(longest), nrow(ahead)) <= h, , drop = FALSE]
  rownames(ahead) <- NULL
  ahead
}

#' @rdname forecast_intervals
#' @export
tidy.confsets_forecast_intervals <- function(x, ...) x$intervals

#' @rdname forecast_intervals
#' @param newdata For `augment()`, later values to go on with; give any `forecast` or `by` for them by name.
#' @export
augment.confsets_forecast_intervals <- function(x, newdata = NULL, ...) {
  if (is.null(newdata)) {
    refuse_dots(...)
    intervals <- x$intervals
    intervals_per_value <- length(x$levels) * length(unique(intervals$horizon))
    rows <- data.frame(.row = seq_len(nrow(intervals) / intervals_per_value))
  } else {
    intervals <- forecast_intervals(newdata, state = x$state, ...)$intervals
    rows <- newdata
  }
  intervals$row <- rep_len(seq_len(NROW(rows)), nrow(intervals))
  with_answers(rows, intervals)
}

#' @rdname forecast_intervals
#' @param series For `autoplot()`, which of several series to draw; by default the first. With several steps
#'   ahead it draws a fan chart, unless `horizon` asks for the past intervals at one of them.
#' @export
autoplot.confsets_forecast_intervals <- function(object, series = NULL, horizon = NULL, ...) {
  refuse_dots(...)
  plot_timeline(call_python("forecasts.chart", list(result = object, series = series, horizon = horizon)))
}
