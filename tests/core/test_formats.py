"""Every format gives the table that the CSV gives."""

import gzip
import io
import json
import os
import sys
import threading
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import explainer_core as ex
from explainer_core.files import packed
from tests.support import DATA

LOANS = ex.read_table(DATA / "credit.csv").head(200).assign(Ratio=lambda t: t.Amount / t.Price)


def in_parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, start in enumerate(range(0, len(LOANS), 15)):
        LOANS.iloc[start : start + 15].to_parquet(path / f"part.{number}.parquet")


def as_json_lines(path):
    records = LOANS.astype(object).where(LOANS.notna(), None).to_dict("records")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


BLANKED = LOANS.fillna(dict.fromkeys(["Home", "Marital", "Job"], ""))
WRITERS = {
    **{
        f"t.csv.{ending}": lambda path: LOANS.to_csv(path, index=False)
        for ending in ("gz", "bz2", "xz", "zip")
    },
    "t.tsv.GZ": lambda path: LOANS.to_csv(path, sep="\t", index=False, compression="gzip"),
    "t.feather": LOANS.to_feather,
    "t.jsonl": as_json_lines,
    "t.dta": lambda path: BLANKED.to_stata(path, write_index=False, version=118),
    "old.dta": lambda path: BLANKED.to_stata(path, write_index=False),
    "t.sav": lambda path: pyreadstat.write_sav(BLANKED, str(path)),
    "t.zsav": lambda path: pyreadstat.write_sav(BLANKED, str(path), compress=True),
    "t.xpt": lambda path: pyreadstat.write_xport(BLANKED, str(path)),
    "parts": in_parts,
}


def assert_loans(frame):
    assert_frame_equal(frame.fillna(np.nan), LOANS, check_exact=True)


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_what_the_csv_gives(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_loans(ex.read_table(tmp_path / name))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.xz", "t.jsonl", "t.feather", "t.dta", "t.sav"])
def test_standard_input_has_no_suffix_to_go_by(name, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert_loans(ex.read_table("-"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[LOANS.to_csv(index=False)], daemon=True).start()
    assert_loans(ex.read_table(pipe))


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_labels(ending, tmp_path):
    coded = pd.DataFrame(
        {"size": [3, 1, 2, np.nan, 1], "age": [20, 31, 45, 99, 52.0], "a": 1.5, "b": 2.5}
    )
    getattr(pyreadstat, f"write_{ending}")(
        coded,
        str(path := tmp_path / f"survey.{ending}"),
        column_labels=["Size of firm", None, "Score", "Score"],
        variable_value_labels={"size": {1: "small", 2: "medium", 3: "large"}, "age": {99: "no"}},
    )
    frame = ex.read_table(path)
    assert list(frame["size"].cat.categories) == ["small", "medium", "large"]
    assert frame["size"].cat.codes.tolist() == [2, 0, 1, -1, 0]
    assert frame["age"].tolist() == [20, 31, 45, 99, 52]
    assert "Kept age as numbers" in frame.attrs["notes"][0]
    shown = {"size": "Size of firm", "a": "Score (a)", "b": "Score (b)"}
    assert frame.attrs["display_names"] == shown


def test_statas_short_numbers_are_read_as_they_were_typed(tmp_path):
    typed = pd.DataFrame({"x": [5.1, np.nan, 0.003]})
    typed.astype("float32").to_stata(tmp_path / "t.dta", write_index=False)
    assert_frame_equal(ex.read_table(tmp_path / "t.dta"), typed, check_exact=True)


def test_declared_gaps_and_dates_of_spss(tmp_path):
    days = pd.to_datetime(["2024-01-31", "2023-05-01", None])
    coded = pd.DataFrame({"age": [20.0, 99, 45], "day": days})
    pyreadstat.write_sav(coded, str(path := tmp_path / "t.sav"), missing_ranges={"age": [99]})
    frame = ex.read_table(path)
    assert frame["age"].isna().tolist() == [False, True, False]
    assert frame["day"].tolist() == days.tolist()


def test_json_lines_with_dates_objects_and_lists(tmp_path):
    (path := tmp_path / "t.ndjson").write_text(
        '{"day": "2024-01-31", "zip": "01234", "at": {"town": "Köln"}, "tags": [1]}\n\n'
        '{"day": "2024-02-01", "zip": "20002", "at": null, "n": 0.1}\n',
        "utf-8",
    )
    frame = ex.read_table(path)
    assert sorted(frame) == ["at.town", "day", "n", "zip"]
    assert frame["day"][0] == pd.Timestamp("2024-01-31") and frame["zip"][0] == "01234"
    assert frame.attrs["notes"] == ["Left out tags, whose cells hold lists."]


def test_a_folder_with_a_column_in_its_names(tmp_path):
    LOANS.to_parquet(tmp_path / "t", partition_cols=["Records"], index=False)
    expected = LOANS.sort_values("Records", kind="stable", ignore_index=True)
    assert_frame_equal(ex.read_table(tmp_path / "t")[LOANS.columns].fillna(np.nan), expected)
    LOANS[["Age"]].to_parquet(tmp_path / "t" / "other.parquet")
    with pytest.raises(ex.ExplainerError, match="not parts of one table"):
        ex.read_table(tmp_path / "t")


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("parts", "t.xpt")])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    with pytest.raises(ex.ExplainerError, match=r"cannot be unpacked|not valid|not one JSON"):
        ex.read_table(path)


def test_refusals(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1")
        archive.writestr("b.csv", "x\n2")
    LOANS.to_pickle(tmp_path / "t.pkl")
    LOANS.to_feather(tmp_path / "t.feather")
    (tmp_path / "t.sas7bdat").write_text("x\n1\n")
    (tmp_path / "large.csv.gz").write_bytes(gzip.compress(b"1\n" * 1000))
    monkeypatch.setattr(packed, "MAX_BYTES", 100)
    for name, options, message in [
        ("two.zip", {}, "holds 2 files"),
        ("t.pkl", {}, "a pickle"),
        ("t.feather", {"sep": ";"}, "does not apply to Feather"),
        ("t.sas7bdat", {}, "not valid SAS"),
        ("large.csv.gz", {}, "larger than"),
    ]:
        with pytest.raises(ex.ExplainerError, match=message):
            ex.read_table(tmp_path / name, **options)
