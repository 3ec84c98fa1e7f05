"""The built-in model backends, one plugin a folder."""
