"""Relative risk: predictions as a ratio to the prediction at a reference."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

import attrs

from explainer_core.base import GRID_HELP, FeatureNames, GridSpec, Level, Role, RowLimit
from explainer_core.plugin import EVERY_TASK, UNCERTAINTY, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class RelativeRisk:
    features: FeatureNames | None = option(None, "The features to vary. By default all.")
    reference: Annotated[int | Mapping[str, Any] | None, Role.ROWS] = option(
        None,
        "A row's position in the table, a row itself, or values by name. Any value that it does "
        "not give is the median or the commonest level.",
        at_least=0,
    )
    grid: GridSpec | None = option(None, f"{GRID_HELP} For gamrr, 10 even steps.")
    marginal: bool = option(
        False, "Average predictions over all rows, in place of holding the rest at the reference."
    )
    style: Literal["model", "gamrr"] = option(
        "model",
        "model takes the interval from the model's own uncertainty. gamrr gives the grid and "
        "limits of R's gamRR, which are not confidence limits.",
    )
    level: Level = option(0.95, "The level of the interval.", above=0, below=1)
    max_rows: RowLimit | None = option(
        None, "Use a sample of this many rows for the marginal form or gamRR's limits.", at_least=1
    )


def plan(context: Context) -> dict[str, Any] | None:
    """Only for a model with a covariance, and a target whose zero is a true zero."""
    uncertainty, y = context.model.get(UNCERTAINTY), context.rows.y
    if uncertainty is None or uncertainty.draws is not None:
        return None
    if context.model.link.name == "identity" and (y is None or (y < 0).any()):
        return None
    features = context.leading_features(6)
    # Moved without the rest of its group, a feature gives ratios that no row bears out.
    if (judged := context.verdicts()) is not None:
        clear = judged.table[judged.table["clear"]]
        alone, leaders = (clear.drop_duplicates("group", keep=keep) for keep in (False, "first"))
        features = list((alone if len(alone) else leaders)["feature"][:6]) or features
    return {"features": features}


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="relative_risk",
            summary="The prediction as one feature varies, over the prediction at a reference.",
            reading="Each curve divides the prediction at a value by the prediction at the "
            "reference. The dashed line at 1 is no change, and 1.5 is half as much again. Where a "
            "confidence interval covers the line, the data do not tell the two values apart.",
            options=RelativeRisk,
            compute="explainer_methods.relative_risk.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.relative_risk.chart:chart",
            section=Section(chapter="effects", order=40, plan=plan),
            overlays=True,
        )
    ]
