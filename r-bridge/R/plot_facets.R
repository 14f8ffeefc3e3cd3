# Matching a result's rows to the facets and groups of a user's plot.

# More bands than this could not be told apart, and each takes time.
most_cells <- 100

# Divides a result's rows as the plot's facets and the layer's `mapping` do. Gives each row's cell as `codes`, the
# `values` of the dividing variables in each cell, and the `columns` of the covariates that those stand for.
plot_cells <- function(plot, mapping, covariates, design, call) {
  traced <- traced_variables(covariates, design, plot$data)
  variables <- traced$values
  facets <- plot$facet$params
  expressions <- lapply(c(facets$facets, facets$rows, facets$cols, mapping), without_pronoun)
  is_of_covariates <- function(expression) {
    used <- all.vars(expression)
    length(used) && all(used %in% names(variables))
  }
  dividers <- Filter(is_of_covariates, expressions)
  if (!length(dividers)) {
    return(list())
  }
  divisions <- lapply(dividers, rlang::eval_tidy, variables)
  codes <- as.integer(interaction(divisions, drop = TRUE))
  n_cells <- max(codes, na.rm = TRUE)
  if (n_cells > most_cells) fail(sprintf("the facets and mapping ask for %d bands, which is too many", n_cells), call)
  dividing <- unique(unlist(lapply(dividers, all.vars)))
  first_rows <- match(seq_len(n_cells), codes)
  list(
    codes = replace(codes, is.na(codes), 0L),
    values = variables[first_rows, dividing, drop = FALSE],
    columns = unname(traced$columns[dividing])
  )
}

# A covariate such as factor(cyl) is traced back to cyl, through the plot's own data. Gives the `values` of the
# covariates and of such variables, and for each one the covariate that it stands for, in `columns`.
traced_variables <- function(covariates, design, plot_data) {
  values <- covariates
  columns <- stats::setNames(names(covariates), names(covariates))
  for (term in variables_of(design$terms)) {
    variable <- all.vars(term)
    column <- deparse1(term)
    if (length(variable) == 1 && column %in% names(covariates) && variable %in% names(plot_data)) {
      plotted_at <- match(covariates[[column]], eval(term, plot_data, design$scope))
      values[[variable]] <- plot_data[[variable]][plotted_at]
      columns[[variable]] <- column
    }
  }
  list(values = values, columns = columns)
}

# .data$sex and .data[["sex"]] as sex.
without_pronoun <- function(mapped) {
  code <- rlang::get_expr(mapped)
  is_pronoun <- rlang::is_call(code, c("$", "[[")) && identical(code[[2]], quote(.data))
  if (is_pronoun) as.name(as.character(code[[3]])) else mapped
}

# Facets may be added after the layers that depend on them. So `make(plot)`, which gives `layers` and a `caption`, is
# called when they are added, and again when the plot is built if its facets have changed since.
deferred_faceted_layer <- function(make) {
  structure(list(make = make), class = c("confsets_faceted_layer", "confsets_layer"))
}

#' @export
ggplot_add.confsets_faceted_layer <- function(object, plot, ...) {
  made <- object$make(plot)
  first <- made$layers[[1]]
  first$confsets <- list(make = object$make, facet = plot$facet, caption = made$caption)
  plot <- plot + made$layers
  if (is.null(plot$labels$caption)) plot <- plot + labs(caption = made$caption)
  if (!inherits(plot, "confsets_plot")) class(plot) <- c("confsets_plot", class(plot))
  plot
}

#' @export
ggplot_build.confsets_plot <- function(plot, ...) {
  class(plot) <- setdiff(class(plot), "confsets_plot")
  for (at in seq_along(plot$layers)) {
    earlier <- plot$layers[[at]]$confsets
    if (!is.null(earlier) && !identical(earlier$facet, plot$facet)) {
      made <- earlier$make(plot)
      plot$layers[at - 1 + seq_along(made$layers)] <- made$layers
      if (identical(plot$labels$caption, earlier$caption)) plot <- plot + labs(caption = made$caption)
    }
  }
  ggplot_build(plot, ...)
}
