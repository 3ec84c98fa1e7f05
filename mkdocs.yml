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
  - findings.md
  - gallery.md
  - data.md
  - survival.md
  - formulas.md
  - Backends:
      - backends/forest.md
      - backends/xgboost.md
      - backends/glm.md
      - backends/gam.md
      - backends/averaged_glm.md
      - backends/robust_regression.md
      - backends/wrapping.md
  - Methods:
      - methods/drivers.md
      - methods/performance.md
      - methods/segments.md
      - methods/overview.md
      - methods/importance.md
      - methods/tree_structure.md
      - methods/dependence.md
      - methods/ale.md
      - methods/over_time.md
      - methods/h_statistic.md
      - methods/shap.md
      - methods/what_if.md
      - methods/counterfactuals.md
      - methods/relative_risk.md
      - methods/smooth_terms.md
      - methods/coefficients.md
      - methods/diagnostics.md
      - methods/model_averaging.md
      - methods/posterior.md
  - comparing.md
  - reports.md
  - one_row.md
  - embedding.md
  - scaling.md
  - plugins.md
  - api.md
  - reference.md
  - from_r.md
  - architecture.md
  - benchmarks.md
