"""Variable importance: the rise in error when a feature, or a pair of them, is disturbed."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs

from explainer_core.base import TEST_HELP, FeatureNames, Level, Names, RowLimit
from explainer_core.data import LOSS_NAMES
from explainer_core.plugin import EVERY_TASK, Method, Section, hookimpl, option

LossChoice = str | Callable[..., Any]
Groups = Mapping[str, Names]
_GROUPS_HELP = 'Features to take together, such as {"size": ["length", "width"]}.'


@attrs.frozen(kw_only=True)
class Drivers:
    feature_groups: Groups | None = option(None, _GROUPS_HELP)
    association: float | None = option(
        0.6,
        "Other features form a group from this mean association. None leaves each alone.",
        above=0,
        at_most=1,
    )
    loss: LossChoice | None = option(
        None,
        "A name, or a function of the target and the predictions. By default the squared error, "
        "the Brier score for chances, and the deviance for a model of rates.",
        choices=LOSS_NAMES,
    )
    unique: bool | None = option(
        None,
        "Ask what a group adds that no other feature can make up, not what the model relies on. By "
        "default for models from ex.fit.",
    )
    level: Level = option(0.95, "The level of the interval and the test.", above=0.5, below=1)
    max_rows: RowLimit | Literal["auto"] | None = option(
        "auto", "Test on this many rows. By default 5,000, and more for a rare class.", at_least=10
    )


@attrs.frozen(kw_only=True)
class Disturbance:
    features: FeatureNames | None = option(None, "The features to disturb. By default all.")
    noise: Literal["permute", "random", "anti"] = option(
        "permute",
        "Shuffle the feature's values, or at each split on it take a random branch or the other "
        "branch. The last two need trees.",
    )
    block_size: int | Literal["all"] = option(
        1,
        'How many trees are scored together out of bag: 1 is per tree, "all" the whole ensemble.',
        at_least=1,
    )
    loss: LossChoice = option(
        "error",
        "By default the squared error, the misclassification rate, or for survival the Brier "
        "score. The others also see a rare class. A function takes the target and the predictions.",
        choices=LOSS_NAMES,
    )
    repeats: int | None = option(
        None,
        "How often the noise is drawn. By default once for ten or more blocks of trees, otherwise "
        "five times, and fewer above 4,000 rows.",
        at_least=1,
        at_most=1_000,
    )
    level: Level = option(0.95, "The level of the interval.", above=0, below=1)
    max_rows: RowLimit | None = option(50_000, "Score a sample of this many rows.", at_least=2)
    test: bool = option(False, TEST_HELP)


@attrs.frozen(kw_only=True)
class Vimp(Disturbance):
    feature_groups: Groups | None = option(None, _GROUPS_HELP)


@attrs.frozen(kw_only=True)
class VimpPairs(Disturbance):
    features: FeatureNames | None = option(
        None, "The features to pair with each other. By default all."
    )
    max_rows: RowLimit | None = option(5_000, "Score a sample of this many rows.", at_least=2)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="drivers",
            title="What drives it",
            summary="The features, or groups of like ones, that a test shows to matter.",
            reading="A longer bar means that predictions get worse without that feature. Whiskers "
            "show how far chance could move it. Features that go together share one bar, since the "
            "data cannot tell which of them acts. A driver need not be a cause.",
            options=Drivers,
            compute="explainer_methods.vimp.drivers:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.vimp.chart:drivers_chart",
            section=Section(
                chapter="importance", order=5, headline=True, compared=True, folded=True
            ),
            keys=("feature",),
            overlays=True,
            ranks_features=True,
            judges="features",
        ),
        Method(
            name="vimp",
            title="Variable importance",
            summary="How much the error rises when each feature is disturbed.",
            reading="A longer bar means that the model does worse without that feature's "
            "information. Whiskers hold the fitted model fixed, so noise can clear them. "
            "Correlated features share their credit.",
            options=Vimp,
            compute="explainer_methods.vimp.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.vimp.chart:chart",
            section=Section(
                chapter="importance",
                order=10,
                plan="explainer_methods.vimp.plans:plan",
                compared=True,
                folded=True,
            ),
            overlays=True,
            ranks_features=True,
            partitions=True,
        ),
        Method(
            name="vimp_pairs",
            title="Paired importance",
            summary="The importance of two features together, against the sum of their own.",
            reading="A bar far from zero, on either side, means that disturbing both features "
            "does not cost the sum of disturbing each. That points to an interaction, unless the "
            "two are correlated.",
            options=VimpPairs,
            compute="explainer_methods.vimp.pairs:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.vimp.chart:pairs_chart",
            section=Section(
                chapter="interactions",
                order=30,
                plan="explainer_methods.vimp.plans:plan_pairs",
                folded=True,
            ),
        ),
    ]
