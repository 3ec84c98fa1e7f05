"""Tests which groups of features matter, on rows that the fit did not see."""

from collections.abc import Callable
from functools import partial
from itertools import chain

import attrs
import numpy as np
import pandas as pd

from explainer_core import Claim, Context, Findings
from explainer_core.base import listing, number
from explainer_core.data import Loss, Mean, Schema, spread_evenly
from explainer_core.models import (
    CROSSED,
    PlainGuess,
    Scoring,
    decision_of,
    scored_refit,
    smooth_loss,
)
from explainer_methods.vimp import Drivers
from explainer_methods.vimp.grouping import alike, group_name
from explainer_methods.vimp.measure import effects_of, has_blocks, tally_of
from explainer_methods.vimp.plans import rare_level
from explainer_methods.vimp.tally import Request
from explainer_methods.vimp.unique import UniqueGains
from explainer_methods.vimp.whole_model import check_direction

_USUAL_ROWS, _RAREST_CLASS_ROWS, _MOST_ROWS = 5_000, 300, 100_000
#: The rows times repeats of the shuffling, where each repeat shuffles a row once.
_SHUFFLED_ROWS = 30_000
#: A gain below this share of a plain guess's loss is too slight to call a driver.
_SLIGHT = 0.002
#: Two drivers that lie within this many standard errors are named in no order.
_TIED = 0.5
#: The most groups that a sentence names, and about the most features.
_NAMED, _NAMES = 6, 9
#: The most features that are tested. Among more, they are those that shuffling favours.
_TESTED = 200


def compute(context: Context, options: Drivers) -> Findings:
    model = context.model
    loss = smooth_loss(model) if options.loss is None else model.task.loss(options.loss)
    is_unique = model.recipe.is_ours if options.unique is None else options.unique
    scoring, is_skilled = _scoring(context, options, is_unique), context.has_skill()
    rows, context.rows_used = scoring.rows, len(scoring.rows)
    check_direction(loss, scoring)
    request = partial(_request, scoring, loss, int(context.rng("noise").integers(2**62)))
    named, groups, untested = _groups(context, options, scoring, request)
    if is_unique:
        half = attrs.evolve(first := request(groups), repeats=max(first.repeats // 2, 1))
        effects = [effects_of(scoring, attrs.evolve(half, seed=half.seed + n)) for n in range(2)]
        table = UniqueGains(scoring, groups, effects, loss).table(options.level)
    else:
        table = _reliance(scoring, request(groups), options.level)
    table = table.reindex(range(len(groups) + len(untested)))
    guess = loss.overall(rows, PlainGuess.of(model, rows)(rows), decision_of(model).of_chances)
    adjusted = _holm(table["p_value"].fillna(1).to_numpy())
    table["p_value"] = {True: adjusted, False: 1.0, None: np.nan}[is_skilled]
    is_large = (table["estimate"] > _SLIGHT * guess) & (table["lower"] > 0)
    table = table.assign(clear=(table["p_value"] < 1 - options.level) & is_large, guess=guess)
    table = _by_feature(
        table, _leaders_first(groups, scoring, request) + untested, named, rows.schema
    )
    how, plain = "without it", "% of the variation that it alone explains"
    if not is_unique:
        how, plain = "when it is shuffled", "rise in error if shuffled, % of a guess's error"
    return Findings(
        table,
        _describe(table, named, scoring, loss, is_skilled, is_unique),
        axis=f"rise in {loss.wording} {how}",
        interval=f"{100 * options.level:g}% confidence interval for the choice of scored rows",
        details={
            "source": scoring.source,
            "unique": is_unique,
            "error": loss.wording,
            "plain_axis": plain if options.loss is None else "",
        },
    )


def _scoring(context: Context, options: Drivers, is_unique: bool) -> Scoring:
    model, most = context.model, options.max_rows
    if most == "auto":
        rare = rare_level(context)
        most = int(np.clip(_RAREST_CLASS_ROWS / rare[1] if rare else 0, _USUAL_ROWS, _MOST_ROWS))
    scoring = attrs.evolve(context, notes=[]).scoring(most, has_blocks(model))
    rows, reason = context.rows, ""
    if rows.times is not None:
        # Later rows lie beyond all that the fit saw of a trend, so they could never show one.
        reason = "in groups or stretches of time, so that a trend can show"
    elif model.holdout is not None and len(scoring.rows) < (most or len(rows)) / 2:
        reason = "as the holdout has too few"
    may_refit = is_unique and model.recipe.is_ours and context.has_own_rows
    if not (reason and may_refit and context.has_skill()):
        return context.scoring(most, has_blocks(model))
    rows = attrs.evolve(rows, groups=rows.validation.units, times=None)
    rows = rows.take(rows.validation.sample(most or len(rows), context.rng("rows")))
    context.note(f"Tested by refits on {len(rows):,} rows, {reason}.")
    return scored_refit(model, model.recipe.hasty(model, rows), rows)


def _request(scoring: Scoring, loss: Loss, seed: int, groups: list[list[int]]) -> Request:
    repeats = int(np.clip(_SHUFFLED_ROWS // len(scoring.rows), 2, 10))
    repeats = repeats if scoring.out_of_bag is None and loss.is_by_row else 1 + (not loss.is_by_row)
    settings = {"with_pairs": False, "noise": "permute", "repeats": repeats, "seed": seed}
    return Request.of(groups, scoring.model.schema, loss=loss.on(scoring.rows), **settings)


def _reliance(scoring: Scoring, request: Request, level: float) -> pd.DataFrame:
    estimate, se, count = (part[0, :-1] for part in tally_of(scoring, request).singles())
    rise = Mean(estimate, se * (CROSSED if scoring.is_crossed else 1), count[0] - 1)
    limits = {"lower": estimate - rise.margin(level), "upper": estimate + rise.margin(level)}
    return pd.DataFrame({"estimate": estimate, **limits, "se": rise.se, "p_value": rise.p_above()})


def _groups(
    context: Context, options: Drivers, scoring: Scoring, request: Callable[..., Request]
) -> tuple[list[str], list[list[int]], list[list[int]]]:
    """The names that the user gave, the groups to test with those first, and any features left."""
    given = context.schema.groups(options.feature_groups)
    named = list(options.feature_groups or ())
    groups, alone = [given.pop(name) for name in named], list(given.values())
    if len(alone) > _TESTED:
        context.note(f"The {_TESTED} features whose shuffling costs most are tested.")
        once = attrs.evolve(
            request(alone), repeats=1, loss=smooth_loss(scoring.model).on(scoring.rows)
        )
        alone = [alone[at] for at in np.argsort(-tally_of(scoring, once).singles()[0][0, :-1])]
    alone, untested = alone[:_TESTED], alone[_TESTED:]
    if options.association is not None and len(alone) > 1:
        alone = alike(context.rows, [at for (at,) in alone], options.association)
    return named, groups + alone, untested


def _holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p, kind="stable"), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _leaders_first(
    groups: list[list[int]], scoring: Scoring, request: Callable[..., Request]
) -> list[list[int]]:
    """Each group from the feature that moves the predictions most."""
    if not (shared := [at for members in groups if len(members) > 1 for at in members]):
        return groups
    some = scoring.take(spread_evenly(len(scoring.rows), 1_000))
    sizes = (effects_of(some, request([[at] for at in shared])) ** 2).sum(axis=(0, 2))
    size_of = dict(zip(shared, sizes, strict=True))
    return [sorted(members, key=lambda at: -size_of.get(at, 0)) for members in groups]


def _by_feature(
    table: pd.DataFrame, groups: list[list[int]], named: list[str], schema: Schema
) -> pd.DataFrame:
    members = [[schema.names[at] for at in own] for own in groups]
    table.insert(0, "group", [*named, *map(group_name, members[len(named) :])])
    table.insert(0, "feature", pd.Series(members))
    table = table.sort_values(["clear", "estimate"], ascending=False, kind="stable")
    return table.explode("feature", ignore_index=True).infer_objects()


def _describe(
    table: pd.DataFrame,
    given: list[str],
    scoring: Scoring,
    loss: Loss,
    is_skilled: bool | None,
    is_unique: bool,
) -> list[str]:
    """`given` has the groups that the user named."""
    target, firsts = scoring.model.schema.outcome, table.drop_duplicates("group")
    if is_skilled is None:
        moving = listing(firsts["group"][firsts["estimate"] > 0][:3], last="or") or "no feature"
        return [
            f"Shuffling {moving} raises the model's error, but with no rows that it is known not "
            "to have seen, no driver can be tested."
        ]
    if not is_skilled:
        return [f"No feature is a driver, as the model predicts {target} no better than chance."]
    groups, largest = (
        table.groupby("group")["feature"].agg(list),
        firsts.loc[firsts["estimate"].idxmax()],
    )
    if (clear := groups[firsts["group"][firsts["clear"]]]).empty:
        return [
            f"No single feature clearly drives {target}. {largest['group']} comes nearest, but "
            "adds too little beyond the others to rule out chance."
        ]
    named = [
        f"{own[0]} (with {listing(own[1:], 1)})" if own[1:] and name not in given else name
        for name, own in clear.items()
    ]
    # As many as a reader can take in.
    count = int(np.clip((clear.map(len).clip(upper=3).cumsum() <= _NAMES).sum(), 3, _NAMED))
    count += len(clear) == count + 1
    # A column's name stays as it is, but other words start a sentence with a capital.
    is_name = target == scoring.model.schema.target.name
    subject = target if is_name else target[0].upper() + target[1:]
    lead, word = (f"{subject} is driven", "by") if is_unique else ("The model relies", "on")
    text = f"{lead} {'most ' if named[1:] or not is_unique else ''}{word} {named[0]}"
    text += f", then {word} {listing(named[1:], count - 1)}." if named[1:] else "."
    top = firsts[firsts["clear"]].head(2)
    if len(top) == 2 and -top["estimate"].diff().iloc[1] < _TIED * top["se"].max():
        text = f"{lead} {word} {listing(named, count)}."
    if not largest["clear"]:
        text += f" {largest['group']} may matter more, but too few rows bear that out."
    first, without = table.iloc[0], "Without" if is_unique else "With shuffled"
    sentences = [
        Claim(text, "driver", chain.from_iterable(clear.iloc[:count]), scoring.source),
        f"{without} {first['group']}, the model's {loss.wording} ({scoring.source}) rises by "
        f"{number(first['estimate'], 2)}, where a plain guess has "
        f"{number(first['guess'], 2)} in all.",
    ]
    if len(unclear := table["feature"][~table["clear"]]):
        sentences.append(f"The data do not show that {listing(unclear, last='or')} adds anything.")
    return sentences
