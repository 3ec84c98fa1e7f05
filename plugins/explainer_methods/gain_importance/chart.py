"""The three shares as bars beside each feature."""

from explainer_core import Result
from explainer_core.charts import Panel, ranking


def chart(result: Result) -> list[Panel]:
    shares = result.table.melt("feature", ["gain", "cover", "frequency"], var_name="measure")
    drawn = ranking(
        shares,
        title="What each feature's splits did",
        axis=result.axis,
        value="value",
        series="measure",
        top=15,
    )
    return [Panel(drawn, "Each feature's share of gain, cover and splits.", wide=True)]
