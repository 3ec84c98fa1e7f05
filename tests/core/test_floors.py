"""The lowest versions are those that CI tests, and what differs under them is made good."""

import re
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version

import explainer_core as ex
from explainer_core.data.texts import as_text
from tests.support import ROOT, table

SOURCES = [path for top in ("explainer_core", "plugins") for path in (ROOT / top).rglob("*.py")]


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
    """Before pandas 3 that writes a gap as "None". `as_text` and `TEXT` do not."""
    asks = re.compile(r"""(dtype ?==? ?|astype\(|": )"str\"""")
    assert [path.name for path in SOURCES if asks.search(path.read_text("utf-8"))] == ["texts.py"]


def test_a_gam_needs_pygam_only_for_its_estimator(monkeypatch):
    imports = re.compile(r"^\s*(import|from) pygam|^from .*gam\.estimator", re.M).search
    assert [path.name for path in SOURCES if imports(path.read_text("utf-8"))] == ["estimator.py"]
    monkeypatch.setitem(sys.modules, "pygam", None)
    model = ex.fit("gam", table("pisa"), formula="Overall ~ s(Income)")
    assert len(ex.explain(model, "smooth_terms").table)
    with pytest.raises(ex.ExplainerError, match=r"explainer-core\[pygam\]"):
        _ = model.estimator
