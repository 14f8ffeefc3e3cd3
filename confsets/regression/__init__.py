"""Sets, intervals and bands given covariates."""
