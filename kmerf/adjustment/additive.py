"""The null model of an interaction: additive in its variables, with curves of any shape."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, islice, product

import numpy as np
import pandas as pd

from kmerf.adjustment.candidates import build_curve
from kmerf.adjustment.dataset import AdditiveTerms, ConditionalDataset, build_conditional_dataset
from kmerf.adjustment.transforms import (
    compute_normal_scores,
    compute_quantiles,
    has_three_values,
    reduce_heavy_tails,
    standardize,
    standardize_raw,
)
from kmerf.inputs.encoded_dataset import EncodedDataset, InteractionTerm
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import is_cluster_level_response
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import DataError

MAX_PRODUCT_COLUMNS = 500
# The orders of the variables' functions (0 is linear) sum to at most this in a product.
_MAX_ORDER = 2
# Only this many terms are targets of the selection.
_MAX_TARGET_TERMS = 100
_MAX_FREQUENCY = 16
# A feature that is less correlated with its normal scores is skewed, and gets curves in both.
_MIN_NORMAL_CORRELATION = 0.96


class ProductBasis:
    """Each column's linear, curvature and cubic functions, and their products between columns."""

    def __init__(self, x: Predictors) -> None:
        values = standardize_raw(to_dense(x.matrix))
        linear = reduce_heavy_tails(values, standardize)
        # An exponent of 2 would give the extreme rows too much leverage.
        curvature = standardize(np.abs(linear) ** 1.5)
        cubic = standardize(np.cos(3 * np.pi * compute_quantiles(values)))
        self._functions, self._column_indices = (linear, curvature, cubic), x.column_indices
        self._is_numeric = has_three_values(values)

    def build_blocks(self, term: InteractionTerm) -> dict[tuple[int, ...], Float64Array]:
        """Return the products by the order of each variable's function, the linear ones first."""
        orders = product(range(_MAX_ORDER + 1), repeat=len(term))
        blocks = {
            order: self.build_products(term, order)
            for order in sorted(orders, key=sum)
            if sum(order) <= _MAX_ORDER
        }
        return {order: block for order, block in blocks.items() if block.size or not any(order)}

    def build_products(self, term: InteractionTerm, orders: Sequence[int] = ()) -> Float64Array:
        """Return all products of one function of each variable, by default the linear ones."""
        factors = []
        for columns, order in zip(term, orders or [0] * len(term), strict=True):
            is_used = np.isin(self._column_indices, columns) & (self._is_numeric | (order == 0))
            factors.append(self._functions[order][:, is_used])
        if (count := np.prod([factor.shape[1] for factor in factors])) > MAX_PRODUCT_COLUMNS:
            raise DataError(
                f"An interaction supports at most {MAX_PRODUCT_COLUMNS} combinations of levels; "
                f"got {count:,}. Merge levels, or declare identifiers as clusters."
            )
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)


def choose_frequency(count: int) -> int:
    """Return the number of cosines in a main effect that `count` observations can estimate."""
    return int(np.clip(count ** (1 / 3) - 2, 0, _MAX_FREQUENCY))


def _generate_curves(features: Float64Array, clusters: Int64Array) -> Iterator[Float64Array]:
    """Yield each numeric feature's main effect. Selection can extend it."""
    for values in features.T[has_three_values(features)]:
        is_cluster_level = is_cluster_level_response(pd.factorize(values)[0], clusters)
        frequency = choose_frequency(int(clusters.max()) + 1 if is_cluster_level else len(values))
        scores = standardize(compute_normal_scores(values))
        if np.mean(scores * values) < _MIN_NORMAL_CORRELATION:
            yield np.c_[scores, scores**2]
        elif frequency > 2:
            yield values[:, None] ** 3
        yield build_curve(values, compute_quantiles(values), frequency)


def build_additive_dataset(dataset: EncodedDataset, is_flexible: bool) -> ConditionalDataset:
    """Return x's products as the predictors, and x itself as the first covariates."""
    assert dataset.interactions
    if dataset.lags:
        raise DataError("lags does not support interactions. Omit one of them.")
    x, (tested, adjusted) = dataset.predictors, dataset.interactions
    features, basis = standardize_raw(to_dense(x.matrix)), ProductBasis(x)
    terms = [features[:, :0], *map(basis.build_products, adjusted)]
    is_excluded, is_tested = np.zeros((len(x.names),) * 2, bool), np.zeros(len(x.names), bool)
    for term in tested.values():
        is_tested[[column for columns in term for column in columns]] = True
        if len(term) == 2:
            is_excluded[np.ix_(*term)] = is_excluded[np.ix_(*term[::-1])] = True
        # The null model of a higher-order interaction has all the lower-order ones.
        for part in (part for size in range(2, len(term)) for part in combinations(term, size)):
            terms += islice(basis.build_blocks(part).values(), None if is_flexible else 1)
    if is_flexible:
        terms += _generate_curves(features[:, is_tested[x.column_indices]], dataset.clusters)
    targets = list(map(basis.build_products, islice(tested.values(), _MAX_TARGET_TERMS)))
    indices = np.repeat(np.arange(len(targets)), [target.shape[1] for target in targets])
    if not len(indices):
        raise DataError(f"Nothing is left to test: a variable of {next(iter(tested))} is constant.")
    products = Predictors(np.hstack(targets), indices, pd.Index(list(tested)))
    additive = AdditiveTerms(np.hstack(terms), is_excluded[np.ix_(*[x.column_indices] * 2)])
    conditional = build_conditional_dataset(
        replace(dataset, predictors=products), features, additive
    )
    rows = pd.Index(dataset.row_indices).get_indexer(conditional.source.row_indices)
    return replace(conditional, source=replace(conditional.source, predictors=x.take(rows)))
