"""A report's findings where the truth is known. tests/benchmarks/findings.py has the long run."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from tests.known_truths import findings_only, verdicts
from tests.support import table

REGISTRY = findings_only()
CELLS = [
    ("forest", "numbers"),
    ("forest", "rare"),
    ("forest", "survival"),
    ("xgboost", "even"),
    ("gam", "numbers"),
    ("averaged_glm", "numbers"),
]


@pytest.mark.parametrize(("backend", "task"), CELLS)
def test_noise_gets_no_story_and_causes_are_found(backend, task):
    assert not verdicts(backend, task, "noise", 1, REGISTRY)["any"]
    found = verdicts(backend, task, "additive", 1, REGISTRY)
    assert found["all_found"]
    assert not (found["false"] or found["interaction"] or found["false_alarm"])


@pytest.mark.parametrize(
    ("backend", "task"), [("forest", "even"), ("xgboost", "even"), ("forest", "survival")]
)
def test_a_planted_interaction_is_found(backend, task):
    assert verdicts(backend, task, "interaction", 1, REGISTRY)["planted"]


def test_a_model_with_no_skill_gets_one_sentence():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 9))).add_prefix("x")
    report = ex.report(ex.fit("gam", noise, "x8"))
    assert len(report.findings) == 1 and "no better than chance" in report.findings[0]
    assert report.lead is None and not report.failures
    assert not [
        claim for result in report.results for claim in result.sentences if claim.kind == "driver"
    ]


def test_effects_follow_the_drivers_in_the_order_named():
    model = ex.fit("forest", table("credit"), "Status", positive="bad", n_trees=60)
    claims = ex.report(model, registry=REGISTRY).claims
    drivers, effects = (list(claims["feature"][claims["kind"] == k]) for k in ("driver", "effect"))
    assert claims["kind"][0] == "skill" and len(effects) == 3
    assert effects == [name for name in drivers if name in effects] and effects[0] == drivers[0]
    # The column reaches 959, where almost no row lies.
    assert (
        "from 53 to 300"
        in claims["text"][(claims["kind"] == "effect") & (claims["feature"] == "Income")].item()
    )


def test_nothing_is_claimed_of_a_function_on_rows_that_it_may_have_seen():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "y"])
    frame["y"] += 2 * frame["a"]
    blind = ex.wrap(lambda rows: 2 * rows["a"], frame[:200], "y")
    assert set(ex.report(blind, registry=REGISTRY).claims["kind"]) == {"note"}
    claims = ex.report(blind, data=frame[200:], registry=REGISTRY).claims
    driver = claims[claims["kind"] == "driver"]
    assert list(driver["feature"]) == ["a"] and "relies" in driver["text"].item()
    assert set(claims["evidence"].dropna()) == {"on new rows"}
