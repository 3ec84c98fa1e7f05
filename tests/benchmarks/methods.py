"""Seconds for every method on every backend: python -m tests.benchmarks.methods [TABLE ...]

Each figure is the call with default options and its chart's spec, with kernels loaded.
"""

import sys
import time

import numpy as np
import pandas as pd

import explainer_core as ex
from tests.support import mixed_table, table


def widened(frame, count):
    noise = np.random.default_rng(0).normal(size=(len(frame), count))
    return frame.join(pd.DataFrame(noise).add_prefix("w"))


TABLES = {
    "credit": lambda: table("credit").rename(columns={"Status": "y"}),
    "long": lambda: widened(mixed_table("regression", 100_000), 10),
    "classes": lambda: widened(mixed_table("multiclass", 20_000), 10),
    "wide": lambda: widened(mixed_table("binary", 2_000), 55),
    "fifty": lambda: widened(frame := mixed_table("regression", 5_000), 51 - frame.shape[1]),
    "fifty2": lambda: widened(frame := mixed_table("binary", 5_000), 51 - frame.shape[1]),
}


def seconds(frame):
    registry, found = ex.Registry(), {}
    for backend in registry.backends:
        start = time.perf_counter()
        try:
            model = ex.fit(backend, frame, "y")
        except ex.ExplainerError:
            continue
        found[backend] = {"(fit)": time.perf_counter() - start}
        for method in sorted(registry.methods):
            start = time.perf_counter()
            try:
                ex.explain(model, method).drawings()
            except ex.ExplainerError:
                continue
            found[backend][method] = time.perf_counter() - start
    return pd.DataFrame(found).sort_index()


if __name__ == "__main__":
    for task in ("regression", "binary"):
        seconds(mixed_table(task))
    for name in sys.argv[1:] or TABLES:
        print(f"\n{name}\n{seconds(TABLES[name]()).round(2).to_string(na_rep='')}", flush=True)
