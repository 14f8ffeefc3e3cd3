# A linear model is kept as its terms and coefficients. The fitted object would bring its rows along, and for a glm
# the whole data frame.

# A list that linear_predictions() reads, or NULL for a model of another kind. A mixed model gives its fixed effects.
# Subclasses, such as mgcv's gam, predict in ways of their own.
linear_parts <- function(model) {
  if (class(model)[[1]] %in% c("lm", "mlm", "aov", "glm", "negbin", "rlm", "rq", "rqs")) {
    new_linear_parts(
      terms = stats::terms(model),
      levels = model$xlevels,
      contrasts = model$contrasts,
      coefficients = model$coefficients,
      offsets = c(offsets_in(stats::terms(model)), model$call$offset),
      family = model[["family"]]
    )
  } else if (inherits(model, c("lmerMod", "glmerMod"))) {
    terms <- stats::terms(model, fixed.only = TRUE)
    new_linear_parts(
      terms = terms,
      levels = stats::.getXlevels(terms, stats::model.frame(model)),
      contrasts = attr(lme4::getME(model, "X"), "contrasts"),
      coefficients = lme4::fixef(model),
      offsets = c(offsets_in(terms), stats::getCall(model)$offset),
      family = stats::family(model)
    )
  } else if (class(model)[[1]] %in% c("lme", "glmmPQL")) {
    is_fixed <- names(model$contrasts) %in% rownames(attr(model$terms, "factors"))
    new_linear_parts(
      terms = model$terms,
      levels = lapply(model$contrasts[is_fixed], rownames),
      contrasts = model$contrasts[is_fixed],
      coefficients = model$coefficients$fixed,
      # glmmPQL() takes the offset out of the formula that it fits.
      offsets = if (inherits(model, "glmmPQL")) offsets_in(stats::terms(model$call$fixed, allowDotAsName = TRUE)),
      family = model[["family"]]
    )
  }
}

new_linear_parts <- function(terms, levels, contrasts, coefficients, offsets = list(), family = NULL) {
  # A column that others make redundant has no coefficient.
  coefficients[is.na(coefficients)] <- 0
  offset <- NULL
  if (length(offsets)) {
    total <- call("I", join_with(offsets, "+"))
    # A formula, so that it keeps any constants that it names.
    offset <- stats::as.formula(call("~", total), environment(terms))
  }
  parts <- list(
    terms = stats::delete.response(terms),
    levels = levels,
    contrasts = if (length(contrasts)) contrasts,
    coefficients = as.matrix(coefficients),
    offset = offset,
    inverse_link = family$linkinv %||% identity
  )
  structure(parts, class = "confsets_linear_model")
}

# inverse_link(X beta + offset), with a column for each response or quantile.
linear_predictions <- function(parts, rows) {
  # bs() warns of rows beyond the training rows' range, which the guarantee allows for.
  frame <- suppressWarnings(frame_of(parts$terms, rows, parts$levels))
  trained_classes <- attr(parts$terms, "dataClasses")
  if (!is.null(trained_classes)) stats::.checkMFClasses(trained_classes, frame)
  model_matrix <- stats::model.matrix(parts$terms, frame, parts$contrasts)
  beta <- parts$coefficients
  # lme4 leaves out redundant columns altogether.
  if (ncol(model_matrix) != nrow(beta)) model_matrix <- model_matrix[, rownames(beta), drop = FALSE]

  linear_predictor <- model_matrix %*% beta
  if (!is.null(parts$offset)) {
    offset <- eval(parts$offset[[2]], rows, environment(parts$offset))
    linear_predictor <- linear_predictor + as.vector(offset)
  }
  # Not every inverse link keeps a matrix's shape.
  fitted <- linear_predictor
  fitted[] <- parts$inverse_link(as.vector(linear_predictor))
  if (ncol(fitted) == 1) as.vector(fitted) else fitted
}

# lm() of a formula's right side, as a `model`. Unlike lm() it keeps the `levels` that the pilot happens to lack.
pilot_lm <- function(right_side, factor_levels) {
  force(right_side)
  force(factor_levels)
  function(rows, y) {
    frame <- frame_of(right_side, rows, factor_levels)
    model_matrix <- stats::model.matrix(stats::terms(frame), frame)
    complete <- stats::complete.cases(model_matrix)
    fit <- stats::lm.fit(model_matrix[complete, , drop = FALSE], as.matrix(y)[complete, ])
    new_linear_parts(stats::terms(frame), factor_levels, attr(model_matrix, "contrasts"), fit$coefficients)
  }
}
