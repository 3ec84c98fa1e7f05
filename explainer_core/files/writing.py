"""Writes files whole or not at all, and tables that no spreadsheet will run."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing

if TYPE_CHECKING:
    import pandas as pd

# A signed number is harmless, and a level such as -1 should stay as it is.
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@＝＋－＠]")
#: The files that this process has read a table from, and those that it wrote itself.
_read: set[tuple[int, ...]] = set()
_written: set[tuple[int, ...]] = set()


def protect_input(path: Path) -> None:
    """From now on nothing is saved over this file, however its rows reach a result."""
    _read.add(_identity(path))


def _identity(path: Path) -> tuple[int, ...]:
    """The same under every name and link, and not for a later file that reuses the place."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns


def output_path(path: str | Path, endings: Iterable[str], inputs: Iterable[Path] = ()) -> Path:
    """The path, if a file of this kind may be written there."""
    try:
        target, endings = Path(path).expanduser(), list(endings)
        with suppress(FileNotFoundError):
            target.stat()
    except (TypeError, ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or "it is not a path"
        raise ExplainerError(
            f"Cannot write {path!s:.200}: {reason}. Choose another name."
        ) from None
    protected = (_read - _written) | {_identity(source) for source in inputs if source.exists()}
    if target.exists() and _identity(target) in protected:
        raise ExplainerError(f"{path} is an input, and is never overwritten. Choose another name.")
    if target.is_dir():
        raise ExplainerError(f"{path} is a folder. Give the name of a file.")
    if target.suffix.lower() not in endings:
        raise ExplainerError(f"Cannot write {path}: end it in {listing(endings, last='or')}.")
    if not target.parent.is_dir():
        raise ExplainerError(f"Cannot write {path}: create the folder {target.parent} first.")
    if not os.access(target.resolve().parent, os.W_OK):
        raise ExplainerError(f"Cannot write {path}: its folder is read-only. Choose another place.")
    return target


def write_atomically(path: Path, content: str | bytes) -> Path:
    """Write beside the file and then rename, so that an interruption leaves what was there."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
        _written.add(_identity(target))
    except OSError as error:
        raise ExplainerError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
    return path


def as_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would take for a formula starts with an apostrophe."""
    safe = table.copy()
    for at, (_, column) in enumerate(table.items()):
        if column.dtype.kind not in "biufmM" and any(map(_is_formula, column.tolist())):
            safe.isetitem(at, column.astype(object).map(_inert, na_action="ignore"))
    # With this line end, a carriage return inside a cell is quoted as well.
    return safe.to_csv(index=False, header=[_inert(str(n)) for n in table], lineterminator="\r\n")


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if _is_formula(cell) else cell
