# What each stored result is asked. The numbers need its rows, options and seeds, and any R function in it.
answers <- function(name, result) {
  eruptions <- expand.grid(eruptions = seq(1.5, 5.5, 0.25), waiting = seq(40, 100, 5))
  flowers <- iris[seq(1, 150, 3), ]
  switch(name,
    set = list(result$pvalues(eruptions), result$contains(eruptions, 0.1), result$bandwidth),
    named_rows = list(result$pvalues(eruptions), result$pilot),
    band = list(result$pvalues(eruptions$waiting, eruptions$eruptions), result$predict(c(50, 70, 90))[1:5]),
    intervals = result$intervals[c("alpha", "fit", "lower", "upper")],
    stream = list(result$pvalues, result$sets(), result$steps[c("t", "label", "prediction", "decision", "error")]),
    state = conjugate_predict_stream(flowers[1:4], state = result)$pvalues,
    formula_set = predict(result, mtcars),
    map_set = predict(result, sf::st_as_sf(quakes[101:140, ], coords = c("long", "lat"), crs = 4326)),
    grouped_set = predict(result, flowers)[c("p_value", "contains")],
    regression_set = result$pvalues(flowers),
    lasso = ,
    basis = ,
    fitted_glm = ,
    trained_lm = predict(result, flowers)[c("alpha", "fit", "lower", "upper")],
    fitted_labels = as.matrix(predict(result, flowers, type = "pvalues")),
    own_score = ,
    own_fit = result$pvalues(seq(0, 70, 2.5))
  )
}
