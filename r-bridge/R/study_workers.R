# The R processes that share a coverage study. A `pool` is an environment: their `cluster`, their process `ids`, and
# whether they are `busy`.

# New processes, since a fork of one that has run OpenMP threads can hang. They are given this session's
# packages, and the global variables that the methods use.
start_workers <- function(pool, workers, methods) {
  pool$busy <- TRUE
  pool$cluster <- parallel::makePSOCKcluster(workers$count)
  pool$ids <- unlist(parallel::clusterCall(pool$cluster, Sys.getpid))
  parallel::clusterCall(pool$cluster, ".libPaths", .libPaths())
  parallel::clusterCall(pool$cluster, Sys.setenv, RETICULATE_PYTHON = workers$python, OMP_NUM_THREADS = workers$threads)
  parallel::clusterCall(pool$cluster, lapply, rev(.packages()), require, character.only = TRUE)
  used <- lapply(methods, function(method) names(globals::globalsOf(method, environment(method), mustExist = FALSE)))
  parallel::clusterExport(pool$cluster, intersect(unlist(used), names(globalenv())))
}

run_round <- function(pool, round) {
  pool$busy <- TRUE
  done <- tryCatch(
    parallel::clusterApplyLB(pool$cluster, round$batches, run_batch, round$trials),
    error = function(error) {
      fail(paste0("a worker died (", conditionMessage(error), "); if it ran out of memory, lower n_jobs"))
    }
  )
  pool$busy <- FALSE
  for (batch in done) lapply(batch$conditions, resignal)
  lapply(done, `[[`, "rows")
}

# In a worker: the `rows` of a batch's results, and the `conditions` for the user's session to signal.
run_batch <- function(batch, trials) {
  conditions <- list()
  keep <- function(condition) {
    conditions[[conditionMessage(condition)]] <<- condition
  }
  run <- function() call_python("studies.run", list(trials = trials, batch = batch))
  rows <- tryCatch(withCallingHandlers(run(), warning = keep, message = keep), error = keep)
  list(rows = rows, conditions = conditions)
}

stop_workers <- function(pool) {
  if (isTRUE(pool$busy)) {
    tools::pskill(pool$ids)
    for (node in pool$cluster) close(node$con)
  } else if (!is.null(pool$cluster)) {
    parallel::stopCluster(pool$cluster)
  }
}
