#' Classify rows one after another, with a bounded error
#'
#' Each row gets a set of labels from the rows before it, and is then learnt. If the rows are exchangeable,
#' each set lacks the true label with probability at most `alpha`. A set with several labels is a refusal to
#' decide. Shuffle a table that is sorted, as `iris` is, or use [classify()].
#'
#' `conformal_predict_stream()` keeps a label when the row, under that label, is not among the strangest
#' `alpha` of the rows so far. `conjugate_predict_stream()` (Kocak, Erkip and Shasha, 2016) always keeps a
#' label that fits the row better than any other, and ranks the rest only among rows that another label fits
#' as well as their own, so it refuses far less. With the default score, time is linear in the rows.
#'
#' @inheritParams conformal_pvalues
#' @param X A matrix or data frame of rows in order of arrival. Columns may be numeric, logical or factors.
#'   Or a [formula][formulas], such as `label ~ .`.
#' @param data With a formula, the data frame of its variables.
#' @param y Their labels. `NULL` predicts every row from `state` and learns nothing.
#' @param alpha The error rate allowed: 0.1 is 90% coverage. Several give nested sets. With `by_class`, a
#'   vector named by class gives each class its own level.
#' @param level In place of `alpha`, the coverage: `level = 0.9` is `alpha = 0.1`.
#' @param score `"auto"`, `"knn"`, `"forest"`, `"ridge"` or a score for labels from [scores]. Or a function of the
#'   scaled rows and their class numbers 1, 2, ... that returns a matrix whose entry `[i, k]` is how strange
#'   row `i` is under class `k`, given the other rows. With `acceptance`, a list of scores. With
#'   `"probabilities"`, the rows hold a model's probabilities, a column for each class.
#' @param fitted In place of `score`, [a model][own_models] trained **on other rows**, or a function of the
#'   rows that returns a column of probabilities for each class.
#'   It is never refitted, so every row calibrates.
#' @param acceptance A function of the ranked rows' scores (a column for each entry of `score`) and `alpha`
#'   that returns 0 (interior), 1 (boundary) or 2 (outside) for each row. An interior candidate is kept, and
#'   any other is ranked by these codes. Such a result has no p-values.
#' @param classes Every possible label. By default a factor's levels, or else the labels in the first call.
#'   With a state or a result, it may add classes.
#' @param scale `"online"` standardises the columns without looking ahead. `"all"` standardises the whole
#'   input at once and cannot be resumed. `NULL` leaves them alone.
#' @param by_class Bound the error within each class? Otherwise the bound is over all rows, and a rare class
#'   may bear most of the errors.
#' @param adapt For rows that may drift: move the level with the errors made, and forget the rows before a
#'   detected change. Over the first T rows, exchangeable or not, the error rate is then at most
#'   `alpha + 11 / T`, but no single set has a guarantee. Late labels need `issued` in [learn()].
#' @param state Continue from [learn()] or from an earlier result's `$state`. Options left out are the
#'   state's. Any cut of a stream into calls gives the same numbers.
#' @param na.rm Leave out incomplete rows, and give them `NA` for answers? The guarantee is then for complete
#'   rows, if labels are missing completely at random.
#' @param rng A whole number that seeds smoothing and random scores. Without it, a stream that smooths draws
#'   one from R's generator, and any other uses a fixed one.
#' @return A result with [methods][stream_methods] such as `predict()` and `autoplot()`, and these fields:
#' * `pvalues` and `sets(alpha)`: a row for each row and a column for each class.
#' * `steps`: a row for each row and level, with `t`, `alpha`, `label`, `prediction` (the best label),
#'   `decision` (`NA` unless the set has one label), `size`, `refused`, `empty`, `error`, `credibility`
#'   (small for a row unlike any class) and `novel` (far from all earlier rows, or of a category that they
#'   lack). Under `adapt` it also has the `level` in use, and how many first rows were `forgotten` by then.
#'   Labels are factors.
#' * `summary`, `class_summary` and `running`: rates of error and refusal by level, by class, and so far.
#'   `class_summary` also has `precision`: of the rows whose set is that label alone, the share that have it.
#' * `ranked_summary`: for [classify()], each class's refusals and precision, estimated from the table.
#' * `predict(X_new)`: the result for more rows.
#' * `levels`: the values of `alpha`.
#' * `vectors(step, label)`: the scores behind one p-value.
#' * `state`: everything learnt so far, raw rows included.
#' @examples
#' set.seed(1)
#' flowers <- iris[sample(150), ]
#' r <- conjugate_predict_stream(flowers[1:4], flowers$Species, alpha = 0.05)
#' r
#' tail(r$steps, 3)
#' conformal_predict_stream(flowers[1:4], flowers$Species, alpha = 0.05)$summary
#' @seealso [stream_methods], [classify()], [learn()], [drift_check()], [formulas]
#' @export
conjugate_predict_stream <- function(X, y = NULL, alpha = 0.1, score = "auto", fitted = NULL,
                                     classes = NULL, scale = "online", by_class = FALSE, adapt = FALSE,
                                     state = NULL, smooth = FALSE, tau = NULL, na.rm = FALSE, rng = NULL,
                                     progress = NULL, data = NULL, level = NULL) {
  forward("conjugate_predict_stream")
}

#' @rdname conjugate_predict_stream
#' @export
conformal_predict_stream <- function(X, y = NULL, acceptance = NULL, alpha = 0.1, score = "auto",
                                     fitted = NULL, classes = NULL, scale = "online", by_class = FALSE,
                                     adapt = FALSE, state = NULL, smooth = FALSE, tau = NULL, na.rm = FALSE,
                                     rng = NULL, progress = NULL, data = NULL, level = NULL) {
  forward("conformal_predict_stream")
}

#' Use labels that arrive late
#'
#' `learn()` adds labelled rows to a stream without predicting them. `evaluate()` scores earlier predictions
#' against their labels, and learns nothing.
#'
#' The guarantee holds if the rows come in order of arrival or in random order, and if which labels arrive
#' does not depend on the rows or the predictions. With `by_class` it may depend on the class.
#'
#' @inheritParams conjugate_predict_stream
#' @param y The label of each row. Those that are still `NA` are skipped.
#' @param issued Under `adapt`, the result that predicted these very rows. Its errors then move the level, and
#'   count in the long-run bound.
#' @param state The stream to add to, which is not changed. By default a new one.
#' @param scale `"online"` standardises the columns without looking ahead. `NULL` leaves them alone.
#' @param result Predictions made with `y = NULL`, by [classify()], by [conformal_select()] or by
#'   [predict()][stream_methods].
#' @return `learn()` gives a state, with the fields `n`, `classes` and, under `adapt`, `long_run`: the error
#'   rate so far and its bound. `evaluate()` gives the same predictions with labels and error rates filled in.
#' @examples
#' set.seed(1)
#' flowers <- iris[sample(150), ]
#' state <- learn(flowers[1:100, 1:4], flowers$Species[1:100])
#' today <- conjugate_predict_stream(flowers[101:150, ], state = state)
#' evaluate(today, flowers$Species[101:150])
#' @seealso [conjugate_predict_stream()], [stream_methods]
#' @export
learn <- function(X, y, state = NULL, issued = NULL, acceptance = NULL, alpha = 0.1, score = "auto",
                  fitted = NULL, classes = NULL, scale = "online", by_class = FALSE, adapt = FALSE,
                  smooth = FALSE, na.rm = FALSE, rng = NULL, progress = NULL, data = NULL, level = NULL) {
  forward("learn")
}

#' @rdname learn
#' @export
evaluate <- function(result, y, classes = NULL) {
  prediction <- if (is.data.frame(result)) attr(result, "prediction")
  if (is.data.frame(result) && !identical(prediction$digest, digest_of(result))) {
    fail("result must be a stream's result, or what predict() gave for one, unchanged", sys.call())
  }
  if (!is.null(prediction)) result <- prediction$result
  if (!is.null(prediction$complete) && NROW(y) == length(prediction$complete)) y <- take_rows(y, prediction$complete)
  with_design(forward("evaluate"), design_of(result))
}

#' Classify new rows, or refuse to
#'
#' If a new row is exchangeable with the table's rows of its class, its set lacks its label with probability
#' at most `alpha`. That is no bound on how often a decision is wrong, for which see [conformal_select()]. The
#' order of the table's rows changes nothing.
#'
#' @inheritParams conjugate_predict_stream
#' @param X A matrix or data frame of labelled rows. Columns may be numeric, logical or factors.
#'   Or a [formula][formulas], such as `label ~ .`.
#' @param y Their labels.
#' @param X_new The rows to classify. Named columns are matched by name, and extra ones are ignored. Without
#'   them the result is a classifier, for [predict()][stream_methods].
#' @param subjects Whose each row is, as the name of a column of `X` or a vector, when a subject gives several
#'   rows. The guarantee is then for a row of a new subject.
#' @param weights A function of the rows that gives their density among new rows over their density in the
#'   table, up to a constant. The guarantee is then for the new rows, if only their features shifted.
#' @param rule `"conjugate"` refuses less. `"conformal"` can give an unusual row an empty set.
#' @param scale `"online"` standardises the columns so that no new row affects another's set. `"all"`
#'   standardises `X` and `X_new` together. `NULL` leaves them alone.
#' @return Predictions for `X_new`, as from [conjugate_predict_stream()]. [evaluate()] scores them.
#' @examples
#' held_out <- c(1, 51, 71, 101)
#' classify(iris[-held_out, 1:4], iris$Species[-held_out], iris[held_out, ])$sets()
#'
#' classifier <- classify(Species ~ ., data = iris[-held_out, ])
#' classifier
#' predict(classifier, iris[held_out, ], type = "class")
#' @seealso [stream_methods], [evaluate()], [formulas], [own_models]
#' @export
classify <- function(X, y, X_new = NULL, alpha = 0.1, score = "auto", fitted = NULL, rule = "conjugate",
                     by_class = TRUE, subjects = NULL, weights = NULL, classes = NULL, scale = "online",
                     smooth = FALSE, tau = NULL, na.rm = FALSE, rng = NULL, progress = NULL, data = NULL,
                     level = NULL) {
  forward("classify")
}
