"""One backend and one method, installed from outside Explainer."""
