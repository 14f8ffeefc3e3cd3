# Functions, formulas and models, cut loose from where they were made.
#
# Each of these points to an environment. That may change after a result is made, which would move its answers, and
# saveRDS() would write all that is in it, the user's data too. A snapshot points to a copy of what it names instead.

# `columns` names the data's variables, of which a formula needs no copy. `enclosing` holds the functions whose
# snapshots are being taken, as pairs of `original` and `copy`, so that recursion ends.
snapshot <- function(x, columns = NULL, enclosing = list()) {
  if (rlang::is_closure(x)) {
    return(snapshot_function(x, enclosing))
  }
  if (typeof(x) == "environment") {
    return(deep_copy(x))
  }
  if (is_formula(x) && !is.null(environment(x))) {
    environment(x) <- copy_of_names(formula_constants(unclass(x), columns), environment(x), enclosing)
    return(x)
  }
  if (typeof(x) %in% c("list", "language", "S4") && !inherits(x, "confsets_object")) {
    x <- snapshot_parts(x, columns, enclosing)
  }
  x
}

# The elements and attributes of a list or a call, or the slots of an S4 object.
snapshot_parts <- function(x, columns, enclosing) {
  may_point <- function(part) is.recursive(part) || isS4(part)
  if (!isS4(x)) {
    classes <- oldClass(x)
    oldClass(x) <- NULL
    for (at in which(vapply(as.list(x), may_point, NA))) {
      if (!is.pairlist(x[[at]])) x[[at]] <- snapshot(x[[at]], columns, enclosing)
    }
    oldClass(x) <- classes
  }
  for (name in setdiff(names(Filter(may_point, attributes(x))), "dimnames")) {
    attr(x, name) <- snapshot(attr(x, name), columns, enclosing)
  }
  x
}

# All that a formula names, but for its response and the variables that have a value for each row.
formula_constants <- function(formula, columns) {
  right <- formula[[length(formula)]]
  response <- if (length(formula) == 3) all.vars(formula[[2]])
  setdiff(all.names(right), c(columns, response, bare_variables(right)))
}

# The variables that are terms by themselves, such as x and g in x * g + log(z).
bare_variables <- function(term) {
  if (is.name(term)) {
    return(as.character(term))
  }
  if (rlang::is_call(term, c("+", "-", "*", ":", "/", "|", "||", "("))) {
    unlist(lapply(as.list(term)[-1], bare_variables))
  }
}

# Code that uses one of these may reach variables that it does not name, or count on sharing them.
indirect_lookups <- c(
  "<<-", "get", "get0", "mget", "exists", "eval", "environment", "parent.env", "as.formula", "match.fun", "do.call"
)

snapshot_function <- function(f, enclosing = list()) {
  env <- environment(f)
  if (isS4(f) || isNamespace(env) || is_snapshot(f)) {
    return(f)
  }
  for (pair in enclosing) {
    if (identical(pair$original, f)) {
      return(pair$copy)
    }
  }
  free_names <- globals::findGlobals(f, dotdotdot = "return")
  is_indirect <- any(free_names %in% indirect_lookups) || any(startsWith(free_names, ".."))
  scope <- new.env(parent = if (is_indirect) env else topenv(env))
  # A source reference holds the text of the whole script.
  copy <- as_snapshot(utils::removeSource(f))
  environment(copy) <- scope
  enclosing <- c(enclosing, list(list(original = f, copy = copy)))
  # A variable that is set with <<- stays shared with the user.
  constants <- setdiff(free_names, assigned_outside(body(f)))
  list2env(values_of_names(constants, env, enclosing), scope)
  copy
}

# The variables that some code sets with <<-.
assigned_outside <- function(code) {
  if (!is.call(code)) {
    return(NULL)
  }
  target <- if (rlang::is_call(code, "<<-")) all.vars(code[[2]])[[1]]
  c(target, unlist(lapply(Filter(is.call, as.list(code)), assigned_outside)))
}

as_snapshot <- function(f) structure(f, confsets_snapshot = TRUE)

is_snapshot <- function(f) isTRUE(attr(f, "confsets_snapshot"))

# Whether two functions had the same code and constants when their snapshots were taken.
is_same_function <- function(f, g) {
  identical(f, g) || isTRUE(all.equal(snapshot(f), snapshot(g), tolerance = 0))
}

# An environment that has the `wanted` names as `env` has them, and nothing else of the user's.
copy_of_names <- function(wanted, env, enclosing = list()) {
  list2env(values_of_names(wanted, env, enclosing), parent = topenv(env))
}

# Snapshots of the user's own values of these names. The functions of attached packages, such as splines, are kept
# too, since a later session need not have attached them.
values_of_names <- function(wanted, env, enclosing) {
  top <- topenv(env)
  searched <- c(env, if (!identical(env, top)) rlang::env_parents(env, top))
  user_envs <- Filter(function(each) !isNamespace(each) && !identical(each, baseenv()), searched)
  values <- list()
  # Sorted alike in every locale, so that equal results hash alike.
  for (name in sort(unique(wanted), method = "radix")) {
    is_users <- any(vapply(user_envs, function(each) exists(name, each, inherits = FALSE), NA))
    # An argument of an enclosing function may be missing.
    value <- tryCatch(get0(name, env), error = function(error) NULL)
    if (is_users) {
      values[name] <- list(snapshot(value, enclosing = enclosing))
    } else if (rlang::is_closure(value) && !package_of(value) %in% c("base", "stats")) {
      values[[name]] <- value
    }
  }
  values
}

# A model whose parts are closures, as nls's are, may reach its formula's environment in ways that no walk can tell.
snapshot_model <- function(model, columns) {
  formula <- if (!is.function(model)) try_quietly(stats::formula(model))
  env <- if (is_formula(formula)) environment(formula)
  if (!is.null(env) && !identical(env, topenv(env))) {
    scope <- environment(snapshot(formula, columns))
    model <- deep_copy(model, replaced = env, replacement = scope)
  }
  snapshot(model, columns)
}

# A copy of `x` and of every environment in it, with `replacement` wherever it had the environment `replaced`.
# What holds memory outside R, as lme4's models do, cannot be copied and is kept as it is.
deep_copy <- function(x, replaced = NULL, replacement = NULL) {
  points_outside <- FALSE
  bytes <- serialize(x, NULL, xdr = FALSE, refhook = function(reference) {
    if (!is.environment(reference)) points_outside <<- TRUE
    if (identical(reference, replaced)) "replaced"
  })
  if (points_outside) x else unserialize(bytes, refhook = function(name) replacement)
}
