"""Groups and time order: found, kept in every division, and allowed for in every error."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import explainer_core as ex
from explainer_core.data.validation import Validation
from explainer_core.plugin import OUT_OF_BAG
from tests.support import table

QUICK = {"n_trees": 40, "min_samples_leaf": 1, "max_features": 0.5}


def panel(name="who", n_subjects=80, each=5):
    """The target is a subject's own noise, which a fit to its other rows can look up."""
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(n_subjects, 3)), columns=["a", "b", "y"])
    frame = subjects.assign(**{name: range(n_subjects)}).loc[np.repeat(range(n_subjects), each)]
    frame = frame.assign(c=rng.normal(size=len(frame)), visit=np.tile(range(each), n_subjects))
    frame["y"] += 0.2 * rng.normal(size=len(frame))
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def scores(model, **options):
    return ex.explain(model, "performance", **options).table.set_index("metric")


@pytest.mark.parametrize("seed", range(5))
def test_no_division_parts_a_group_or_looks_ahead(seed):
    rng = np.random.default_rng(seed)
    groups, times, strata = (rng.integers(count, size=300) for count in (40, 50, 2))
    grouped = Validation(300, strata, groups)
    bag = grouped.bag(300, np.random.RandomState(seed))
    first_half, drawn = np.isin(range(300), grouped.halves(rng)[0]), grouped.bootstrap(rng)
    ways = [grouped.folds(5, rng), grouped.holdout(0.2, rng), grouped.subsample(rng), bag]
    for way in [*ways, first_half, np.bincount(drawn, minlength=300)]:
        assert pd.Series(way).groupby(groups).nunique().max() == 1 < len(set(way))
    for fitted, scored in Validation(300, strata, groups, times).splits(3, rng):
        assert times[fitted].max() < times[scored].min()
        assert not set(groups[fitted]) & set(groups[scored])
    held = Validation(300, strata, None, times).holdout(0.2, rng)
    assert times[~held].max() < times[held].min() and 0.15 < held.mean() <= 0.2


def test_an_error_by_group_is_that_of_the_groups_means():
    values = np.random.default_rng(0).normal(size=30)
    found = Validation(120, groups=np.arange(120) % 30).mean(np.tile(values, 4)[:, None])
    assert (found.se[0], found.df) == (pytest.approx(values.std(ddof=1) / 30**0.5), 29)


@pytest.mark.parametrize("settings", [{}, {"group_by": "who"}, {"exclude": ["who"]}], ids=str)
@pytest.mark.parametrize("backend", ["forest", "xgboost"])
def test_subjects_are_kept_together(backend, settings):
    model = ex.fit(backend, panel(), "y", **settings, **(QUICK if backend == "forest" else {}))
    assert "who" not in model.features and any("who" in note for note in model.notes)
    assert scores(model).loc["r2", "estimate"] < 0.1


def test_another_name_for_the_groups_is_no_feature():
    frame = panel()
    frame["alias"] = "no. " + frame["who"].astype(str)
    model = ex.fit("forest", frame, "y", n_trees=5, group_by="who")
    assert "alias" not in model.features and any("alias" in note for note in model.notes)
    named = ex.fit("forest", frame, "y", n_trees=5, group_by="who", features=["alias"])
    assert "alias" in named.features


def test_twins_are_no_copies_where_the_features_fix_the_target():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(12, size=(1500, 3)), columns=list("abc"))
    frame = frame.assign(d=frame.a * 2, e=frame.a + 1, y=frame.a > 5)
    assert ex.fit("forest", frame, "y", n_trees=5).rows.groups is None


def test_the_search_can_be_turned_off_and_says_what_that_costs():
    model = ex.fit("forest", panel(), "y", group_by=False, **QUICK)
    assert scores(model).loc["r2", "estimate"] > 0.7
    assert (
        "flatters"
        in ex.explain(model, "checks").table.query("check == 'grouped_rows'")["text"].item()
    )


def test_a_wrapped_forest_is_cross_validated_by_group():
    frame = panel()
    X = frame[["a", "b"]]
    forest = RandomForestRegressor(10, random_state=0).fit(X, frame["y"])
    found = scores(ex.wrap(forest, X, frame["y"], group_by=frame["who"].to_numpy()))
    assert found.loc["r2", "estimate"] < 0.1 and set(found["source"]) == {"cross-validated"}


def test_copies_widen_no_claim():
    single = panel(each=1, n_subjects=150).drop(columns=["who", "visit"]).eval("y = y + a")
    once, often = (ex.fit("forest", pd.concat([single] * k), "y", **QUICK) for k in (1, 4))
    mask = often.require(OUT_OF_BAG).reshape(40, 4, 150)
    assert (mask == mask[:, :1]).all() and "450 rows of the 600 are copies" in often.notes[0]
    widths = [scores(model).eval("upper - lower")["mse"] for model in (once, often)]
    errors = [ex.explain(model, "vimp").table["se"][0] for model in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.3)
    assert errors[1] == pytest.approx(errors[0], rel=0.35)


def test_chance_twins_and_ordinary_columns_are_left_alone():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.choice([*"abc"], (2000, 5))).add_prefix("q")
    ages = pd.DataFrame({"age": rng.integers(18, 90, 400), "shop": rng.integers(60, size=400)})
    ages = ages.assign(band=ages["age"] // 10, q4=rng.normal(size=400))
    others = [(table("credit"), "Status"), (table("iris"), "Species"), (table("boston"), "medv")]
    for frame, target in [(answers, "q4"), (ages, "q4"), *others]:
        assert (
            ex.fit("forest", frame, target, n_trees=1, max_depth=1, max_features=1).rows.groups
            is None
        )


@pytest.mark.parametrize("backend", ["forest", "xgboost", "gam"])
def test_a_random_walk_has_no_skill_on_later_rows(backend):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(400, 3)).cumsum(axis=0), columns=["a", "b", "y"])
    options = QUICK if backend == "forest" else {}
    mixed, ordered = (
        ex.fit(backend, frame, "y", order_by=by, **options) for by in (None, np.arange(400))
    )
    assert list(ordered.features) == ["a", "b"] and scores(mixed).loc["r2", "estimate"] > 0.4
    later = scores(ordered)
    assert later.loc["r2", "estimate"] < 0 and set(later["source"]) == {"on later rows"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group_by": "one"}, "the same one"),
        ({"order_by": "text"}, "holds text"),
        ({"group_by": "whom"}, "'who'"),
    ],
)
def test_a_useless_column_is_refused(settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.fit("gam", panel().assign(one=1, text="May"), "y", **settings)


@pytest.mark.parametrize("backend", ["forest", "gam"])
def test_new_rows_are_labelled_and_a_new_level_never_stops_them(backend):
    credit = table("credit")[["Status", "Job", "Amount", "Seniority", "Price"]].dropna()
    model = ex.fit(backend, credit[:800], "Status", **(QUICK if backend == "forest" else {}))
    new = credit[800:1200].copy()
    new.iloc[:7, 1] = "pilot"
    result = ex.explain(model, "performance", data=new)
    assert result.details[
        "source"
    ] == "on new rows" and "of 7 rows, so it counts as a gap. New to it: 'pilot'" in " ".join(
        result.notes
    )
    assert "pilot" not in result.to_html(runtime=None, public=True)
    assert result.provenance["rows_used"] == (400 if backend == "forest" else 393)
    mixed = ex.explain(model, "performance", data=credit[700:1200])
    assert mixed.details["source"] == "on the rows given" and mixed.sentences[0].kind == "note"


def test_the_leaderboard_scores_old_against_new_with_no_refit():
    frame = panel(each=1, n_subjects=900).drop(columns=["who", "visit"]).eval("y = y + a")
    old, new = (
        ex.wrap(lambda rows: 0.2 * rows["a"], frame[:50], "y"),
        ex.fit("gam", frame[50:500], "y"),
    )
    later = frame[500:]
    board = ex.leaderboard({"old": old, "new": new}, data=later)
    errors = board.tables["scores"].set_index("model")["mse"]
    for label, model in {"old": old, "new": new}.items():
        assert errors[label] == pytest.approx(np.mean((model.predict(later) - later["y"]) ** 2))
    assert board.summary().startswith("new predicts best") and board.sentences[0].kind == "skill"
