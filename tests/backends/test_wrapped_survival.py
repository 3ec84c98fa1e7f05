"""Wrapped models of a time to an event give their library's own curves."""

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.plugin import ADDITIVE, REFIT, TREES
from tests.core.test_cli import explainer as explainer
from tests.support import table
from tests.survival_libraries import lifelines_library, sksurv_library

VETERAN = table("veteran")
NUMBERS = VETERAN.drop(columns="celltype")
X = NUMBERS.drop(columns=["time", "status"]).astype(float)
Y = np.array(
    list(zip(VETERAN["status"], VETERAN["time"], strict=True)), [("cens", bool), ("days", float)]
)
SIGNED = np.where(Y["cens"], Y["days"], -Y["days"])
TIMES = np.array([10.0, 45.5, 100, 300])
sksurv = sksurv_library()


@pytest.fixture
def lifelines():
    with lifelines_library() as library:
        yield library


def cox_booster():
    return xgboost.XGBRegressor(objective="survival:cox", n_estimators=10, max_depth=2)


def assert_has_curves(model, expected, rows=X, has_trees=False, atol=1e-9):
    assert_allclose(model.survival(rows, TIMES), expected, atol=atol)
    there = model.at(TIMES[1])
    assert_allclose(there.predict(rows), 1 - expected[:, 1], atol=atol)
    assert (there.get(TREES) is not None) == has_trees
    if has_trees:
        sums = there.require(TREES).predict(there.rows.X)
        assert_allclose(there.link.inverse(sums)[:, 0], 1 - expected[:, 1], atol=1e-5)


def source_of_scores(model):
    return ex.explain(model, "performance").details["source"]


def efron_curves(scores):
    """The slow, obvious baseline."""
    risks, hazards = np.exp(scores), np.zeros(len(TIMES))
    for time in np.unique(Y["days"][Y["cens"]]):
        tied = Y["cens"] & (Y["days"] == time)
        for gone in np.arange(tied.sum()) / tied.sum():
            hazards += (time <= TIMES) / (risks[Y["days"] >= time].sum() - gone * risks[tied].sum())
    return np.exp(-np.outer(risks, hazards))


def matched_curves(risks):
    """Those whose mean is Kaplan and Meier's."""

    def gap(hazard, left):
        return np.exp(-hazard * risks).mean() - left

    hazards = [brentq(gap, 0, 1e3, (left,)) for left in FollowUp.of(SIGNED * 1.0).survival(TIMES)]
    return np.exp(-np.outer(risks, hazards))


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_a_cox_booster_gets_a_baseline_and_keeps_its_trees(steps):
    fitted = make_pipeline(*steps, cox_booster()).fit(X, SIGNED)
    model = ex.wrap(fitted, NUMBERS, "time", event="status")
    assert_has_curves(
        model, matched_curves(fitted.predict(X).astype(float)), has_trees=True, atol=1e-5
    )
    assert source_of_scores(model) == "cross-validated"


def test_a_cox_booster_with_no_event_stays_a_relative_hazard():
    fitted = cox_booster().fit(X, SIGNED)
    model = ex.wrap(fitted, X, SIGNED)
    assert model.task == "regression" and any("with event" in note for note in model.notes)
    assert_allclose(model.predict(X), fitted.predict(X), rtol=1e-5)


def aft_booster(error):
    upper = np.where(Y["cens"], Y["days"], np.inf)
    matrix = xgboost.DMatrix(X, label_lower_bound=Y["days"], label_upper_bound=upper)
    settings = {"objective": "survival:aft", "eval_metric": "aft-nloglik", "max_depth": 2}
    settings |= {"aft_loss_distribution": error, "aft_loss_distribution_scale": 1.3}
    log = {}
    booster = xgboost.train(
        settings, matrix, 15, evals=[(matrix, "own")], evals_result=log, verbose_eval=False
    )
    return booster, matrix, log["own"]["aft-nloglik"][-1]


@pytest.mark.parametrize(
    ("error", "law"),
    [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)],
)
def test_accelerated_times_have_the_likelihood_that_xgboost_gives(error, law, tmp_path):
    booster, matrix, loss = aft_booster(error)
    booster.save_model(tmp_path / "model.json")
    model = ex.wrap(xgboost.Booster(model_file=tmp_path / "model.json"), X, Y)
    centres = np.log(booster.predict(matrix))[:, None]
    assert_has_curves(model, law.sf(np.log(TIMES), centres, 1.3), has_trees=True, atol=1e-5)
    days = Y["days"] - 1e-4
    before, after = (np.diag(model.survival(X, own)) for own in (days, Y["days"]))
    ours = -np.log(np.where(Y["cens"], (before - after) / 1e-4, after)).mean()
    assert ours == pytest.approx(loss, rel=1e-4)


def test_a_saved_booster_is_explained_from_the_command_line(explainer):
    cox_booster().fit(X, SIGNED).save_model("model.json")
    NUMBERS.to_csv("rows.csv", index=False)
    command = "explain rows.csv survival_curves --target time --event status --fitted model.json"
    status, _, messages = explainer(*command.split(), "--horizon", 50, "--out", "curves.json")
    assert not status, messages
    assert "free of status = 1 to time 50" in ex.load("curves.json").summary()


def own_curves(estimator):
    return np.array([curve(TIMES) for curve in estimator.predict_survival_function(X)])


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize("is_forest", [False, True])
def test_scikit_survival_takes_its_structured_array(is_forest, steps):
    last = sksurv.CoxPHSurvivalAnalysis()
    if is_forest:
        last = sksurv.RandomSurvivalForest(n_estimators=3, random_state=0)
    fitted = make_pipeline(*steps, last).fit(X, Y) if steps else last.fit(X, Y)
    given = fitted[:-1].transform(X) if steps else X
    expected = np.array([curve(TIMES) for curve in last.predict_survival_function(given)])
    model = ex.wrap(fitted, X, Y, holdout=(X[100:], Y[100:]))
    assert_has_curves(model, expected, has_trees=is_forest)
    assert_allclose(model.holdout.target, SIGNED[100:])
    assert bool(model.get(ADDITIVE)) != is_forest and model.get(REFIT)


def test_log_hazard_ratios_with_no_curves_get_a_baseline():
    fitted = sksurv.CoxnetSurvivalAnalysis().fit(X, Y)
    gappy = X.assign(age=X["age"].mask(X.index < 3))
    assert_has_curves(ex.wrap(fitted, X, Y), efron_curves(fitted.predict(X)))
    model = ex.wrap(fitted, gappy, Y)
    assert len(model.rows) == 134 and f"in {Y['cens'][3:].sum()} rows" in " ".join(model.notes)


def test_scikit_survival_is_never_a_regression():
    cox, svm = sksurv.CoxPHSurvivalAnalysis(), sksurv.FastSurvivalSVM()
    for estimator in (cox.fit(X, Y), make_pipeline(StandardScaler(), type(cox)()).fit(X, Y)):
        for y in (None, Y["days"]):
            with pytest.raises(ex.ExplainerError, match="needs each row's time and event"):
                ex.wrap(estimator, X, y)
    for estimator in (svm.fit(X, Y), make_pipeline(StandardScaler(), type(svm)()).fit(X, Y)):
        with pytest.raises(ex.ExplainerError, match="wrap its predict method"):
            ex.wrap(estimator, X, Y)
    assert_allclose(ex.wrap(svm.predict, X).predict(X), svm.predict(X))
    bagged = BaggingRegressor(n_estimators=1).fit(X, Y["days"])
    bagged.estimators_ = [cox]
    with pytest.raises(ex.ExplainerError, match="holds survival models"):
        ex.wrap(bagged, X, Y["days"])


def test_a_horizon_past_the_fits_own_curves_is_refused():
    early = Y["days"] < 200
    with pytest.raises(ex.ExplainerError, match="short of the horizon 300"):
        ex.wrap(sksurv.CoxPHSurvivalAnalysis().fit(X[early], Y[early]), X, Y, horizon=300)


def lifelines_curves(fitter, rows):
    return fitter.predict_survival_function(rows, times=TIMES)[rows.index].to_numpy().T


@pytest.mark.parametrize("strata", [None, "celltype"])
def test_lifelines_knows_its_columns(lifelines, strata):
    rows = (VETERAN if strata else NUMBERS).sample(frac=1, random_state=0)
    fitter = lifelines.CoxPHFitter().fit(rows, "time", "status", strata=strata)
    before = fitter.params_.copy()
    model = ex.wrap(fitter, rows)
    assert model.schema.target_columns == ("time", "status")
    assert_has_curves(model, lifelines_curves(fitter, rows), rows)
    assert (model.link.name == "cloglog") == (strata is None)
    assert source_of_scores(model) == "cross-validated" and fitter.params_.equals(before)


def test_lifelines_takes_every_value_but_zero_for_the_event(lifelines):
    rows = NUMBERS.assign(status=NUMBERS["status"] + 1)
    ones = ex.wrap(lifelines.CoxPHFitter().fit(rows, "time", "status"), rows)
    rows = NUMBERS.drop(columns="status")
    none = ex.wrap(lifelines.CoxPHFitter().fit(rows, "time"), rows, holdout=rows)
    for each in (ones.rows, none.rows, none.holdout):
        assert_allclose(each.target, Y["days"])


def test_lifelines_is_never_a_regression(lifelines):
    late = NUMBERS.assign(start=0.5)
    for fitter, rows, message in (
        (lifelines.CoxPHFitter().fit(NUMBERS, "time", "status"), X, "Keep 'time' and 'status'"),
        (
            lifelines.CoxPHFitter().fit(late, "time", "status", entry_col="start"),
            late,
            "enter late",
        ),
        (lifelines.CoxPHFitter(), NUMBERS, "not fitted"),
        (lifelines.KaplanMeierFitter(), NUMBERS, "no features"),
    ):
        with pytest.raises(ex.ExplainerError, match=message):
            ex.wrap(fitter, rows)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("CoxPHFitter", {"formula": "karno * age + celltype + C(trt) + `months ill`"}),
        ("CoxPHFitter", {"formula": "bs(age, df=3)", "strata": ["celltype", "trt"]}),
        ("WeibullAFTFitter", {"formula": "karno + celltype + `months ill`", "ancillary": "age"}),
    ],
)
def test_the_real_lifelines_with_formulas(kind, settings):
    rows = VETERAN.rename(columns={"diagtime": "months ill"})
    fitter = getattr(pytest.importorskip("lifelines"), kind)().fit(
        rows, "time", "status", **settings
    )
    model = ex.wrap(fitter, rows)
    assert_has_curves(model, lifelines_curves(fitter, rows), rows)
    assert "prior" not in model.features and model.get(REFIT)
    assert not {"age", "karno"} & {model.schema.names[at] for at in model.get(ADDITIVE) or ()}
    assert not ex.report(model).failures


def test_the_real_boosting_of_scikit_survival_keeps_its_trees():
    ensemble = pytest.importorskip("sksurv.ensemble")
    fitted = ensemble.GradientBoostingSurvivalAnalysis(n_estimators=10, dropout_rate=0.1).fit(X, Y)
    assert_has_curves(ex.wrap(fitted, X, Y), own_curves(fitted), has_trees=True)


def chance(rows):
    return 1 - rows["karno"] / 101


def test_a_function_gives_the_chance_by_its_horizon():
    times, events = Y["days"], Y["cens"]
    model = ex.wrap(chance, X, times, event=events, horizon=90, holdout=(X, times, events))
    assert model.horizon == 90 and model.schema.target_columns == ("time", "event")
    assert not [note for note in model.notes if note.code == "caution"]
    scores = ex.explain(model, "performance").table.set_index("metric")["estimate"]
    assert scores["concordance"] == pytest.approx(0.7092799, abs=1e-6)  # R's, for karno alone
    with pytest.raises(ex.NotApplicable, match="its one horizon"):
        ex.explain(model, "survival_curves")


def test_a_function_that_gives_survival_gets_a_caution():
    model = ex.wrap(lambda rows: 1 - chance(rows), X, Y, horizon=90)
    assert any(note.code == "caution" and "later, not sooner" in note for note in model.notes)


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (chance, {"y": Y}, "Give horizon"),
        (chance, {"y": Y, "horizon": 5_000}, "past the follow-up"),
        (chance, {"y": Y["days"], "horizon": 90}, "Give event too"),
        (chance, {"event": Y["cens"], "horizon": 90}, "needs its time"),
        (chance, {"y": Y, "event": Y["cens"]}, "holds the events already"),
        (chance, {"y": Y, "horizon": 90, "holdout": (X, Y["days"])}, "needs its events"),
        (lambda rows: rows["age"], {"y": Y, "horizon": 90}, "outside 0 to 1"),
        (Ridge().fit(X, Y["days"]), {"y": Y}, "no survival model"),
        (xgboost.XGBRegressor(n_estimators=1).fit(X, Y["days"]), {"y": Y}, "no survival model"),
    ],
)
def test_what_is_no_survival_model_is_refused(estimator, settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.wrap(estimator, X, **settings)
