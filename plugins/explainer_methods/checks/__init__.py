"""What would make the report mislead: leaks, identifiers, related rows, time, and no skill."""

from explainer_core.plugin import EVERY_TASK, Method, Section, hookimpl


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="checks",
            title="Checks",
            summary="Looks for leaks, identifiers, copies, grouped rows, time order and no skill.",
            compute="explainer_methods.checks.compute:compute",
            tasks=EVERY_TASK,
            section=Section(chapter="data", order=5, folded=True),
            may_find_nothing=True,
            keys=("check", "feature"),
        )
    ]
