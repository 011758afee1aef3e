"""Principal components."""

import numpy as np

from kmerf.support.arrays import Float64Array, Matrix

# A singular value below this fraction of the first is rounding error.
COMPONENT_RELATIVE_TOLERANCE = 1e-6


def compute_principal_components(matrix: Matrix, count: int) -> Float64Array:
    """Return the scores on a centered matrix's first `count` components, whatever the row order."""
    from sklearn.utils.extmath import randomized_svd

    # Rounding error would otherwise choose among components with equal singular values.
    perturbed = matrix * np.linspace(1, 1 + 1e-6, matrix.shape[1])
    perturbed = perturbed if isinstance(perturbed, np.ndarray) else perturbed.tocsr()
    _, singular_values, directions = randomized_svd(
        perturbed, count, n_iter=3, transpose=False, random_state=0
    )
    directions *= np.sign(directions @ np.sqrt(np.arange(2, matrix.shape[1] + 2)))[:, None]
    return matrix @ (
        directions.T * (singular_values > COMPONENT_RELATIVE_TOLERANCE * singular_values[0])
    )
