import os
import subprocess
import sys
import types

import attrs
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.plugin.options import parse_option
from explainer_methods.partial_dependence import PartialDependence
from tests.support import mixed_table, opaque


def count_rows(context, _options):
    return ex.Findings(pd.DataFrame({"estimate": [len(context.rows)]}), "Counted.")


COUNT = ex.Method(name="count_rows", summary="Counts.", compute=count_rows, section=ex.Section())


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", mixed_table(), "y", n_trees=10)


def test_every_built_in_plugin_loads():
    assert ex.Registry().broken == {}


def test_a_registry_is_isolated_and_refuses_a_repeated_name(forest):
    registry = ex.Registry()
    registry.register(COUNT)
    assert ex.explain(forest, "count_rows", registry=registry).table["estimate"][0] == 300
    with pytest.raises(ex.ExplainerError, match="Unknown method"):
        ex.explain(forest, "count_rows")
    with pytest.raises(ex.ExplainerError, match="repeats the method 'count_rows'"):
        registry.register(attrs.evolve(COUNT, summary="Again."))


def test_a_misspelt_hook_is_named():
    plugin = types.ModuleType("mine")
    plugin.explainer_method = ex.hookimpl(lambda: [COUNT])
    with pytest.raises(ex.ExplainerError, match=r"'mine'.*explainer_method"):
        ex.Registry(installed=False).register(plugin)


def test_a_refusal_says_why_and_which_backends_would_serve(forest):
    with pytest.raises(ex.NotApplicable, match=r"minimal_depth needs trees.*: forest, xgboost"):
        ex.explain(opaque(forest), "minimal_depth")


def test_broken_and_clashing_plugins_are_named_and_the_rest_work(tmp_path):
    (tmp_path / "broken.py").write_text("raise RuntimeError('no licence')")
    (tmp_path / "bad-1.dist-info").mkdir()
    (tmp_path / "bad-1.dist-info" / "METADATA").write_text("Name: bad\nVersion: 1")
    (tmp_path / "bad-1.dist-info" / "entry_points.txt").write_text(
        "[explainer]\na_broken = broken\na_twin = explainer_methods.vimp"
    )
    listed = subprocess.run(
        [sys.executable, "-m", "explainer_core", "plugins"],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "200"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    working, failed = listed.split("failed to load")
    assert "vimp_pairs" in working
    assert "a_broken" in failed and "no licence" in failed
    assert "'a_twin' repeats the method 'drivers'" in failed


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("features", "Income", ("Income",)),
        ("features", "2020,a b", ("2020", "a b")),
        ("features", "2020", ("2020",)),
        ("features", '["a,b"]', ("a,b",)),
        ("grid", "7", 7),
        ("grid", "{x = [1, 2.5]}", {"x": (1, 2.5)}),
        ("max_rows", "None", None),
        ("ice", "true", True),
        ("level", ".9", 0.9),
        ("scale", "LINK", "link"),
    ],
)
def test_option_text_is_read_by_its_type(name, text, value):
    assert parse_option(PartialDependence, name, text) == value
