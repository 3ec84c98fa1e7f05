"""From a model to the paired importance of every two features."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, ExplainerError, Findings, NotApplicable
from explainer_core.base import numbers_apart
from explainer_core.data import association
from explainer_core.models import with_verdicts
from explainer_methods.vimp import VimpPairs
from explainer_methods.vimp.measure import Measured, measure
from explainer_methods.vimp.tally import mean_and_error, moments

MAX_FEATURES = 500
#: From this association on, a pair may show a difference without any interaction.
CORRELATED = 0.3


def compute(context: Context, options: VimpPairs) -> Findings:
    features = context.schema.select(options.features)
    if len(features) < 2:
        raise NotApplicable("A pair takes two features, and there is one. Use vimp, or name more.")
    if len(features) > MAX_FEATURES:
        raise ExplainerError(
            f"vimp_pairs pairs up to {MAX_FEATURES} features, not {len(features):,}. Name the "
            "leading ones in features."
        )
    measured = measure(context, options, [[at] for at in features], with_pairs=True)
    tally, (earlier, later) = measured.tally, measured.request.pairs()
    single = tally.singles()[0][0]
    sums = moments(tally.differences, tally.weights, np.ones((len(tally.weights), 1)))
    difference, error, count = mean_and_error(sums[:, 0])
    if count[0] < 2 and options.noise != "anti":
        error = np.full_like(error, np.nan)
        context.note("One draw of the noise gives no Monte Carlo error. Raise repeats for one.")
    if context.model.task.predicts_chances:
        context.note(
            "The error of a chance or a class has a ceiling, so two strong features can "
            "cost less than their sum with no interaction."
        )
    half = special.stdtrit(max(count[0] - 1, 1), (1 + options.level) / 2) * error

    leads = single[earlier] >= single[later]
    first, second = np.where(leads, earlier, later), np.where(leads, later, earlier)
    names = np.array(context.schema.names, dtype=object)[features]
    additive = single[first] + single[second]
    related = np.asarray(association(context.rows, features))[first, second]
    columns = {
        "feature": names[first],
        "feature_2": names[second],
        "vimp": single[first],
        "vimp_2": single[second],
        "paired": additive + difference,
        "additive": additive,
        "estimate": difference,
        "se": error,
        "lower": difference - half,
        "upper": difference + half,
        "association": related,
        "correlated": related >= CORRELATED,
    }
    order = np.argsort(-abs(difference), kind="stable")
    table = pd.DataFrame({name: values[order] for name, values in columns.items()})
    table, verdict = with_verdicts(table, context.verdicts("pairs") if options.test else None)
    return Findings(
        table,
        [*verdict, *_describe(table), f"{measured.scored}."],
        axis=f"paired less additive rise in {measured.request.loss.wording}",
        interval=_interval(measured, options),
        details=measured.details,
    )


def _interval(measured: Measured, options: VimpPairs) -> str:
    over = "the trees and the noise" if measured.over_blocks else "the noise"
    return f"{100 * options.level:g}% Monte Carlo interval for {over}, with the rows held fixed"


def _describe(table: pd.DataFrame) -> list[str]:
    top = table.iloc[0]
    # Rounding leaves a trace where two features have nothing to do with each other.
    if not abs(top["estimate"]) > 1e-9 * table["additive"].abs().max():
        return ["No pair's importance differs from the sum of its two features' own."]
    paired, additive = numbers_apart(top["paired"], top["additive"])
    sentences = [
        f"The gap is widest for {top['feature']} and {top['feature_2']}: disturbing both raises "
        f"the error by {paired}, against {additive} for the two in turn. A gap alone is no "
        "evidence, as noise gives one too."
    ]
    if top["correlated"]:
        sentences.append("They are correlated, which widens it.")
    return sentences
