import csv
import datetime
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import explainer_core as ex
from explainer_core.data import frames
from tests.support import DATA, table

CLEAN = "town,n,share\nKöln,1200,0.5\nNone,3,\nBern,-7,1234.25\n"
EXPECTED = pd.DataFrame(
    {"town": ["Köln", "None", "Bern"], "n": [1200, 3, -7], "share": [0.5, np.nan, 1234.25]}
)
CELLS = [["town", "n", "share"], ["Köln", 1200, 0.5], ["None", 3, None], ["Bern", -7, 1234.25]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ex.read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(merge=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            if merge:
                sheet.merge_cells(merge)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv")), ids=lambda path: path.stem)
def test_clean_files_read_as_pandas_reads_them(path):
    frame = ex.read_table(path)
    assert_frame_equal(frame, table(path.stem), check_exact=True)
    assert frame.attrs["notes"] == []


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("town", '"town"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", " \n"),
        CLEAN.replace("\n", "\n\n   \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("share,", "share"),
        CLEAN.replace("share", "share,"),
        CLEAN.replace("ö", "o\u0308").replace("-7", "−7"),
        CLEAN.replace("share\n", "share\n-,-,-\n"),
        "Towns\n\n" + CLEAN,
        "Towns, 2024\n" + CLEAN,
        'Towns,,\n"Made\nby hand",today,\n' + CLEAN + ",,\nSource: a census,,\n",
        *(
            CLEAN.replace("3,\n", f"3,{gap}\n")
            for gap in ("NA", "n/a", "#DIV/0!", ".", "-", "NULL")
        ),
        'town,n,share\nKöln,"1,200",0.5\nNone,3,\nBern,-7,"1,234.25"\n',
        "town;n;share\nKöln;1.200;0,5\nNone;3;\nBern;-7;1.234,25\n",
        "town;n;share\nKöln;1\xa0200;0,5\nNone;3;\nBern;-7;1 234,25\n",
        'town,n,share\nKöln,"$1,200",0.5%\nNone,$3,\nBern,-$7,1234.25%\n',
        '"","town","n","share"\n"1","Köln",1200,0.5\n"2","None",3,NA\n"3","Bern",-7,1234.25\n',
        '"town","n","share"\n"1","Köln",1200,0.5\n"2","None",3,NA\n"3","Bern",-7,1234.25\n',
    ],
)
def test_other_forms_give_the_clean_table(read, content):
    assert_frame_equal(read(content), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.replace("3,\n", "3,lost\n") + "Rom,1,2\n", "Row 3 .*'share'.*'lost'.*--missing", {}),
        (CLEAN.replace("3,\n", "3,lost\n"), "--missing lost", {"missing": ["lost"]}),
        (CLEAN + "Total,1196,\n", "Row 5 .*'Total'.*--totals drop", {"totals": "drop"}),
        (CLEAN + "town,n,share\n", "Row 5 repeats the header.*--skip 5", {"skip": [5]}),
        (CLEAN.replace("share\n", "share\n,k,%\n"), "Row 2 .*'k'.*--skip 2", {"skip": ["2"]}),
        (
            CLEAN.replace("share", "n"),
            "'n', in columns 2 and 3.*--names",
            {"names": list(EXPECTED)},
        ),
        (CLEAN.encode("cp1252"), "Line 2 .*K.ln.*--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not UTF-8.*--encoding", {"encoding": "utf-16"}),
        (CLEAN + "Rom,1\n", "Row 5 .*2 cells.*--skip 5", {"skip": "5-6"}),
        (CLEAN + "Rom,1,2,3\n", "Row 5 .*4 cells", {"skip": [5]}),
        (CLEAN.partition("\n")[2], "Row 1 .*--header 0", {"header": 0, "names": list(EXPECTED)}),
    ],
)
def test_ambiguity_names_the_cell_and_the_option_that_settles_it(read, content, message, options):
    with pytest.raises(ex.ExplainerError, match=message):
        read(content)
    if options:
        assert_frame_equal(read(content, **options), EXPECTED)


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_a_lone_mark_before_three_digits_is_not_guessed(read, mark, other):
    content = f"a;b\n1{mark}234;1\n5;2\n"
    with pytest.raises(ex.ExplainerError, match=r"Row 2 of column 'a'.*--decimal"):
        read(content)
    assert read(content, decimal=mark)["a"][0] == 1.234
    assert read(content, thousands=mark)["a"][0] == 1234
    assert read(content + f"6;0{mark}5\n")["a"][0] == 1.234
    assert read(content + f"6;0{other}5\n")["a"][0] == 1234


def test_a_scale_with_an_open_top_is_text_and_a_stray_plus_is_not(read):
    frame = read("kids,y\n0,1\n1,2\n2,3\n3+,4\n1,5\n0,6\n")
    assert frame["kids"].tolist() == ["0", "1", "2", "3+", "1", "0"]
    assert "3+" in frame.attrs["notes"][0]
    with pytest.raises(ex.ExplainerError, match="does not fit"):
        read("kids,y\n0,1\n1,2\n7,3\n3+,4\n1,5\n0,6\n")


def test_an_old_end_of_file_mark_is_no_part_of_a_cell(read):
    assert read("a,b\n1,2.5\n3,4.5\x1a")["b"].tolist() == [2.5, 4.5]


def test_an_unlabelled_sum_is_flagged(read):
    content = "a,b\n1,10\n2,20\n4,40\n7,70\n"
    with pytest.raises(ex.ExplainerError, match=r"Row 5 .*sum of the rows above"):
        read(content)
    assert read(content, totals="drop")["a"].tolist() == [1, 2, 4]
    assert len(read(content, totals="keep")) == 4
    assert len(read("kind,n\ntotal,1\npartial,5\ntotal,2\n")) == 3


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d %Y"]
)
def test_dates(read, form):
    days = pd.to_datetime(["2024-02-01", "2023-12-31"])
    frame = read(f"day,n\n{days[0]:{form}},1\n{days[1]:{form}},2\n,3\n")
    assert frame["day"].tolist() == [*days, pd.NaT]


def test_the_order_of_a_date_is_not_guessed(read):
    content = "day,n\n01/01/2024,1\n01/02/2024 3:30 PM,2\n"
    with pytest.raises(ex.ExplainerError, match=r"Row 3 .*01/02/2024.*--dates dmy"):
        read(content)
    assert read(content, dates="dmy")["day"][1] == pd.Timestamp("2024-02-01 15:30")
    assert read(content, dates="mdy")["day"][1] == pd.Timestamp("2024-01-02 15:30")
    with pytest.raises(ex.ExplainerError, match=r"Row 4 .*2024-02-30"):
        read("day,n\n2024-02-01,1\n2024-02-02,2\n2024-02-30,4\n")


def test_codes_levels_and_booleans(read):
    content = "zip,land,ok,sign,kids\n01234,NA,TRUE,+,1\n10001,DE,false,-,2\n20002,FR,,+,4+\n"
    frame = read(content, text=["Land", "kids"])
    assert frame["zip"].tolist() == ["01234", "10001", "20002"]
    assert frame["land"].tolist() == ["NA", "DE", "FR"]
    assert frame["ok"].tolist() == [True, False, pd.NA]
    assert frame["sign"].tolist() == ["+", "-", "+"]
    assert frame["kids"].tolist() == ["1", "2", "4+"]
    assert read("a,b\n-999,1\n2,3\n", missing=["-999"])["a"].isna().tolist() == [True, False]


def test_a_word_in_most_rows_does_not_turn_numbers_into_levels(read):
    content = "a;b\n" + "".join(f"{row},5;1\nlost;2\nlost;3\n" for row in range(12))
    with pytest.raises(ex.ExplainerError, match="--missing lost"):
        read(content)
    assert read(content, missing=["lost"])["a"].max() == 11.5


def test_names_of_rows_and_columns(read):
    assert read(",mpg\nFiat,32.4\nVolvo,21.4\n").index.tolist() == ["Fiat", "Volvo"]
    assert list(read("a,,c\n1,2,3\n4,5,6\n")) == ["a", "column 2", "c"]
    assert list(read("land,2019,2020\nDE,2,3\nFR,5,6\n")) == ["land", "2019", "2020"]
    assert list(read('"a" "b"\n"1" 2 "x y"\n"2" 3 "z"\n', "data.txt")) == ["a", "b"]
    assert read("a\n1.5\n\n2\n")["a"].tolist() == [1.5, 2]


def test_surprises_far_below_the_first_rows(read):
    start = "a;b\n" + "".join(f"{row};7\n" for row in range(3000))
    assert read(start + "1,6;7\n")["a"].iloc[-1] == 1.6
    assert read(start + "01234;7\n")["a"].iloc[-1] == "01234"
    with pytest.raises(ex.ExplainerError, match=r"Row 3002 .*--decimal"):
        read(start + "1.000;7\n")
    with pytest.raises(ex.ExplainerError, match=r"Row 3003 .*'lost'"):
        read(start + "\nlost;7\n")


@pytest.mark.parametrize("seed", range(12))
def test_what_pandas_writes_comes_back_exactly(read, seed):
    rng = np.random.default_rng(seed)
    words = ["a,b", "c;d", 'e"f', "g\nh", "i\tj", "None", "残鸽", None]
    frame = pd.DataFrame(
        {
            "word": pd.Series(rng.choice(np.array(words), 300), dtype="str"),
            "real": rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300),
            "whole": rng.integers(-(2**62), 2**62, 300),
            "flag": rng.random(300) < 0.5,
            "gappy": np.where(rng.random(300) < 0.5, np.nan, rng.random(300)),
        }
    )
    sep = ",;\t"[seed % 3]
    content = frame.to_csv(
        sep=sep,
        decimal="," if sep == ";" else ".",
        index=seed % 2 == 0,
        quoting=csv.QUOTE_ALL if seed % 4 == 0 else csv.QUOTE_MINIMAL,
    )
    assert_frame_equal(read(content), frame, check_exact=True)


def test_workbooks(workbook):
    assert_frame_equal(ex.read_table(workbook(data=CELLS, notes=[["By hand"]])), EXPECTED)
    shifted = [[None, "Towns"], [], *([None, *row] for row in CELLS), [], [None, "Source: none"]]
    assert_frame_equal(ex.read_table(workbook(data=shifted)), EXPECTED)
    day = datetime.datetime(2024, 2, 1)
    rows = [["day", "x", "ok", "group"], [day, 1.234, True, "a"], [day, "2", False, None]]
    frame = ex.read_table(workbook(data=rows, merge="D2:D3"))
    assert frame.to_numpy().tolist() == [[day, 1.234, True, "a"], [day, 2, False, "a"]]
    with pytest.raises(ex.ExplainerError, match="Cell B5 holds a formula"):
        ex.read_table(workbook(data=[*CELLS, ["Rom", "=B2+1", 1]]))


@pytest.mark.parametrize("notes", [[], [["Read me"], ["By hand"]], [["Year", 2024], ["By", "us"]]])
def test_a_first_sheet_that_is_no_table(workbook, notes):
    path = workbook(notes=notes, data=CELLS)
    with pytest.raises(ex.ExplainerError, match=r"first sheet, 'notes'.*--sheet data"):
        ex.read_table(path)
    for sheet in ("Data", "2"):
        assert_frame_equal(ex.read_table(path, sheet=sheet), EXPECTED)


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    frame = EXPECTED.assign(size=pd.Categorical(list("SLM"), list("SML"), ordered=True))
    frame.set_index("town").to_parquet(tmp_path / "data.parquet")
    assert_frame_equal(ex.read_table(tmp_path / "data.parquet"), frame)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n \n", {}, "empty"),
        ("a,b\n", {}, "empty"),
        ('a,b\n1,2\n3,"x\n4,5\n', {}, "quotation mark"),
        (b"PK\x03\x04broken", {}, "not a workbook"),
        (b"PAR1broken", {"name": "data.parquet"}, "not valid Parquet"),
        (CLEAN, {"encoding": "hex"}, "Unknown encoding"),
        (CLEAN, {"sep": ";;"}, "one mark"),
        (CLEAN, {"sheet": "a"}, "does not apply"),
        (CLEAN, {"text": ["twn"]}, "Did you mean 'town'"),
        (CLEAN, {"dates": "dym"}, "dmy"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        read(content, **options)


def test_missing_files_folders_and_limits(read, tmp_path, monkeypatch):
    with pytest.raises(ex.ExplainerError, match=r"absent\.csv: There is no such file"):
        ex.read_table(os.fspath(tmp_path / "absent.csv"))
    with pytest.raises(ex.ExplainerError, match="folder"):
        ex.read_table(tmp_path)
    monkeypatch.setattr(frames, "MAX_ROWS", 2)
    with pytest.raises(ex.ExplainerError, match="past the limits"):
        read(CLEAN)


def test_notes_reach_the_model(read):
    frame = read("Cement\n" + table("cement").to_csv())
    notes = " ".join(ex.fit("forest", frame, "Y", n_trees=3).notes)
    assert "1 row above the header: 'Cement'" in notes
    assert "row names" in notes
