# Censored lifetimes. A follow-up time is at most its lifetime, so a lower limit for one is a lower limit for the other.

lower_limit_advice <- paste(
  "prediction_intervals(Surv(time, status) ~ ..., side = \"lower\") gives a lower limit for the follow-up time,",
  "which is a valid and cautious one for the lifetime"
)

# The times of a Surv object, if what is asked of them is valid.
follow_up_times <- function(lifetimes, side, call) {
  if (!identical(attr(lifetimes, "type"), "right")) {
    fail("only right censoring, as in Surv(time, status), has a valid limit; this response is censored otherwise", call)
  }
  if (!identical(side, "lower")) {
    fail(paste("censoring hides the longest lifetimes, so no upper end is valid;", lower_limit_advice), call)
  }
  without_status(lifetimes)
}

without_status <- function(response) if (inherits(response, "Surv")) unclass(response)[, "time"] else response

# A Cox model predicts no time at all, and other models of censored data need the lower side.
check_survival_model <- function(model, side, call) {
  if (inherits(model, "coxph")) {
    fail(paste0(
      "a Cox model predicts relative hazards and not times, and under censoring no upper end is valid; ",
      lower_limit_advice, ", by itself or around survreg()"
    ), call)
  }
  if (inherits(model, "survreg") && !identical(side, "lower")) {
    fail(paste("this model is of lifetimes, whose censoring leaves no upper end valid;", lower_limit_advice), call)
  }
}
