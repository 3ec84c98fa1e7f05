"""A file from skops, which holds a scikit-learn estimator and no code."""

import re
import zipfile
from pathlib import Path
from typing import Any

from explainer_core import ExplainerError
from explainer_core.base import listing, optional_module

#: Parts of ordinary fitted estimators that skops may not list. They hold numbers and run nothing
#: of the file's, though like a booster's own file, forged trees could crash their library.
_PLAIN_TYPES = {
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}
_LOSS = re.compile(r"(sklearn\._loss\.(_?loss|link)|_loss)\.[A-Z]\w+")


def load(path: Path, start: bytes, is_trusted: bool) -> Any:
    if not start.startswith(b"PK\x03\x04"):
        return None
    with zipfile.ZipFile(path) as archive:
        if "schema.json" not in archive.namelist():
            return None
    skops = optional_module("skops.io", "A skops file", "skops")
    types = skops.get_untrusted_types(file=path)
    unknown = [name for name in types if name not in _PLAIN_TYPES and not _LOSS.fullmatch(name)]
    if unknown and not is_trusted:
        raise ExplainerError(
            f"The file holds {listing(unknown)}, which skops cannot vouch for. If you trust its "
            "source, name it on the command line with --fitted and --allow-pickle."
        )
    return skops.load(path, trusted=types)
