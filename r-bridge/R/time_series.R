# The times of ts and zoo objects.

# A time series' times then reach Python as its index.
with_times <- function(x) {
  if (stats::is.ts(x)) attr(x, "confsets_times") <- as.numeric(stats::time(x))
  if (inherits(x, "zoo")) {
    times <- stats::time(x)
    if (inherits(times, c("yearmon", "yearqtr"))) times <- as.numeric(times)
    x <- structure(as.vector(unclass(x)), dim = dim(x), dimnames = dimnames(x), confsets_times = times)
  }
  x
}

# The forecasts at the times of `y`, as plain numbers. As in R's own arithmetic, two time series are paired by time, so
# that lag(y, -1) is the previous value.
at_times <- function(forecast, y) {
  call <- sys.call(-1)
  if (stats::frequency(forecast) != stats::frequency(y)) fail("forecast and y have different frequencies", call)
  if (starts_after(forecast, y) || starts_after(y, forecast)) {
    fail("forecast and y have no time in common; as.vector(forecast) pairs them by position", call)
  }
  paired <- stats::window(forecast, stats::start(y), stats::end(y), extend = TRUE)
  if (is.matrix(paired)) matrix(paired, nrow(paired), dimnames = dimnames(paired)) else as.vector(paired)
}

# `y`, with an NA for each step to come that has a forecast, as those of lag(y, -12) do, up to the `horizon`.
with_steps_ahead <- function(y, forecast, horizon) {
  # Python refuses any other horizon.
  if (!is.numeric(horizon) || length(horizon) != 1) {
    return(y)
  }
  frequency <- stats::frequency(y)
  is_observed <- rowSums(!is.na(as.matrix(y))) > 0
  n_missing_at_end <- NROW(y) - max(0, which(is_observed))
  n_forecasts_past_end <- round((end_time(forecast) - end_time(y)) * frequency)
  n_steps <- min(n_forecasts_past_end, horizon - n_missing_at_end)
  if (starts_after(forecast, y) || !isTRUE(n_steps >= 1)) {
    return(y)
  }
  stats::window(y, end = end_time(y) + n_steps / frequency, extend = TRUE)
}

end_time <- function(series) stats::tsp(series)[[2]]

starts_after <- function(series, other) stats::tsp(series)[[1]] > end_time(other) + getOption("ts.eps")
