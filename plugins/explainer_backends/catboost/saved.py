"""A file from CatBoost's `save_model`."""

import re
from pathlib import Path
from typing import Any

from explainer_core.base import optional_module

_AS_JSON = re.compile(rb'\s*\{\s*"(ctr_data|features_info)"')


def load(path: Path, start: bytes, is_trusted: bool) -> Any:
    if not (start.startswith(b"CBM1") or _AS_JSON.match(start)):
        return None
    catboost = optional_module("catboost", "A CatBoost model", "catboost")
    form = "cbm" if start.startswith(b"CBM1") else "json"
    model = catboost.CatBoost().load_model(str(path), form)
    if not len(model.classes_):
        return model
    # Only a classifier predicts classes and chances unasked.
    return catboost.CatBoostClassifier().load_model(str(path), form)
