"""Kinds of fault that real tables have shown on the page, each on a small table that has it."""

import re

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.base import Units, listing, percent
from explainer_core.data import point_names
from explainer_methods.partial_dependence.sentences import describe_curves


def numbers(n_rows=300, columns="abc"):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.normal(size=n_rows) for name in columns}), rng


def cautions(model):
    sentences = ex.explain(model, "diagnostics").sentences
    return " ".join(claim for claim in sentences if claim.kind == "caution")


def test_a_list_names_a_last_item_that_it_could_only_count():
    assert listing("abc", 2) == "a, b and c" and listing("abcd", 2) == "a, b and 2 more"


@pytest.mark.parametrize(
    ("values", "texts"),
    [([2000.6, 2014.9], ["2001", "2015"]), ([2073.0, 17861.0], ["2,073", "17,861"])],
)
def test_positions_in_a_sentence_share_one_style(values, texts):
    assert point_names(*(pd.Series({"value": v, "level": None}) for v in values)) == texts


def test_a_sentence_passes_over_a_wild_end():
    curve = pd.DataFrame({"feature": "x", "value": [0.0, 1, 2, 141], "level": None})
    curve = curve.assign(estimate=[5, 6, 7, 3e10], share=[0.4, 0.3, 0.2998, 0.0002])
    curve = curve.assign(lower=[4, 5, 6, 10], upper=[6, 7, 8, 1e19])
    assert describe_curves(curve, "y") == ["As x goes from 0 to 2, the y rises from 5 to 7."]


def test_a_table_sorted_by_its_outcome_in_part_raises_no_alarm():
    frame, rng = numbers()
    frame["y"] = rng.poisson(np.exp(frame["a"] / 4))
    zeros_first = frame.sort_values("y", key=lambda y: y > 0, kind="stable")
    cells = frame.assign(a=rng.choice(list("pqrstu"), 300), y=frame["b"]).sort_values(["a", "y"])
    in_parts = zeros_first.sort_values("c", key=lambda c: c > 0, kind="stable")
    for table in (zeros_first, in_parts, cells):
        assert "similar errors" not in cautions(ex.fit("glm", table, formula="y ~ a"))


def test_alike_errors_raise_no_alarm_where_the_subjects_are_known():
    frame, rng = numbers()
    frame["subject"] = np.arange(300) // 10
    frame["y"] = frame["a"] + frame.pop("b") + 2 * rng.normal(size=30)[frame["subject"]]
    assert "similar errors" not in cautions(ex.fit("glm", frame, "y"))
    assert "neighbours" in cautions(ex.fit("glm", frame.drop(columns="subject"), "y"))


def test_labels_with_a_few_repeats_and_dates_as_text_are_left_out_as_such():
    frame, rng = numbers()
    frame["ID"] = rng.integers(10**5, 10**6, 270)[np.arange(300) % 270]
    frame["day"] = pd.date_range("2020", periods=300).strftime("%Y-%m-%d")
    model = ex.fit("forest", frame, "a", n_trees=5)
    assert list(model.features) == ["b", "c"]
    assert any("day, whose dates are text" in note for note in model.notes)


@pytest.fixture(scope="module")
def comparison():
    frame, rng = numbers()
    frame["twin"] = frame["a"] + rng.normal(size=300) / 2
    frame["y"] = 3 * frame["twin"] + 2 * frame.pop("b").abs() + frame["c"]
    worse = ex.wrap(lambda rows: rows["c"], frame.drop(columns="y"), frame["y"], label="worse")
    best = ex.fit("gam", frame, formula="y ~ s(a) + s(twin) + s(c)")
    return ex.report(worse, best, data=frame.assign(y=frame["y"] + rng.normal(size=300) / 9)), best


def test_the_best_model_leads_a_comparison_and_speaks_on_its_cards(comparison):
    report = comparison[0]
    assert report.lead.table["model"].iloc[0] == "gam"
    assert report.lead.table["group"].iloc[0] == "twin + a"
    cards = next(r for r in report.results if r.provenance["method"] == "effects").drawings()
    assert cards[0].caption.startswith("gam: As twin goes from")
    assert all(card.caption for card in cards)


def test_a_page_prints_metrics_in_words_and_leaves_a_users_table_alone(comparison):
    cells = re.findall(r"<t[dh][^>]*>([^<]*)<", comparison[0].to_html(runtime=None))
    assert {"root mean squared error", "p-value"} <= {*cells}
    assert not {"rmse", "variance_explained", "p_value"} & {*cells}
    assert ">rmse<" in ex.Report().add(pd.DataFrame({"rmse": [1]})).to_html()


def test_an_intercept_alone_makes_no_section(comparison):
    assert "coefficients" not in {r.provenance["method"] for r in comparison[0].results}


def test_top_cuts_a_waterfall(comparison):
    spec = str(ex.explain(comparison[1], "shap", rows=[0]).to_spec(top=1))
    assert "2 other features" in spec


def test_a_distant_name_is_not_suggested():
    with pytest.raises(ex.ExplainerError, match=r"'select' for forest\. Choose"):
        ex.fit("forest", numbers()[0], "a", select=True)


def test_a_card_draws_few_classes_and_always_the_one_that_it_tells_of():
    frame, rng = numbers(600)
    frame["kind"] = rng.choice(list("ABCDEFGHIJKL"), 600)
    frame["y"] = np.where(frame["kind"] < "C", "k", pd.qcut(frame["a"], 7, list("pqrstuv")))
    result = ex.explain(ex.fit("forest", frame, "y", n_trees=20), "effects", features=["a", "kind"])
    for card, count in zip(result.drawings(), (4, 1), strict=True):
        drawn = set(re.findall(r"'series': '(\w)'", str(card.spec)))
        assert len(drawn) == count and re.search(r"y = (\w)", card.caption)[1] in drawn
        assert f"{count} of the 8 classes" in " ".join(card.spec["title"]["subtitle"])


def test_weak_segments_read_as_a_range_and_do_not_repeat_each_other():
    frame, rng = numbers(4000)
    for spread, sign in (
        (1 + 4 * (frame["a"].abs() < 0.4), " < a ≤ "),
        (np.exp(frame["a"]), "a >"),
    ):
        rows = frame.assign(y=9 * frame["b"] + spread * rng.normal(size=4000))
        table = ex.explain(ex.fit("glm", rows, "y"), "segments").table
        assert [sign in name for name in table["segment"].unique()] == [True]


def test_a_segment_no_worse_than_the_whole_is_not_named():
    frame, rng = numbers(4000)
    spread = np.select([frame["c"] > 0.5, frame["a"] > 1], [2, 6], 1)
    rows = frame.assign(y=9 * frame["b"] + spread * rng.normal(size=4000))
    table = ex.explain(ex.fit("glm", rows, "y"), "segments").table
    assert [name[0] for name in table["segment"].unique()] == ["a"]


def test_a_ratio_that_may_be_one_gives_way_to_a_clear_one():
    frame, rng = numbers()
    model = ex.fit("glm", frame.assign(y=rng.poisson(np.exp(frame["a"] / 2))), "y")
    assert re.findall(r"Against (\w)", ex.explain(model, "relative_risk").summary()) == ["a"]


def test_a_shared_trend_is_no_leak_but_a_copy_of_a_trend_is():
    frame, _ = numbers(60)
    frame = frame.add(np.arange(60), axis=0).rename(columns={"a": "y"})
    for rows, leaks in ((frame, []), (frame.assign(copy=2 * frame["y"] + 1), ["copy"])):
        table = ex.explain(ex.fit("glm", rows, "y"), "checks").table
        assert list(table["feature"][table["check"] == "leak"]) == leaks


def test_the_same_days_of_two_years_are_no_subjects():
    frame, rng = numbers(180)
    frame["day"] = np.arange(180) % 90
    frame["y"] = frame["a"] + 3 * rng.normal(size=90)[frame["day"]]
    assert "day" in ex.fit("glm", frame, "y").features
    assert "plot" not in ex.fit("glm", frame.rename(columns={"day": "plot"}), "y").features


def test_a_category_with_under_two_rows_a_level_gets_no_term():
    frame, _ = numbers(160)
    frame["station"] = np.minimum(np.arange(160), 110).astype(str)
    assert "no term for station" in " ".join(ex.fit("glm", frame, "a").notes)


def test_a_trait_of_few_subjects_is_credited_with_no_more_than_it_explains():
    rng, subject = np.random.default_rng(0), np.arange(108) // 4
    frame = pd.DataFrame({"subject": subject, "age": np.arange(108) % 4, "sex": subject % 2})
    frame["y"] = frame.eval("1.3 * age + 2.3 * sex") + 1.8 * rng.normal(size=27)[subject]
    frame["y"] += 1.4 * rng.normal(size=108)
    sex = ex.explain(ex.fit("forest", frame, "y"), "drivers").table.set_index("feature").loc["sex"]
    # The design is balanced, so least squares loses the squared correlation without it.
    assert sex["estimate"] / sex["guess"] == pytest.approx(frame.corr()["y"]["sex"] ** 2, abs=0.03)


def test_a_rounding_error_gives_no_chance_below_zero():
    assert [percent(-1e-17), percent(1 - 1e-16)] == ["0%", "100%"]


def test_a_slight_turn_that_few_rows_lie_beyond_is_not_told():
    curve = pd.DataFrame({"feature": "x", "value": [0.0, 1, 2, 3], "level": None})
    for first, way in ((0.06, "rises from 2 to 4."), (0.2, "and then rises to 4.")):
        shares = [first, 0.3, 0.3, 0.4 - first]
        assert describe_curves(curve.assign(estimate=[2, 1, 3, 4], share=shares), "y")[0].endswith(
            way
        )


def test_rare_levels_make_no_interaction_of_a_few_huge_outcomes():
    for seed in range(3):
        rng, is_star = np.random.default_rng(seed), np.arange(130) < 12
        frame = pd.DataFrame({"star": is_star, "state": rng.integers(0, 40, 130).astype(str)})
        frame["y"] = np.where(is_star, 300, 1) * rng.exponential(size=130)
        model = ex.fit("forest", frame, "y", n_trees=30, group_by=False)
        assert (
            not ex.explain(model, "interactions", features=["star", "state"]).table["clear"].any()
        )


def test_two_drivers_of_one_size_are_named_in_no_order():
    half, _ = numbers()
    frame = pd.concat([half, half.rename(columns={"a": "b", "b": "a"})], ignore_index=True)
    for slope, is_ordered in ((1, False), (2, True)):
        rows = frame.eval(f"y = {slope} * a + b + c").drop(columns="c")
        assert (
            "most by" in ex.explain(ex.fit("glm", rows, "y"), "drivers").summary()
        ) == is_ordered


def test_tied_drivers_of_a_risk_start_with_a_capital():
    half, _ = numbers()
    frame = pd.concat([half, half.rename(columns={"a": "b", "b": "a"})], ignore_index=True)
    frame = (
        frame.eval("time = exp(a + b + c)").drop(columns="c").assign(event=np.arange(600) % 5 > 0)
    )
    said = ex.explain(ex.fit("glm", frame, "time", event="event"), "drivers").summary()
    assert said.startswith("The risk") and "most by" not in said


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_separated_classes_open_the_report_and_get_no_endless_interval():
    frame, _ = numbers(80, "ab")
    report = ex.report(ex.fit("glm", frame.assign(y=frame["a"] > 0), "y"))
    assert "all but exactly" in " ".join(report.claims.query("kind == 'caution'")["text"])
    page = report.to_html(runtime=None)
    assert "put no bound" in page and "to inf" not in page


def test_a_public_page_does_without_a_count_that_is_also_an_extreme(tmp_path):
    frame = numbers(1236)[0].assign(visit=np.arange(1, 1237))
    result = ex.explain(ex.fit("glm", frame, "a"), "coefficients")
    assert result.public().provenance["models"][0]["n_rows"] is None
    loaded = ex.load(result.save(tmp_path / "a.json"))
    assert "on 3 features" in ex.Report().add(loaded).to_html(runtime=None, public=True)


def test_a_jagged_curve_is_given_no_course():
    curve = pd.DataFrame({"feature": "school", "value": np.arange(8.0), "level": None})
    sentence = describe_curves(curve.assign(estimate=[1, 8, 2, 7, 3, 8, 2, 9]), "y")[0]
    assert sentence == "The y is highest at school = 7 (9) and lowest at 0 (1)."


def test_an_index_within_batches_is_no_subject():
    frame = numbers(200)[0].assign(index=np.tile(np.arange(1, 51), 4))
    found = [
        ex.fit("glm", frame.rename(columns={"index": name}), "a").rows.schema.names
        for name in ("index", "id")
    ]
    assert "index" in found[0] and "id" not in found[1]


def test_a_vanishing_change_in_a_chance_is_written_plainly():
    assert Units("chance of y").size(1.7e-11) == "under 0.01 points"


def test_bands_cut_from_the_target_are_a_leak_and_distinct_kinds_are_not():
    frame, rng = numbers()
    kind = rng.choice(["p", "q"], 300)
    counts = rng.poisson(1, 300)
    for table, is_leak in (
        (frame.assign(y=frame["a"] + frame.pop("c"), x=lambda own: own["y"] < -1.5), True),
        (frame.assign(y=counts, x=counts > 0), True),
        (frame.assign(y=frame["b"] + 10 * (kind == "p"), x=kind).drop(columns="b"), False),
        (frame.assign(y=np.arange(300) ** 1.5, x=np.arange(300) > 200), False),
    ):
        said = ex.explain(ex.fit("glm", table, "y"), "checks").summary()
        assert ("x marks exact ranges of y, which looks like a leak" in said) == is_leak


def test_case_numbers_are_left_out_and_an_amount_of_that_name_is_not():
    frame, rng = numbers()
    frame = frame.assign(case_no=np.arange(300), obs=rng.integers(0, 10**7, 300))
    assert ex.fit("glm", frame, "a").rows.schema.names == ["b", "c", "obs"]
