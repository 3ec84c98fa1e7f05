import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

import explainer_core as ex
from tests.reference_forest import reference_forest
from tests.support import mixed_table


@pytest.mark.parametrize("name", ["boston", "iris", "stumps"])
def test_out_of_bag_predictions_equal_r(name):
    model, expected = reference_forest(name)
    result = ex.explain(model, "predictions")
    assert_allclose(result.table["estimate"], np.ravel(expected["oob_prediction"]), atol=1e-9)
    assert "out-of-bag" in result.summary()
    assert [drawing.row_level for drawing in result.drawings()] == [name != "iris", False]


def test_weighted_confusion_equals_scikit_learn():
    frame = mixed_table("multiclass").assign(w=np.linspace(0.1, 3, 300))
    result = ex.explain(ex.fit("forest", frame, "y", weights="w", n_trees=30), "predictions")
    rows, confusion = result.table.drop_duplicates("row"), result.tables["confusion"]
    pair = rows["observed"], rows["predicted"]
    assert list(rows["observed"]) == list(frame["y"])
    assert_allclose(confusion["n_rows"], confusion_matrix(*pair).ravel())
    shares = confusion_matrix(*pair, sample_weight=frame["w"], normalize="true")
    assert_allclose(confusion["share"], shares.ravel())


def test_calibration_equals_scikit_learn_with_wilson_limits():
    model = ex.fit("forest", mixed_table("binary"), "y", positive="no", n_trees=30)
    result = ex.explain(model, "predictions", bins=5)
    rows, bins = result.table, result.tables["calibration"]
    expected = calibration_curve(
        rows["observed"] == "no", rows["estimate"], n_bins=5, strategy="quantile"
    )
    assert_allclose(bins[["observed", "estimate"]].T, expected)
    for row in bins.itertuples():
        test = stats.binomtest(round(row.observed * row.n_rows), row.n_rows)
        assert_allclose([row.lower, row.upper], test.proportion_ci(method="wilson"), atol=1e-12)
    assert result.details["axis"] == "chance of y = no"


def test_one_bin_of_a_number_has_the_t_interval():
    frame = mixed_table()
    result = ex.explain(ex.fit("forest", frame, "y", n_trees=30), "predictions", bins=1)
    expected = stats.ttest_1samp(frame["y"], 0).confidence_interval()
    assert_allclose(result.tables["calibration"].loc[0, ["lower", "upper"]].astype(float), expected)


def test_many_classes_and_a_single_row_still_draw():
    frame = pd.DataFrame({"x": np.arange(200), "y": [f"c{n // 5}" for n in range(200)]})
    model = ex.fit("forest", frame, "y", n_trees=5)
    for data in (None, frame[:1]):
        for method in ("predictions", "performance", "error_curve"):
            assert (
                0 < len(ex.explain(model, method, data=data).chart().to_json(indent=None)) < 80_000
            )
