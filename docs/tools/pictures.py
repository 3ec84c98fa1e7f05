"""Redraws the gallery and the README's picture: python docs/tools/pictures.py [method ...]

It needs the `test` extra, and Chromium on the PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import explainer_core as ex

ROOT = Path(__file__).parents[2]
SETTLED = """() => [...document.querySelectorAll('.explainer-chart')]
    .every((chart) => !chart.clientWidth || chart.dataset.state === 'drawn')"""


def table(name):
    return ex.read_table(ROOT / "examples" / "data" / f"{name}.csv")


def examples():
    """For each method, the model and the options that show it best."""
    forest = ex.fit("forest", table("credit"), "Status", positive="bad")
    boosted = ex.fit("xgboost", table("credit"), "Status", positive="bad")
    gam = ex.fit("gam", table("pisa"), formula="Overall ~ s(Income) + s(Edu) + s(Health)")
    cement = ex.fit("averaged_glm", table("cement"), "y")
    sat = ex.fit("robust_regression", table("sat"), formula="SATT ~ Spend + PrcntTake + Salary")
    three = {"features": ["Income", "Seniority", "Job"]}
    models = {
        gam: ["smooth_terms", "relative_risk", "diagnostics"],
        cement: [
            "coefficients",
            "model_ranking",
            "term_importance",
            "tuning_curve",
            "component_lines",
        ],
        ex.fit("forest", table("boston"), "medv", exclude=["black"]): ["interactions"],
        sat: ["posterior", "posterior_pairs", "predictive_check"],
        ex.fit("forest", table("pbc"), "time", event="status"): [
            "kaplan_meier",
            "survival_curves",
            "horizon_effects",
        ],
        boosted: ["gain_importance", "shap", "shap_interactions", "what_if", "counterfactuals"],
    }
    options = dict.fromkeys(("partial_dependence", "ale", "variable_dependence"), three)
    options |= {
        "overview": {"top": 3},
        "effects": {"features": ["Records", "Income", "Amount"]},
        "kaplan_meier": {"by": ["bili", "edema", "sex"]},
        "survival_curves": {"features": ["bili", "albumin", "age"]},
        "horizon_effects": {"features": ["bili", "albumin", "age"]},
        "segments": {"by": "Job"},
        "what_if": {"rows": [9], **three},
        "counterfactuals": {"rows": [9], "to": "good", "fixed": ["Age", "Marital"]},
        "coplot": {"feature": "Income", "given": "Job", "partial": True},
    }
    chosen = {name: model for model, names in models.items() for name in names}
    return forest, {
        name: (chosen.get(name, forest), options.get(name, {}))
        for name, method in ex.Registry().methods.items()
        if method.chart
    }


def main():
    images = ROOT / "docs" / "images"
    images.mkdir(exist_ok=True)
    forest, methods = examples()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(html, width):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.set_content(str(html))
            page.wait_for_function(SETTLED)
            return page

        for name in sys.argv[1:] or methods:
            model, options = methods[name]
            page = opened(ex.explain(model, name, **options).to_html(text=False), 980)
            page.locator(".explainer-panels").screenshot(path=images / f"{name}.png")
        # Just what the README's command writes.
        if not sys.argv[1:]:
            opened(ex.report(forest).to_html(), 1280).screenshot(path=images / "report.png")


if __name__ == "__main__":
    main()
