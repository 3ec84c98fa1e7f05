"""The averaged GLM against MuMIn's stored values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_backends.averaged_glm import tuning, weighting
from tests.support import reference, table

NAMES = ["cement", "pima", "ships"]


def close(ours, theirs):
    assert_allclose(ours, np.array(theirs, dtype=float), rtol=1e-6, atol=1e-9)


def parts(name):
    return frozenset(name.split(":"))


def rows_of(name):
    stored = reference(f"statistics/mumin_{name}")
    return table(name).iloc[stored.get("rows_used_0based", slice(None))]


def fitted(name, subset="confidence_set", **options):
    stored = reference(f"statistics/mumin_{name}")
    options |= {key: stored[key] for key in ("formula", "family")}
    return ex.fit("averaged_glm", rows_of(name), top=stored[subset]["n_models"], **options), stored


@pytest.mark.parametrize("name", NAMES)
def test_ranking(name):
    model, stored = fitted(name)
    result, dredge = ex.explain(model, "model_ranking"), stored["dredge"]
    ours = [set(map(parts, t.split(" + "))) - {parts("(Intercept)")} for t in result.table["terms"]]
    assert ours == [{parts(t) for t in terms if "offset" not in t} for terms in dredge["terms"]]
    names = {"logLik": "log_lik", "AICc": "criterion", "F": "f_statistic"}
    for key in dredge.keys() - {"terms", "coefficients"}:
        close(result.table[names.get(key, key)], dredge[key])
    each = result.tables["coefficients"].pivot(
        index="rank", columns="coefficient", values="estimate"
    )
    each = {parts(column): values for column, values in each.items()}
    for coefficient, values in dredge["coefficients"].items():
        close(each[parts(coefficient)], values)


@pytest.mark.parametrize("subset", ["confidence_set", "delta_set", "all_models"])
@pytest.mark.parametrize("name", NAMES)
def test_averages_and_importance(name, subset):
    model, stored = fitted(name, subset, interval="mumin")
    stored = stored[subset]
    close(model.estimator.weights, stored["weights"])
    for level in (95, 85):
        result = ex.explain(model, "coefficients", level=level / 100)
        names = {"p_value": "p", "lower": f"lower{level}", "upper": f"upper{level}"}
        for kind in ("full", "conditional"):
            ours = result.tables[kind]
            theirs = {parts(term): values for term, values in stored[kind].items()}
            assert set(map(parts, ours["term"])) == set(theirs)
            for column in ours.columns.drop(["term", "average", *ours.filter(like="ratio")]):
                close(
                    ours[column], [theirs[parts(t)][names.get(column, column)] for t in ours.term]
                )
    ours = {parts(row.term): row for row in ex.explain(model, "term_importance").table.itertuples()}
    for term in stored["importance"].keys() - {"offset(log(service))"}:
        close(ours[parts(term)].estimate, stored["importance"][term])
        assert ours[parts(term)].n_models == stored["n_containing"][term]


@pytest.mark.parametrize("name", ["pima", "ships"])
def test_every_form_of_prediction(name):
    model, stored = fitted(name)
    stored, rows = stored["confidence_set"]["predictions"], rows_of(name)
    forms = {
        "link_full": {"scale": "link"},
        "backtransformed": {},
        "response": {"combine": "predictions"},
    }
    for key, form in forms.items():
        ours = model.estimator.predict(rows, **form)
        close(ours["estimate"], stored[key])
        close(ours["se"], stored[f"{key}_se"])
        assert ((ours["lower"] < ours["estimate"]) & (ours["estimate"] < ours["upper"])).all()
    close(model.predict(rows), stored["backtransformed"])
    close(fitted(name, average="conditional")[0].predict(rows, "link"), stored["link_conditional"])


@pytest.mark.parametrize("kind", ["full", "conditional"])
def test_confusion_tables(kind):
    model, stored = fitted("pima", average=kind)
    rows, stored = rows_of("pima"), stored["confidence_set"]["confusion"][kind]
    counts = np.bincount(2 * rows["test"] + (model.predict(rows) > 0.5))
    assert counts.tolist() == [stored[cell] for cell in ("tn", "fp", "fn", "tp")]


def test_component_lines():
    model, stored = fitted("cement")
    grid = stored["confidence_set"]["grid"]
    result = ex.explain(model, "component_lines", grid={"X1": grid["newdata"]["X1"]})
    lines = dict(list(result.table.groupby("average")))
    close(lines["full"]["estimate"], grid["full"])
    close(lines["full"]["se"], grid["full_se"])
    close(lines["conditional"]["estimate"], grid["conditional"])
    each = result.tables["components"]
    close((each["estimate"] * each["weight"]).groupby(each["value"]).sum(), grid["full"])


def test_other_weightings():
    model, stored = fitted("cement")
    stored, search = stored["alternative_weights"], model.estimator.search
    jackknife, cos_squared = (
        fitted("cement", weighting=name)[0].estimator.weights
        for name in ("jackknife", "cos_squared")
    )
    close(jackknife, stored["jackknife"]["weights_exact"])
    close(cos_squared, stored["cos_squared"]["weights"])
    train = np.array(stored["bates_granger"]["train_rows_0based"])
    columns, test = search.candidates.columns(search.order[:4]), np.delete(np.arange(13), train)
    ours = weighting.bates_granger(search.fitter, columns, train, test)
    close(ours, stored["bates_granger"]["weights"])


def test_a_tuning_fold_ranks_and_fits_on_its_own_rows():
    model, stored = fitted("pima")
    stored = stored["ensemble_size"]
    in_train = np.isin(np.arange(392), stored["train_positions_0based"])
    found = tuning.search(
        model.rows.take(in_train), model.estimator.family, model.estimator.options
    )
    settings = tuning._settings(found, 18)
    parts = model.rows.take(in_train), model.rows.take(~in_train)
    both = found.fitter.scores(found.design, settings, parts, "accuracy")
    for side, scores in zip(("train", "test"), both, strict=True):
        close(scores[:-1:2], stored["fitted_on_train_rows"][f"{side}_full"])
        close(scores[1::2], stored["fitted_on_train_rows"][f"{side}_conditional"])


HEAT = "y ~ X1 + X2 + X3 + X4"
COUNTS = "incidents ~ type + year + period + offset(log(service))"
VARIANTS = {
    "gamma": {"formula": HEAT, "family": "Gamma"},
    "gamma_log_weighted": {"formula": HEAT, "family": "gamma", "link": "log", "weights": "w"},
    "gaussian_log": {"formula": HEAT, "link": "log", "criterion": "aic"},
    "gaussian_weighted": {"formula": HEAT, "weights": "w", "criterion": "BIC"},
    "fixed_and_capped": {"formula": HEAT, "fixed": "X3", "max_terms": 3},
    "poisson_weighted": {
        "formula": COUNTS,
        "family": "poisson",
        "weights": "w",
        "criterion": "BIC",
    },
    "quasi": {"formula": COUNTS, "criterion": "QAICc", "fixed": "offset(log(service))"},
    "proportions": {
        "formula": "share ~ type + factor(year) + period",
        "family": "binomial",
        "weights": "service",
    },
    "binary_weighted": {"formula": "any ~ year + period + log(service)", "weights": "w"},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_families_weights_and_criteria(name):
    options, stored = VARIANTS[name], reference("statistics/mumin_variants")[name]
    data = table("cement" if options["formula"] == HEAT else "ships")
    data["w"] = np.arange(len(data)) % 3 + 1
    if "service" in data:
        data = data.assign(share=data["incidents"] / data["service"], any=data["incidents"] > 2)
    estimator = ex.fit("averaged_glm", data, top=3, **options).estimator
    for column in ("df", "log_lik", "criterion"):
        close(estimator.ranking()[column], stored[column])
    ours = estimator.coefficients().set_index("term").loc[pd.Index(stored["term"])]
    for column in ("estimate", "se", "adjusted_se"):
        close(ours[column], stored[column])
