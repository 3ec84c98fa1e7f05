"""How often relative risk's 95% limits cover the truth. Run as `python -m tests.gam_coverage`."""

import numpy as np
import pandas as pd

import explainer_core as ex
from tests.support import table

PISA = "Overall ~ s(Income) + s(Edu) + s(Health)"


def covered(model, feature, reference, truth):
    """For each style, the share of gamRR's nine other points whose limits hold the true ratio."""
    asked = {"features": [feature], "reference": reference}
    published = ex.explain(model, "relative_risk", style="gamrr", **asked).table
    published = published[~published["is_reference"]]
    own = ex.explain(model, "relative_risk", grid={feature: published["value"]}, **asked).table
    at = pd.DataFrame([reference] * (len(own) + 1))
    at.loc[1:, feature] = own["value"].to_numpy()
    means = np.asarray(truth(at))
    ratio = means[1:] / means[0]
    return {
        style: np.mean((limits["lower"] <= ratio) & (ratio <= limits["upper"]))
        for style, limits in (("model", own), ("gamrr", published))
    }


def poisson(repeats, criterion="gcv"):
    def truth(rows):
        return np.exp(1 + np.sin(2 * np.pi * rows["x"]) / 2 + rows["z"] / 2)

    rng, shares = np.random.default_rng(1), []
    for _ in range(repeats):
        rows = pd.DataFrame(rng.random((200, 2)), columns=["x", "z"])
        rows["y"] = rng.poisson(truth(rows))
        model = ex.fit("gam", rows, target="y", family="poisson", criterion=criterion)
        shares.append({"design": "Poisson", **covered(model, "x", {"x": 0.5, "z": 0.5}, truth)})
    return pd.DataFrame(shares)


def pisa(repeats, criterion="gcv"):
    """The truth is the fit to the real scores, and the noise is normal with that fit's scale."""
    rows = table("pisa")
    truth = ex.fit("gam", rows, formula=PISA)
    sd = np.sqrt(ex.explain(truth, "smooth_terms").details["scale"])
    mean = np.where(rows["Overall"].isna(), np.nan, truth.predict(rows))
    reference = rows.loc[0, list(truth.features)].astype(float).to_dict()
    rng, shares = np.random.default_rng(1), []
    for _ in range(repeats):
        again = rows.assign(Overall=rng.normal(mean, sd))
        model = ex.fit("gam", again, formula=PISA, criterion=criterion)
        for name in reference:
            found = covered(model, name, reference, truth.predict)
            shares.append({"design": f"PISA, {name}", **found})
    return pd.DataFrame(shares)


if __name__ == "__main__":
    for criterion in ("gcv", "reml"):
        shares = pd.concat([poisson(200, criterion), pisa(200, criterion)])
        print(criterion, shares.groupby("design", sort=False).agg(["mean", "sem"]).round(3))
