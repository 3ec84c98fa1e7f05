"""Reads matplotlib figures and pictures, with no imaging library."""

import io
import os
from pathlib import Path
from typing import Any

from explainer_core.base.errors import ExplainerError
from explainer_core.charts.pictures import picture_spec

_MOST_BYTES = 20_000_000
#: Figures are drawn at twice the size at which they are shown, for dense screens and for print.
_DENSITY = 2


def spec_of_picture(item: Any) -> dict[str, Any] | None:
    """The spec that shows a figure, a picture's file or its bytes. None for anything else."""
    figure = item if hasattr(item, "savefig") else getattr(item, "figure", None)
    if figure is not None and hasattr(figure, "savefig"):
        figure.savefig(file := io.BytesIO(), format="png", dpi=96 * _DENSITY, bbox_inches="tight")
        return picture_spec(file.getvalue(), _DENSITY)
    if (content := _content(item)) is None:
        return None
    _check_size(len(content))
    return picture_spec(content)


def _content(item: Any) -> bytes | None:
    if isinstance(item, bytes):
        return item
    if isinstance(item, io.BytesIO):
        return item.getvalue()
    if isinstance(item, os.PathLike):
        try:
            _check_size((path := Path(item).expanduser()).stat().st_size)
            return path.read_bytes()
        except OSError as error:
            raise ExplainerError(
                f"Cannot read {item}: {error.strerror}. Check the path."
            ) from error
    # Pillow's and IPython's pictures show themselves in notebooks, and so can be asked.
    for name in ("_repr_png_", "_repr_jpeg_", "_repr_svg_"):
        if hasattr(item, name) and (shown := getattr(item, name)()) is not None:
            content = next(c for c in (getattr(item, "data", None), shown) if c is not None)
            if isinstance(content, str | bytes):
                return content.encode() if isinstance(content, str) else content
    return None


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ExplainerError(
            f"A picture may take {_MOST_BYTES // 10**6} MB, and this one takes "
            f"{size / 10**6:,.0f} MB. Save it at a smaller size."
        )
