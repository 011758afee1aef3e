#' Plot effects and forest proximities
#'
#' `kmerf_plot_effects()` plots `y` against the columns with the strongest evidence: a scatter plot
#' with a trend, box plots, class proportions or Kaplan-Meier curves, depending on their types. For
#' a multivariate `y` or distances, each panel shows the component most associated with its column.
#'
#' `kmerf_plot_proximity()` embeds the rows in two dimensions by their forest proximity. Proximities
#' are out of bag, so the colors do not separate under the null hypothesis.
#'
#' Kaplan-Meier curves have pointwise 95% bands, censoring marks and numbers at risk. With strata or
#' covariates, they give way to the adjusted hazard ratio of each level or quartile. Otherwise, with
#' strata, covariates or time, both plot residuals. A cluster with a constant `y` is one point.
#' A single-panel plot uses the next figure of the current layout, such as `par(mfrow)`.
#'
#' @inheritParams kmerf_test
#' @param x A table as in [kmerf_test()] or, without `y`, a list of samples.
#' @param columns The names of the columns to plot. By default those that [kmerf_features()] ranks
#'   first, each titled with its Westfall-Young p-value, because the top-ranked of many irrelevant
#'   columns can look like an effect.
#' @param top The number of top-ranked columns to plot.
#' @param ... The arguments of [kmerf_test()], except `method` and `adaptive`.
#'
#' @return Invisibly, a list of the `title` and the `panels`, with data frames of the plotted data.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kmerf_plot_effects(mpg ~ ., mtcars, top = 3, seed = 1)
#' kmerf_plot_proximity(Species ~ ., iris, seed = 1)
#' }
#' @export
kmerf_plot_effects <- function(x, ...) UseMethod("kmerf_plot_effects", get_dispatch_arg(x, ...))

#' @rdname kmerf_plot_effects
#' @export
kmerf_plot_effects.default <- function(x, y, ..., columns = NULL, top = 6) {
  call <- build_call(x, y, list(columns = unname(columns), top = top, ...))
  draw_plot_spec(call_python("build_effects_plot_spec", call$tables, call$options))
}

#' @rdname kmerf_plot_effects
#' @export
kmerf_plot_effects.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  do.call(kmerf_plot_effects.default, model$arguments)
}

#' @rdname kmerf_plot_effects
#' @export
kmerf_plot_proximity <- function(x, ...) UseMethod("kmerf_plot_proximity", get_dispatch_arg(x, ...))

#' @rdname kmerf_plot_effects
#' @export
kmerf_plot_proximity.default <- function(x, y, ...) {
  call <- build_call(x, y, list(...))
  draw_plot_spec(call_python("build_proximity_plot_spec", call$tables, call$options))
}

#' @rdname kmerf_plot_effects
#' @export
kmerf_plot_proximity.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL,
                                         ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  do.call(kmerf_plot_proximity.default, model$arguments)
}
