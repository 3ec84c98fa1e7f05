import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.feature import Feature
from tests.support import mixed_table


def forest(frame, target="y", **options):
    return ex.fit("forest", frame, target, n_trees=10, **options)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (pd.Series([1.5, np.nan, -2]), "number"),
        (pd.Series([1, 2, 3], dtype="int8"), "integer"),
        (pd.Series([1, None, 3], dtype="Int64"), "integer"),
        (pd.Series([1.5, None, 3], dtype="double[pyarrow]"), "number"),
        (pd.Series([True, False, True]), "category"),
        (pd.Series([True, None, False], dtype="boolean"), "category"),
        (pd.Series(["b", None, "a"]), "category"),
        (pd.Series(["b", None, "a"], dtype="string[pyarrow]"), "category"),
        (pd.Series(pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], True)), "category"),
        (pd.Series(pd.Categorical([3, 1, 3])), "category"),
        (pd.to_datetime(pd.Series(["2020-01-31 10:30", None, "1999-05-01 00:00"])), "date"),
        (pd.Series(pd.date_range("2020-03-28", periods=3, tz="Europe/Paris")), "date"),
        (pd.Series(pd.PeriodIndex(["2020-01", None, "1969-05"], freq="M")), "date"),
        (pd.Series(pd.to_timedelta([1, 36, None], unit="h")), "number"),
    ],
)
def test_a_column_survives_encoding(values, kind):
    feature = Feature.of(values)
    assert feature.kind == kind
    pd.testing.assert_series_equal(feature.decode(feature.encode(values)), values)


def test_python_objects_are_read_as_what_they_are():
    assert Feature.of(pd.Series([decimal.Decimal("1.5"), None])).kind == "number"
    days = pd.Series([datetime.date(1970, 1, 3), None])
    assert Feature.of(days).encode(days)[0] == 2


def test_what_is_left_out_is_said():
    frame = mixed_table().assign(same=1, blank=np.nan, id=[f"r{at}" for at in range(300)])
    frame.loc[:4, "y"] = np.nan
    model = forest(frame)
    assert list(model.features) == ["x", "count", "colour", "flag", "noise"]
    assert ex.explain(model, "partial_dependence").notes == (
        "Left out 5 rows with no y.",
        "Left out the empty column blank.",
        "Left out the constant column same.",
        "Left out the identifier column id.",
    )


@pytest.mark.parametrize("name", ["region", "zipcode", "store_no", "provnum", "HomeType"])
def test_whole_numbers_under_a_code_s_name_are_levels_unless_asked_for(name):
    frame = mixed_table()
    frame[name] = frame["rooms"] = 1 + np.arange(len(frame)) % 7
    frame["hospital"] = np.random.default_rng(0).poisson(0.6, len(frame))
    model = forest(frame)
    kinds = {own.name: own.kind for own in model.schema.features}
    assert (kinds[name], kinds["rooms"], kinds["hospital"]) == ("category", "integer", "integer")
    assert any(f"{name} are read as codes" in note for note in model.notes)
    assert np.isfinite(model.predict(frame)).all()
    for asked in ({"features": [name, "x"]}, {"formula": "y ~ ."}):
        schema = forest(frame, **asked).schema
        assert schema.features[schema.index(name)].kind == "integer"


def test_the_task_is_inferred_and_can_be_overridden():
    frame = mixed_table()
    assert forest(frame).task == forest(frame, "count").task == "regression"
    assert forest(frame, "flag").task == "binary"
    assert forest(frame, "flag", task="regression").task == "regression"
    assert forest(frame, "count", task="classification").predict(frame).shape == (300, 8)


def test_the_positive_class_is_the_last_unless_named():
    frame = mixed_table("binary")
    default, flipped = (forest(frame, positive=p, min_samples_leaf=1) for p in (None, "no"))
    assert np.corrcoef(default.predict(frame), frame["y"] == "yes")[0, 1] > 0.8
    assert np.corrcoef(flipped.predict(frame), frame["y"] == "no")[0, 1] > 0.8
    assert "y = no" in ex.explain(flipped, "partial_dependence").details["axis"]
    assert (default.predict_table(frame)["predicted"] == frame["y"]).mean() > 0.95


def test_polars_arrays_and_odd_labels_give_the_same_model():
    frame = mixed_table()
    expected = forest(frame).predict(frame)
    for same in (pl.from_pandas(frame), frame.convert_dtypes(dtype_backend="pyarrow")):
        assert_allclose(forest(same).predict(same), expected)
    relabelled = frame.set_axis([0, 1.5, ("a", "b"), "", "x y", 7], axis=1).set_axis([0] * 300)
    assert_allclose(forest(relabelled, 7).predict(relabelled), expected)
    X = frame[["x", "count"]]
    assert_allclose(
        forest(X.to_numpy(), frame["y"].to_numpy()).predict(X.to_numpy()),
        forest(X, frame["y"]).predict(X),
    )


def test_dates_are_features_with_dates_in_the_table():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=100), "y": np.arange(100.0)})
    result = ex.explain(forest(frame), "partial_dependence", grid={"day": ["2020-01-11"]})
    assert result.table["date"][0] == pd.Timestamp("2020-01-11")
    assert result.table["estimate"][0] == pytest.approx(10, abs=2)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f[:0], {}, "empty"),
        (lambda f: f.assign(y="a"), {}, "only one class"),
        (lambda f: f.rename(columns={"y": "yield"}), {"target": "yeild"}, "Did you mean 'yield'"),
        (lambda f: f.assign(x=np.where(f.index == 6, np.inf, f.x)), {}, "'x'.*infinite.*row 7"),
        (lambda f: f.rename(columns={"x": "noise"}), {}, "More than one column"),
        (lambda f: f, {"weights": "x"}, "at least zero"),
        (lambda f: f, {"exposure": np.ones(300)}, "does not take an offset"),
        (lambda f: f, {"n_tree": 5}, "Did you mean 'n_trees'"),
        (lambda f: f, {"max_depth": 0}, "at least 1"),
        (lambda f: f, {"max_depth": "deep"}, "whole number"),
        (lambda f: f, {"features": ["y"]}, "cannot be a feature"),
        (lambda f: np.empty((1, 30_000)), {}, "past the limits"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        forest(change(mixed_table()), **options)


def test_an_unseen_level_is_refused_by_name():
    with pytest.raises(ex.ExplainerError, match="'colour' holds 'pink'"):
        forest(mixed_table()).predict(mixed_table().assign(colour="pink"))


def test_columns_with_several_levels_of_labels_are_named_by_their_tuples():
    flat = mixed_table()
    nested = flat.set_axis(pd.MultiIndex.from_product([["top"], flat.columns]), axis=1)
    expected = forest(flat).predict(flat)
    assert_allclose(forest(nested, ("top", "y")).predict(nested), expected)
    assert_allclose(
        forest(nested.drop(columns=[("top", "y")]), flat["y"]).predict(nested), expected
    )


def test_values_whose_index_is_in_another_order_are_not_paired_by_guesswork():
    frame = mixed_table()
    X, y = frame.drop(columns="y"), frame["y"]
    with pytest.raises(ex.ExplainerError, match="another order"):
        forest(X, y[::-1])
    with pytest.raises(ex.ExplainerError, match="another order"):
        ex.wrap(lambda rows: rows["count"], X, y, holdout=(X, y[::-1]))
    assert_allclose(forest(X, y.set_axis(y.index + 7)).rows.y, y)


def test_an_unseen_class_stops_only_what_needs_the_target():
    frame = mixed_table("binary")
    model, other = forest(frame), frame.assign(y="unknown")
    curves = [ex.explain(model, "partial_dependence", data=rows).table for rows in (frame, other)]
    pd.testing.assert_frame_equal(*curves)
    with pytest.raises(ex.ExplainerError, match="'unknown', which the model has not seen"):
        ex.explain(model, "performance", data=other)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_target_given_as_values_is_not_predicted_from_its_own_column(task):
    frame = mixed_table(task)
    assert forest(frame, frame["y"].to_numpy()).schema == forest(frame).schema
