"""Tests each pair in the data, takes the clearest into the fit, and tests the others again."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import (
    Claim,
    Context,
    ExplainerError,
    Findings,
    FittedModel,
    NotApplicable,
    Rows,
)
from explainer_core.base import chunks, run_tasks
from explainer_core.data import association, spread_evenly
from explainer_methods.interactions import Interactions
from explainer_methods.interactions.columns import Columns
from explainer_methods.interactions.score_test import Outcome

MAX_FEATURES = 20
_PAIRED, _ADJUSTED_FOR, _MOST_FOUND = 8, 14, 3
#: A pair that adds under this share of the variation is too slight to speak of.
_SLIGHT = 0.005
_ROWS_FOR_HALVES = 2_000
_TRIED_ROWS, _TOO_ALIKE = 200, 0.75


def compute(context: Context, options: Interactions) -> Findings:
    schema, model = context.schema, context.model
    paired, adjusted = _features(context, options)
    rows = context.sampled_rows(options.max_rows)
    rows = rows.take(~np.isnan(rows.target) & (rows.case_weights > 0))
    pairs = list(combinations(paired, 2))
    if not pairs or len(rows) < 2:
        raise NotApplicable("An interaction takes two features and rows with a target. Name more.")
    outcomes = Outcome.all_of(model, rows)
    # As one number a row: a class's place among the others, or else the truth itself.
    outcome = rows.truth @ np.arange(1, schema.n_outputs + 1)
    columns = {at: Columns.of(schema.features[at], rows.X[:, at], outcome) for at in adjusted}
    design = np.column_stack([np.ones(len(rows)), *(own.own for own in columns.values())])
    products = [columns[one].crossed(columns[other]) for one, other in pairs]
    table = pd.DataFrame(np.array(schema.names, object)[pairs], columns=["feature", "feature_2"])
    table = table.assign(estimate=0.0, p_value=1.0, clear=False)
    # Features that go together can mimic a product with the bends of their own effects.
    ties = association(rows, paired)[np.triu_indices(len(paired), 1)]
    is_fair = (ties < _TOO_ALIKE) & bool(context.has_skill())
    if options.features is None and (judged := context.verdicts()) is not None:
        # A pair that matters would make a driver of some feature.
        is_fair &= judged.table["clear"].any()
    for _ in range(_MOST_FOUND if outcomes else 0):
        if not len(left := np.flatnonzero(~table["clear"])):
            break
        found = _tests(outcomes, design, [products[at] for at in left])
        shares, p = found[found[..., 1].argmin(axis=0), np.arange(len(left))].T
        p = (p * len(pairs) * len(outcomes)).clip(max=1)
        table.loc[left, ["estimate", "p_value"]] = np.column_stack([shares, p])
        passed = left[(p < 1 - options.level) & (shares >= _SLIGHT) & is_fair[left]]
        passed = sorted(passed, key=lambda at: (table["p_value"][at], -table["estimate"][at]))
        if (best := next((at for at in passed if _holds(model, rows, pairs[at])), None)) is None:
            break
        table.loc[best, "clear"], design = True, np.column_stack([design, products[best][-1]])
    table = table.sort_values(
        ["clear", "estimate"], ascending=False, kind="stable", ignore_index=True
    )
    return Findings(
        table,
        _describe(table, schema.outcome),
        axis="share of the variation explained only together",
        details={
            "source": "a test against an additive fit",
            "features": [schema.names[at] for at in paired],
        },
    )


def _tests(outcomes: list[Outcome], design: np.ndarray, products: list[Any]) -> np.ndarray:
    """Outcomes × pairs × (share, p-value). A long table's one outcome takes its pairs in halves."""
    is_halved = len(outcomes) == 1 and len(design) >= _ROWS_FOR_HALVES
    parts = chunks(len(products), -(-len(products) // (1 + is_halved)))
    tasks = [(own, products[part]) for own in outcomes for part in parts]
    found = np.concatenate(list(run_tasks(partial(_tested, design), tasks)))
    return found.reshape(len(outcomes), len(products), 2)


def _tested(design: np.ndarray, task: tuple[Outcome, list[Any]]) -> np.ndarray:
    return task[0].tests(design, task[1])


def _features(context: Context, options: Interactions) -> tuple[list[int], list[int]]:
    """Those to pair, and with them all whose own effects are allowed for."""
    schema, judged = context.schema, context.verdicts()
    if judged is None:
        leaders = ranked = context.leading_features(_ADJUSTED_FOR)
    else:
        ranked, first = judged.table["feature"], judged.table.drop_duplicates("group")
        # A feature that acts only with another may just miss being a driver by itself.
        count = first["clear"].sum()
        seconds = judged.table[judged.table["clear"]].groupby("group", sort=False).nth(1)
        leaders = [*first["feature"][:count], *seconds["feature"], *first["feature"][count:][:2]]
    paired = schema.select(options.features or leaders[:_PAIRED])
    if len(paired) > MAX_FEATURES:
        raise ExplainerError(
            f"interactions pairs at most {MAX_FEATURES} features, not {len(paired):,}. Name fewer."
        )
    most = max(len(paired), min(_ADJUSTED_FOR, len(context.rows) // 100))
    return paired, list(dict.fromkeys([*paired, *schema.select([*leaders, *ranked])]))[:most]


def _holds(model: FittedModel, rows: Rows, pair: tuple[int, int]) -> bool:
    """Whether the model has anything of it: a change in one feature alters the other's effect."""
    X = rows.X[spread_evenly(len(rows), _TRIED_ROWS)]
    donors = np.random.default_rng(0).permutation(X)
    corners = [
        model.evaluate(np.where(np.isin(np.arange(X.shape[1]), moved), donors, X), "link")
        for moved in ((), pair[:1], pair[1:], pair)
    ]
    twist = corners[0] - corners[1] - corners[2] + corners[3]
    return bool(np.nanstd(twist) > 1e-3 * np.nanstd(corners[0]))


def _describe(table: pd.DataFrame, target: str) -> list[str]:
    sentences: list[str] = [
        Claim(
            f"{pair.feature} and {pair.feature_2} act together: what one does to {target} depends "
            "on the other.",
            "interaction",
            [pair.feature, pair.feature_2],
            "a test against an additive fit",
        )
        for pair in table[table["clear"]].itertuples()
    ]
    return sentences or ["No two of the leading features clearly act together."]
