"""One flat form for every tree ensemble, and its traversal."""
