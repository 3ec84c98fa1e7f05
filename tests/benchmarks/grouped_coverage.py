"""How often a regression's 95% intervals cover where rows belong together.

Run `python -m tests.benchmarks.grouped_coverage [tables]`. Half of the noise is shared by a group.
"""

import sys

import numpy as np
import pandas as pd

import explainer_core as ex

SLOPE = 0.5
FORMULAS = {
    "glm": "y ~ between + within + idle",
    "gam": "y ~ between + within + s(idle)",
    "averaged_glm": "y ~ between + within + idle",
    "robust_regression": "y ~ between + within + idle",
}


def panel(seed, n_groups, kind="number"):
    """Groups of 4 to 16 rows. `between` and `idle` keep one value a group, and `idle` is noise."""
    rng = np.random.default_rng(seed)
    unit = np.arange(n_groups).repeat(rng.integers(4, 17, n_groups))
    between, idle, shared = rng.normal(size=(3, n_groups))[:, unit]
    within, own = rng.normal(size=(2, len(unit)))
    y = SLOPE * (between + within) + (shared + own) / np.sqrt(2)
    columns = {"unit": unit, "between": between, "within": within, "idle": idle}
    return pd.DataFrame({"y": y > 0 if kind == "class" else y, **columns})


def series(seed, n_rows=480):
    """`between`, `idle` and the noise each carry 0.8 of their last value."""
    drawn = np.random.default_rng(seed).normal(size=(4, n_rows + 50))
    for at in range(1, drawn.shape[1]):
        drawn[:3, at] = 0.8 * drawn[:3, at - 1] + 0.6 * drawn[:3, at]
    between, idle, noise, within = drawn[:, 50:]
    columns = {"day": np.arange(n_rows), "between": between, "within": within, "idle": idle}
    return pd.DataFrame({"y": SLOPE * (between + within) + noise, **columns})


def covered(backend, table, **settings):
    """Whether each interval holds the truth, and whether a smooth of noise is passed over."""
    if backend == "robust_regression":
        settings["draws"] = 300
    if table["y"].dtype == bool:
        settings["link"] = "probit"
    model = ex.fit(backend, table, formula=FORMULAS[backend], **settings)
    terms = ex.explain(model, "coefficients").table.set_index("term")
    found = {
        name: terms.at[name, "lower"] < SLOPE < terms.at[name, "upper"]
        for name in ("between", "within")
        if name in terms.index
    }
    grid = {"between": [1.0]}
    curve = ex.explain(model, "partial_dependence", features=["between"], grid=grid, scale="link")
    truth = SLOPE * (1 + table["within"].mean())
    found["band"] = curve.table["lower"].iloc[0] < truth < curve.table["upper"].iloc[0]
    if backend == "gam":
        found["smooth"] = model.require(ex.plugin.SMOOTHS).tests()["p_value"].iloc[0] > 0.05
    return {"between": False, "within": False} | found


def coverage(backend, tables, **settings):
    return pd.DataFrame([covered(backend, table, **settings) for table in tables]).mean()


def main(count):
    designs = {
        "60 groups, as unrelated": (lambda seed: panel(seed, 60), {"group_by": False}),
        "60 groups": (lambda seed: panel(seed, 60), {"group_by": "unit"}),
        "10 groups": (lambda seed: panel(seed, 10), {"group_by": "unit"}),
        "30 groups, a class": (lambda seed: panel(seed, 30, "class"), {"group_by": "unit"}),
        "A time series": (series, {"order_by": "day"}),
    }
    for name, (make, settings) in designs.items():
        tables = [make(seed) for seed in range(count)]
        backends = [b for b in FORMULAS if b != "robust_regression" or "class" not in name]
        shares = {backend: coverage(backend, tables, **settings) for backend in backends}
        print(name, pd.DataFrame(shares).T.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
