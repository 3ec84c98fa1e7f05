"""The categories that an XGBoost model was fitted with, in its own order."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from explainer_backends.xgboost.convert import tree_model
from explainer_core import ExplainerError
from explainer_core.data import Feature, Schema

#: Up to this version, XGBoost counts a level's characters as bytes and so cuts its list short.
_LAST_TO_TRUNCATE = [3, 2]


def training_levels(saved: dict[str, Any], schema: Schema) -> dict[int, Any]:
    """By column, wherever the model kept their names."""
    stored = tree_model(saved).get("cats", {}).get("enc", [])
    truncates = list(saved["version"][:2]) <= _LAST_TO_TRUNCATE
    levels: dict[int, Any] = {}
    for at, kind in enumerate(saved["learner"]["feature_types"]):
        feature = schema.features[at]
        if kind != "c":
            continue
        if at < len(stored) and "type" in stored[at]:
            numbers = np.asarray(stored[at]["values"])
            levels[at] = numbers.astype(numbers.dtype.newbyteorder("="))
        elif at < len(stored) and len(stored[at]["offsets"]):
            levels[at] = _texts(stored[at], feature, truncates)
    return levels


def _texts(stored: dict[str, Any], feature: Feature, truncates: bool) -> list[str]:
    # The key has its first name from version 3.5 on.
    raw = stored.get("utf8_bytes", stored.get("values", np.empty(0))).tobytes()
    offsets = stored["offsets"].tolist()
    if raw.isascii() or not truncates:
        return [raw[start:stop].decode() for start, stop in pairwise(offsets)]
    listed = [str(level) for level in getattr(feature.dtype, "categories", feature.levels)]
    for levels in (listed[: len(offsets) - 1], sorted(listed)):
        joined = "".join(levels).encode()
        by_characters = [0, *accumulate(map(len, levels))]
        if by_characters == offsets and joined[: len(raw)] == raw:
            return levels
    raise ExplainerError(
        f"This version of XGBoost did not keep the accented levels of {feature.name!r}. Give the "
        "column with the categories that it was fitted with, or fit with XGBoost 3.4 or later."
    )
