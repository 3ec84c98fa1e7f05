"""Grids show what the model does, and every sentence is true of its own table."""

import re

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.base.words import numbers_apart

NUMBER = r"-?\d[\d,]*\.?\d*(?:e[-+]\d+)?(?<![.,])"


def is_printed(text, value):
    """Whether the text is the value, to the digits that it has."""
    digits, _, power = text.replace(",", "").partition("e")
    half = 0.5 * 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))
    return abs(float(text.replace(",", "")) - value) <= half * (1 + 1e-9)


def random_model(seed):
    """Skewed, spiky and many-level columns, with effects of any shape, size and height."""
    rng, count = np.random.default_rng(seed), 400
    X = pd.DataFrame(
        {
            "even": rng.normal(size=count) * 10.0 ** rng.integers(-3, 4),
            "skewed": np.where(rng.random(count) < 0.1, np.nan, rng.lognormal(size=count)),
            "spiky": np.where(rng.random(count) < 0.93, 0, rng.uniform(1, 99, count)),
            "kind": [f"k{at}" for at in rng.geometric(0.3, count)],
        }
    )
    waves, levels = (
        rng.normal(size=(3, 2)) * [1, 0.5],
        dict(zip(X["kind"], rng.normal(size=count), strict=True)),
    )
    height, size, scales = (
        10.0 ** rng.integers(1, 5),
        10.0 ** rng.integers(-2, 1),
        X.iloc[:, :3].std(),
    )

    def predict(rows):
        Z = (rows.iloc[:, :3] / scales).fillna(-3).to_numpy()
        parts = waves[:, 0] * np.sin(Z * waves[:, 1])
        return height + size * (
            parts.sum(axis=1) + parts[:, 0] * parts[:, 1] + rows["kind"].map(levels)
        )

    return ex.wrap(predict, X, predict(X).to_numpy() + size * rng.normal(size=count))


def at(curve, place):
    named = (
        curve["level"].eq(place)
        if not re.fullmatch(NUMBER, place)
        else [pd.notna(v) and is_printed(place, v) for v in curve["value"]]
    )
    nearest = curve[named]
    return nearest.iloc[
        0
        if nearest["value"].isna().all()
        else (nearest["value"] - float(place.replace(",", ""))).abs().argmin()
    ]


@pytest.mark.parametrize("seed", range(12))
def test_curves_in_words(seed):
    model = random_model(seed)
    for feature in model.features:
        result = ex.explain(model, "partial_dependence", features=[feature])
        curve, said = result.table, result.summary()
        if trend := re.search(
            rf"from (\S+) to (\S+), .* (rises|falls) from ({NUMBER}) to ({NUMBER})", said
        ):
            turn = re.search(rf" at (\S+), and then \w+ to ({NUMBER})", said)
            places = trend[1], turn[1] if turn else trend[2]
            before, after = (at(curve, place)["estimate"] for place in places)
            assert (
                is_printed(trend[4], before)
                and is_printed(trend[5], after)
                and trend[4] != trend[5]
            )
            assert (after > before) == (trend[3] == "rises")
            if turn:
                assert is_printed(turn[2], at(curve, trend[2])["estimate"])
            continue
        if gap := re.search(rf"is ({NUMBER}) where \w+ is missing", said):
            assert is_printed(gap[1], at(curve, "(missing)")["estimate"])
            continue
        ends = re.search(
            rf"highest at \w+ = (\S+) \(({NUMBER})\) and lowest at (\S+) \(({NUMBER})\)", said
        )
        curve = (
            curve[curve["share"] >= 0.01].nlargest(15, "share")
            if said.startswith("Among common levels")
            else curve
        )
        if curve["value"].count() > 1:
            # Of a number, it speaks only of the range where the data lie.
            high, low = (at(curve, place)["estimate"] for place in ends.group(1, 3))
            assert is_printed(ends[2], high) and is_printed(ends[4], low)
            rest = curve[curve["value"].notna() & ~curve["estimate"].between(low, high)]
            assert rest["share"].sum() <= 0.1
            continue
        assert at(curve, ends[1])["estimate"] == curve["estimate"].max() and is_printed(
            ends[2], curve["estimate"].max()
        )
        assert at(curve, ends[3])["estimate"] == curve["estimate"].min() and is_printed(
            ends[4], curve["estimate"].min()
        )
    result = ex.explain(model, "relative_risk")
    found = re.findall(rf"is ({NUMBER}) at (\w+) = (\S+?)\.(?: |$)", result.summary())
    assert len(found) == 3
    for ratio, feature, place in found:
        assert ratio != "1" and is_printed(
            ratio, at(result.table[result.table["feature"] == feature], place)["estimate"]
        )


@pytest.mark.parametrize("seed", range(6))
def test_rankings_in_words(seed):
    model = random_model(seed)
    result = ex.explain(model, "vimp")
    clear = result.table
    assert re.search(r"rises most for (\w+)", result.summary())[1] == clear["feature"].iloc[0]
    assert is_printed(
        re.search(rf"error by ({NUMBER})", result.summary())[1], clear["estimate"].iloc[0]
    )
    result = ex.explain(model, "h_statistic", max_rows=40)
    top = result.table.loc[result.table["strength"].idxmax()]
    assert f"for {top['feature']} and {top['feature_2']}" in result.summary()
    result = ex.explain(model, "ale")
    ranges = result.table.groupby("feature")["estimate"].agg(np.ptp)
    usual = re.search(rf"ten, (\w+) moves .*? range of ({NUMBER})", result.summary())
    assert float(usual[2]) <= ranges[usual[1]] * 1.005
    if whole := re.search(rf"values, (\w+) moves it over a range of ({NUMBER})", result.summary()):
        assert whole[1] == ranges.idxmax() and is_printed(whole[2], ranges.max())
    result = ex.explain(model, "shap", rows=5)
    top = result.tables["importance"].iloc[0]
    found = re.match(rf"(\w+) moves .* by ({NUMBER})", result.summary())
    assert found[1] == top["feature"] and is_printed(found[2], top["estimate"])
    result = ex.explain(model, "performance")
    rmse = result.table.set_index("metric").loc["rmse"]
    found = re.search(rf"error is ({NUMBER}), against ({NUMBER})", result.summary())
    assert is_printed(found[1], rmse["estimate"]) and is_printed(found[2], rmse["baseline"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("backend", ["forest", "gam", "averaged_glm", "robust_regression"])
def test_every_figure_in_a_sentence_stands_in_its_result(backend, seed):
    """For the sentences that quote a table. Those that sum one up have tests of their own."""
    frame = random_model(seed).data.drop(columns="kind")
    model = ex.fit(backend, frame, "target", **({"n_trees": 15} if backend == "forest" else {}))
    summing_up = {
        "partial_dependence",
        "ale",
        "coplot",
        "predictions",
        "component_lines",
        "depth_vs_vimp",
        "overview",
        "cases",
        "segments",
    }
    for result in ex.report(model).results:
        if result.provenance["method"] in summing_up | {"effects"}:
            continue
        cells = [
            t.select_dtypes("number").to_numpy(float).ravel() for t in result.all_tables.values()
        ]
        known = np.concatenate(
            [*cells, [v for v in result.details.values() if isinstance(v, float)]]
        )
        known = known[np.isfinite(known)]
        for figure in re.findall(
            r"(?<![\w.-])-?\d+\.\d+(?:e[-+]\d+)?%?",
            result.sentences[0],
        ):
            values = 100 * known if figure.endswith("%") else known
            assert any(is_printed(figure.rstrip("%"), value) for value in values), result.sentences[
                0
            ]


def test_digits_show_a_distance():
    assert numbers_apart(1.0032, 1) == ["1.0032", "1"]
    assert numbers_apart(10_000.25, 10_000.5) == ["10,000.25", "10,000.5"]
    assert numbers_apart(0.25, 30) == ["0.25", "30"]


@pytest.mark.parametrize("share", [0.9, 0.97, 0.988])
@pytest.mark.parametrize("method", ["partial_dependence", "ale", "variable_dependence"])
def test_a_mostly_zero_column_shows_its_effect(share, method):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"gain": np.where(rng.random(6000) < share, 0, rng.uniform(1, 100, 6000))})
    result = ex.explain(ex.wrap(lambda d: 10 * np.exp(-(((d.gain - 40) / 15) ** 2)), X), method)
    assert np.ptp(result.tables.get("trend", result.table)["estimate"]) > (
        5 if "trend" in result.tables else 9
    )
    assert not result.summary().endswith("features shown.")


def test_an_effect_in_a_tail_is_drawn_and_told():
    rng = np.random.default_rng(0)
    heat = rng.normal(50, 12, 5000)
    frame = pd.DataFrame(
        {"heat": heat, "y": rng.poisson(100 * np.exp(0.02 * np.maximum(heat - 75, 0)))}
    )
    result = ex.explain(
        ex.fit("gam", frame, formula="y ~ s(heat, k=20)", family="poisson"), "relative_risk"
    )
    assert result.table["value"].between(76, heat.max() - 1).sum() >= 3
    assert float(re.search(rf"is ({NUMBER}) \(", result.summary())[1]) > 1.2


def test_grids_come_from_the_models_own_rows():
    model = random_model(0)
    whole, one = (
        ex.explain(model, "partial_dependence", data=data) for data in (None, model.data[:1])
    )
    pd.testing.assert_frame_equal(one.table[["value", "level"]], whole.table[["value", "level"]])
    assert "does not change" not in one.summary()


def test_comparisons_speak_of_features_that_matter_and_quote_what_they_ranked():
    rng, tiny = np.random.default_rng(1), np.geomspace(1e-2, 1e-4, 6)
    X = pd.DataFrame(rng.normal(size=(300, 8))).add_prefix("x")
    models = [
        ex.wrap(
            lambda d, k=k: 50 * d.x0 + (9 + 3 * k) * d.x1 + k * d.iloc[:, 2:] @ tiny,
            X,
            50 * X.x0 + 9 * X.x1,
        )
        for k in (1, -1)
    ]
    assert set(re.findall(r"x\d", ex.compare(models, "vimp").sentences[0])) <= {"x0", "x1"}
    said = ex.compare(models, "partial_dependence").sentences[0]
    assert re.search(r"best on x0, .* 0% of their size apart, and least on x1 \(67%\)", said)
