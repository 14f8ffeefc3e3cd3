#' A region that holds the next point
#'
#' If the rows and the next point are exchangeable, the set holds that point with probability at least
#' `1 - alpha`. This is true at every sample size, with the tuning included.
#' By default it is a region of high density. `prediction_set()` takes any score, and `kde_prediction_set()` any kernel
#' and bandwidth.
#'
#' The default follows skew, correlation and clusters, in time linear in the rows. Geometry is computed when you
#' first ask for it. With too few rows for the level the set is the whole space, and you get a warning of class
#' `confsets_small_sample_warning`.
#'
#' @param data A numeric matrix or data frame with a row for each point, or a vector of points on the line.
#'   Or [sf points][spatial]. A [formula][formulas] may come first, as in `~ x + log(y), data = d`.
#' @param alpha The chance of a miss: 0.1 is 90% coverage. Several levels give nested sets from one fit.
#' @param level In place of `alpha`, the coverage: `level = 0.9` is `alpha = 0.1`.
#' @param bandwidth The kernel's standard deviation: one number, one for each column, or a covariance matrix,
#'   chosen without looking at the data. Or a rule: `"likelihood"` picks it anew for each candidate, at a cost
#'   quadratic in the rows; `"volume"` picks the smallest set on pilot rows, which are then not ranked;
#'   `"diagonal"` is the first up to 300 rows and the second above. `"adaptive"` averages Gaussian mixtures in
#'   warped coordinates. `"auto"` is `"adaptive"` wherever that can serve, and otherwise `"diagonal"`.
#' @param kernel `"gaussian"` or `"epanechnikov"`.
#' @param score A name such as `"kde"`, `"mean"` or `"knn"`, or any score for points from [scores]. Or a
#'   function that takes the matrix of the data with one candidate added and gives each row a number, larger
#'   for stranger. It must not depend on the order of the rows.
#' @param method `"full"` adds each candidate to the data. `"split"` fits on half the rows and ranks the rest.
#'   For a kernel density, `"outer"` and `"inner"` are the level sets that sandwich the full set, and
#'   `"plugin"` is Hyndman's highest density region. `"inner"` and `"plugin"` have no guarantee.
#' @param confidence Ask for a tolerance region: a split set that covers at least `1 - alpha` in this share of
#'   samples.
#' @param bounds A known support: `c(lower, upper)` for all columns, or a list of such pairs, one for each
#'   column or named by column. `-Inf` and `Inf` leave an end open. The default density is corrected there.
#'   For two columns it may be an [sf polygon][spatial], holes and all.
#' @param period The columns that wrap, each with its period, as in `c(direction = 360)`. They are shown from 0, or from
#'   minus half a period if any value is negative; give a range, as in `list(direction = c(-180, 180))`, to choose. The
#'   longitudes of sf points wrap unasked.
#' @param serial Are the rows [a chain or a track][chains], in order? Under `subjects` there is one for each. The set is
#'   then for a draw from their long-run law, and its guarantee is approximate.
#' @param by Groups, as the names of columns or as a vector; by default those of a data frame from `group_by()`. The
#'   guarantee then holds within each. New rows name their group in the same columns.
#'   A group that the data lacked gets the whole space, and a warning.
#' @param subjects Whose each row is, as a column's name or a vector, when a subject gives several rows. The
#'   guarantee is then for a row of a new subject.
#' @param na.rm Leave out rows with a missing cell, and give such new rows `NA`?
#' @param rng A whole number that seeds pilots and Monte-Carlo volumes. Without it they are the same in every
#'   call.
#' @param progress Show a progress bar? By default, only for long work on a terminal.
#' @return A set, with [methods][set_methods] such as `predict()` and `autoplot()`, and these fields:
#' * `summary`: a row for each level, with `alpha`, `volume`, `volume_error`, `components`, `n`, `n_ranked`,
#'   `method` and `valid`.
#' * `regions`: on the line, a row for each interval. In the plane, a row for each vertex of each closed ring,
#'   where ring 1 is a component's outline and any others are its holes. A column `part` tells apart the two
#'   sides of a component that the seam of a `period` cuts.
#' * `bandwidth`, `tuning` (what was tried) and `pilot` (the rows that were not ranked).
#' * `cluster_tree`: a row for each component of each level, with its `parent` at the next wider level (0 at
#'   the widest) and its `size` in rows.
#' * `ellipsoids`, for [score_mixture()] and [score_kmeans()]: each one's weight, radius, centre and covariance.
#' * `curve_pvalues`, for [score_pseudo_density()]: how ordinary each of the data's own curves is.
#' * `pvalues(new)`, `contains(new, alpha)` and `cluster(new, alpha)`: the component that holds each new
#'   point, or 0 outside the set.
#' * `explain(new, alpha)`: for each new `row` and `column`, its `value`, the p-value of that column alone
#'   (`p_alone`) and of all the others (`p_without`), and its value at the `nearest` point of the set.
#'
#' With `by`, each frame starts with a column of groups, `groups` lists them, and `group(label)` is one group's
#' set. Methods then take `by`, a vector or one label, for new rows that lack the column.
#' @examples
#' s <- prediction_set(faithful, alpha = c(0.1, 0.5))
#' s
#' predict(s, data.frame(eruptions = c(2, 3), waiting = c(55, 90)))
#'
#' from_median <- function(points) abs(points - median(points))
#' prediction_set(precip, score = from_median)$contains(c(30, 70))
#' @seealso [set_methods], [formulas], [geom_confset()], [spatial], [chains], [overlap()], [scores],
#'   [conformal_pvalues()]
#' @export
prediction_set <- function(data, score = "kde", alpha = 0.1, method = "full", confidence = NULL, bounds = NULL,
                           period = NULL, by = NULL, subjects = NULL, serial = FALSE, na.rm = FALSE, rng = NULL,
                           progress = NULL, level = NULL) {
  forward("prediction_set")
}

#' @rdname prediction_set
#' @export
kde_prediction_set <- function(data, alpha = 0.1, bandwidth = "auto", kernel = "gaussian", method = "full",
                               confidence = NULL, bounds = NULL, period = NULL, by = NULL, subjects = NULL,
                               serial = FALSE, na.rm = FALSE, rng = NULL, progress = NULL, level = NULL) {
  forward("kde_prediction_set")
}

#' Regions from Markov chains and tracks
#'
#' The draws of a Metropolis sampler, or the fixes of a track, come in order, and each is like the last. A set that
#' takes them to be independent is too small, and says so when it is printed. Give [prediction_set()] the rows **in
#' their order**, with `serial = TRUE`. The set is then for a draw from the long-run law. For posterior draws it is a
#' credible region of high density, in all the columns jointly.
#'
#' The rows are cut into stretches that are long enough to be nearly independent, and each counts as one row. So the
#' guarantee is approximate, and it needs the chain to have converged: leave out the warm-up. There is no need to thin
#' the draws, or to remove the repeats that rejections leave. The effective number of rows is printed. With too few for
#' the level the set is the whole space, and a warning says how many more draws are needed.
#'
#' For several chains, stack them, and name the column that numbers them as `subjects`. A formula picks the
#' parameters, as in `~ mu + sigma`. Give `bounds` for a parameter that has them, and `period` for an angle.
#'
#' @examples
#' # A random-walk Metropolis sampler for the mean and standard deviation of a few heights.
#' log_posterior <- function(p) {
#'   if (p[[2]] > 0) sum(dnorm(women$height, p[[1]], p[[2]], log = TRUE)) else -Inf
#' }
#' set.seed(1)
#' draws <- matrix(c(65, 4), 11000, 2, byrow = TRUE, dimnames = list(NULL, c("mu", "sigma")))
#' for (i in 2:11000) {
#'   proposal <- draws[i - 1, ] + rnorm(2, sd = 1.5)
#'   accept <- log(runif(1)) < log_posterior(proposal) - log_posterior(draws[i - 1, ])
#'   draws[i, ] <- if (accept) proposal else draws[i - 1, ]
#' }
#'
#' region <- prediction_set(
#'   draws[-(1:1000), ], level = c(0.5, 0.95), serial = TRUE, bounds = list(sigma = c(0, Inf))
#' )
#' region
#' predict(region, data.frame(mu = 67, sigma = 3))
#' autoplot(region)
#' @seealso [prediction_set()], [set_methods], and [spatial] for tracks on a map.
#' @name chains
NULL
