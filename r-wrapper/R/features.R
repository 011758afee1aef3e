#' Find the columns that y depends on, and describe each effect
#'
#' Each column is tested marginally for a linear effect, a nonlinear effect or a change of variance,
#' so one relevant column cannot mask another. A column that is only correlated with a cause is also
#' significant: [kmerf_terms()] tests each conditionally on the others.
#'
#' @inheritParams kmerf_test
#' @param x A table as in [kmerf_test()] or, without `y`, a list of samples as in
#'   [kmerf_ksample()], whose names appear in the effects. For `plot()`, a result.
#' @param interactions Whether to add a row, such as `"a:b"`, for the interaction of each pair of
#'   columns, as `y ~ a:b | a + b` tests it in [kmerf_test()]. Its p-value is approximate.
#' @param top The number of rows to plot.
#' @param ... The arguments of [kmerf_test()], except `method` and `adaptive`.
#'
#' @return A data frame, sorted by decreasing evidence. Its attribute `seed` reproduces it, and its
#'   attribute `exact` is `FALSE` if any p-value is approximate. If only some are, a column `exact`
#'   shows which.
#'   * `feature`, and its `importance` as in [kmerf_test()], which is 0 for an interaction.
#'   * `zscore`: the evidence, standardized by its permutation distribution.
#'   * `pvalue`: the unadjusted p-value.
#'   * `pvalue_adjusted`: the p-value with strong control of the family-wise error rate
#'     (Westfall and Young).
#'   * `qvalue`: the estimated false discovery rate of the list that ends at this row.
#'   * `effect`: a description of the effect on `y`, if `pvalue` is at most 0.05.
#'   * For samples, `estimate` is the column's shift in its own unit: the mean, or a level's
#'     proportion, in the later sample minus that in the earlier. It has the interval and the
#'     `estimand` of [kmerf_terms()]. Among more than two samples or levels it is the largest of
#'     `contrast_count` differences, and its interval is corrected for that choice.
#'
#'   `plot()` draws the largest z-scores, annotates the significant ones with their effects, and
#'   returns `x` invisibly.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' features <- kmerf_features(mpg ~ ., mtcars, seed = 1)
#' features
#' plot(features)
#' kmerf_features(split(iris[1:4], iris$Species), seed = 1)
#' }
#' @export
kmerf_features <- function(x, ...) UseMethod("kmerf_features", get_dispatch_arg(x, ...))

#' @rdname kmerf_features
#' @export
kmerf_features.default <- function(x, y, ..., interactions = FALSE) {
  call <- build_call(x, y, list(interactions = interactions, ...))
  function_name <- if (missing(y)) "ksample_features" else "feature_test"
  table <- call_python_for_table(function_name, call$tables, call$options, "feature")
  structure(table, class = c("kmerf_features", class(table)))
}

#' @rdname kmerf_features
#' @export
kmerf_features.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  do.call(kmerf_features.default, model$arguments)
}

#' @rdname kmerf_features
#' @export
plot.kmerf_features <- function(x, top = 20, ...) {
  required <- c("feature", "zscore", "pvalue_adjusted", "effect")
  if (!nrow(x) || !all(required %in% names(x))) {
    raise_error("x must have at least 1 row, and the columns ", toString(required), ".")
  }
  old_par <- graphics::par(mar = c(4.5, 4.5, 3, 1))
  on.exit(graphics::par(old_par))
  top_rows <- utils::head(x, top)
  is_significant <- top_rows$pvalue_adjusted <= 0.05
  level <- paste0("Westfall-Young p <= 0.05", if (isFALSE(attr(x, "exact"))) ", approximate")
  significant_count <- sum(x$pvalue_adjusted <= 0.05)
  draw_bars(
    stats::setNames(top_rows$zscore, top_rows$feature), ifelse(is_significant, top_rows$effect, ""),
    col = ifelse(is_significant, plot_colors$bars, plot_colors$null),
    main = sprintf("%d of %d significant\n(%s)", significant_count, nrow(x), level),
    xlab = "z-score", cex.main = 1
  )
  invisible(x)
}
