#' Nonconformity scores
#'
#' A score says how strange a row is: larger is stranger. Pass one as `score =`, or pass its name, such as
#' `"knn"`, for its defaults. Coverage holds with any score; a good one makes the sets small.
#'
#' For points:
#' * `score_kde()`: minus the density.
#' * `score_tails()`: how far into a tail of one column a value lies, for reference limits with no pilot.
#' * `score_mean()`: distance to the mean, with each column in its standard deviations.
#' * `score_mixture()`: minus the largest weighted density in a Gaussian mixture. `score_kmeans()`: distance
#'   to the nearest centre. Their sets are unions of ellipsoids, listed in the field `ellipsoids`.
#' * `score_pseudo_density()`: minus a kernel sum over a distance, for curves, one a row.
#' * `score_fitted()`: a model of your own, fitted on half the rows to rank the other half.
#'
#' For labels:
#' * `score_auto()`, the default: kernel ridge regression that tunes itself as rows arrive, joined by boosted
#'   trees in long streams. Its cost is linear in the rows.
#' * `score_forest()`: the share of out-of-bag trees that vote against the label.
#' * `score_ridge()`: how far the label trails its best rival in leave-one-out kernel ridge regression. Its
#'   cost is quadratic, and its limit 10,000 rows.
#' * `score_estimator()`: one minus the label's cross-fitted probability under a scikit-learn classifier.
#' * `score_conjugate()`: a row's smallest score under any label but its own, for use with `acceptance`.
#'
#' For both, `score_knn()`: mean distance to the nearest other rows; with labels, to those of the class.
#'
#' @param side `"both"`, or `"upper"` or `"lower"` for one limit.
#' @param bandwidth For `score_kde()`, as in [kde_prediction_set()]. For `score_pseudo_density()`, a distance
#'   chosen without looking at the data, or `"auto"` to tune it on pilot rows.
#' @param kernel `"gaussian"` or `"epanechnikov"`.
#' @param k The number of neighbours.
#' @param components,clusters How many to fit, or `"volume"` for the fewest whose set is about the smallest.
#' @param metric The name of a metric in scipy's `cdist`, such as `"euclidean"`, or a function of two curves.
#'   The default measures each column in its standard deviations.
#' @param fit A function that takes the matrix of pilot rows and returns a function that gives each row of a
#'   matrix a number, which may depend on no other row. A saved result calls `fit` again, so fix any seed in it.
#' @param trees The number of trees.
#' @param penalty The ridge penalty, before it is divided by the number of columns. Raise it for noisy labels.
#' @param model A classifier from [sklearn_model()]. Each step fits it several times, so it should be quick.
#' @param folds The number of folds.
#' @param standardise Standardise the columns on each fit's training rows?
#' @param score Any score for labels.
#' @return A score.
#' @examples
#' prediction_set(faithful, score = score_mixture(components = 2))
#'
#' around_median <- function(pilot) function(points) abs(points - median(pilot))
#' prediction_set(precip, score = score_fitted(around_median))
#'
#' classify(iris[1:4], iris$Species, iris[c(1, 150), ], score = score_knn(k = 3))$sets()
#' @seealso [prediction_set()], [classify()], [sklearn_model()]
#' @name scores
NULL

#' @rdname scores
#' @export
score_kde <- function(bandwidth = "auto", kernel = "gaussian") forward("scores.kde")

#' @rdname scores
#' @export
score_mean <- function() forward("scores.mean")

#' @rdname scores
#' @export
score_knn <- function(k = 5) forward("scores.knn")

#' @rdname scores
#' @export
score_mixture <- function(components = "volume") forward("scores.mixture")

#' @rdname scores
#' @export
score_kmeans <- function(clusters = "volume") forward("scores.kmeans")

#' @rdname scores
#' @export
score_pseudo_density <- function(metric = "seuclidean", bandwidth = "auto") forward("scores.pseudo_density")

#' @rdname scores
#' @export
score_fitted <- function(fit) forward("scores.fitted")

#' @rdname scores
#' @export
score_auto <- function() forward("scores.auto")

#' @rdname scores
#' @export
score_forest <- function(trees = 100) forward("scores.forest")

#' @rdname scores
#' @export
score_tails <- function(side = "both") forward("scores.tails")

#' @rdname scores
#' @export
score_ridge <- function(penalty = 5) forward("scores.ridge")

#' @rdname scores
#' @export
score_estimator <- function(model, folds = 5, standardise = TRUE) forward("scores.estimator")

#' @rdname scores
#' @export
score_conjugate <- function(score = "knn") forward("scores.conjugate")

#' A scikit-learn model
#'
#' An unfitted classifier for [score_estimator()], a regressor for [prediction_intervals()], or an outlier
#' detector to pass as the `score` of [prediction_set()] or [detect_anomalies()].
#'
#' @param name The name of its class, such as `"LogisticRegression"` or `"RandomForestRegressor"`.
#' @param ... Its options, by name. Where an option takes a count or a share, `1` is the share (all) and `1L`
#'   the count. `class_weight` is `"balanced"`, or a vector named by class, in which a class left out weighs 1.
#' @return A model.
#' @examples
#' score_estimator(sklearn_model("LogisticRegression", C = 0.5))
#' @seealso [own_models], [score_estimator()]
#' @export
sklearn_model <- function(name, ...) {
  options <- list(...)
  if (!is.null(names(options$class_weight))) options$class_weight <- as.list(options$class_weight)
  arguments <- list(name = name, options = options, doubles = vapply(options, is.double, NA))
  call_python("by_name.sklearn_model", arguments, call = sys.call())
}
