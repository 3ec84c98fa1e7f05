"""`ex.explain`: from a model to an explanation."""

from typing import Any

from explainer_core.base.runner import settings
from explainer_core.engine.resampling import explain_with_intervals
from explainer_core.engine.study import Study
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.results.explanation import Result


def explain(
    model: FittedModel,
    method: object,
    *,
    data: Any = None,
    refits: int = 0,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
    **options: Any,
) -> Result:
    """Run a method, given by name or as its typed options, on a model.

    `data` explains other rows than the model's own. `refits` adds sampling intervals from that
    many refits. `seed` serves every method, and defaults to the model's.
    Any other keyword is an option of the method.
    """
    with settings(threads=threads, client=client):
        study = Study.of(model, registry or default_registry(), data)
        return explain_with_intervals(study, method, options, refits)
