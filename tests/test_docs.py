"""The code in the manual and the examples runs, and the generated parts are current."""

import re
import runpy

import pytest

import explainer_core as ex
from explainer_core.reports.toml_spec import read_spec
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.sweep
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_the_code_on_a_page_runs(page, scratch):
    names = {}
    for block in blocks(page):
        if "pygam" in block or "gam.estimator" in block:
            pytest.importorskip("pygam")
        exec(compile(block, str(page), "exec"), names)
    assert "ex" in names


def test_generated_parts_are_current():
    refreshed = runpy.run_path(ROOT / "docs" / "tools" / "generate.py")["refreshed"]
    stale = [page.name for page in PAGES if refreshed(page) != page.read_text("utf-8")]
    assert not stale, "Run python docs/tools/generate.py"


@pytest.mark.sweep
@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.stem)
def test_an_example_writes_its_page(script, scratch):
    runpy.run_path(script, run_name="__main__")
    pages = [page.read_text("utf-8") for page in scratch.glob("*.html")]
    assert pages and all('class="explainer-chart' in page for page in pages)
    assert not any("This section failed" in page for page in pages)


def test_the_example_spec_builds():
    recipe, _, _ = read_spec(ROOT / "examples" / "credit.toml", registry := ex.Registry())
    report = recipe.report(registry)
    assert len(report.results) == 3 and not report.failures


def test_every_public_name_is_described():
    api = runpy.run_path(ROOT / "docs" / "tools" / "api.py")
    names = [pair for end in api["MODULES"] for pair in api["public_names"](f"explainer_core{end}")]
    assert len(names) > 100
    assert [name for name, home in names if not api["entry"](name, home)[1]] == []
