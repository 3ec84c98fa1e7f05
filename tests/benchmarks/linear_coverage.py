"""How often the linear backends' intervals cover the truth, and their checks raise a false alarm.

    python -m tests.benchmarks.linear_coverage [tables]

The tests run a slice of the same simulations.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import explainer_core as ex
from explainer_core.plugin.contracts import COEFFICIENTS, SMOOTHS

#: Strong, weak and absent terms, in standard errors of the largest model.
SIZES = np.array([6, 3, 2, 1.5, 1, 0, 0])
COUNTS = ("poisson", "nb", "mild", "in_step", "lognormal")


def averaged_table(rng, n_rows, correlation, is_binary):
    X = np.sqrt(1 - correlation) * rng.normal(size=(n_rows, len(SIZES)))
    X += np.sqrt(correlation) * rng.normal(size=(n_rows, 1))
    truth = SIZES * (2.4 if is_binary else 1) / np.sqrt(n_rows * (1 - correlation))
    truth *= (-1) ** np.arange(len(SIZES))
    y = X @ truth + (rng.logistic if is_binary else rng.normal)(size=n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y > 0 if is_binary else y), truth


def averaged_coverage(tables, n_rows=100, correlation=0.3, is_binary=False, **options):
    """For each of `SIZES`, the share of intervals that cover. A term in no model counts as zero."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(tables):
        rows, truth = averaged_table(rng, n_rows, correlation, is_binary)
        found = ex.fit("averaged_glm", rows, "y", **options).estimator.coefficients()
        found = found.set_index("term").reindex(rows.columns[:-1])[["lower", "upper"]].fillna(0)
        covered.append((found["lower"] <= truth) & (truth <= found["upper"]))
    return np.mean(covered, axis=0)


def averaged_band_coverage(tables, n_rows=100, correlation=0.3, is_binary=False, **options):
    """The same for the band of a prediction three standard deviations out along each feature."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(tables):
        rows, truth = averaged_table(rng, n_rows, correlation, is_binary)
        points = pd.DataFrame(3 * np.eye(len(SIZES)), columns=rows.columns[:-1])
        found = ex.fit("averaged_glm", rows, "y", **options).estimator.predict(points, "link")
        covered.append((found["lower"] <= 3 * truth) & (3 * truth <= found["upper"]))
    return np.mean(covered, axis=0)


def counts(rng, kind, mu):
    if kind == "lognormal":
        return rng.poisson(mu * rng.lognormal(-0.32, 0.8, len(mu)))
    theta = {"poisson": 1e9, "nb": 1.5, "mild": 15, "in_step": mu / 3}[kind]
    return rng.negative_binomial(theta, theta / (theta + mu))


def count_coverage(tables, backend, kind, n_rows=300, **options):
    """The cover of a slope's and of relative risks' intervals, and how often noise is clear."""
    rng, found = np.random.default_rng(1), []
    bend = (lambda x: np.sin(2 * x) / 2) if backend == "gam" else (lambda x: x / 2)
    formula = "y ~ s(x) + z + s(noise)" if backend == "gam" else "y ~ x + z + noise"
    grid = np.array([-1.5, -0.75, 0.75, 1.5])
    for _ in range(tables):
        rows = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 3)), columns=["x", "z", "noise"])
        rows["y"] = counts(rng, kind, np.exp(1.5 + bend(rows["x"]) + 0.4 * rows["z"]))
        model = ex.fit(backend, rows, formula=formula, **options)
        slopes = model.require(COEFFICIENTS)(0.95).table.set_index("term")
        risks = ex.explain(model, "relative_risk", grid={"x": grid}, reference={"x": 0}).table
        truth = np.exp(bend(grid))
        if backend == "gam":
            is_clear = model.require(SMOOTHS).tests()["p_value"][1] < 0.05
        else:
            is_clear = (
                "noise" in slopes.index and slopes.loc["noise", ["lower", "upper"]].prod() > 0
            )
        found.append(
            {
                "slope": slopes["lower"]["z"] < 0.4 < slopes["upper"]["z"],
                "risk": np.mean((risks["lower"] < truth) & (truth < risks["upper"])),
                "noise": is_clear,
                "widened": model.provenance["options"]["family"] != "poisson",
            }
        )
    return pd.DataFrame(found).mean()


def false_alarms(tables, family, n_rows=400):
    """The share of right models on which each check fails."""
    rng, failed = np.random.default_rng(2), []
    for _ in range(tables):
        rows = pd.DataFrame(rng.uniform(size=(n_rows, 4)), columns=["x", "z", "u", "noise"])
        eta = (np.sin(5 * rows["x"]) + 2 * (rows["z"] - 0.5) * rows["u"]).to_numpy()
        mu, chance = np.exp(eta), special.expit(eta)
        rows["y"] = {
            "gaussian": rng.normal(eta),
            "binomial": rng.binomial(1, special.expit(eta - 2)),
            "poisson": rng.poisson(mu),
            "nb": counts(rng, "nb", 4 * mu),
            "tweedie": rng.gamma(2 * rng.poisson(mu**0.67), mu**0.33 / 2),
            "beta": rng.beta(12 * chance, 12 * (1 - chance)),
        }[family]
        model = ex.fit("gam", rows, formula="y ~ s(x) + te(z, u) + s(noise)", family=family)
        checks = ex.explain(model, "diagnostics").table.groupby("check")["failed"].any()
        failed.append({**checks, "any": checks.any()})
    return pd.DataFrame(failed).mean()


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 300
    print("Averaged coefficients, of", SIZES, "standard errors")
    for design in [(30, 0.3, False), (100, 0.0, False), (100, 0.8, False), (400, 0.3, True)]:
        for options in ({}, {"average": "conditional"}, {"interval": "mumin"}):
            print(design, options, averaged_coverage(tables, *design, **options).round(2))
        for options in ({}, {"interval": "mumin"}):
            print(
                design,
                options,
                "bands",
                averaged_band_coverage(tables, *design, **options).round(2),
            )
    print("Counts with no family named")
    backends = ("glm", "gam", "averaged_glm")
    print(
        pd.DataFrame(
            {(b, k): count_coverage(tables, b, k) for b in backends for k in COUNTS}
        ).T.round(3)
    )
    print("Failed checks of right models")
    families = ("gaussian", "binomial", "poisson", "nb", "tweedie", "beta")
    print(pd.DataFrame({family: false_alarms(tables, family) for family in families}).T.round(3))
