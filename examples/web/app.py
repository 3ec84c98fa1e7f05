"""Charts in a Flask app, under a strict Content-Security-Policy.

Run it with: flask --app examples/web/app.py run
"""

import tempfile
from pathlib import Path

from flask import Flask, abort, render_template, request

import explainer_core as ex

HERE = Path(__file__).parent


def create_app():
    app = Flask(__name__, root_path=str(HERE))
    loans = ex.read_table(HERE.parent / "data" / "credit.csv")
    model = ex.fit("forest", loans, target="Status", positive="bad", n_trees=100)
    importance = ex.explain(model, "vimp").to_html(runtime=None, public=True)
    with tempfile.TemporaryDirectory() as folder:
        # A real site writes this once, into its static folder.
        runtime = ex.save_runtime(Path(folder) / "explainer.js").read_bytes()

    @app.get("/explainer.js")
    def script():
        return runtime, {"Content-Type": "text/javascript; charset=utf-8"}

    @app.get("/")
    def index():
        feature = request.args.get("feature", "Seniority")
        if feature not in model.features:
            abort(400, "There is no such feature.")
        effect = ex.explain(model, "partial_dependence", features=[feature])
        page = render_template(
            "index.html",
            features=model.features,
            chosen=feature,
            importance=importance,
            effect=effect.to_html(runtime=None, public=True),
            runtime=ex.runtime_html("/explainer.js"),
        )
        return page, {"Content-Security-Policy": "default-src 'none'; script-src 'self'"}

    return app
