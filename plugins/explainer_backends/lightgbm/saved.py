"""A file from LightGBM's `save_model`."""

import re
from pathlib import Path
from typing import Any

from explainer_core import ExplainerError
from explainer_core.base import optional_module


def load(path: Path, start: bytes, is_trusted: bool) -> Any:
    if not re.match(rb"tree\r?\nversion=", start):
        return None
    lightgbm = optional_module("lightgbm", "A LightGBM model", "lightgbm")
    text = path.read_text("utf-8")
    if "\nend of trees" not in text:
        raise ExplainerError("The file is cut short. Save the model again.")
    # LightGBM ends the whole process if the sizes that the file gives for its trees are off.
    return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))
