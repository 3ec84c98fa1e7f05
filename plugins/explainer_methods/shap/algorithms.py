"""Chooses how a model's SHAP values are computed."""

from explainer_core import Context, ExplainerError, FittedModel, NotApplicable
from explainer_core.plugin import ADDITIVE, OWN_SHAP, TREES
from explainer_methods.shap import Shap
from explainer_methods.shap.additive import AdditiveShares, additive_rows
from explainer_methods.shap.background import background_rows
from explainer_methods.shap.mixtures import PermutationShares, SubsetShares
from explainer_methods.shap.own import OwnShares
from explainer_methods.shap.payout import Payout, Shares
from explainer_methods.shap.players import Players
from explainer_methods.shap.tree_background import TreeBackgroundShares, paths_fit
from explainer_methods.shap.trees import TreeShares

#: A sampler does better to spend its predictions on more rows than on more orders.
_BACKGROUND_FOR_SUBSETS, _BACKGROUND_FOR_PERMUTATIONS = 100, 300
_SUBSETS_BY_DEFAULT, _MOST_SUBSETS = 512, 2**20
_MOST_PLAYERS = 2_500


def is_additive(model: FittedModel) -> bool:
    return len(model.get(ADDITIVE) or ()) == len(model.schema.features)


def choose(context: Context, payout: Payout, players: Players, options: Shap) -> Shares:
    model, wanted = payout.model, options.background
    n_columns = len(model.schema.columns)
    if payout.is_linear and (trees := model.get(TREES)) is not None:
        if options.coalitions and (wanted is None or paths_fit(trees, players)):
            context.note("Trees are explained exactly, with no sampled coalitions.")
        if wanted is None:
            return TreeShares(trees, players.of_column, players.is_group)
        if paths_fit(trees, players):
            return TreeBackgroundShares(trees, players, *background_rows(context, model, wanted))
    is_plain = wanted is None and not options.coalitions and not players.is_group.any()
    if payout.is_linear and is_plain and (own := model.get(OWN_SHAP)) is not None:
        context.note("The values are those of the model's own library.")
        return OwnShares(model, own, players.of_column)
    if payout.is_linear and is_additive(model):
        wanted = additive_rows(n_columns) if wanted is None else wanted
        return AdditiveShares(payout, players, *background_rows(context, model, wanted))

    count = len(players)
    if count > _MOST_PLAYERS:
        raise NotApplicable(
            f"This model has no short cut to its SHAP values, and {count:,} features are past the "
            f"limit of {_MOST_PLAYERS:,}. Join some in feature_groups."
        )
    subsets = 2 ** min(count, 40) - 2
    if options.coalitions and options.coalitions < (least := min(4 * count, subsets)):
        raise ExplainerError(f"Raise coalitions to at least {least:,} for this many features.")
    is_exact = subsets <= min(options.coalitions or _SUBSETS_BY_DEFAULT, _MOST_SUBSETS)
    if wanted is None:
        usual = _BACKGROUND_FOR_SUBSETS if is_exact else _BACKGROUND_FOR_PERMUTATIONS
        # A pass costs the square of the width, so very wide tables get fewer rows.
        wanted = min(usual, max(5_000_000 // (count * n_columns), 4))
    background = background_rows(context, model, wanted)
    if is_exact:
        return SubsetShares(payout, players, *background)
    most = options.coalitions or max(1_024, 8 * count)
    return PermutationShares(payout, players, *background, most)
