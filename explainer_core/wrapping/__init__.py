"""`ex.wrap`, and what the plugins that wrap the estimators of a library share."""
