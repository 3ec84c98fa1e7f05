"""Every method's chart draws marks, with no console error and no network request."""

import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import explainer_core as ex
from explainer_core.results.blocks import results_in
from tests.support import mixed_table, table


def assert_draws(visit, report, **options):
    assert not report.failures
    seen = visit(report.to_html(), **options)
    seen.unfold()
    in_blocks = sum(len(result.drawings()) for result in results_in(report.blocks))
    assert len(seen.marks()) == in_blocks + (report.lead is not None)
    assert all(seen.marks()) and not seen.errors and len(seen.requests) == 1
    assert not seen.overflows()
    assert seen.page.locator(".explainer-chart:not([aria-label]), [aria-label='']").count() == 0
    return seen


@pytest.mark.slow
def test_every_method_draws_on_a_dark_phone(visit):
    registry, frame = ex.Registry(), mixed_table()
    options = {"forest": {"n_trees": 20}, "averaged_glm": {"tune": True}}
    models = {name: ex.fit(name, frame, "y", **options.get(name, {})) for name in registry.backends}
    timed = ex.fit("forest", mixed_table("survival"), "y", event="event", n_trees=20)
    report = ex.Report("Everything").add(ex.explain(timed, "overview"))
    for name, method in registry.methods.items():
        serving = (
            b
            for b in ["forest", *models]
            if set(method.needs) <= set(registry.backends[b].provides)
        )
        model = models[next(serving)] if "regression" in method.tasks else timed
        report.add(ex.explain(model, name))
    for variant in ({"ice": True}, {"surface": True}):
        report.add(
            ex.explain(models["forest"], "partial_dependence", features=["x", "colour"], **variant)
        )
    seen = assert_draws(visit, report, width=380, color_scheme="dark")
    ink = "getComputedStyle(document.querySelector('.role-axis-label text')).fill"
    assert seen.page.evaluate(ink) == seen.page.evaluate("getComputedStyle(document.body).color")


@pytest.fixture(scope="module")
def five_models():
    credit = table("credit")
    X, y = credit.drop(columns="Status"), credit["Status"]
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    lda = make_pipeline(columns, LinearDiscriminantAnalysis()).fit(X, y)
    fitted = [
        ex.fit(name, credit, "Status") for name in ("forest", "xgboost", "gam", "averaged_glm")
    ]
    return ex.report(*fitted, ex.wrap(lda, X, y, label="LDA"))


@pytest.mark.slow
def test_five_models_on_the_credit_data(visit, five_models):
    assert len(five_models.to_html().encode()) < 3_000_000
    assert five_models.results[0].table["model"].nunique() == 5
    assert_draws(visit, five_models)
