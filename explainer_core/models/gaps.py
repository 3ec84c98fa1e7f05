"""Which gaps a model can take. A pipeline may fill those of some columns only."""

from contextlib import suppress
from typing import Any

import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import QUOTES_CELLS, Note, left_out
from explainer_core.base.words import counted, listing
from explainer_core.data.rows import Rows
from explainer_core.models.model import FittedModel

_SOUND_ROWS = 50


def predictable(model: FittedModel, rows: Rows) -> Rows:
    """The rows without a gap that the model cannot take."""
    refused = refused_gaps(model, rows.X, model.rows.X[:_SOUND_ROWS])
    return rows.take(~refused) if refused.any() else rows


def refused_gaps(model: FittedModel, X: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """Which rows of `X` have a gap that the model cannot take, given `sound` rows that it can."""
    gaps = np.isnan(X)
    if not model.accepts_gaps:
        return gaps.any(axis=1)

    def refused(columns: np.ndarray) -> list[int]:
        if not len(columns) or takes_gaps(model, columns, sound):
            return []
        if len(columns) == 1:
            return columns.tolist()
        return [at for half in np.array_split(columns, 2) for at in refused(half)]

    count = len(model.features)
    columns = refused(np.flatnonzero(gaps[:, :count].any(axis=0)))
    return gaps[:, columns].any(axis=1) | gaps[:, count:].any(axis=1)


def takes_gaps(model: FittedModel, columns: np.ndarray, sound: np.ndarray) -> bool:
    # Among sound rows, since some estimators fail only on a column with no value at all.
    trial = np.concatenate([sound, sound[:1]])
    trial[-1, columns] = np.nan
    return predicts(model, trial)


def predicts(model: FittedModel, X: np.ndarray) -> bool:
    try:
        model.evaluate(X)
    except ExplainerError:
        return False
    return True


def gap_notes(count: int) -> tuple[str, ...]:
    what = f"{counted(count, 'row')} of the data with a gap that the model cannot take"
    return (left_out(what),) if count else ()


def readable(model: FittedModel, data: Any) -> tuple[FittedModel, Rows, list[str]]:
    """The rows of a table that the model can predict, with a level that it cannot take as a gap."""
    frame, notes = model.schema.frame_of(data), []
    for feature in model.schema.features:
        wider = feature.including(frame[feature.name]) if feature.name in frame else feature
        if wider is feature:
            continue
        with suppress(ExplainerError):
            if (covering := model.covering(frame[[feature.name]])) is not model:
                model = covering
                continue
        is_fresh = wider.encode(frame[feature.name]) >= len(feature.levels)
        frame = frame.assign(**{feature.name: frame[feature.name].astype(object).mask(is_fresh)})
        fresh = listing(map(repr, wider.labels[len(feature.levels) :]), 3)
        count = counted(int(is_fresh.sum()), "row")
        notes.append(
            f"The model has not seen the {feature.name} of {count}, so it counts as a gap."
        )
        notes.append(Note(f"New to it: {fresh}.", QUOTES_CELLS))
    offered = Rows.encode(model.schema, frame if notes else data)
    rows = predictable(model, offered)
    return model, rows, [*notes, *gap_notes(len(offered) - len(rows))]
