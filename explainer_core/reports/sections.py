"""Makes one method's section of a report, for one model or several."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.roles import Role
from explainer_core.base.statements import Claim
from explainer_core.engine.comparison import compare_studies
from explainer_core.engine.study import Study
from explainer_core.plugin.options import with_role
from explainer_core.plugin.specs import Method, Section
from explainer_core.reports.blocks import Block
from explainer_core.reports.drafting import start_drawing
from explainer_core.results.blocks import Failure, Picker
from explainer_core.results.displaying import naming_of
from explainer_core.results.explanation import Result

Finish = Callable[[], Result | None]


def attempt(title: str, make: Finish, required: bool = False) -> list[Block]:
    """The section that `make` gives, or its failure. One that does not apply is passed over."""
    try:
        result = make()
        return [] if result is None else [attrs.evolve(result.drawn(), title=title)]
    except NotApplicable as refusal:
        return [Failure(title, str(refusal))] if required else []
    except ExplainerError as error:
        return [Failure(title, str(error))]
    except Exception as error:
        return [Failure(title, f"{type(error).__name__}: {error}")]


@attrs.frozen
class Made:
    """A method's result or failure, and where it goes."""

    method: Method
    blocks: list[Block]
    is_folded: bool
    #: Whether the user asked for it.
    is_named: bool

    @classmethod
    def of(cls, studies: list[Study], method: Method, make: Finish, has_story: bool) -> Made:
        """With no story to tell, only the scores and what the user names stay open."""
        section, is_named = section_of(method), studies[0].asks_for(method.name)
        blocks = attempt(method.title, make, is_named and len(studies) == 1)
        is_folded = section.folded or not (has_story or method.scores)
        return cls(method, blocks, is_folded and not is_named, is_named)

    @property
    def result(self) -> Result | None:
        return next((block for block in self.blocks if isinstance(block, Result)), None)

    def findings(self) -> list[Claim]:
        """Its cautions, and the sentences that its section gives to the first screen."""
        claims = () if self.result is None else self.result.sentences
        if self.result is not None and (shown := self.result.details.get("shown")) is not None:
            claims = tuple(claim for claim in claims if {*claim.features} <= {*shown})
        joint = [claim for claim in claims if claim.model is None]
        cautions = [claim for claim in claims if claim.kind == "caution"]
        return [*cautions, *(joint or claims[:1])[: section_of(self.method).headline]]

    def laid_out(self) -> list[Block]:
        result, picker = self.result, section_of(self.method).picker
        if result is None or picker is None or picker[1] not in result.table:
            return self.blocks
        label, column = picker
        keys = list(result.table[column].unique())
        if len(keys) != len(result.drawings()):
            return self.blocks
        drawings, naming = (
            dict(zip(keys, result.drawings(), strict=True)),
            naming_of(result.provenance),
        )

        def part(title: str, own: list[Any]) -> Result:
            table = result.table[result.table[column].isin(own)].reset_index(drop=True)
            said = result.retell.describe(table) if result.retell else ()
            draw = tuple(drawings[key] for key in own)
            return attrs.evolve(result, title=title, table=table, sentences=said, draw=draw)

        shown = [key for key in keys if key in result.details.get("shown", ())]
        blocks: list[Block] = [part(result.title, shown)] if shown else []
        # What holds for all the choices is said once, where there is a front part to say it.
        quiet: dict[str, Any] = {"reading": "", "notes": ()} if shown else {}
        choices = [
            (name := naming(str(key)), [attrs.evolve(part(name, [key]), **quiet)])
            for key in keys
            if key not in shown
        ]
        return [*blocks, Picker(label, choices)] if choices else blocks


def section_of(method: Method) -> Section:
    return method.section or Section()


def computed(studies: list[Study], method: Method) -> Finish:
    """Run a method and start on its charts. The function that it gives ends that, or raises."""
    try:
        result = _result(studies, method)
    except Exception as error:
        failed: Future[None] = Future()
        failed.set_exception(error)
        return failed.result
    return (lambda: None) if result is None else start_drawing(result)


def _result(studies: list[Study], method: Method) -> Result | None:
    plans = [plan for study in studies if (plan := study.planned(method.name)) is not None]
    if not plans:
        return None
    if len(studies) == 1:
        return studies[0].explain(method.name, plans[0])
    return compare_studies(studies, method.name, _merged(plans, method), skip_refusals=True)


def _merged(plans: list[dict[str, Any]], method: Method) -> dict[str, Any]:
    """One plan for all: the first departure from each default, and the smallest sample."""
    defaults = {field.name: field.default for field in attrs.fields(method.options)}
    options: dict[str, Any] = {}
    for plan in plans:
        for name, value in plan.items():
            if name not in options or _is_default(options[name], defaults.get(name)):
                options[name] = value
    for name in with_role(method.options, Role.ROW_LIMIT):
        if caps := [plan[name] for plan in plans if plan.get(name)]:
            options[name] = min(caps)
    return options


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
