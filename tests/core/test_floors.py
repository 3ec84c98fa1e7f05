"""The lowest versions are those that CI tests, and what differs under them is made good."""

import re
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
from packaging.version import Version

from explainer_core.data import as_text
from tests.support import ROOT


def test_ci_pins_every_floor():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (own for name, own in project["optional-dependencies"].items() if name != "dev")
    asked = "\n".join(line for lines in (project["dependencies"], *extras) for line in lines)
    floors = dict(re.findall(r"^([\w-]+)(?:\[.*\])?>=([\d.]+)", asked, re.M))
    pins = dict(re.findall(r"^(.+)==(.+)", (ROOT / ".ci" / "lowest.txt").read_text(), re.M))
    pins["xgboost"] = pins["xgboost-cpu"]
    assert {n: Version(v) for n, v in floors.items()} == {n: Version(v) for n, v in pins.items()}


def test_gaps_stay_gaps_in_text():
    cells = ["a", None, np.nan, 2]
    for text in (pd.Series(as_text(cells)), as_text(pd.DataFrame({"x": cells}))["x"]):
        assert text.isna().tolist() == [False, True, True, False] and text[3] == "2"


def test_no_source_asks_pandas_for_str():
    """Before pandas 3 that writes a gap as "None". `as_text` does not."""
    asks = re.compile(r"""(dtype ?==? ?|astype\((\{.*: )?)"str\"""")
    files = [path for top in ("explainer_core", "plugins") for path in (ROOT / top).rglob("*.py")]
    assert [path.name for path in files if asks.search(path.read_text("utf-8"))] == ["texts.py"]


def test_a_gam_needs_pygam_only_for_its_estimator():
    script = """
import sys
sys.modules["pygam"] = None
import explainer_core as ex
model = ex.fit("gam", ex.read_table("examples/data/pisa.csv"), formula="Overall ~ s(Income)")
assert len(ex.explain(model, "smooth_terms").table)
model.estimator
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert "explainer-core[pygam]" in done.stderr.splitlines()[-1]
