"""`--fitted`, `--test` and the flags for the settings of a fit."""

import io
import pickle
import sys

import attrs
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import explainer_core as ex
from explainer_core.plugin.fit_settings import FitSettings
from tests.core.test_cli import explainer as explainer
from tests.support import table

pytestmark = pytest.mark.xdist_group("other_libraries")
LOANS = table("credit")[["Status", "Seniority", "Job", "Income", "Amount"]].dropna().head(700)
TRAIN, LATER = LOANS[:500], LOANS[500:]
SCORING = ["explain", "train.csv", "performance", "--target", "Status", "--test", "later.csv"]


def inputs(rows):
    return rows.drop(columns="Status").astype({"Job": "category"})


@pytest.fixture(autouse=True)
def tables(tmp_path):
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    LATER.to_csv(tmp_path / "later.csv", index=False)


def pipeline(last):
    steps = make_column_transformer((OneHotEncoder(), ["Job"]), remainder=StandardScaler())
    return make_pipeline(steps, last).fit(inputs(TRAIN), TRAIN["Status"])


def save(name):
    """A fitted classifier, once it is saved under this name."""
    X, y = inputs(TRAIN), TRAIN["Status"] == "good"
    if name.endswith((".json", ".ubj")):
        import xgboost

        estimator = xgboost.XGBClassifier(early_stopping_rounds=3, enable_categorical=True)
        estimator.fit(X, y, eval_set=[(X[:60], ~y[:60])], verbose=False).save_model(name)
    elif name.endswith(".txt"):
        import lightgbm

        estimator = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1).fit(X, y)
        estimator.booster_.save_model(name)
    elif name.endswith(".skops"):
        pytest.importorskip("skops.io").dump(estimator := pipeline(RandomForestClassifier(5)), name)
    else:
        joblib.dump(estimator := pipeline(LogisticRegression()), name, compress=3)
    return estimator


def auc(output):
    return pd.read_csv(io.StringIO(output)).set_index("metric")["estimate"]["auc"]


@pytest.mark.parametrize("name", ["m.json", "m.ubj", "m.txt", "m.skops", "m.joblib"])
def test_a_saved_model_scores_as_its_library_does(explainer, name):
    own = roc_auc_score(LATER["Status"], save(name).predict_proba(inputs(LATER))[:, 1])
    trust = ["--allow-pickle"] if name == "m.joblib" else []
    status, output, messages = explainer(*SCORING, "--fitted", name, *trust)
    assert status == 0, messages
    assert_allclose(auc(output), own)


def test_a_backend_is_scored_on_the_second_table(explainer, tmp_path):
    status, output, _ = explainer(*SCORING, "-o", "n_trees=9")
    model = ex.fit("forest", TRAIN, "Status", n_trees=9)
    assert status == 0
    assert_allclose(auc(output), roc_auc_score(LATER["Status"], model.predict(LATER)))
    LATER.assign(Job=["pilot", *LATER["Job"][1:]]).to_csv(tmp_path / "later.csv", index=False)
    assert "In later.csv: The model has not seen" in explainer(*SCORING, "--model", "gam")[2]
    LATER.drop(columns="Job").to_csv(tmp_path / "later.csv", index=False)
    assert "later.csv lacks the column 'Job'" in explainer(*SCORING)[2]


class LeavesAMark:
    def __reduce__(self):
        return open, ("mark", "w")


@pytest.mark.parametrize("name", ["model.pkl", "model.json", "model.skops"])
def test_a_pickle_needs_its_flag_and_a_spec_can_never_name_one(explainer, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(LeavesAMark()))
    (tmp_path / "spec.toml").write_text(f'data.path = "train.csv"\n[[models]]\nfitted = "{name}"')
    for arguments in (["train.csv", "--fitted", name], ["spec.toml", "--allow-pickle"]):
        status, _, messages = explainer("report", *arguments)
        assert status == 2 and "This is a pickle" in messages
    assert not (tmp_path / "mark").exists()


def test_a_skops_file_with_a_function_needs_the_flag_too(explainer):
    model = make_pipeline(FunctionTransformer(inputs), pipeline(LogisticRegression()))
    pytest.importorskip("skops.io").dump(model, "m.skops")
    status, _, messages = explainer(*SCORING, "--fitted", "m.skops")
    assert status == 2 and "inputs, which skops cannot vouch for" in messages


def test_a_spec_names_saved_models_and_a_second_table(explainer, tmp_path):
    save("m.json"), save("m.joblib")
    (tmp_path / "spec.toml").write_text(
        '[data]\npath = "train.csv"\ntest = "later.csv"\ntarget = "Status"\n'
        '[[models]]\nfitted = "m.json"\n[[sections]]\nmethod = "performance"'
    )
    more = ["--fitted", "m.joblib", "--allow-pickle", "--out", "report.json"]
    assert explainer("report", "spec.toml", *more)[0] == 0
    (result,) = ex.load(tmp_path / "report.json").results
    assert set(result.table["model"]) == {"m.json", "m.joblib"}
    assert "m.json is an input" in explainer("report", "spec.toml", "--out", "m.json")[2]


@pytest.mark.parametrize("name", ["m.json", "m.txt"])
def test_files_that_are_no_model(explainer, tmp_path, name):
    save(name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    for file in (name, "train.csv", "absent.json"):
        status, _, messages = explainer(*SCORING, "--fitted", file)
        assert status == 2 and file in messages


def test_every_setting_has_a_flag(explainer):
    shown = explainer("report", "--help")[1]
    assert all(f"--{name.replace('_', '-')} " in shown for name in attrs.fields_dict(FitSettings))


def test_commas_separate_names_unless_a_column_has_one(explainer, tmp_path):
    TRAIN.assign(**{"Debt, net": np.arange(500) % 7}).to_csv(tmp_path / "train.csv", index=False)
    command = ["explain", "train.csv", "gain_importance", "--target", "Status", "-o", "n_trees=3"]
    output = explainer(*command, "--exclude", "Job, income", "--exclude", "Debt, net")[1]
    assert set(pd.read_csv(io.StringIO(output))["feature"]) == {"Seniority", "Amount"}


def test_a_table_is_piped_in(explainer, monkeypatch):
    piped = io.BytesIO(table("ships").to_csv(index=False).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    command = ["explain", "-", "coefficients", "--target", "incidents", "--model", "gam"]
    output = explainer(*command, "--exposure=service", "--features=type")[1]
    model = ex.fit("gam", table("ships"), "incidents", exposure="service", features="type")
    expected = ex.explain(model, "coefficients").table["estimate"]
    assert_allclose(pd.read_csv(io.StringIO(output))["estimate"], expected)
