"""Nothing on a public page, in its CSV files or in public JSON rests on fewer than five rows."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.charts.bars import ranking

ROOT = Path(__file__).parents[2]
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
@pytest.mark.sweep
def test_no_row_can_be_told_from_a_report(backend, tmp_path):
    model = ex.fit(backend, staff(), "salary", **({"n_trees": 20} if backend == "forest" else {}))
    assert "name" not in model.features
    report = ex.report(model)
    assert not shown(everything_in(report, tmp_path))
    assert not shown(everything_in(ex.load(report.save(tmp_path / "whole.json")), tmp_path))
    public = report.public()
    assert len(public.findings) >= len(report.findings) - 1
    aggregates = [result for result in report.results if result.provenance["method"] != "cases"]
    for before, after in zip(aggregates, public.results, strict=True):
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
        levels = set(table["level"].dropna())
        assert levels <= {"clerk", "analyst", "North", "South"}
        # Of plain means, one common level for each feature covers for the rare ones.
        assert len(levels) == (2 if name == "trend" else 4)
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


def salaries(**columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(22, 60, 150), "sex": rng.choice(["F", "M"], 150)})
    frame["salary"] = (30_000 + 500 * frame["age"] + rng.normal(0, 3_000, 150)).round()
    frame.loc[1, "salary"] = 123_457
    return frame.assign(**columns)


def figures(result):
    tables = [table.select_dtypes("number") for table in result.all_tables.values()]
    return np.concatenate([table.to_numpy(float).ravel() for table in tables])


def test_one_row_in_a_cell_of_crossed_columns():
    frame = salaries(dept=np.resize(["Ops", "Tech"], 150))
    frame.loc[frame["dept"] == "Tech", "sex"] = "M"
    frame.loc[1, "sex"] = "F"
    gam = ex.fit("gam", frame, formula="salary ~ dept * sex + age")
    assert ex.explain(gam, "coefficients").public().table["term"].tolist() == ["age"]
    assert "F" not in {*ex.explain(gam, "relative_risk").public().table["level"]}
    forest = ex.fit("forest", frame, "salary", n_trees=10)
    surface = ex.explain(forest, "partial_dependence", features=["dept", "sex"], surface=True)
    cells = surface.public().table[["level", "level_2"]].agg(" ".join, axis=1)
    assert sorted(cells) == ["Ops F", "Ops M", "Tech M"]


def test_a_users_own_summaries():
    frame = salaries(kids=np.where(np.arange(150) == 1, 9, np.arange(150) % 3))
    for table in (frame.describe(), frame.groupby("kids")["salary"].agg(["mean", "size"])):
        (block,) = ex.Report("t").add(table, row_level=False).public().blocks
        assert len(block.table) and 123_457 not in figures(block)


@pytest.mark.parametrize("others", [["no"], ["no", "partly", "twice"], [0]])
def test_no_lone_row_is_found_by_subtraction(others):
    frame = salaries(leave=np.resize(others, 150))
    frame.loc[1, "leave"] = 1 if others == [0] else "yes"
    public = ex.explain(ex.fit("forest", frame, "salary", n_trees=5), "overview").public()
    lines = public.tables["trend"].query("feature == 'leave'")
    assert 150 * (1 - lines["share"].sum()) >= 5
    assert len(others) > 1 or "leave" not in {*public.tables["association"]["feature_2"]}


def test_a_rounded_point_has_its_own_estimate():
    tail = [5.1, 12.3, 21.7, 33.3, 41.9, 58.4, 66.2, 79.5, 85.1, 93.1]
    model = ex.wrap(lambda rows: rows["x"] / 10, pd.DataFrame({"x": [0.0] * 990 + tail}))
    table = ex.explain(model, "partial_dependence").public().table
    assert len(table) > 1 and table["value"].is_unique and not table["value"].isin(tail).any()
    assert_allclose(table["estimate"], table["value"] / 10)


def test_a_curve_thinned_to_nothing_is_not_called_flat():
    model = ex.wrap(lambda rows: rows["x"] / 10, pd.DataFrame({"x": [0.0] * 997 + [20, 50, 90]}))
    assert ex.explain(model, "partial_dependence").public().summary() == ""


def test_ordinary_sentences_stay():
    frame = ex.read_table(ROOT / "examples/data/boston.csv")
    frame["remark"] = ["mean", "error", "model", "most", *(f"Note {at}" for at in range(502))]
    frame["seen"] = pd.date_range("2020-01-01", periods=506, freq="min")
    model = ex.fit("gam", frame, "medv", features=["lstat", "rm", "dis", "nox", "seen"])
    for method in ("performance", "vimp", "smooth_terms", "overview", "shap"):
        result = ex.explain(model, method)
        assert result.public().sentences[0] == result.sentences[0]
    assert "seen" in ex.explain(model, "partial_dependence", features=["seen"]).public().summary()


def test_the_rows_given_have_extremes_of_their_own():
    frame = salaries()
    model = ex.fit("forest", frame, "salary", n_trees=5)
    few = frame[frame["age"] > 50].head(12)
    assert (
        ex.explain(model, "overview", data=few).public().table[["min", "max"]].isna().all(axis=None)
    )


def test_an_outcome_of_two_rows_is_not_described():
    frame = salaries(left=np.where(np.arange(150) < 2, "yes", "no"))
    public = ex.explain(ex.fit("forest", frame, "left", n_trees=9), "performance").public()
    assert not public.summary() and public.table.empty
