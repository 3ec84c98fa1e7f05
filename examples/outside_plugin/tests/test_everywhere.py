"""Once installed, both plugins work wherever the built-in ones do."""

import subprocess
import sys

import explainer_core as ex
from explainer_core.testing import sample_table

SPEC = """
data = {path = "table.csv", target = "y"}
models = [{backend = "neighbours", k = 9}, {backend = "forest", n_trees = 20}]
sections = [{method = "swing", grid = 4}, {method = "vimp"}]
"""


def explainer(folder, *arguments):
    sample_table().to_csv(folder / "table.csv", index=False)
    command = [sys.executable, "-m", "explainer_core", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_listed(tmp_path):
    assert {"neighbours", "swing"} <= set(explainer(tmp_path, "plugins").split())


def test_on_the_command_line(tmp_path):
    arguments = ["table.csv", "swing", "--target", "y", "--model", "neighbours", "-o", "k=5"]
    assert explainer(tmp_path, "explain", *arguments).splitlines()[1].startswith("x,")


def test_in_toml_beside_built_in_plugins(tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    explainer(tmp_path, "report", "spec.toml", "--out", "report.json")
    for result in ex.load(tmp_path / "report.json").results:
        assert set(result.table["model"]) == {"neighbours", "forest"}


def test_in_the_standard_report():
    report = ex.report(ex.fit("neighbours", sample_table(), "y"))
    assert "Swing" in [result.title for result in report.results]
    assert not report.failures
