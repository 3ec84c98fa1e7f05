import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from tests.support import mixed_table, table

# Count, mean, sd, min, quartiles, max and percent missing, as tidyext::num_by prints them.
PISA = {
    "Overall": [57, 473.1, 54.6, 322, 428, 489, 513, 563, 12],
    "Issues": [57, 469.9, 53.9, 321, 427, 489, 514, 555, 12],
    "Explain": [57, 475.0, 54.0, 334, 432, 490, 517, 566, 12],
    "Evidence": [57, 469.8, 61.7, 288, 423, 489, 515, 567, 12],
    "Interest": [57, 528.2, 49.8, 448, 501, 522, 565, 644, 12],
    "Support": [57, 512.2, 26.1, 447, 494, 512, 529, 569, 12],
    "Income": [61, 0.7, 0.1, 0.4, 0.7, 0.8, 0.8, 0.9, 6],
    "Health": [61, 0.9, 0.1, 0.7, 0.8, 0.9, 0.9, 1.0, 6],
    "Edu": [59, 0.8, 0.1, 0.5, 0.7, 0.8, 0.9, 1.0, 9],
    "HDI": [59, 0.8, 0.1, 0.6, 0.7, 0.8, 0.9, 0.9, 9],
}


def overview(frame, target="y", fit=None, **options):
    return ex.explain(
        ex.fit("forest", frame, target, n_trees=1, **fit or {}), "overview", **options
    )


def test_the_summary_is_the_published_pisa_table():
    pisa = table("pisa")
    summary = overview(pisa, "Overall", max_rows=30).table.set_index("feature")
    assert list(summary.index) == list(PISA)
    printed = summary.round(1).assign(share_missing=(100 * summary["share_missing"]).round())
    assert_allclose(printed, list(PISA.values()))
    assert_allclose(summary.iloc[:, :8], pisa.describe().T)


def test_columns_outside_the_model_appear_only_by_name():
    frame, fit = mixed_table(), {"exclude": ["count"]}
    assert "count" not in list(overview(frame, fit=fit).table["feature"])
    named = overview(frame, fit=fit, features=["noise", "count"])
    assert list(named.table["feature"]) == ["y", "noise", "count"]
    with pytest.raises(ex.ExplainerError, match="Did you mean 'noise'"):
        overview(frame, features="noize")


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_levels_and_gaps_show_the_targets_mean(task):
    frame = mixed_table(task)
    result = overview(frame)
    outcome = frame[["y"]] if task == "regression" else pd.get_dummies(frame["y"])
    outcome = outcome[["yes"]] if task == "binary" else outcome
    trend = result.tables["trend"].set_index(["feature", "level"])["estimate"].sort_index()
    assert_allclose(trend["colour", "red"], outcome[frame["colour"] == "red"].mean())
    assert_allclose(trend["noise", "(missing)"], outcome[frame["noise"].isna()].mean())
    assert result.details["order"][0] == "x"
    assert len(result.drawings()) == 6
    assert not {"rows", "pairs"} & set(result.public().tables)


def test_dates_and_levels_of_rows_left_out_are_described():
    frame = mixed_table(n_rows=40).assign(day=pd.date_range("2020-01-01", periods=40))
    frame.loc[0, ["y", "colour"]] = None, "mauve"
    result = overview(frame)
    notes = result.table.set_index("feature")["note"]
    assert notes["day"] == "2020-01-01 to 2020-02-09"
    assert notes["colour"].startswith("4 levels")
    assert result.drawings()


@pytest.mark.parametrize("columns", [["colour"], ["x", "count"]])
def test_rows_without_the_target_are_still_described(columns):
    frame = mixed_table()
    model = ex.fit("forest", frame, "y", features=columns, n_trees=1)
    for data in (frame[columns], frame.assign(y=np.nan), frame[:1]):
        result = ex.explain(model, "overview", data=data)
        assert list(result.table["feature"])[-len(columns) :] == columns
        assert result.drawings()


def test_a_wide_table_draws_the_strongest_features_and_stays_small():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 230))).add_prefix("x")
    result = overview(frame.assign(y=frame["x229"]), fit={"max_depth": 1}, top=6, pairs=5)
    assert len(result.table) == 231
    assert result.details["order"][0] == "x229"
    assert len(result.chart().to_json(indent=None)) < 120_000
