"""Our parsers on mangled input: each gives a result or an ExplainerError, and soon.

For a longer search, set FUZZ_ROUNDS to a multiple such as 100.
"""

import copy
import json
import os
import random
import re
import time

import attrs
import numpy as np
import pytest

import explainer_core as ex
from explainer_backends.xgboost import ubjson
from explainer_core.cli.assignments import assign
from explainer_core.linear.formula import parse
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import build_options
from explainer_core.plugin.specs import CommonOptions
from tests.core.test_linear import FRAME, design_for
from tests.support import ROOT, mixed_table

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))


def survives(read, inputs):
    """Every input is read or refused within a second, and both happen often."""
    faults, outcomes = {}, []
    for given in inputs:
        start = time.thread_time()
        try:
            read(given)
            outcomes.append(True)
        except ex.ExplainerError:
            outcomes.append(False)
        except Exception as error:
            faults.setdefault(repr(error)[:60], given)
        if time.thread_time() - start > 1:
            faults.setdefault("slow", given)
    assert not faults, "\n".join(f"{fault}: {given!r:.100}" for fault, given in faults.items())
    assert 0.02 < np.mean(outcomes) < 0.98


def mangled(samples, pieces, count):
    """Lists of pieces, each a sample with up to three dropped, added, changed or repeated."""
    rng = random.Random(0)
    for _ in range(count * ROUNDS):
        parts = list(rng.choice(samples))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(parts) + 1)
            run = parts[at : at + rng.randint(1, 6)] * rng.choice([2, 2, 300])
            parts[at : at + rng.randint(0, 1)] = rng.choice(
                [[], [rng.choice(pieces)], run],
            )
        yield parts[: rng.choice([None] * 9 + [rng.randrange(len(parts) + 1)])]


def test_formulas():
    samples = [
        "y ~ a*b + f/g - a:b + (a + b + c)^2",
        "log(y) ~ . - `odd name` + offset(log(c))",
        "y ~ ns(a, df = 3) + poly(b, 2, raw = TRUE) + scale(c) + factor(n)",
        "cbind(n, 1 - n) ~ I(a^2 / (b - 1e-3)) + I(c > 1.5):f + splines::ns(b, 2)",
        "y ~ s(a, k = 5, bs = 'cr', by = f) + te(b, c, k = c(3, 4), fx = F) + (1 + a||f/g)",
    ]
    samples = [re.findall(r"`.*`|'..'|[\w.]+|\S", text) for text in samples]
    odd = ["0", "1e999", "99999999", "1e-320", "pi", "²", "٣", "\0", "'", "`", "::", "**", "()"]
    pieces = sorted({*odd, *(token for sample in samples for token in sample)})

    def read(formula):
        parse(formula, FRAME, ["a", "b"])
        design, rows = design_for(formula)
        assert np.isfinite(design(rows.X)).all()

    design_for("y ~ ns(a, 3)")
    survives(read, map(" ".join, mangled(samples, pieces, 600)))


def test_option_values():
    registry, rng = ex.Registry(), random.Random(0)
    samples = ["1", "0.5", "none", "true", "a,b", "[1, 2]", '{"a": ["b"]}', "{a = 1}", "2020-01-01"]
    pieces = [*'[]{}",=.-\n\0 9', "nan", "inf", "1e999", "9" * 5000, "null", "\udcff", "10:00:00"]
    owners = [*registry.backends.values(), *registry.methods.values()]

    def classes(owner):
        return owner.options, FitSettings if owner.name in registry.backends else CommonOptions

    keys = [(o, name) for o in owners for cls in classes(o) for name in attrs.fields_dict(cls)]

    def read(given):
        owner, assignment = given[0](), given[1]
        is_backend = owner.name in registry.backends
        found = assign([assignment], [owner] * is_backend, [owner] * (not is_backend))
        for name, value in found[not is_backend][owner.name].items():
            cls = next(cls for cls in classes(owner) if name in attrs.fields_dict(cls))
            build_options(cls, {name: value}, owner.name)

    def assignments():
        for parts in mangled(samples, pieces, 2000):
            owner, name = rng.choice(keys)
            yield (lambda owner=owner: owner), f"{owner.name}.{name}={''.join(parts)}"

    survives(read, assignments())


def test_ubjson():
    xgboost = pytest.importorskip("xgboost")
    rows = xgboost.DMatrix(FRAME[["a"]], FRAME["y"], nthread=1)
    whole = bytes(xgboost.train({"max_depth": 1, "nthread": 1}, rows, 1).save_raw("ubj"))
    samples = [whole, b"{i\x01aSi\x02xyi\x01b[#i\x02TZi\x01c[$d#i\x01abcd}"]
    inputs = map(bytes, mangled(samples, b"{}[]$#SiULdTZ\x00\x7f\x80\xff\xfb", 1500))
    # A negative length would lead back to the same key for ever.
    survives(ubjson.loads, [*inputs, b"{i\x01aSi\xfa}", b"[#i\x01" * 5000])


def places(node):
    """Each container and key in a JSON value. Long lists count for no more than short ones."""
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_saved_results(tmp_path):
    model = ex.fit("forest", mixed_table(), "y", n_trees=5, display_names={"x": "Ex"})
    result = ex.explain(model, "partial_dependence", features=["x"], grid=3)
    report = ex.Report("T", findings=["One."], lead=result).heading("H", folded=True)
    files = [
        result.save(tmp_path / "a.json"),
        report.picker("Pick", {"a": "Text"}).save(tmp_path / "b.json"),
        ROOT / "tests" / "core" / "format_1.json",
    ]
    samples, rng = [json.loads(file.read_text()) for file in files], random.Random(0)
    odd = [None, True, -1, 10**12, 0.5, float("nan"), "", "text", "\udcff", [], [[]], {}, {"a": 1}]

    def changes():
        for _ in range(100 * ROUNDS):
            stored = copy.deepcopy(rng.choice(samples))
            node, key = rng.choice(list(places(stored)))
            value = node[key] = rng.choice(odd)
            if rng.random() < 0.15:
                del node[key]
            yield key, value, stored

    def read(change):
        (tmp_path / "c.json").write_text(json.dumps(change[-1]))
        loaded = ex.load(tmp_path / "c.json")
        repr(loaded)
        loaded.save(tmp_path / "c.html", runtime=None)
        loaded.save(tmp_path / "d.json", public=True)
        loaded.to_html(runtime=None, public=True)
        if isinstance(loaded, ex.Result):
            loaded.to_html(runtime=None, top=1)

    result.to_html(runtime=None)
    survives(read, changes())
    samples[0]["drawings"][0]["spec"]["layer"][0]["mark"] = 1
    (tmp_path / "c.json").write_text(json.dumps(samples[0]))
    with pytest.raises(ex.ExplainerError, match="not valid Vega-Lite"):
        ex.load(tmp_path / "c.json").chart()
