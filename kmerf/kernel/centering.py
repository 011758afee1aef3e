"""U-centering, for rows that may be clustered.

A row's weight is one over its cluster's size, and pairs within a cluster are excluded. Centering
subtracts ``offset[i] + offset[j]`` from a kernel so that each row's weighted sum is zero. With
clusters of one row this is the usual U-centering.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmerf.support.arrays import Float64Array, Int64Array

# No test allocates an n x n matrix for more rows than this.
MAX_DENSE_ROWS = 3000


@dataclass(frozen=True)
class UCentering:
    """Weighted sums over the pairs of rows in different `clusters`, numbered from 0."""

    clusters: Int64Array

    @cached_property
    def weights(self) -> Float64Array:
        """Each row's weight."""
        return 1 / np.bincount(self.clusters)[self.clusters]

    @cached_property
    def n_clusters(self) -> int:
        """The number of independent observations."""
        return int(self.clusters.max()) + 1

    @property
    def is_clustered(self) -> bool:
        """True if any cluster has more than one row."""
        return self.n_clusters < len(self.clusters)

    @property
    def n_pairs(self) -> int:
        """The divisor that makes a sum over pairs an unbiased covariance."""
        return self.n_clusters * (self.n_clusters - 3)

    def compute_offsets(self, row_sums: Float64Array) -> Float64Array:
        """Return the offsets that center a kernel with these weighted row sums."""
        count = self.n_clusters
        cluster_sums = np.bincount(self.clusters, self.weights * row_sums)[self.clusters]
        overall = self.compute_weighted_sum(row_sums) / (2 * (count - 1))
        return (cluster_sums - overall) / (count - 2) + (row_sums - cluster_sums) / (count - 1)

    def compute_weighted_sum(self, values: Float64Array) -> float:
        """Sum over rows, without BLAS, whose threads could change the last digit."""
        return float((self.weights * values).sum())

    def compute_covariance(
        self, product_sum: float, first_sums: Float64Array, second_sums: Float64Array
    ) -> float:
        """Return two kernels' covariance from the sum of their product and their row sums."""
        correction = 2 * self.compute_weighted_sum(self.compute_offsets(first_sums) * second_sums)
        return (product_sum - correction) / self.n_pairs

    def center_kernel(self, kernel: Float64Array) -> Float64Array:
        """Center a dense symmetric kernel in place."""
        is_same_cluster = self.clusters[:, None] == self.clusters
        kernel[is_same_cluster] = 0
        offsets = self.compute_offsets(np.einsum("ij,j->i", kernel, self.weights))
        kernel -= offsets
        kernel -= offsets[:, None]
        kernel[is_same_cluster] = 0
        return kernel

    def compute_inner_product(self, first: Float64Array, second: Float64Array) -> float:
        """Return the covariance of two dense centered kernels."""
        by_row = np.einsum("ij,ij,j->i", first, second, self.weights)
        return self.compute_weighted_sum(by_row) / self.n_pairs
