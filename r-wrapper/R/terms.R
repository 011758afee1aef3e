#' Test each term conditionally on all the others
#'
#' Each row is [kmerf_test()] of one term, with the other terms added to the covariates. This is the
#' hypothesis of `vegan::adonis2(by = "margin")`, with power against nonlinear effects too. Two
#' collinear terms mask each other: combine them in one block.
#'
#' @inheritParams kmerf_test
#' @param x A table with one term per column, or a named list with one term per table.
#' @param formula As in [kmerf_test()]. `a * b` is the terms `a`, `b` and `a:b`. A main effect is
#'   not adjusted for interactions. Variables that use the same columns of `data`, such as
#'   `a + log(a)`, are one term.
#' @param terms Blocks of columns that are tested jointly, such as
#'   `list(diet = c("fat", "sugar"))`. Each remaining column is a separate term.
#' @param ... The arguments of [kmerf_test()]. Here `adaptive` is `TRUE` by default.
#'
#' @return A data frame with a row for each `term`. Its attribute `seed` reproduces it, and
#'   [kmerf_methods()] describes it.
#'   * `statistic`, `pvalue` and `pvalue_adjusted` (Holm).
#'   * `partial_rsquared`: the fraction of the residual variation of `y` that the term explains in
#'     the sample, with `df` degrees of freedom.
#'   * `effect`: its direction or shape if `pvalue` is at most 0.05, or `"not testable"`.
#'   * `estimate`, with the robust 95% interval `conf_low` to `conf_high`: the adjusted mean
#'     difference, log odds ratio or log hazard ratio of one numeric or two-level column. `estimand`
#'     says which, or why there is none. `std_error` and `estimate_df`, which are not printed, give
#'     the t interval at another level. With `adjustment = "linear"`, the estimate is the
#'     coefficient of `lm()`, `glm()` or `coxph()`.
#'   * `nobs`, the maximum `reps`, the `reason` for any untested term, and whether its p-value is
#'     `exact`.
#' @seealso [kmerf_features()] tests each column marginally.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kmerf_terms(Volume ~ Girth + Height, trees, seed = 1)
#' }
#' @export
kmerf_terms <- function(x, ...) UseMethod("kmerf_terms", get_dispatch_arg(x, ...))

#' @rdname kmerf_terms
#' @export
kmerf_terms.default <- function(x, y, ..., terms = NULL) {
  validate_blocks(terms)
  tables <- if (is.list(x)) Filter(\(column) NCOL(column) > 1L, as.list(x))
  columns <- Map(function(table, name) {
    names(bundled$as_columns(stats::setNames(list(table), name), "x"))
  }, tables, names(tables))
  table_terms <- columns[!names(columns) %in% unlist(terms)]
  terms <- lapply(terms, function(members) {
    unlist(c(setdiff(members, names(columns)), columns[members]), use.names = FALSE)
  })
  options <- build_options(terms = if (length(c(terms, table_terms))) c(terms, table_terms), ...)
  call_python_for_table("term_test", list(x = x, y = y), options, "term")
}

#' @rdname kmerf_terms
#' @export
kmerf_terms.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...,
                                terms = NULL) {
  validate_blocks(terms)
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  labels <- setdiff(names(model$arguments[[1L]]), unlist(terms))
  terms <- c(terms, group_by_source_columns(labels, model$data))
  do.call(kmerf_terms.default, c(model$arguments, list(terms = terms)))
}

validate_blocks <- function(terms) {
  is_named <- is.list(terms) && all(nzchar(methods::allNames(terms)))
  if (length(terms) && !(is_named && is.character(unlist(terms)))) {
    raise_error("terms must be a named list, such as list(diet = c(\"fat\", \"sugar\")).")
  }
}

# Returns blocks of variables that reference the same columns, and would mask each other.
group_by_source_columns <- function(labels, data) {
  sources <- vapply(labels, function(label) {
    columns <- if (!label %in% c(names(data), "")) intersect(all.vars(str2lang(label)), names(data))
    if (length(columns)) toString(sort(columns)) else label
  }, "")
  blocks <- Filter(\(block) length(block) > 1L, split(labels, sources))
  stats::setNames(blocks, vapply(blocks, paste, "", collapse = " + "))
}
