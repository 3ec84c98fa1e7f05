"""Models, explanations, tables and charts that users make themselves."""

import datetime

import altair as alt
import numpy as np
import pandas as pd
import pytest
import vl_convert
from numpy.testing import assert_allclose

import explainer_core as ex

FRAME = pd.DataFrame(
    {
        "x": [1.0, 2, 3, 4],
        "my col": [4.0, 1, np.nan, 2],
        "a.b": [2.0, 3, 5, 7],
        "geometry": list("ppqq"),
        "right": "secret",
        "mean": "secret",
    }
)


class Doubling:
    label, task, features = "doubling", "regression", ("x",)
    data = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0) * 2})

    def predict(self, frame, scale="response"):
        return 2 * frame["x"].to_numpy()


def test_a_model_needs_only_five_members():
    registry = ex.Registry()
    registry.register(ex.Backend(name="doubling", summary="", fit=lambda *_: Doubling()))
    fitted = ex.fit("doubling", Doubling.data, "y", registry=registry)
    curves = ex.compare([Doubling(), fitted], "partial_dependence", grid={"x": [1, 4]}).table
    assert_allclose(curves["estimate"], [2, 8, 2, 8])
    scores = ex.explain(Doubling(), "performance").table.set_index("metric")["estimate"]
    assert scores["rmse"] == 0


def test_an_explanation_needs_no_title_and_no_chart():
    class Count:
        table, notes = pd.DataFrame({"estimate": [77]}), ()
        tables = provenance = {}  # noqa: RUF012
        to_html = save = chart = lambda self: None

        def summary(self):
            return "Counted."

    page = ex.Report().add(Count()).to_html()
    assert "Counted." in page and ">77<" in page


@pytest.mark.parametrize(
    "compute",
    [
        lambda context, _: context.explain("performance"),
        lambda context, _: context.explain("performance").table,
    ],
)
def test_a_method_may_return_a_table_or_another_result(compute):
    registry = ex.Registry()
    registry.register(ex.Method(name="again", summary="", compute=compute))
    result = ex.explain(Doubling(), "again", registry=registry)
    assert result.title == "Again" and "rmse" in set(result.table["metric"])


POINTS = alt.Chart(FRAME).mark_point()


@pytest.mark.parametrize(
    "chart",
    [
        POINTS.encode(x=alt.X("x", axis=alt.Axis(labelExpr="datum + 'k'", orient="top"))),
        POINTS.encode(x="mean(x)", color=alt.Color("geometry", legend=alt.Legend(orient="right"))),
        POINTS.encode(x=alt.X(field="['a.b']", type="quantitative")),
        POINTS.transform_calculate(z="datum ['my col'] + datum . x").encode(x="z:Q"),
        POINTS.transform_fold(["x", "my col"]).encode(x="key:N", y="value:Q"),
        POINTS.encode(x=alt.X(alt.repeat(), type="quantitative")).repeat(["x", "my col"]),
    ],
)
def test_a_chart_draws_the_same_without_its_unused_columns(chart):
    spec = ex.Report().add(chart).results[0].drawings()[0].spec
    assert "secret" not in str(spec)
    assert vl_convert.vegalite_to_svg(spec) == vl_convert.vegalite_to_svg(chart.to_dict())


def test_a_computed_name_keeps_every_column():
    chart = POINTS.transform_calculate(z="datum['my' + ' col']").encode(x="z:Q")
    assert "my col" in ex.Report().add(chart).results[0].drawings()[0].spec["data"]["values"][0]


def test_bins_are_drawn_as_text_and_a_chart_needs_a_mark():
    binned = alt.Chart(pd.DataFrame({"bin": pd.cut(FRAME["x"], [0, 2, 4])}))
    assert "(0, 2]" in ex.Report().add(binned.mark_bar().encode(x="bin")).to_html(runtime=None)
    with pytest.raises(ex.ExplainerError, match="no mark"):
        ex.Report().add(binned)


def test_own_tables_print_and_load_whole(tmp_path):
    grouped = FRAME.groupby("geometry")[["x"]].agg(["sum"]) * 100_000
    dated = pd.DataFrame({"day": [datetime.date(2020, 1, 2)]}).rename_axis(columns="what")
    report = ex.Report().add(grouped, dated)
    assert ">x sum<" in report.to_html() and ">300,000<" in report.to_html()
    pd.testing.assert_frame_equal(ex.load(report.save(tmp_path / "r.json")).results[1].table, dated)


def test_a_faulty_method_fails_its_own_section_only():
    table, registry = pd.DataFrame({"estimate": [1]}), ex.Registry(installed=False)
    for name, fault in {
        "absent": {"compute": "no_such_module:compute"},
        "listed": {"compute": lambda *_: ex.Findings(table, tables={"more": [1]})},
        "undrawn": {"compute": lambda *_: table, "chart": lambda _: None},
    }.items():
        registry.register(ex.Method(name=name, summary="", section=ex.Section(), **fault))
    report = ex.report(ex.wrap(Doubling().predict, Doubling.data, "y"), registry=registry)
    assert [failure.title for failure in report.failures] == ["Absent", "Listed"]
    assert "no_such_module:compute cannot be loaded" in report.to_html()


def test_a_report_never_overwrites_the_file_of_a_table_in_it(tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "link.html").symlink_to("rows.csv")
    with pytest.raises(ex.ExplainerError, match="is an input"):
        ex.Report().add([ex.read_table(tmp_path / "rows.csv")]).save(tmp_path / "link.html")


@pytest.mark.parametrize(
    ("path", "options"), [(None, {}), ("a" * 300 + ".html", {}), ("a.html", {"runtim": "cdn"})]
)
def test_a_bad_request_to_save_is_refused(path, options):
    with pytest.raises(ex.ExplainerError):
        ex.Report().save(path, **options)
