"""The `Forest` interface over scikit-learn, for an estimator or an option that the engine lacks."""

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.oob_statistics import IMPURITY_IMPORTANCE, EvaluationSet
from kmerf.forest.engine.stored_tree import accumulate_stored_tree
from kmerf.forest.interface import ForestOutput, allocate_forest_output
from kmerf.forest.options import ForestSpec, resolve_bootstrap_size
from kmerf.forest.sklearn_inputs import encode_sklearn_features, select_sklearn_targets
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import Response
from kmerf.support.arrays import Int64Array, PermutationIndices, UInt32Array

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

# These change no tree, and make sense only for a forest that is fitted once.
_OVERRIDDEN_PARAMETERS = {"n_jobs": None, "warm_start": False, "oob_score": False, "verbose": 0}
# The estimator must not resample a cluster bootstrap sample.
_NO_BOOTSTRAP = {"bootstrap": False, "max_samples": None}


class SklearnForest:
    """Fits trees on the rows that `cluster_start` covers, and assigns every row to a leaf."""

    def __init__(
        self,
        x: Predictors,
        response: Response,
        cluster_start: UInt32Array,
        spec: ForestSpec,
        seed: int,
    ) -> None:
        from sklearn.base import clone
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        default = RandomForestClassifier if response.is_categorical else RandomForestRegressor
        self.estimator = default() if spec.estimator is None else clone(spec.estimator)
        parameters = self.estimator.set_params(**spec.options).get_params()
        self.matrix, self.feature_indices, overrides = encode_sklearn_features(x, parameters)
        overrides |= _OVERRIDDEN_PARAMETERS | (_NO_BOOTSTRAP if spec.resamples_clusters else {})
        self.estimator.set_params(**{key: overrides[key] for key in overrides.keys() & parameters})
        self.y = select_sklearn_targets(response, parameters)
        self.outputs = np.ascontiguousarray(response.low_rank_projection)
        self.n_train, self.n_features = int(cluster_start[-1]), len(x.column_indices)
        self.cluster_sizes, self.seed = np.diff(cluster_start), seed
        self.n_cluster_draws = 0
        if spec.resamples_clusters:
            size = parameters.get("max_samples")
            # scikit-learn's integer counts rows, so draw the same fraction of the clusters.
            options = {"max_samples": size / self.n_train if isinstance(size, Integral) else size}
            self.n_cluster_draws = resolve_bootstrap_size(options, len(self.cluster_sizes))
        element_count = self.matrix[: self.n_train].size
        self.seconds_per_tree = float(1e-3 + 2e-8 * np.log2(self.n_train) * element_count)

    def grow(
        self,
        permutation_indices: PermutationIndices,
        trees: range,
        evaluation_set: EvaluationSet | None = None,
    ) -> ForestOutput:
        """Grow `trees` once for each row of `permutation_indices`."""
        shape = len(permutation_indices), len(trees), self.matrix.shape[0]
        leaves, accumulator, in_bag = output = allocate_forest_output(
            shape, self.n_features, evaluation_set
        )
        impurity = np.zeros(self.n_features)
        for index, permutation in enumerate(permutation_indices):
            fitted_trees = self._fit_trees(self.y[permutation[: self.n_train]], trees)
            for tree, (model, nodes, weights) in enumerate(fitted_trees):
                leaves[index, tree] = (np.cumsum(np.bincount(nodes) > 0) - 1)[nodes]
                if evaluation_set is None:
                    continue
                in_bag[tree] = weights > 0
                impurity[self.feature_indices] += model.feature_importances_
                if len(evaluation_set.strata):
                    accumulate_stored_tree(
                        self._list_splits(model), nodes, leaves[index, tree], weights,
                        self.outputs, permutation, evaluation_set, accumulator,
                    )  # fmt: skip
        if evaluation_set is not None:  # The decrease in the estimator's own criterion.
            accumulator.importances[IMPURITY_IMPORTANCE] = impurity
        return output

    def _fit_trees(
        self, y: NDArray[Any], trees: range
    ) -> Iterator[tuple[BaseDecisionTree, Int64Array, UInt32Array]]:
        """Yield each fitted tree, with each row's terminal node and bootstrap weight."""
        from sklearn.base import clone
        from sklearn.utils import compute_sample_weight

        # A forest draws one seed per tree, so discarding some draws starts at a later tree.
        random_state = np.random.RandomState(self.seed % 2**32)
        random_state.randint(np.iinfo(np.int32).max, size=trees.start)
        forest = clone(self.estimator).set_params(random_state=random_state)
        training_matrix, n_rows = self.matrix[: self.n_train], self.matrix.shape[0]
        if not self.n_cluster_draws:
            forest.set_params(n_estimators=len(trees)).fit(training_matrix, y)
            for model, nodes, rows in zip(
                forest, forest.apply(self.matrix).T, forest.estimators_samples_, strict=True
            ):
                yield model, nodes, np.bincount(rows, minlength=n_rows).astype(np.uint32)
            return
        class_weights = 1.0
        if isinstance(getattr(forest, "class_weight", None), str):
            # scikit-learn would divide by zero for a class that is absent from the sample.
            class_weights, forest.class_weight = compute_sample_weight("balanced", y), None
        n_clusters = len(self.cluster_sizes)
        for tree in trees:
            generator = np.random.default_rng([self.seed, tree])
            draws = generator.integers(n_clusters, size=self.n_cluster_draws)
            weights = np.bincount(draws, minlength=n_clusters).repeat(self.cluster_sizes)
            forest.set_params(n_estimators=1).fit(training_matrix, y, weights * class_weights)
            weights = np.pad(weights, (0, n_rows - self.n_train))
            yield forest[0], forest.apply(self.matrix)[:, 0], weights.astype(np.uint32)

    def _list_splits(self, model: BaseDecisionTree) -> Int64Array:
        """Return (node, left child, right child, feature of x) for each split."""
        left, right = model.tree_.children_left, model.tree_.children_right
        nodes = np.flatnonzero(left > 0)
        features = self.feature_indices[model.tree_.feature[nodes]]
        return np.column_stack([nodes, left[nodes], right[nodes], features])
