"""Counterfactuals for declined loans, beside DiCE: python -m tests.benchmarks.counterfactuals [N]

Both sides explain one scikit-learn forest on the credit table's complete rows, and are asked for
three options that keep Age and Marital. DiCE is `dice-ml` on PyPI. Options are judged here, by the
estimator itself. The exit status is 1 if one of ours is invalid, or a row takes over a second.
"""

import contextlib
import io
import sys
import time
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import explainer_core as ex
from tests.support import table

FIXED, COUNT = ["Age", "Marital"], 3


def ours(pipeline, X, y):
    model = ex.wrap(pipeline, X, y)

    def options(row):
        found = ex.explain(model, "counterfactuals", rows=row, to=1, fixed=FIXED, count=COUNT).table
        found["new"] = found["level"].astype(object).fillna(found["value"])
        changes = (
            dict(lines[["feature", "new"]].to_numpy()) for _, lines in found.groupby("option")
        )
        return pd.DataFrame([row.iloc[0].to_dict() | new for new in changes], columns=X.columns)

    return options


def dice(pipeline, X, y, method):
    import dice_ml

    numbers = list(X.select_dtypes("number"))
    data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y")
    explainer = dice_ml.Dice(data, dice_ml.Model(pipeline, backend="sklearn"), method=method)
    free = [name for name in X if name not in FIXED]

    def options(row):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            found = explainer.generate_counterfactuals(
                row, COUNT, desired_class=1, features_to_vary=free
            )
        return found.cf_examples_list[0].final_cfs_df[list(X)]

    return options


def judged(options, pipeline, X, rows):
    numbers, lines = list(X.select_dtypes("number")), []
    options(rows[:1])
    for at in range(len(rows)):
        row, start, cpu = rows[at : at + 1], time.perf_counter(), time.process_time()
        found = options(row).astype(dict.fromkeys(numbers, float))
        seconds = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
        own = row.iloc[0]
        differs = found.ne(own)
        is_valid = (pipeline.predict(found) == 1) & ~differs[FIXED].any(axis=1)
        distance = ((found[numbers] - own[numbers]).abs() / X[numbers].std()).sum(axis=1)
        lines.append(
            seconds
            | {"options": len(found), "valid": is_valid.mean()}
            | {"features changed": differs.sum(axis=1).mean()}
            | {"in the smallest": differs.sum(axis=1).min(), "sds moved": distance.mean()}
        )
    return pd.DataFrame(lines).astype(float)


def main(count):
    warnings.simplefilter("ignore")
    np.random.seed(0)
    X = table("credit").dropna().reset_index(drop=True)
    y = (X.pop("Status") == "good").astype(int)
    text = list(X.select_dtypes(exclude="number"))
    X = X.astype({name: object if name in text else int for name in X})
    dummies = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    forest = RandomForestClassifier(100, min_samples_leaf=5, random_state=0)
    pipeline = make_pipeline(dummies, forest).fit(X[:3000], y[:3000])
    rows = X[3000:][pipeline.predict(X[3000:]) == 0][:count]
    sides = {"Explainer": ours(pipeline, X[:3000], y[:3000])}
    for method in ("random", "genetic") if find_spec("dice_ml") else ():
        sides[f"DiCE, {method}"] = dice(pipeline, X[:3000], y[:3000], method)
    scores = {name: judged(side, pipeline, X, rows) for name, side in sides.items()}
    print(pd.DataFrame({name: own.mean() for name, own in scores.items()}).T.round(2).to_string())
    print(f"Our slowest row took {(slowest := scores['Explainer']['seconds'].max()):.2f} s.")
    return int(slowest > 1 or scores["Explainer"]["valid"].min() < 1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
