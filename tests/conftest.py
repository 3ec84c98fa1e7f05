"""The workers already fill the cores, so BLAS's own threads would only spin beside them."""

import os

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
