"""A backend: predict the average of the nearest rows."""

import attrs

import explainer_core as ex


@attrs.frozen
class Neighbours:
    k: int = ex.option(15, "How many rows to average.", at_least=1)


def fit(rows, options, seed):
    # Heavy imports go inside, so that `explainer plugins` stays quick.
    from sklearn.compose import make_column_transformer
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    # rows.X holds numbers only: a category is the position of its level.
    is_category = [feature.is_category for feature in rows.schema.features]
    dummies = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), is_category)
    columns = make_column_transformer(dummies, remainder=StandardScaler())
    nearest = make_pipeline(columns, KNeighborsRegressor(min(options.k, len(rows))))
    nearest.fit(rows.X, rows.y)  # For two classes y is 0 or 1, so its mean is a chance.
    return ex.FittedModel(rows=rows, predictor=nearest.predict, estimator=nearest)


@ex.hookimpl
def explainer_backends():
    yield ex.Backend(
        name="neighbours",
        summary="The average of the nearest rows.",
        options=Neighbours,
        fit=fit,
        tasks=("regression", "binary"),
    )
