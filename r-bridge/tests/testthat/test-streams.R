test_that("a trained model classifies through a function or through its probabilities", {
  two <- droplevels(iris[51:150, ])
  model <- glm(Species ~ Sepal.Length + Petal.Width, binomial, two[c(TRUE, FALSE), ])
  chance <- function(rows) unname(predict(model, rows, type = "response"))
  rest <- two[c(FALSE, TRUE), ]
  new <- rbind(two[c(1, 100), 1:4], 1e6)
  fitted <- classify(rest[1:4], rest$Species, new, fitted = chance)
  expect_equal(as.character(fitted$steps$decision), c("versicolor", "virginica", NA))
  expect_equal(fitted$steps$novel, c(FALSE, FALSE, TRUE))
  expect_equal(nrow(augment(fitted, new)), 3)
  both <- function(rows) cbind(virginica = chance(rows), versicolor = 1 - chance(rows))
  given <- classify(both(rest), rest$Species, both(new[1:2, ]), score = "probabilities")
  expect_equal(given$pvalues$virginica, fitted$pvalues$virginica[1:2])
})

test_that("an adapting stream follows prompt and late labels", {
  set.seed(1)
  side <- rbinom(600, 1, 0.5)
  x <- data.frame(a = rnorm(600) + 4 * side)
  y <- factor(xor(side, seq_len(600) > 300))
  r <- conjugate_predict_stream(x[1:500, , drop = FALSE], y[1:500], adapt = TRUE)
  expect_lte(mean(r$steps$error[301:500]), 0.15)
  expect_equal(max(r$steps$forgotten), 300, tolerance = 0.03)
  expect_equal(nrow(augment(r, x[1:500, , drop = FALSE])), 500)
  marks <- Filter(function(layer) inherits(layer$geom, "GeomRug"), autoplot(r)$layers)
  expect_equal(marks[[1]]$data$n, which.max(r$steps$forgotten))

  later <- x[501:600, , drop = FALSE]
  issued <- conjugate_predict_stream(later, state = r$state)
  partial <- replace(y[501:600], 1:30, NA)
  expect_equal(sum(is.na(evaluate(issued, partial)$steps$error)), 30)
  long_run <- learn(later, partial, state = r$state, issued = issued)$long_run
  expect_equal(long_run$n, 570)
  expect_equal(long_run$bound, 0.1 + (14 + 70) / 570)
})

test_that("a sorted stream warns, and a class can be added", {
  set.seed(1)
  sorted <- rep(c("a", "b"), each = 100)
  expect_warning(conjugate_predict_stream(matrix(rnorm(800), 200), sorted, score = "knn"), "not exchangeable")
  state <- learn(iris[1:100, 1:4], as.character(iris$Species[1:100]))
  state <- learn(iris[101:150, 1:4], iris$Species[101:150], state = state, classes = levels(iris$Species))
  expect_equal(as.character(state$classes), levels(iris$Species))
})

test_that("classify takes subjects, weights and incomplete rows", {
  plants <- transform(iris, plot = rep(1:75, each = 2))
  new <- iris[c(1, 2, 101), 1:4]
  new[2, 1] <- NA
  r <- classify(plants[-5], plants$Species, new, alpha = 0.2, subjects = "plot", na.rm = TRUE)
  expect_equal(r$summary$n_effective, 38)
  expect_equal(as.character(r$steps$decision), c("setosa", NA, "virginica"))
  shifted <- classify(iris[1:4], iris$Species, new[-2, ], alpha = 0.2, weights = function(X) X$Sepal.Length)
  expect_lt(shifted$summary$n_effective, 75)
  expect_equal(predict(shifted, new[-2, ])$credibility, shifted$steps$credibility)
})

test_that("a classifier warns of too few rows when it is made, and not when it predicts", {
  few <- iris[1:105, ]
  expect_warning(classifier <- classify(Species ~ ., few, score = "knn"), class = "confsets_small_sample_warning")
  expect_no_warning(predict(classifier, iris[150, ]))
  expect_no_warning(predict(classifier, iris[150, ], type = "sets"))
  expect_no_warning(augment(classifier, iris[150, ]))
  expect_no_warning(classifier$predict(iris[150, ]))
})
