# R's estimators, for validation/r_estimators.py. Each `*_members` fits at its defaults and says which of
# `points` are in its 90% region.

as_data <- function(x) if (ncol(x) == 1) c(x) else x

ks_exact <- function(x, covariance, ...) {
  if (ncol(x) == 1) {
    ks::kde(c(x), h = sqrt(c(covariance)), binned = FALSE, ...)
  } else {
    ks::kde(x, H = covariance, binned = FALSE, ...)
  }
}

ks_density <- function(x, covariance, points) ks_exact(x, covariance, eval.points = as_data(points))$estimate

# The rings of a contour as rows of (ring, x, y), at ks's own level or at the density of the row of this rank.
ks_contour <- function(x, covariance, rank) {
  fit <- ks_exact(x, covariance)
  level <- if (rank > 0) sort(predict(fit, x = x))[[rank]] else ks::contourLevels(fit, cont = 90)
  rings <- grDevices::contourLines(fit$eval.points[[1]], fit$eval.points[[2]], fit$estimate, levels = level)
  do.call(rbind, Map(function(ring, at) cbind(at, ring$x, ring$y), rings, seq_along(rings)))
}

# The same for hdrcde, as rows of (lower, upper). Its level is a quantile, which at this share is that row's.
hdrcde_intervals <- function(x, covariance, rank) {
  inside <- if (rank > 0) 1 - (rank - 1) / (nrow(x) - 1) else 0.9
  matrix(hdrcde::hdr(c(x), prob = 100 * inside, h = sqrt(c(covariance)))$hdr, ncol = 2, byrow = TRUE)
}

ks_members <- function(x, points) {
  fit <- ks::kde(as_data(x))
  as.double(suppressWarnings(predict(fit, x = as_data(points))) >= ks::contourLevels(fit, cont = 90))
}

hdrcde_members <- function(x, points) as.double(findInterval(points, hdrcde::hdr(c(x), prob = 90)$hdr) %% 2)

mclust_fit <- function(x) {
  suppressPackageStartupMessages(library(mclust)) # densityMclust finds its helpers on the search path
  mclust::densityMclust(as_data(x), plot = FALSE, verbose = FALSE)
}

mclust_members <- function(x, points) {
  fit <- mclust_fit(x)
  as.double(predict(fit, as_data(points)) >= mclust::hdrlevels(fit$density, 0.9))
}

# For equal_coverage.py. Each `*_heights` gives the fitted density at `points` and then at `draws` points from
# a copy of it that is twice as wide, and last that copy's density at those draws.
ks_heights <- function(x, points, draws) {
  covariance <- ks::Hpi(x, binned = FALSE)
  drawn <- x[sample(nrow(x), draws, replace = TRUE), ] + matrix(rnorm(draws * ncol(x)), draws) %*% chol(4 * covariance)
  c(ks_density(x, covariance, rbind(points, drawn)), ks_density(x, 4 * covariance, drawn))
}

mclust_heights <- function(x, points, draws) {
  fit <- mclust_fit(x)
  wide <- with(fit$parameters, list(mus = t(mean), Sigmas = 4 * t(matrix(variance$sigma, ncol(x))), props = pro))
  drawn <- do.call(ks::rmvnorm.mixt, c(list(draws), wide))
  c(predict(fit, rbind(points, drawn)), do.call(ks::dmvnorm.mixt, c(list(drawn), wide)))
}
