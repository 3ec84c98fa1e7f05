"""The built-in explanation methods, one plugin a folder."""
