"""Model averaging, as with R's MuMIn: the heat of setting cement, and diabetes in Pima women."""

from pathlib import Path

import explainer_core as ex

DATA = Path(__file__).parent / "data"

# Thirteen rows and four ingredients that nearly add up to 100: no single model deserves trust.
cement = ex.read_table(DATA / "cement.csv")
heat = ex.fit("averaged_glm", cement, formula="y ~ X1 + X2 + X3 + X4", top=4)

# A zero in these columns stands for a measurement that was not taken.
pima = ex.read_table(DATA / "pima.csv")
pima = pima[(pima[["glucose", "diastolic", "triceps", "insulin", "bmi"]] > 0).all(axis=1)]
full = ex.fit("averaged_glm", pima, target="test", top=17, label="full")
conditional = ex.fit(
    "averaged_glm", pima, target="test", top=17, average="conditional", label="conditional"
)
tuning = ex.explain(full, "tuning_curve", metric="accuracy")

report = (
    ex.Report("Averaging regression models")
    .text("## Cement\nThe four best of 16 linear models hold nine tenths of the weight.")
    .add(
        ex.explain(heat, "model_ranking"),
        ex.explain(heat, "coefficients"),
        ex.explain(heat, "term_importance"),
        ex.explain(heat, "component_lines", features=["X1", "X2"]),
    )
    .text("## Diabetes\nThe 17 best of 256 logistic models, and whether averaging them pays.")
    .add(
        ex.explain(full, "model_ranking", max_models=30),
        ex.explain(full, "coefficients"),
        ex.compare([full, conditional], "performance"),
        tuning,
    )
)
print(tuning.summary())
print(f"Wrote {report.save('model_averaging.html')}")
