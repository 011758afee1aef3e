#' Report a result in a paper
#'
#' `kmerf_methods()` drafts a paragraph with the test, the design, the resampling, any correction
#' and estimates, the version, the seed and the citations. `confint()` returns an approximate
#' interval for a test's R-squared: the fraction of the variance of `y` that its forest would
#' predict in new data. `broom::tidy()` returns broom's columns.
#'
#' @param object,x A result of [kmerf_test()] or [kmerf_ksample()]. For `kmerf_methods()` and
#'   `tidy()`, also a table of [kmerf_terms()], [kmerf_pairwise()], [kmerf_features()] or
#'   [kmerf_screen()]. For `print()`, a paragraph.
#' @param level,conf.level The confidence level. A level other than 0.95 requires Python.
#' @param conf.int Whether to include `conf.low` and `conf.high`, where there are intervals.
#' @param exponentiate Whether to report odds ratios and hazard ratios in place of their logs.
#' @param parm,... Not used.
#'
#' @return `kmerf_methods()` returns one string, which prints as a paragraph. `confint()` returns a
#'   matrix of one row.
#'
#'   For a test, `tidy()` returns broom's columns for an `htest`, where `estimate` is R-squared, and
#'   then `nobs`, `test`, `design`, `exact` and `seed`.
#'
#'   For a table, it returns `term`, `estimate`, any `std.error`, `statistic`, `p.value`, any
#'   interval and `adj.p.value`, then the other columns with dots in their names. A pair's `term` is
#'   `"second - first"`. `statistic` is the test's, not `estimate / std.error`. `estimate` is the
#'   table's own or, if it has none, a feature's importance or an outcome's R-squared, as `estimand`
#'   says.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' result <- kmerf_test(mpg ~ ., mtcars, seed = 1)
#' kmerf_methods(result)
#' confint(result, level = 0.9)
#' terms <- kmerf_terms(Volume ~ Girth + Height, trees, seed = 1)
#' kmerf_methods(terms)
#' if (requireNamespace("broom", quietly = TRUE)) broom::tidy(terms, conf.level = 0.9)
#' }
#' @export
kmerf_methods <- function(object) {
  if (inherits(object, "kmerf_table")) {
    object <- structure(list(methods = attr(object, "methods")), class = "kmerf_test")
  }
  structure(get_stored_field(object, "methods"), class = c("kmerf_methods", "character"))
}

#' @rdname kmerf_methods
#' @export
print.kmerf_methods <- function(x, ...) {
  writeLines(strwrap(x))
  invisible(x)
}

#' @rdname kmerf_methods
#' @export
confint.kmerf_test <- function(object, parm, level = 0.95, ...) {
  validate_level(level, "level")
  bounds <- get_stored_field(object, "conf.int")
  if (level != attr(bounds, "conf.level")) {
    bounds <- call_python("compute_interval", list(), c(as.list(object$fit), alpha = 1 - level))
  }
  percentiles <- paste(format(50 * (1 + c(-1, 1) * level), digits = 3L, trim = TRUE), "%")
  matrix(bounds, 1L, dimnames = list(names(object$estimate), percentiles))
}

#' @rdname kmerf_methods
#' @exportS3Method broom::tidy
tidy.kmerf_test <- function(x, conf.int = TRUE, conf.level = 0.95, ...) {
  validate_level(conf.level, "conf.level")
  if (!is.null(x$conf.int)) x$conf.int <- if (conf.int) c(stats::confint(x, level = conf.level))
  row <- broom::tidy(structure(x, class = "htest"))
  fields <- intersect(c("nobs", "test", "design", "exact", "seed"), names(x))
  row[fields] <- unclass(x)[fields]
  row
}

#' @rdname kmerf_methods
#' @exportS3Method broom::tidy
tidy.kmerf_table <- function(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...) {
  validate_level(conf.level, "conf.level")
  frame <- list2DF(c(unclass(x)))
  if (conf.int && conf.level != 0.95 && !is.null(frame[["conf_low"]])) {
    frame[c("conf_low", "conf_high")] <- compute_bounds(frame, conf.level)
  }
  labels <- intersect(c("term", "feature", "outcome"), names(frame))
  frame$term <- if (length(labels)) frame[[labels]] else paste(frame$second, "-", frame$first)
  if (is.null(frame[["estimate"]])) {
    column <- intersect(names(substitute_estimands), names(frame))
    frame$estimate <- if (length(column)) frame[[column]] else rep(NA_real_, nrow(frame))
    if (length(column)) frame$estimand <- rep(substitute_estimands[[column]], nrow(frame))
    frame[column] <- NULL
  }
  if (exponentiate) frame <- exponentiate_ratios(frame)
  frame[c("feature", "outcome", if (!conf.int) c("conf_low", "conf_high"))] <- NULL
  is_renamed <- names(frame) %in% names(broom_names)
  names(frame)[is_renamed] <- broom_names[names(frame)[is_renamed]]
  names(frame) <- chartr("_", ".", names(frame))
  tibble::as_tibble(frame[union(intersect(broom_columns, names(frame)), names(frame))])
}

broom_columns <- c(
  "term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high", "adj.p.value"
)
broom_names <- c(
  zscore = "statistic", pvalue = "p.value", pvalue_adjusted = "adj.p.value", qvalue = "q.value",
  partial_rsquared = "partial.r.squared"
)
substitute_estimands <- c(importance = "out-of-bag importance", rsquared = "out-of-bag R-squared")

compute_bounds <- function(frame, level) {
  if (!all(c("estimate", "std_error", "estimate_df") %in% names(frame))) {
    raise_error("x must have the columns estimate, std_error and estimate_df for this conf.level.")
  }
  columns <- frame[intersect(c("estimate", interval_columns), names(frame))]
  bounds <- call_python("compute_bounds", list(x = columns), list(alpha = 1 - level))
  lapply(bounds, \(column) replace(as.numeric(column), is.na(column), NA))
}

# As in broom's tidiers, std.error stays on the log scale.
exponentiate_ratios <- function(frame) {
  is_log <- startsWith(as.character(frame[["estimand"]]), "log ")
  if (!any(is_log)) raise_error("exponentiate requires log odds ratios or log hazard ratios in x.")
  columns <- intersect(c("estimate", "conf_low", "conf_high"), names(frame))
  frame[is_log, columns] <- exp(frame[is_log, columns])
  frame$estimand <- sub("^log ", "", frame$estimand)
  frame
}

validate_level <- function(level, name) {
  if (!is.numeric(level) || !isTRUE(level > 0 & level < 1)) {
    raise_error(name, " must be between 0 and 1; got ", format_expression(level), ".")
  }
}

get_stored_field <- function(result, field) {
  if (!inherits(result, "kmerf_test")) {
    raise_error("object must be a result of kmerf; got ", toString(class(result)), ".")
  }
  if (is.null(result[[field]])) {
    raise_error("object is from an earlier version, without `", field, "`. Run the test again.")
  }
  result[[field]]
}
