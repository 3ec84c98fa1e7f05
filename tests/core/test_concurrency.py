import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import attrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.base.runner import run_tasks
from tests.support import mixed_table


def analysis(backend="forest"):
    options = {"n_trees": 150} if backend in ("forest", "xgboost") else {}
    model = ex.fit(backend, mixed_table(), "y", **options)
    return [
        list(ex.explain(model, name).table["estimate"]) for name in ("vimp", "partial_dependence")
    ]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["forest", "xgboost", "gam"])
def test_threads_and_a_forked_child_give_the_same_numbers(backend):
    expected = analysis(backend)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(analysis, [backend] * 3)) == [expected] * 3
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(analysis, [backend]).get(120) == expected


def test_the_thread_count_is_kept():
    def thread_of(_item):
        return threading.get_ident()

    with ex.settings(threads=1):
        assert set(run_tasks(thread_of, range(9))) == {threading.get_ident()}
    with ex.settings(threads=2):
        assert threading.get_ident() not in set(run_tasks(thread_of, range(9)))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    """A model, and rows sorted by its main feature, in memory and as Parquet partitions."""
    folder = tmp_path_factory.mktemp("parquet")
    rows = mixed_table("binary", 3000, seed=1).sort_values("x", ignore_index=True)
    dd.from_pandas(rows, npartitions=10).to_parquet(folder)
    return ex.fit("forest", mixed_table("binary"), "y", n_trees=30), rows, dd.read_parquet(folder)


@pytest.mark.xdist_group("cluster")
@pytest.mark.sweep
class TestCluster:
    def test_trees_subsets_folds_and_refits_equal_the_local_ones(self, client):
        def work():
            frame = mixed_table("binary")
            forest, glm = (
                ex.fit("forest", frame, "y", n_trees=150),
                ex.fit("averaged_glm", frame, "y"),
            )
            return [
                ex.explain(forest, "vimp").table,
                ex.explain(glm, "partial_dependence", features="x", refits=5).table,
                ex.leaderboard([forest, glm], folds=2).table,
            ]

        executed = lambda dask_worker: dask_worker.state.executed_count  # noqa: E731
        local = work()  # First, so that the workers find the kernels compiled.
        with ex.settings(client=client):
            remote = work()
        assert sum(client.run(executed).values()) > 10
        for there, here in zip(remote, local, strict=True):
            pd.testing.assert_frame_equal(there, here, rtol=1e-9)

    @pytest.mark.parametrize("on_cluster", [True, False])
    def test_partitions_add_up_to_the_local_result(self, client, parquet, on_cluster, monkeypatch):
        monkeypatch.setattr("explainer_core.engine.partitions.POOL_ROWS", 1000)
        model, rows, parts = parquet

        def both(method, **options):
            where = {"client": client} if on_cluster else {}
            spread = ex.explain(model, method, data=parts, **where, **options)
            assert spread.provenance["rows_used"] == 3000
            return spread, ex.explain(model, method, data=rows, max_rows=None, **options)

        for spread, local in (both("performance"), both("partial_dependence", grid={"x": [-1, 1]})):
            assert_allclose(spread.table["estimate"], local.table["estimate"], rtol=1e-9)
        spread, local = (result.tables["importance"] for result in both("shap"))
        assert_allclose(spread["estimate"], local["estimate"], rtol=1e-9)
        spread, local = (result.table.set_index("feature")["estimate"] for result in both("vimp"))
        assert spread["x"] > 0.2
        assert_allclose(spread[local.index], local, atol=0.025)

    def test_a_late_partition_may_hold_a_level_that_the_estimator_takes(self, client):
        frame = mixed_table()[["colour", "count", "y"]]
        model = ex.wrap(lambda rows: rows["count"] + (rows["colour"] == "teal"), frame, "y")
        rows = frame.assign(colour=frame["colour"].mask(frame.index > 280, "teal"))
        spread = ex.explain(model, "performance", data=dd.from_pandas(rows, 3), client=client)
        local = ex.explain(model, "performance", data=rows)
        assert_allclose(spread.table["estimate"], local.table["estimate"])

    def test_a_lost_worker_changes_nothing(self, client, tmp_path):
        frame, home = mixed_table(), os.getpid()

        def predict(rows):
            if os.getpid() != home:
                with suppress(FileExistsError):
                    (tmp_path / "lost").touch(exist_ok=False)
                    os._exit(1)
            return np.sin(rows["x"]) * rows["count"]

        model = ex.wrap(predict, frame.drop(columns="y"), frame["y"])
        remote = ex.explain(model, "partial_dependence", client=client).table
        assert (tmp_path / "lost").exists()
        assert remote.equals(ex.explain(model, "partial_dependence").table)

    def test_a_model_travels_once(self, client, parquet, monkeypatch):
        model, _, parts = parquet
        sent, submit = [], client.submit
        monkeypatch.setattr(client, "submit", lambda *a, **k: sent.append(a[1]) or submit(*a, **k))
        model = attrs.evolve(model, notes="A mark to find it by.")
        for method in ("performance", "partial_dependence"):
            ex.explain(model, method, data=parts, client=client)
        assert sum(b"A mark to find it by." in packed for packed in sent) == 1


def test_a_cluster_works_under_the_callers_settings():
    import sklearn
    from distributed import Client
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = mixed_table()[["x", "count", "y"]]
    by_name = make_column_transformer(("passthrough", ["x"]))
    with (
        sklearn.config_context(transform_output="pandas"),
        Client(processes=False, dashboard_address=None) as client,
    ):
        own = make_pipeline(StandardScaler(), by_name, Ridge()).fit(
            frame[["x", "count"]], frame["y"]
        )
        here, there = (ex.leaderboard([ex.wrap(own, frame, "y")], client=c) for c in (None, client))
    pd.testing.assert_frame_equal(here.table, there.table)
