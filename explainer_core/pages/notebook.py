"""Output for notebooks: a picture, which live charts replace wherever scripts may run.

The runtime is too large for each output to hold, so one carries it for all. The picture stays if
that one is cleared, if the notebook is untrusted, and on a code host.
"""

import base64
import gzip
import re
import sys
from functools import cache
from typing import Any

from explainer_core.charts.converter import convert
from explainer_core.charts.pictures import data_address
from explainer_core.charts.specs import to_svg
from explainer_core.pages.runtime import runtime_script

#: Characters for one output, so that ten and the runtime stay under 1.5 MB.
OUTPUT_SIZE = 100_000
_SMALLEST_PICTURE = 30_000
#: The cell whose output holds the runtime, and the run of it that put it there.
_carrier: tuple[Any, Any] | None = None


def squeezed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), mtime=0)).decode()


def picture_of(spec: dict[str, Any], room: int) -> tuple[str, int]:
    """The data address of the sharpest picture that fits in so many characters, and its width."""
    svg = to_svg(spec)
    width = int(re.findall(r' width="(\d+)', svg[:500])[0])
    return _sharpest(svg, max(room, _SMALLEST_PICTURE)), width


def _sharpest(svg: str, room: int) -> str:
    address = data_address(convert("svg_to_png", svg, scale=1))
    if len(address) < room / 2.5:
        sharper = data_address(convert("svg_to_png", svg, scale=2))
        return sharper if len(sharper) <= room else address
    for scale, quality in ((1, 75), (1, 45), (0.8, 45), (0.6, 45), (0.4, 45)):
        if len(address) <= room:
            break
        address = data_address(convert("svg_to_jpeg", svg, scale=scale, quality=quality))
    return address


def runtime_if_due() -> str:
    """The runtime for the first output, and again when a new run of its cell replaces that."""
    global _carrier
    cell, run = _running_cell()
    if _carrier is not None and (cell is None or cell != _carrier[0] or run == _carrier[1]):
        return ""
    _carrier = cell, run
    return _squeezed_runtime()


@cache
def _squeezed_runtime() -> str:
    return squeezed(runtime_script())


def _running_cell() -> tuple[Any, Any]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = getattr(shell, "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId"), request.get("header", {}).get("msg_id")
