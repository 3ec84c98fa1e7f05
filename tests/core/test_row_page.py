import attrs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import explainer_core as ex
from explainer_core.base.row_choice import RowChoice
from explainer_core.base.units import Units
from explainer_core.cli.commands import app
from tests.support import mixed_table


@pytest.fixture(scope="module")
def loans():
    return mixed_table("binary").assign(loan_id=[f"A{at}" for at in range(300)], branch=7)


@pytest.fixture(scope="module")
def model(loans):
    return ex.fit("forest", loans, "y", n_trees=10)


def test_a_position_an_id_and_the_row_itself_give_one_page(model, loans):
    pages = [
        ex.report(model, row=row) for row in (np.int64(17), {"loan_id": "A17"}, loans.iloc[17])
    ]
    for page in pages:
        assert page.title.startswith("loan_id A17") and not page.failures
        assert [r.provenance.get("method") for r in page.results[1:]] == [
            "shap",
            "what_if",
            "counterfactuals",
        ]
        assert Units("chance of y").amount(model.predict(loans[17:18])[0]) in page.findings[0]
        assert page.findings[-3:] == pages[0].findings[-3:]
    assert ["fitted on this row" in page.findings[1] for page in pages] == [True, True, False]
    with pytest.raises(ex.ExplainerError, match="no public form"):
        pages[0].to_html(public=True)
    assert "A17" not in ex.Report().add(pages[1]).to_html(public=True, runtime=None)


def test_a_method_of_ones_own_takes_its_place(model):
    @attrs.frozen
    class Options:
        rows: RowChoice = ex.option(None, "The rows.")

    def compute(context, options):
        return ex.Findings(pd.DataFrame(), f"Hello, {context.picked(options.rows).labels[0]}.")

    registry, place = ex.Registry(), ex.Section(order=1, headline=1)
    registry.register(
        ex.Method(name="hello", summary="Hi.", options=Options, compute=compute, row_section=place)
    )
    options = {"counterfactuals": {"fixed": ["x"]}, "shap_interactions": {}}
    page = ex.report(model, row=3, registry=registry, options=options)
    assert "Hello, loan_id A3." in page.findings and page.results[1].title == "Hello"
    assert "x" not in set(page.results[-2].table["feature"])
    assert set(page.results[-1].table["row"]) == {3}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"loan_id": "B1"}, "None of the rows has loan_id = B1"),
        ({"loan": "A1"}, "loan_id"),
        ({"branch": 7}, "picks 300 rows"),
        ({"count": 3}, "tells rows apart"),
        ({"x": 1, "count": 1, "flag": True}, "lack the columns"),
        ([1, 2], "picks 2 rows"),
        (300, "from 0 to 299"),
        ("A17", "a mapping such as"),
    ],
)
def test_what_picks_no_single_row_is_refused(model, row, reason):
    with pytest.raises(ex.ExplainerError, match=reason):
        ex.report(model, row=row)


@pytest.mark.parametrize(
    ("index", "rows", "label"),
    [
        (pd.RangeIndex(6), [2], "Row 2"),
        (pd.Index([9, 8, 7, 6, 5, 4]), [2], "Row 7"),
        (pd.Index([0] * 6), [2], "Row 2"),
        (pd.Index(list("abcdef")), [2], "c"),
        (pd.Index(range(10, 16), name="case"), {"case": "12"}, "case 12"),
        (pd.date_range("2020-01-01", periods=6), [2], "2020-01-03"),
        (pd.RangeIndex(6), {"a": 2.0}, "New row"),
    ],
)
def test_a_row_is_called_what_people_call_it(index, rows, label):
    model = ex.wrap(lambda f: f["a"] * 2.0, pd.DataFrame({"a": np.arange(6.0)}, index=index))
    result = ex.explain(model, "shap", rows=rows)
    assert result.details["label"] == label and result.table["prediction"][0] == 4


def test_chances_are_never_rounded_to_certainty_or_to_each_other():
    amounts = Units("chance of y").amounts
    assert amounts(0.604, 0.0312, 0.9996, 0.0002) == ["60%", "3.1%", "99.96%", "0.02%"]
    assert amounts(0.4991, 0.5, 1.0) == ["49.9%", "50.0%", "100%"]


def test_the_command_writes_the_page(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    words = ["report", str(tmp_path / "loans.csv"), "--target", "y", "-o", "n_trees=5"]
    words += ["--out", str(tmp_path / "page.json")]
    for row in ("loan_id=A17", "17"):
        assert CliRunner().invoke(app, [*words, "--row", row]).exit_code == 0
        assert ex.load(tmp_path / "page.json").title.startswith("loan_id A17")
    for wrong, reason in ((["A17"], "column=value"), (["1", "--public"], "no public form")):
        assert reason in str(CliRunner().invoke(app, [*words, "--row", *wrong]).exception)
