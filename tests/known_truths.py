"""Tables whose drivers are known, and what a report claims of them."""

import attrs
import numpy as np
import pandas as pd

import explainer_core as ex

TASKS = ("numbers", "even", "rare", "survival")
#: The task that a backend must serve for each.
SERVED = dict(zip(TASKS, ("regression", "binary", "binary", "survival"), strict=True))
CAUSES = ("normal", "skewed", "binary")
#: It goes so closely with a cause that the two form one group, which is then rightly named.
TWIN = "twin"
#: The slope of a standardised cause at which it explains at least 5% of the target's variance, and
#: for classes the intercept: a half or a tenth of the rows are positive.
SLOPES = {
    "numbers": (0.245, 0.0),
    "even": (0.6, 0.0),
    "rare": (0.85, -3.0),
    "survival": (0.32, 0.0),
}


def table(task, truth, seed, n_rows=1500):
    """`truth` is "noise", "additive" or "interaction"."""
    rng = np.random.default_rng([seed, TASKS.index(task)])
    z = rng.normal(size=(12, n_rows))

    def like(column, closeness, fresh):
        return closeness * column + np.sqrt(1 - closeness**2) * fresh

    frame = pd.DataFrame(
        {
            "normal": z[0],
            "skewed": np.exp(0.6 * z[1]),
            "binary": np.where(z[2] > 0.25, "yes", "no"),
            TWIN: like(z[0], 0.75, z[3]),
            "proxy": like(z[1], 0.55, z[4]),
            "binary_proxy": like(z[2], 0.6, z[5]),
            "noise": z[6],
            "correlated_noise": like(z[6], 0.9, z[7]),
            "skewed_noise": np.exp(1.5 * z[8]),
            "binary_noise": z[9] > 1,
            "levels": rng.integers(40, size=n_rows).astype(str),
            "count": rng.poisson(3, n_rows),
        }
    )
    causes = np.array([frame["normal"], frame["skewed"], frame["binary"] == "yes"], dtype=float)
    causes = (causes - causes.mean(axis=1, keepdims=True)) / causes.std(axis=1, keepdims=True)
    slope, intercept = SLOPES[task]
    signal = slope * causes.sum(axis=0) * (truth != "noise")
    if truth == "interaction":
        signal += slope * causes[0] * causes[2]
    if task == "numbers":
        return frame.assign(y=signal + z[10])
    if task == "survival":
        # Two fifths are censored, and sooner where a column that is no cause is high.
        times, ends = rng.exponential(np.exp([-signal, 0.5 - z[6] / 2]))
        return frame.assign(y=np.ceil(100 * np.minimum(times, ends)), event=times <= ends)
    intercept = -2.2 if (task, truth) == ("rare", "noise") else intercept
    return frame.assign(y=intercept + signal + rng.logistic(size=n_rows) > 0)


def findings_only():
    """The methods from which a report's findings come, with no chart to wait for."""
    everything, registry = ex.Registry(), ex.Registry(installed=False)
    for spec in everything.methods.values():
        speaks = spec.section and (spec.section.headline or spec.name == "checks")
        registry.register(attrs.evolve(spec, chart=None, section=spec.section if speaks else None))
    return registry


def verdicts(backend, task, truth, seed, registry):
    model = ex.fit(
        backend,
        table(task, truth, seed),
        "y",
        event="event" if task == "survival" else None,
        seed=seed,
    )
    report = ex.report(model, registry=registry)
    assert not report.failures, report.failures
    claims = report.claims
    drivers = set(claims["feature"][claims["kind"] == "driver"])
    pairs = claims[claims["kind"] == "interaction"]
    pairs = set(map(frozenset, pairs[["feature", "feature_2"]].replace(TWIN, "normal").to_numpy()))
    return {
        "any": claims["kind"].isin(["driver", "effect", "interaction"]).any(),
        "all_found": drivers >= set(CAUSES),
        "false": bool(drivers - {*CAUSES, TWIN}),
        "interaction": bool(pairs),
        "planted": frozenset(["normal", "binary"]) in pairs,
        "false_alarm": (claims["kind"] == "caution").sum() > (truth == "noise"),
    }
