"""scikit-learn's forest options: their validation, their meaning, and which backend runs them."""

import difflib
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kmerf.inputs.validation import is_number, validate_bool, validate_choice, validate_integer
from kmerf.support.messages import DataError, format_value, translate_syntax

DEFAULT_TREE_COUNT = 500

_COMPILED_OPTIONS = (
    "bootstrap",
    "max_depth",
    "max_features",
    "max_samples",
    "min_samples_leaf",
    "min_samples_split",
)
# The names of kmerf's arguments in scikit-learn, SciPy, scikit-bio, vegan and others.
_ARGUMENT_ALIASES = {
    alias: argument
    for argument, names in {
        "covariates": ("adjust", "confounders", "covar", "covars", "z"),
        "entry": ("entries", "start", "truncation"),
        "event": ("events", "event_observed", "status"),
        "lags": ("maxlag", "nlags"),
        "max_features": ("mtry",),
        "min_samples_leaf": ("min_node_size", "nodesize"),
        "metric": ("compute_distance", "distance"),
        "missing": ("nan_policy",),
        "ntrees": ("n_estimators", "n_trees", "ntree", "num_trees"),
        "random_state": ("rng", "seed"),
        "reps": (
            "n_perm",
            "n_permutations",
            "n_resamples",
            "nperm",
            "num_resamples",
            "permutations",
        ),
        "workers": ("n_jobs", "num_threads", "parallel"),
    }.items()
    for alias in names
}
_GROUP_ALIASES = ("block", "blocks", "group", "grouping", "groups", "perm_blocks")
_WEIGHT_ALIASES = ("sample_weight", "sample_weights", "weight", "weights")
_ARGUMENTS = (
    *(
        "adaptive",
        "adjustment",
        "clusters",
        "data",
        "entry",
        "forest",
        "lags",
        "method",
        "missing",
        "ntrees",
        "progress",
    ),
    *("covariates", "event", "metric", "random_state", "reps", "strata", "time", "workers"),
)
# The options that can put several rows in one leaf.
_LEAF_SIZE_OPTIONS = (
    "bootstrap",
    "ccp_alpha",
    "max_depth",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "min_samples_leaf",
    "min_samples_split",
    "min_weight_fraction_leaf",
)
# Bootstrap weights must fit in the engine's packed counts.
_MAX_DRAWS_PER_CLUSTER = 100


@dataclass(frozen=True)
class ForestSpec:
    """The requested forest. `estimator` is the user's scikit-learn forest, if any.

    With `resamples_clusters`, scikit-learn fits each tree to a cluster bootstrap sample in place
    of its own sample of rows.
    """

    kind: str
    ntrees: int
    options: dict[str, Any]
    estimator: Any = None
    resamples_clusters: bool = False

    @property
    def is_compiled(self) -> bool:
        """True if the numba engine supports the forest."""
        return self.estimator is None and all(name in _COMPILED_OPTIONS for name in self.options)

    @property
    def has_oob_rows(self) -> bool:
        """True if each tree has known out-of-bag rows."""
        if self.resamples_clusters:
            return True
        # A subclass with its own `fit` may resample without updating `estimators_samples_`.
        if self.estimator is not None and not self.estimator.fit.__module__.startswith("sklearn."):
            return False
        return bool(self.options.get("bootstrap", getattr(self.estimator, "bootstrap", True)))

    @property
    def has_oob_clusters(self) -> bool:
        """True if the out-of-bag rows are whole clusters, whatever the clusters are."""
        return self.resamples_clusters or (self.is_compiled and self.has_oob_rows)

    def with_cluster_bootstrap(self) -> ForestSpec:
        """Return the same forest with a bootstrap of whole clusters."""
        if self.is_compiled:
            return replace(self, options=self.options | {"bootstrap": True})
        return replace(self, resamples_clusters=True)

    def describe(self, is_classifier: bool) -> str:
        """Return a description of the forest, for a summary."""
        kind = "classification" if is_classifier else "regression"
        parts = [f"{self.ntrees:,} {kind} trees"]
        parts += [f"{name}={format_value(value)}" for name, value in self.options.items()]
        if self.estimator is not None:
            parts.append(f"grown by scikit-learn's {type(self.estimator).__name__}")
        elif not self.is_compiled:
            parts.append("grown by scikit-learn")
        return ", ".join(parts)


def parse_forest_spec(forest: object, ntrees: object, options: dict[str, Any]) -> ForestSpec:
    """Validate the forest arguments, as far as possible without the data."""
    ntrees = None if ntrees is None else validate_integer("ntrees", ntrees)
    if isinstance(forest, str):
        kind = validate_choice("forest", forest, "auto", "regressor", "classifier")
        spec = ForestSpec(kind, ntrees or DEFAULT_TREE_COUNT, options)
    else:
        spec = _parse_estimator(forest, ntrees, options)
    if not spec.is_compiled:
        _validate_option_names(spec)
    return spec


def _parse_estimator(forest: Any, ntrees: int | None, options: dict[str, Any]) -> ForestSpec:
    from sklearn.base import is_classifier
    from sklearn.ensemble import BaseEnsemble, ExtraTreesRegressor

    is_forest = isinstance(forest, BaseEnsemble) and hasattr(forest, "apply")
    if not (is_forest and {"n_estimators", "n_jobs"} <= forest.get_params().keys()):
        is_class = isinstance(forest, type)
        actual = f"the class {forest.__name__}" if is_class else type(forest).__name__
        raise TypeError(
            'forest must be "auto", "regressor", "classifier" or a scikit-learn forest of '
            f"independent trees, such as ExtraTreesRegressor(), not {actual}."
        )
    kind = "classifier" if is_classifier(forest) else "regressor"
    if isinstance(forest, ExtraTreesRegressor) and "bootstrap" not in options:
        defaults, parameters = ExtraTreesRegressor().get_params(), forest.get_params() | options
        # Otherwise each leaf has a single row, and every proximity is zero.
        if all(parameters[name] == defaults[name] for name in _LEAF_SIZE_OPTIONS):
            options = options | {"bootstrap": True}
    ntrees = ntrees or validate_integer("n_estimators", forest.n_estimators)
    return ForestSpec(kind, ntrees, options, forest)


def _validate_option_names(spec: ForestSpec) -> None:
    from sklearn.ensemble import RandomForestClassifier

    # The classifier's options include all of the regressor's.
    valid_names = (
        RandomForestClassifier() if spec.estimator is None else spec.estimator
    ).get_params()
    for name in spec.options:
        if name == "by":
            raise TypeError(
                f"by is not an argument here. For each term, use {translate_syntax('term_test')}."
            )
        if argument := _ARGUMENT_ALIASES.get(name.replace(".", "_")):
            argument = translate_syntax(argument) if argument == "random_state" else argument
            raise TypeError(f"Use {argument} in place of {name}.")
        if name in _GROUP_ALIASES:
            raise TypeError(
                f"{name} is not an argument here. To permute within groups, such as sites or "
                "pairs, use strata. To keep a subject's rows together, use clusters. To compare "
                "groups, pass them as y."
            )
        if name in _WEIGHT_ALIASES:
            raise TypeError(
                f"{name} is not supported: a permutation test gives each row the same weight. If a "
                "row represents several observations of discrete data, repeat it."
            )
        if name not in valid_names:
            matches = difflib.get_close_matches(name, [*valid_names, *_ARGUMENTS], n=1)
            hint = f" Did you mean {matches[0]}?" if matches and matches[0] != name else ""
            raise TypeError(f"{name} is not an argument here or an option of the forest.{hint}")


def _resolve_count(
    name: str,
    value: Any,
    total: int,
    minimum: int,
    rounding: Callable[[float], int],
    max_fraction: float,
) -> int:
    """Resolve an option that is a count if an integer, and a fraction of `total` if a float."""
    if is_number(value):
        if isinstance(value, numbers.Integral):
            if int(value) >= minimum:
                return int(value)
        elif 0 < value <= max_fraction:
            return max(minimum, rounding(value * total))
    raise ValueError(
        f"{name} must be an integer of at least {minimum}, or a fraction above 0 and up to "
        f"{math.ceil(max_fraction)}, not {format_value(value)}."
    )


def resolve_max_features(options: dict[str, Any], n_features: int, is_classifier: bool) -> int:
    """Return the number of features to evaluate at a split."""
    value = options.get("max_features", "sqrt" if is_classifier else None)
    if value is None:
        return n_features
    if isinstance(value, str):
        validate_choice("max_features", value, "sqrt", "log2")
        return max(1, int(np.sqrt(n_features) if value == "sqrt" else np.log2(n_features)))
    return min(n_features, _resolve_count("max_features", value, n_features, 1, int, 1))


def resolve_bootstrap_size(options: dict[str, Any], n_clusters: int) -> int:
    """Return the number of clusters in a bootstrap sample, or 0 for no bootstrap."""
    value = options.get("max_samples")
    if not validate_bool("bootstrap", options.get("bootstrap", True)):
        if value is not None:
            raise ValueError(f"max_samples={value} needs bootstrap={format_value(True)}.")
        return 0
    if value is None:
        return n_clusters
    n_draws = _resolve_count("max_samples", value, n_clusters, 1, int, _MAX_DRAWS_PER_CLUSTER)
    if n_draws > (limit := _MAX_DRAWS_PER_CLUSTER * n_clusters):
        raise ValueError(f"max_samples may be at most {limit:,} for this data; got {value}.")
    return n_draws


def resolve_stopping_criteria(options: dict[str, Any], n_rows: int) -> tuple[int, int, int]:
    """Return the minimum leaf size, the minimum size of a split node, and the maximum depth."""
    leaf, split = options.get("min_samples_leaf", 1), options.get("min_samples_split", 2)
    min_leaf = _resolve_count("min_samples_leaf", leaf, n_rows, 1, math.ceil, 1 - 1e-16)
    min_split = _resolve_count("min_samples_split", split, n_rows, 2, math.ceil, 1)
    depth = options.get("max_depth")
    max_depth = n_rows if depth is None else min(n_rows, validate_integer("max_depth", depth))
    if max(min_split, 2 * min_leaf) > n_rows:
        raise DataError(
            f"No tree can split {n_rows:,} rows with min_samples_leaf={leaf} and "
            f"min_samples_split={split}. Lower them."
        )
    return min_leaf, max(min_split, 2 * min_leaf), max_depth
