"""`checks` on planted faults, and on ordinary tables."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from tests.support import table

QUICK = {"n_trees": 30, "min_samples_leaf": 3, "max_features": 0.5}


def plain(n_rows=400):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 5)), columns=[*"abcey"])
    return frame.assign(y=frame["a"] + frame["y"])


def checks(frame, target="y", **settings):
    return ex.explain(ex.fit("forest", frame, target, **QUICK, **settings), "checks").table


LEAKS = {
    "log": (lambda d: d.assign(leak=d.y, y=np.exp(d.y)), ["leak"]),
    "noisy flag": (lambda d: d.assign(y=d.y > 1.5, leak=(d.y > 1.5) + d.e / 10), ["leak"]),
    "gap": (lambda d: d.assign(y=d.y > 0, leak=d.e.where(d.y > 0)), ["leak"]),
    "level": (lambda d: d.assign(y=d.y > 0, leak=np.where(d.y > 0, "shut", "open")), ["leak"]),
    "difference": (lambda d: d.assign(b=10 * d.b, c=10 * d.b + d.y), ["b", "c"]),
    "ratio": (lambda d: d.assign(y=np.exp(d.y), b=np.exp(d.b), c=np.exp(d.b + d.y)), ["b", "c"]),
    "rate": (
        lambda d: d.assign(y=(y := np.exp(d.y / 2) * (d.y > -1)), b=np.exp(d.b), c=y * np.exp(d.b)),
        ["b", "c"],
    ),
    "classes joined": (
        lambda d: d.assign(y=pd.cut(d.y, [-9, -1, 0, 1, 9]).astype(str), leak=d.y > 0),
        ["leak"],
    ),
    "comparison": (lambda d: d.assign(y=d.b > d.c), ["b", "c"]),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_named(kind):
    make, columns = LEAKS[kind]
    found = checks(make(plain())).query("check == 'leak'")
    assert list(found["feature"]) == columns
    assert ("no better than chance" if kind == "comparison" else "driven by a") in found[
        "text"
    ].iloc[0]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("iris", "Species"),
        ("iris", "Petal.Length"),
        ("boston", "medv"),
        ("pima", "test"),
        ("sat", "SATT"),
    ],
)
def test_strong_predictors_raise_no_alarm(name, target):
    frame = table(name)
    assert checks(frame.drop(columns=["SATV", "SATM"], errors="ignore"), target).empty


def test_identifiers_are_named_and_amounts_are_not():
    rng = np.random.default_rng(0)
    frame = plain().assign(customer_id=rng.permutation(400) * 991, ticket=rng.permutation(400))
    found = checks(frame.assign(income=rng.choice(10**6, 400, replace=False)))
    assert sorted(found["feature"]) == ["customer_id", "ticket"] and set(found["check"]) == {
        "identifier"
    }


def test_a_rate_gives_its_count_away():
    rng = np.random.default_rng(0)
    frame = plain().assign(area=rng.lognormal(3, 1, 400))
    frame["y"] = rng.poisson(frame.area * np.exp(frame.a / 3))
    model = ex.fit("glm", frame.assign(density=frame.y / frame.area), "y", exposure="area")
    assert list(ex.explain(model, "checks").table.query("check == 'leak'")["feature"]) == [
        "density"
    ]


def test_rankings_are_no_identifiers():
    frame = plain()
    ranked = frame.assign(**frame[["a", "b", "c"]].rank().astype(int), line=range(400))
    assert list(checks(ranked)["feature"]) == ["line"]


def test_a_series_with_no_date_is_known_by_its_order_and_a_sorted_table_is_none():
    frame, trend = plain(500), np.linspace(0, 20, 500)
    series = frame.assign(b=frame.b + trend, y=frame.y + trend)
    assert list(checks(series)["check"]) == ["time_order"]
    for key in ("b", "y"):
        assert checks(series.sort_values(key)).empty


def test_drift_gives_both_scores_and_a_steady_table_none():
    frame = plain(900).assign(day=pd.date_range("2020-01-01", periods=900).astype(str))
    assert checks(frame).empty
    drifting = frame.assign(
        day=pd.to_datetime(frame["day"]), y=frame["y"] + 3 * np.sin(np.arange(900) / 70)
    )
    (text,) = checks(drifting).query("check == 'time_order'")["text"]
    assert text.count("variance explained") == 2
    assert "time_order" not in set(checks(drifting, order_by="day")["check"])
