test_that("set.seed controls every fresh draw", {
  smoothed <- flower_stream(smooth = TRUE)$state
  draws <- list(
    function() ranks(1:9, 1:3, smooth = TRUE)$tau,
    function() flower_stream(smooth = TRUE)$steps$tau,
    function() predict(smoothed, flowers[1:3, ])$tau,
    function() flower_stream(state = learn(flowers[1:4], flowers$Species), smooth = TRUE)$steps$tau,
    function() classify(flowers[1:4], flowers$Species, flowers[1:3, ], smooth = TRUE)$steps$tau,
    function() drift_check(precip)$steps$tau,
    function() distribution_ring()$rvs(3),
    function() distribution_scipy("norm")$rvs(3)
  )
  for (draw in draws) {
    set.seed(1)
    first <- draw()
    expect_false(any(draw() == first))
    set.seed(1)
    expect_identical(draw(), first)
  }
})

test_that("a call that draws nothing afresh leaves R's generator alone", {
  set.seed(1)
  before <- .Random.seed
  prediction_set(precip, from_median)$pvalues(1)
  flower_stream()
  expect_identical(ranks(1:9, 1, smooth = TRUE, rng = 5), ranks(1:9, 1, smooth = TRUE, rng = 5))
  expect_identical(.Random.seed, before)
})

test_that("a smoothed stream gives the same numbers however it is cut", {
  set.seed(2)
  whole <- flower_stream(smooth = TRUE, alpha = 0.2)$steps
  set.seed(2)
  state <- learn(flowers[1:60, 1:4], flowers$Species[1:60], smooth = TRUE, alpha = 0.2)
  rest <- conjugate_predict_stream(flowers[61:150, ], flowers$Species[61:150], state = state)
  expect_equal(rest$steps, whole[61:150, ])
})

test_that("no seed is made where there was none, so future sees no draw", {
  withr::local_preserve_seed()
  rm(".Random.seed", envir = globalenv())
  expect_no_warning(future::value(future::future(prediction_set(precip, "mean")$summary)))
  ranks(1:9, 1)
  expect_false(exists(".Random.seed", globalenv()))
})
