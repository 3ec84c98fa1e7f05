"""One side of one benchmark row, run in a process of its own so that its peak memory is its own.

Each function returns the seconds of the public call and the values that the other side must match.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.workloads import fitted, grids, load


def timed(call, warm=True):
    """The median of five calls after one that loads kernels. A slow call is made only once."""
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        outcome = call()
        seconds.append(time.perf_counter() - start)
        if not warm and seconds[-1] > 2:
            return seconds[-1], outcome
    return float(np.median(seconds[1:])), outcome


def wrapped(folder, name):
    import explainer_core as ex

    estimator, X, y = fitted(folder, name)
    return ex, ex.wrap(estimator, X, y), X


def our_dependence(folder, name):
    ex, model, X = wrapped(folder, name)
    grid = grids(X)
    if name == "small":  # randomForestSRC's points: evenly spaced in the rank of distinct values.
        distinct = {column: np.unique(X[column]) for column in X}
        grid = {
            column: values[np.linspace(0, len(values) - 1, min(25, len(values))).astype(int)]
            for column, values in distinct.items()
        }
    estimator, y = model.estimator, model.rows.y
    # woodelf converts the model inside its call, so there ours does too.
    subject = (lambda: ex.wrap(estimator, X, y)) if name == "boosted" else (lambda: model)
    seconds, result = timed(lambda: ex.explain(subject(), "partial_dependence", grid=grid))
    return seconds, result.table["estimate"]


def woodelf_dependence(folder, name):
    from woodelf.pdp import woodelf_fast_pdp

    estimator, X, _ = fitted(folder, name)
    points = pd.DataFrame(grids(X))
    seconds, curves = timed(
        lambda: woodelf_fast_pdp(estimator, points, X, centered=False, verbose=False), warm=False
    )
    return seconds, np.concatenate([curves[column] for column in X])


def sklearn_dependence(folder, name):
    from sklearn.inspection import partial_dependence

    estimator, X, _ = fitted(folder, name)

    def curves():
        return [
            partial_dependence(estimator, X, [c], custom_values={c: grid}, method="brute").average[
                0
            ]
            for c, grid in grids(X).items()
        ]

    seconds, values = timed(curves, warm=False)
    return seconds, np.concatenate(values)


def our_vimp(folder, name):
    ex, model, _ = wrapped(folder, name)
    seconds, result = timed(lambda: ex.explain(model, "vimp"))
    return seconds, result.table.set_index("feature")["estimate"][["lstat", "rm"]]


def our_pairs(folder, name):
    ex, model, X = wrapped(folder, name)
    seconds, result = timed(lambda: ex.explain(model, "vimp_pairs", features=list(X)))
    pairs = result.table
    assert len(pairs) == 78
    return seconds, pairs[pairs[["feature", "feature_2"]].isin(["lstat", "rm"]).all(axis=1)].paired


def our_depth(folder, name):
    ex, model, X = wrapped(folder, name)
    seconds, (_, matrix) = timed(
        lambda: (ex.explain(model, "minimal_depth"), ex.explain(model, "depth_interactions"))
    )
    square = matrix.table.pivot(index="feature", columns="feature_2", values="estimate")
    return seconds, square.loc[list(X), list(X)].to_numpy()


def our_shap(folder, name):
    ex, model, X = wrapped(folder, name)
    rows = np.arange(min(len(X), 10_000))
    seconds, result = timed(lambda: ex.explain(model, "shap", rows=rows, max_rows=None))
    square = result.table.pivot(index="row", columns="feature", values="estimate")
    return seconds, square[list(X)].to_numpy()


def shap_shap(folder, name):
    import shap

    estimator, X, _ = fitted(folder, name)
    explainer = shap.TreeExplainer(estimator)
    return timed(lambda: explainer.shap_values(X[:10_000]), warm=False)


def _xgboost_parts(folder, name, count, kind):
    import xgboost

    estimator, X, _ = fitted(folder, name)
    booster = estimator.get_booster()
    return timed(lambda: booster.predict(xgboost.DMatrix(X[:count]), **{kind: True}), warm=False)


def xgboost_contributions(folder, name):
    seconds, values = _xgboost_parts(folder, name, 10_000, "pred_contribs")
    return seconds, values[:, :-1]


def shapiq_shap(folder, name):
    import shapiq

    estimator, X, _ = fitted(folder, name)
    explainer = shapiq.TreeExplainer(estimator, max_order=1, index="SV")
    # It does not round its inputs as the forest does.
    inputs = X.to_numpy(np.float32).astype(float)
    seconds, rows = timed(lambda: explainer.explain_X(inputs), warm=False)
    return seconds, [row.get_n_order_values(1) for row in rows]


def our_interactions(folder, name):
    ex, model, _ = wrapped(folder, name)
    seconds, result = timed(lambda: ex.explain(model, "shap_interactions", rows=np.arange(1000)))
    return seconds, result.table["estimate"]


def xgboost_interactions(folder, name):
    seconds, values = _xgboost_parts(folder, name, 1000, "pred_interactions")
    return seconds, values[:, :-1, :-1]


def our_background(folder, name):
    ex, model, X = wrapped(folder, name)
    seconds, result = timed(lambda: ex.explain(model, "shap", rows=X[:1000], background=X[-100:]))
    return seconds, result.table["estimate"]


def shap_background(folder, name):
    import shap

    estimator, X, _ = fitted(folder, name)
    explainer = shap.TreeExplainer(estimator, X[-100:], feature_perturbation="interventional")
    return timed(lambda: explainer.shap_values(X[:1000], check_additivity=False), warm=False)


def our_subsets(folder, name):
    import explainer_core as ex

    frame = load(folder, name)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    seconds, model = timed(lambda: ex.fit("averaged_glm", frame, formula=formula))
    ranking = ex.explain(model, "model_ranking").table
    return seconds, ranking["criterion"][:20]


def our_gam(folder, name):
    import explainer_core as ex

    frame = load(folder, name)
    formula = "y ~ " + " + ".join(f"s({column})" for column in frame.columns[:-1])
    seconds, model = timed(lambda: ex.fit("gam", frame, formula=formula))
    return seconds, model.predict(frame[:2000])


def our_site_gam(folder, name):
    import explainer_core as ex

    frame, formula = load(folder, name), "y ~ te(x0, x1) + s(x2) + (1|site)"
    seconds, model = timed(lambda: ex.fit("gam", frame, formula=formula, family="nb"))
    return seconds, model.predict(frame[:2000])


def our_robust(folder, name):
    """Seconds for each thousand effective draws of the slowest parameter."""
    import explainer_core as ex

    frame = load(folder, name)
    seconds, model = timed(lambda: ex.fit("robust_regression", frame, "y"))
    slopes = ex.explain(model, "coefficients").table.set_index("term")["estimate"]
    return 1000 * seconds / model.estimator.ess, slopes[["Spend", "PrcntTake"]]


def _to_grow(folder, name):
    """The table, and the fewest rows that a node needs to split."""
    frame = load(folder, name)
    return frame, 6 if frame["y"].dtype.kind == "f" else 2


def our_growing(folder, name):
    """100 trees and their out-of-bag predictions, giving the root mean squared error of those."""
    import explainer_core as ex
    from explainer_core.plugin import OUT_OF_BAG, TREES

    frame, split = _to_grow(folder, name)
    sizes = {"min_samples_split": split, "min_samples_leaf": 1, "max_samples": None}

    def grow():
        model = ex.fit("forest", frame, "y", n_trees=100, max_features=7, **sizes)
        return (
            model.require(TREES).predict(model.rows.X, model.require(OUT_OF_BAG)) - model.rows.truth
        )

    seconds, errors = timed(grow)
    return seconds, np.sqrt(np.mean(errors**2))


def sklearn_growing(folder, name):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    frame, split = _to_grow(folder, name)
    X, y = frame.drop(columns="y"), frame["y"]
    kind = RandomForestRegressor if y.dtype.kind == "f" else RandomForestClassifier
    forest = kind(
        100, max_features=7, min_samples_split=split, oob_score=True, n_jobs=-1, random_state=0
    )
    seconds, _ = timed(lambda: forest.fit(X, y), warm=False)
    if y.dtype.kind == "f":
        return seconds, np.sqrt(np.mean((forest.oob_prediction_ - y) ** 2))
    return seconds, np.sqrt(
        np.mean((forest.oob_decision_function_ - pd.get_dummies(y).to_numpy()) ** 2)
    )


def ydf_growing(folder, name):
    import ydf

    frame, _ = _to_grow(folder, name)
    # With 6 candidates its error is that of the others with 7. With 7 it is lower, and slower.
    settings = {"num_trees": 100, "num_candidate_attributes": 6, "max_depth": -1, "min_examples": 3}
    learner = ydf.RandomForestLearner("y", ydf.Task.REGRESSION, **settings)
    seconds, model = timed(lambda: learner.train(frame, verbose=0), warm=False)
    return seconds, model.self_evaluation().rmse


def our_survival(folder, name):
    """100 trees and their out-of-bag predictions, giving the concordance of those."""
    import explainer_core as ex
    from explainer_core.plugin import OUT_OF_BAG, TREES

    frame, sizes = load(folder, name), {"n_trees": 100, "max_features": 5, "min_samples_leaf": 15}

    def grow():
        model = ex.fit("forest", frame, "y", event="event", **sizes)
        model.require(TREES).predict(model.rows.X, model.require(OUT_OF_BAG))
        return model

    seconds, model = timed(grow)
    return seconds, ex.explain(model, "performance").table["estimate"][0]


def comprisk_survival(folder, name):
    """Only its fit is timed."""
    from comprisk import CompetingRiskForest

    frame = load(folder, name)
    X = frame.drop(columns=["y", "event"]).to_numpy()
    forest = CompetingRiskForest(100, min_samples_leaf=15, max_features=5, random_state=0)
    seconds, _ = timed(lambda: forest.fit(X, frame["y"].to_numpy(), frame["event"].to_numpy()))
    return seconds, forest.oob_score()


def our_tuning_curve(folder, name):
    """It also runs on the release, so it keeps to the calls that both have."""
    import explainer_core as ex

    model = ex.fit("averaged_glm", load(folder, name), "y")
    seconds, result = timed(lambda: ex.explain(model, "tuning_curve"), warm=False)
    return seconds, result.table["estimate"]


if __name__ == "__main__":
    side, name, folder = sys.argv[1:]
    if side == "prepare":
        (fitted if name in ("small", "boosted", "deep") else load)(folder, name)
    else:
        seconds, values = globals()[side](folder, name)
        outcome = {"seconds": seconds, "values": np.ravel(values).tolist()}
        (Path(folder) / "outcome.json").write_text(json.dumps(outcome))
