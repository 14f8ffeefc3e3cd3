#' Distributions with known densities
#'
#' For [oracle_set()] and [coverage_study()].
#'
#' * `distribution_gaussian()`: the standard normal.
#' * `distribution_bimodal()`: two unequal bumps along the first column.
#' * `distribution_l_shape()`: a long Gaussian arm along each axis.
#' * `distribution_blobs()`: three separated clusters of unequal weight and width.
#' * `distribution_ring()`: a shell of radius 3 around a hole.
#' * `distribution_banana()`: a Gaussian bent along a parabola.
#' * `distribution_skewed()`: independent log-normal columns.
#' * `distribution_heavy_tailed()`: Student's t with 3 degrees of freedom.
#' * `distribution_gaussian_mixture()`: any mixture of Gaussians.
#' * `distribution_scipy()`: any continuous distribution in `scipy.stats`.
#'
#' @param d The dimension. By default 2, or 1 for `distribution_bimodal()`.
#' @param means A matrix with a row for each component; a vector is components on the line.
#' @param sd Standard deviations: one number, one for each component, or a matrix shaped like `means`.
#' @param cov In place of `sd`: one covariance matrix, or a list with one for each component.
#' @param weights Positive numbers, which are scaled to sum to 1. By default equal.
#' @param family The name in `scipy.stats`, such as `"gamma"`.
#' @param ... Its parameters, by scipy's names.
#' @return A distribution, with the methods `rvs(size)`, which obeys [set.seed()], `pdf(x)` and `logpdf(x)`.
#' @examples
#' set.seed(1)
#' distribution_ring()$rvs(3)
#' distribution_gaussian_mixture(c(-2, 2), sd = c(0.5, 1))$pdf(c(-2, 2))
#' distribution_scipy("gamma", a = 2)$pdf(1)
#' @seealso [oracle_set()], [coverage_study()]
#' @name distributions
NULL

#' @rdname distributions
#' @export
distribution_gaussian <- function(d = NULL) forward("distributions.gaussian")

#' @rdname distributions
#' @export
distribution_bimodal <- function(d = NULL) forward("distributions.bimodal")

#' @rdname distributions
#' @export
distribution_l_shape <- function(d = NULL) forward("distributions.l_shape")

#' @rdname distributions
#' @export
distribution_blobs <- function(d = NULL) forward("distributions.blobs")

#' @rdname distributions
#' @export
distribution_ring <- function(d = NULL) forward("distributions.ring")

#' @rdname distributions
#' @export
distribution_banana <- function(d = NULL) forward("distributions.banana")

#' @rdname distributions
#' @export
distribution_skewed <- function(d = NULL) forward("distributions.skewed")

#' @rdname distributions
#' @export
distribution_heavy_tailed <- function(d = NULL) forward("distributions.heavy_tailed")

#' @rdname distributions
#' @export
distribution_gaussian_mixture <- function(means, sd = NULL, cov = NULL, weights = NULL) {
  forward("distributions.gaussian_mixture")
}

#' @rdname distributions
#' @export
distribution_scipy <- function(family, ...) {
  call_python("by_name.scipy_distribution", list(family = family, options = list(...)), call = sys.call())
}
