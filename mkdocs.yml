site_name: Explainer
theme:
  name: readthedocs
  # It would load from a CDN. Pygments colours the code as the site is built.
  highlightjs: false
extra_css: [site.css]
exclude_docs: tools/
markdown_extensions:
  - tables
  - fenced_code
  - codehilite: {guess_lang: false, noclasses: true}
nav:
  - Getting started: index.md
  - gallery.md
  - What drives it?:
      - methods/drivers.md
      - methods/dependence.md
      - methods/ale.md
      - methods/importance.md
      - methods/tree_structure.md
      - methods/h_statistic.md
      - methods/relative_risk.md
      - methods/over_time.md
      - methods/coefficients.md
      - methods/smooth_terms.md
      - methods/model_averaging.md
      - methods/posterior.md
  - Can I trust it?:
      - How findings are tested: findings.md
      - methods/performance.md
      - comparing.md
      - methods/overview.md
  - Why this row?:
      - one_row.md
      - methods/shap.md
      - methods/what_if.md
      - methods/counterfactuals.md
  - Where does it fail?:
      - methods/segments.md
      - methods/diagnostics.md
  - Tables and models:
      - data.md
      - survival.md
      - formulas.md
      - backends/forest.md
      - backends/xgboost.md
      - backends/glm.md
      - backends/gam.md
      - backends/averaged_glm.md
      - backends/robust_regression.md
      - backends/wrapping.md
      - scaling.md
  - Sharing:
      - reports.md
      - embedding.md
  - Reference:
      - reference.md
      - from_r.md
      - plugins.md
      - api.md
      - architecture.md
      - benchmarks.md
