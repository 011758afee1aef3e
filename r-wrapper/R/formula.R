# Converts a formula and its data to the arguments of a default method.
#
# model.frame() is not used: its terms object for `y ~ .` is quadratic in the column count, and
# trees need no design matrix.

# The special terms of survival and vegan, and the design argument that each one sets.
special_terms <- c(strata = "strata", cluster = "clusters", Condition = "covariates")

# Returns the object that a generic dispatches on. A formula may be a string, or follow piped data.
get_dispatch_arg <- function(x, ...) {
  dot_names <- ...names() %||% character(...length())
  second <- match("", dot_names)
  has_formula <- "formula" %in% dot_names || is_formula(validate_status(x)) ||
    (!is.na(second) && is_formula(validate_status(...elt(second))))
  if (has_formula) y ~ x else x
}

# Evaluates `value`. Given a status of 0, 1 or 2, Surv() only warns, and makes the 0s missing.
validate_status <- function(value) {
  withCallingHandlers(value, warning = function(condition) {
    if (startsWith(conditionMessage(condition), "Invalid status value")) {
      bundled$raise_multiple_causes("Surv()")
    }
  })
}

is_formula <- function(value) {
  inherits(value, "formula") ||
    (is.character(value) && length(value) == 1L && grepl("~", value, fixed = TRUE))
}

# `subset` is unevaluated. It and the design arguments in `...` may reference columns of `data`.
parse_formula <- function(formula, data, subset, na.action, caller, ...) {
  if (is_formula(data)) {
    return(parse_formula(data, formula, subset, na.action, caller, ...))
  }
  formula <- stats::as.formula(formula, caller)
  if (length(formula) != 3L) {
    raise_error("formula must have the form y ~ a + b; got ", format_expression(formula), ".")
  }
  scope <- new_scope(data, environment(formula))
  dots <- parse_dots(scope, caller, ...)
  sides <- parse_sides(formula, scope, dots$reserved)
  tables <- merge_tables(sides$tables, dots$design)
  validate_lags(formula, tables)
  is_precomputed <- identical(dots$options[["metric"]], "precomputed")
  subset <- eval(subset, scope$data, select_environment(subset, scope, caller))
  tables <- select_rows(tables, scope, subset, na.action, is_precomputed)
  for (name in names(tables)) {
    implicit_names <- c(sides$implicit[[name]], dots$implicit[[name]])
    attr(tables[[name]], "kmerf_explicit") <- setdiff(names(tables[[name]]), implicit_names)
  }
  attr(tables$x, "kmerf_interactions") <- list_interactions(sides$terms, sides$implicit$x, tables$x)
  arguments <- c(list(tables$x, tables$y), tables[!names(tables) %in% c("x", "y")], dots$options)
  list(arguments = arguments, data_name = format_expression(formula), data = scope$data)
}

# A scope resolves a formula's variables: first in `data`, then in `environment`.
new_scope <- function(data, environment) {
  if (is.null(data)) {
    return(list(environment = environment))
  }
  row_index <- bundled$get_row_index(data)
  data <- as.data.frame(data)
  for (index in which(vapply(data, is.object, NA))) {
    label <- sprintf("Column \"%s\" of data", names(data)[index])
    data[[index]] <- bundled$load_class_methods(data[[index]], label)
  }
  list(data = data, row_index = row_index, environment = environment)
}

# An expression that a wrapper function forwards belongs to the formula's environment.
select_environment <- function(expression, scope, caller) {
  external_names <- setdiff(all.vars(expression), names(scope$data))
  count_defined <- function(frame) sum(vapply(external_names, exists, NA, envir = frame))
  if (count_defined(scope$environment) > count_defined(caller)) scope$environment else caller
}

evaluate_variables <- function(expressions, scope) {
  labels <- methods::allNames(expressions)
  labels[!nzchar(labels)] <- vapply(expressions[!nzchar(labels)], deparse1, "")
  values <- Map(function(expression, label) {
    value <- validate_status(eval(expression, scope$data, scope$environment))
    validate_not_null(value, label)
    has_time_index <- stats::is.ts(value) && !uses_data(expression, scope)
    if (length(find_lag_functions(expression)) && length(stats::tsp(value)) && !has_time_index) {
      raise_error(
        label, " is not lagged: stats::lag() changes only the time attribute. Use dplyr::lag(), ",
        "or align the series with ts.intersect()."
      )
    }
    if (uses_data(expression, scope)) value else attach_row_index(value, label)
  }, expressions, labels)
  stats::setNames(values, labels)
}

uses_data <- function(expression, scope) any(all.vars(expression) %in% names(scope$data))

get_function_name <- function(expression) {
  callee <- if (is.call(expression)) expression[[1L]]
  if (is.call(callee) && identical(callee[[1L]], quote(`::`))) callee <- callee[[3L]]
  if (is.name(callee)) as.character(callee) else ""
}

# Returns `tables`, a list of variables for x, y and each design argument that the formula sets,
# `implicit`, the columns that `.` expanded to, and x's `terms`. `.` excludes `reserved` columns.
parse_sides <- function(formula, scope, reserved) {
  rhs <- replace_random_effects(formula[[3L]])
  expressions <- list(y = formula[[2L]], x = rhs)
  if (get_function_name(rhs) == "|") expressions[c("x", "covariates")] <- as.list(rhs)[-1L]
  sides <- lapply(expressions[-1L], parse_terms, scope)
  sides$y <- parse_response(expressions$y, scope)
  tables <- lapply(sides, `[[`, "variables")
  implicit <- list()
  dot_side <- names(Filter(\(side) side$has_dot, sides))
  if (length(dot_side) > 1L) raise_error("formula must not have `.` in more than one part.")
  if (length(dot_side)) {
    if (is.null(scope$data)) raise_error("A formula with `.` requires data.")
    other_sides <- expressions[names(expressions) != dot_side]
    referenced <- lapply(other_sides, find_referenced_columns, scope)
    is_free <- !names(scope$data) %in% c(reserved, unlist(referenced), sides[[dot_side]]$reserved)
    implicit[[dot_side]] <- names(scope$data)[is_free]
    tables[[dot_side]] <- c(as.list(scope$data)[is_free], tables[[dot_side]])
  }
  if (!length(tables$x)) raise_error("formula has no predictors: ", format_expression(formula))
  if (!length(tables$y)) raise_error("formula has no outcome: ", format_expression(formula))
  tables <- Reduce(merge_tables, lapply(sides, `[[`, "design"), tables)
  list(tables = Filter(length, tables), implicit = implicit, terms = sides$x$terms)
}

merge_tables <- function(tables, additions) {
  for (name in names(additions)) tables[[name]] <- c(tables[[name]], additions[[name]])
  tables
}

parse_response <- function(side, scope) {
  if (identical(side, quote(.))) {
    return(list(variables = list(), has_dot = TRUE))
  }
  # cbind() would coerce its arguments to one type, so they are evaluated separately.
  expressions <- if (get_function_name(side) == "cbind") as.list(side)[-1L] else list(side)
  list(variables = evaluate_variables(expressions, scope), has_dot = FALSE)
}

# Evaluates a sum of terms. `reserved` in the result has the columns that `.` must exclude.
parse_terms <- function(side, scope) {
  terms <- stats::terms(stats::as.formula(call("~", side)), allowDotAsName = TRUE)
  variables <- validate_terms(as.list(attr(terms, "variables"))[-1L])
  is_member <- matrix(attr(terms, "factors"), length(variables)) > 0
  is_used <- rowSums(is_member) > 0
  is_dot <- vapply(variables, identical, NA, quote(.))
  # Evaluating the subtracted terms raises an error for a misspelled name.
  evaluate_variables(variables[!is_used & !is_dot], scope)
  reserved <- vapply(variables, deparse1, "")
  is_special <- is_used & vapply(variables, get_function_name, "") %in% names(special_terms)
  plain_terms <- which(colSums(is_member & is_special) == 0)
  term_labels <- lapply(plain_terms, \(term) reserved[is_member[, term]])
  design <- list()
  for (variable in variables[is_special]) {
    name <- special_terms[[get_function_name(variable)]]
    design[[name]] <- c(design[[name]], evaluate_special_term(variable, name, scope))
    reserved <- c(reserved, find_referenced_columns(variable, scope))
  }
  list(
    variables = evaluate_variables(variables[is_used & !is_dot & !is_special], scope),
    design = design, has_dot = any(is_dot & is_used), reserved = reserved, terms = term_labels
  )
}

evaluate_special_term <- function(term, argument_name, scope) {
  arguments <- as.list(term)[-1L]
  if (argument_name == "covariates") arguments <- split_terms(arguments[[1L]])
  is_option <- methods::allNames(arguments) %in% c("na.group", "sep", "shortlabel")
  variables <- evaluate_variables(arguments[!is_option], scope)
  if (isTRUE(as.logical(eval(term[["na.group"]], scope$environment)))) {
    variables <- lapply(variables, \(x) structure(addNA(x), kmerf_rows = attr(x, "kmerf_rows")))
  }
  variables
}

split_terms <- function(expression) {
  variables <- as.list(attr(stats::terms(stats::as.formula(call("~", expression))), "variables"))
  validate_terms(variables[-1L])
}

validate_terms <- function(variables) {
  function_names <- sub("^frailty[.].*", "frailty", vapply(variables, get_function_name, ""))
  grouping_hint <- "Declare grouped rows with strata(g), cluster(id) or (1 | id)."
  hints <- c(
    offset = "Subtract it from y, divide y by it, or adjust for it: y ~ a | w.",
    "|" = grouping_hint, "||" = grouping_hint, Error = grouping_hint, frailty = grouping_hint
  )
  index <- match(TRUE, function_names %in% names(hints))
  if (!is.na(index)) {
    term <- deparse1(variables[[index]])
    raise_error("The formula term ", term, " is not supported. ", hints[[function_names[index]]])
  }
  variables
}

find_lag_functions <- function(expression) {
  intersect(setdiff(all.names(expression), all.vars(expression)), c("lag", "lead", "shift"))
}

# A lag in a formula shifts the rows of `data` as stored, regardless of the design.
validate_lags <- function(formula, tables) {
  function_names <- find_lag_functions(formula)
  if (!length(function_names)) {
    return()
  }
  is_unsorted <- any(vapply(tables[["time"]], is.unsorted, NA, na.rm = TRUE))
  ignored <- c(if (is_unsorted) "time", intersect(c("strata", "clusters"), names(tables)))
  if (length(ignored)) {
    raise_error(
      function_names[1L], "() in formula follows the row order of data, and ignores ",
      paste(ignored, collapse = " and "), ". Compute it as a column of data, in time order ",
      "within each series."
    )
  }
}

# Splits `...` into design variables and other options.
parse_dots <- function(scope, caller, ...) {
  expressions <- as.list(substitute(list(...)))[-1L]
  dots <- list(design = list(), options = list(), reserved = character(), implicit = list())
  for (index in seq_along(expressions)) {
    name <- methods::allNames(expressions)[index]
    expression <- expressions[[index]]
    is_design <- name %in% design_arguments
    enclosure <- select_environment(expression, scope, caller)
    design_scope <- replace(scope, "environment", list(enclosure))
    is_in_data <- is_design && uses_data(expression, scope)
    value <- if (is_in_data) eval(expression, scope$data, enclosure) else ...elt(index)
    if (!is_design || is.null(value) || is_boolean(value)) {
      dots$options <- c(dots$options, stats::setNames(list(value), name))
    } else {
      parsed <- parse_design(value, expression, name, design_scope)
      dots$design[[name]] <- parsed$variables
      dots$reserved <- c(dots$reserved, parsed$reserved)
      if (length(dim(value)) == 2L) dots$implicit[[name]] <- names(parsed$variables)
    }
  }
  dots
}

# Parses `strata = block`, `strata = "block"`, `strata = ~block`, or any vector or table.
parse_design <- function(value, expression, argument_name, scope) {
  if (inherits(value, "formula")) {
    scope$environment <- environment(value)
    rhs <- value[[length(value)]]
    variables <- evaluate_variables(split_terms(rhs), scope)
    return(list(variables = variables, reserved = find_referenced_columns(rhs, scope)))
  }
  if (is_column_names(value, NROW(scope$data))) {
    unknown <- setdiff(value, names(scope$data))
    if (length(unknown)) {
      raise_error(argument_name, " names \"", unknown[1L], "\", which is not a column of data.")
    }
    return(list(variables = as.list(scope$data)[value], reserved = value))
  }
  prefix <- if (is.name(expression)) deparse1(expression) else argument_name
  variables <- bundled$as_columns(value, prefix)
  if (!uses_data(expression, scope)) {
    variables <- lapply(variables, attach_row_index, argument_name, bundled$get_row_index(value))
  }
  reserved <- c(find_referenced_columns(expression, scope), find_contained_columns(value, scope))
  list(variables = variables, reserved = reserved)
}
