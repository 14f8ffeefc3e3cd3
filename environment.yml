# Python and R side by side. The Python dependencies come from pyproject.toml.
name: confsets
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - r-base=4.5
  - rpy2
  - r-reticulate
  - r-generics
  - r-ggplot2
  - r-globals
  - r-tibble
  - r-testthat
  - r-lintr
  - r-roxygen2
  - r-ks
  - r-hdrcde
  - r-mass
  - r-mclust
  - r-ranger
  - r-future
  - r-haven
  - r-litedown
  - r-dplyr
  - r-lme4
  - r-mgcv
  - r-nlme
  - r-survival
  - r-units
  - r-mlbench
  - r-parsnip
  - r-workflows
  - qpdf
  - r-sf
  - sqlite>=3.45  # or r-sf is solved with one too old for Python
  - quarto
