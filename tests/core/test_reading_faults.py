"""Files that a guessing reader gets wrong without a word."""

import openpyxl
import pandas as pd
import pytest

import explainer_core as ex


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        return ex.read_table(tmp_path / name, **options)

    return read


def column(read, *cells, **options):
    return read(
        "t;y\n" + "".join(f"{cell};{3 * at % 7}\n" for at, cell in enumerate(cells)), **options
    )["t"]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-01-31 10:00 GMT+0200", "2024-01-31 08:00"),
        ("2024-01-31 10:00 UTC-5", "2024-01-31 15:00"),
        ("2024-01-31T10:00-05:00", "2024-01-31 15:00"),
        ("2024-01-31 10:00:00-05:00", "2024-01-31 15:00"),
        ("2024-01-31 10:00:01.25 +05:30", "2024-01-31 04:30:01.25"),
        ("2024-01-31T10:00:00.123456789Z", "2024-01-31 10:00:00.123456"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("Sept. 3, 2024 12:05 pm", "2024-09-03 12:05"),
        ("15-Feb-70", "1970-02-15"),
        ("15FEB70", "1970-02-15"),
        ("15/02/70", "1970-02-15"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_moments(read, cell, moment):
    assert column(read, cell, cell)[0] == pd.Timestamp(moment)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-02 13:00-14:00", "2024-02-01 10:00-11:00"],
        ["2024-02-02 13:00 - 14:00", "2024-02-01 10:00 - 11:00"],
        ["2024-02-02 13:00 EST", "2024-02-01 10:00 CET"],
        ["12 Marketing 24", "13 Decks 22"],
        ["89014103211118510720", "89014103211118510721"],
        ["9007199254740992", "9007199254740993"],
        ["038.9", "038.90", "250.0"],
    ],
)
def test_what_a_date_or_a_number_would_spoil_stays_text(read, cells):
    assert column(read, *cells).tolist() == cells


@pytest.mark.parametrize("late", ["038.90", "9007199254740993"])
def test_a_code_far_down_and_beside_a_gap(read, late):
    values = column(read, *range(3000), "", late)
    assert values.iloc[-1] == late and values.isna().sum() == 1


def test_padded_measurements_are_numbers(read):
    assert column(read, "07.50", "12.25").tolist() == [7.5, 12.25]


def test_a_short_year_may_come_first(read):
    for cells in (["24-01-31", "24-02-15"], ["24/01/31", "24/02/15"]):
        with pytest.raises(ex.ExplainerError, match="--dates ymd"):
            column(read, *cells)
        assert column(read, *cells, dates="ymd")[1] == pd.Timestamp("2024-02-15")
    assert column(read, "31/01/24", "15/02/24")[1] == pd.Timestamp("2024-02-15")


@pytest.mark.parametrize("sep", "\t,")
@pytest.mark.parametrize("closing", ['nice 5"', 'a 5" disk', "never"])
def test_a_stray_quotation_mark_loses_no_row(read, sep, closing):
    cells = ['"Great', "fine", "bad", closing, "ok", "meh"]
    content = f"t{sep}y\n" + "".join(f"{cell}{sep}{at % 4}\n" for at, cell in enumerate(cells))
    with pytest.raises(ex.ExplainerError, match="--quotes text"):
        read(content)
    assert read(content, quotes="text")["t"].tolist() == cells


def test_quotation_marks_that_join_cells(read):
    with pytest.raises(ex.ExplainerError, match=r"Row 3 .* 1 cell"):
        read('t,u\na,b\n"Great,5"\nc,d\n')
    assert read('n,t\n1,"a\nb,c"\n2,d\n5,e\n', quotes="enclose")["t"][0] == "a\nb,c"


@pytest.mark.parametrize(
    "content",
    ['{"x":1,"y":0}\n{"x":2,"y":1}\n', '[\n{"x":1,"y":0},\n{"x":2,"y":1}]', "<html>a,b\n1,2"],
)
def test_other_kinds_of_text_are_refused(read, content):
    with pytest.raises(ex.ExplainerError, match="JSON, XML or HTML"):
        read(content)


def test_a_long_cell(read):
    assert len(column(read, '"' + "word; " * 30_000 + 'x"', "short")[0]) == 180_001


@pytest.mark.parametrize("name", ["data.ods", "data.xlsx"])
def test_an_open_document_workbook_under_any_name(tmp_path, name):
    frame = pd.DataFrame({"a": ["x", "y"], "b": [1.5, 4.0]})
    frame.to_excel(tmp_path / "made.ods", index=False)
    pd.testing.assert_frame_equal(
        ex.read_table((tmp_path / "made.ods").rename(tmp_path / name)), frame
    )


@pytest.mark.parametrize("stray", ["Z1048576", "XFD200"])
def test_a_stray_cell_is_named_before_the_sheet_is_loaded(tmp_path, stray):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *([at, at % 3] for at in range(300))]:
        book.active.append(row)
    book.active[stray] = "x"
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(ex.ExplainerError, match=f"Cell {stray} "):
        ex.read_table(tmp_path / "data.xlsx")


def test_the_last_day_of_all_is_drawn(read):
    rows = "".join(
        f"{'9999-12-31' if at % 4 else f'2020-01-{at % 28 + 1:02}'},{at % 7}\n" for at in range(60)
    )
    report = ex.report(ex.fit("forest", read("until,y\n" + rows), "y", n_trees=5))
    assert not report.failures
    assert "9999-12-31" in report.to_html(runtime=None)


def test_no_file_that_was_read_is_saved_over(read, tmp_path):
    content = "x,y\n" + "".join(f"{at},{at % 5}\n" for at in range(30))
    fitted, other = read(content), read(content, "other.csv")
    model = ex.wrap(lambda d: d.x, fitted, "y", holdout=(other[["x"]], other["y"].to_numpy()))
    for result in (ex.explain(model, "performance"), ex.explain(model, "shap", rows=other[:1])):
        with pytest.raises(ex.ExplainerError, match="is an input"):
            result.save(tmp_path / "other.csv")
    assert (tmp_path / "other.csv").read_text() == content
    # A file of our own may be read back and written again.
    ex.read_table(ex.explain(model, "performance").save(tmp_path / "out.csv"))
    result.save(tmp_path / "out.csv")


def test_an_address_of_several_lines_is_one_cell(read):
    address = "12 High St, Flat 2\nLondon, UK"
    assert read(f'i,v\n1,"{address}"\n2,"x"\n3,y\n')["v"].tolist() == [address, "x", "y"]


def test_json_lines_of_arrays_are_refused(read):
    with pytest.raises(ex.ExplainerError, match="JSON"):
        read("[0,1]\n[1,2]\n[3,4]\n")
