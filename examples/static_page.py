"""Two explanations inside a page of your own, which opens offline."""

from pathlib import Path

import explainer_core as ex

loans = ex.read_table(Path(__file__).parent / "data" / "credit.csv")
model = ex.fit("forest", loans, target="Status", positive="bad", n_trees=200)
importance = ex.explain(model, "vimp")
effects = ex.explain(model, "partial_dependence", features=["Income", "Job"])

page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Which loans go bad?</title>
<body style="max-width: 46rem; margin: auto; padding: 1rem; font-family: Georgia, serif">
<h1>Which loans go bad?</h1>
{importance.to_html(runtime=None, public=True)}
<details><summary>How income and job act</summary>
{effects.to_html(runtime=None, public=True)}
</details>
{ex.runtime_html()}
</html>"""
Path("static_page.html").write_text(page, encoding="utf-8")
