"""Reports: composed by hand, assembled from the methods' sections, or declared in TOML."""
