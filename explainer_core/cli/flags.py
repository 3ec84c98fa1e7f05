"""The flags that `report` and `explain` share, declared once."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import attrs
import click

from explainer_core.base.errors import ExplainerError
from explainer_core.plugin.fit_settings import FitSettings

Flags = Mapping[str, tuple[Any, str]]
#: Whether a file can be read is for its reader to say.
PATH = click.Path(path_type=Path, readable=False)

MODELS: Flags = {
    "model": (list[str], "A backend; repeat it to compare several. By default the forest."),
    "option": (list[str], "key=value for a model or a method; gam.criterion=reml says whose."),
}
SAVED: Flags = {
    "fitted": (
        list[Path],
        "A model that is fitted already: a file of XGBoost, LightGBM, CatBoost, skops or joblib.",
    ),
    "allow_pickle": (bool, "Let --fitted load a pickle, which runs whatever code it holds."),
    "test": (Path, "A second table, on which the models are scored."),
}
_SETTINGS = get_type_hints(FitSettings)


def _kinds(annotation: Any) -> set[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) in (Union, UnionType):
        return set().union(*map(_kinds, get_args(annotation)))
    return {get_origin(annotation) or annotation}


def _flag_of(setting: Any) -> tuple[Any, str]:
    kinds, help = _kinds(_SETTINGS[setting.name]), setting.metadata["help"]
    if Mapping in kinds:
        return list[str], f"{help} Write column=text, once for each."
    if Sequence in kinds:
        return list[str], f"{help} Separate them with commas, or repeat the flag."
    return next((kind for kind in (str, float, int, bool) if kind in kinds), str), help


FITTING: Flags = {setting.name: _flag_of(setting) for setting in attrs.fields(FitSettings)}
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
    """A flag that is not given reaches the command as None, and one that may repeat as a list."""
    for name, (kind, help) in reversed(
        {**FITTING, **MODELS, **SAVED, **RUNNING, **READING}.items()
    ):
        (one,) = get_args(kind) or (kind,)
        command = click.option(
            *(["-o", "--option"] if name == "option" else [spelt(name)]),
            type=PATH if one is Path else one,
            is_flag=kind is bool,
            multiple=kind is not one,
            default=None,
            callback=_as_given,
            help=help,
        )(command)
    return command


def _as_given(_context: click.Context, flag: click.Parameter, value: Any) -> Any:
    return list(value or ()) or None if flag.multiple else value


def given(flags: Mapping[str, Any], *groups: Flags) -> dict[str, Any]:
    return {name: flags[name] for group in groups for name in group if flags[name] is not None}


def fit_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `fit` that these flags give."""
    values = given(flags, FITTING)
    for name, value in values.items():
        kinds = _kinds(_SETTINGS[name])
        if Mapping in kinds:
            if odd := [text for text in value if "=" not in text]:
                raise ExplainerError(f"{spelt(name)} takes column=text, not {odd[0]!r}.")
            values[name] = dict(text.split("=", 1) for text in value)
        elif bool in kinds and str(value).lower() == "false":
            values[name] = False
    return values


def spelt(name: str) -> str:
    return f"--{name.replace('_', '-')}"
