"""Input that once hung, ran out of memory or ended in a traceback."""

import importlib
import json
import multiprocessing
import os
import subprocess
import sys

import jinja2
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from sklearn.ensemble import HistGradientBoostingRegressor

import explainer_core as ex
from explainer_core.base.jit import kernel
from tests.support import DATA, mixed_table


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", mixed_table(), "y", n_trees=5)


def command(*arguments, stdout=subprocess.PIPE, before="", **environment):
    code = f"{before}\nfrom explainer_core.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_draw(forest):
    result = ex.explain(forest, "vimp")
    right, context = result.to_svg(), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(result.to_svg() != right), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_reach_openmp():
    frame, seen = mixed_table()[["x", "y"]], []
    own = HistGradientBoostingRegressor(max_iter=2).fit(frame[["x"]], frame["y"])

    def predict(rows):
        seen.extend(
            i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "openmp"
        )
        return own.predict(rows)

    model = ex.wrap(predict, frame, "y")
    seen.clear()
    ex.explain(model, "performance", threads=1)
    assert set(seen) == {1}


def test_what_would_take_minutes_is_left_out_or_refused():
    rng = np.random.default_rng(0)
    frame = mixed_table(n_rows=3000)[["x", "y"]].assign(
        site=rng.integers(400, size=3000).astype(str)
    )
    assert "no term for site" in ex.fit("robust_regression", frame, "y").notes[0]
    with pytest.raises(ex.ExplainerError, match="set draws"):
        ex.fit("robust_regression", frame, formula="y ~ x + site")
    with pytest.raises(ex.ExplainerError, match="limits are 2,000 columns"):
        ex.fit("averaged_glm", pd.DataFrame(rng.normal(size=(60, 4000))), 0)


def test_products_of_options_are_refused():
    model = ex.wrap(
        lambda d: d.a * d.b,
        pd.DataFrame(np.random.default_rng(0).random((10_000, 2)), columns=["a", "b"]),
    )
    for options in ({"surface": True}, {"ice": 10_000}):
        with pytest.raises(ex.ExplainerError, match="the limit is"):
            ex.explain(model, "partial_dependence", grid=10_000, **options)


def test_damaged_files_and_huge_numbers(forest, tmp_path):
    stored = json.loads(ex.explain(forest, "vimp").save(tmp_path / "a.json").read_text())
    stored["tables"]["table"]["n_rows"] = 10**9
    for text in (json.dumps(stored), "[" * 100_000):
        (tmp_path / "a.json").write_text(text)
        with pytest.raises(ex.ExplainerError, match="damaged"):
            ex.load(tmp_path / "a.json")
    for size in (10**30, 10**400):
        with pytest.raises(ex.ExplainerError, match="max_depth"):
            ex.fit("forest", mixed_table(), "y", max_depth=size)
    with pytest.raises(ex.ExplainerError, match="header"):
        ex.read_table(DATA / "iris.csv", header=10**20)


def test_the_command_ends_in_one_line(tmp_path):
    (tmp_path / "deep.toml").write_text("a = " + "[" * 100_000)
    with open("/dev/full", "w") as full:
        runs = {"space": (2, command("plugins", stdout=full))}
    runs["TOML"] = 2, command("report", tmp_path / "deep.toml")
    runs["ZeroDivision"] = (
        3,
        command(
            "plugins", before="import explainer_core.cli.listing as l; l.show_all = lambda _: 1 / 0"
        ),
    )
    for word, (status, run) in runs.items():
        assert (
            run.returncode == status
            and word.encode() in run.stderr
            and run.stderr.count(b"\n") == 1
        )
    assert command("plugins", PYTHONIOENCODING="cp1252").returncode == 0


def test_a_full_disk_does_not_stop_a_kernel(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.Cache._save_overload", full)
    assert kernel(lambda x: x + 1)(1) == 2


def test_a_cached_kernel_follows_a_helper_in_another_file(tmp_path, monkeypatch):
    start = "from explainer_core.base import kernel\n"
    (tmp_path / "borrower.py").write_text(
        f"{start}from lender import lent\n@kernel\ndef own():\n    return lent()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 20):
        (tmp_path / "lender.py").write_text(f"{start}@kernel\ndef lent():\n    return {value}\n")
        importlib.invalidate_caches()
        answer = importlib.import_module("borrower").own()
        del sys.modules["borrower"], sys.modules["lender"]
        assert answer == value


def test_dask_mistakes(forest):
    import dask.dataframe as dd
    from distributed import Client

    frame = mixed_table()
    frame.loc[250, "x"] = np.inf
    with pytest.raises(ex.ExplainerError, match="first in row 251"):
        ex.explain(forest, "performance", data=dd.from_pandas(frame, npartitions=3))
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        pass
    with pytest.raises(ex.ExplainerError, match="client is closed"):
        ex.explain(forest, "vimp", client=client)


def test_text_stays_text(forest, tmp_path):
    fragment = ex.explain(forest, "vimp").to_html(runtime=None)
    assert ("<h1>a</h1>" + fragment + "<hr>") == f"<h1>a</h1>{fragment}<hr>"
    page = jinja2.Template("{{ body }}", autoescape=True)
    assert page.render(body=fragment + "\n" + fragment).startswith("<div")
    assert page.render(body="<script>" + fragment).startswith("&lt;script")
    prose = (
        ex.Report()
        .text("![a](https://example.org/a.png) ![b](//example.org/b) ![c](c.png)")
        .to_html()
    )
    assert prose.count("<img") == 1 and '<a href="https://example.org/a.png">a</a>' in prose
    mixed_table().rename(columns={"x": "\x1b[2Jx"}).to_csv(tmp_path / "a.csv", index=False)
    for target in ("y", "z"):
        run = command("explain", tmp_path / "a.csv", "vimp", "--target", target, "-o", "n_trees=5")
        assert b"[2Jx" in run.stderr and b"\x1b" not in run.stderr
