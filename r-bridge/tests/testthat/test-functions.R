test_that("an R function scores points", {
  s <- prediction_set(1:19, score = from_median)
  gc()
  by_hand <- function(new) mean(from_median(c(1:19, new)) >= from_median(c(1:19, new))[[20]])
  expect_equal(s$pvalues(c(10, 3.2, 40)), sapply(c(10, 3.2, 40), by_hand))
  expect_error(prediction_set(1:19, score = function(points) cumsum(points)), "shuffled")
  expect_error(prediction_set(1:19, score = function(points) 1), "one number for each")
})

test_that("a fitted R function outlives the call that made it", {
  s <- prediction_set(1:40, score = score_fitted(function(pilot) function(points) abs(points - mean(pilot))))
  gc()
  centre <- mean(s$pilot$V1)
  ranked <- abs(setdiff(1:40, s$pilot$V1) - centre)
  expect_equal(s$pvalues(5.3), (sum(ranked >= centre - 5.3) + 1) / (length(ranked) + 1))
})

test_that("an R function scores labels, which it sees as 1, 2, ...", {
  rows <- flowers[1:25, ]
  run <- function(at, ...) conformal_predict_stream(rows[at, 1:4], rows$Species[at], ...)
  expected <- run(1:25, score = score_knn(1))$pvalues
  expect_equal(run(1:25, score = nearest)$pvalues, expected)
  state <- run(1:20, score = nearest)$state
  gc()
  expect_equal(run(21:25, state = state)$pvalues, expected[21:25, ])
  expect_equal(run(21:25, state = state, score = nearest)$pvalues, expected[21:25, ])
  expect_error(run(21:25, state = state, score = function(X, y) 0), "contradicts")
})

test_that("an R function is an acceptance set", {
  largest <- function(vectors, alpha) {
    at_least <- rank(-vectors[, 1], ties.method = "max")
    ifelse(at_least > alpha * nrow(vectors), 0, 2)
  }
  run <- function(...) conformal_predict_stream(flowers[1:40, 1:4], flowers$Species[1:40], alpha = 0.25, ...)
  r <- run(acceptance = largest, score = list("knn", score_conjugate()))
  expect_equal(r$sets(), run(score = "knn")$sets())
  expect_null(r$pvalues)
})

test_that("an R function is a metric", {
  curves <- outer(sin(1:12), 1:4)
  p <- function(metric) conformal_pvalues(curves, curves[1:2, ] + 0.2, score_pseudo_density(metric, 2))
  expect_equal(p(function(a, b) sum(abs(a - b))), p("cityblock"))
})

test_that("R functions are a study's methods", {
  methods <- list(
    mean = function(x) prediction_set(x, "mean"),
    own = function(x) prediction_set(x, score_fitted(function(pilot) function(points) abs(points)))
  )
  study <- function(...) coverage_study(methods, distribution_gaussian(1), n = 20, repeats = 3, ...)$draws
  draws <- study()
  expect_identical(unique(draws$`repeat`), 1:3)
  own <- draws[draws$method == "own", ]
  expect_equal(own$coverage, 2 * pnorm(own$volume / 2) - 1, tolerance = 1e-6)
})

test_that("each repeat has random numbers of its own, and R's generator is left alone", {
  drawn <- NULL
  random <- function(x) {
    drawn <<- c(drawn, runif(1))
    prediction_set(x, "mean")
  }
  set.seed(1)
  before <- .Random.seed
  for (repeats in c(4, 2)) coverage_study(list(a = random), distribution_gaussian(1), n = 20, repeats = repeats)
  expect_length(unique(drawn), 4)
  expect_identical(drawn[5:6], drawn[1:2])
  expect_identical(.Random.seed, before)
})

test_that("conditions from an R function arrive as they were", {
  mine <- errorCondition("mine", class = "my_error")
  expect_identical(tryCatch(prediction_set(1:19, function(points) stop(mine)), my_error = identity), mine)
  noisy <- function(points) {
    warning("careful")
    message("hello")
    from_median(points)
  }
  expect_message(expect_warning(prediction_set(1:19, noisy), "careful"), "hello")
  expect_identical(tryCatch(prediction_set(1:19, noisy), warning = conditionMessage), "careful")
  expect_equal(ranks(1:9, 8)$p_value, 0.3)
})

test_that("an error is an R condition with the user's call and nothing of Python's", {
  error <- tryCatch(kde_prediction_set(precip, method = "fast"), error = identity)
  expect_identical(class(error), c("confsets_error", "error", "condition"))
  expect_identical(conditionCall(error)[[1]], quote(kde_prediction_set))
  expect_match(conditionMessage(error), "^method must be one of [^\n]* not 'fast'$")
  expect_error(flower_stream(scale = "None"), "NULL, not 'None'")
  expect_error(flower_stream(state = 1), "$state", fixed = TRUE)
})

test_that("a wrapper's own defaults are passed on", {
  wrapper <- function(level = 0.3) kde_prediction_set(precip, alpha = level)
  expect_identical(wrapper()$levels, 0.3)
  expect_identical(do.call(kde_prediction_set, list(precip, 0.2))$levels, 0.2)
})
