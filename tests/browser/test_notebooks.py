"""A notebook that is run, saved, and opened in a real JupyterLab on loopback."""

import json
import os
import subprocess
import sys

import pytest

from tests.browser.firefox import until
from tests.support import DATA

pytestmark = pytest.mark.slow
METHODS = ["vimp", "partial_dependence", "shap", "overview", "ale", "predictions", "performance"]
METHODS += ["minimal_depth", "variable_dependence", "h_statistic"]
FIT = f"""import explainer_core as ex
loans = ex.read_table({str(DATA / "credit.csv")!r})
loans = loans.rename(columns={{"Income": "Income ($)", "Records": "Records ($)"}})
model = ex.fit("forest", loans, "Status", positive="bad", n_trees=30)"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The folder with the notebooks, and the address of one by name."""
    import nbclient
    import nbformat

    home = tmp_path_factory.mktemp("jupyter")
    places = ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = os.environ | {name: str(home / name) for name in places}
    cells = [FIT, *(f"ex.explain(model, {name!r})" for name in METHODS)]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    report = "ex.Report('Loans', findings=['It is found.']).add(ex.explain(model, 'vimp'))"
    notebook.cells.append(nbformat.v4.new_code_cell(report))
    nbclient.NotebookClient(notebook).execute(env=env)
    nbformat.write(notebook, home / "untrusted.ipynb")
    notebook.metadata["title"] = "Signed"
    nbformat.write(notebook, home / "trusted.ipynb")
    notebook.cells.pop()
    nbformat.write(notebook, home / "ten.ipynb")
    trust = [
        sys.executable,
        "-c",
        "from nbformat.sign import TrustNotebookApp as a; a.launch_instance()",
    ]
    subprocess.run([*trust, home / "trusted.ipynb"], env=env, check=True)
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=home, env=env, stderr=log)
    try:
        found = until(
            lambda: [p.read_text() for p in home.glob("*/jpserver-*.json") if p.stat().st_size]
        )
        about = json.loads(found[0])
        yield home, about["url"], about["token"]
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def opened(lab, chromium):
    _, url, token = lab
    page = chromium.new_page(viewport={"width": 1280, "height": 14_000})
    page.set_default_timeout(120_000)
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())

    def open_notebook(name):
        page.goto(f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        until(lambda: page.locator(".explainer-result").count() == len(METHODS))
        return page

    yield open_notebook
    page.close()


def test_ten_results_are_small(lab):
    assert (lab[0] / "ten.ipynb").stat().st_size < 1_500_000


def test_a_trusted_notebook_draws_live_charts_offline(opened):
    page = opened("trusted")
    until(lambda: page.locator(".explainer-still > img").count() == 0)
    until(lambda: page.locator(".explainer-chart:not([data-state=drawn])").count() == 0)
    assert page.locator(".explainer-chart").count() > 30
    assert (
        page.frame_locator("iframe[title=Loans]").locator("[data-state=drawn]").first.inner_text()
    )
    assert page.get_by_text("once the notebook is trusted").count() == 0
    assert page.locator("mjx-container").count() == 0
    assert page.locator(".explainer-result > p").nth(1).inner_text().count("($)") >= 2


def test_an_untrusted_notebook_shows_pictures(opened):
    page = opened("untrusted")
    pictures = page.locator(".jp-OutputArea img")
    until(lambda: pictures.count() == len(METHODS) + 1)
    assert all(pictures.evaluate_all("(all) => all.map((img) => img.naturalWidth > 250)"))
    assert page.get_by_text("It is found.", exact=True).is_visible()
    assert page.locator("mjx-container, .explainer-chart").count() == 0
