"""Cox's model among the families."""

import numpy as np

from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.linear.families.classic import Poisson
from explainer_core.models.hazards import HAZARD_LINK
from explainer_core.models.links import Link


class Cox(Poisson):
    """Given the baseline, a row's event is a Poisson count whose mean is its cumulative hazard.

    Since the baseline moves with the coefficients, `fit_cox` fits it, and not `fit_glm`.
    """

    name, is_timed, wider, quasi = "cox", True, "", ""
    deviance_wording = "partial deviance"

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        return "times", np.isnan(rows.target)

    @property
    def predicting_link(self) -> Link:
        return HAZARD_LINK

    @property
    def ratio_name(self) -> str:
        return "hazard ratio"

    def working_target(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return FollowUp.of(rows.target, rows.weights).log_rank_scores(), rows.case_weights
