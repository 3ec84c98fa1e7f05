"""A survival model's effects over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import GRID_HELP, FeatureNames, GridSpec, RowLimit
from explainer_core.models import SURVIVAL
from explainer_core.plugin import Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context

_HERE = "explainer_methods.over_time"
#: How many features are drawn unless they are named, and how many in a report.
LEADING, _IN_A_REPORT = 6, 3
_FEATURES_HELP = "The features to vary. By default the leading six."


@attrs.frozen(kw_only=True)
class SurvivalCurves:
    features: FeatureNames | None = option(None, _FEATURES_HELP)
    grid: GridSpec | None = option(
        None,
        "How many values to give each feature, or the values by feature. By default a low, a "
        "middle and a high one, or up to six levels.",
    )
    times: Sequence[float] | None = option(
        None, "The times at which the curves are read. By default up to thirty round ones."
    )
    max_rows: RowLimit | None = option(
        1_000, "Average over a sample of this many rows.", at_least=1
    )


@attrs.frozen(kw_only=True)
class HorizonEffects:
    features: FeatureNames | None = option(None, _FEATURES_HELP)
    horizons: Sequence[float] | None = option(
        None, "The times by which the event is predicted. By default the model's and two earlier."
    )
    grid: GridSpec | None = option(None, GRID_HELP)
    max_rows: RowLimit | None = option(
        1_000, "Average over a sample of this many rows.", at_least=1
    )


def plan(context: Context) -> dict[str, Any] | None:
    """The first feature of each of the leading clear drivers."""
    if context.model.get(SURVIVAL) is None or not context.has_skill():
        return None
    if (judged := context.verdicts()) is None:
        return None
    clear = judged.table[judged.table["clear"]].drop_duplicates("group")
    return {"features": list(clear["feature"][:_IN_A_REPORT])} if len(clear) else None


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="survival_curves",
            title="Survival by each driver",
            summary="The mean predicted survival curve as a feature is set to a few values.",
            reading="Each curve is the model's chance of staying free of the event, if every row "
            "had that value and kept its others. A lower curve means a sooner event.",
            options=SurvivalCurves,
            compute=f"{_HERE}.curves:compute",
            chart=f"{_HERE}.chart:curves_chart",
            tasks=("survival",),
            section=Section(chapter="effects", order=6, plan=plan),
            keys=("feature", "value", "level", "time"),
        ),
        Method(
            name="horizon_effects",
            title="Effects at several horizons",
            summary="A survival model's partial dependence at several horizons, in one chart.",
            reading="Each curve is the model's chance of the event by one time, as the feature "
            "changes and the others stay as they are. Later curves lie higher, as events add up.",
            options=HorizonEffects,
            compute=f"{_HERE}.horizons:compute",
            chart=f"{_HERE}.chart:horizons_chart",
            tasks=("survival",),
            section=Section(chapter="effects", order=7, plan=plan),
            keys=("feature", "value", "level", "horizon"),
        ),
    ]
