"""Thins curves over time, whose every step is the time of one row."""

import numpy as np
import pandas as pd

from explainer_core.data.rounding import TICK_EVERY
from explainer_core.results.census import FEWEST_ROWS


def is_over_time(table: pd.DataFrame) -> bool:
    return all(name in table and table[name].dtype.kind in "iuf" for name in ("time", "at_risk"))


def too_fine(table: pd.DataFrame, withheld: np.ndarray) -> np.ndarray:
    """The lines to drop, so that five rows or more stay at each time, and leave between any two."""
    gone = withheld | (table["at_risk"] < FEWEST_ROWS).to_numpy()
    times, at_risk = table["time"].to_numpy(), table["at_risk"].to_numpy()
    is_between_ticks = np.unique(times, return_inverse=True)[1] % TICK_EVERY > 0
    keys = [table[key] for key in ("model", "feature", "value", "level") if key in table]
    for lines in _parts(table, keys):
        kept: list[int] = []
        for line in sorted(lines[~gone[lines]], key=lambda at: (is_between_ticks[at], times[at])):
            gone[line] = any(0 < abs(at_risk[line] - other) < FEWEST_ROWS for other in kept)
            kept += [] if gone[line] else [at_risk[line]]
    if "feature" in table and "value" not in table:
        # A feature's groups add up to all the rows, so a few that are withheld could be worked out.
        keys = [table[key] for key in ("model", "feature", "time") if key in table]
        for lines in _parts(table, keys):
            shown = lines[~gone[lines]]
            if len(shown) and 0 < at_risk[lines[gone[lines]]].sum() < FEWEST_ROWS:
                gone[shown[at_risk[shown].argmin()]] = True
    return gone


def _parts(table: pd.DataFrame, keys: list[pd.Series]) -> list[np.ndarray]:
    number = table.groupby(keys or np.zeros(len(table)), dropna=False).ngroup().to_numpy()
    return [np.flatnonzero(number == own) for own in np.unique(number)]
