"""The shape of the residuals' law given the covariates, and its highest-density sets."""
