"""Sampled SHAP values against the exact ones: python -m tests.benchmarks.shap_sampling

A neural network on 13 features is explained for 20 rows, by sampling and by every subset. It shows
how often the three leading reasons agree, and how often two standard errors cover the exact value.
A last line sets the default background against all the rows.
"""

import time
import warnings

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import explainer_core as ex
from tests.support import table


def main():
    warnings.simplefilter("ignore")
    X = table("boston")
    y = X.pop("medv")
    network = MLPRegressor(
        hidden_layer_sizes=(32,), learning_rate_init=0.02, max_iter=300, random_state=0
    )
    model = ex.wrap(make_pipeline(StandardScaler(), network).fit(X, y), X, y)

    def parts(**options):
        found = ex.explain(model, "shap", rows=range(0, 500, 25), **options).table
        return [found[name].to_numpy().reshape(20, -1) for name in found.filter(["estimate", "se"])]

    def agreeing(one, other):
        first, second = (np.argsort(-abs(values))[:, :3] for values in (one, other))
        return f"{(first == second).all(axis=1).sum()} of 20 rows"

    start = time.process_time()
    sampled, errors = parts(seed=1)
    print(f"CPU seconds a row: {(time.process_time() - start) / 20:.3f}")
    print(
        "The same three reasons, in order, with another seed:", agreeing(sampled, parts(seed=2)[0])
    )
    (exact,) = parts(coalitions=2**13, background=300)
    print("The same as from every subset:", agreeing(sampled, exact))
    print(f"Within two standard errors: {np.mean(abs(sampled - exact) <= 2 * errors):.1%}")
    whole = parts(background=len(X))[0]
    gap = (abs(sampled - whole).max(axis=1) / abs(whole).max(axis=1)).mean()
    print(f"The same as against all rows: {agreeing(sampled, whole)}")
    print(f"A row's largest gap to those, as a share of its largest part: {gap:.1%}")


if __name__ == "__main__":
    main()
