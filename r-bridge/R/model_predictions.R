# Predictions from each kind of trained model: numbers on the scale of the response, or the chance of each class.

# Saved results call this by name, so its arguments must stay.
predict_rows <- function(model, rows, classes, for_labels, wants_matrix, packages) {
  lapply(packages, loadNamespace)
  if (wants_matrix) rows <- as.matrix(rows)
  if (is.function(model)) {
    return(model(rows))
  }
  # A model that was given a formula reads a data frame.
  has_terms <- inherits(model, "confsets_linear_model") || length(model_terms(model))
  if (!wants_matrix || has_terms) rows <- as_named(rows, "x")
  if (for_labels) probabilities(model, rows, classes) else predict_responses(model, rows)
}

# Predictions on the scale of the response.
predict_responses <- function(model, rows) {
  answer <- if (inherits(model, "confsets_linear_model")) {
    linear_predictions(model, rows)
  } else if (inherits(model, c("merMod", "glmmTMB"))) {
    stats::predict(model, rows, type = "response", allow.new.levels = TRUE)
  } else if (inherits(model, "lme")) {
    lme_responses(model, rows)
  } else if (inherits(model, "glm")) {
    stats::predict(model, rows, type = "response")
  } else if (inherits(model, "ranger")) {
    stats::predict(model, rows)$predictions
  } else {
    stats::predict(model, rows)
  }
  if (is.list(answer) && !is.data.frame(answer)) {
    fail(sprintf("predict() gives a list for a %s; wrap it in a function that gives numbers", class(model)[[1]]))
  }
  if (length(dim(answer)) == 1) as.vector(answer) else answer
}

# nlme gives NA for a group that it does not know. Such a row takes the random effects of the levels above it.
lme_responses <- function(model, rows) {
  fixed <- linear_parts(model)
  if (is.null(fixed)) {
    return(as.vector(stats::predict(model, rows)))
  }
  inverse_link <- fixed$inverse_link
  fixed$inverse_link <- identity
  # As a plain lme, which predicts without the offset and on the scale of the link.
  class(model) <- "lme"
  model$call$fixed <- stats::formula(model$terms)
  by_level <- stats::predict(model, rows, level = 0:model$dims$Q)
  by_level <- as.matrix(by_level[startsWith(names(by_level), "predict.")])
  innermost_known <- rowSums(!is.na(by_level))
  with_random_effects <- by_level[cbind(seq_len(nrow(rows)), innermost_known)]
  without_random_effects <- unname(by_level[, 1])
  inverse_link(linear_predictions(fixed, rows) + with_random_effects - without_random_effects)
}

# The classes of a binomial model whose response was a factor.
binomial_classes <- function(model) if (inherits(model, c("glm", "merMod", "lme"))) levels(training_frame(model)[[1]])

# A column for each class, or the chance of the second of two classes that the model does not name.
probabilities <- function(model, rows, classes = binomial_classes(model)) {
  if (inherits(model, c("lda", "qda"))) {
    return(stats::predict(model, rows)$posterior)
  }
  if (inherits(model, "ranger") && model$treetype != "Probability estimation") {
    fail("fitted must give probabilities; train the forest with probability = TRUE")
  }
  if (inherits(model, c("confsets_linear_model", "lm", "merMod", "glmmTMB", "lme", "ranger"))) {
    chances <- predict_responses(model, rows)
  } else {
    chances <- stats::predict(model, rows, type = if (inherits(model, c("multinom", "polr"))) "probs" else "prob")
    classes <- if (is.null(dim(chances))) model$lev
  }
  if (!length(classes)) {
    return(chances)
  }
  # Of two classes, only the second's chance is given. Of one row, the dimensions are dropped.
  if (length(classes) == 2) chances <- c(1 - chances, chances)
  matrix(chances, NROW(rows), dimnames = list(NULL, classes))
}
