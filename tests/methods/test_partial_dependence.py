import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_methods.partial_dependence import PartialDependence
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque


def by_hand(model, frame, **values):
    return model.predict(frame.assign(**values)).mean(axis=0)


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param), "y", n_trees=20)


@pytest.mark.parametrize("name", ["boston", "iris", "stumps"])
@pytest.mark.parametrize(("out_of_bag", "key"), [(False, "all_trees_mean"), (True, "oob_mean")])
def test_equals_r(name, out_of_bag, key):
    model, expected = reference_forest(name)
    for curve in expected["partial"]:
        grid = {curve["feature"]: curve["grid"]}
        result = ex.explain(model, "partial_dependence", grid=grid, out_of_bag=out_of_bag)
        assert_allclose(result.table["estimate"], np.ravel(curve[key]), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"grid": 150},
        {"ice": 7, "centered": True},
        {"typical": True},
        {"surface": True, "features": ["noise", "colour"]},
        {"surface": True, "features": ["x", "count"]},
    ],
)
def test_tree_path_equals_plain_path_and_draws(forest, options):
    fast = ex.explain(forest, "partial_dependence", **options)
    plain = ex.explain(opaque(forest), "partial_dependence", **options)
    pd.testing.assert_frame_equal(fast.table, plain.table, atol=1e-10, rtol=0)
    for name, table in fast.tables.items():
        pd.testing.assert_frame_equal(table, plain.tables[name], atol=1e-10, rtol=0)
    assert fast.chart().to_dict()["$schema"]


def test_is_the_mean_prediction_with_the_column_overwritten(forest):
    table = ex.explain(forest, PartialDependence(features=["colour", "noise"])).table
    frame = forest.data
    blue = table[table["level"] == "blue"]["estimate"]
    assert_allclose(blue, by_hand(forest, frame, colour="blue"))
    gap = table[(table["feature"] == "noise") & (table["level"] == "(missing)")]["estimate"]
    assert_allclose(gap, by_hand(forest, frame, noise=np.nan))


def test_deep_trees_on_many_rows_equal_the_plain_path():
    frame = mixed_table(n_rows=20_000)
    model = ex.fit("forest", frame, "y", n_trees=2, min_samples_leaf=1, min_samples_split=2)
    fast, plain = (ex.explain(m, "partial_dependence", grid=5) for m in (model, opaque(model)))
    assert_allclose(fast.table["estimate"], plain.table["estimate"], atol=1e-9, rtol=0)


def test_grids_are_whole_for_integers_and_exact_when_given(forest):
    default = ex.explain(forest, "partial_dependence", features="count", grid=4).table
    assert (default["value"] % 1 == 0).all()
    given = ex.explain(forest, "partial_dependence", grid={"count": [2.5, 0.25]}).table
    assert list(given["value"].unique()) == [2.5, 0.25]


def test_single_curves_average_to_the_curve(forest):
    result = ex.explain(forest, "partial_dependence", features="x", ice=1000)
    keys = [column for column in ("value", "class") if column in result.table]
    means = result.tables["ice"].groupby(keys, sort=False)["estimate"].mean()
    assert_allclose(means, result.table["estimate"], atol=1e-12)


def test_sampling_is_stated_and_threads_change_nothing(forest):
    one, two = (ex.explain(forest, "partial_dependence", max_rows=99, threads=n) for n in (1, 2))
    assert one.table.equals(two.table)
    assert "99 of the 300" in one.notes[0]
    assert one.provenance["rows_used"] == 99


@pytest.mark.parametrize(
    ("x", "predict", "words"),
    [
        (np.r_[np.zeros(970), np.linspace(20, 100, 30)], lambda rows: rows["x"] / 10, "from 0 to"),
        (np.linspace(-3, 1.5, 200), lambda rows: rows["x"] ** 2, "and then rises"),
    ],
)
def test_a_sentence_skips_neither_the_crowd_nor_a_turn(x, predict, words):
    model = ex.wrap(predict, pd.DataFrame({"x": x}))
    assert words in ex.explain(model, "partial_dependence").summary()


def test_a_long_tail_does_not_lift_the_last_point_of_a_group_s_curve():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 2, 400)
    frame = pd.DataFrame({"size": size, "twin": size * rng.uniform(0.9, 1.1, 400)})
    frame["y"] = size + rng.normal(size=400)
    curve = ex.explain(ex.fit("glm", frame, "y"), "effects").table.query("method == 'group'")
    assert curve["estimate"].iloc[-1] == pytest.approx(curve["value"].iloc[-1], rel=0.3)
