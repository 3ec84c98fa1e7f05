"""What sentences and charts call a row's part."""

import pandas as pd

from explainer_core.data import point_name


def held(cell: pd.Series, between: str = " ") -> str:
    """A feature with the row's value, or a group's bare name."""
    if pd.isna(cell["value"]) and pd.isna(cell["level"]):
        return cell["feature"]
    return f"{cell['feature']}{between}= {point_name(cell)}"
