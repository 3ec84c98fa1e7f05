"""Tests which groups of features matter.

Shuffling finds the groups that the model relies on. Of those, a refit without each then finds the
ones that no other feature can stand in for.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from explainer_core import Claim, Context, Findings, NotApplicable
from explainer_core.base import listing, number, run_tasks
from explainer_core.data import Loss, Mean, Schema, mean
from explainer_core.models import PlainGuess, Scoring, check_scorable, decision_of, smooth_loss
from explainer_methods.vimp import Drivers
from explainer_methods.vimp.grouping import alike, group_name
from explainer_methods.vimp.measure import has_blocks, tally_of
from explainer_methods.vimp.plans import rare_level
from explainer_methods.vimp.removal import Removal
from explainer_methods.vimp.tally import Request

_USUAL_ROWS, _RAREST_CLASS_ROWS, _MOST_ROWS = 5_000, 300, 100_000
#: The most features that are looked at for groups, and the most groups that are refitted without.
_GROUPED, _REFITTED = 200, 25
#: The rows times repeats of the shuffling.
_SHUFFLED_ROWS = 6_000
#: A rise below this share of a plain guess's loss is too slight to call a driver.
_SLIGHT = 0.001
_NAMED = 6


def compute(context: Context, options: Drivers) -> Findings:
    model, alpha = context.model, 1 - options.level
    check_scorable(model)
    loss = smooth_loss(model) if options.loss is None else model.task.loss(options.loss)
    is_skilled, removal = context.has_skill(), None
    most = _usual_rows(context) if options.max_rows == "auto" else options.max_rows
    if options.refit and not context.has_own_rows:
        raise NotApplicable("Refits are tested on the model's own rows. Leave out data= or refit.")
    may_refit = model.recipe.is_ours and context.has_own_rows
    if is_skilled and (may_refit if options.refit is None else options.refit):
        removal = Removal.of(context, most)
    scoring = context.scoring(most, has_blocks(model)) if removal is None else removal.full
    rows, context.rows_used = scoring.rows, len(scoring.rows)
    shuffled = partial(_shuffled, scoring, loss, int(context.rng("noise").integers(2**62)))
    named, groups = _groups(context, options, shuffled)
    guess = PlainGuess.of(model, rows)(rows)
    guess = mean(loss.of_rows(rows, guess, decision_of(model).of_chances), rows.weights)

    first = shuffled(groups)
    table = _figures(first, options.level).assign(refitted=False)
    table["p_value"] = _holm(first.p_above(_SLIGHT * guess)) if is_skilled else np.nan
    if removal is not None:
        suspects = table[table["p_value"] < alpha].sort_values("estimate", ascending=False).index
        if len(suspects) > _REFITTED:
            context.note(f"Of the groups that it relies on, the first {_REFITTED} are tested.")
            table.loc[suspects[_REFITTED:], "p_value"], suspects = np.nan, suspects[:_REFITTED]
        job = partial(_rise_without, removal, loss)
        if rises := list(run_tasks(job, [groups[at] for at in suspects], "Refitting")):
            p = _holm(np.concatenate([rise.p_above(_SLIGHT * guess) for rise in rises]))
            refitted = pd.concat([_figures(rise, options.level) for rise in rises])
            table.loc[suspects, list(refitted)] = refitted.to_numpy()
            table.loc[suspects, "p_value"] = np.maximum(table["p_value"][suspects], p)
            table.loc[suspects, "refitted"] = True
    table = table.assign(clear=table["p_value"] < alpha, guess=guess)
    if is_skilled is False:
        table["p_value"] = 1.0
    table = _by_feature(table, _leaders_first(groups, shuffled), named, context.schema)
    how = "without" if removal is not None else "when shuffled"
    plain = (
        "variation explained by it alone, %"
        if removal
        else "rise in error if shuffled, % of a guess's"
    )
    return Findings(
        table,
        _describe(table, scoring, loss, is_skilled, removal is not None),
        axis=f"rise in {loss.wording} {how}".replace(" without", " without it"),
        interval=f"{100 * options.level:g}% confidence interval for the choice of scored rows",
        details={
            "source": scoring.source,
            "refitted": removal is not None,
            "error": loss.wording,
            "plain_axis": plain if options.loss is None else "",
        },
    )


def _usual_rows(context: Context) -> int:
    rare = rare_level(context)
    return int(np.clip(_RAREST_CLASS_ROWS / rare[1] if rare else 0, _USUAL_ROWS, _MOST_ROWS))


def _shuffled(scoring: Scoring, loss: Loss, seed: int, groups: list[list[int]]) -> Mean:
    repeats = int(np.clip(_SHUFFLED_ROWS // len(scoring.rows), 1, 5))
    settings = {"with_pairs": False, "noise": "permute", "repeats": repeats, "seed": seed}
    request = Request.of(groups, scoring.model.schema, loss=loss, **settings)
    estimate, se, count = (part[0, :-1] for part in tally_of(scoring, request).singles())
    return Mean(estimate, se, count[0] - 1)


def _groups(
    context: Context, options: Drivers, shuffled: Callable[[list[list[int]]], Mean]
) -> tuple[list[str], list[list[int]]]:
    """The names that the user gave, and all the groups with those first."""
    given = context.schema.groups(options.feature_groups)
    named = list(options.feature_groups or ())
    groups, alone = [given.pop(name) for name in named], list(given.values())
    if options.association is None or len(alone) < 2:
        return named, groups + alone
    if len(alone) > _GROUPED:
        context.note(f"Groups are formed among the leading {_GROUPED} features.")
        alone = [alone[at] for at in np.argsort(-shuffled(alone).estimate, kind="stable")]
    found = alike(context.rows, [at for (at,) in alone[:_GROUPED]], options.association)
    return named, groups + found + alone[_GROUPED:]


def _figures(rise: Mean, level: float) -> pd.DataFrame:
    limits = {
        "lower": rise.estimate - rise.margin(level),
        "upper": rise.estimate + rise.margin(level),
    }
    return pd.DataFrame({"estimate": rise.estimate, **limits, "se": rise.se})


def _rise_without(removal: Removal, loss: Loss, members: list[int]) -> Mean:
    full, reduced = removal(members)
    rows, choose = full.rows, decision_of(full.model).of_chances
    rises = loss.of_rows(rows, reduced, choose) - loss.of_rows(rows, full.predictions(), choose)
    return loss.units(rows).mean(rises[:, None], rows.weights)


def _holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p, kind="stable"), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _leaders_first(
    groups: list[list[int]], shuffled: Callable[[list[list[int]]], Mean]
) -> list[list[int]]:
    """Each group from the feature that the model relies on most."""
    if not (shared := [at for members in groups if len(members) > 1 for at in members]):
        return groups
    alone = dict(zip(shared, shuffled([[at] for at in shared]).estimate, strict=True))
    return [sorted(members, key=lambda at: -alone.get(at, 0)) for members in groups]


def _by_feature(
    table: pd.DataFrame, groups: list[list[int]], named: list[str], schema: Schema
) -> pd.DataFrame:
    members = [[schema.names[at] for at in own] for own in groups]
    table.insert(0, "group", [*named, *map(group_name, members[len(named) :])])
    table.insert(0, "feature", pd.Series(members))
    table = table.sort_values(["clear", "estimate"], ascending=False, kind="stable")
    return table.explode("feature", ignore_index=True).astype({"feature": "str"})


def _describe(
    table: pd.DataFrame, scoring: Scoring, loss: Loss, is_skilled: bool | None, is_refitted: bool
) -> list[str]:
    target = scoring.model.schema.target.name
    groups = table.groupby("group", sort=False)["feature"].agg(list)
    if is_skilled is None:
        return [
            f"Shuffling {listing(groups.index[:3], last='or')} changes the model's error most, but "
            "with no rows that it is known not to have seen, no driver can be tested."
        ]
    if not is_skilled:
        return [f"No feature is a driver, as the model predicts {target} no better than chance."]
    if (clear := groups[table["group"][table["clear"]].unique()]).empty:
        return [
            f"No single feature clearly drives {target}: each adds too little, or others can stand "
            "in for it."
        ]
    named = [
        f"{own[0]} (with {listing(own[1:], 2)})" if name == group_name(own) and own[1:] else name
        for name, own in clear.items()
    ]
    lead = f"The model relies most on {named[0]}"
    if is_refitted:
        lead = f"{target} is driven {'most ' if named[1:] else ''}by {named[0]}"
    text = (
        f"{lead}, then {'by' if is_refitted else 'on'} {listing(named[1:], _NAMED - 1)}."
        if named[1:]
        else f"{lead}."
    )
    first, without = table.iloc[0], "Refitted without" if is_refitted else "With shuffled"
    sentences = [
        Claim(text, "driver", chain.from_iterable(clear.iloc[:_NAMED]), scoring.source),
        f"{without} {first['group']}, the model's {loss.wording} ({scoring.source}) rises by "
        f"{number(first['estimate'], 2)}, where a plain guess has "
        f"{number(first['guess'], 2)} in all.",
    ]
    if len(unclear := table["feature"][~table["clear"]]):
        sentences.append(f"The data do not show that {listing(unclear, last='or')} adds anything.")
    return sentences
