# Results that earlier versions saved hold functions that call these by name, so they may not change. Those functions
# also call as_named(), frame_of(), model_terms() and probabilities(), whose arguments must stay.

predictions <- function(model, rows) {
  answer <- if (inherits(model, "glm")) stats::predict(model, rows, type = "response") else stats::predict(model, rows)
  if (inherits(model, "ranger")) answer <- answer$predictions
  if (length(dim(answer)) == 1) as.vector(answer) else answer
}
