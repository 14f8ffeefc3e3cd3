#' Choose the rows whose predictions are safe to act on
#'
#' On average, at most `fdr` of the selected rows are wrongly predicted, counting a batch with none selected as
#' having none wrong. That holds for any model, any number of rows and any size of batch, if the labelled rows
#' and the new ones are independent draws from one population (Jin and Candes, 2023). So, unlike [classify()], it
#' needs the classes to be as common in the table as among the new rows.
#'
#' Whether a row is selected depends on its batch: sure rows make room for less sure ones. To select `k` rows of a
#' batch of `m` takes at least `m / (k * fdr) - 1` ranked rows. If too few are ranked to select any, a warning
#' says how many it would take.
#'
#' In Python this is `select`, a name that in R would hide dplyr's.
#'
#' @inheritParams classify
#' @param X_new The batch to select from. Named columns are matched by name, and extra ones are ignored. Without
#'   it, `predict()` takes batches later.
#' @param fdr The false discovery rate to allow. For `predict()`, by default the result's.
#' @param label Select rows of this class alone. By default each row is predicted to be of its likeliest class.
#' @param score `"auto"` trains the model of [classify()] on three quarters of the table, and ranks the rest. With
#'   `"probabilities"`, the rows hold a model's probabilities, a column for each class.
#' @param classes Every possible label. By default a factor's levels, or else the labels in `y`.
#' @param rng A whole number that seeds the split and the fit. Without it they are the same in every call.
#' @param object,x A result of `conformal_select()`.
#' @param newdata,new_data Another batch. An incomplete row gets `NA`.
#' @param ... Not used.
#' @return A result with these fields:
#' * `frame`, which `tidy()` gives too: for each new row its `prediction`; `p_value`, small if that is unlikely
#'   to be wrong; `q_value`, the smallest `fdr` that selects it; `selected`; and `novel`. After [evaluate()], also
#'   its `label`. `prediction`, `p_value` and `selected` are fields too.
#' * `summary`: how many rows were selected and, after [evaluate()], the share of them that are wrong.
#' * `class_summary`: for each label, the rows selected as it, with their precision and recall.
#' * `predict(X_new, fdr)`: the result for another batch, with no refit.
#'
#' `predict()` gives the `frame` for another batch, and `augment()` that batch with the frame's columns added.
#' `autoplot()` draws the share that each `fdr` would select.
#' @examples
#' odd <- seq(1, 150, 2)
#' chosen <- conformal_select(
#'   Species ~ ., data = iris[odd, ], X_new = iris[-odd, ], label = "virginica", fdr = 0.2
#' )
#' evaluate(chosen, iris$Species[-odd])
#' tail(tidy(chosen))
#' autoplot(chosen)
#' @seealso [classify()], [evaluate()], [own_models], [formulas]
#' @export
conformal_select <- function(X, y, X_new = NULL, fdr = 0.1, label = NULL, score = "auto", fitted = NULL,
                             classes = NULL, na.rm = FALSE, rng = NULL, progress = NULL, data = NULL) {
  forward("select")
}

#' @rdname conformal_select
#' @exportS3Method stats::predict
predict.confsets_selection <- function(object, newdata, fdr = NULL, ..., new_data = NULL) {
  if (missing(newdata) && is.null(new_data)) fail("give the batch to select from as newdata", sys.call())
  newdata <- read_newdata(newdata, ..., new_data = new_data)
  result <- call_python("labels.select_again", list(result = object, X_new = newdata, fdr = fdr), call = sys.call())
  result <- with_design(result, design_of(object))
  frame <- result$frame
  # The frame carries its result, so that evaluate() can score it.
  structure(frame, prediction = list(result = result, digest = digest_of(frame)))
}

#' @rdname conformal_select
#' @export
tidy.confsets_selection <- function(x, ...) x$frame

#' @rdname conformal_select
#' @export
augment.confsets_selection <- function(x, newdata, fdr = NULL, ..., new_data = NULL) {
  if (missing(newdata) && is.null(new_data)) fail("give the batch to select from as newdata", sys.call())
  newdata <- read_newdata(newdata, ..., new_data = new_data)
  frame <- stats::predict(x, newdata, fdr)
  with_answers(newdata, numbered_by_row(frame))
}

#' @rdname conformal_select
#' @export
autoplot.confsets_selection <- function(object, ...) {
  picture <- call_python("labels.selection_curve", list(result = object), call = sys.call(-1))
  curve <- picture$curve
  kinds <- c("Rows selected", "Wrong among those")
  shares <- data.frame(
    fdr = curve$fdr,
    kind = rep(kinds, each = nrow(curve)),
    share = c(curve$selection_rate, curve$error_rate)
  )
  has_labels <- !all(is.na(curve$error_rate))
  ggplot(shares[!is.na(shares$share), ], aes(.data$fdr, .data$share, colour = .data$kind)) +
    list(if (has_labels) geom_abline(colour = vermilion, linetype = "dotted")) +
    geom_vline(xintercept = picture$fdr, colour = "grey30", linetype = "dashed") +
    geom_step() +
    scale_colour_manual(NULL, values = c(blue, vermilion)) +
    scale_x_continuous(labels = percent) +
    scale_y_continuous(labels = percent, limits = 0:1) +
    labs(
      x = "False discovery rate allowed", y = "Share",
      caption = paste0("Dashed: fdr = ", picture$fdr, ".", if (has_labels) " Dotted: the share allowed on average.")
    )
}
