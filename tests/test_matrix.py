"""Every method on every kind of model and task: finite values or a reasoned refusal."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import ADDITIVE, TREES, UNCERTAINTY
from explainer_core.testing.checks import settings_for
from tests.model_zoo import ESTIMATORS, TASKS, build
from tests.support import mixed_table, opaque

pytestmark = pytest.mark.sweep

REGISTRY = ex.Registry()
CELLS = [(kind, task) for kind in ESTIMATORS for task in TASKS] + [
    (name, task) for name, backend in REGISTRY.backends.items() for task in backend.tasks
]
SMALL = {"shap": {"rows": 3}, "h_statistic": {"max_rows": 25}}
#: The methods that have a short cut, with the options under which both ways are exact.
FAST = {
    "partial_dependence": [{}, {"scale": "link"}],
    "ale": [{}],
    "h_statistic": [{"max_rows": 25, "features": ["x", "flag", "count"]}],
    "relative_risk": [{}],
}


@pytest.fixture(params=CELLS, ids="-".join, scope="module")
def model(request):
    kind, task = request.param
    if kind in ESTIMATORS:
        return build(kind, task)
    frame = mixed_table(task)
    return ex.fit(
        kind, frame, "y", **settings_for(frame), **({"n_trees": 20} if kind == "forest" else {})
    )


def outcome(study, method, options):
    try:
        return study.explain(method, options).table
    except ex.NotApplicable as refusal:
        return str(refusal)


def test_every_method(model):
    # One study, as in a report, so that the methods share their refits.
    study = Study(model, REGISTRY, overrides={"h_statistic": SMALL["h_statistic"]})

    for name, method in REGISTRY.methods.items():
        table = outcome(study, name, SMALL.get(name, {}))
        if isinstance(table, str):
            lacking = [need.name for need in method.needs if model.get(need) is None]
            lacking = lacking if model.task in method.tasks else [model.task]
            # A ratio has no meaning where the reference is predicted as zero.
            reasons = lacking or {"relative_risk": ["zero"], "error_curve": ["tree"]}[name]
            assert any(reason in table for reason in reasons), table
            continue
        assert len(table) or method.may_find_nothing, name
        measured = table["estimate"] if "estimate" in table else table.select_dtypes("number")
        assert np.isfinite(measured).all(axis=None) or name in ("overview", "model_ranking"), name
        if "feature" in table and name != "overview":
            assert set(table["feature"].dropna()) <= set(model.data), name


def test_fast_paths_equal_plain_ones(model):
    if all(model.get(capability) is None for capability in (TREES, ADDITIVE, UNCERTAINTY)):
        pytest.skip("It has no fast path.")
    for name, variants in FAST.items():
        for options in variants:
            if name == "h_statistic":
                features = {"x", "flag", "count"} if "x" in model.features else {"0", "1", "2"}
                options = {**options, "features": sorted(features)}
            fast, plain = (
                outcome(Study(m, REGISTRY), name, options) for m in (model, opaque(model))
            )
            if isinstance(fast, str):
                assert fast == plain
                continue
            keys = [key for key in REGISTRY.methods[name].keys if key in fast]
            fast, plain = (t.set_index(keys)["estimate"].sort_index() for t in (fast, plain))
            # XGBoost's own sums are float32.
            pd.testing.assert_series_equal(fast, plain, rtol=1e-4, atol=1e-4, obj=name)
