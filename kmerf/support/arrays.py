"""Array type aliases."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import sparray

BoolArray = NDArray[np.bool_]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Int64Array = NDArray[np.int64]
UInt32Array = NDArray[np.uint32]
# Dense or sparse. The alias is evaluated lazily, so it does not import scipy.sparse.
type Matrix = Float64Array | sparray
# Shape (permutations, rows): the index of the response unit whose y each row receives.
PermutationIndices = NDArray[np.uint32]
# Shape (permutations, trees, rows), or the last two axes of it.
LeafIndices = NDArray[np.uint32]
