"""Standard input and compressed files, which are read from a plain copy."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from explainer_core.base.errors import ExplainerError, in_brief
from explainer_core.base.words import counted, listing

STANDARD_INPUT = "-"
#: Enough for a table at the limit of cells, and a stop for a stream that never ends.
MAX_BYTES = 32 * 2**30
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_OPENERS, ".zip")
#: A pipe has no suffix to go by.
_STARTS = {b"\x1f\x8b": ".gz", b"BZh91AY&SY": ".bz2", b"\xfd7zXZ\0": ".xz"}


@contextmanager
def plain_file(file: Path) -> Iterator[Path]:
    """The file itself if it can be read more than once as it is, or else a temporary copy."""
    is_stream = str(file) == STANDARD_INPUT or file.is_fifo()
    if not is_stream and not (file.is_file() and _compression(file)):
        yield file
        return
    with TemporaryDirectory(prefix="explainer-") as scratch:
        if is_stream:
            with _stream(file) as stream:
                file = _copied(stream, Path(scratch, "piped", file.name))
        if ending := _compression(file):
            file = _unpacked(file, ending, Path(scratch, "unpacked"))
        yield file


def _compression(file: Path) -> str | None:
    if file.suffix.lower() in COMPRESSED:
        return file.suffix.lower()
    with file.open("rb") as stream:
        start = stream.read(10)
    return next((ending for mark, ending in _STARTS.items() if start.startswith(mark)), None)


@contextmanager
def _stream(file: Path) -> Iterator[Any]:
    if str(file) != STANDARD_INPUT:
        with file.open("rb") as stream:
            yield stream
    elif sys.stdin is None or sys.stdin.isatty() or not hasattr(sys.stdin, "buffer"):
        raise ExplainerError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    else:
        yield sys.stdin.buffer


def _unpacked(file: Path, ending: str, folder: Path) -> Path:
    try:
        if ending != ".zip":
            with _OPENERS[ending](file) as stream:
                name = file.stem if file.suffix.lower() == ending else file.name
                return _copied(stream, folder / name)
        with zipfile.ZipFile(file) as archive:
            name = _member(archive)
            with archive.open(name) as stream:
                return _copied(stream, folder / f"table{PurePosixPath(name).suffix}")
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as why:
        raise ExplainerError(
            f"The file cannot be unpacked as {ending} ({in_brief(why)}). Fetch it again, or unpack "
            "it yourself."
        ) from None


def _member(archive: zipfile.ZipFile) -> str:
    """The one file in it, apart from those that macOS adds."""
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        raise ExplainerError(
            f"The archive holds {counted(len(names), 'file')} ({listing(names) or 'none'}). "
            "Unpack it and name the table."
        )
    return names[0]


def _copied(stream: Any, copy: Path) -> Path:
    copy.parent.mkdir()
    with copy.open("wb") as sink:
        while block := stream.read(2**20):
            sink.write(block)
            if sink.tell() > MAX_BYTES:
                raise ExplainerError(
                    f"The table is larger than {MAX_BYTES / 2**30:g} GB. Read a part of it."
                )
    return copy
