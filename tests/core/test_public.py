"""Nothing on a public page, in its CSV files or in public JSON rests on fewer than five rows."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.charts.bars import ranking

SECRETS = ("Person", "director", "Bailiff", "187654", "187,654", "91.37", "1951")


def staff(seed=0, count=150):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "name": [f"Person{max(at, 1):03}" for at in range(count)],
            "age": rng.uniform(20, 70, count),
            "role": rng.choice(["clerk", "analyst"], count),
            "unit": rng.choice(["North", "South"], count),
            "hired": rng.integers(1990, 2020, count),
            "kids": rng.integers(0, 3, count).astype(float),
        }
    )
    frame["salary"] = (
        3e4 + frame.age * np.where(frame.unit == "North", 500, 900) + rng.normal(0, 5e3, count)
    ).round()
    frame.loc[2, ["role", "age", "hired", "kids", "salary"]] = "director", 91.375, 1951, 9, 187_654
    frame.loc[3, "unit"], frame.loc[4, "kids"] = "Bailiff", np.nan
    return frame


def everything_in(report, tmp_path):
    page = str(report.to_html(runtime=None, public=True, row_tables=True))
    files = (
        base64.b64decode(text).decode() for text in re.findall(r'text/csv;base64,([^"]*)', page)
    )
    return " ".join([page, *files, report.save(tmp_path / "public.json", public=True).read_text()])


def shown(text):
    return [
        s
        for s in SECRETS
        if re.search(rf"(?<![\d.e]){re.escape(s)}" + (r"(?!\d)" if s[0] == "1" else ""), text)
    ]


@pytest.mark.parametrize(
    "backend", ["forest", "gam", "averaged_glm", "robust_regression", "xgboost"]
)
def test_no_row_can_be_told_from_a_report(backend, tmp_path):
    model = ex.fit(backend, staff(), "salary", **({"n_trees": 20} if backend == "forest" else {}))
    assert "name" not in model.features
    report = ex.report(model)
    assert not shown(everything_in(report, tmp_path))
    assert not shown(everything_in(ex.load(report.save(tmp_path / "whole.json")), tmp_path))
    public = report.public()
    assert len(public.findings) >= len(report.findings) - 1
    for before, after in zip(report.results, public.results, strict=True):
        # The most entangled parameters are those of the lone rows.
        assert after.drawings() or not before.drawings() or before.title == "Posterior pairs"
        assert not any(drawing.row_level for drawing in after.drawings())


@pytest.mark.parametrize("seed", range(3))
def test_every_point_has_five_rows(seed):
    frame = staff(seed, 60 + 100 * seed)
    model = ex.fit(
        "forest",
        frame,
        "salary",
        n_trees=10,
        weights=np.linspace(1, 40, len(frame)) if seed else None,
    )
    for method, name in [
        ("partial_dependence", "table"),
        ("ale", "table"),
        ("variable_dependence", "trend"),
        ("overview", "trend"),
    ]:
        table = ex.explain(model, method).public().all_tables[name]
        assert set(table["feature"]) == set(model.features)
        assert set(table["level"].dropna()) == {"clerk", "analyst", "North", "South"}
        for feature, curve in table.dropna(subset="value").groupby("feature"):
            values = np.sort(frame[feature].dropna())
            assert curve["value"].between(values[4], values[-5]).all()
        counts = table["n_rows"] if "n_rows" in table else table["share"] * len(frame)
        assert (counts.round(6) >= 5).all()
        assert not table["value"].isin(frame["age"]).any()


def test_a_smooth_keeps_its_curve_without_its_dots():
    model = ex.fit("gam", staff(), "salary")
    for method in ("smooth_terms", "overview", "variable_dependence"):
        result = ex.explain(model, method)
        marks = json.dumps([drawing.spec for drawing in result.public().drawings()])
        assert '"type": "line"' in marks and "flatten" not in marks


def test_coefficients_against_a_baseline_of_one_row_are_withheld():
    table = (
        ex.explain(ex.fit("gam", staff(), formula="salary ~ age + unit + role"), "coefficients")
        .public()
        .table
    )
    assert list(table["term"]) == ["age", "roleclerk"]


def test_groups_and_comparisons(tmp_path):
    models = [ex.fit("forest", staff(), "salary", n_trees=10), ex.fit("gam", staff(), "salary")]
    results = [
        ex.compare(models, "partial_dependence"),
        ex.compare(models, "shap"),
        ex.explain(models[1], "partial_dependence", features=["age", "role"], surface=True),
        ex.explain(models[1], "partial_dependence", features=["age"], ice=True, refits=5),
        *(
            ex.explain(models[0], "coplot", feature="age", given=g, partial=g == "kids")
            for g in ("role", "kids")
        ),
    ]
    assert not shown(everything_in(ex.Report().add(results), tmp_path))
    assert all(result.public().drawings() for result in results)
    assert all((result.public().tables["groups"]["n_rows"] >= 5).all() for result in results[-2:])


def test_a_result_on_a_few_rows_is_withheld_whole():
    frame = staff()
    public = ex.explain(
        ex.fit("gam", frame, "salary"), "partial_dependence", data=frame[:3]
    ).public()
    assert public.table.empty and not public.summary() and not public.drawings()


def test_an_outside_method_is_held_to_the_rule(tmp_path):
    def compute(context, options):
        frame = context.rows.frame
        means = frame.groupby("role", as_index=False).agg(estimate=("salary", "mean"))
        tables = {
            "by_kids": frame.groupby("kids", as_index=False).agg(estimate=("salary", "mean")),
            "top": pd.DataFrame({"oldest": [frame["age"].max()], "rows": [len(frame)]}),
        }
        said = [
            "The director earns most.",
            f"The top salary is {frame.salary.max():,.0f}.",
            "Pay varies.",
        ]
        return ex.Findings(means, said, tables=tables, details={"top": frame.salary.max()})

    def chart(result):
        return ranking(result.table, name="role", title="Pay", axis="mean")

    registry = ex.Registry()
    registry.register(ex.Method(name="pay", summary="", compute=compute, chart=chart))
    result = ex.explain(ex.fit("gam", staff(), "salary"), "pay", registry=registry)
    assert not shown(everything_in(ex.Report().add(result), tmp_path))
    public = result.public()
    assert public.sentences == ("Pay varies.",) and public.drawings()
    assert list(public.table["role"]) == ["analyst", "clerk"]
    assert list(public.tables["by_kids"]["kids"]) == [0, 1, 2]
