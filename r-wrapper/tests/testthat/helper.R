run_test <- function(...) kmerf_test(..., reps = 99, ntrees = 40, seed = 1, workers = 1)

get_estimates <- \(result) lapply(result[c("statistic", "p.value", "importance", "nobs")], unname)

expect_same <- function(actual, expected) {
  testthat::expect_identical(get_estimates(actual), get_estimates(expected))
}

# Runs R code in a new session that can load kmerf.
run_in_new_session <- function(code, env = character()) {
  script <- tempfile(fileext = ".R")
  writeLines(c("library(kmerf)", code), script)
  env <- c(env, "R_TESTS=", paste0("R_LIBS=", paste(.libPaths(), collapse = ":")))
  rscript <- file.path(R.home("bin"), "Rscript")
  suppressWarnings(system2(rscript, script, stdout = TRUE, stderr = TRUE, env = env, timeout = 120))
}
