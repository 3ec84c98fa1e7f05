"""The built-in plugins pass the suite that outside authors are given."""

import pytest

import explainer_core as ex
from explainer_core.testing import backend_checks, method_checks

REGISTRY = ex.Registry()
SMALL = {
    "forest": {"n_trees": 20, "min_samples_leaf": 3, "max_features": 0.5},
    "xgboost": {"n_trees": 20},
}


def serving(method):
    return next(
        name
        for name in ["forest", *REGISTRY.backends]
        if set(method.needs) <= set(REGISTRY.backends[name].provides)
    )


@pytest.mark.parametrize("name", REGISTRY.backends)
def test_backend(name):
    checks = backend_checks(name, **SMALL.get(name, {}))
    assert checks
    for check in checks:
        check()


@pytest.mark.parametrize("name", REGISTRY.methods)
def test_method(name):
    backend = serving(REGISTRY.methods[name])
    options = SMALL.get(backend, {"tune": True} if name == "tuning_curve" else {})
    checks = method_checks(name, backend=backend, backend_options=options)
    assert checks
    for check in checks:
        check()
