doses <- data.frame(dose = seq(0, 1, length.out = 300), arm = factor(rep(c("a", "b"), 150)))
noise <- stats::qnorm(((seq_len(300) * 113) %% 300 + 0.5) / 300)
effects <- data.frame(u = 4 * doses$dose + 10 * (doses$arm == "b") + noise / 4, v = rev(noise))

test_that("a regression set counts from 1, and its members agree", {
  s <- regression_set(doses, effects$u)
  new <- data.frame(arm = c("a", "b"), dose = 0.5)
  pieces <- predict(s, new)
  expect_identical(pieces[c("row", "component")], data.frame(row = 1:2, component = 1L))
  expect_equal((pieces$lower + pieces$upper) / 2, c(2, 12), tolerance = 0.05)
  expect_identical(s$contains(new, c(2, 2)), c(TRUE, FALSE))
  expect_equal(s$volume(new), pieces$upper - pieces$lower)
  expect_equal(s$at(new[2, ])$regions$lower, pieces$lower[[2]])
  expect_named(augment(s, new), c("arm", "dose", ".alpha", ".component", ".lower", ".upper", ".novel"))
  expect_equal(predict(through_file(s), new), pieces)
  for (plot in list(autoplot(s), autoplot(s, rows = new), autoplot(s$at(new[1, ])))) {
    expect_gt(nrow(ggplot2::layer_data(plot)), 0)
  }
})

test_that("two responses give rings, and a panel for each row", {
  s <- regression_set(doses, effects, alpha = c(0.1, 0.5), bounds = list(v = c(-Inf, 9)))
  expect_identical(unique(predict(s, doses[1, ])$ring), 1L)
  expect_identical(nlevels(ggplot2::layer_data(autoplot(s, rows = doses[1:4, ]))$PANEL), 4L)
})

test_that("intervals take R's functions, and predict later", {
  truth <- function(X) 4 * X$dose + 10 * (X$arm == "b")
  around <- prediction_intervals(doses[1:99, ], effects$u[1:99], fitted = truth)
  expect_equal(predict(around, doses[1:2, ])$fit, truth(doses[1:2, ]))
  expect_identical(around$summary$n_ranked, 99L)
  trained <- prediction_intervals(doses, effects$u, model = function(X, y) {
    model <- stats::lm(y ~ dose + arm, X)
    function(X) stats::predict(model, X)
  })
  expect_equal(augment(trained, newdata = doses[1:2, ])$.fit, truth(doses[1:2, ]), tolerance = 0.02)
  plot <- autoplot(trained, X_new = doses, y_new = effects$u)
  expect_identical(nrow(ggplot2::layer_data(plot)), 300L)
})

test_that("coverage is reported and drawn by group", {
  r <- prediction_intervals(doses, effects$u)
  check <- coverage_check(r, doses, effects$u + 5 * (doses$arm == "b"), by = "arm")
  expect_identical(as.character(check$arm), c("a", "b"))
  expect_identical(check$p_value < 0.001, c(FALSE, TRUE))
  expect_identical(nrow(ggplot2::layer_data(coverage_chart(check), 4)), 1L)
  levels <- rbind(check, transform(check, alpha = 0.2))
  expect_length(unique(ggplot2::layer_data(coverage_chart(levels), 3)$y), 4)
})

test_that("groups, subjects and weights reach Python", {
  for (by in list("arm", doses$arm)) {
    # A split set is far quicker to draw.
    s <- regression_set(doses, effects$u, by = by, pilot_share = 0.5)
    expect_identical(as.character(s$summary[[1]]), c("a", "b"))
    expect_identical(as.character(predict(s, doses[2:1, ], by = c("b", "a"))[[1]]), c("b", "a"))
    expect_setequal(predict(s)$row, 1:300)
    expect_identical(nlevels(ggplot2::layer_data(autoplot(s))$PANEL), 2L)
  }
  r <- prediction_intervals(doses, effects$u, doses, by = "arm")
  expect_identical(nlevels(ggplot2::layer_data(autoplot(r, y_new = effects$u))$PANEL), 2L)
  expect_equal(prediction_intervals(doses, effects$u, subjects = rep(1:60, 5))$summary$n_effective, 29)
  shifted <- prediction_intervals(doses, effects$u, weights = function(X) exp(2 * X$dose))$summary
  expect_lt(shifted$n_effective, 0.9 * shifted$n_ranked)
})
