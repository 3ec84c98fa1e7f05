"""A file from XGBoost's `save_model`."""

import json
import re
from pathlib import Path
from typing import Any

from explainer_core.base import optional_module

#: As JSON or as its binary kin, UBJSON.
_START = re.compile(rb'\s*\{(\s*"|L\0{7}\x07)learner')
_ESTIMATORS = {"classifier": "XGBClassifier", "regressor": "XGBRegressor"}


def load(path: Path, start: bytes, is_trusted: bool) -> Any:
    """What saved it, since after early stopping an estimator and a Booster predict otherwise."""
    if not _START.match(start):
        return None
    xgboost = optional_module("xgboost", "An XGBoost model", "xgboost-cpu")
    content = bytearray(path.read_bytes())
    booster = xgboost.Booster(model_file=content)
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in _ESTIMATORS:
        return booster
    estimator = getattr(xgboost, _ESTIMATORS[kind])(enable_categorical=True)
    estimator.load_model(content)
    return estimator
