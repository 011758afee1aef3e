"""Held-out evaluation of the conditional tests. Do not tune the method on these families.

Importing the package limits BLAS to one thread, which takes effect if NumPy is not yet imported.
Worker processes inherit the limit.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
