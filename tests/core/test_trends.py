import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from explainer_core.data.preparation import Roles, prepare
from explainer_core.data.trends import box_table, smooth, trend_table
from tests.support import REFERENCE, table


def summed_up(function, x, y):
    rows, _ = prepare(pd.DataFrame({"x": x, "y": y}), Roles(target="y", task="regression"))
    return function(rows.schema, rows.schema.features[0], rows.X[:, 0], rows.y[:, None])


def test_smooth_equals_r_loess():
    boston, expected = table("boston"), pd.read_csv(REFERENCE / "loess_boston.csv")
    x, y = boston["lstat"].to_numpy(), boston[["medv"]].to_numpy()
    assert_allclose(smooth(x, y, expected["lstat"].to_numpy())[:, 0], expected["medv"], atol=1e-6)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e12, 1), (0, 1e-12)])
@pytest.mark.parametrize("n_rows", [10, 30_000])
def test_a_straight_line_stays_straight_at_any_size(shift, scale, n_rows):
    x = np.random.default_rng(0).integers(0, 5000, n_rows) * scale + shift
    trend = summed_up(trend_table, x, (x - shift) / scale * 2)
    assert_allclose(trend["estimate"], (trend["value"] - shift) / scale * 2, atol=1e-4)
    assert trend["share"].sum() == pytest.approx(1)


def test_trend_keeps_to_observed_values_and_gives_gaps_their_mean():
    x = np.concatenate([np.zeros(800), np.arange(1, 9).repeat(20), [24] * 50, [1e6, np.nan]])
    trend = summed_up(trend_table, x, np.append(np.sqrt(x[:-1]), -3))
    assert set(trend["value"].dropna()) <= {*range(9), 24}
    assert trend["estimate"][0] == pytest.approx(0, abs=0.01)
    assert trend.iloc[-1][["level", "estimate"]].tolist() == ["(missing)", -3]


def test_boxes_have_tukeys_whiskers():
    boxes = summed_up(box_table, ["a"] * 9 + [None], [1, 2, 3, 4, 5, 6, 7, 8, 40, 0])
    assert boxes.drop(columns="feature").to_numpy().tolist() == [
        ["a", 9, 1, 3, 5, 7, 8],
        ["(missing)", 1, 0, 0, 0, 0, 0],
    ]
