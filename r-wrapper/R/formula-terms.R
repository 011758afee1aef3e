# A formula's interactions and random effects.

# Returns each interaction as a list of variables: a label, its columns in `x`, and whether it is
# also a main effect. `terms` has each term's labels, in which "." stands for `dot_names`.
list_interactions <- function(terms, dot_names, x) {
  main_effects <- unlist(terms[lengths(terms) == 1L])
  describe_variable <- function(label) {
    is_main_effect <- label %in% main_effects || ("." %in% main_effects && !grepl("[(]", label))
    list(label, as.list(names(bundled$as_columns(x[label], "x"))), is_main_effect)
  }
  expand_dot <- function(labels) {
    is_dot <- labels == "."
    if (any(is_dot)) lapply(dot_names, \(name) replace(labels, is_dot, name)) else list(labels)
  }
  products <- unlist(lapply(terms[lengths(terms) > 1L], expand_dot), recursive = FALSE)
  if (length(products)) lapply(unname(products), \(labels) lapply(labels, describe_variable))
}

# Rewrites lme4's (1 | id) and (1 + time | id) as cluster(id).
replace_random_effects <- function(side) {
  groups <- character()
  rewrite <- function(expression) {
    name <- get_function_name(expression)
    if (name == "(" && is_random_intercept(expression[[2L]])) {
      group <- expression[[2L]][[3L]]
      groups <<- union(groups, deparse1(group))
      return(as.call(c(quote(cluster), split_terms(group))))
    }
    if (!name %in% c("+", "-", "|")) {
      return(expression)
    }
    as.call(c(expression[[1L]], lapply(as.list(expression)[-1L], rewrite)))
  }
  # Recursing through a sum of thousands of terms would overflow the stack.
  if (all(c("(", "|") %in% sub("||", "|", all.names(side), fixed = TRUE))) side <- rewrite(side)
  if (length(groups) > 1L || any(grepl("/", groups, fixed = TRUE))) {
    raise_error(
      "A formula supports one grouping of random effects; got ", toString(groups), ". For nested ",
      "groups, name only the outermost, as in (1 | school)."
    )
  }
  side
}

is_random_intercept <- function(expression) {
  get_function_name(expression) %in% c("|", "||") && grepl("^1( [+]|$)", deparse1(expression[[2L]]))
}
