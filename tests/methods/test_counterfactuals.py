from itertools import product

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from tests.support import mixed_table, table


def changed_rows(model, result, frame):
    """Each option as a user would type it in, with its lines."""
    for (row, _), lines in result.table.groupby(["row", "option"]):
        new = lines["level"].astype(object).fillna(lines["value"])
        yield frame.iloc[row].to_dict() | dict(zip(lines["feature"], new, strict=True)), lines


@pytest.fixture(scope="module")
def credit():
    return ex.fit("forest", table("credit")[:1500], "Status", n_trees=25)


def test_options_are_valid_needed_and_within_the_rules(credit):
    frame = credit.data
    declined = np.flatnonzero(credit.predict_table(frame)["predicted"] == "bad")[:4]
    rules = {"fixed": ["Age", "Marital"], "directions": {"Seniority": "up", "Amount": "down"}}
    result = ex.explain(credit, "counterfactuals", rows=declined, to="good", **rules)
    assert set(result.table["row"]) == set(declined) and "not what would" in result.summary()
    sets = {}
    for new, lines in changed_rows(credit, result, frame):
        own = frame.iloc[lines["row"].iloc[0]]
        undone = [new | {name: own[name]} for name in lines["feature"]]
        verdicts = credit.predict_table(pd.DataFrame([new, *undone]))
        assert verdicts["predicted"][0] == "good"
        assert verdicts["good"][0] == pytest.approx(lines["prediction"].iloc[0])
        assert len(lines) > 1 or verdicts["predicted"][1] == "bad"
        assert all(new[name] in set(frame[name].dropna()) for name in lines["feature"])
        assert (new["Age"], new["Marital"]) == (own["Age"], own["Marital"])
        assert new["Seniority"] >= own["Seniority"] and new["Amount"] <= own["Amount"]
        earlier = sets.setdefault(own.name, [])
        assert not any(other <= set(lines["feature"]) for other in earlier)
        earlier.append(set(lines["feature"]))


@pytest.mark.parametrize("seed", range(8))
def test_no_fewer_features_would_do(seed):
    rng = np.random.default_rng(seed)
    grid = np.array(list(product(range(4), repeat=5)))
    X, slopes, pairs = (
        pd.DataFrame(grid).add_prefix("x"),
        rng.normal(size=5),
        rng.normal(size=(5, 5)),
    )

    def score(f):
        return f.to_numpy() @ slopes + ((f.to_numpy() @ pairs) * f.to_numpy()).sum(axis=1) / 3

    scores = score(X)
    row, least = (
        int(np.argsort(scores)[rng.integers(300)]),
        np.quantile(scores, 0.6 + seed / 18) if seed < 7 else scores.max(),
    )
    result = ex.explain(ex.wrap(score, X), "counterfactuals", rows=[row], to=(least - 1e-9, None))
    fewest = (grid != grid[row]).sum(axis=1)[scores >= least - 1e-9].min()
    assert (result.table["option"] == 1).sum() == fewest


def test_the_change_is_the_smallest_and_a_narrow_range_is_hit():
    X = pd.DataFrame(np.random.default_rng(0).integers(1000, size=(4000, 2)), columns=["a", "b"])
    model, row = ex.wrap(lambda f: 2.0 * f["a"] + 0 * f["b"], X), {"a": 100, "b": 500}
    for to, expected in ((901, 451), ((None, 51), 25), ((1233, 1235), 617)):
        found = ex.explain(model, "counterfactuals", rows=row, to=to).table
        assert found[["feature", "value"]].to_numpy().tolist() == [["a", expected]]


def test_values_that_go_together_in_the_data_move_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.uniform(20, 200, 1000), "kind": rng.choice(["a", "b"], 1000)})
    X["rooms"] = X["area"] // 25
    X["garden"] = (X["kind"] == "a") & (rng.random(1000) < 0.5)
    row = {"area": 40.0, "kind": "b", "rooms": 1, "garden": False}
    model = ex.wrap(lambda f: f["area"] + 120 * f["garden"], X)
    result = ex.explain(model, "counterfactuals", rows=row, to=150)
    options = [new for new, _ in changed_rows(model, result, pd.DataFrame([row]))]
    assert len(options) == 2
    for new in options:
        assert abs(new["area"] // 25 - new["rooms"]) <= 1
        assert str(new["garden"]) == "False" or new["kind"] == "a"
    free = ex.explain(model, "counterfactuals", rows=row, to=150, plausible=False)
    assert list(free.table["option"]) == [1, 2]
    stuck = ex.explain(model, "counterfactuals", rows=row, to=150, fixed=["rooms", "kind"])
    assert stuck.table.empty


def test_a_goal_with_no_slope_towards_it_is_reached_by_way_of_a_real_row():
    X = pd.DataFrame(np.random.default_rng(0).integers(30, size=(600, 8))).add_prefix("x")
    model = ex.wrap(lambda f: 1.0 * (f.iloc[:, 3:] > 14).all(axis=1), X)
    asked = {"rows": dict.fromkeys(X, 3), "to": 1, "plausible": False}
    assert list(ex.explain(model, "counterfactuals", **asked).table["value"]) == [15] * 5
    assert ex.explain(model, "counterfactuals", max_changes=4, **asked).table.empty


def test_none_and_none_needed_are_said(credit, tmp_path):
    given = credit.predict_table(credit.data[:1])["predicted"][0]
    already = ex.explain(credit, "counterfactuals", to=given)
    none = ex.explain(credit, "counterfactuals", fixed=list(credit.features))
    assert "already" in already.summary() and "No change was found" in none.summary()
    for result in (already, none):
        assert result.table.empty and "prediction" in result.table and result.chart().to_dict()
        assert ex.load(result.save(tmp_path / "r.json")).summary() == result.summary()


def test_any_class_of_several_can_be_asked_for():
    model = ex.fit("forest", mixed_table("multiclass"), "y", n_trees=10)
    result = ex.explain(model, "counterfactuals", rows=[0, 1, 2], to="mid")
    rows = pd.DataFrame([new for new, _ in changed_rows(model, result, model.data)])
    assert len(rows) and set(model.predict_table(rows)["predicted"]) == {"mid"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"to": "god"}, "good"),
        ({"to": (20, 80)}, "from 0 to 1"),
        ({"to": (0.8, 0.2)}, "lower one first"),
        ({"to": [0.5]}, "lowest and a highest"),
        ({"fixed": ["Agee"]}, "Age"),
        ({"directions": {"Home": "up"}}, "no order"),
        ({"directions": {"Age": "left"}}, "directions"),
        ({"rows": 1001}, "at most 1,000"),
    ],
)
def test_bad_requests_are_refused(credit, options, reason):
    with pytest.raises(ex.ExplainerError, match=reason):
        ex.explain(credit, "counterfactuals", **options)
