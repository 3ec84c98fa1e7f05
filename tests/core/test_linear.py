"""Formulas, designs and families."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import explainer_core as ex
from explainer_core import ExplainerError
from explainer_core.data.preparation import Roles, prepare
from explainer_core.data.schema import Offset
from explainer_core.linear.columns import roles
from explainer_core.linear.design import Design, additive_features
from explainer_core.linear.families.base import Family
from explainer_core.linear.formula import parse, terms_of

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 2, (60, 5)), columns=["y", "a", "b", "c", "odd name"]).assign(
    f=list("pqr") * 20, g=list("uv") * 30, n=RNG.integers(0, 2, 60)
)


def rows_for(formula, frame=FRAME, family=None, **given):
    options = SimpleNamespace(formula=formula, family=family)
    return prepare(frame, roles(options, Roles(**given), frame), accepts_gaps=False)


def design_for(formula, frame=FRAME):
    rows, _ = rows_for(formula, frame)
    return Design.of(terms_of(formula, rows), rows), rows


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ a*b + c", "a b c a:b"),
        ("y ~ b:a + a:b + a + 1", "a b:a"),
        ("y ~ (a + b + c)^2 - a:c", "a b c a:b b:c"),
        ("y ~ . - b", "a c"),
        ("~ (a + b):c + a:a", "a a:c b:c"),
        ("Y ~ log(A) + I(b**2) + I(c^-0.5) + s(c, k = 5)", "log(a) I(b^2) I(c^-0.5) s(c)"),
    ],
)
def test_terms_expand_as_in_r(formula, labels):
    assert [term.label for term in parse(formula, FRAME, ["a", "b", "c"]).terms] == labels.split()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ __import__('os')", "Unknown"),
        ("y ~ exp(a)", "Unknown function 'exp'"),
        ("log(f) ~ a", "left of ~"),
        ("y ~ lag(a)", "shift"),
        ("y ~ s(a, bs='ps')", "bs must be"),
        ("y ~ s(a) + s(a, k=5)", "two smooths"),
        ("y ~ (a|f)", r"x\|\|group"),
        ("y ~ (1|f)", "no random effects"),
        ("y ~ s(a, b, bs='re')", "only numbers"),
        ("y ~ I(a / (n - n))", "has no value where"),
        ("y ~ I(" + "-" * 500 + "a)", "nested"),
        ("y ~ I(a" + " + a" * 2000 + ")", "too long"),
        ("cbind(n, -a) ~ b", "failures"),
        ("y ~ a - 1", "intercept always stays"),
        ("y ~ a^2", r"I\(a\^2\)"),
        ("y ~ odd name", "backticks"),
        ("y ~ a +", "found the end"),
        ("", "found the end"),
        ("y ~ (a + b", "expected"),
        ("y ~ a:s(b)", "smooth cannot"),
        ("y ~ s(a, b, bs='cc')", "one column"),
        ("y ~ s(a)", "gam backend"),
        ("y ~ a + offset(sqrt(b))", "an offset is"),
        ("y ~ " + "(" * 500 + "a", "nested"),
        ("y ~ aa", "Did you mean 'a'"),
        ("y ~ 1", "no term"),
        ("y ~ y + a", "cannot be a feature"),
        ("y ~ n + factor(n)", "both a factor and a number"),
        ("y ~ log(f)", "needs numbers"),
        ("y ~ log(n)", "above zero"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ExplainerError, match=message):
        design_for(formula)


@pytest.mark.parametrize("given", [{"target": "b"}, {"features": ("b",)}, {"exclude": ("a",)}])
def test_a_formula_may_not_contradict_the_arguments(given):
    with pytest.raises(ExplainerError, match="formula"):
        rows_for("y ~ a", **given)


def test_a_dot_leaves_out_useless_columns_and_offsets():
    frame = FRAME[["y", "a", "b", "c", "odd name"]].assign(same=1, id=[f"r{i}" for i in range(60)])
    formula = "y ~ . - b + offset(log(c))"
    rows, notes = rows_for(formula, frame, family="gaussian")
    assert [term.label for term in terms_of(formula, rows)] == ["a", "odd name"]
    assert rows.schema.offsets == (Offset("c", log=True),)
    assert notes == ["Left out the constant column same.", "Left out the identifier column id."]


@pytest.mark.parametrize(
    ("formula", "family", "task", "name"),
    [
        ("n ~ a", None, "binary", "binomial"),
        ("n ~ a", "poisson", "regression", "poisson"),
        ("n ~ a + offset(log(b))", None, "regression", "poisson"),
        ("y ~ a", None, "regression", "gaussian"),
    ],
)
def test_family_and_task_follow_each_other(formula, family, task, name):
    rows, _ = rows_for(formula, family=family)
    assert (rows.schema.task, Family.of(rows, family).name) == (task, name)


@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ a", "poisson"), ("y ~ a", "binomial"), ("n ~ a", "gamma")]
)
def test_a_target_outside_the_family_is_refused(formula, family):
    with pytest.raises(ExplainerError, match=f"The {family} family needs"):
        Family.of(rows_for(formula, family=family)[0], family)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ f*g", "fq fr gv fq:gv fr:gv"),
        ("y ~ f + f:a", "fq fr fp:a fq:a fr:a"),
        ("y ~ a + f:a", "a a:fq a:fr"),
        ("y ~ f + f:g", "fq fr fp:gv fq:gv fr:gv"),
        ("y ~ f:g", "fp:gu fq:gu fr:gu fp:gv fq:gv"),
        ("y ~ factor(n) + `odd name`", "factor(n)1 odd name"),
    ],
)
def test_columns_are_coded_as_in_r(formula, names):
    assert " ".join(design_for(formula)[0].names) == f"(Intercept) {names}"


def test_standard_units_convert_back():
    design, rows = design_for("y ~ a*f + log(b)")
    beta = RNG.normal(size=len(design))
    assert_allclose(design.raw(rows.X) @ design.to_raw @ beta, design(rows.X) @ beta)
    assert_allclose(design(rows.X)[:, 1:].std(axis=0, ddof=1), 1)
    assert_allclose(design.raw(rows.X)[:, -1], FRAME["a"] * (FRAME["f"] == "r"))
    assert additive_features(list(design.spans), rows.schema) == {rows.schema.index("b")}


def test_aliased_columns_are_dropped_whatever_the_units():
    frame = FRAME.assign(a=FRAME["a"] * 1e12, b=FRAME["b"] * 1e-12, c=FRAME["a"] + FRAME["b"])
    assert design_for("y ~ a + b + c + n", frame)[0].dropped == ("c",)


def test_too_many_columns_are_refused():
    frame = pd.DataFrame({"y": np.arange(10_000), "code": np.arange(10_000) // 2}).astype(
        {"code": str}
    )
    with pytest.raises(ExplainerError, match="4,999 of them for code"):
        design_for("y ~ code", frame)


@pytest.mark.parametrize("name", ["gaussian", "poisson", "binomial", "gamma"])
def test_log_likelihoods_equal_the_densities(name):
    weights, mu = RNG.integers(1, 5, 60), RNG.uniform(0.2, 0.8, 60)
    y = {"poisson": RNG.poisson(mu), "binomial": RNG.binomial(weights, mu) / weights}.get(
        name, FRAME["y"].to_numpy()
    )
    family = Family.of(rows_for("y ~ a", FRAME.assign(y=y, w=weights), name, weights="w")[0], name)
    deviance = family.deviance(y, mu, weights)
    shape = weights.sum() / deviance
    densities = {
        "gaussian": stats.norm.logpdf(y, mu, np.sqrt(deviance / 60 / weights)),
        "poisson": weights * stats.poisson.logpmf(y, mu),
        "binomial": stats.binom.logpmf(np.round(y * weights), weights, mu),
        "gamma": weights * stats.gamma.logpdf(y, shape, scale=mu / shape),
    }
    assert_allclose(family.log_lik(deviance, y, weights), densities[name].sum())


def test_arithmetic_follows_r_s_precedence():
    design, rows = design_for("y ~ I(-a^2 + b/2*c) + log(a + 1e-1) + I(a > 1.5) + sin(2*pi*b)")
    a, b, c = (FRAME[name] for name in "abc")
    assert design.names[1:3] == ["I(-a^2 + b/2 * c)", "log(a + 1e-1)"]
    wanted = [-(a**2) + b / 2 * c, np.log(a + 0.1), a > 1.5, np.sin(2 * np.pi * b)]
    assert_allclose(design.raw(rows.X)[:, 1:], np.column_stack(wanted))


@pytest.mark.parametrize("backend", ["gam", "averaged_glm", "robust_regression"])
def test_a_category_too_wide_to_fit_is_left_out_unless_a_formula_names_it(backend):
    rng, rows = np.random.default_rng(0), np.arange(4200)
    frame = pd.DataFrame({"x": rng.normal(size=len(rows)), "code": (rows % 2100).astype(str)})
    frame["y"] = 2 * frame["x"] + rng.normal(size=len(rows))
    options = {"draws": 50} if backend == "robust_regression" else {}
    model = ex.fit(backend, frame, "y", **options)
    assert "no term for code (2,100 levels)" in model.notes[0]
    without = ex.fit(backend, frame, "y", exclude=["code"], **options)
    assert_allclose(model.predict(frame), without.predict(frame))
    with pytest.raises(ExplainerError, match="2,099 of them for code"):
        ex.fit(backend, frame, formula="y ~ x + code")
