"""Settings that only save time, made before the libraries load."""

import gc
import os

# Searching the libraries' millions of objects for cycles would take a tenth of the run.
gc.set_threshold(200_000)

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores, so the libraries' own threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
