"""Variable importance and its pairs: R's stored values, known answers and plain versions."""

import tracemalloc
from functools import cache

import attrs
import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import OUT_OF_BAG, TREES
from explainer_core.plugin.registry import default_registry
from explainer_core.trees.routing import goes_left
from explainer_methods.vimp.noise import shuffles
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque

TASKS = ["regression", "binary", "multiclass"]
STORED = [(name, at) for name in ("boston", "iris", "stumps") for at in range(3)]
DRAWS = 30


def singles(model, **options):
    table = ex.explain(model, "vimp", **options).table
    return table.set_index("feature")["estimate"][model.schema.names].to_numpy()


def by_pair(result, column):
    table = result.table
    pairs = map(frozenset, zip(table["feature"], table["feature_2"], strict=True))
    return dict(zip(pairs, table[column], strict=True))


def paired(model, pairs, **options):
    features = [name for pair in pairs for name in pair]
    found = by_pair(ex.explain(model, "vimp_pairs", features=features, **options), "paired")
    return [found[frozenset(pair)] for pair in pairs]


def overall(values):
    """R lists a classifier's overall value first, and then one for each class."""
    values = np.array(values)
    return values[:, 0] if values.ndim == 2 else values


def assert_same_mean(draws, stored):
    variance = overall(stored["sd"]) ** 2 / 30 + np.var(draws, axis=0, ddof=1) / len(draws)
    gap = abs(np.mean(draws, axis=0) - overall(stored["mean"]))
    np.testing.assert_array_less(gap, 5 * np.sqrt(variance) + 1e-6)


@cache
def fitted(backend, task, weighted=False):
    frame = mixed_table(task, 90)
    weights = np.random.default_rng(0).integers(1, 5, len(frame)) if weighted else None
    return ex.fit(backend, frame, "y", n_trees=6, weights=weights)


def function_model(function, frame, **roles):
    """A model that can only predict, from a function of the encoded matrix."""
    backend = ex.Backend(
        name="function",
        summary="A known function.",
        fit=lambda rows, options, seed: ex.FittedModel(rows=rows, predictor=function),
        accepts_weights=True,
    )
    registry = ex.Registry(installed=False)
    registry.register(backend)
    return ex.fit("function", frame, "y", registry=registry, **roles)


def normal_table(n_rows, names="abcd"):
    values = np.random.default_rng(1).normal(size=(n_rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


@pytest.mark.parametrize(("name", "at"), STORED)
def test_anti_equals_r(name, at):
    model, expected = reference_forest(name)
    stored = expected["vimp"][at]
    options = {"noise": "anti", "block_size": stored["block_size"]}
    assert singles(model, **options) == pytest.approx(overall(stored["anti"]), abs=1e-9)
    found = paired(model, expected["pairs"], **options)
    assert found == pytest.approx(overall(stored["anti_paired"]), abs=1e-9)


@pytest.mark.parametrize(("name", "at"), STORED)
def test_random_noises_agree_with_r(name, at):
    model, expected = reference_forest(name)
    stored = expected["vimp"][at]
    runs = [{"block_size": stored["block_size"], "repeats": 1, "seed": s} for s in range(DRAWS)]
    for noise in ("permute", "random"):
        assert_same_mean([singles(model, noise=noise, **run) for run in runs], stored[noise])
    draws = [paired(model, expected["pairs"], **run) for run in runs]
    assert_same_mean(draws, stored["permute_paired"])


def class_values_as_r(model, block_size, **options):
    """Features × classes on R's scale, which divides by all the rows of a class."""
    trees, mask, y = model.require(TREES), model.require(OUT_OF_BAG), model.rows.y
    blocks = []
    for start in range(0, len(trees) - block_size + 1, block_size):
        # With only this block's rows out of bag, no other block is scored.
        own = np.zeros_like(mask)
        own[start : start + block_size] = mask[start : start + block_size]
        alone = attrs.evolve(model, capabilities={TREES: trees, OUT_OF_BAG: own})
        table = ex.explain(alone, "vimp", block_size=block_size, **options).tables["classes"]
        values = table.pivot(index="feature", columns="class", values="estimate")
        scored = [own.any(axis=0)[y == k].mean() for k in range(len(model.classes))]
        blocks.append(values.loc[model.schema.names].to_numpy() * scored)
    return np.mean(blocks, axis=0)


@pytest.mark.parametrize("at", range(3))
def test_class_values_equal_r_once_converted(at):
    model, expected = reference_forest("iris")
    stored = expected["vimp"][at]
    found = class_values_as_r(model, stored["block_size"], noise="anti")
    np.testing.assert_allclose(found, np.array(stored["anti"])[:, 1:], rtol=0, atol=1e-9)


@pytest.mark.parametrize("noise", ["permute", "random"])
@pytest.mark.parametrize("at", range(3))
def test_random_class_values_agree_with_r(noise, at):
    model, expected = reference_forest("iris")
    stored = expected["vimp"][at]
    # Per tree, each draw takes a call for every tree, so the 30 come as 5 means of 6.
    repeats = 6 if stored["block_size"] == 1 else 1
    draws = [
        class_values_as_r(model, stored["block_size"], noise=noise, repeats=repeats, seed=seed)
        for seed in range(DRAWS // repeats)
    ]
    in_classes = {key: np.array(values)[:, 1:].ravel() for key, values in stored[noise].items()}
    assert_same_mean(np.reshape(draws, (len(draws), -1)), in_classes)


def reversed_leaves(trees, Z, features):
    """Trees × rows × outputs, with every split on these features taken the other way."""
    values = np.zeros((len(trees), len(Z), len(trees.base)))
    for tree, row in np.ndindex(values.shape[:2]):
        at = trees.roots[tree]
        while (node := trees.nodes[at])["column"] >= 0:
            left = goes_left(node, trees.levels, Z[row, node["column"]])
            at = node["left" if left != (node["feature"] in features) else "right"]
        values[tree, row, trees.outputs[tree] :][: trees.value.shape[1]] = trees.value[at]
    return values


def plain_losses(model, y, predictions, loss):
    if model.task == "regression" or (loss == "brier" and model.task == "binary"):
        return (predictions[:, 0] - y) ** 2
    if model.task == "binary":
        return 1.0 * ((predictions[:, 0] >= 0.5) != y)
    if loss == "brier":
        return ((predictions - np.eye(3)[y.astype(int)]) ** 2).sum(axis=1)
    return 1.0 * (2 - predictions[:, ::-1].round(12).argmax(axis=1) != y)


@pytest.mark.parametrize(
    ("task", "loss"),
    [("regression", "error"), *[(t, loss) for t in TASKS[1:] for loss in ("error", "brier")]],
)
@pytest.mark.parametrize("block_size", [1, 3])
def test_weighted_blocks_with_dummies_equal_the_plain_version(task, loss, block_size):
    model = fitted("forest", task, weighted=True)
    trees, mask, rows = model.require(TREES), model.require(OUT_OF_BAG), model.rows

    def error(*features, among=True):
        leaves, errors = reversed_leaves(trees, trees.inputs(rows.X), features), []
        for block in np.arange(len(trees)).reshape(-1, block_size):
            votes = mask[block].sum(axis=0)
            mean = (leaves * mask[..., None])[block].sum(axis=0) / np.maximum(votes, 1)[:, None]
            weights = rows.weights * (votes > 0) * among
            errors.append(np.average(plain_losses(model, rows.y, mean, loss), weights=weights))
        return np.mean(errors)

    options = {"noise": "anti", "block_size": block_size, "loss": loss}
    result = ex.explain(model, "vimp", features=["colour"], **options)
    assert result.details["baseline"] == pytest.approx(error())
    assert result.table["estimate"][0] == pytest.approx(error(2) - error())
    assert paired(model, [("x", "colour")], **options) == pytest.approx([error(0, 2) - error()])
    if task != "regression":
        in_class = error(2, among=rows.y == 1) - error(among=rows.y == 1)
        assert result.tables["classes"]["estimate"][1] == pytest.approx(in_class)


@pytest.mark.parametrize("task", [*TASKS, "counts"])
def test_anti_on_boosted_trees_goes_through_link_and_offset(task):
    if task == "counts":
        rng, frame = np.random.default_rng(0), mixed_table(n_rows=90)
        frame["years"] = rng.uniform(1, 9, len(frame))
        frame["y"] = rng.poisson(frame["years"] * np.exp(frame["x"]))
        model = ex.fit("xgboost", frame, "y", exposure="years", n_trees=6)
        assert model.link.name == "log"
    else:
        model = fitted("xgboost", task)
    trees, rows = model.require(TREES), model.rows
    loss = "error" if model.task == "regression" else "brier"

    def error(*features):
        total = reversed_leaves(trees, trees.inputs(rows.X), features).sum(axis=0)
        predictions = model.link.inverse(trees.base + total + rows.offset[:, None])
        return plain_losses(model, rows.y, predictions, loss).mean()

    options = {"noise": "anti", "loss": loss, "data": model.data}
    assert singles(model, **options)[0] == pytest.approx(error(0) - error())
    assert paired(model, [("x", "count")], **options) == pytest.approx([error(0, 1) - error()])


def test_random_branches_of_a_whole_model_follow_the_cover():
    frame = normal_table(4_000, "a").eval("y = 10.0 * (a > 0.8)").assign(b=lambda t: t.index % 2)
    model = ex.fit("forest", frame, "y", task="regression", n_trees=1, max_depth=1, max_features=2)
    share = (frame["y"] > 0).mean()
    found = singles(model, noise="random", data=frame, repeats=20)
    assert found == pytest.approx([200 * share * (1 - share), 0], rel=0.05)


@pytest.mark.parametrize("backend", ["forest", "xgboost"])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("method", ["vimp", "vimp_pairs"])
def test_trees_give_what_stacked_predictions_give(backend, task, method):
    model = fitted(backend, task)
    options = {"data": mixed_table(task, 60, seed=1), "loss": "brier"}
    if task == "regression":
        del options["loss"]
    fast, plain = (ex.explain(m, method, **options).table for m in (model, opaque(model)))
    keys = [key for key in ("feature", "feature_2") if key in fast]
    fast, plain = (table.sort_values(keys, ignore_index=True) for table in (fast, plain))
    pd.testing.assert_frame_equal(fast, plain, atol=1e-5)


@pytest.mark.parametrize("noise", ["permute", "random"])
@pytest.mark.parametrize("block_size", [1, "all"])
def test_pairs_meet_the_same_noise_as_singles(noise, block_size):
    model = fitted("forest", "regression")
    own = dict(
        zip(model.schema.names, singles(model, noise=noise, block_size=block_size), strict=True)
    )
    table = ex.explain(model, "vimp_pairs", noise=noise, block_size=block_size).table
    np.testing.assert_allclose(
        table["additive"], table["feature"].map(own) + table["feature_2"].map(own)
    )
    np.testing.assert_allclose(table["estimate"], table["paired"] - table["additive"], atol=1e-12)
    assert len(table) == 10
    assert table["estimate"].abs().is_monotonic_decreasing


def test_a_linear_model_has_its_known_importance_within_the_interval():
    frame = normal_table(3_000).eval("y = 3 * a + b")
    result = ex.explain(function_model(lambda X: 3 * X[:, 0] + X[:, 1], frame), "vimp")
    table = result.table.set_index("feature")
    for name, slope in {"a": 3, "b": 1, "c": 0}.items():
        assert table["lower"][name] <= 2 * slope**2 * frame[name].var() <= table["upper"][name]
    assert table["estimate"][["c", "d"]].tolist() == [0, 0]
    assert result.details["source"] == "on the rows given"
    assert "flatter" in result.notes[0]


@pytest.mark.parametrize("repeats", [1, 5])
def test_the_standard_error_has_its_known_value(repeats):
    frame = normal_table(10_000, "abe").eval("y = a + e").drop(columns="e")
    table = ex.explain(function_model(lambda X: X[:, 0], frame), "vimp", repeats=repeats).table
    # A row's rise is (a − a')² + 2e(a − a'). Of its variance of 16, the row itself explains 6.
    assert table["se"][0] == pytest.approx(np.sqrt((6 + 10 / repeats) / len(frame)), rel=0.05)


@pytest.mark.parametrize("block_size", [1, "all"])
def test_the_monte_carlo_error_is_the_spread_between_seeds(block_size):
    model, pair = reference_forest("boston")[0], ["lstat", "rm"]
    options = {"features": pair, "block_size": block_size, "repeats": 30}
    runs = pd.concat(ex.explain(model, "vimp_pairs", seed=s, **options).table for s in range(12))
    assert runs["se"].mean() == pytest.approx(runs["estimate"].std(), rel=0.5)


@pytest.mark.parametrize("noise", ["permute", "random"])
@pytest.mark.parametrize("block_size", [1, "all"])
def test_a_planted_interaction_ranks_first(noise, block_size):
    frame = normal_table(800, "abcde").eval("y = 2 * a + 2 * b + 3 * c * d + c + d")
    model = ex.fit("forest", frame, "y", n_trees=40, max_features=3)
    table = ex.explain(model, "vimp_pairs", noise=noise, block_size=block_size).table
    assert {table["feature"][0], table["feature_2"][0]} == {"c", "d"}
    assert not table["correlated"].any()


def test_a_correlated_pair_is_marked_in_an_additive_model():
    frame = normal_table(1_000).eval("b = a + 0.5 * b").eval("y = a + b + c")
    result = ex.explain(function_model(lambda X: X[:, :3].sum(axis=1), frame), "vimp_pairs")
    first = result.table.iloc[0]
    assert first["estimate"] == pytest.approx(2 * frame["a"].cov(frame["b"]), rel=0.15)
    assert result.table["correlated"].tolist() == [True] + [False] * 5
    assert "correlated" in result.summary()


@pytest.mark.parametrize("block_size", [1, "all"])
def test_all_pairs_of_200_features_take_little_memory(block_size):
    frame = normal_table(1_500, [f"x{at}" for at in range(200)]).eval("y = x0 * x1 + x0")
    model = ex.fit("forest", frame, "y", n_trees=4, max_features=10, max_depth=6)
    ex.explain(model, "vimp_pairs", features=["x0", "x1"])
    tracemalloc.start()
    table = ex.explain(model, "vimp_pairs", block_size=block_size, threads=2).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 19_900
    assert peak < 1_500 * 19_900 * 8 / 6


def test_brier_sees_what_the_rate_misses_for_a_rare_class():
    frame = normal_table(2_000, "ba")
    chance = 0.2 * (frame["a"] > 1)
    frame["y"] = np.where(np.random.default_rng(2).random(len(frame)) < chance, "yes", "no")
    model = function_model(lambda X: 0.2 * (X[:, 1] > 1), frame)
    blind = ex.explain(model, "vimp")
    assert not blind.table["estimate"].any()
    assert any('loss="brier"' in note for note in blind.notes)
    first = ex.explain(model, "vimp", loss="brier").table.iloc[0]
    assert (first["feature"], first["lower"] > 0) == ("a", True)


def test_weights_decide_which_rows_count():
    frame = normal_table(2_000, "abc").eval("y = a * (c > 0) + b * (c <= 0)")
    weights = 1.0 * (frame["c"] > 0) + 1e-12
    model = function_model(lambda X: np.where(X[:, 2] > 0, *X.T[:2]), frame, weights=weights)
    assert singles(model)[:2] == pytest.approx([2 * frame["a"][frame["c"] > 0].var(), 0], abs=0.1)


def test_held_out_rows_are_used_and_named():
    frame = normal_table(50).eval("y = a")
    model = function_model(lambda X: X[:, 0], frame)
    result = ex.explain(attrs.evolve(model, holdout=model.rows.take(slice(20))), "vimp")
    assert "on held-out rows" in result.summary()
    assert result.provenance["rows_used"] == 20


def test_partitions_of_sorted_data_take_values_from_the_whole_table():
    dask = pytest.importorskip("dask.dataframe")
    frame = normal_table(4_000, "ab").eval("y = 2 * a + b").sort_values("a", ignore_index=True)
    model = function_model(lambda X: X @ [2, 1], frame)
    frame.loc[:499, "y"] = np.nan
    result = ex.explain(model, "vimp", data=dask.from_pandas(frame, npartitions=8), max_rows=100)
    local = ex.explain(model, "vimp", data=frame)
    np.testing.assert_allclose(result.table["estimate"], local.table["estimate"], rtol=0.05)
    assert not any("sample" in note for note in result.notes)


@pytest.mark.parametrize("method", ["vimp", "vimp_pairs"])
def test_threads_change_nothing_and_the_seed_does(method):
    model = reference_forest("boston")[0]
    one, three = (ex.explain(model, method, threads=count).table for count in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    assert not one.equals(ex.explain(model, method, seed=9).table)


@pytest.mark.parametrize("block_size", [1, 4])
@pytest.mark.parametrize("noise", ["permute", "random"])
def test_splitting_the_rows_among_tasks_changes_nothing(monkeypatch, noise, block_size):
    model = fitted("forest", "multiclass")
    runs = [{"block_size": block_size}, {"data": model.data}]
    whole = [ex.explain(model, "vimp", noise=noise, loss="brier", **run) for run in runs]
    for module in ("out_of_bag", "whole_model"):
        monkeypatch.setattr(f"explainer_methods.vimp.{module}._WALKS_PER_TASK", 70)
    for run, result in zip(runs, whole, strict=True):
        split = ex.explain(model, "vimp", noise=noise, loss="brier", **run)
        pd.testing.assert_frame_equal(split.tables["classes"], result.tables["classes"])


def test_stacking_in_several_calls_changes_nothing(monkeypatch):
    model = function_model(
        lambda X: X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3], normal_table(20).eval("y = a")
    )
    whole = ex.explain(model, "vimp_pairs").table
    monkeypatch.setattr("explainer_methods.vimp.whole_model._CELLS_PER_CALL", 70)
    pd.testing.assert_frame_equal(ex.explain(model, "vimp_pairs").table, whole)


def test_every_shuffle_is_a_permutation():
    sizes = np.arange(1, 130)
    for size, maps in zip(sizes, shuffles(np.random.default_rng(0), sizes, 3), strict=True):
        for stride, shift in maps.astype(int):
            assert sorted((stride * np.arange(size) + shift) % size) == list(range(size))


@pytest.mark.parametrize("block_size", [1, 2, "all", 99])
def test_intervals_stay_finite_with_ten_rows_and_a_class_of_one(block_size):
    frame = normal_table(10).assign(y=list("aaaaabbbbc"))
    result = ex.explain(ex.fit("forest", frame, "y", n_trees=5), "vimp", block_size=block_size)
    for table in (result.table, result.tables["classes"]):
        assert np.isfinite(table[["estimate", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(("scale", "shift"), [(1e12, 0), (1e-12, 0), (1, 1e12)])
def test_importance_follows_the_scale_of_the_target(scale, shift):
    model = fitted("forest", "regression")
    trees = model.require(TREES)
    moved = attrs.evolve(
        model,
        rows=attrs.evolve(model.rows, y=model.rows.y * scale + shift),
        capabilities={
            **model.capabilities,
            TREES: attrs.evolve(trees, value=trees.value * scale + shift),
        },
    )
    np.testing.assert_allclose(singles(moved) / scale**2, singles(model), atol=1e-3)


def test_sampling_and_spare_trees_are_noted():
    result = ex.explain(reference_forest("boston")[0], "vimp", max_rows=100, block_size=10)
    assert result.provenance["rows_used"] == 100
    assert "sample of 100 of the 506 rows" in result.notes[0]
    assert "5 trees after the last full block" in result.notes[1]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("vimp", {"noise": "anti"}, "splits of trees"),
        ("vimp", {"loss": "brier"}, "for binary and multiclass"),
        ("vimp", {"block_size": 0}, "at least 1"),
        ("vimp", {"features": ["aa"]}, "Did you mean 'a'"),
        ("vimp", {"data": normal_table(5)}, "true values"),
        ("vimp", {"data": normal_table(1, "abcdy")}, "two scored rows"),
        ("vimp_pairs", {"features": ["a"]}, "two features"),
        ("vimp", {}, "predictions that are missing"),
    ],
)
def test_refusals_give_the_reason(method, options, message):
    frame = normal_table(20).eval("b = a").eval("y = a")
    model = function_model(lambda X: np.where(X[:, 0] == X[:, 1], 0, np.nan), frame)
    with pytest.raises(ex.ExplainerError, match=message):
        ex.explain(model, method, **options)


@pytest.mark.parametrize(
    ("backend", "share", "error"),
    [
        ("forest", 0.5, "misclassification rate"),
        ("forest", 0.04, "Brier score"),
        ("xgboost", 0.5, "Brier score"),
    ],
)
def test_the_report_takes_the_brier_score_where_the_rate_says_little(backend, share, error):
    frame = normal_table(200).assign(y=lambda t: t["c"] > t["c"].quantile(1 - share))
    study = Study.of(ex.fit(backend, frame, "y", n_trees=10), default_registry())
    result = study.section("vimp")
    assert result.details["error"] == error
    assert any("Brier" in note for note in result.notes) == (error == "Brier score")
    assert study.ranked_features()[0] == "c"


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_pairs_of_an_additive_model_equal_those_from_its_predictions(task):
    model = ex.fit("gam", mixed_table(task), "y")
    loss = "error" if task == "regression" else "brier"
    quick, slow = (
        ex.explain(one, "vimp_pairs", loss=loss).table
        for one in (model, attrs.evolve(model, capabilities={}))
    )
    pd.testing.assert_frame_equal(quick, slow, rtol=1e-7, atol=1e-12)
