"""Lei and Wasserman's prediction bands: a density set of residuals in each cell of the covariates."""
