"""Writes saved_0.1.0.tar.xz: a result and a report of every kind. Run it with release 0.1.0."""

import tarfile
import tempfile
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

import explainer_core as ex

rng = np.random.default_rng(0)
frame = pd.DataFrame({"x": rng.integers(0, 12, 60), "z": rng.integers(0, 8, 60)})
frame["kind"] = rng.choice(["p", "q"], 60)
y = (frame["x"] + 2 * (frame["kind"] == "p") + rng.normal(size=60)).round(1)
tables = {
    "regression": frame.assign(y=y),
    "binary": frame.assign(y=np.where(y > 6, "yes", "no")),
    "multiclass": frame.assign(y=pd.qcut(y, 3, ["low", "mid", "high"]).astype(str)),
}
small = {"forest": {"n_trees": 20}, "xgboost": {"n_trees": 10}}
registry = ex.Registry()
models = {
    (name, task): ex.fit(name, table, "y", **small.get(name, {}))
    for name, backend in registry.backends.items()
    for task, table in tables.items()
    if task in backend.tasks
}
numbers = {name: model for (name, task), model in models.items() if task == "regression"}
pair = [numbers["forest"], numbers["gam"]]

saved = {}
for method in registry.methods:
    for model in numbers.values():
        try:
            saved[method] = ex.explain(model, method)
            break
        except ex.NotApplicable:
            pass
saved["one_row"] = ex.explain(pair[0], "shap", rows=[0])
saved["compared"] = ex.compare(pair, "partial_dependence")
saved["leaderboard"] = ex.leaderboard(pair)
saved["public_result"] = saved["partial_dependence"].public()
for task in ("binary", "multiclass"):
    saved[f"report_{task}"] = ex.report(models["forest", task])
for name, model in numbers.items():
    saved[f"report_{name}"] = ex.report(model)
saved["report_compared"] = ex.report(*pair)
saved["report_public"] = saved["report_forest"].public()
chart = alt.Chart(frame).mark_point().encode(x="x", y="z")
saved["report_own"] = ex.Report("Own").heading("Chapter").text("*Words*").add(frame, chart)

with (
    tempfile.TemporaryDirectory() as folder,
    tarfile.open(Path(__file__).with_name("saved_0.1.0.tar.xz"), "w:xz") as packed,
):
    for name, one in saved.items():
        packed.add(one.save(Path(folder, f"{name}.json")), f"{name}.json")
