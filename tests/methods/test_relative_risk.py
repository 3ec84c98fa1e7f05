"""Relative risk against gamRR's tables, plain predictions and a simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import UNCERTAINTY
from explainer_core.plugin.registry import default_registry
from tests import gam_coverage
from tests.support import mixed_table, reference, table


@pytest.fixture(scope="module")
def pisa():
    return ex.fit("gam", table("pisa"), formula=gam_coverage.PISA)


@pytest.fixture(scope="module")
def binary():
    return ex.fit("gam", mixed_table("binary"), formula="y ~ s(x) + count * flag + colour")


def test_gamrr_s_published_tables(pisa):
    result = ex.explain(pisa, "relative_risk", reference=0, style="gamrr")
    for name, printed in reference("statistics/gamrr_pisa")["printed"].items():
        found = result.table[result.table["feature"] == name]
        wanted = pd.DataFrame(printed)[["x", "rr", "l", "u"]]
        assert_allclose(found[["value", "estimate", "lower", "upper"]], wanted, atol=1e-7, rtol=0)
    assert result.provenance["rows_used"] == 59
    for text in result.details["interval"], result.summary(), str(result.drawings()[0].spec):
        assert "not a confidence interval" in text


def test_every_way_to_give_a_reference_agrees(pisa):
    rows = table("pisa")
    named = {"Income": 0.599, "Edu": 0.716, "Health": 0.886}
    first, *others = (
        ex.explain(pisa, "relative_risk", reference=given)
        for given in (0, rows.iloc[0], rows[:1], named, rows.iloc[0].to_dict())
    )
    for other in others:
        pd.testing.assert_frame_equal(other.table, first.table)
        assert "Albania" not in other.to_html(runtime=None)
    at_reference = first.table[first.table["is_reference"]]
    assert list(at_reference["value"]) == list(named.values())
    assert (at_reference[["estimate", "lower", "upper"]] == 1).all(axis=None)
    partly = ex.explain(pisa, "relative_risk", reference={"Edu": 0.1})
    medians = pisa.data[list(named)].median()
    assert list(partly.tables["reference"]["value"]) == [medians["Income"], 0.1, medians["Health"]]
    assert "outside the model's rows in Edu" in partly.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": 65}, "65 rows"),
        ({"reference": -1}, "at least 0"),
        ({"reference": 4}, "no value for Edu"),
        ({"reference": {"income": 0.5}}, "Did you mean 'Income'"),
        ({"reference": {"Income": "high"}}, "must hold numbers"),
        ({"reference": table("pisa")[:2]}, "must be one row"),
        ({"reference": {"Income": -1}}, "above zero"),
        ({"style": "gamrr", "marginal": True}, "no marginal form"),
    ],
)
def test_refusals(pisa, options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.explain(pisa, "relative_risk", **options)


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("feature", ["x", "count", "colour"])
def test_ratios_and_limits_equal_the_slow_version(binary, feature, marginal):
    rows = binary.data if marginal else binary.data[3:4]
    uncertainty, base = binary.require(UNCERTAINTY), binary.data[3:4]

    def log_mean_and_gradient(value):
        moved = rows.assign(**{feature: value})
        chance = binary.predict(moved)
        gradient = (chance * (1 - chance)) @ uncertainty.design(binary.schema.encode(moved))
        return np.append(np.log(chance.mean()), gradient / chance.sum())

    asked = {"features": [feature], "grid": 4, "marginal": marginal, "level": 0.8}
    for point in ex.explain(binary, "relative_risk", reference=base, **asked).table.itertuples():
        value = point.level if feature == "colour" else point.value
        change = log_mean_and_gradient(value) - log_mean_and_gradient(base[feature].item())
        half = special.ndtri(0.9) * np.sqrt(change[1:] @ uncertainty.covariance @ change[1:])
        wanted = np.exp(change[0] + np.array([-half, 0, half]))
        assert_allclose([point.lower, point.estimate, point.upper], wanted)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("style", ["model", "gamrr"])
def test_a_forest_has_ratios_but_no_band(task, style):
    rows = mixed_table(task)
    forest = ex.fit("forest", rows, target="y", n_trees=20, min_samples_leaf=30)
    grid = {"x": [-0.5, 0.25], "colour": ["red", "(missing)"]}
    result = ex.explain(forest, "relative_risk", reference=1, grid=grid, style=style)
    base = rows.iloc[[1, 1]]
    moved = pd.concat([base.assign(x=grid["x"]), base.assign(colour=["red", None])])
    assert_allclose(
        result.table["estimate"], np.ravel(forest.predict(moved) / forest.predict(base[:1]))
    )
    assert (
        result.table["lower"].isna().all()
        == (style == "model")
        == ("interval" not in result.details)
    )
    assert ("class" in result.table) == (task == "multiclass")
    assert len(result.drawings()) == 2


def test_a_class_with_no_chance_at_the_reference_is_left_out():
    forest = ex.fit("forest", table("iris"), target="Species", n_trees=10)
    result = ex.explain(forest, "relative_risk", reference=0)
    chances = pd.Series(forest.predict(table("iris")[:1])[0], forest.classes)
    assert set(result.table["class"]) == set(chances.index[chances > 0]) != set(chances.index)
    assert "no ratio for" in result.notes[0]


def test_the_axis_says_what_the_ratio_is(pisa, binary):
    counts = ex.fit("gam", table("seatbelts"), formula="VanKilled ~ s(Month)", exposure="kms")
    names = ["ratio of means of Overall", "relative risk of y = yes", "relative risk of VanKilled"]
    for model, name in zip((pisa, binary, counts), names, strict=True):
        assert name in str(ex.explain(model, "relative_risk").drawings()[0].spec)


def test_compared_models_share_a_reference_and_a_chart(pisa):
    forest = ex.fit(
        "forest", table("pisa"), target="Overall", features=[*pisa.features], n_trees=10
    )
    result = ex.compare([pisa, forest], "relative_risk", features=["Edu"])
    assert result.table.loc[result.table["is_reference"], "value"].nunique() == 1
    assert len(result.panels()) == 1


def test_the_report_has_it_only_where_a_ratio_means_something(pisa, binary):
    centred = table("pisa").assign(Overall=lambda rows: rows["Overall"] - 400)
    signed = ex.fit("gam", centred, formula=gam_coverage.PISA)
    forest = ex.fit("forest", table("cement"), target="y", n_trees=5)
    studies = [Study.of(model, default_registry()) for model in (pisa, binary, signed, forest)]
    assert [s.planned("relative_risk") is not None for s in studies] == [True, True, False, False]


def test_the_interval_covers_a_poisson_truth_and_gamrr_s_limits_do_not():
    shares = gam_coverage.poisson(60)
    assert shares["model"].mean() >= 0.9 and shares["gamrr"].mean() < 0.3


def test_a_public_page_does_not_disclose_a_reference_row(pisa):
    for row in (1, table("pisa").iloc[1], table("pisa").iloc[[1]]):
        public = ex.explain(pisa, "relative_risk", reference=row).public()
        assert public.table.empty and not (public.summary() or public.drawings() or public.tables)
    chosen = ex.explain(pisa, "relative_risk", reference={"Income": 0.7}).public()
    assert len(chosen.drawings()) == 3
