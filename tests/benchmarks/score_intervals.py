"""How often a score's interval covers what the model then scores on 50,000 fresh rows."""

import sys

import pandas as pd

import explainer_core as ex
from tests.known_truths import table


def covered(backend, task, seed):
    model = ex.fit(backend, table(task, "additive", seed, 1000), "y", seed=seed)
    fresh = table(task, "additive", 10**6, 50_000)
    own, true = (
        ex.explain(model, "performance", data=rows).table.set_index("metric")
        for rows in (None, fresh)
    )
    truth = true["estimate"].reindex(own.index).dropna()  # No row flagged, no precision.
    return truth.between(own["lower"][truth.index], own["upper"][truth.index])


if __name__ == "__main__":
    for backend in sys.argv[2:] or ("forest", "xgboost", "gam"):
        for task in ("numbers", "even", "rare"):
            seeds = range(10_000, 10_000 + (int(sys.argv[1]) if sys.argv[1:] else 100))
            rates = pd.DataFrame([covered(backend, task, seed) for seed in seeds]).mean()
            print(backend, task, ", ".join(f"{name} {rate:.0%}" for name, rate in rates.items()))
