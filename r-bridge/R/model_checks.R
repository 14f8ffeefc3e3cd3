# Slips that a trained model shows by itself. The worst is that it has seen the rows to be ranked: its errors on them
# are then too small, and so are the sets.

# `table` holds the user's variables, `y` the responses, and `subjects` is the argument of that name.
# `home` is the environment that the user called from.
check_fitted <- function(model, table, y, subjects, design, call, home) {
  if (!is.data.frame(table)) {
    return(invisible())
  }
  if (inherits(model, "lm")) check_lm(model, table, design, call)
  if (has_seen(model, table, y, home)) {
    fail(paste(
      "fitted was trained on rows of this data, so its errors there are too small and the guarantee would be lost;",
      "train it on other rows, or give model = a function that trains it"
    ), call)
  }
  trained_on <- if (is_column_name(subjects)) training_frame(engine_of(model))[[subjects]]
  shared <- intersect(as.character(trained_on), as.character(if (length(trained_on)) table[[subjects]]))
  if (length(shared)) {
    fail(sprintf(paste(
      "fitted was trained on subjects of this data, such as '%s', so the guarantee for a new subject would be lost;",
      "train it on other subjects, or relabel these if they only share their labels"
    ), shared[[1]]), call)
  }
}

# A function that ignores its argument, and trains on the whole table, is an easy slip.
check_trained_on_pilot <- function(model, table, in_pilot, y, home) {
  engine <- engine_of(model)
  is_forest <- inherits(engine, "ranger")
  size <- if (is_forest) engine$num.samples else NROW(training_frame(engine))
  if (size <= length(in_pilot)) {
    return(invisible())
  }
  if (has_seen(model, if (is_forest) table else table[-in_pilot, , drop = FALSE], if (is_forest) y, home)) {
    fail("model used rows outside the pilot; train it on its argument, as in function(data) lm(y ~ x, data)")
  }
}

check_lm <- function(model, table, design, call) {
  for_one_row <- tryCatch(suppressWarnings(stats::predict(model, utils::head(table, 1))), error = function(error) NULL)
  if (NROW(for_one_row) > 1) {
    fail("fitted ignores new rows; train it as in lm(y ~ x, data), with bare names for the variables", call)
  }
  own <- stats::formula(model)[[2]]
  transforms_in <- function(response) intersect(all.names(response), c("log", "log1p", "log10", "sqrt"))
  is_same_variable <- identical(all.vars(own), all.vars(design$response))
  if (is_same_variable && !identical(transforms_in(own), transforms_in(design$response))) {
    caution(sprintf("fitted predicts %s, but the formula's response is %s", deparse1(own), design$response_name), call)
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
    variables <- c(all.vars(stats::formula(model)[[3]]), names(model$groups))
    response <- (if (inherits(model, "glmmPQL")) model$call$fixed else model$terms)[[2]]
    formula <- stats::as.formula(call("~", response, joined(lapply(variables, as.name), "+")), environment(model$terms))
    return(tryCatch(stats::model.frame(formula, model$data), error = function(error) NULL))
  }
  if (is.list(model) && is.data.frame(model[["model"]])) model[["model"]]
}

# Whether a model shows that it was trained on rows of `table`, whose responses are `y`.
has_seen <- function(model, table, y, home = NULL) {
  model <- engine_of(model)
  if (inherits(model, "ranger")) {
    return(forest_has_seen(model, table, y, home))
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
  given <- tryCatch(suppressWarnings(frame_of(terms, table, NULL)), error = function(error) NULL)
  !is.null(given) && nrow(given) == nrow(table) && share_rows(trained[names(given)], given)
}

# A model that keeps its fitted values and residuals, as nls, loess and rpart do, keeps its responses too.
has_residuals_of <- function(model, table, y) {
  attempt <- function(code) tryCatch(suppressWarnings(code), error = function(error) NULL)
  residuals <- attempt(stats::residuals(model))
  y <- if (NCOL(y) == 1 && NROW(y) == nrow(table)) as_named(y, "y")[[1]]
  if (!is.numeric(residuals) || !is.numeric(y)) {
    return(FALSE)
  }
  fitted <- attempt(stats::fitted(model) %||% stats::predict(model))
  predicted <- attempt(responses(model, table))
  is_comparable <- is.numeric(fitted) && length(fitted) == length(residuals) && length(predicted) == length(y)
  is_comparable && share_rows(
    data.frame(y = as.vector(fitted + residuals), fit = as.vector(fitted)),
    data.frame(y = as.double(y), fit = as.vector(predicted))
  )
}

# A forest keeps no rows. It does keep their number and its loss out of bag, which tell its responses from any others.
# With those it can also be told whether the data frame that its call names is still the one that it was trained on.
forest_has_seen <- function(forest, table, y, home) {
  if (NCOL(y) == 1 && are_responses_of(forest, as_named(y, "y")[[1]])) {
    return(TRUE)
  }
  call <- tryCatch(match.call(ranger::ranger, forest$call), error = function(error) NULL)
  trained <- if (is.name(call[["data"]]) && !is.null(home)) get0(as.character(call[["data"]]), home)
  response <- forest$dependent.variable.name %||% if (is.call(call[["formula"]])) all.vars(call[["formula"]])[[1]]
  columns <- c(response %||% NA, forest$forest$independent.variable.names)
  is_comparable <- is.data.frame(trained) && all(columns %in% intersect(names(trained), names(table)))
  is_comparable && are_responses_of(forest, trained[[columns[[1]]]]) && share_rows(trained[columns], table[columns])
}

are_responses_of <- function(forest, y) {
  if (length(y) != forest$num.samples || !isTRUE(forest$prediction.error > 0)) {
    return(FALSE)
  }
  is_close <- function(found, stored) isTRUE(abs(found / stored - 1) < 1e-9)
  if (is.matrix(forest$predictions)) {
    chances <- forest$predictions[cbind(seq_along(y), match(as.character(y), colnames(forest$predictions)))]
    # Two tables that are sorted by label may have the same labels, so only unsorted ones tell.
    is_unsorted <- length(rle(as.character(y))$lengths) > 10 + length(unique(y))
    return(is_unsorted && is_close(mean((1 - chances)^2, na.rm = TRUE), forest$prediction.error))
  }
  if (!is.numeric(y) || !is.numeric(forest$predictions)) {
    return(FALSE)
  }
  same_order <- is_close(mean((y - forest$predictions)^2, na.rm = TRUE), forest$prediction.error)
  # R^2 = 1 - error / variance. Responses with few values may have the same variance by chance.
  same_variance <- is_close(stats::var(y), forest$prediction.error / (1 - forest$r.squared))
  (same_order || same_variance) && length(unique(y)) > 10
}

# Whether two frames, with the response first, have more rows in common than chance would give.
share_rows <- function(first, second) {
  in_first <- rep(c(TRUE, FALSE), c(nrow(first), nrow(second)))
  rows <- pooled_row_codes(first, second)
  # Row names alone may match by chance, as two tibbles' do, so at least ten must, and their values too.
  namesakes <- match(attr(first, "row.names"), attr(second, "row.names"))
  agree <- stats::na.omit(rows[in_first] == rows[!in_first][namesakes])
  if (length(agree) >= 10 && all(agree)) {
    return(TRUE)
  }
  # Two runs of one experiment have covariates in common, but then some of their responses differ.
  in_each <- function(codes) tabulate(codes[in_first], max(codes)) == 1 & tabulate(codes[!in_first], max(codes)) == 1
  covariates <- pooled_row_codes(first[-1], second[-1])
  if (any(in_each(covariates)[covariates] & !in_each(rows)[rows])) {
    return(FALSE)
  }
  # If the rows are exchangeable, a row that occurs twice is once in each frame with chance about 2 p (1 - p).
  chance <- 2 * mean(in_first) * mean(!in_first)
  stats::pbinom(sum(in_each(rows)) - 1, sum(tabulate(rows) == 2), chance, lower.tail = FALSE) < 1e-4
}

# A whole number for each row of both frames, equal for equal rows.
pooled_row_codes <- function(first, second) {
  columns <- Map(function(a, b) c(as.vector(a), as.vector(b)), flat_columns(first), flat_columns(second))
  codes <- rep(1, nrow(first) + nrow(second))
  for (column in columns) {
    # A basis such as poly() differs in its last bits when it is computed again.
    if (is.double(column)) column <- signif(round(column, 12), 10)
    pairs <- codes + length(codes) * as.double(match(column, column))
    codes <- match(pairs, pairs)
  }
  codes
}
