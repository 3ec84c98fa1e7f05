"""Time and peak memory of the standard report as tables grow: python -m tests.benchmarks.scaling"""

import sys
import tempfile

import numpy as np

from tests.benchmarks.__main__ import run

SHAPES = [(n, p) for p in (20, 200) for n in (10_000, 100_000, 1_000_000)] + [(1_000_000, 30)]


def write_table(path, n_rows, n_columns):
    """Mostly numbers, with two categories and a column with gaps."""
    import polars as pl

    from tests.benchmarks.workloads import friedman

    rng = np.random.default_rng(1)
    frame = friedman(n_rows, n_columns - 2).round(4)
    frame["region"] = rng.choice(list("ABCDEF"), n_rows)
    frame["shop"] = np.char.add("shop ", rng.integers(0, 300, n_rows).astype(str))
    frame["y"] += 2 * (frame["region"] == "B")
    frame.loc[rng.random(n_rows) < 0.05, "x3"] = np.nan
    pl.from_pandas(frame).write_csv(path)


if __name__ == "__main__":
    print("| Rows | Features | Seconds | Peak MB |\n| --- | --- | --- | --- |")
    for n_rows, n_columns in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            # Written by a child, since a process that is forked from a large one starts large.
            call = f"write_table('{folder}/table.csv', {n_rows}, {n_columns})"
            run([sys.executable, "-c", f"from tests.benchmarks.scaling import *; {call}"])
            command = [sys.executable, "-m", "explainer_core", "report", f"{folder}/table.csv"]
            command += ["--target", "y", "--out", f"{folder}/report.html", *sys.argv[1:]]
            seconds, memory = run(command)
        print(f"| {n_rows:,} | {n_columns} | {seconds:.1f} | {memory:,.0f} |", flush=True)
