"""What the exponential of a wrapped model's coefficient is."""

from explainer_core.data.schema import Schema
from explainer_core.models.links import LOG, LOGIT, Link


def ratio_details(link: Link, schema: Schema) -> dict[str, str]:
    """For the `details` of coefficients: the name of their ratio, where the link gives one."""
    if link == LOG and schema.task.has_classes:
        return {"ratio": "risk ratio"}
    names = {LOGIT: "odds ratio", LOG: "rate ratio" if schema.offsets else "ratio of means"}
    return {"ratio": names[link]} if link in names else {}
