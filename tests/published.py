"""Models as people publish them, and how far our fits are from R's.

    python -m tests.published store       rewrites reference/statistics/published.json
    python -m tests.published sweep 300   compares that many random GAMs with mgcv

Both need Rscript, with mgcv, MASS, MuMIn and jsonlite.
"""

import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from scipy import special

import explainer_core as ex
from explainer_core.plugin import UNCERTAINTY
from explainer_core.plugin.contracts import SMOOTHS
from tests.support import REFERENCE, table

STORED_SWEEP, SHOWN = 24, 12
#: The largest gaps allowed. Fitted values are relative to their size, and an edf to at least 1.
LIMITS = {"fitted": 1e-3, "edf": 0.01, "se": 0.01, "wider_se": 0.01, "shape": 0.01}
TARGETS = {
    "gaussian": "y",
    "poisson": "count",
    "quasipoisson": "wide",
    "nb": "wide",
    "binomial": "cbind(yes, no)",
    "quasibinomial": "cbind(loose, trials - loose)",
    "gamma": "amount",
    "tweedie": "rain",
    "beta": "share",
}


@cache
def simulated(seed, n_rows=400):
    """A target of each family. RandomState's streams never change, so no table is stored."""
    rng = np.random.RandomState(seed)
    rows = pd.DataFrame(rng.uniform(size=(n_rows, 4)), columns=list("xzuv"))
    group, site, plot = (rng.randint(count, size=n_rows) for count in (3, 25, 3))
    rows = rows.assign(day=rng.randint(1, 366, n_rows), dose=rng.lognormal(size=n_rows))
    x, z, u, v, day, dose = rows.to_numpy().T
    eta = 0.7 * np.sin(5 * x + group / 2) + 3 * (z - 0.5) * (u - 0.5) + np.cos(4 * z) / 2
    eta += 0.4 * np.sin(day / 58.1) + 0.25 * np.log(dose) + 0.2 * group
    eta += rng.normal(0, 0.35, 25)[site] + rng.normal(0, 0.4, 25)[site] * (v - 0.5)
    mu, chance, trials = np.exp(1 + eta), special.expit(eta - 1), rng.randint(4, 20, n_rows)
    yes, showers = rng.binomial(trials, chance), rng.poisson(mu**0.6 / 1.2)
    return rows.assign(
        g=np.array(list("abc"))[group],
        stage=pd.Categorical.from_codes(group, ["i", "ii", "iii"], ordered=True),
        site=[f"s{code:02d}" for code in site],
        plot=np.array(list("pqr"))[plot],
        hours=(hours := rng.uniform(1, 3, n_rows)),
        y=eta + rng.normal(0, 0.5, n_rows),
        count=rng.poisson(mu * hours),
        wide=rng.negative_binomial(2.5, 2.5 / (2.5 + mu * hours)),
        event=rng.binomial(1, chance),
        rare=rng.binomial(1, chance / 3),
        trials=trials,
        yes=yes,
        no=trials - yes,
        loose=rng.binomial(trials, rng.beta(6 * chance, 6 * (1 - chance))),
        amount=rng.gamma(4, mu / 4),
        rain=rng.gamma(1.5 * showers + 1e-300, 0.8 * mu**0.4) * (showers > 0),
        share=rng.beta(15 * chance, 15 * (1 - chance)).clip(1e-6, 1 - 1e-6),
    ).round(8)


def rows_of(job):
    return table(job["rows"]).dropna(axis=1) if "rows" in job else simulated(*job.get("seed", [0]))


def case(backend, formula, family="gaussian", **more):
    return {"backend": backend, "formula": formula, "family": family, **more}


def additive(formula, family="gaussian", criterion="reml", **more):
    return case("gam", formula, family, criterion=criterion, **more)


def link_of(family):
    return {"link": "log"} if family == "gamma" else {}


TERMS = {
    "by_factor": "g + s(x, by=g)",
    "by_ordered": "g + s(x) + s(x, by=stage)",
    "by_number": "s(x) + s(z, by=u)",
    "plate": "s(z, u)",
    "plate_of_three": "s(x, z, u, k=40)",
    "plate_by": "g + s(x, z, by=g, k=12)",
    "te": "te(z, u) + s(x)",
    "te_mixed": 'te(x, day, bs=c("tp", "cc"), k=c(6, 5))',
    "te_of_three": "te(x, z, u, k=3)",
    "ti": "s(z) + s(u) + ti(z, u)",
    "ti_alone": 'ti(x, k=8) + ti(z) + ti(x, z, bs="tp", k=4)',
    "random": 's(x) + s(site, bs="re")',
    "random_slope": 's(x) + s(site, bs="re") + s(site, v, bs="re")',
    "nested": 's(x) + s(site, bs="re") + s(site, plot, bs="re")',
    "cyclic": 's(day, bs="cc") + s(x)',
    "cubic": 's(x, bs="cr", k=12) + s(z, bs="cr")',
    "fixed": "s(x, k=6, fx=TRUE) + s(z)",
    "functions": "s(log(dose)) + ns(x, df=4) + poly(z, 3) + I(z*u - v/2)",
}
LINEAR = "g*v + ns(x, 4) + poly(z, 2) + log(dose) + I(z*u)"
CASES = {
    **{f"{name}-reml": additive(f"y ~ {terms}") for name, terms in TERMS.items()},
    **{f"{name}-gcv": additive(f"y ~ {terms}", criterion="gcv") for name, terms in TERMS.items()},
    **{
        f"gam-{family}": additive(
            f'{y} ~ s(x) + te(z, u) + s(site, bs="re")', family, **link_of(family)
        )
        for family, y in TARGETS.items()
    },
    **{
        f"gam-{family}-gcv": additive(f"{TARGETS[family]} ~ s(x) + s(z) + g", family, "gcv")
        for family in ("quasipoisson", "quasibinomial", "binomial")
    },
    **{
        f"gam-{link}-{criterion}": additive(f"{y} ~ s(x) + s(z)", "binomial", criterion, link=link)
        for link, y in (("probit", "event"), ("cloglog", "event"), ("log", "rare"))
        for criterion in ("gcv", "reml")
    },
    "gam-beta-cloglog": additive("share ~ s(x) + g", "beta", link="cloglog"),
    "gam-offset": additive("wide ~ s(x) + g + offset(log(hours))", "nb"),
    "gam-no-smooth": additive("wide ~ x + g", "nb"),
    "gam-log-target": additive("log(amount) ~ s(x) + g"),
    "gam-select": additive('y ~ s(x) + s(v) + s(hours, bs="cr") + te(z, u)', select=True),
    "gam-select-counts": additive("count ~ s(x) + s(v) + s(z, u, k=15)", "poisson", select=True),
    "gam-knots": additive('y ~ s(day, bs="cc", k=8) + s(x)', knots={"day": [0, 400]}),
    "gam-checks": additive('y ~ s(x) + s(z) + s(day, bs="cr")', checks=True),
    "gam-many-points": additive("y ~ s(z, u)", seed=[1, 2500]),
    "chicago": additive(
        "death ~ s(time, k=200) + s(tmpd) + o3median + dow", "quasipoisson", "gcv", rows="chicago"
    ),
    **{f"glm-{f}": case("glm", f"{y} ~ {LINEAR}", f, **link_of(f)) for f, y in TARGETS.items()},
    **{
        f"glm-{link}": case("glm", f"{y} ~ x + g", "binomial", link=link)
        for link, y in (("probit", "event"), ("cloglog", "event"), ("log", "rare"))
    },
    "glm-inverse": case("glm", "amount ~ x + g", "gamma"),
    "glm-nested": case("glm", "sqrt(amount) ~ g/x + scale(z) + poly(u, 2, raw=TRUE)"),
    "glm-offset": case("glm", "wide ~ x + g + offset(log(hours))", "nb"),
    **{
        f"averaged-{family}": case("averaged_glm", f"{TARGETS[family]} ~ x + u + v + g", family)
        for family in ("nb", "quasipoisson", "binomial", "tweedie")
    },
    "averaged-probit": case("averaged_glm", "event ~ x + u + v", "binomial", link="probit"),
    "averaged-apart": case("averaged_glm", "y ~ x + z + u + g", apart=["x", "z"]),
}


def random_model(seed):
    rng = np.random.RandomState(seed)
    family = rng.choice(list(TARGETS))
    choices = [
        ["s(x)", 's(x, bs="cr", k=8)', "s(x, by=g, k=6) + g", "ns(x, 4) + s(hours)", "s(x, k=15)"],
        ["te(z, u, k=4)", "s(z, u, k=16)", "s(z) + ti(z, u, k=4)", "s(z, by=u)", "poly(z, 2)"],
        ['s(day, bs="cc")', "s(log(dose), k=6)", "s(day, k=5, fx=TRUE)", "I(dose^0.5)"],
        ['s(site, bs="re")', 's(site, v, bs="re")', "v"],
    ]
    formula = f"{TARGETS[family]} ~ {' + '.join(rng.choice(own) for own in choices)}"
    has_gcv = family not in ("nb", "tweedie", "beta")
    criterion = "gcv" if has_gcv and rng.uniform() < 0.3 else "reml"
    more = {"seed": [seed + 1, int(rng.choice([250, 400, 700]))], "select": rng.uniform() < 0.2}
    return additive(formula, str(family), criterion, **more, **link_of(family))


def stored_jobs():
    return CASES | {f"random-{seed}": random_model(seed) for seed in range(STORED_SWEEP)}


def fitted(job):
    options = {k: v for k, v in job.items() if k not in ("backend", "seed", "rows", "checks")}
    if job["backend"] == "averaged_glm":
        options["cumulative_weight"] = 1
    return ex.fit(job["backend"], rows_of(job), **options)


def gap(ours, theirs, floor=0.0):
    theirs = np.array(theirs, dtype=float)
    return float(np.max(np.abs(ours - theirs) / np.maximum(np.abs(theirs), floor), initial=0))


def gaps(model, theirs):
    """For a GAM or a GLM: the largest relative gap from R in each of `LIMITS`."""
    X, bands = model.rows.X[:SHOWN], model.require(UNCERTAINTY)
    size = model.rows.y.std() if model.link.name == "identity" else 0
    found = {"fitted": gap(model.evaluate(X)[:, 0], theirs["fitted"], size)}
    errors = bands.se(bands.design(X))
    if "wider_se" in theirs:
        found["wider_se"] = gap(errors, theirs["wider_se"])
        if theirs["edf"]:
            smooths = model.require(SMOOTHS)
            found["edf"] = gap(smooths.tests()["edf"].to_numpy(), theirs["edf"], 1)
            bands = attrs.evolve(bands, covariance=smooths.posterior.covariance)
    found["se"] = gap(bands.se(bands.design(X)), theirs["se"])
    for name in {"theta", "power", "phi"} & set(model.provenance):
        found["shape"] = gap(model.provenance[name], theirs["shape"])
    return found


def from_r(jobs):
    with tempfile.TemporaryDirectory() as name:
        folder, sent = Path(name), {}
        for number, (key, job) in enumerate(jobs.items()):
            rows_of(job).to_csv(path := folder / f"{number}.csv", index=False)
            sent[key] = {**job, "table": str(path)}
        (folder / "jobs.json").write_text(json.dumps(sent))
        script = REFERENCE / "statistics" / "fit_published.R"
        subprocess.run(["Rscript", script, folder / "jobs.json", folder / "out.json"], check=True)
        return json.loads((folder / "out.json").read_text())


def sweep(count):
    jobs = {str(seed): random_model(seed) for seed in range(count)}
    agreed = 0
    for key, theirs in from_r(jobs).items():
        if "error" in theirs:
            print(key, "mgcv failed:", theirs["error"])
            continue
        model = fitted(jobs[key])
        if wide := {
            name: f"{v:.2g}" for name, v in gaps(model, theirs).items() if v > LIMITS[name]
        }:
            score = model.require(SMOOTHS).figures["score"]
            print(key, jobs[key], wide, f"score {score:.7g} against {theirs['score']:.7g}")
        agreed += not wide
    print(f"{agreed} of {count} agree with mgcv in every respect.")


if __name__ == "__main__":
    if sys.argv[1] == "store":
        lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in from_r(stored_jobs()).items())
        (REFERENCE / "statistics" / "published.json").write_text("{" + ",\n".join(lines) + "}\n")
    else:
        sweep(int(sys.argv[2]))
