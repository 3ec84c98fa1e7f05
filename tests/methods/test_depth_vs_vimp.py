import pandas as pd

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin.registry import default_registry
from tests.reference_forest import reference_forest


def test_ranks_come_from_the_two_methods():
    model, expected = reference_forest("boston")
    result = ex.explain(model, "depth_vs_vimp", vimp={"noise": "anti"})
    table = result.table.set_index("feature").loc[model.schema.names]
    assert table["depth_rank"].tolist() == pd.Series(expected["minimal_depth"]).rank().tolist()
    by_vimp = pd.Series(expected["vimp"][0]["anti"]).rank(ascending=False)
    assert table["vimp_rank"].tolist() == by_vimp.tolist()
    assert "both put lstat first" in result.summary()


def test_the_seed_reaches_vimp_through_the_comparison():
    model = reference_forest("iris")[0]
    table = ex.explain(model, "depth_vs_vimp", seed=5).table.set_index("feature")
    own = ex.explain(model, "vimp", seed=5).table
    assert table["vimp"][own["feature"]].tolist() == own["estimate"].tolist()


def test_a_report_compares_the_results_that_it_shows():
    overrides = {"vimp": {"noise": "random", "seed": 3}}
    study = Study(reference_forest("iris")[0], default_registry(), overrides=overrides)
    table, own = study.section("depth_vs_vimp").table, study.section("vimp").table
    assert table.set_index("feature")["vimp"][own["feature"]].tolist() == own["estimate"].tolist()
