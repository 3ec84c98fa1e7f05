"""A picture as a spec with one image mark, so that it is saved and exported like any chart."""

import base64
import re
import struct
from typing import Any

from explainer_core.base.errors import ExplainerError

_KINDS = {
    "png": rb"\x89PNG.{20}",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8",
    "webp": rb"RIFF....WEBP",
    "svg+xml": rb"(\xef\xbb\xbf)?\s*(<[?!].*?)?<svg\b",
}
#: The box into which an export fits a picture whose own size is not read.
_BOX = (520, 390)


def data_address(content: bytes) -> str:
    for kind, start in _KINDS.items():
        if re.match(start, content[:4096], re.DOTALL):
            return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    raise ExplainerError("This is no picture. A report takes PNG, JPEG, GIF, WebP and SVG.")


def picture_spec(content: bytes, density: float = 1) -> dict[str, Any]:
    address = data_address(content)
    is_png = address.startswith("data:image/png")
    size = [round(n / density) for n in struct.unpack(">II", content[16:24])] if is_png else _BOX
    box = {"width": size[0], "height": size[1]}
    return {
        "data": {"values": [{"picture": address}]},
        "mark": {"type": "image", **box},
        "encoding": {"url": {"field": "picture", "type": "nominal"}},
        "usermeta": {"picture": {"width": size[0] if is_png else None}},
        **box,
    }


def picture_in(spec: dict[str, Any]) -> dict[str, Any] | None:
    """The address and width of the picture that a spec holds, if that is all that it is."""
    match spec:
        case {
            "usermeta": {"picture": {"width": width}},
            "data": {"values": [{"picture": str(address)}]},
        } if address.startswith("data:image/"):
            return {"address": address, "width": width}
    return None
