"""The findings that open a report: their order, and their table."""

from collections.abc import Iterable, Sequence

import pandas as pd

from explainer_core.base.statements import Claim
from explainer_core.data.texts import as_text

_ORDER = ("caution", "skill", "driver", "effect", "interaction", "note")


def in_reading_order(findings: Iterable[str]) -> list[str]:
    """Each sentence once, as its most urgent kind."""
    claims = sorted(Claim.several(findings), key=lambda claim: _ORDER.index(claim.kind))
    # Two methods may give one caution, the second with a sentence more.
    cautions = [claim for claim in claims if claim.kind == "caution"]
    return [
        one
        for one in dict.fromkeys(claims)
        if not any(c != one and c.startswith(one) for c in cautions)
    ]


def claims_table(findings: Iterable[str]) -> pd.DataFrame:
    """A line for each feature that a sentence is about, or for each pair of an interaction."""
    lines = []
    for claim in Claim.several(findings):
        subjects: list[Sequence[str | None]] = [(name, None) for name in claim.features]
        if claim.kind == "interaction":
            subjects = list(zip(claim.features[::2], claim.features[1::2], strict=False))
        for names in subjects or [(None, None)]:
            lines.append((claim.kind, *names, str(claim), claim.evidence, claim.model))
    columns = ["kind", "feature", "feature_2", "text", "evidence", "model"]
    return as_text(pd.DataFrame(lines, columns=columns, dtype=object))
