"""The Model protocol, and the numerics that work on any model."""
