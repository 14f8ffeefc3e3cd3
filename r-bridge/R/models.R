#' Your own model
#'
#' `fitted` takes a model that was trained **on other rows**: anything with a [predict()] method, or a function
#' of the new rows. It is never refitted, so every row of the data calibrates. `model` takes a function that
#' trains one: it gets the pilot's rows as a data frame, response included, and returns such a model. The pilot is
#' the part of the data that is set aside to learn from.
#'
#' With a formula, the model is given the variables that the formula names, untransformed, and those that its
#' own formula names. It must predict the response as the formula writes it: `log(y)` for `log(y) ~ x`. Without
#' a formula it is given `X` as it is, a vector as the column `x`, and `model` finds the response in a column `y`
#' unless it has a name. A `model` of two arguments is given the pilot's `X` and `y` apart.
#'
#' A `glm`, `gam`, `glmer` or `glmmPQL` predicts on the scale of the response. For labels, a model must give
#' probabilities: a binomial one of those, `ranger(probability = TRUE)`, a tidymodels workflow or fit, `MASS::lda()`,
#' `nnet::multinom()`, `rpart`, or any whose `predict()` has `type = "prob"`. For another, pass a function that
#' returns a column named after each class.
#'
#' @section Mixed models and new subjects:
#' When each subject gives several rows, name their column as `subjects`. The interval then holds a measurement of a
#' **new subject** with the chance that you ask for. A model from lme4 or nlme predicts by its fixed effects, since a
#' new subject's random effects are unknown, and new rows need no column of subjects. The width comes from the errors
#' on subjects that the model has not seen, so it includes the variation between subjects.
#'
#' Give `model` a function that fits the mixed model: it gets all the rows of some subjects, with their column. Or give
#' `fitted` one that was fitted to **other subjects**. What counts is the number of subjects that are left to rank:
#' 90% needs at least 9, and 95% at least 19. With few subjects, `method = "cv+"` uses them all for both jobs; it
#' covers about as often in practice, but its proven bound is weaker.
#'
#' Without `subjects`, the rows are taken to be exchangeable, and a group that the model knows keeps its random effect.
#'
#' @section A model that has seen the data:
#' Its errors there are too small, so it is refused wherever it shows this: a model that keeps its rows or its
#' residuals, such as `lm`, `glm`, `gam`, `lmer`, `lme`, `nls` or `rpart`, and a `ranger` forest.
#' Other models, and functions, cannot be checked.
#'
#' @section What a result keeps:
#' Of a linear model, a GLM or the fixed effects of a mixed model, it keeps the terms and coefficients. Of another
#' model, it keeps a copy. Of a function, it keeps the code and a copy of each variable that the code names. So
#' refitting your model later changes no answer, and [saveRDS()] writes nothing else of your workspace. A function that
#' uses `<<-`, [get()], [eval()] or their like keeps its whole environment too.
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
#' @examplesIf requireNamespace("lme4", quietly = TRUE)
#' # The reaction time of a new subject, after some days without enough sleep.
#' mixed <- function(data) lme4::lmer(Reaction ~ Days + (1 | Subject), data)
#' r <- prediction_intervals(
#'   Reaction ~ Days, lme4::sleepstudy, model = mixed, subjects = "Subject", level = 0.9
#' )
#' r
#' predict(r, data.frame(Days = c(0, 5, 9)))
#'
#' library(ggplot2)
#' ggplot(lme4::sleepstudy, aes(Days, Reaction)) +
#'   autolayer(r) +
#'   geom_line(aes(group = Subject), colour = "grey40")
#' @seealso [formulas], [prediction_intervals()], [classify()], [sklearn_model()]
#' @name own_models
NULL

is_r_model <- function(x) !is.null(x) && !is.character(x) && !inherits(x, "confsets_object")

has_r_model <- function(arguments) is_r_model(arguments[["fitted"]]) || is_r_model(arguments[["model"]])

# The variables that a model's own formula and offset use, if it has them.
model_terms <- function(model) {
  if (is.function(model)) {
    return(NULL)
  }
  offset <- if (inherits(model, c("lm", "merMod"))) stats::getCall(model)$offset
  formula <- if (inherits(model, "glmmPQL")) model$call$fixed else try_quietly(stats::formula(model))
  right_side <- try_quietly(formula[[3]])
  unique(c(all.vars(right_side), all.vars(offset), grouping_variables(model)))
}

# The variables by which a mixed model's random effects are grouped.
grouping_variables <- function(model) {
  if (inherits(model, "lme")) {
    return(names(model$groups))
  }
  after_bars <- function(term) {
    if (rlang::is_call(term, c("|", "||"))) all.vars(term[[3]]) else if (is.call(term)) lapply(term[-1], after_bars)
  }
  if (inherits(model, "merMod")) unique(unlist(after_bars(stats::formula(model)[[3]])))
}

# `fitted` and `model` as Python takes them: a function of rows, and a function of the pilot that returns one.
# `rows` are the columns that Python gets, and `table` is all that the user gave.
with_r_models <- function(arguments, rows, table, design, for_labels, call, user_env) {
  usage <- list(
    for_labels = for_labels,
    for_new_subjects = !is.null(arguments[["subjects"]]),
    wants_matrix = is.matrix(rows),
    columns = colnames(rows) %||% "x",
    side = arguments[["side"]]
  )
  fitted <- arguments[["fitted"]]
  if (is_r_model(fitted)) {
    arguments$fitted <- as_predictor(fitted, usage, "fitted", call)
    check_fitted(fitted, table, arguments[["y"]], arguments[["subjects"]], design, for_labels, call, user_env)
  }
  train <- arguments[["model"]]
  if (is_r_model(train)) {
    if (!is.function(train)) {
      fail("model must be a function that trains one; give a model that is already trained as fitted =", call)
    }
    if (identical(names(formals(train))[1], "formula")) {
      fail("model must be a function of the pilot's rows, such as function(data) lm(y ~ x, data)", call)
    }
    usage$wants_matrix <- FALSE
    trainable <- training_table(table, arguments, design)
    arguments$model <- as_trainer(train, trainable, arguments[["y"]], usage, user_env)
  }
  arguments
}

# The rows from which `model` gets its pilot: the variables, the responses, and the columns of groups and subjects.
training_table <- function(table, arguments, design) {
  if (has_formula(design)) {
    subjects <- named_columns(arguments[["subjects"]], table)
    needed <- c(all.vars(design$response), design$variables, design$by, subjects)
    return(table[intersect(needed, names(table))])
  }
  if (is.data.frame(table) && NROW(arguments[["y"]]) == nrow(table)) {
    covariates <- as_table(table, "X", NULL)
    responses <- as_named(arguments[["y"]], "y")
    new_data_frame(c(as.list(covariates), responses), table)
  }
}

# The user's `train` as a function of the pilot's rows and responses, which returns a function of rows.
as_trainer <- function(train, table, all_y, usage, user_env) {
  force(table)
  force(usage)
  force(user_env)
  response_names <- names(as_named(all_y, "y"))
  parameters <- formals(train)
  takes_y_apart <- sum(is_required(parameters) & names(parameters) != "...") > 1
  function(rows, y) {
    # A formula's response may be transformed, so its variables are looked up by the pilot's row names.
    in_pilot <- match(rownames(rows), rownames(table))
    model <- if (takes_y_apart) {
      train(rows, y)
    } else if (is.null(table)) {
      responses <- stats::setNames(as_named(y, "y"), response_names)
      train(cbind(as_named(rows, "x"), responses))
    } else {
      train(table[in_pilot, , drop = FALSE])
    }
    if (!is.null(table)) check_trained_on_pilot(model, table, in_pilot, all_y, user_env)
    predictor <- as_predictor(model, usage, "model", NULL)
    structure(predictor, may_hold_rows = !isTRUE(attr(predictor, "holds_no_rows")))
  }
}

# A trained model as a function of rows. `argument` is the name under which it came.
as_predictor <- function(model, usage, argument, call) {
  if (is.function(model) && !usage$wants_matrix) {
    return(snapshot(model))
  }
  check_survival_model(engine_of(model), usage$side, call)
  methods <- predict_methods(model)
  is_pilot_lm <- inherits(model, "confsets_linear_model")
  if (!length(methods) && !is.function(model) && !isS4(model) && !is_pilot_lm) {
    fault <- "%s gave an object of class %s, which has no predict() method; is its package loaded?"
    fail(sprintf(fault, argument, class(model)[[1]]), call)
  }
  # A later session has to load these before predict() finds the methods.
  packages <- intersect(vapply(methods, package_of, ""), loadedNamespaces())
  reduced <- reduce_model(model, usage)
  predictor <- new_predictor(
    model = snapshot_model(reduced, usage$columns),
    classes = if (usage$for_labels) binomial_classes(model),
    for_labels = usage$for_labels,
    wants_matrix = usage$wants_matrix,
    packages = if (!inherits(reduced, "confsets_linear_model")) packages
  )
  structure(
    as_snapshot(predictor),
    # parsnip puts a _ before its engine's class, and lme4 a Mod after its function's name.
    model_name = if (is_pilot_lm) "lm" else sub("^_|Mod(LmerTest)?$", "", class(model)[[1]]),
    holds_no_rows = inherits(reduced, c("confsets_linear_model", "ranger"))
  )
}

predict_methods <- function(model) {
  method_for <- function(class) utils::getS3method("predict", class, optional = TRUE)
  without_nulls(lapply(.class2(model), method_for))
}

# As little of a model as gives its predictions.
reduce_model <- function(model, usage) {
  if (inherits(model, "ranger")) {
    model[c("predictions", "call", "inbag.counts", "variable.importance.local")] <- NULL
    return(model)
  }
  groups <- grouping_variables(model)
  uses_random_effects <- length(groups) && !usage$for_new_subjects && all(groups %in% usage$columns)
  if (uses_random_effects) model else linear_parts(model) %||% model
}

# This closure is saved with its result, so it is made where it holds nothing else.
new_predictor <- function(model, classes, for_labels, wants_matrix, packages) {
  # An argument that is not yet evaluated would keep the caller's frame.
  force(model)
  force(classes)
  force(for_labels)
  force(wants_matrix)
  force(packages)
  function(rows) predict_rows(model, rows, classes, for_labels, wants_matrix, packages)
}
