"""XGBoost models that know their categories only by code, as all did before version 3.1."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from tests.support import table

LOANS = table("credit").dropna()[["Status", "Job", "Records", "Time", "Income"]]
TYPED = LOANS.drop(columns="Status").astype(dict.fromkeys(["Job", "Records", "Time"], "category"))
CODES = TYPED.apply(lambda values: values.cat.codes if values.dtype == "category" else values)


@pytest.fixture(scope="module")
def fitted():
    import xgboost

    kinds = ["c", "c", "c", "q"]
    matrix = xgboost.DMatrix(CODES, LOANS["Status"] == "good", feature_types=kinds)
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": 4}, matrix, 12)
    return booster, booster.predict(matrix)


@pytest.mark.parametrize("rows", [LOANS, TYPED, CODES], ids=["plain", "categories", "codes"])
def test_levels_come_from_the_rows(fitted, rows):
    model = ex.wrap(fitted[0], rows)
    assert_allclose(model.predict(rows), fitted[1], rtol=1e-5)
    assert not any(note.code == "caution" for note in model.notes)
    assert any("kept no names" in note for note in model.notes) == (rows is not CODES)


def test_rows_that_lack_a_level_are_refused(fitted):
    with pytest.raises(ex.ExplainerError, match="at least 4 levels of 'Job'"):
        ex.wrap(fitted[0], LOANS[LOANS["Job"] != "freelance"])


def test_levels_in_another_order_get_a_caution(fitted):
    rows = TYPED.assign(Records=TYPED["Records"].cat.reorder_categories(["yes", "no"]))
    (caution,) = [note for note in ex.wrap(fitted[0], rows).notes if note.code == "caution"]
    assert "divide Records otherwise" in caution


def test_levels_of_equal_size_are_checked_against_the_target():
    import xgboost

    codes = np.arange(300) % 3
    y = np.array([0.0, 9.0, 4.0])[codes]
    booster = xgboost.train({}, xgboost.DMatrix(codes[:, None], y, feature_types=["c"]), 5)
    for names, is_doubted in (("abc", False), ("cab", True)):
        model = ex.wrap(booster, pd.DataFrame({"size": np.array([*names])[codes]}), y)
        assert any("another order" in note for note in model.notes) == is_doubted
