"""The flags that `report` and `explain` share, declared once."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

Flags = Mapping[str, tuple[Any, str]]

MODELS: Flags = {
    "model": (list[str], "A backend; repeat it to compare several. By default the forest."),
    "option": (list[str], "key=value for a model or a method; gam.criterion=reml says whose."),
}
FITTING: Flags = {
    "target": (str, "The column to explain."),
    "exclude": (list[str], "A column to leave out; may be repeated."),
    "weights": (str, "A column of case weights."),
    "task": (str, "regression, binary or multiclass. By default inferred."),
    "positive": (str, "The positive class. By default the last in sorted order."),
    "group_by": (str, "A column whose rows belong together, or false not to look for one."),
    "order_by": (str, "A date or number. The model is then scored on later rows."),
    "threshold": (float, "The chance from which a row counts as positive."),
    "seed": (int, "Seeds the fits and the methods. By default 0."),
}
READING: Flags = {
    "sep": (str, "The file's mark between cells, such as ';' or tab."),
    "decimal": (str, "The file's decimal mark."),
    "thousands": (str, "The file's mark between thousands."),
    "encoding": (str, "The file's encoding, such as cp1252, if it is not UTF-8."),
    "sheet": (str, "The name or number of a workbook's sheet."),
    "header": (int, "The row with the column names, or 0 if there is none."),
    "names": (list[str], "The name of the next column, in place of the header's."),
    "skip": (list[str], "Rows to leave out, such as 2,51-53."),
    "missing": (list[str], "A further spelling of a missing value."),
    "text": (list[str], "A column to keep as text."),
    "dates": (str, "The order in dates: dmy, mdy or ymd."),
    "totals": (str, "drop or keep rows that look like totals."),
    "quotes": (str, "Whether quotation marks enclose cells or are text: enclose or text."),
}
RUNNING: Flags = {
    "threads": (int, "Threads to use. By default one for each core."),
    "scheduler": (str, "The address of a Dask scheduler to send the work to."),
}


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the shared flags in place of the command's `**flags`, which receives them."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = []
    for name, (kind, help) in {**FITTING, **MODELS, **RUNNING, **READING}.items():
        spellings = ["-o", "--option"] if name == "option" else [f"--{name.replace('_', '-')}"]
        annotation = Annotated[kind | None, typer.Option(*spellings, help=help)]  # type: ignore[valid-type]
        command.__annotations__[name] = annotation
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    return command


def given(flags: Mapping[str, Any], *groups: Flags) -> dict[str, Any]:
    return {name: flags[name] for group in groups for name in group if flags[name] is not None}
