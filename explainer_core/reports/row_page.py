"""The page about one row: its prediction, and every method that asks for a place there."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError
from explainer_core.base.naming import Naming
from explainer_core.base.runner import progress_of
from explainer_core.base.units import Units
from explainer_core.base.words import listing, number, plural
from explainer_core.data.feature import label_of
from explainer_core.data.lookup import as_words, is_lookup
from explainer_core.data.schema import Schema
from explainer_core.engine.context import Context
from explainer_core.engine.picking import Picked, positions_in
from explainer_core.engine.study import Study, describe_model
from explainer_core.models.capabilities import TREES
from explainer_core.models.model import FittedModel, decision_of, prediction_name
from explainer_core.plugin.specs import Method, Section
from explainer_core.reports.document import Report
from explainer_core.reports.sections import attempt
from explainer_core.results.blocks import Heading
from explainer_core.results.displaying import reworded
from explainer_core.results.explanation import Result

NOT_PUBLIC = "A page about one row shows that row, so it has no public form. Leave out public."
_CLASSES_NAMED = 3


class RowPage(Report):
    def public(self) -> Report:
        raise ExplainerError(NOT_PUBLIC)


def as_rows(row: Any) -> Any:
    """`row` as the option `rows` takes it, where a bare number would be a count."""
    if isinstance(row, str | bool | float):
        raise ExplainerError(
            f'row must be a position, a mapping such as {{"id": "A17"}} or a new row, not {row!r}.'
        )
    return [int(row)] if isinstance(row, Integral) else row


def check_row(row: Any, table: pd.DataFrame, schema: Schema) -> None:
    """Refuse, before any fit, a position or an id that does not pick one row."""
    if isinstance(row, Integral) or is_lookup(row, schema.positions):
        _check_single(row, len(positions_in(table, as_rows(row), schema.names)))


def _check_single(row: Any, count: int) -> None:
    if count != 1:
        subject = as_words(row) if isinstance(row, Mapping) and len(row) < 4 else "What row holds"
        raise ExplainerError(
            f"{subject} picks {count:,} rows, and this page is about one. Give its position, or a "
            "column that tells rows apart."
        )


def row_page(studies: list[Study], row: Any, title: str | None = None) -> Report:
    rows, first = as_rows(row), studies[0]
    picks = [Context(study, study.model.seed).picked(rows) for study in studies]
    _check_single(row, len(picks[0].rows))
    models = listing(study.model.label for study in studies)
    naming = Naming(first.model.schema.display_names)
    page = RowPage(
        title or f"{picks[0].labels[0]}: why this prediction?",
        f"{plural(len(studies), 'Model')} of {naming(first.model.schema.outcome)}: {models}",
    )
    methods = sorted(
        (m for m in first.registry.methods.values() if m.row_section or first.asks_for(m.name)),
        key=lambda method: (_section(method).order, method.name),
    )
    with progress_of("Writing the page", len(methods) * len(studies)) as advance:
        for study, picked in zip(studies, picks, strict=True):
            prediction = reworded(_prediction(study, picked))
            findings = list(prediction.sentences)
            if len(studies) > 1:
                page.blocks.append(Heading(study.model.label))
            page.blocks.append(prediction)
            for method in methods:
                make = partial(_made, study, method, rows)
                for block in attempt(method.title, make, study.asks_for(method.name)):
                    page.blocks.append(block)
                    if isinstance(block, Result):
                        # The prediction is already told, so what names a feature goes first.
                        telling = [claim for claim in block.sentences if claim.features]
                        findings += (telling or block.sentences)[: _section(method).headline]
                advance()
            lead = f"{study.model.label}: " if len(studies) > 1 else ""
            page.findings.extend(claim.reworded(lead + claim) for claim in findings)
    return page


def _section(method: Method) -> Section:
    return method.row_section or Section(order=100)


def _made(study: Study, method: Method, rows: Any) -> Result | None:
    plan = _section(method).plan
    options = {} if plan is None else resolve(plan)(Context(study, study.model.seed))
    if options is None and not study.asks_for(method.name):
        return None
    options = {**(options or {}), **study.overrides.get(method.name, {})}
    if "rows" in attrs.fields_dict(method.options):
        options["rows"] = rows
    return study.explain(method.name, options)


def _prediction(study: Study, picked: Picked) -> Result:
    """The prediction in words, and the row beside the model's other rows."""
    model, X = picked.model, picked.rows.X
    target, values = model.schema.target, model.evaluate(X)
    text = f"The {prediction_name(model)} is {_amounts(model, values)}."
    if model.task.has_classes:
        text = f"The model predicts {target.name} = "
        text += f"{target.labels[decision_of(model).of_rows(X, values)[0]]}. The "
        text += "chances are" if model.task.is_by_class else f"{prediction_name(model)} is"
        text += f" {_amounts(model, values)}."
    if actual := _actual(model.schema, picked.table.iloc[picked.rows.positions[:1]]):
        text += f" The actual {target.name} is {actual}."
    return Result(
        _beside_others(picked),
        [text, *_fitted_on(study, picked)],
        title="The prediction",
        row_level="table",
        provenance={"rows_used": 1, "models": [describe_model(model)]},
    )


def _actual(schema: Schema, row: pd.DataFrame) -> str:
    """Empty if the row does not tell it."""
    if not schema.has_target(row) or row[list(schema.target_columns)].isna().any(axis=None):
        return ""
    if schema.task.is_timed:
        return schema.task.describe(schema.task.read(row, schema.target)[0], schema.target)
    known = row[schema.target.name].iloc[0]
    is_amount = isinstance(known, float) and not schema.task.has_classes
    return number(known) if is_amount else label_of(known)


def _amounts(model: FittedModel, values: np.ndarray) -> str:
    units = Units(prediction_name(model))
    if not model.task.is_by_class:
        return units.amount(values[0, 0])
    likeliest = np.argsort(-values[0], kind="stable")[:_CLASSES_NAMED]
    return listing(
        f"{units.amount(values[0, at])} for {model.schema.classes[at]}" for at in likeliest
    )


def _fitted_on(study: Study, picked: Picked) -> list[str]:
    """A forest has learnt its own rows' outcomes, so their predictions are not a new row's."""
    model, mask = picked.model, Context(study, 0).out_of_bag
    own = np.flatnonzero(study.rows.positions == picked.rows.positions[0])
    if picked.is_new or mask is None or not mask[:, own].any() or not (trees := model.get(TREES)):
        return []
    X = picked.rows.X
    values = model.link.inverse(trees.predict(X, mask[:, own]) + picked.rows.offset[:, None])
    unseen = _amounts(model, values)
    return [f"The model was fitted on this row. The trees that did not see it give {unseen}."]


def _beside_others(picked: Picked) -> pd.DataFrame:
    known, lines = picked.model.rows, []
    for at, feature in enumerate(picked.model.schema.columns):
        own, column = picked.rows.X[0, at], known.X[:, at]
        if np.isnan(own) or feature.is_category or np.mean(column == own) > 0.5:
            wording, holds = (
                "as in {} of rows",
                np.isnan(column) if np.isnan(own) else column == own,
            )
        else:
            # The larger side says more.
            below, above = column < own, column > own
            is_high = below.sum() >= above.sum()
            wording = f"{'above' if is_high else 'below'} {{}} of rows"
            holds = below if is_high else above
        share = np.average(holds, weights=known.weights)
        percent = "under 1%" if 0 < share < 0.01 else f"{np.floor(100 * share + 1e-9):.0f}%"
        lines.append((feature.name, feature.describe(own), wording.format(percent)))
    return pd.DataFrame(lines, columns=["feature", "this row", "compared with the data"])
