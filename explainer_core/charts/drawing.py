"""A finished chart, which needs neither Altair nor the plugin that drew it."""

from typing import Any

import attrs


@attrs.frozen
class Drawing:
    """A panel as plain values: what pages embed and files store."""

    spec: dict[str, Any]
    description: str
    wide: bool
    row_level: bool
    caption: str = ""

    @property
    def title(self) -> str:
        title = self.spec.get("title")
        text = title.get("text") if isinstance(title, dict) else title
        return text if isinstance(text, str) else ""
