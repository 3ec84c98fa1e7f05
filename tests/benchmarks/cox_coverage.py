"""Cox models where the truth is known: their intervals, and the test of proportional hazards.

Run `python -m tests.benchmarks.cox_coverage [tables]`.
"""

import sys

import numpy as np
import pandas as pd

import explainer_core as ex
from explainer_core.models.uncertainty import mean_band
from explainer_core.plugin import UNCERTAINTY

FORMULA = "Surv(time, event) ~ x + arm + site + noise"
#: Each design's keywords for `followed`, and for the fit.
DESIGNS = {
    "plain": ({}, {}),
    "80 rows": ({"n_rows": 80}, {}),
    "pure noise": ({"slope": 0, "early": 0, "late": 0}, {}),
    "tied": ({"step": 0.1}, {}),
    "weighted": ({}, {"weights": "weight"}),
    "60 groups": ({"size": 5}, {"group_by": "group"}),
    "20 groups": ({"size": 15}, {"group_by": "group"}),
}


def followed(rng, n_rows=300, slope=0.5, early=0.4, late=0.4, size=1, step=0.0):
    """The baseline hazard is 1, and arm's log hazard ratio turns from early to late at time 0.5.

    The rows of a group share x and part of their luck, which leaves each one's hazard as it is.
    """
    group = np.arange(n_rows) // size
    x, arm = rng.normal(size=n_rows)[group], rng.integers(2, size=n_rows)
    luck = np.minimum(rng.exponential(2, n_rows)[group], rng.exponential(2, n_rows))
    needed, first = luck * np.exp(-slope * x), np.exp(early * arm)
    time = np.where(
        needed < first / 2, needed / first, 0.5 + (needed - first / 2) / np.exp(late * arm)
    )
    lost = rng.exponential(3, n_rows)
    seen = np.minimum(time, lost)
    columns = {
        "time": np.ceil(seen / step) * step if step else seen,
        "event": time < lost,
        "x": x,
        "arm": arm,
        "site": rng.choice(list("abc"), n_rows),
        "noise": rng.normal(size=n_rows),
        "weight": rng.uniform(0.2, 5, n_rows),
        "group": group,
    }
    return pd.DataFrame(columns)


def rates(tables, backend, design, settings):
    """How often 95% intervals cover, and how often the check of proportional hazards speaks."""
    rng, found = np.random.default_rng(0), []
    row = pd.DataFrame({"x": [0.5], "arm": 1, "site": "a", "noise": 0.0})
    slope = design.get("slope", 0.5)
    chance = -np.expm1(-0.5 * np.exp(0.5 * slope + design.get("early", 0.4)))
    for _ in range(tables):
        model = ex.fit(backend, followed(rng, **design), formula=FORMULA, horizon=0.5, **settings)
        x = model.estimator.coefficients().set_index("term").reindex(["x"]).iloc[0]
        X = model.schema.encode(row)
        gradient = model.require(UNCERTAINTY).design(X) * model.link.slope(
            model.evaluate(X, "link")
        )
        lower, upper = mean_band(model, model.predict(row), gradient, "response", 0.95)
        tests = ex.explain(model, "diagnostics").table.set_index("term")
        found.append(
            {
                "slope": not (x["lower"] > slope or x["upper"] < slope),
                "chance": lower[0] < chance < upper[0],
                "x at 5%": tests["p_value"]["x"] < 0.05,
                "all at 5%": tests["p_value"]["all terms"] < 0.05,
                "caution": tests["failed"].any(),
                "arm named": tests["failed"]["arm"],
            }
        )
    return pd.DataFrame(found).mean()


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 1500
    cases = {("glm", name): case for name, case in DESIGNS.items()}
    cases |= {("averaged_glm", name): DESIGNS[name] for name in ("plain", "60 groups")}
    cases["glm", "crossing"] = {"early": 0.7, "late": -0.7}, {}
    found = {key: rates(tables, key[0], *case) for key, case in cases.items()}
    print(pd.DataFrame(found).T.round(3).to_string())
