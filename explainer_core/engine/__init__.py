"""The verbs: fit, wrap, explain and compare."""
