import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin.registry import default_registry
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param), "y", n_trees=30)


def truth(rows):
    """The slope of x is 2 where z is positive and -2 elsewhere; the other features only add."""
    return (2 * rows["x"] + 1) * np.sign(rows["z"]) + 2 * rows["other"]


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (800, 3)), columns=["other", "x", "z"])
    frame["tied"] = np.where(rng.random(800) < 0.8, 0, rng.integers(1, 50, 800))
    frame["y"] = truth(frame)
    return ex.fit("forest", frame, "y", n_trees=30, max_features=4)


def sizes(result):
    return dict(result.tables["groups"][["group", "n_rows"]].to_numpy())


@pytest.mark.parametrize("name", ["boston", "iris"])
def test_variable_dependence_gives_rs_out_of_bag_predictions(name):
    model, expected = reference_forest(name)
    feature = model.schema.names[2]
    table = ex.explain(model, "variable_dependence", features=feature).table
    assert_allclose(table["estimate"], np.ravel(expected["oob_prediction"]), atol=1e-9, rtol=0)
    assert_allclose(table["value"], model.data[feature].iloc[table["row"]])


def test_variable_dependence_on_any_model(forest, tmp_path):
    result = ex.explain(opaque(forest), "variable_dependence")
    colour = result.table[result.table["feature"] == "colour"]
    assert_allclose(colour["estimate"], forest.predict(forest.data).ravel())
    keys = [key for key in ("level", "class") if key in colour]
    boxes = result.tables["boxes"].query("feature == 'colour'").set_index(keys).sort_index()
    assert_allclose(boxes["median"], colour.groupby(keys)["estimate"].median())
    assert result.details["order"][0] == "x"
    loaded = ex.load(result.save(tmp_path / "result.json"))
    assert [drawing.row_level for drawing in loaded.drawings()].count(False) == 2
    with pytest.raises(ex.NotApplicable, match="out-of-bag"):
        ex.explain(opaque(forest), "variable_dependence", out_of_bag=True)


def test_coplot_equals_r():
    model, expected = reference_forest("boston")
    stored = expected["coplot"]
    options = {"feature": "lstat", "given": "rm", "groups": stored["breaks"]}
    dots = ex.explain(model, "coplot", **options)
    assert list(sizes(dots).values()) == stored["sizes"]
    assert_allclose(
        dots.table.sort_values("row")["estimate"], expected["oob_prediction"], atol=1e-9
    )
    for group, curve in zip(sizes(dots), stored["curves"], strict=True):
        grid = {"lstat": curve["grid"]}
        table = ex.explain(
            model, "coplot", partial=True, out_of_bag=True, grid=grid, **options
        ).table
        assert_allclose(
            table[table["group"] == group]["estimate"], curve["oob_mean"], atol=1e-9, rtol=0
        )


def test_partial_is_the_groups_mean_prediction_with_the_column_overwritten(forest):
    options = {"feature": "x", "given": ["colour", "count"], "groups": {"count": [-np.inf, 3, 9]}}
    result = ex.explain(forest, "coplot", partial=True, **options)
    curve = result.table[result.table["group"] == "(missing) & (3, 9]"]
    rows = forest.data[forest.data["colour"].isna() & (forest.data["count"] > 3)]
    by_hand = [forest.predict(rows.assign(x=x)).mean(axis=0) for x in curve["value"].unique()]
    assert_allclose(curve["estimate"], np.ravel(by_hand), atol=1e-12)
    plain = ex.explain(opaque(forest), "coplot", partial=True, **options)
    pd.testing.assert_frame_equal(result.table, plain.table, atol=1e-10, rtol=0)
    assert sum(sizes(result).values()) == 300
    assert result.drawings()


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("feature", "given"), [("colour", "noise"), ("noise", "flag")])
def test_any_mix_of_kinds_and_gaps_keeps_every_row(forest, feature, given, partial):
    result = ex.explain(forest, "coplot", feature=feature, given=given, partial=partial, groups=2)
    assert result.provenance["rows_used"] == 300
    assert result.table["estimate"].notna().all()
    assert "(missing)" in set(result.table["level"])
    assert result.public().drawings()


def test_the_planted_pair_is_found_and_its_curves_differ_as_planted(planted):
    result = ex.explain(planted, "coplot", partial=True, groups=[-1, 0, 1])
    assert {result.details["feature"], *result.details["given"]} == {"x", "z"}
    assert result.details["chosen_by"] == "h_statistic"
    assert result.details["reason"] in result.notes
    for partial in (True, False):
        result = ex.explain(planted, "coplot", feature="x", partial=partial, groups=[-1, 0, 1])
        curves = result.table.groupby("group", sort=False)
        slopes = [np.polyfit(curve["value"], curve["estimate"], 1)[0] for _, curve in curves]
        assert_allclose(slopes, [-2, 2], atol=0.6)
        assert "rises" in result.summary() and "falls" in result.summary()
    assert ex.explain(planted, "coplot", given="z").details["feature"] == "x"


def test_the_true_function_gives_the_planted_slopes_exactly(planted):
    model = ex.wrap(truth, planted.data.drop(columns="y"), planted.data["y"])
    options = {"feature": "x", "groups": [-1, 0, 1], "grid": {"x": [-0.5, 0.5]}}
    table = ex.explain(model, "coplot", partial=True, **options).table
    assert_allclose(table.groupby("group", sort=False)["estimate"].diff().dropna(), [-2, 2])


def test_without_h_the_pair_comes_from_paired_vimp(planted):
    registry = ex.Registry(installed=False)
    for name in ("coplot", "vimp_pairs"):
        registry.register(default_registry().method(name))
    details = ex.explain(planted, "coplot", registry=registry).details
    assert (details["chosen_by"], {details["feature"], *details["given"]}) == (
        "vimp_pairs",
        {"x", "z"},
    )


def test_an_additive_model_has_parallel_curves_and_no_section(planted):
    frame = planted.data
    model = ex.wrap(lambda rows: rows["x"] ** 2 + rows["z"], frame.drop(columns="y"), frame["y"])
    result = ex.explain(model, "coplot", partial=True)
    assert "same effect" in result.summary()
    assert result.details["chosen_by"] == "importance"
    assert Study(model, default_registry()).planned("coplot") is None


def test_ties_empty_groups_and_rows_outside_the_breaks_are_stated(planted):
    tied = planted.data["tied"]
    result = ex.explain(planted, "coplot", feature="x", given="tied")
    assert sizes(result) == {"≤ 0": (tied == 0).sum(), "> 0": (tied > 0).sum()}
    assert "Ties in tied leave 2 groups in place of 4." in result.notes
    result = ex.explain(planted, "coplot", feature="x", given="tied", groups=[60, 0, 10, 50])
    assert sizes(result) == {"(0, 10]": tied.between(1, 10).sum(), "(10, 50]": (tied > 10).sum()}
    notes = " ".join(result.notes)
    assert f"{(tied == 0).sum()} rows with tied outside the breaks" in notes
    assert "1 empty group: tied is in (50, 60]" in notes


def test_quantile_groups_are_even_and_the_same_for_compared_models(planted):
    smaller = ex.fit("forest", planted.data[:300], "y", n_trees=5)
    options = {"feature": "x", "given": "z", "partial": True}
    result = ex.compare({"all": planted, "part": smaller}, "coplot", **options)
    groups = result.tables["groups"].groupby("model")
    assert list(groups.get_group("all")["n_rows"]) == [200] * 4
    assert list(groups.get_group("all")["group"]) == list(groups.get_group("part")["group"])
    assert result.table["value"].nunique() == 25


def test_a_model_with_uncertainty_gets_the_bands_of_partial_dependence(planted):
    frame, grid = planted.data, {"x": [-0.5, 0.5]}
    model = ex.fit("gam", frame, formula="y ~ s(x) + z")
    options = {"feature": "x", "given": "z", "groups": [0, 1], "partial": True, "grid": grid}
    result = ex.explain(model, "coplot", **options)
    alone = ex.explain(model, "partial_dependence", grid=grid, data=frame[frame["z"] > 0])
    assert_allclose(result.table[["lower", "upper"]], alone.table[["lower", "upper"]])
    assert result.details["interval"] == alone.details["interval"]


def test_many_levels_dates_and_ten_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.integers(0, 150, 600).astype(str),
            "day": pd.date_range("2020-01-01", periods=600),
            "y": rng.normal(size=600),
        }
    )
    for rows in (frame, frame[:10]):
        model = ex.fit("forest", rows, "y", features=["town", "day"], n_trees=20)
        for pair in ({"feature": "day", "given": "town"}, {"feature": "town", "given": "day"}):
            result = ex.explain(model, "coplot", partial=len(rows) > 10, **pair)
            assert len(sizes(result)) <= 100
            assert len(result.chart().to_json(indent=None)) < 100_000
    result = ex.explain(
        model, "coplot", feature="town", given="day", groups=["2020-01-02", "2020-01-05"]
    )
    assert sizes(result) == {"(2020-01-02, 2020-01-05]": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": "x"}, "other than the one along the axis"),
        ({"given": ["z", "other", "tied"]}, "one or two"),
        ({"given": "zz"}, "Did you mean 'z'"),
        ({"groups": 0}, "count from 1"),
        ({"groups": [1]}, "two or more different"),
        ({"groups": [0, 0, 1]}, "two or more different"),
        ({"groups": ["a", "b"]}, "must hold numbers"),
        ({"groups": [5, 6]}, "No row falls"),
        ({"groups": {"other": 2}}, "Unknown given feature 'other'"),
        ({"given": ["z", "other"], "groups": [0, 1]}, "whose breaks"),
        ({"given": ["z", "other"], "groups": 30}, "limit is 400"),
    ],
)
def test_mistakes_are_named(planted, options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.explain(planted, "coplot", **{"feature": "x", "given": "z", **options})


def test_one_feature_is_too_few():
    model = ex.fit("forest", mixed_table(), "y", features=["x"], n_trees=2)
    with pytest.raises(ex.NotApplicable, match="too few"):
        ex.explain(model, "coplot")


def test_an_automatic_coplot_passes_over_a_category_of_tiny_groups():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(120, 2)), columns=["x", "z"])
    rows["maker"] = (np.arange(120) % 30).astype(str)

    def predict(frame):
        return frame["x"] * (5 * (frame["maker"].astype(int) % 2 - 0.5) + 0.5 * frame["z"])

    model = ex.wrap(predict, rows, predict(rows))
    found = ex.explain(model, "coplot", partial=True)
    assert {found.details["feature"], *found.details["given"]} == {"x", "z"}
    assert any(note.startswith("Passed over") for note in found.notes)
    assert ex.explain(model, "coplot", given="maker").details["feature"] == "x"
