import base64
import csv
import html
import io
import json
import re
import shutil
import tarfile
from itertools import compress

import altair as alt
import attrs
import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.pages import notebook
from explainer_core.results.blocks import Failure, Picker
from tests.browser.pages import layered_report
from tests.support import DATA, REFERENCE, ROOT, mixed_table


@pytest.fixture(scope="module")
def forest():
    return ex.fit(
        "forest", mixed_table().set_axis([f"person{n}" for n in range(300)]), "y", n_trees=10
    )


def awkward_table():
    return pd.DataFrame(
        {
            "float": [1.2e-12, np.nan, -np.inf],
            "small": np.array([0.1, 2, 3], dtype="float32"),
            "whole": pd.array([2**60 + 1, None, 3], dtype="Int64"),
            "flag": [True, False, True],
            "text": ["=1+1", np.nan, "nan"],
            "level": pd.Categorical(["lo", None, "hi"], ["lo", "mid", "hi"], ordered=True),
            "bin": pd.cut([1, 5, 9], [0, 4, 10]),
            "when": pd.to_datetime(
                ["2020-01-01 10:00:00.5", None, "2021-06-01 00:00:00.0"]
            ).as_unit("us"),
            "zoned": pd.date_range("2020-03-28", periods=3, tz="Europe/Paris", unit="us"),
            "terms": [("a", "b"), (), ("c",)],
        },
        index=pd.Index(["p", "q", "r"], name="who"),
    )


def test_every_dtype_survives(tmp_path):
    loaded = ex.load(ex.Result(awkward_table(), title="Odd").save(tmp_path / "odd.json"))
    pd.testing.assert_frame_equal(loaded.table, awkward_table(), check_exact=True)


def test_a_report_loads_to_the_same_page(forest, tmp_path):
    report = ex.Report("T").heading("H").text("*a*").add(ex.explain(forest, "partial_dependence"))
    report.add(awkward_table(), alt.Chart(mixed_table()).mark_point().encode(x="x"))
    assert ex.load(report.save(tmp_path / "r.json")).to_html() == report.to_html()


def test_format_1_still_opens_without_its_plugin():
    report = ex.load(ROOT / "tests" / "core" / "format_1.json")
    swing, odd = report.results
    assert swing.provenance["method"] == "absent_method"
    assert list(swing.table["estimate"]) == [2.5, 1e-12]
    assert "Petal.Width" in alt.hconcat(swing.chart(), swing.chart()).to_json()
    assert "<svg" in swing.to_svg()
    pd.testing.assert_frame_equal(odd.table, awkward_table())
    assert [failure.title for failure in report.failures] == ["Broken"]


@pytest.mark.parametrize("draws", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_kind_that_the_first_release_saved_opens_whole(tmp_path, draws):
    with tarfile.open(REFERENCE / "saved_0.1.0.tar.xz") as packed:
        files = {member.name: packed.extractfile(member).read() for member in packed}
    assert len(files) == 40
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        stored, loaded = json.loads(content), ex.load(tmp_path / name)
        page = html.unescape(loaded.to_html(runtime=None))
        kept = [b for b in stored.get("blocks", [stored]) if b["kind"] == "explanation"]
        assert page.count('class="explainer-chart"') == sum(len(b["drawings"]) for b in kept), name
        assert all(text in page for text in stored.get("findings", ())), name
        assert loaded.public().to_html(runtime=None)
        for old, result in zip(kept, getattr(loaded, "results", [loaded]), strict=True):
            assert list(result.notes) == old["notes"] and list(result.sentences) == old["sentences"]
            assert all(text in page for text in old["sentences"]), name
            # In a report, a model's note stands once, without its label.
            assert all(n in page or n.split(": ", 1)[-1] in page for n in old["notes"]), name
            for key, table in old["tables"].items():
                own = result.all_tables[key]
                assert list(own) == [column["name"] for column in table["columns"]]
                for column in table["columns"]:
                    values = column["values"]
                    if column["dtype"] != "category":
                        plain = [not isinstance(value, dict | None) for value in values]
                        assert own[column["name"]][plain].tolist() == [*compress(values, plain)]
            assert [d.spec for d in result.drawings()] == [d["spec"] for d in old["drawings"]]
            if old["drawings"] and (draws or name == "vimp.json"):
                assert "<svg" in result.to_svg(), name


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "Upgrade"), ("[1]", "damaged"), ('{"for', "damaged")],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "x.json").write_text(content)
    with pytest.raises(ex.ExplainerError, match=message):
        ex.load(tmp_path / "x.json")


def test_pictures_and_specs(forest, tmp_path):
    result = ex.explain(forest, "partial_dependence", features=["x", "colour"])
    assert result.save(tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "colour" in result.save(tmp_path / "a.svg").read_text("utf-8")
    assert alt.Chart.from_dict(result.to_spec()).to_dict()["concat"]
    assert (result.chart() & result.chart()).configure_axis(grid=False).to_dict()["vconcat"]


def test_exported_text_is_never_a_formula(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "\t=x", "a\r=b", "-1", "plain"]
    table = pd.DataFrame({"=head": pd.Categorical(cells), "number": -1.5})
    written = ex.Result(table, title="T").save(tmp_path / "t.csv").read_bytes().decode()
    rows = list(csv.reader(io.StringIO(written, newline="")))
    assert [row[0] for row in rows] == ["'" + c for c in ["=head", *cells[:5]]] + cells[5:]
    assert rows[1][1] == "-1.5"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "r.html").write_text("old")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ex.Report("New").save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_table_that_was_read_is_never_overwritten(tmp_path):
    path = shutil.copy(DATA / "iris.csv", tmp_path)
    result = ex.explain(
        ex.fit("forest", ex.read_table(path), "Species", n_trees=5), "minimal_depth"
    )
    with pytest.raises(ex.ExplainerError, match="never overwritten"):
        result.save(path)
    assert str(tmp_path) not in result.save(tmp_path / "r.json").read_text()


def test_a_page_holds_only_what_is_drawn(forest):
    private = forest.data.assign(secret="hush", twice=2)
    chart = alt.Chart(private).transform_calculate(z="datum.twice").mark_point().encode(x="x")
    page = ex.report(forest).add(chart).to_html(runtime=None)
    assert "hush" not in page and "person1" not in page and '"twice":2' in page


def test_row_level_content_is_offered_on_request_and_never_in_public(forest):
    def offered(page):
        return [base64.b64decode(text).decode() for text in re.findall(r'base64,([^"]*)', page)]

    ice = ex.explain(forest, "partial_dependence", features="x", ice=3)
    report = ex.Report().add(ice, pd.DataFrame({"name": ["Private"]}))
    report.add(pd.DataFrame({"group": ["Everyone"]}), row_level=False)
    assert not any("row," in text for text in offered(report.to_html(runtime=None)))
    assert any("row," in text for text in offered(report.to_html(runtime=None, row_tables=True)))
    public = report.to_html(runtime=None, public=True, row_tables=True)
    assert "Everyone" in public and "Private" not in public and '"curve"' not in public
    assert not any("row," in text for text in offered(public))


def test_folds_pickers_cards_and_the_lead_load_to_the_same_page(tmp_path):
    report = layered_report()
    report.findings += ["Plain.", ex.Note("Mind this.", "caution")]
    report.blocks.append(
        Picker("Outer", [("one", [Picker("Inner", {"a": [Failure("F", "why")]})])])
    )
    loaded = ex.load(report.save(tmp_path / "r.json"))
    assert loaded.to_html(runtime=None) == (page := report.to_html(runtime=None))
    titles = ["a", "picked", "unpicked", "Depth", "Wide", "Drivers"]
    assert [result.title for result in loaded.results] == titles
    assert [failure.title for failure in loaded.failures] == ["F"]
    assert page.index("Mind this.") < page.index("Findings<")
    assert "why" not in loaded.public().failures[0].reason


def test_public_pages_keep_folds_and_captions_and_drop_pickers_of_rows(forest):
    curves = ex.explain(forest, "partial_dependence", features=["x"]).drawn()
    card = attrs.evolve(curves.drawings()[0], caption="It matters.")
    report = ex.Report(lead=curves).heading("Deep", folded=True)
    report.picker("Feature", {"x": attrs.evolve(curves, draw=(card,)), "Ann": awkward_table()})
    report.heading("Cases").text("Pick a row.").picker(
        "Row", {"Bob": ["Bob is 40.", awkward_table()]}
    )
    public = report.public()
    fold, picker = public.blocks
    assert fold.folded and [name for name, _ in picker.choices] == ["x"] and public.lead.drawings()
    page = public.to_html(runtime=None)
    assert "It matters." in page and not re.search("Ann|Bob|Cases", page.split("<body>")[1])


def test_a_caption_that_quotes_a_rare_level_is_not_published():
    frame = mixed_table().astype({"colour": object})
    frame.loc[0, "colour"] = "heliotrope"
    model = ex.fit("forest", frame, "y", n_trees=5)
    curves = ex.explain(model, "partial_dependence", features=["colour"]).drawn()
    card = attrs.evolve(curves.drawings()[0], caption="It is highest for heliotrope.")
    page = attrs.evolve(curves, draw=(card,)).to_html(runtime=None, public=True)
    assert "explainer-chart" in page and "heliotrope" not in page


def test_each_download_has_a_name_of_its_own(forest):
    result = ex.explain(forest, "minimal_depth")
    page = ex.Report().add(result, result).picker("Model", {"A": result}).to_html(runtime=None)
    names = re.findall(r'download="(.*?)"', page)
    assert len(set(names)) == len(names) >= 3 and "a-minimal-depth.csv" in names


def test_figures_and_pictures(tmp_path):
    from matplotlib.figure import Figure

    axes = Figure(figsize=(3, 2)).subplots()
    axes.figure.savefig(tmp_path / "p.jpg")
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"/>'
    report = ex.Report().add(axes.figure, axes, tmp_path / "p.jpg", svg, description="Mine")
    page = ex.load(report.save(tmp_path / "r.json")).to_html()
    kinds = re.findall(r'<img [^>]*src="data:image/(\w+)[^>]* alt="Mine"', page)
    assert kinds == ["png", "png", "jpeg", "svg"] and "<script" not in page
    assert "<img" not in report.to_html(public=True)
    for wrong, message in ((b"text", "no picture"), (tmp_path / "absent.png", "Cannot read")):
        with pytest.raises(ex.ExplainerError, match=message):
            report.add(wrong)


def test_one_notebook_output_carries_the_runtime_until_its_cell_runs_again(monkeypatch):
    monkeypatch.setattr(notebook, "_carrier", None)
    carried = []
    for place in [("a", 1), ("a", 1), ("b", 2), ("a", 3), ("b", 4)]:
        monkeypatch.setattr(notebook, "_running_cell", lambda place=place: place)
        carried.append(bool(notebook.runtime_if_due()))
    assert carried == [True, False, False, True, False]
