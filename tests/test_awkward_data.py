"""Every backend gives the right answer or a clear refusal, and a report with no failed section."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.engine.study import Study
from tests.support import mixed_table

REGISTRY = ex.Registry()
RNG = np.random.default_rng(0)


def base(n_rows=120):
    return mixed_table(n_rows=n_rows)


def rare_class():
    frame = mixed_table("multiclass", 120)
    return frame.assign(y=frame["y"].where(frame.index > 0, "rare"))


TABLES = {
    "one feature": base()[["x", "y"]],
    "ten rows": base(10),
    "ten rows of classes": mixed_table("binary", 10),
    "wide": base(20).join(pd.DataFrame(RNG.normal(size=(20, 40))).add_prefix("w")),
    "all missing": base().assign(blank=np.nan),
    "huge": base().assign(x=lambda f: f.x + 1e12, y=lambda f: f.y * 1e12),
    "tiny": base().assign(x=lambda f: f.x * 1e-12, y=lambda f: f.y * 1e-12),
    "one-row class": rare_class(),
    "one-row positive": base().assign(y=["b"] + ["a"] * 119),
    "5,000 levels": base(6000).assign(code=(np.arange(6000) % 5000).astype(str)),
    "repeated index": base().set_axis([7] * 120),
    "arrow": base().convert_dtypes(dtype_backend="pyarrow"),
    "nullable": base().convert_dtypes(),
    "labels": base().rename(columns={"count": 0, "flag": 1.5, "noise": ("a", "b")}),
    "dates": base().assign(day=pd.date_range("2020-01-01", periods=120)),
}
#: Every refusal that is right, by table and backend. Any other fails.
REFUSALS = {
    ("ten rows of classes", "robust_regression"): "does not take a binary task",
    ("one-row positive", "robust_regression"): "does not take a binary task",
    ("one-row class", "robust_regression"): "does not take a multiclass task",
    ("one-row class", "averaged_glm"): "does not take a multiclass task",
    ("one-row class", "gam"): "does not take a multiclass task",
    ("one-row class", "glm"): "does not take a multiclass task",
    ("wide", "glm"): "needs more rows than coefficients",
    ("wide", "gam"): "needs more rows than coefficients",
}
#: The tables on which a backend need not find `x`.
HARD = {"ten rows", "ten rows of classes", "wide", "one-row positive", "5,000 levels"}


@pytest.mark.sweep
@pytest.mark.parametrize("backend", REGISTRY.backends)
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (len(TABLES[name]) > 5_000)) for name in TABLES],
)
def test_awkward_table(name, backend):
    frame = TABLES[name].copy()
    if reason := REFUSALS.get((name, backend)):
        with pytest.raises(ex.ExplainerError, match=reason):
            ex.fit(backend, frame, "y")
        return
    model = ex.fit(backend, frame, "y", **({"n_trees": 25} if backend == "forest" else {}))
    study = Study(model, REGISTRY)
    results = {m: study.section(m) for m, spec in REGISTRY.methods.items() if spec.section}
    for method, result in results.items():
        if result is not None and "estimate" in result.table and method != "performance":
            assert np.isfinite(result.table["estimate"]).all(), method
    if name not in HARD:
        assert results["vimp"].table["feature"][0] == "x"
    pd.testing.assert_frame_equal(frame, TABLES[name])
