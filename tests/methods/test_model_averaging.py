import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.plugin import REFIT
from tests.support import mixed_table, table

METHODS = ["model_ranking", "term_importance", "tuning_curve", "component_lines", "coefficients"]


@pytest.fixture(scope="module")
def mixed():
    return ex.fit("averaged_glm", mixed_table("binary"), target="y")


@pytest.mark.parametrize("method", METHODS)
def test_results_draw_and_survive_storage(method, mixed, tmp_path):
    result = ex.explain(mixed, method)
    loaded = ex.load(result.save(tmp_path / "result.json"))
    assert loaded.summary() == result.summary()
    assert loaded.chart().to_dict()


@pytest.mark.parametrize("method", METHODS)
def test_a_set_of_only_the_intercept(method):
    data = pd.DataFrame({"x": [1, 2] * 10, "y": np.repeat(np.arange(10.0), 2)})
    model = ex.fit("averaged_glm", data, target="y", top=1)
    assert model.estimator.ranking(1)["terms"][0] == "(Intercept)"
    assert ex.explain(model, method).chart().to_dict()


def test_the_curve_equals_refitting_in_each_fold():
    cement = table("cement")
    model = ex.fit("averaged_glm", cement, target="y")
    curve = ex.explain(model, "tuning_curve", folds=4, repeats=1, seed=3).table
    fold = model.rows.validation.folds(4, np.random.default_rng([3, 0]))
    for average in ("full", "conditional"):
        errors = []
        for number in range(4):
            train, test = cement[fold != number], cement[fold == number]
            refit = ex.fit("averaged_glm", train, target="y", top=3, average=average)
            errors.extend((refit.predict(test) - test["y"]) ** 2)
        ours = curve[(curve["n_models"] == 3) & (curve["average"] == average)]
        assert_allclose(ours["estimate"], np.mean(errors))


def test_pure_noise_is_reported_as_chance():
    honest = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(100, 6))).assign(y=np.arange(100) % 2)
        model = ex.fit("averaged_glm", data, target="y")
        result = ex.explain(model, "tuning_curve", metric="accuracy", repeats=1)
        honest.append(result.details["honest"])
        assert "no better than chance" in ex.explain(model, "tuning_curve", repeats=1).summary()
    assert abs(np.mean(honest) - 0.5) < 0.04


def test_tune_takes_the_best_of_the_curve(mixed):
    tuned = ex.fit("averaged_glm", mixed_table("binary"), target="y", tune=True).estimator
    details = ex.explain(mixed, "tuning_curve").details
    assert (tuned.n_models, tuned.average) == (details["n_models"], details["average"])
    assert details["beats_chance"]


def test_lines_hold_other_columns_where_asked(mixed):
    at = {"count": 2, "colour": "red", "flag": True, "noise": 0.5}
    lines = ex.explain(mixed, "component_lines", grid={"x": [-1, 0.25]}, at=at).table
    expected = mixed.predict(pd.DataFrame({"x": [-1, 0.25], **at}))
    assert_allclose(lines.loc[lines["average"] == "full", "estimate"], expected)
    with pytest.raises(ex.ExplainerError, match="Did you mean 'count'"):
        ex.explain(mixed, "component_lines", at={"cont": 1})


def test_a_long_ranking_is_cut_with_a_note(mixed):
    result = ex.explain(mixed, "model_ranking", max_models=5)
    assert len(result.table) == 5
    assert "The best 5 of 32 candidates are listed." in result.notes


def test_coefficient_charts_name_the_average(mixed):
    conditional = ex.fit("averaged_glm", mixed_table("binary"), target="y", average="conditional")
    alone = str(ex.explain(conditional, "coefficients").chart().to_dict())
    assert "predicts with the conditional average" in alone
    both = ex.compare({"a": mixed, "b": conditional}, "coefficients")
    assert "b (conditional average)" in str(both.chart().to_dict())


@pytest.mark.parametrize("method", ["term_importance", "component_lines"])
def test_other_charts_name_the_average(method, mixed):
    subtitle = ex.explain(mixed, method).panels()[0].chart.title["subtitle"]
    assert " ".join(subtitle).count("predicts with the full average") == 1


def test_a_class_of_one_row_refits_but_cannot_be_tuned():
    data = pd.DataFrame({"x": np.arange(30.0), "y": np.arange(30) == 12})
    model = ex.fit("averaged_glm", data, target="y")
    refit = model.require(REFIT)(model.rows.take(model.rows.target == 0))
    assert refit.predict(data).max() < 1e-6
    with pytest.raises(ex.NotApplicable, match="two rows of each class"):
        ex.explain(model, "tuning_curve")


def test_impossible_held_out_means_are_refused():
    x = np.r_[np.linspace(0, 1, 29), 5]
    data = pd.DataFrame({"x": x, "y": 1 / (1.2 - x.clip(max=1)) + np.arange(30) % 2 / 10})
    model = ex.fit("averaged_glm", data, target="y", family="gamma")
    with pytest.raises(ex.NotApplicable, match='link="log"'):
        ex.explain(model, "tuning_curve", repeats=1)
