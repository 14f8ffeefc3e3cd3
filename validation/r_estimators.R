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

mclust_members <- function(x, points) {
  suppressPackageStartupMessages(library(mclust)) # densityMclust finds its helpers on the search path
  fit <- mclust::densityMclust(as_data(x), plot = FALSE, verbose = FALSE)
  as.double(predict(fit, as_data(points)) >= mclust::hdrlevels(fit$density, 0.9))
}
