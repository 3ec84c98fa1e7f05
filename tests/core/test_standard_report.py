"""The report's shape, and the names that it shows."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.base.naming import Naming
from explainer_core.results.blocks import Heading, Picker, results_in
from tests.support import table

NAMES = {
    "lstat": "Poorer residents (%)",
    "medv": "Home value ($1,000)",
    "age": "Share of old homes",
}


@pytest.fixture(scope="module")
def report():
    model = ex.fit("forest", table("boston"), "medv", n_trees=40, display_names=NAMES)
    return ex.report(model, options={"error_curve": {}})


def test_chapters_follow_the_readers_questions(report):
    headings = [block for block in report.blocks if isinstance(block, Heading)]
    assert [own.text for own in headings if own.text != "What acts together"] == [
        "How each driver acts",
        "How well it predicts, and where it fails",
        "Single cases",
        "For specialists",
    ]
    assert [own.folded for own in headings] == [False] * (len(headings) - 1) + [True]
    at = report.blocks.index(headings[-1])
    opened, folded = (
        {r.provenance["method"] for r in results_in(part)}
        for part in (report.blocks[:at], report.blocks[at:])
    )
    assert "error_curve" in opened and folded >= {"vimp", "minimal_depth", "vimp_pairs", "shap"}
    assert not re.search("out-of-bag|log-odds", " ".join(report.findings)) and not report.failures


def test_every_feature_has_a_card_or_a_choice_on_one_scale(report):
    curves = [result for result in report.results if result.provenance["method"] == "effects"]
    assert sorted(name for own in curves for name in own.table["feature"].unique()) == sorted(
        table("boston").columns.drop("medv")
    )
    domains = {
        found
        for own in curves
        for found in re.findall(
            r'"zero": false, "domain": (\[[^]]*])|"domain": (\[[^]"]*]), "zero": false',
            json.dumps([d.spec for d in own.drawings()]),
        )
    }
    assert len({"".join(found) for found in domains}) == 1


def test_single_cases_are_left_out_of_a_public_page(report):
    def menus(document):
        return [block.label for block in document.blocks if isinstance(block, Picker)]

    assert menus(report) == ["Any other feature", "Show"]
    assert menus(report.public()) == ["Any other feature"]


def test_display_names_reach_words_and_charts_but_no_table(report, tmp_path):
    assert report.title == "What drives Home value ($1,000)"
    assert "lstat" in set(report.claims["feature"]) and "Poorer residents (%)" in report.findings[1]
    for result in ex.load(report.save(tmp_path / "report.json")).results:
        shown = json.dumps([result.summary(), result.notes, [d.spec for d in result.drawings()]])
        assert not re.search(r"\b(lstat|medv)\b", shown), result.title
        assert not any(NAMES["lstat"] in own.to_csv() for own in result.all_tables.values())


def test_a_name_that_is_also_a_word_is_told_from_it():
    naming = Naming({"time": "Months", "a": "Alpha", "error": "Slip", "age": "age in years"})
    text = "As a goes up, a row's time and age rise 84% of the time; its squared error is on error."
    shown = (
        "As Alpha goes up, a row's time and age in years rise 84% of the time; its squared "
        "error is on Slip."
    )
    assert naming(text) == naming(shown) == shown
    assert (
        naming("The chance of time, by s(a) and a:time")
        == "The chance of Months, by s(Alpha) and Alpha:Months"
    )
    with pytest.raises(ex.ExplainerError, match="both be shown"):
        ex.fit("gam", table("sat"), "SATT", display_names={"Spend": "Salary"})


@pytest.mark.parametrize("n_rows", [120, 2000])
def test_observed_dots_are_the_means_of_the_nearest_rows_all_along_the_curve(n_rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(n_rows)})
    frame["y"] = frame["x"] + rng.normal(0, 0.1, n_rows)
    dots = ex.explain(ex.fit("glm", frame, "y"), "effects").table.dropna(subset="observed")
    nearest = abs(frame[["x"]].to_numpy() - dots["value"].to_numpy()).argmin(axis=1)
    assert dots["observed"].tolist() == pytest.approx(frame["y"].groupby(nearest).mean().tolist())
    assert dots["value"].min() < 0.2 < 0.8 < dots["value"].max()


def test_a_groups_effect_is_that_of_all_its_features():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=2000)})
    frame["rooms"] = 0.9 * frame["size"] + rng.normal(0, 0.3, 2000)
    frame["other"] = rng.normal(size=2000)
    frame["y"] = 2 * frame["size"] + frame["rooms"] + frame["other"] + rng.normal(0, 0.3, 2000)
    result = ex.explain(ex.fit("glm", frame, "y"), "effects")
    curve = result.table[result.table["feature"] == "size"]
    assert np.polyfit(curve["value"], curve["estimate"], 1)[0] == pytest.approx(2.9, abs=0.15)
    assert (curve["lower"] < curve["estimate"]).all() and set(curve["method"]) == {"group"}
    assert "includes the effect of rooms" in result.summary()
    iris = ex.explain(ex.fit("forest", table("iris"), "Species", n_trees=50), "effects")
    assert "setosa falls from 100% to 0%" in iris.summary()


def test_a_counts_curve_from_small_steps_stays_above_zero():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=600)})
    frame["b"] = frame["a"] + rng.normal(0, 0.3, 600)
    frame["y"] = rng.poisson(np.exp(2 * frame["a"] - 1.2 * frame["b"]))
    model = ex.fit("glm", frame, "y", family="poisson")
    curve = ex.explain(model, "effects").table.query("method == 'ale'")
    slope = ex.explain(model, "coefficients").table.set_index("term")["estimate"]["b"]
    assert np.polyfit(curve["value"], np.log(curve["estimate"]), 1)[0] == pytest.approx(slope)
