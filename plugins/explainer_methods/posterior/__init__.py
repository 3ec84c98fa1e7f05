"""What a Bayesian model's draws show: densities, pairs and a predictive check."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import Level, Names, RowLimit
from explainer_core.plugin import POSTERIOR, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class PosteriorDensities:
    terms: Names | None = option(None, "The coefficients, sigma, nu or r2. By default all.")
    level: Level = option(0.95, "The share of the posterior in each interval.", above=0, below=1)


@attrs.frozen(kw_only=True)
class PosteriorPairs:
    terms: Names | None = option(None, "The parameters to pair. By default slopes, sigma and nu.")
    top: int = option(6, "How many of the most correlated pairs to draw.", at_least=1, at_most=45)


@attrs.frozen(kw_only=True)
class PredictiveCheck:
    level: Level = option(0.95, "The level of the predictive intervals.", above=0, below=1)
    replicates: int = option(1000, "How many data sets to simulate.", at_least=100, at_most=100_000)
    max_rows: RowLimit | None = option(2000, "Check a sample of this many rows.", at_least=2)


def plan_pairs(context: Context) -> dict[str, Any] | None:
    """Pairs earn a place only where some are entangled."""
    strong = (context.explain("posterior_pairs").table["estimate"].abs() >= 0.5).sum()
    return {"top": min(int(strong), 3)} if strong else None


@hookimpl
def explainer_methods() -> list[Method]:
    here = "explainer_methods.posterior"
    return [
        Method(
            name="posterior",
            title="Posterior densities",
            summary="The posterior density of each coefficient, and of σ, ν and R².",
            reading="Each curve shows which values of a parameter are credible, and the shaded "
            "part is its highest-density interval. σ is the scale of the errors; a ν below about "
            "10 means heavy tails, and one above 30 nearly normal errors.",
            options=PosteriorDensities,
            compute=f"{here}.compute:densities",
            chart=f"{here}.chart:densities",
            needs=(POSTERIOR,),
            tasks=("regression",),
            section=Section(chapter="model", order=20, folded=True),
        ),
        Method(
            name="posterior_pairs",
            summary="How parameters move together across the posterior draws.",
            reading="Each dot is one draw. A narrow slanted cloud means that the data fix a "
            "combination of the two parameters much better than either alone.",
            options=PosteriorPairs,
            compute=f"{here}.compute:pairs",
            chart=f"{here}.chart:pairs",
            needs=(POSTERIOR,),
            tasks=("regression",),
            section=Section(chapter="model", order=30, plan=plan_pairs, folded=True),
            keys=("term", "term_2"),
        ),
        Method(
            name="predictive_check",
            summary="The observed target beside data sets simulated from the model.",
            reading="If the model suits the data, the observed values look like the simulated "
            "ones. Dots outside the band, or many rows outside their intervals, show what it "
            "misses.",
            options=PredictiveCheck,
            compute=f"{here}.predictive:compute",
            chart=f"{here}.chart:predictive_check",
            needs=(POSTERIOR,),
            tasks=("regression",),
            section=Section(chapter="model", order=40, folded=True),
        ),
    ]
