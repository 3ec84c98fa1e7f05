"""Results as HTML, SVG and PNG."""
