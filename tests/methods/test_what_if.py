import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from tests.support import mixed_table, opaque


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param), "y", n_trees=8)


def test_each_point_is_the_changed_rows_prediction(forest):
    result = ex.explain(forest, "what_if", rows=[3, 8])
    for name, lines in result.table.groupby("feature"):
        points = lines.iloc[:: forest.schema.n_outputs]
        held = points["level"] if forest.features[name].is_category else points["value"]
        changed = forest.data.iloc[points["row"]].assign(**{name: held.to_numpy()})
        assert_allclose(lines["estimate"], forest.predict(changed).ravel(), atol=1e-12)
    plain = ex.explain(opaque(forest), "what_if", rows=[3, 8])
    pd.testing.assert_frame_equal(plain.table, result.table)
    assert all(panel.row_level for panel in result.panels()) and not result.public().drawings()


def test_a_new_row_gets_the_models_range_and_its_own_point(forest):
    row = forest.data.iloc[0].to_dict() | {"x": 9.0, "noise": None}
    result = ex.explain(forest, "what_if", rows=row)
    curve = result.table.query("feature == 'x'")["value"]
    assert curve.is_monotonic_increasing and curve.min() == forest.data["x"].min()
    current = result.tables["current"]
    assert len(current.merge(result.table, on=["feature", "value", "level", "estimate"])) >= 5
    assert_allclose(current.query("feature == 'x'")["estimate"], forest.predict(row).ravel())
    assert "outside what the model was made with in x" in result.notes[0]
    assert "New row has 9" in str(result.chart().to_dict())


def test_listed_points_are_kept_as_they_are_and_the_sentence_is_true():
    X = pd.DataFrame({"a": np.arange(11), "b": np.arange(11) % 3})
    model = ex.wrap(lambda f: f["a"] * f["b"], X)
    result = ex.explain(model, "what_if", rows=[2], features=["a"], grid={"a": [7, 1]})
    assert result.table[["value", "estimate"]].to_numpy().tolist() == [[7, 14], [1, 2]]
    summary = ex.explain(model, "what_if", rows=[2]).summary()
    assert "a, now 2, moves" in summary and "from 0 at 0 to 20 at 10" in summary
    assert "No one of" in ex.explain(model, "what_if", rows=[0]).summary()
