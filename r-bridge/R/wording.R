# Python's messages, in the words of the user's own call.

# Runs `code`. This package's errors and warnings then come from `call`, with `reword` applied to their messages.
with_wording <- function(code, reword, call) {
  reworded <- function(condition) {
    condition$message <- reword(conditionMessage(condition))
    condition$call <- call
    condition
  }
  withCallingHandlers(
    code,
    confsets_error = function(error) stop(reworded(error)),
    confsets_warning = function(condition) {
      warning(reworded(condition))
      invokeRestart("muffleWarning")
    }
  )
}

# Each name of `words` is a regular expression, and its value the replacement. Quoted text is the user's own.
replace_words <- function(message, words) {
  skip_quoted <- "(?:(?<!\\w)'[^']*'|\"[^\"]*\")(*SKIP)(*FAIL)|"
  for (pattern in names(words)) {
    found <- gregexpr(paste0(skip_quoted, pattern), message, perl = TRUE)
    regmatches(message, found) <- words[[pattern]]
  }
  message
}

# Python speaks of X and y, which a caller with a formula never wrote.
in_formula_words <- function(message, response) {
  replace_words(message, c(
    "^[xy](?=:)" = "data",
    "(?<![\\w$.])X(?![\\w=])" = "data",
    "(?<![\\w$.(])y(?![\\w=(]| ~)" = response %||% "the response"
  ))
}

# R's methods call their new rows newdata.
in_method_words <- function(message) {
  replace_words(message, c("\\b[Xx]_new\\b(?!=)" = "newdata", "^new(?=:| (has|lacks|must|does)\\b)" = "newdata"))
}

# For a caller who gave the coverage as `level`.
in_level_words <- function(message) {
  found <- gregexpr("alpha ?= ?0[.][0-9]+", message)
  alphas <- as.numeric(sub(".*= ?", "", regmatches(message, found)[[1]]))
  regmatches(message, found) <- list(sprintf("level = %s", 1 - alphas))
  message
}
