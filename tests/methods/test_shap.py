import re
from functools import partial
from itertools import combinations
from math import comb

import attrs
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import ADDITIVE, TREES
from explainer_core.plugin.registry import default_registry
from explainer_core.trees.ensemble import Tree, TreeEnsemble
from explainer_methods.shap import tree_background
from explainer_methods.shap import trees as tree_path
from explainer_methods.shap.trees import TreeShares
from tests.support import mixed_table, opaque, table
from tests.versions import has


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param), "y", n_trees=8)


def values(result):
    rows = result.table
    return rows["estimate"].to_numpy().reshape(rows["row"].nunique(), rows["feature"].nunique(), -1)


def assert_adds_up(result, predictions, tolerance=1e-9):
    rows = result.table
    by_row = rows.groupby([name for name in ("row", "class") if name in rows], sort=False)
    total = by_row["estimate"].sum() + by_row["baseline"].first()
    total += by_row["offset"].first() if "offset" in rows else 0
    assert_allclose(total, np.ravel(predictions), atol=tolerance, rtol=0)


def shapley(worth, n_players):
    """The definition, subset by subset."""
    players = range(n_players)
    return np.array(
        [
            sum(
                (worth({*others, player}) - worth(set(others))) / comb(n_players - 1, size)
                for size in players
                for others in combinations(set(players) - {player}, size)
            )
            / n_players
            for player in players
        ]
    )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_forests_equal_the_shap_package(task):
    # With an order, as that package knows no split by a set of levels.
    frame = mixed_table(task).astype({"colour": pd.CategoricalDtype(ordered=True)})
    # Its earlier versions ignore which way scikit-learn sends a gap.
    frame = frame if has("shap", "0.50") else frame.dropna()
    forest = ex.fit("forest", frame, "y", n_trees=8)
    trees = forest.require(TREES)
    theirs = shap.TreeExplainer(forest.estimator).shap_values(forest.estimator.columns_of(frame))
    theirs = theirs.reshape(*theirs.shape[:2], -1)[..., -forest.schema.n_outputs :]
    folded = np.stack([theirs[:, trees.source == at].sum(axis=1) for at in range(5)], axis=1)
    result = ex.explain(forest, "shap")
    assert_allclose(values(result), folded, atol=1e-10)
    assert_adds_up(result, forest.predict(forest.data))
    importance = result.tables["importance"]
    assert_allclose(importance.query("feature == 'x'")["estimate"], abs(folded[:, 0]).mean(axis=0))
    assert importance["feature"][0] == "x"
    assert result.chart().to_dict()


def test_deep_trees_equal_the_shap_package_however_the_work_is_cut(monkeypatch):
    model = ex.fit("forest", table("boston"), "medv", n_trees=5, min_samples_split=2)
    theirs = shap.TreeExplainer(model.estimator).shap_values(
        model.require(TREES).inputs(model.rows.X)
    )
    assert_allclose(values(ex.explain(model, "shap"))[..., 0], theirs, atol=1e-10)
    monkeypatch.setattr(tree_path, "_STEPS_PER_TASK", 500_000)
    monkeypatch.setattr(tree_path, "_CELLS_PER_BATCH", 4_000)
    one, two = (ex.explain(model, "shap", threads=count) for count in (1, 2))
    assert one.table.equals(two.table)
    assert_allclose(values(one)[..., 0], theirs, atol=1e-10)


def random_tree(rng, depth):
    """Four columns, the last a category, with empty leaves and repeated values."""
    nodes, categories = [], {}

    def grow(level):
        nodes.append(None)
        at = len(nodes) - 1
        if level == depth or rng.random() < 0.15:
            nodes[at] = (0, 0, -1, -1, rng.integers(3), rng.integers(4), 0)
            return at
        column, left, right = rng.integers(4), grow(level + 1), grow(level + 1)
        if column == 3:
            categories[at] = (rng.choice(4, 2, replace=False), rng.random() < 0.5)
        cover = nodes[left][5] + nodes[right][5]
        nodes[at] = (column, rng.integers(3), left, right, 0, cover, rng.integers(2))
        return at

    grow(0)
    names = ("column", "threshold", "left", "right", "value", "cover", "missing_left")
    return Tree(**dict(zip(names, np.array(nodes).T, strict=True)), categories=categories)


def expectation(tree, row, known, at=0):
    left, right, column = tree.left[at], tree.right[at], tree.column[at]
    if left < 0:
        return tree.value[at]
    if column not in known:
        share = tree.cover[left] / tree.cover[at] if tree.cover[at] else 0.5
    elif np.isnan(row[column]):
        share = tree.missing_left[at]
    elif at in tree.categories:
        share = int((row[column] in tree.categories[at][0]) == tree.categories[at][1])
    else:
        share = int(row[column] <= tree.threshold[at])
    sides = [expectation(tree, row, known, side) for side in (left, right)]
    return share * sides[0] + (1 - share) * sides[1]


@pytest.mark.parametrize("seed", range(18))
def test_random_trees_equal_the_definition(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, depth=seed % 6)
    X = rng.choice([0, 1, 2, 3, np.nan], (5, 4))
    shares = TreeShares(TreeEnsemble.build([tree], source=range(4), averaged=False), np.arange(4))
    expected = [shapley(lambda known, row=row: expectation(tree, row, known), 4) for row in X]
    assert_allclose(shares(X)[..., 0], expected, atol=1e-12)
    assert_allclose(shares.baseline, expectation(tree, X[0], ()), atol=1e-12)


@pytest.mark.parametrize("depth", [40, 300])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_a_very_long_path_shares_its_leaf_equally(depth, share):
    # Each split has a zero leaf on its left, and only the last leaf holds anything.
    at = np.arange(2 * depth + 1)
    is_split = (at % 2 == 0) & (at < 2 * depth)
    tree = Tree(
        column=at // 2,
        threshold=np.zeros(len(at)),
        left=np.where(is_split, at + 1, -1),
        right=at + 2,
        value=at == 2 * depth,
        cover=share ** (at // 2) * (1 - at % 2 * share),
    )
    shares = TreeShares(
        TreeEnsemble.build([tree], source=range(depth), averaged=False), np.arange(depth)
    )
    assert_allclose(shares(np.ones((1, depth))), (1 - share**depth) / depth, atol=1e-13, rtol=0)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_boosters_equal_their_own_contributions(task):
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    X = mixed_table(task).astype({"colour": "category"})
    y = X.pop("y") if task == "regression" else pd.factorize(X.pop("y"), sort=True)[0]
    kind = "Regressor" if task == "regression" else "Classifier"
    xgb = getattr(xgboost, f"XGB{kind}")(n_estimators=8, enable_categorical=True).fit(X, y)
    lgb = getattr(lightgbm, f"LGBM{kind}")(n_estimators=8, verbose=-1).fit(X, y)
    matrix = xgboost.DMatrix(X, enable_categorical=True)
    for estimator, theirs, tolerance in (
        (xgb, xgb.get_booster().predict(matrix, pred_contribs=True), 1e-5),
        (lgb, lgb.predict(X, pred_contrib=True), 1e-10),
    ):
        result = ex.explain(ex.wrap(estimator, X, y), "shap")
        theirs = theirs.reshape(len(X), -1, 6).transpose(0, 2, 1)
        assert result.details["algorithm"] == "trees"
        assert_allclose(values(result), theirs[:, :-1], atol=tolerance)


def test_other_models_equal_the_definition(forest):
    result = ex.explain(opaque(forest), "shap", rows=[0, 13], background=300)
    X = forest.rows.X
    for found, row in zip(values(result), X[[0, 13]], strict=True):

        def worth(known, row=row):
            return forest.evaluate(np.where(np.isin(range(5), list(known)), row, X)).mean(axis=0)

        assert_allclose(found, shapley(worth, 5), atol=1e-8)
    assert "background is all 300" in " ".join(result.notes)


@pytest.mark.parametrize(("shift", "size"), [(0, 1e-12), (1e12, 1), (0, 1e12)])
def test_extreme_sizes_are_not_taken_for_ties_or_zeros(shift, size):
    X = pd.DataFrame(np.random.default_rng(0).integers(9, size=(20, 2)), columns=["a", "b"])
    model = ex.wrap(lambda f: f["a"] - shift + 2 * (f["b"] - shift), X * size + shift)
    found = values(ex.explain(model, "shap"))[..., 0]
    assert_allclose(found / size, (X - X.mean()) * [1, 2], atol=1e-9)


def against(model, row, background, groups=None, scale="link"):
    """The definition, with absent features or groups taken from the background."""
    groups = groups or [[at] for at in range(len(row))]

    def worth(known):
        columns = [at for player in known for at in groups[player]]
        mixed = np.where(np.isin(range(len(row)), columns), row, background)
        return model.evaluate(mixed, scale).mean(axis=0)

    return shapley(worth, len(groups))


@pytest.fixture(scope="module")
def tangled():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 11))).add_prefix("x")
    return ex.wrap(lambda f: np.tanh(f.to_numpy() @ np.linspace(1, 0, 11)), X)


def test_sampled_values_ignore_the_seed_and_their_company(tangled):
    first, other = (ex.explain(tangled, "shap", rows=[1, 2], seed=s, background=9) for s in (1, 2))
    assert first.details["algorithm"] == "permutations" and first.table.equals(other.table)
    assert_allclose(values(ex.explain(tangled, "shap", rows=[2], background=9)), values(first)[1:])
    assert_adds_up(first, tangled.predict(tangled.data.iloc[1:3]))


def test_sampled_values_are_as_near_as_their_errors_say(tangled):
    exact, sampled = (ex.explain(tangled, "shap", rows=8, coalitions=n) for n in (2046, 200))
    assert exact.details["algorithm"] == "subsets" and "se" not in exact.table
    used = sampled.table["feature"] != "x10"
    misses = ((sampled.table["estimate"] - exact.table["estimate"]) / sampled.table["se"])[used]
    assert 0.7 < misses.std() < 1.3 and misses.abs().max() < 4
    assert_allclose(sampled.table["estimate"][~used], 0, atol=1e-12)
    assert "had not settled" in " ".join(sampled.notes)


def test_a_tie_is_called_one():
    X = pd.DataFrame(np.vstack([np.ones(12), np.zeros((40, 12))])).add_prefix("x")
    model = ex.wrap(lambda f: f["x0"] * f["x1"] * f["x2"], X)
    assert "too close to rank" in ex.explain(model, "shap", rows=[0]).summary()


def test_the_background_stands_for_the_data():
    X = table("credit").select_dtypes("number").dropna()
    result = ex.explain(ex.wrap(lambda f: np.log1p(f).sum(axis=1), X), "shap", rows=[0])
    terms = np.log1p(X)
    misses = (values(result)[0, :, 0] - (terms.iloc[0] - terms.mean())) / terms.std()
    # A random hundred rows would miss by a tenth.
    assert np.sqrt(np.mean(misses**2)) < 0.04


def test_trees_against_a_background_equal_the_definition(forest):
    frame, X = forest.data, forest.rows.X
    result = ex.explain(forest, "shap", rows=[0, 13, 21], background=frame[50:90])
    assert result.details["algorithm"] == "trees_background"
    expected = [against(forest, row, X[50:90]) for row in X[[0, 13, 21]]]
    assert_allclose(values(result), expected, atol=1e-12)
    assert result.provenance["options"]["background"] == "the rows given"


def test_deep_trees_against_a_background_equal_the_shap_package(monkeypatch):
    X = table("boston").astype("float32")
    y = X.pop("medv")
    # Whole numbers, as that package rounds the thresholds when it has a background.
    X = X.rank().round()
    own = RandomForestRegressor(3, max_features=2, random_state=0).fit(X, y)
    theirs = shap.TreeExplainer(own, X[:60]).shap_values(X[100:300])
    monkeypatch.setattr(tree_background, "_ROWS_PER_TASK", 150)
    monkeypatch.setattr(tree_background, "_VISITS_PER_TASK", 1)
    asked = {"rows": X[100:300], "background": X[:60]}
    one, two = (ex.explain(ex.wrap(own, X, y), "shap", threads=n, **asked) for n in (1, 2))
    assert one.table.equals(two.table)
    assert_allclose(values(one)[..., 0], theirs, atol=1e-5)


def test_a_group_is_one_player(forest):
    asked = {"rows": [4, 5], "feature_groups": {"both": ["x", "flag"]}}
    X, groups = forest.rows.X, forest.schema.groups(asked["feature_groups"])
    expected = [against(forest, row, X[:30], list(groups.values())) for row in X[[4, 5]]]
    for model in (forest, opaque(forest)):
        result = ex.explain(model, "shap", background=forest.data[:30], **asked)
        assert list(result.table["feature"].unique()) == list(groups)
        assert_allclose(values(result), expected, atol=1e-10)
    assert_adds_up(ex.explain(forest, "shap", **asked), forest.predict(forest.data[4:6]))
    with pytest.raises(ex.ExplainerError, match="in the group 'both'"):
        ex.explain(forest, "shap", dependence=["x"], **asked)


@pytest.mark.parametrize("seed", range(12))
def test_groups_and_pairs_in_random_trees_equal_the_definition(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, depth=1 + seed % 6)
    row = rng.choice([0, 1, 2, 3, np.nan], 4)
    trees = TreeEnsemble.build([tree], source=range(4), averaged=False)
    joined = TreeShares(trees, np.array([0, 1, 0, 2]), np.array([True, False, False]))
    members = [{0, 2}, {1}, {3}]
    expected = shapley(lambda on: expectation(tree, row, set().union(*(members[p] for p in on))), 3)
    assert_allclose(joined(row[None])[0, :, 0], expected, atol=1e-12)

    square = TreeShares(trees, np.arange(4)).interactions(row[None])[0, ..., 0]
    assert_allclose(square.sum(axis=1), shapley(partial(expectation, tree, row), 4), atol=1e-12)
    for given in range(4):
        rest = [at for at in range(4) if at != given]

        def gain(known, given=given, rest=rest):
            known = {rest[at] for at in known}
            return expectation(tree, row, known | {given}) - expectation(tree, row, known)

        assert_allclose(square[given, rest], shapley(gain, 3) / 2, atol=1e-12)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_interactions_equal_xgboosts(task):
    xgboost = pytest.importorskip("xgboost")
    X = mixed_table(task).astype({"colour": "category"})
    y = X.pop("y") if task == "regression" else pd.factorize(X.pop("y"), sort=True)[0]
    kind = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    own = kind(n_estimators=8, enable_categorical=True).fit(X, y)
    matrix = xgboost.DMatrix(X, enable_categorical=True)
    theirs = own.get_booster().predict(matrix, pred_interactions=True).reshape(300, -1, 6, 6)
    result = ex.explain(ex.wrap(own, X, y), "shap_interactions")
    assert_allclose(
        result.table["estimate"], theirs[..., :5, :5].transpose(0, 2, 3, 1).ravel(), atol=1e-5
    )
    if task == "regression":
        strongest = result.tables["pairs"].iloc[0]
        assert strongest["estimate"] == pytest.approx(
            2 * abs(np.triu(theirs[:, 0, :5, :5], 1)).mean(axis=0).max(), rel=1e-4
        )


def test_interactions_equal_the_shap_package_also_for_some_features():
    X = table("boston")
    y = X.pop("medv")
    own = RandomForestRegressor(3, random_state=0).fit(X, y)
    theirs, model = shap.TreeExplainer(own).shap_interaction_values(X[:9]), ex.wrap(own, X, y)
    every = ex.explain(model, "shap_interactions", rows=range(9))
    assert_allclose(every.table["estimate"], theirs.ravel(), atol=1e-9)
    some = ex.explain(model, "shap_interactions", rows=[3], features=["lstat", "rm"])
    at = X.columns.get_indexer(["lstat", "rm"])
    assert_allclose(some.table["estimate"], theirs[3][np.ix_(at, at)].ravel(), atol=1e-9)
    assert "Row 3" in str(some.chart().to_dict()) and not some.public().drawings()


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_waterfall_ends_at_the_chance_and_bears_the_rows_name(task):
    frame = mixed_table(task).drop(columns=["noise", "colour"])
    frame.index = [f"case {at}" for at in range(300)]
    X, y = frame.drop(columns="y"), frame["y"]
    model = ex.wrap(LogisticRegression().fit(X, y), X, y)
    result = ex.explain(model, "shap", rows=[6])
    assert_adds_up(result, model.predict(X[6:7], "link"))
    drawn, chances = result.tables["waterfall"], model.predict(X[6:7])
    assert_adds_up(attrs.evolve(result, table=drawn), chances)
    spec = str(result.chart().to_dict())
    told = re.search(r"is ([\d.]+)%", result.summary())[1]
    assert "case 6" in spec and f"{told}%" in spec
    assert float(told) == round(100 * chances.max(), len(told.partition(".")[2]))
    if task == "binary":
        ratios = drawn["estimate"] / result.table["estimate"]
        assert_allclose(ratios, ratios.abs().mean())
    assert "%" not in ex.explain(model, "shap", rows=[6], scale="link").summary()


def test_additive_models_are_exact():
    X = mixed_table().drop(columns="y")

    def terms(f):
        return np.column_stack(
            [f["x"] ** 2, f["count"], f["colour"].isna(), 0 * f["flag"], f["noise"].fillna(4)]
        ).astype(float)

    model = ex.wrap(lambda f: terms(f).sum(axis=1), X)
    result = ex.explain(attrs.evolve(model, capabilities={ADDITIVE: frozenset(range(5))}), "shap")
    assert result.details["algorithm"] == "additive"
    assert_allclose(values(result)[..., 0], terms(X) - terms(X).mean(axis=0), atol=1e-12)
    assert Study.of(model, default_registry()).planned("shap") is None


@pytest.mark.parametrize("scale", ["link", "response"])
@pytest.mark.parametrize("backend", ["xgboost", "gam"])
def test_an_exposure_has_its_own_column(backend, scale):
    if backend == "xgboost":
        pytest.importorskip("xgboost")
    ships = table("ships").query("service > 0")
    options = {"objective": "count:poisson"} if backend == "xgboost" else {"family": "poisson"}
    model = ex.fit(backend, ships, "incidents", exposure="service", **options)
    result = ex.explain(model, "shap", rows=[0, 5], scale=scale)
    assert_adds_up(result, model.predict(ships.iloc[[0, 5]], scale), 1e-4)
    if scale == "link":
        assert_allclose(result.table["offset"].unique(), np.log(ships["service"].iloc[[0, 5]]))
    drawn = ex.explain(model, "shap", rows=[5]).tables["waterfall"]
    total = drawn["baseline"][0] + drawn["estimate"].sum()
    assert total == pytest.approx(model.predict(ships.iloc[[5]])[0]) and drawn["baseline"][0] > 1
    assert "offset" in str(ex.explain(model, "shap", rows=[5], scale=scale).chart().to_dict())


def test_rows_by_position_mask_frame_and_mapping(forest):
    frame, everything = forest.data, values(ex.explain(forest, "shap"))
    for rows in ([7, 2], np.array([7, 2]), frame.iloc[[7, 2]], frame.iloc[[7, 2]].to_dict("list")):
        assert_allclose(values(ex.explain(forest, "shap", rows=rows)), everything[[7, 2]])
    masked = ex.explain(forest, "shap", rows=frame["flag"])
    assert list(masked.table["row"].unique()) == list(np.flatnonzero(frame["flag"]))
    for row in ([7], frame.iloc[7], frame.iloc[7].to_dict()):
        single = ex.explain(forest, "shap", rows=row)
        assert_allclose(values(single), everything[[7]])
        assert all(panel.row_level for panel in single.panels())
        assert "baseline" in str(single.chart().to_dict())
    some = ex.explain(forest, "shap", rows=20)
    assert_allclose(values(some), everything[some.table["row"].unique()])
    assert "20 of the 300" in some.notes[0]


def test_row_is_the_position_in_the_table_given():
    frame = mixed_table().set_axis([0] * 300)
    frame.iloc[1, -1] = np.nan
    model = ex.fit("forest", frame, "y", n_trees=3)
    assert list(ex.explain(model, "shap").table["row"].unique()[:2]) == [0, 2]
    assert_adds_up(ex.explain(model, "shap", rows=[1]), model.predict(frame.iloc[[1]]))


@pytest.mark.parametrize("rows", [[300], [-1], [], 0, np.array([0.5]), {"x": 1}, "all"])
def test_bad_rows_are_refused(forest, rows):
    with pytest.raises(ex.ExplainerError, match="rows"):
        ex.explain(forest, "shap", rows=rows)


def test_values_that_do_not_add_up_are_withheld(forest):
    drifted = attrs.evolve(forest, predictor=lambda X: forest.predictor(X) + 0.01)
    with pytest.raises(ex.ExplainerError, match="withheld"):
        ex.explain(drifted, "shap")


def test_gaps_are_in_the_table_and_drawn(forest):
    result = ex.explain(forest, "shap", dependence=["noise", "colour"])
    gaps = result.table.query("feature == 'noise' and level == '(missing)'")
    assert list(gaps["row"].unique()) == list(np.flatnonzero(forest.data["noise"].isna()))
    for panel in result.panels()[1:]:
        assert panel.row_level and "'field': 'feature'" in str(panel.chart.to_dict())
        assert "diamond" in str(panel.chart.to_dict()) or "(missing)" in str(panel.chart.to_dict())


def test_converts_to_the_shap_package(forest):
    converted = ex.explain(forest, "shap").to_shap()
    assert isinstance(converted, shap.Explanation)
    total = converted.base_values + converted.values.sum(axis=1)
    assert_allclose(total, forest.predict(forest.data), atol=1e-10)
    assert_allclose(converted.data[:, 4], forest.data["noise"])
    assert converted.display_data[0, 2] == forest.data["colour"][0]
    assert converted.feature_names == list(forest.features)


def test_importance_on_a_dask_table_covers_every_row(forest):
    parts = pytest.importorskip("dask.dataframe").from_pandas(forest.data, npartitions=3)
    spread = ex.explain(forest, "shap", data=parts, max_rows=40)
    local = ex.explain(forest, "shap")
    pd.testing.assert_frame_equal(spread.tables["importance"], local.tables["importance"])
    assert len(values(spread)) == 40
