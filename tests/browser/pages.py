"""Pages that are opened in more than one browser, and what is checked of their print."""

import re
import subprocess

import attrs
import numpy as np
import pandas as pd

import explainer_core as ex
from explainer_core.charts.bars import ranking
from explainer_core.charts.curves import curve_panels

WIDTHS = "[...document.querySelectorAll('.explainer-chart')].map((chart) => chart.clientWidth)"
STATES = (
    "[...document.querySelectorAll('.explainer-chart')].map((c) => c.dataset.state[0]).join('')"
)
HOSTS = [
    "<div style='display:flex'>{}</div>",
    "<div style='display:flex'><div>{}</div></div>",
    "<div style='display:grid; place-items:center'><div>{}</div></div>",
    "<div style='display:inline-block'>{}</div>",
    "<table><tr><td>{}</table>",
    "<dialog open>{}</dialog>",
]
COLUMNS = [f"column_{at}_end" for at in range(24)]


def page_of(*parts):
    return "<!doctype html><meta charset=utf-8><body>" + "".join(parts)


def hosted(result):
    fragment = result.to_html(runtime=None, text=False)
    return page_of(*(host.format(fragment) for host in HOSTS), ex.runtime_html())


def cards(*names):
    table = pd.DataFrame({"feature": np.repeat(names, 3), "value": [1, 2, 3] * len(names)})
    table = table.assign(level=None, estimate=table["value"] / 10)
    captions = {name: "It rises. " * (1 + 6 * at) for at, name in enumerate(names)}
    panels = curve_panels(table, axis=f"chance of {names[0]}_outcome", captions=captions)
    return ex.Result(table, title=names[0], draw=lambda _: panels)


def layered_report():
    """Charts in this order: the lead, three cards, two behind a picker and one in a fold."""
    table = pd.DataFrame({"feature": COLUMNS, "estimate": np.arange(24.0, 0, -1)})
    lead = ex.Result(table, title="Drivers", draw=lambda r: ranking(r.table, title="T", axis="a"))
    findings = [ex.Claim("It is small print.")]
    findings += [ex.Claim("This feature drives the target. " * 3, "driver")] * 6
    findings += [ex.Claim("Beware of the leak. " * 9, "caution")]
    report = ex.Report("Title", "Subtitle", findings=findings, lead=lead)
    report.heading("Effects").add(cards("a", "b", "c"))
    report.picker("Feature", {name: cards(name) for name in ("picked", "unpicked")})
    report.heading("For specialists", folded=True).add(attrs.evolve(cards("deep"), title="Depth"))
    report.add(pd.DataFrame(np.full((3, 24), 1234.5), columns=COLUMNS), title="Wide")
    return report.heading("After").text("The end.")


def assert_printed_whole(pdf):
    """Every chart's axis and every column is on paper, within A4's margins of 14 mm."""
    listed = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, capture_output=True)
    words = re.findall(r'xMin="(.+?)".*?xMax="(.+?)".*?>(.*?)</word>', listed.stdout.decode())
    axes = {f"{name}_outcome" for name in ("a", "picked", "unpicked", "deep")}
    assert axes <= {text for *_, text in words}
    # The first ten columns are also in the lead chart.
    assert set(COLUMNS) <= {text for *_, text in words}
    assert sum(text == "1,234.5" for *_, text in words) >= 3 * 24
    margin = 14 / 25.4 * 72 - 1
    assert all(margin < float(start) and float(end) < 595.3 - margin for start, end, _ in words)
