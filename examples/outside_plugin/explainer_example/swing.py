"""A method: how far each feature's partial dependence swings."""

import attrs

import explainer_core as ex


@attrs.frozen
class Swing:
    grid: int = ex.option(8, "How many points to try on each feature.", at_least=2)


def compute(context, options):
    curves = context.explain("partial_dependence", grid=options.grid, max_rows=200)
    context.note("From partial dependence on at most 200 rows.")
    ends = curves.table.groupby("feature")["estimate"]
    table = (ends.max() - ends.min()).sort_values(ascending=False).reset_index()
    return ex.Findings(table, f"{table['feature'][0]} swings the prediction most.")


def chart(result):
    from explainer_core.charts import ranking

    return ranking(result.table, title="Swing", axis="highest minus lowest prediction")


@ex.hookimpl
def explainer_methods():
    yield ex.Method(
        name="swing",
        summary="The range of each feature's partial dependence.",
        reading="A longer bar means that the feature can move the prediction further.",
        options=Swing,
        compute=compute,
        chart=chart,
        tasks=("regression", "binary"),
        overlays=True,
        section=ex.Section(chapter="importance", order=90),
    )
