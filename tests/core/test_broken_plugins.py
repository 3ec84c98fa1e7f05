"""The conformance suite passes a sound plugin, and fails each wrong one for the right reason."""

from functools import partial

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import special

import explainer_core as ex
from explainer_core.plugin import ADDITIVE, OUT_OF_BAG, TREES, UNCERTAINTY
from explainer_core.plugin.contracts import COEFFICIENTS, POSTERIOR
from explainer_core.testing import backend_checks, method_checks


def line(rows, options, seed, *, bands=1.0, errors=1.0, without=(), sign=1, more=None):
    def design(X):
        return np.column_stack([np.ones(len(X)), X])

    D = design(rows.X)
    slopes = sign * np.linalg.lstsq(D, rows.y)[0]
    covariance = np.var(rows.y - D @ slopes) * np.linalg.pinv(D.T @ D)

    def coefficients(level):
        se = errors * np.sqrt(covariance.diagonal())
        half = special.ndtri((1 + level) / 2) * se
        columns = {"estimate": slopes, "se": se, "lower": slopes - half, "upper": slopes + half}
        table = pd.DataFrame({"term": ["one", *rows.schema.names], **columns})
        return ex.Findings(table.drop(columns=list(without)))

    capabilities = {
        UNCERTAINTY: ex.Uncertainty(
            design=design, covariance=covariance * bands**2, wording="band"
        ),
        COEFFICIENTS: coefficients,
        ADDITIVE: [0, 1],
        **(more or {}),
    }
    return ex.FittedModel(
        rows=rows, predictor=lambda X: design(X) @ slopes, capabilities=capabilities
    )


def failures(checks):
    found = []
    for check in checks:
        try:
            check()
        except AssertionError as error:
            found.append(str(error))
    return " ".join(found)


def backend_failures(fit, **spec):
    registry = ex.Registry()
    spec = {"provides": (UNCERTAINTY, COEFFICIENTS, ADDITIVE), **spec}
    registry.register(ex.Backend(name="own", summary="", fit=fit, tasks=("regression",), **spec))
    return failures(backend_checks("own", registry))


def test_a_sound_backend_passes():
    assert backend_failures(line) == ""


@pytest.mark.parametrize(
    ("fault", "spec", "reason"),
    [
        ({"without": ["se"]}, {}, "coefficients have no se"),
        ({"bands": 100}, {}, "errors of its predictions"),
        ({"bands": 0.01}, {}, "errors of its predictions"),
        ({"errors": 100}, {}, "errors of its coefficients"),
        ({"sign": -1}, {}, "against the target"),
        ({}, {"accepts_weights": True}, "weights, but they change nothing"),
        ({}, {"provides": (UNCERTAINTY, COEFFICIENTS, ADDITIVE, TREES)}, "holds none"),
        ({}, {"provides": ()}, "leaves out uncertainty"),
        (
            {"more": {POSTERIOR: object()}},
            {"provides": (UNCERTAINTY, COEFFICIENTS, ADDITIVE, POSTERIOR)},
            "draws lack",
        ),
        ({}, {"accepts_offsets": True}, "offset is not added"),
    ],
)
def test_a_wrong_backend_fails(fault, spec, reason):
    assert reason in backend_failures(partial(line, **fault), **spec)


def test_a_mask_of_rows_that_the_trees_saw_fails():
    def fit(rows, options, seed):
        model = ex.fit("forest", rows.frame, "y", n_trees=20, min_samples_leaf=1)
        swapped = {**model.capabilities, OUT_OF_BAG: ~model.require(OUT_OF_BAG)}
        return attrs.evolve(model, capabilities=swapped)

    assert "pure noise" in backend_failures(fit, provides=(TREES, OUT_OF_BAG), accepts_gaps=True)


@pytest.mark.parametrize(("width", "reason"), [(1, ""), (100, "intervals reach")])
def test_a_methods_intervals(width, reason):
    def compute(context, options):
        y = context.rows.target
        half = width * 2 * y.std() / np.sqrt(len(y))
        table = pd.DataFrame(
            {"estimate": [y.mean()], "lower": y.mean() - half, "upper": y.mean() + half}
        )
        return ex.Findings(table, "The mean.", interval="95% interval")

    registry = ex.Registry()
    registry.register(ex.Method(name="mean", summary="", compute=compute, tasks=("regression",)))
    found = failures(method_checks("mean", registry, backend_options={"n_trees": 3}))
    assert found.startswith(reason) if reason else not found
