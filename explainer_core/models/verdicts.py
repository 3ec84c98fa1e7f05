"""Puts a test's verdicts beside the figures of a method that only describes."""

from typing import Any

import pandas as pd

from explainer_core.base.statements import Claim, ClaimKind
from explainer_core.base.words import listing


def with_verdicts(table: pd.DataFrame, judged: Any) -> tuple[pd.DataFrame, list[str]]:
    """A table of features or pairs with the column `clear`, and a sentence on it.

    `judged` is from `context.verdicts`. With none, nothing is added.
    """
    if judged is None:
        return table, []
    keys = [key for key in ("feature", "feature_2") if key in judged.table]
    found = judged.table.loc[judged.table["clear"], keys].to_numpy()
    names = {*map(frozenset, found)}
    # A group that the user has named stands for its features.
    if "group" in judged.table:
        names |= {frozenset([name]) for name in judged.table["group"][judged.table["clear"]]}
    table = table.assign(clear=[frozenset(own) in names for own in table[keys].to_numpy()])
    clear = table.loc[table["clear"], keys].drop_duplicates().to_numpy()
    if not len(clear):
        what = "feature" if len(keys) == 1 else "interaction"
        return table, [f"No {what} here passes the test of {judged.provenance['method']}."]
    named = listing((" with ".join(own) for own in clear), 8)
    text = f"The test of {judged.provenance['method']} bears out {named}"
    text += "." if table["clear"].all() else ", and no other."
    kind: ClaimKind = "driver" if len(keys) == 1 else "interaction"
    return table, [Claim(text, kind, clear.ravel(), judged.details.get("source"))]
