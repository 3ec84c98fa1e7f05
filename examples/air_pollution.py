"""Daily deaths in Chicago against particulate matter, allowing for season and temperature."""

from pathlib import Path

import explainer_core as ex

chicago = ex.read_table(Path(__file__).parent / "data" / "chicago.csv")
terms = "pm10median + s(tmpd) + dow"
settings = {"family": "quasipoisson", "criterion": "reml"}
stiff = ex.fit("gam", chicago, formula=f"death ~ s(time) + {terms}", label="k = 10", **settings)
# Seven degrees of freedom a year let the smooth of time follow the seasons.
formula = f"death ~ s(time, k=100) + {terms}"
seasonal = ex.fit("gam", chicago, formula=formula, label="k = 100", **settings)
ratios = ex.compare([stiff, seasonal], "coefficients", per={"pm10median": 10})
print(ratios.table.query("term == 'pm10median'").filter(regex="model|ratio"))

report = ex.Report("Air pollution and daily deaths in Chicago, 1987 to 2000")
report.heading("The default smooth of time is too stiff")
report.text("It cannot follow the seasons, so particulate matter is credited with some of them.")
report.add(ex.explain(stiff, "diagnostics"), ratios)

report.heading("The model that follows the seasons")
report.add(ex.explain(seasonal, "smooth_terms", residuals=False))
report.add(ex.explain(seasonal, "relative_risk", features=["pm10median", "tmpd"]))
report.add(ex.explain(seasonal, "diagnostics"))
print(report.save("air_pollution.html"))
