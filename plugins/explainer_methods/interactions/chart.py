"""The pairs that pass the test, as bars."""

from explainer_core import Result
from explainer_core.charts import Panel, ranking


def chart(result: Result) -> list[Panel]:
    table, remark = result.table[result.table["clear"]], ""
    if table.empty:
        table, remark = result.table.head(5), "None of these is clear of chance."
    table = table.assign(
        pair=table["feature"] + " × " + table["feature_2"], estimate=100 * table["estimate"]
    )
    axis = "variation explained only together, %"
    drawn = ranking(table, name="pair", title="Pairs", axis=axis, remark=remark)
    return [Panel(drawn, "Pairs of features by what they explain only together.", wide=True)]
