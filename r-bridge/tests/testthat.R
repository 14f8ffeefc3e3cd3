library(testthat)
library(confsets)

test_check("confsets")
