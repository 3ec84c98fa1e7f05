"""A new loss, family, task or model class is one class, and the obvious calls are right."""

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import explainer_core as ex
from explainer_core.base.roles import FeatureNames
from explainer_core.data.losses import LOSSES, Loss
from explainer_core.data.tasks import Regression
from explainer_core.linear.families.base import FAMILIES, Family
from explainer_core.linear.families.classic import Poisson
from explainer_core.plugin import ADDITIVE, TREES
from tests.support import mixed_table


@pytest.fixture
def restored():
    """Defining a class registers it, and other tests must not meet it."""
    before = dict(LOSSES), dict(FAMILIES)
    yield
    for shelf, held in zip((LOSSES, FAMILIES), before, strict=True):
        shelf.clear()
        shelf.update(held)


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", mixed_table(), "y", n_trees=30)


def computed(model, compute, options=None, **more):
    registry = ex.Registry()
    spec = {"options": options} if options else {}
    registry.register(ex.Method(name="own", summary="", compute=compute, **spec))
    run = ex.compare if isinstance(model, list) else ex.explain
    return run(model, "own", registry=registry, **more)


@pytest.mark.parametrize(("task", "usual"), [("regression", "error"), ("multiclass", "brier")])
@pytest.mark.parametrize(("method", "options"), [("vimp", {}), ("vimp_pairs", {"block_size": 4})])
def test_a_new_loss_is_used_as_the_compiled_ones_are(restored, task, usual, method, options):
    model = ex.fit("forest", mixed_table(task), "y", n_trees=20, weights=np.arange(300) % 3 + 1)
    known = model.task.loss(usual)

    class Doubled(Loss):
        name, wording, tasks = "doubled", "doubled loss", (task,)

        def by_row(self, y, predictions, choose):
            return 2 * known.by_row(y, predictions, choose)

    for data in (None, mixed_table(task, seed=1)):
        new, old = (
            ex.explain(model, method, loss=name, data=data, **options)
            for name in ("doubled", usual)
        )
        assert_allclose(
            new.table[["estimate", "se"]], 2 * old.table[["estimate", "se"]], atol=1e-12
        )
        assert "doubled loss" in new.axis


@pytest.mark.parametrize("backend", ["gam", "averaged_glm"])
def test_a_new_family_needs_only_its_own_formulas(restored, backend):
    needed = ("outside", "variance", "unit_deviance", "log_lik", "start")
    members = {name: getattr(Poisson, name) for name in needed}
    type("Counts", (Family,), {"name": "counts", "links": ("log",), **members})
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    frame["y"] = rng.poisson(np.exp(1 + np.sin(frame["a"]) + 0.3 * frame["b"]))
    new, old = (ex.fit(backend, frame, "y", family=name) for name in ("counts", "poisson"))
    assert_allclose(new.predict(frame), old.predict(frame), rtol=1e-4)
    tables = [ex.explain(model, "coefficients").table[["estimate", "se"]] for model in (new, old)]
    assert_allclose(*tables, rtol=1e-3, atol=1e-6)


def test_no_plugin_claims_a_new_task(forest):
    class Ranking(Regression):
        name = "ranking"

    rows = attrs.evolve(forest.rows, schema=attrs.evolve(forest.schema, task=Ranking()))
    for method in ex.Registry().methods:
        with pytest.raises(ex.NotApplicable, match="is ranking"):
            ex.explain(attrs.evolve(forest, rows=rows), method)


@pytest.mark.parametrize(
    "predict",
    [
        lambda model, scoring: model.evaluate(scoring.rows.X)[:, 0],
        lambda model, scoring: model.evaluate(scoring.rows.X.copy())[:, 0],
        lambda model, scoring: model.predict(scoring.rows.frame),
        lambda model, scoring: scoring.predictions()[:, 0],
    ],
)
def test_every_obvious_way_to_score_is_out_of_bag(forest, predict):
    def compute(context, options):
        scoring = context.scoring()
        errors = predict(context.model, scoring) - scoring.rows.y
        return pd.DataFrame({"estimate": [np.mean(errors**2)]})

    honest = ex.explain(forest, "performance").table.set_index("metric")["estimate"]["mse"]
    assert computed(forest, compute).table["estimate"][0] == pytest.approx(honest)


class Delegate:
    """Has every member of the model that it holds, and is no FittedModel."""

    def __init__(self, model):
        self._model = model

    def __getattr__(self, name):
        return getattr(self._model, name)


def test_a_class_with_every_member_keeps_its_capabilities(forest):
    registry = ex.Registry()
    registry.register(
        ex.Backend(
            name="own",
            summary="",
            fit=lambda rows, *_: Delegate(forest.recipe(rows)),
            accepts_gaps=True,
        )
    )
    fitted = ex.fit("own", mixed_table(), "y", registry=registry)
    expected = ex.explain(forest, "minimal_depth").table
    assert_frame_equal(ex.explain(fitted, "minimal_depth").table, expected)
    both = ex.compare([Delegate(forest), Delegate(forest)], "minimal_depth")
    assert both.table["model"].unique().tolist() == ["forest", "forest 2"]


def test_the_small_protocol_may_add_capabilities(forest):
    class Own:
        label, task, features, data = "own", "regression", list(forest.features), forest.data
        predict = staticmethod(forest.predict)
        capabilities: ClassVar = {TREES: forest.require(TREES), ADDITIVE: []}

    assert isinstance(Own(), ex.Model)
    assert_frame_equal(*(ex.explain(model, "minimal_depth").table for model in (Own(), forest)))


@attrs.frozen
class Named:
    columns: FeatureNames = ()
    features: Sequence[str] = ()


def test_the_core_goes_by_an_options_type_and_not_by_its_name(forest):
    narrow = ex.fit("forest", mixed_table(), "y", features=["x"], n_trees=3)

    def compute(context, options):
        return pd.DataFrame({"columns": [len(options.columns)], "features": len(options.features)})

    both = computed([forest, narrow], compute, Named, columns=["x", "count"], features=["a", "b"])
    assert both.table[["columns", "features"]].to_numpy().tolist() == [[2, 2], [1, 2]]


def test_a_fault_in_a_ranking_is_raised_but_spares_the_rest_of_a_report(forest):
    registry = ex.Registry()
    section = ex.Section(chapter="importance", order=1)
    registry.register(
        ex.Method(
            name="faulty",
            summary="",
            compute=lambda *_: 1 / 0,
            section=section,
            ranks_features=True,
        )
    )
    with pytest.raises(ZeroDivisionError):
        ex.explain(forest, "coplot", registry=registry)
    assert [failure.title for failure in ex.report(forest, registry=registry).failures] == [
        "Faulty"
    ]


def test_a_function_is_wrapped_with_no_plugin():
    frame = pd.DataFrame({"x": [1.0, 2.0, 4.0]})
    model = ex.wrap(lambda rows: 2 * rows["x"], frame, registry=ex.Registry(installed=False))
    assert model.predict(frame).tolist() == [2, 4, 8]


def test_claims_and_notes_keep_their_fields_when_saved(forest, tmp_path):
    result = ex.explain(forest, "drivers", seed=4)
    loaded = ex.load(result.save(tmp_path / "vimp.json"))
    assert vars(loaded.sentences[0]) == vars(result.sentences[0])
    assert (loaded.sentences[0].kind, loaded.sentences[0].features[0]) == ("driver", "x")
    assert (loaded.axis, loaded.interval, loaded.seed) == (result.axis, result.interval, 4)
