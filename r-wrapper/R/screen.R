#' Test each of many outcomes against x
#'
#' An outcome at or near the minimum attainable p-value gets more permutations, so that a single
#' discovery can reach a q-value of 0.02. Incomplete rows are dropped separately for each outcome.
#'
#' @inheritParams kmerf_test
#' @param ys A matrix or data frame with one column per outcome.
#' @param formula Such as `cbind(y1, y2) ~ .` or `. ~ a + b`.
#' @param ... The arguments of [kmerf_test()].
#'
#' @return A data frame of `outcome`, `statistic`, `pvalue`, `qvalue` (Benjamini and Hochberg),
#'   the forest's out-of-bag `rsquared`, `nobs`, the maximum `reps`, the `reason` for any untested
#'   outcome, and whether its p-value is `exact`. Its attribute `seed` reproduces it.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kmerf_screen(cbind(mpg, qsec) ~ wt + hp, mtcars, seed = 1)
#' }
#' @export
kmerf_screen <- function(x, ...) UseMethod("kmerf_screen", get_dispatch_arg(x, ...))

#' @rdname kmerf_screen
#' @export
kmerf_screen.default <- function(x, ys, ...) {
  call_python_for_table("screen", list(x = x, ys = ys), build_options(...), "outcome")
}

#' @rdname kmerf_screen
#' @export
kmerf_screen.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  do.call(kmerf_screen.default, model$arguments)
}
