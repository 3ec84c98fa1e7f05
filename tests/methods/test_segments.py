"""`segments` and cut-offs against scikit-learn's metrics and planted answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import explainer_core as ex


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"chance": rng.beta(2, 4, 1500), "sex": rng.choice(["f", "m", "x"], 1500)})
    frame["chance"] *= np.where(frame["sex"] == "m", 1.0, 0.8)
    return frame.assign(y=rng.random(1500) < frame["chance"])


def lender(loans, **settings):
    return ex.wrap(lambda rows: rows["chance"], loans[["chance"]], loans["y"], **settings)


def test_rates_by_a_column_outside_the_model(loans):
    table = ex.explain(lender(loans, threshold=0.3), "segments", by="sex", data=loans).table
    found, flagged = table.set_index(["segment", "metric"])["estimate"], loans["chance"] >= 0.3
    for sex, part in loans.groupby("sex"):
        own = flagged[part.index]
        assert found[sex, "share_flagged"] == pytest.approx(own.mean())
        assert found[sex, "true_positive_rate"] == pytest.approx(metrics.recall_score(part.y, own))
        assert found[sex, "false_positive_rate"] == pytest.approx(own[~part.y].mean())
        assert found[sex, "auc"] == pytest.approx(metrics.roc_auc_score(part.y, part.chance))
        assert found[sex, "actual"] == pytest.approx(part.y.mean())
        ratio = own.mean() / flagged.groupby(loans["sex"]).mean().max()
        assert found[sex, "share_flagged_ratio"] == pytest.approx(ratio)
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()
    wilson = stats.binomtest(int(own.sum()), len(own)).proportion_ci(method="wilson")
    line = table.query("segment == 'x' and metric == 'share_flagged'")
    assert [*line["lower"], *line["upper"]] == pytest.approx(wilson, abs=1e-3)


def test_cutoffs_equal_brute_force(loans):
    costs = {"false_positive": 1, "false_negative": 4}
    result = ex.explain(lender(loans, threshold=0.3), "performance", costs=costs)
    y, chance, found = loans["y"], loans["chance"], result.table.set_index("metric")["estimate"]
    assert found["precision"] == pytest.approx(metrics.precision_score(y, chance >= 0.3))
    assert found["recall"] == pytest.approx(metrics.recall_score(y, chance >= 0.3))
    assert found["lift"] == pytest.approx(found["precision"] / y.mean())
    assert found["ks"] == pytest.approx(stats.ks_2samp(chance[y], chance[~y]).statistic)

    def cost(cut):
        return np.mean((chance.values >= cut) * ~y.values + 4 * (chance.values < cut) * y.values)

    assert cost(result.details["best_threshold"]) == pytest.approx(min(map(cost, chance)))
    table = result.tables["thresholds"]
    assert list(table["cost"]) == pytest.approx(list(map(cost, table["threshold"])))


def test_a_threshold_reaches_every_class_given(loans):
    model = ex.fit("gam", loans, "y", threshold=0.2)
    assert list(model.predict_table(loans)["predicted"]) == list(model.predict(loans) >= 0.2)
    rows = ex.explain(model, "predictions").table
    assert list(rows["predicted"] == "True") == list(rows["estimate"] >= 0.2)
    with pytest.raises(ex.ExplainerError, match="two classes"):
        ex.fit("gam", loans, "chance", threshold=0.2)


def searched(seed, is_planted):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(2000, 5)), columns=[*"abcde"])
    frame["shop"] = rng.choice([*"pqrs"], 2000)
    is_weak = (frame["shop"] == "q") & (frame["b"] > 0) & is_planted
    frame["y"] = frame["a"] + rng.normal(size=2000) * np.where(is_weak, 2.5, 1)
    return ex.explain(ex.wrap(lambda rows: rows["a"], frame[:10], "y"), "segments", data=frame[10:])


def test_a_planted_weak_segment_comes_first_and_even_noise_has_none():
    for seed in range(3):
        first = searched(seed, True).table["segment"][0]
        assert "shop = q" in first and "b > " in first
    assert sum(len(searched(seed, False).table) > 0 for seed in range(12)) == 0


def test_a_tiny_segment_is_listed_and_not_drawn(loans):
    rows = loans.assign(sex=["rare", "rare", *loans["sex"][2:]])
    result = ex.explain(lender(rows), "segments", by="sex", data=rows)
    predicted = result.table.set_index(["segment", "metric"]).loc["rare", "predicted"]
    assert 0 <= predicted["lower"] < predicted["upper"] <= 1
    drawn = result.chart().to_json()
    assert '"rare"' not in drawn
    assert "too small to draw" in drawn
