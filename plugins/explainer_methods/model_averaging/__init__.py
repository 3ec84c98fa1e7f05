"""What a set of averaged models holds: its ranking, its terms, its best size and its members."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import attrs

from explainer_core.base import GRID_HELP, FeatureNames, GridSpec, Level, RowLimit
from explainer_core.plugin import AVERAGING, EVERY_TASK, Method, Scale, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


#: The standard report cross-validates only where all its searches together stay under this.
_TUNING_WORK = 1e10


@attrs.frozen(kw_only=True)
class ModelRanking:
    max_models: int | None = option(
        10_000, "List this many of the best candidates. None lists them all.", at_least=1
    )


@attrs.frozen(kw_only=True)
class TuningCurve:
    max_models: int = option(20, "The largest set to try.", at_least=1, at_most=1000)
    folds: int = option(10, "Folds of the cross-validation.", at_least=2, at_most=1000)
    repeats: int = option(3, "How often the rows are divided afresh.", at_least=1, at_most=100)
    metric: Literal["deviance", "accuracy"] = option(
        "deviance", "The held-out score. For a Gaussian, the deviance is the mean squared error."
    )
    max_rows: RowLimit | None = option(None, "Use a sample of this many rows.", at_least=10)


@attrs.frozen(kw_only=True)
class ComponentLines:
    features: FeatureNames | None = option(
        None, "The features to vary. By default the six that matter most."
    )
    grid: GridSpec | None = option(None, GRID_HELP)
    at: Mapping[str, Any] | None = option(
        None, "Where to hold other columns. By default at their means and commonest levels."
    )
    max_models: int = option(
        12, "Draw this many of the best models in the set.", at_least=1, at_most=1000
    )
    scale: Scale = option("response", "The scale of the predictions.")
    level: Level = option(0.95, "The level of the band.", above=0, below=1)


def _plan_ranking(_context: Context) -> dict[str, Any]:
    return {"max_models": 30}


def _plan_tuning(context: Context) -> dict[str, Any] | None:
    model = context.model.require(AVERAGING)
    fitting = (r for r in (3, 1) if 10 * r * model.work <= _TUNING_WORK)
    return None if (repeats := next(fitting, None)) is None else {"repeats": repeats}


def _plan_lines(context: Context) -> dict[str, Any] | None:
    model = context.model.require(AVERAGING)
    features = model.features_by_importance()[:4]
    return {"features": features, "max_models": 8} if features and model.n_models > 1 else None


@hookimpl
def explainer_methods() -> list[Method]:
    def method(name: str, module: str, **fields: Any) -> Method:
        return Method(
            name=name,
            compute=f"{__name__}.{module}:compute",
            chart=f"{__name__}.{module}:chart",
            tasks=EVERY_TASK,
            needs=(AVERAGING,),
            **fields,
        )

    return [
        method(
            "model_ranking",
            "ranking",
            summary="The candidate models by information criterion, and the terms that each holds.",
            reading="Each column is a model, the best on the left, and a mark means that it holds "
            "the term. Models within about 2 of the best criterion are supported almost as well.",
            options=ModelRanking,
            section=Section(chapter="model", order=5, plan=_plan_ranking, folded=True),
            keys=("terms",),
        ),
        method(
            "term_importance",
            "importance",
            summary="The total weight of the averaged models that hold each term.",
            reading="A term near 1 is in all the well-supported models. This measures evidence, "
            "not the size of an effect, and pure noise often reaches 0.3 or more.",
            section=Section(chapter="importance", order=40, folded=True),
            overlays=True,
        ),
        method(
            "tuning_curve",
            "tuning",
            title="How many models to average",
            summary="Cross-validated scores by the number of models and the kind of average.",
            reading="The models are ranked and fitted afresh in every fold, and scored on the "
            "rows left out. Differences well inside the band are noise.",
            options=TuningCurve,
            section=Section(chapter="model", order=30, plan=_plan_tuning, folded=True),
            keys=("n_models", "average"),
        ),
        method(
            "component_lines",
            "lines",
            title="The models behind the average",
            summary="Each model's predictions along a feature, under the averaged line and band.",
            reading="Grey marks are single models, with the other features held still. Where they "
            "fan out, the choice of model matters, and the band widens to allow for it.",
            options=ComponentLines,
            section=Section(chapter="model", order=20, plan=_plan_lines, folded=True),
            keys=("feature", "value", "level", "average"),
        ),
    ]
