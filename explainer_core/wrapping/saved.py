"""A fitted estimator from a file."""

from pathlib import Path
from typing import Any

from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError, in_brief
from explainer_core.files.writing import protect_input
from explainer_core.plugin.registry import Registry

_PICKLE_ENDINGS = (".pkl", ".pickle", ".pck", ".joblib")
#: A pickle's own start, and those of the compressions that joblib writes.
_PICKLE_STARTS = (b"\x80", b"\x78", b"ZF", b"\x1f\x8b", b"BZ", b"\xfd7zXZ", b"]\0", b'\x04"M\x18')


def load_estimator(path: Path, registry: Registry, is_trusted: bool = False) -> Any:
    """Through the wrapper that knows the file. Only a trusted one may be a pickle."""
    try:
        with path.open("rb") as stream:
            start = stream.read(200)
    except OSError as error:
        raise ExplainerError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    protect_input(path)
    try:
        for spec in registry.wrappers.values():
            if spec.load and (found := resolve(spec.load)(path, start, is_trusted)) is not None:
                return found
        return _unpickled(path, start, is_trusted)
    except ExplainerError as error:
        problem = str(error)
    except Exception as error:  # A damaged file, or one from other versions, fails in any way.
        problem = (
            f"The model cannot be loaded ({in_brief(error)}). Explain it in the environment that "
            "fitted it, or save it again."
        )
    raise ExplainerError(f"{path}: {problem}")


def _unpickled(path: Path, start: bytes, is_trusted: bool) -> Any:
    if path.suffix.lower() not in _PICKLE_ENDINGS and not start.startswith(_PICKLE_STARTS):
        raise ExplainerError(
            "This is not a saved model of a kind known here. Give a file from the library's own "
            "save_model, from skops or from joblib."
        )
    if not is_trusted:
        raise ExplainerError(
            "This is a pickle, and loading one runs whatever code it holds. If you trust its "
            "source, name it on the command line with --fitted and --allow-pickle. A spec may "
            "never name one."
        )
    import joblib

    return joblib.load(path)
