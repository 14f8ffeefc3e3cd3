# Slips that a trained model shows by itself. The worst is that it has seen the rows to be ranked: its errors on them
# are then too small, and so are the sets.

# `table` holds the user's variables, `y` the responses, and `subjects` is the argument of that name.
check_fitted <- function(model, table, y, subjects, design, for_labels, call, user_env) {
  if (!is.data.frame(table)) {
    return(invisible())
  }
  if (inherits(model, "lm")) check_lm(model, table, design, call)
  if (has_seen(model, table, y, user_env)) {
    fail(paste(
      "fitted was trained on rows of this data, so its errors there are too small and the guarantee would be lost;",
      "train it on other rows, or", if (for_labels) "leave it out" else "give model = a function that trains it"
    ), call)
  }
  if (is_column_name(subjects)) check_other_subjects(model, table, subjects, call)
}

check_other_subjects <- function(model, table, column, call) {
  trained_on <- training_frame(engine_of(model))[[column]]
  shared <- intersect(as.character(trained_on), as.character(table[[column]]))
  if (length(shared)) {
    fail(sprintf(paste(
      "fitted was trained on subjects of this data, such as '%s', so the guarantee for a new subject would be lost;",
      "train it on other subjects, or relabel these if they only share their labels"
    ), shared[[1]]), call)
  }
}

# A function that ignores its argument, and trains on the whole table, is an easy slip.
check_trained_on_pilot <- function(model, table, in_pilot, y, user_env) {
  engine <- engine_of(model)
  is_forest <- inherits(engine, "ranger")
  n_trained <- if (is_forest) engine$num.samples else NROW(training_frame(engine))
  if (n_trained <= length(in_pilot)) {
    return(invisible())
  }
  # A forest is recognised by all of its responses together, so it is shown the whole table.
  used_other_rows <- if (is_forest) {
    has_seen(model, table, y, user_env)
  } else {
    has_seen(model, table[-in_pilot, , drop = FALSE], y = NULL, user_env)
  }
  if (used_other_rows) {
    fail("model used rows outside the pilot; train it on its argument, as in function(data) lm(y ~ x, data)")
  }
}

check_lm <- function(model, table, design, call) {
  for_one_row <- try_quietly(stats::predict(model, utils::head(table, 1)))
  if (NROW(for_one_row) > 1) {
    fail("fitted ignores new rows; train it as in lm(y ~ x, data), with bare names for the variables", call)
  }
  predicted <- stats::formula(model)[[2]]
  transforms_in <- function(response) intersect(all.names(response), c("log", "log1p", "log10", "sqrt"))
  is_same_variable <- identical(all.vars(predicted), all.vars(design$response))
  is_same_scale <- identical(transforms_in(predicted), transforms_in(design$response))
  if (is_same_variable && !is_same_scale) {
    fault <- "fitted predicts %s, but the formula's response is %s"
    warn(sprintf(fault, deparse1(predicted), design$response_name), call)
  }
}

# The model that tidymodels has wrapped, or else the model itself.
engine_of <- function(model) {
  if (inherits(model, "workflow")) model <- model$fit$fit
  if (inherits(model, "model_fit")) model$fit else model
}

# The model frame of the rows that a model was trained on, with the response first; NULL if it has not kept them.
training_frame <- function(model) {
  if (inherits(model, "merMod")) {
    return(stats::model.frame(model))
  }
  if (inherits(model, "lme") && is.data.frame(model$data)) {
    return(lme_training_frame(model))
  }
  if (is.list(model) && is.data.frame(model[["model"]])) model[["model"]]
}

# nlme keeps the whole data frame, and no model frame.
lme_training_frame <- function(model) {
  # The terms of glmmPQL() have its working response.
  fixed <- if (inherits(model, "glmmPQL")) model$call$fixed else model$terms
  variables <- c(all.vars(stats::formula(model)[[3]]), names(model$groups))
  right_side <- join_with(lapply(variables, as.name), "+")
  formula <- stats::as.formula(call("~", fixed[[2]], right_side), environment(model$terms))
  try_quietly(stats::model.frame(formula, model$data))
}

# Whether a model shows that it was trained on rows of `table`, whose responses are `y`.
has_seen <- function(model, table, y, user_env) {
  model <- engine_of(model)
  if (inherits(model, "ranger")) {
    return(forest_has_seen(model, table, y, user_env))
  }
  trained <- training_frame(model)
  terms <- attr(trained, "terms")
  if (is.null(terms)) {
    return(has_residuals_of(model, table, y))
  }
  # Without a formula, the response is not among the columns.
  response <- all.vars(terms[[2]])
  if (is.name(terms[[2]]) && !response %in% names(table) && NROW(y) == nrow(table)) {
    table[response] <- as_named(y, "y")[1]
  }
  if (!all(response %in% names(table))) {
    return(FALSE)
  }
  given <- try_quietly(frame_of(terms, table, NULL))
  !is.null(given) && nrow(given) == nrow(table) && have_rows_in_common(trained[names(given)], given)
}

# A model that keeps its fitted values and residuals, as nls, loess and rpart do, keeps its responses too.
has_residuals_of <- function(model, table, y) {
  residuals <- try_quietly(stats::residuals(model))
  y <- if (NROW(y) == nrow(table)) single_response(y)
  if (!is.numeric(residuals) || !is.numeric(y)) {
    return(FALSE)
  }
  fitted <- try_quietly(stats::fitted(model) %||% stats::predict(model))
  predicted <- try_quietly(predict_responses(model, table))
  if (!is.numeric(fitted) || length(fitted) != length(residuals) || length(predicted) != length(y)) {
    return(FALSE)
  }
  trained <- data.frame(y = as.vector(fitted + residuals), fit = as.vector(fitted))
  given <- data.frame(y = as.double(y), fit = as.vector(predicted))
  have_rows_in_common(trained, given)
}

# The responses as a vector, or NULL if there are several columns of them.
single_response <- function(y) if (!is.null(y) && NCOL(y) == 1) as_named(y, "y")[[1]]

# A forest keeps no rows. It does keep their number and its loss out of bag, which tell its responses from any others.
# With those it can also be told whether the data frame that its call names is still the one that it was trained on.
forest_has_seen <- function(forest, table, y, user_env) {
  if (are_responses_of(forest, single_response(y))) {
    return(TRUE)
  }
  call <- try_quietly(match.call(ranger::ranger, forest$call))
  trained <- if (is.name(call[["data"]])) get0(as.character(call[["data"]]), user_env)
  response <- forest$dependent.variable.name
  if (is.null(response) && is.call(call[["formula"]])) response <- all.vars(call[["formula"]])[[1]]
  if (is.null(response) || !is.data.frame(trained)) {
    return(FALSE)
  }
  columns <- c(response, forest$forest$independent.variable.names)
  all(columns %in% intersect(names(trained), names(table))) &&
    are_responses_of(forest, trained[[response]]) &&
    have_rows_in_common(trained[columns], table[columns])
}

# Whether `y` reproduces the forest's loss out of bag, as only the responses that it was trained on would.
are_responses_of <- function(forest, y) {
  stored_loss <- forest$prediction.error
  if (length(y) != forest$num.samples || !isTRUE(stored_loss > 0)) {
    return(FALSE)
  }
  is_close <- function(found, stored) isTRUE(abs(found / stored - 1) < 1e-9)
  out_of_bag <- forest$predictions
  if (is.matrix(out_of_bag)) {
    labels <- as.character(y)
    chance_of_label <- out_of_bag[cbind(seq_along(labels), match(labels, colnames(out_of_bag)))]
    brier_score <- mean((1 - chance_of_label)^2, na.rm = TRUE)
    # Two tables that are sorted by label may have the same labels, so only unsorted ones tell.
    n_runs <- length(rle(labels)$lengths)
    is_unsorted <- n_runs > 10 + length(unique(y))
    return(is_unsorted && is_close(brier_score, stored_loss))
  }
  if (!is.numeric(y) || !is.numeric(out_of_bag)) {
    return(FALSE)
  }
  has_same_loss <- is_close(mean((y - out_of_bag)^2, na.rm = TRUE), stored_loss)
  # R^2 = 1 - loss / variance, in any order of the rows. Responses with few values may have the same variance by chance.
  has_same_variance <- is_close(stats::var(y), stored_loss / (1 - forest$r.squared))
  (has_same_loss || has_same_variance) && length(unique(y)) > 10
}
