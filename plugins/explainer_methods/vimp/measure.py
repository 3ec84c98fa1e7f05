"""Chooses the rows and the way of scoring them, for single features and for pairs alike."""

from functools import partial, reduce
from operator import add
from typing import Any

import attrs
import numpy as np

from explainer_core import Context, ExplainerError, FittedModel, NotApplicable
from explainer_core.base import counted, number
from explainer_core.data import Loss
from explainer_core.models import IDENTITY, Scoring
from explainer_core.plugin import TREES
from explainer_methods.vimp import Disturbance
from explainer_methods.vimp.out_of_bag import batches_are_blocks, forest_changes, tally_blocks
from explainer_methods.vimp.plans import rare_level
from explainer_methods.vimp.tally import Request, Tally
from explainer_methods.vimp.whole_model import model_changes, pool_of, tally_pooled, tally_rows

_ENOUGH_BLOCKS = 10
_REPEATS = 5
_REPEATED_ROWS = 20_000


@attrs.frozen(eq=False)
class Measured:
    request: Request
    tally: Tally
    source: str
    #: What was scored on which rows, as the start of a sentence.
    scored: str
    block_size: int | None
    #: Whether the tally's batches are blocks of trees, rather than repeats.
    over_blocks: bool

    @property
    def details(self) -> dict[str, Any]:
        return {
            "error": self.request.loss.wording,
            "source": self.source,
            "scored": self.scored,
            "block_size": self.block_size,
            "repeats": self.request.repeats,
        }


def measure(
    context: Context, options: Disturbance, groups: list[list[int]], with_pairs: bool
) -> Measured:
    model, trees = context.model, context.model.get(TREES)
    loss = _loss(context, options)
    if options.noise != "permute" and trees is None:
        raise NotApplicable(
            f'noise="{options.noise}" acts on the splits of trees, which this {model.label} model '
            'lacks. Use noise="permute".'
        )
    most = None if context.is_partitioned else options.max_rows
    scoring = context.scoring(most, has_blocks(model), options.test and model.recipe.is_ours)
    block_size, n_blocks = None, 1
    if trees is not None and scoring.out_of_bag is not None and loss.is_by_row:
        block_size = _block_size(context, options, len(trees))
        n_blocks = len(trees) // block_size
    elif options.block_size not in (1, "all"):
        context.note("block_size needs out-of-bag rows, so the whole model was scored instead.")
    if context.is_partitioned and not loss.is_by_row:
        context.note(f"The {loss.wording} is taken on {len(scoring.rows):,} rows drawn at random.")
    repeats = options.repeats or _repeats(len(scoring.rows), n_blocks, with_pairs)
    request = Request.of(
        groups,
        context.schema,
        with_pairs=with_pairs,
        noise=options.noise,
        loss=loss.on(scoring.rows),
        repeats=1 if options.noise == "anti" else repeats,
        seed=int(context.rng("noise").integers(2**62)),
    )
    scored = f"the whole model {scoring.source}"
    if block_size:
        unit = {len(trees or ()): "the whole forest", 1: "each tree"}.get(block_size)
        scored = f"{unit or f'each block of {block_size:,} trees'} on its out-of-bag rows"
    tally = tally_of(scoring, request, block_size, context if context.is_partitioned else None)
    over_blocks = batches_are_blocks(n_blocks, request.repeats)
    return Measured(request, tally, scoring.source, f"Scored for {scored}", block_size, over_blocks)


def has_blocks(model: FittedModel) -> bool:
    """A block of trees is a model of its own only if its mean leaf is a prediction."""
    trees = model.get(TREES)
    is_mean = trees is not None and trees.averaged
    return is_mean and model.link == IDENTITY and not model.schema.offsets


def tally_of(
    scoring: Scoring, request: Request, block_size: int | None = None, over: Context | None = None
) -> Tally:
    """By default for all of a forest's trees at once. `over` covers its every partition."""
    if not request.loss.is_by_row:
        return _checked(scoring.model, tally_pooled(scoring, request))
    if over is None:
        # Stretches of time are those of all the rows, not of each part.
        scoring = scoring.tied()
    if (mask := scoring.out_of_bag) is not None:
        tally = tally_blocks(scoring.model, scoring.rows, mask, request, block_size or len(mask))
        return _checked(scoring.model, tally)
    tallies: list[Tally | None] = []
    for part in scoring.parts():
        job = partial(tally_rows, part.model, request, pool_of(part.rows, request))
        tallies += [job(part.rows, 0)] if over is None else over.each_partition(job, part.rows)
    return _checked(scoring.model, reduce(add, filter(None, tallies)))


def _loss(context: Context, options: Disturbance) -> Loss:
    loss = context.model.task.loss(options.loss)
    if (rare := rare_level(context)) and loss.name in ("error", "brier"):
        remedy = (
            'Try loss="brier".' if loss.counts_classes else f"The {loss.wording} is used instead."
        )
        context.note(
            f"Only {number(100 * rare[1], 2)}% of the rows are {rare[0]}, so the misclassification "
            f"rate can miss what matters for them. {remedy}"
        )
    elif loss.remark:
        context.note(loss.remark)
    return loss


def _block_size(context: Context, options: Disturbance, n_trees: int) -> int:
    if options.block_size == "all":
        return n_trees
    if options.block_size > n_trees:
        context.note(f"The forest has {counted(n_trees, 'tree')}, which make up the one block.")
        return n_trees
    if spare := n_trees % options.block_size:
        context.note(f"Left out {counted(spare, 'tree')} after the last full block.")
    return options.block_size


def _repeats(n_rows: int, n_blocks: int, with_pairs: bool) -> int:
    if n_blocks >= _ENOUGH_BLOCKS:
        return 1
    # A pair's Monte Carlo error takes two.
    return int(np.clip(_REPEATED_ROWS // n_rows, 1 + with_pairs, _REPEATS))


def _checked(model: FittedModel, tally: Tally) -> Tally:
    if tally.n_rows < 2:
        raise NotApplicable(
            "Importance needs two scored rows with a weight above zero. Give more as data=."
        )
    if not (np.isfinite(tally.rises).all() and np.isfinite(tally.differences).all()):
        raise ExplainerError(
            f"The {model.label} model gave predictions that are missing or too large to "
            "score. It must predict any combination of the values that its features take."
        )
    return tally


def effects_of(scoring: Scoring, request: Request) -> np.ndarray:
    """Rows × features × outputs: each honest prediction, less its mean with a feature shuffled."""
    if scoring.out_of_bag is not None:
        return -forest_changes(scoring.model, scoring.rows, scoring.out_of_bag, request)
    changes = np.concatenate(
        [model_changes(own.model, request, own.rows) for own in scoring.parts()]
    )
    if scoring.folds is None:
        return -changes
    return -changes[np.argsort(np.argsort(scoring.folds, kind="stable"))]
