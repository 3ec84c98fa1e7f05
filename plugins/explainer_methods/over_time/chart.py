"""Draws survival curves by a feature's values, and its effect at several horizons."""

from explainer_core import Result
from explainer_core.charts import (
    MAX_PANELS,
    Panel,
    curve_panels,
    features_shown,
    lowest_share,
    survival_chart,
)
from explainer_core.data import as_time, point_name

_MOST_CURVES = 12


def curves_chart(result: Result) -> list[Panel]:
    table, time, most = result.table, result.details["time"], features_shown(MAX_PANELS)
    parts, panels = list(table.groupby("feature", sort=False)), []
    for place, (name, part) in enumerate(parts[:most]):
        curve = part.groupby(["value", "level"], sort=False, dropna=False).ngroup()
        points = part[~curve.duplicated()]
        labels = {curve[at]: point_name(point, points) for at, point in points.iterrows()}
        remarks = [] if place else ["The dashed line is the horizon."]
        if len(parts) > most and not place:
            remarks.append(f"The first {most} of {len(parts):,} features are shown.")
        if len(labels) > _MOST_CURVES:
            remarks.append(f"The first {_MOST_CURVES} of {len(labels):,} curves are shown.")
        chart = survival_chart(
            part.assign(series=curve.map(labels))[curve.isin(list(labels)[:_MOST_CURVES])],
            title=str(name),
            axis=result.axis,
            time=time,
            domain=(table["time"].max(), lowest_share(table["estimate"])),
            horizon=result.details["horizon"],
            remark=" ".join(remarks),
        )
        description = f"{result.axis} over {time}, by {name}."
        caption = _captions(result).get(str(name), "")
        panels.append(Panel(chart, description, wide=len(parts) == 1, caption=caption))
    return panels


def horizons_chart(result: Result) -> list[Panel]:
    table, time = result.table, result.details["time"]
    series = [f"by {time} {as_time(horizon)}" for horizon in table["horizon"]]
    return curve_panels(table.assign(group=series), axis=result.axis, captions=_captions(result))


def _captions(result: Result) -> dict[str, str]:
    return {claim.features[0]: claim for claim in result.sentences if claim.features}
