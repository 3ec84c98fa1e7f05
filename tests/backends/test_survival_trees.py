"""The forest and XGBoost on a time to an event."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.models.capabilities import SURVIVAL
from explainer_core.plugin import OUT_OF_BAG, TREES
from tests.support import reference, table


def simulated(count, seed=0):
    """With each row's true chance of the event by time 1."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 4)), columns=["a", "b", "c", "d"])
    hazard = np.exp(0.8 * frame["a"] - 0.5 * (frame["b"] > 0))
    times, ends = rng.exponential(1 / hazard), rng.exponential(2, count)
    return frame.assign(time=np.minimum(times, ends), event=times <= ends), 1 - np.exp(-hazard)


def bag_of(model, tree):
    curves = model.require(SURVIVAL)
    return curves.validation.bag(curves.drawn, np.random.RandomState(curves.seeds[tree]))


@pytest.mark.parametrize("name", ["pbc", "veteran"])
def test_the_forest_ranks_as_well_as_random_forest_src(name):
    fits = (
        ex.fit("forest", table(name).dropna(), "time", event="status", seed=s) for s in range(3)
    )
    ours = np.mean([ex.explain(model, "performance").table["estimate"][0] for model in fits])
    assert ours > reference("survival/scores")["forest_concordance"][name] - 0.01


def test_bilirubin_leads_on_pbc_by_every_score():
    model = ex.fit("forest", table("pbc"), "time", event="status", n_trees=60)
    scores = ex.explain(model, "performance").table.set_index("metric")["estimate"]
    scores["concordance"] = 1 - scores["concordance"]
    for loss, score in scores.items():
        result = ex.explain(model, "vimp", loss=loss, block_size="all", repeats=2)
        ranked = list(result.table["feature"])
        assert ranked[0] == "bili" and "alk.phos" not in ranked[:5]
        assert result.details["baseline"] == pytest.approx(score, rel=0.01)


def test_each_split_is_the_best_by_its_own_nodes_log_rank_scores():
    frame = simulated(150)[0].round(1).assign(w=1 + np.arange(150) % 3)
    sizes = {"n_trees": 3, "max_features": 1.0, "min_samples_leaf": 10}
    model = ex.fit("forest", frame, "time", event="event", weights="w", **sizes)
    trees, X, y = model.require(TREES), model.rows.X, model.rows.y

    def check(at, weights):
        if (node := trees.nodes[at])["column"] < 0:
            return
        scores = weights * FollowUp.of(y, weights).log_rank_scores()

        def statistic(left):
            if min(np.count_nonzero(weights * side) for side in (left, ~left)) < 10:
                return 0
            return scores[left].sum() ** 2 / (weights[left].sum() * weights[~left].sum())

        left = X[:, node["column"]] <= node["threshold"]
        best = max(statistic(column <= cut) for column in X.T for cut in np.unique(column))
        assert statistic(left) == pytest.approx(best)
        check(node["left"], weights * left)
        check(node["right"], weights * ~left)

    assert trees.depth.max() > 2
    for tree in range(3):
        check(trees.roots[tree], bag_of(model, tree) * frame["w"].to_numpy(float))


def test_curves_are_the_mean_of_the_leaves_kaplan_meier_curves():
    frame, times = table("veteran"), np.array([1.0, 30, 100, 411])
    model = ex.fit("forest", frame, "time", event="status", weights="age", n_trees=30)
    trees, rows, mask = model.require(TREES), model.rows, model.require(OUT_OF_BAG)
    each = np.empty((len(trees), len(rows), len(times)))
    for tree in range(len(trees)):
        leaves, weights = (
            trees.leaves(trees.inputs(rows.X), tree),
            bag_of(model, tree) * rows.weights,
        )
        assert np.array_equal(weights == 0, mask[tree])
        bag = FollowUp.of(rows.y, weights)
        for leaf in np.unique(leaves):
            own = weights * (leaves == leaf)
            curve, last = FollowUp.of(rows.y, own).survival(times), abs(rows.y[own > 0]).max()
            if curve.all() or rows.y[own > 0].min() == -last:
                curve = curve * bag.survival(times) / bag.survival(np.minimum(times, last))
            each[tree, leaves == leaf] = curve
    assert_allclose(model.survival(frame, times), each.mean(axis=0), atol=1e-12)
    unseen = (each * mask[..., None]).sum(axis=0) / mask.sum(axis=0)[:, None]
    assert_allclose(model.require(SURVIVAL).survival(rows.X, times, mask), unseen, atol=1e-12)


def test_rows_that_were_followed_briefly_are_not_taken_to_be_safe():
    rng = np.random.default_rng(0)
    joined, times = rng.uniform(size=2000), rng.exponential(size=2000)
    ends = np.where(joined > 0.6, 0.2, 3)
    frame = pd.DataFrame({"joined": joined, "time": np.minimum(times, ends), "event": times < ends})
    model = ex.fit("forest", frame, "time", event="event", horizon=1, n_trees=40)
    assert model.predict(frame)[joined > 0.6].mean() == pytest.approx(1 - np.exp(-1), abs=0.04)


@pytest.mark.parametrize("backend", ["forest", "xgboost"])
def test_chances_are_near_the_truth(backend):
    model = ex.fit(backend, simulated(3000)[0], "time", event="event", horizon=1)
    new, truth = simulated(1000, seed=1)
    misses = model.predict(new) - truth
    assert abs(misses.mean()) < 0.025 and misses.std() < 0.06


def test_boosting_does_not_read_the_order_of_tied_rows():
    frame = simulated(600)[0].assign(time=lambda own: np.ceil(own["time"])).round(1)
    fixed = {"n_trees": 20, "holdout": 0, "subsample": 1}
    one, other = (
        ex.fit("xgboost", rows, "time", event="event", **fixed).predict(frame)
        for rows in (frame, frame.sort_values("c"))
    )
    assert_allclose(one, other, atol=1e-4)


def test_the_cox_objective_goes_with_an_event_and_nothing_else():
    frame = table("veteran")
    for settings in ({"objective": "survival:cox"}, {"objective": "poisson", "event": "status"}):
        with pytest.raises(ex.ExplainerError, match="for a time to an event"):
            ex.fit("xgboost", frame, "time", **settings)
