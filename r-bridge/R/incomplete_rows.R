# As in predict.lm(), a new row with a missing cell gets NA.

# What `ask(rows, by)` answers for the complete rows of `newdata`, with NA for each incomplete one. The answers have a
# `row` column and come level by level; or else they have an attribute `prediction`, and come row by row.
answer_complete_rows <- function(result, newdata, ask, alpha = result$levels, by = NULL, call = sys.call(-1)) {
  force(call)
  ask_about <- function(rows, by) {
    with_wording(if (is.null(by)) ask(rows) else ask(rows, by = by), in_method_words, call)
  }
  complete <- TRUE
  if (may_be_incomplete(newdata)) {
    complete <- call_python("rows.complete", list(result = result, new = newdata), call = call)
  }
  if (all(complete)) {
    return(ask_about(newdata, by))
  }
  if (length(by) == length(complete)) by <- by[complete]
  answers <- ask_about(take_rows(newdata, complete), by)
  is_by_level <- is.null(attr(answers, "prediction"))
  if (is_by_level) insert_na_by_level(answers, complete, alpha) else insert_na_by_row(answers, complete)
}

may_be_incomplete <- function(rows) {
  columns <- if (is.list(rows)) rows else list(rows)
  is_spatial(rows) || anyNA(rows, recursive = is.list(rows)) ||
    any(vapply(columns, inherits, NA, "haven_labelled_spss"))
}

# `complete` says of each new row whether `answers` has it, and has the rows' names.
insert_na_by_level <- function(answers, complete, alpha) {
  unanswered <- expand.grid(row = which(!complete), alpha_at = seq_along(alpha))
  # These three run through the answers, and then the unanswered.
  row <- unname(c(which(complete)[answers$row], unanswered$row))
  alpha_at <- c(match(rounded_alpha(answers$alpha), rounded_alpha(alpha)), unanswered$alpha_at)
  answer_at <- c(seq_len(nrow(answers)), rep(NA, nrow(unanswered)))

  in_order <- order(alpha_at, row)
  filled <- answers[answer_at[in_order], , drop = FALSE]
  filled$row <- row[in_order]
  filled$alpha <- alpha[alpha_at[in_order]]
  structure(filled, row.names = as_row_names(names(complete)[filled$row], nrow(filled)))
}

insert_na_by_row <- function(answers, complete) {
  prediction <- attr(answers, "prediction")
  row <- rep(seq_along(complete), each = length(prediction$levels))
  answer_at <- rep(NA_integer_, length(row))
  answer_at[complete[row]] <- seq_len(nrow(answers))
  filled <- answers[answer_at, , drop = FALSE]
  if (prediction$type == "steps") filled$alpha <- rep(prediction$levels, length(complete))
  prediction$complete <- complete
  structure(filled, row.names = as_row_names(names(complete)[row], nrow(filled)), prediction = prediction)
}
