"""Names the predictors that others determine."""

import numpy as np

from explainer_core.base import listing
from explainer_core.linear import aliased

#: A predictor is redundant if the earlier ones leave less than this share of its variance.
_UNEXPLAINED = 0.01
_MOST_NAMED = 5


def redundancy(design: np.ndarray, names: list[str]) -> list[str]:
    """Sentences on the redundant columns of a standardised design."""
    if len(names) >= len(design):
        return [
            f"There are {len(names):,} coefficients for {len(design):,} rows, so predictors are "
            "redundant and the prior decides much of the result. Use fewer terms."
        ]
    cross = design.T @ design
    redundant, exact = aliased(cross, _UNEXPLAINED), aliased(cross)
    sentences = []
    for at in np.flatnonzero(redundant)[:_MOST_NAMED]:
        earlier = np.flatnonzero(~(exact if exact[at] else redundant)[:at])
        shares = np.abs(np.linalg.lstsq(cross[np.ix_(earlier, earlier)], cross[earlier, at])[0])
        partners = earlier[shares > shares.max() * (1e-4 if exact[at] else 0.05)]
        sentences.append(
            f"{names[at]} is redundant: it follows {'' if exact[at] else 'almost '}exactly from "
            f"{listing(names[other] for other in partners)}."
        )
    if len(rest := np.flatnonzero(redundant)[_MOST_NAMED:]):
        sentences.append(f"The same holds for {listing((names[at] for at in rest), 20)}.")
    if sentences:
        sentences.append(
            "The data can hardly tell redundant predictors apart, so their separate coefficients "
            "and effects say little. Predictions are sound."
        )
    return sentences
