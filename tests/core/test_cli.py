import io
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.cli import main
from explainer_core.reports.drafting import drawing_apart, start_drawing
from tests.support import DATA, mixed_table

IRIS = str(DATA / "iris.csv")


@pytest.fixture
def explainer(monkeypatch, capfd, tmp_path):
    """Run the command in this process, in a scratch folder: its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["explainer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize("arguments", [["--help"], ["plugins"], ["plugins", "vimp"]])
def test_help_and_listings_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "explainer_core", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "altair", "scipy", "xgboost"}


def test_explain_prints_what_python_gives(explainer):
    options = ["-o", "n_trees=9", "-o", "seed=4", "-o", "features=Petal.Width", "-o", "grid=4"]
    status, output, _ = explainer(
        "explain", IRIS, "partial_dependence", "--target", "species", *options
    )
    model = ex.fit("forest", ex.read_table(IRIS), "Species", n_trees=9, seed=4)
    expected = ex.explain(model, "partial_dependence", features="Petal.Width", grid=4).table
    assert status == 0
    assert list(map(float, pd.read_csv(io.StringIO(output), dtype=str)["estimate"])) == list(
        expected["estimate"]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "nowhere.csv", "--target", "a"], "no such file"),
        (["report", "empty.csv", "--target", "a"], "empty"),
        (["report", "one.csv", "--target", "y"], "only one class"),
        (["report", IRIS], "No target"),
        (["report", IRIS, "--target", "Specis"], "Did you mean 'Species'"),
        (["report", IRIS, "--model", "forrest"], "Did you mean 'forest'"),
        (["report", IRIS, "-o", "ntrees=5"], "Did you mean 'n_trees'"),
        (["report", IRIS, "-o", "max_rows=5"], "Write .*ale.max_rows"),
        (["report", IRIS, "-o", "n_trees"], "key=value"),
        (["report", IRIS, "--out", "no/folder.html"], "create the folder"),
        (["report", IRIS, "--target", "Species", "--model", "gam"], "Backends that do: forest"),
        (["explain", IRIS, "vimps"], "Did you mean 'vimp'"),
        (["explain", IRIS, "vimp", "-o", "noise=shuffle"], "permute"),
        (
            ["explain", IRIS, "ale", "--target", "Species", "-o", "features=Petal"],
            "Unknown feature",
        ),
        (
            ["explain", "one.csv", "vimp", "--target", "x", "--out", "./one.csv"],
            "never overwritten",
        ),
        (["plugins", "forst"], "Did you mean 'forest'"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(explainer, tmp_path, arguments, message):
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "one.csv").write_text("x,y\n1,a\n2,a\n3,a\n")
    status, output, errors = explainer(*arguments)
    assert (status, output) == (2, "")
    assert pd.Series([errors.splitlines()[-1]]).str.contains(f"^Error: .*{message}").all(), errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "one.csv"]


SPEC = """
title = "Flowers"
out = "flowers.json"
[data]
path = "iris.csv"
target = "Species"
[[models]]
backend = "forest"
n_trees = 12
[[models]]
label = "stumps"
options = {n_trees = 12, max_depth = 1}
[[sections]]
heading = "Effects"
text = "Some *words*."
method = "partial_dependence"
features = ["Petal.Width"]
[[sections]]
method = "minimal_depth"
models = ["forest"]
"""


def test_a_spec_builds_its_report(explainer, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    shutil.copy(IRIS, folder)
    (folder / "spec.toml").write_text(SPEC)
    assert explainer("report", "elsewhere/spec.toml")[0] == 0
    report = ex.load(folder / "flowers.json")
    curves, depth = report.results
    assert report.title == "Flowers"
    assert list(curves.table["model"].unique()) == ["forest", "stumps"]
    assert "model" not in depth.table


@pytest.mark.parametrize(
    ("written", "mistake", "message"),
    [
        ("title =", "titel =", "Did you mean 'title'"),
        ("target =", "taget =", "Did you mean 'target'"),
        ("max_depth", "max_dept", "Did you mean 'max_depth'"),
        ('"minimal_depth"', '"os.system"', "Unknown method"),
        ('"minimal_depth"', '"smooth_terms"', "Backends with"),
        ('["forest"]', '["forests"]', "Unknown model"),
        ("Petal.Width", "Petal.Wdth", "Did you mean 'Petal.Width'"),
        ("[data]", "[data", "not valid TOML"),
        ('models = ["forest"]', "seed = -1", "seed must be"),
        ('features = ["Petal.Width"]', "grid = 1", "grid must be"),
        ('features = ["Petal.Width"]', 'grid = {"Petal.Width" = ["a"]}', "must hold numbers"),
        ('models = ["forest"]', "[[sections]]\nleaderboard = true\nfolds = 1", "folds must be"),
    ],
)
def test_a_mistake_in_a_spec_is_named_before_any_fit(
    explainer, tmp_path, monkeypatch, written, mistake, message
):
    monkeypatch.setattr("explainer_core.engine.fitting.PlannedFit.run", None)
    shutil.copy(IRIS, tmp_path)
    (tmp_path / "spec.toml").write_text(SPEC.replace(written, mistake))
    status, _, errors = explainer("report", "spec.toml")
    assert status == 2 and message in errors


def test_a_failed_section_is_shown_and_the_rest_written(explainer, tmp_path, monkeypatch):
    monkeypatch.setattr("explainer_methods.partial_dependence.compute.compute", lambda *_: 1 / 0)
    status, _, errors = explainer("report", IRIS, "--target", "Species", "-o", "n_trees=10")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert status == 1 and "ZeroDivisionError" in errors
    assert "ZeroDivisionError" in page and "Minimal depth" in page


def test_a_model_that_cannot_be_fitted_leaves_the_others(explainer, tmp_path, monkeypatch):
    def refuse(*_):
        raise ex.ExplainerError("Too wide.")

    monkeypatch.setattr("explainer_backends.xgboost.fit.fit", refuse)
    shutil.copy(IRIS, tmp_path)
    (tmp_path / "spec.toml").write_text(
        SPEC.replace('label = "stumps"', 'label = "stumps"\nbackend = "xgboost"')
    )
    status, _, errors = explainer("report", "spec.toml")
    assert status == 1 and "Fitting stumps. Too wide." in errors
    assert len(ex.load(tmp_path / "flowers.json").results) == 2


def test_a_scheduler_gets_the_work_and_changes_no_number(explainer):
    from distributed import LocalCluster

    arguments = ["explain", IRIS, "vimp", "--target", "Species", "-o", "n_trees=20", "--refits", 5]
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        status, output, _ = explainer(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count >= 5
    assert (status, output) == explainer(*arguments)[:2]


def test_a_second_process_draws_the_same_page(explainer, tmp_path):
    arguments = ["report", IRIS, "--target", "Species", "-o", "n_trees=20", "--threads"]
    command = [sys.executable, "-X", "importtime", "-m", "explainer_core", *arguments, "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "altair" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert explainer(*arguments, "1", "--out", "alone.html")[0] == 0
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "alone.html").read_bytes()


def test_a_forest_report_loads_no_library_that_it_can_do_without(tmp_path):
    arguments = ["report", IRIS, "--target", "Sepal.Length", "-o", "n_trees=20"]
    command = [sys.executable, "-X", "importtime", "-m", "explainer_core", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"sklearn", "shap", "xgboost", "scipy.stats", "scipy.optimize"}


@pytest.mark.parametrize("program", ["exit 1", "echo hello; exec cat"])
def test_a_result_comes_back_undrawn_from_a_faulty_second_process(program, monkeypatch, tmp_path):
    result = ex.Result(pd.DataFrame(), title="Any", draw="some.module:chart")
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{program}\n")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.delitem(sys.modules, "altair", raising=False)
    with ex.settings(threads=2), drawing_apart(tmp_path):
        waiting = [start_drawing(result) for _ in range(3)]
        assert all(finish() is result for finish in waiting)


def test_ctrl_c_stops_the_work_and_leaves_no_file(tmp_path):
    mixed_table(n_rows=20_000).to_csv(tmp_path / "big.csv", index=False)
    command = [sys.executable, "-m", "explainer_core", "report", "big.csv", "--target", "y"]
    with subprocess.Popen(
        [*command, "-o", "n_trees=50000"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert any("Growing trees" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["big.csv"]
