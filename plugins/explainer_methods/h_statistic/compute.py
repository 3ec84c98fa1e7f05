"""From a model to its pairwise and overall H statistics."""

from collections.abc import Sequence
from itertools import combinations

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, NotApplicable, Rows
from explainer_core.base import number
from explainer_core.data import typical_row
from explainer_core.models import prediction_name, with_verdicts
from explainer_methods.h_statistic import HStatistic
from explainer_methods.h_statistic.measure import Dependence, Interaction

MAX_FEATURES = 50
MAX_ROWS = 20_000


def compute(context: Context, options: HStatistic) -> Findings:
    schema = context.schema
    if len(schema.features) < 2 or len(context.rows) < 2:
        raise NotApplicable(
            "h_statistic needs at least two features and two rows. See partial_dependence instead."
        )
    named = [] if options.features is None else schema.select(options.features)
    if len(named) > MAX_FEATURES:
        raise ExplainerError(
            f"h_statistic pairs at most {MAX_FEATURES} features, not {len(named):,}. Name fewer."
        )
    rows = _rows(context, options)
    measured = named if len(named) > 1 else list(dict.fromkeys(named + _candidates(context)))
    dependence = Dependence(context.model, rows, measured, options.scale)

    others = [at for at in measured if at not in named]
    leading = sorted(others, key=lambda at: -_size(dependence.overall[at]))[: options.top]
    if len(leading) < len(others):
        context.note(
            f"Pairs are formed with the {len(leading)} features that interact most. "
            "Name others in features, or raise top."
        )
    if len(named) == 1:
        pairs = [(named[0], at) for at in leading]
    else:
        pairs = list(combinations(named or sorted(leading), 2))

    table = _table(context, pairs, dependence.pairwise(pairs))
    overall = _table(context, [(at,) for at in measured], list(dependence.overall.values()))
    axis = prediction_name(context.model, options.scale)
    table, verdict = with_verdicts(table, context.verdicts("pairs") if options.test else None)
    return Findings(
        table,
        [*verdict, *_sentences(table, overall, axis)],
        tables={"overall": overall},
        axis=axis,
        details={"scale": options.scale},
    )


def _rows(context: Context, options: HStatistic) -> Rows:
    rows = context.sampled_rows(options.max_rows)
    if len(rows) > MAX_ROWS:
        raise ExplainerError(
            f"h_statistic sets every row against every other, and takes at most {MAX_ROWS:,} "
            f"rows, not {len(rows):,}. Lower max_rows."
        )
    X, n_features = rows.X.copy(), len(context.schema.features)
    if context.schema.carried:
        # Left to vary, an exposure would count as part of the model's variation.
        X[:, n_features:] = typical_row(rows)[n_features:]
        context.note("The offset is held at its median.")
    return attrs.evolve(rows, X=X)


def _candidates(context: Context) -> list[int]:
    count = len(context.schema.features)
    if count <= MAX_FEATURES:
        return list(range(count))
    context.note(
        f"The leading {MAX_FEATURES} of the {count:,} features are measured. "
        "Name others in features."
    )
    return context.schema.select(context.leading_features(MAX_FEATURES))


def _size(interaction: Interaction) -> float:
    # Rounded, so that the last digits of a sum do not settle a tie.
    return float(f"{np.linalg.norm(interaction.strength):.9g}")


def _table(
    context: Context, subjects: Sequence[tuple[int, ...]], found: Sequence[Interaction]
) -> pd.DataFrame:
    """Sorted by strength, since H itself can be large for features that hardly matter."""
    order = sorted(range(len(found)), key=lambda at: -_size(found[at]))
    names = context.schema.names
    table = pd.DataFrame(
        [[names[feature] for feature in subjects[at]] for at in order],
        columns=["feature", "feature_2"][: len(subjects[0])],
    )
    h = np.array([found[at].h for at in order])
    strength = np.array([found[at].strength for at in order])
    return context.schema.by_class(table, estimate=h, h_squared=h**2, strength=strength)


def _sentences(table: pd.DataFrame, overall: pd.DataFrame, axis: str) -> list[str]:
    if not (table["strength"].any() or overall["strength"].any()):
        return [f"No interaction is found: the measured features' effects on the {axis} add up."]
    pair, single = (_strongest(part) for part in (table, overall))
    sentences = ["The effects of each measured pair add up."]
    if pair["strength"]:
        which = f", for {pair['class']}" if "class" in pair else ""
        sentences = [
            f"The model strays furthest from adding up for {pair['feature']} and "
            f"{pair['feature_2']}, typically by {number(pair['strength'], 2)} in the {axis} "
            f"(H = {number(pair['estimate'], 2)}{which})."
        ]
    if single["strength"]:
        sentences.append(
            f"With all other features taken together, it does so for {single['feature']} "
            f"(H = {number(single['estimate'], 2)})."
        )
    return sentences


def _strongest(table: pd.DataFrame) -> pd.Series:
    return table.loc[table["strength"].idxmax()]
