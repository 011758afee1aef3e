#' Compare each pair of groups
#'
#' Each row is [kmerf_ksample()] of two groups' rows, with the design, covariates and distances of
#' those rows. A pair at or near the minimum attainable p-value gets more permutations, so that
#' its adjusted p-value can reach 0.02.
#'
#' @inheritParams kmerf_test
#' @param x The outcome: a vector or table with one row per observation, a `dist` object
#'   or a `Surv` object.
#' @param groups Each row's group, or the name of a column of `x`. Several columns are crossed.
#' @param formula The outcome on the left and the groups on the right, such as
#'   `distances ~ site`, `Surv(time, status) ~ arm | age` or `. ~ Species`.
#' @param reference The reference group. If set, the other groups are compared only with it.
#' @param ... The arguments of [kmerf_test()]. Here `adaptive` is `TRUE` and `missing` is `"keep"`
#'   by default.
#'
#' @return A data frame of the groups `first` and `second`, and the columns of [kmerf_terms()].
#'   `partial_rsquared` is the fraction of the variation of `x` that the groups explain. If `x` is
#'   one column, `estimate` compares the second group with the first: a difference in means or
#'   proportions, or a log hazard ratio.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kmerf_pairwise(. ~ Species, iris, seed = 1)
#' kmerf_pairwise(weight ~ group, PlantGrowth, reference = "ctrl", seed = 1)
#' }
#' @export
kmerf_pairwise <- function(x, ...) UseMethod("kmerf_pairwise", get_dispatch_arg(x, ...))

#' @rdname kmerf_pairwise
#' @export
kmerf_pairwise.default <- function(x, groups, ..., reference = NULL) {
  validate_not_null(groups, "groups")
  if (!is.null(reference)) reference <- as.character(reference)
  # factor() gives numeric and logical groups R's own labels and order.
  if (is_column_names(groups, count_rows(x))) {
    for (name in intersect(groups, names(x))) x[[name]] <- as_group_factor(x[[name]])
  } else if (is.list(groups)) {
    groups[] <- lapply(groups, as_group_factor)
  } else {
    groups <- as_group_factor(groups)
  }
  options <- build_options(groups = groups, reference = reference, ...)
  call_python_for_table("pairwise_test", list(x = x), options, c("first", "second"))
}

#' @rdname kmerf_pairwise
#' @export
kmerf_pairwise.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  attr(model$arguments[[1L]], "kmerf_interactions") <- NULL # The groups are crossed anyway.
  do.call(kmerf_pairwise.default, c(model$arguments[2:1], model$arguments[-(1:2)]))
}

as_group_factor <- function(column) {
  if (!is.atomic(column) || is.character(column) || is.factor(column) || length(dim(column)) > 1L) {
    return(column)
  }
  factor(replace(column, is.na(bundled$load_class_methods(column, "groups")), NA))
}
