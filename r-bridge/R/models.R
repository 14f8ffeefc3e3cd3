#' Your own model
#'
#' `fitted` takes a model that was trained **on other rows**: anything with a [predict()] method, or a function
#' of the new rows. It is never refitted, so every row of the data calibrates. `model` takes a function that
#' trains one: it gets the pilot's rows as a data frame, response included, and returns such a model.
#'
#' With a formula, the model is given the variables that the formula names, untransformed, and those that its
#' own formula names. It must predict the response as the formula writes it: `log(y)` for `log(y) ~ x`. Without
#' a formula it is given `X` as it is, a vector as the column `x`, and `model` finds the response in a column `y`
#' unless it has a name. A `model` of two arguments is given the pilot's `X` and `y` apart.
#'
#' A `glm` or an mgcv `gam` predicts on the scale of the response. For labels, a model must give probabilities:
#' a binomial `glm` or `gam`, `ranger(probability = TRUE)`, a tidymodels workflow or fit, `MASS::lda()`,
#' `nnet::multinom()`, `rpart`, or any whose `predict()` has `type = "prob"`. For another, pass a function that
#' returns a column named after each class.
#'
#' With `data`, an `lm`, `glm` or `gam` that has seen the rows to be ranked gets a warning as `fitted`, and is refused
#' from `model`. Other models cannot be checked.
#'
#' [saveRDS()] keeps the model with the result, and its package is loaded again when it is needed.
#'
#' @examples
#' odd <- seq(1, 150, 2)
#' line <- lm(Petal.Width ~ Petal.Length, iris[odd, ])
#' prediction_intervals(Petal.Width ~ ., data = iris[-odd, ], fitted = line) |>
#'   predict(iris[c(1, 101), ])
#'
#' parabola <- function(data) lm(dist ~ poly(speed, 2), data)
#' prediction_intervals(dist ~ speed, data = cars, model = parabola) |> predict(data.frame(speed = 21))
#'
#' flowers <- transform(iris, virginica = Species == "virginica")
#' logistic <- glm(virginica ~ Sepal.Length + Sepal.Width, binomial, flowers[odd, ])
#' new <- flowers[c(1, 131), ]
#' classify(virginica ~ ., data = flowers[-odd, ], X_new = new, fitted = logistic)$sets()
#' @seealso [formulas], [prediction_intervals()], [classify()], [sklearn_model()]
#' @name own_models
NULL

is_r_model <- function(x) !is.null(x) && !is.character(x) && !inherits(x, "confsets_object")

has_own_model <- function(arguments) is_r_model(arguments[["fitted"]]) || is_r_model(arguments[["model"]])

# The variables that a model's own formula uses, if it has one.
model_terms <- function(model) {
  if (!is.function(model)) {
    tryCatch(c(all.vars(stats::formula(model)[[3]]), offset_terms(model)), error = function(error) NULL)
  }
}

offset_terms <- function(model) if (inherits(model, "lm")) all.vars(model$call$offset)

# An lm, a glm or a gam keeps its rows and its formula, so three slips can be seen.
check_fitted <- function(model, data, design, call) {
  if (!inherits(model, "lm") || is.null(design$variables)) {
    return(invisible())
  }
  first <- utils::head(variables_of(design, data), 1)
  if (NROW(tryCatch(suppressWarnings(stats::predict(model, first)), error = function(error) NULL)) > 1) {
    fail("fitted ignores new rows; train it as in lm(y ~ x, data), with bare names for the variables", call)
  }
  own <- stats::formula(model)[[2]]
  scales <- lapply(c(own, design$response), function(y) intersect(all.names(y), c("log", "log1p", "log10", "sqrt")))
  if (identical(all.vars(own), all.vars(design$response)) && !identical(scales[[1]], scales[[2]])) {
    caution(sprintf("fitted predicts %s, but the formula's response is %s", deparse1(own), design$response_name), call)
  }
  if (has_seen(model, data)) {
    caution("fitted was trained on rows of data, so the guarantee is lost; train it on other rows", call)
  }
}

# Row names alone may match by chance, as a tibble's do, so the values must agree too.
has_seen <- function(model, data) {
  if (!inherits(model, "lm") || is.null(model$model) || is.null(data)) {
    return(FALSE)
  }
  at <- match(attr(model$model, "row.names"), attr(data, "row.names"))
  if (sum(!is.na(at)) < 10) {
    return(FALSE)
  }
  shared <- data[at[!is.na(at)], , drop = FALSE]
  again <- tryCatch(suppressWarnings(stats::model.frame(stats::terms(model$model), shared)), error = function(e) NULL)
  values <- function(frame) lapply(frame[names(again)], as.vector)
  !is.null(again) && isTRUE(all.equal(values(again), values(model$model[!is.na(at), , drop = FALSE])))
}

# `fitted` and `model` as Python takes them: a function of rows, and a function of the pilot that returns one.
with_r_models <- function(arguments, rows, data, for_labels, call) {
  if (is_r_model(arguments[["fitted"]])) {
    arguments$fitted <- predictor(arguments[["fitted"]], for_labels, is.matrix(rows), "fitted", call)
  }
  if (is_r_model(arguments[["model"]])) {
    if (!is.function(arguments[["model"]])) {
      fail("model must be a function that trains one; give a model that is already trained as fitted =", call)
    }
    if (identical(names(formals(arguments[["model"]]))[1], "formula")) {
      fail("model must be a function of the pilot's rows, such as function(data) lm(y ~ x, data)", call)
    }
    arguments$model <- trainer(arguments[["model"]], data, names(as_named(arguments[["y"]], "y")))
  }
  arguments
}

# Each of these closures is saved with its result, so it is made where it holds nothing else.
predictor <- function(model, for_labels, wants_matrix, name, call) {
  if (is.function(model) && !wants_matrix) {
    return(model)
  }
  methods <- lapply(.class2(model), function(class) utils::getS3method("predict", class, optional = TRUE))
  methods <- Filter(Negate(is.null), methods)
  if (!length(methods) && !is.function(model) && !isS4(model)) {
    fail(sprintf("%s gave an object of class %s, which has no predict() method; is its package loaded?", name,
                 class(model)[[1]]), call)
  }
  packages <- vapply(methods, function(method) environmentName(topenv(environment(method))), "")
  made <- new_predictor(model, for_labels, wants_matrix, intersect(packages, loadedNamespaces()))
  # parsnip puts a _ before its engine's class.
  structure(made, model_name = sub("^_", "", class(model)[[1]]))
}

new_predictor <- function(model, for_labels, wants_matrix, packages) {
  list(model, for_labels, wants_matrix, packages)
  function(rows) {
    lapply(packages, loadNamespace)
    if (wants_matrix) rows <- as.matrix(rows)
    if (is.function(model)) {
      return(model(rows))
    }
    # A model that was given a formula reads a data frame.
    if (!wants_matrix || length(model_terms(model))) rows <- as_named(rows, "x")
    if (for_labels) probabilities(model, rows) else predictions(model, rows)
  }
}

trainer <- function(train, data, response_names) {
  list(train, data, response_names)
  takes_y <- sum(vapply(formals(train), is.name, NA) & names(formals(train)) != "...") > 1
  function(rows, y) {
    model <- if (takes_y) {
      train(rows, y)
    } else if (is.null(data)) {
      train(cbind(as_named(rows, "x"), stats::setNames(as_named(y, "y"), response_names)))
    } else {
      # A formula's response may be transformed, so its variables are looked up by the pilot's row names.
      train(data[match(rownames(rows), rownames(data)), , drop = FALSE])
    }
    if (inherits(model, "lm") && NROW(model$model) > NROW(rows) &&
          has_seen(model, data[!rownames(data) %in% rownames(rows), , drop = FALSE])) {
      fail("model used rows outside the pilot; train it on its argument, as in function(data) lm(y ~ x, data)")
    }
    predictor(model, FALSE, FALSE, "model", NULL)
  }
}

# lm() of a formula's right side, as a `model`. Unlike lm() it keeps the `levels` that the pilot happens to lack.
pilot_lm <- function(right, levels) {
  list(right, levels)
  function(rows, y) {
    frame <- frame_of(right, rows, levels)
    columns <- stats::model.matrix(stats::terms(frame), frame)
    whole <- stats::complete.cases(columns)
    coefficients <- stats::lm.fit(columns[whole, , drop = FALSE], as.matrix(y)[whole, ])$coefficients
    coefficients[is.na(coefficients)] <- 0
    linear_predictor(stats::terms(frame), levels, attr(columns, "contrasts"), coefficients)
  }
}

linear_predictor <- function(terms, levels, contrasts, coefficients) {
  list(terms, levels, contrasts, coefficients)
  structure(model_name = "lm", function(rows) {
    # bs() warns of rows beyond the pilot's range, which the guarantee allows for.
    stats::model.matrix(terms, suppressWarnings(frame_of(terms, rows, levels)), contrasts) %*% coefficients
  })
}

# A vector is the column `name`, and a matrix has V1, V2, ... unless it has names.
as_named <- function(x, name) if (is.null(dim(x))) stats::setNames(data.frame(unname(x)), name) else as.data.frame(x)

predictions <- function(model, rows) {
  answer <- if (inherits(model, "glm")) stats::predict(model, rows, type = "response") else stats::predict(model, rows)
  if (inherits(model, "ranger")) answer <- answer$predictions
  if (is.list(answer) && !is.data.frame(answer)) {
    fail(sprintf("predict() gives a list for a %s; wrap it in a function that gives numbers", class(model)[[1]]))
  }
  if (length(dim(answer)) == 1) as.vector(answer) else answer
}

probabilities <- function(model, rows) {
  if (inherits(model, c("lda", "qda"))) {
    return(stats::predict(model, rows)$posterior)
  }
  if (inherits(model, "ranger") && model$treetype != "Probability estimation") {
    fail("fitted must give probabilities; train the forest with probability = TRUE")
  }
  if (inherits(model, c("lm", "ranger"))) {
    chances <- predictions(model, rows)
    classes <- if (inherits(model, "glm")) levels(model$model[[1]])
  } else {
    chances <- stats::predict(model, rows, type = if (inherits(model, c("multinom", "polr"))) "probs" else "prob")
    classes <- if (is.null(dim(chances))) model$lev
  }
  # Of two classes, only the second's chance is given. Of one row, the dimensions are dropped.
  if (length(classes)) matrix(if (length(classes) == 2) c(1 - chances, chances) else chances, NROW(rows),
                              dimnames = list(NULL, classes)) else chances
}
