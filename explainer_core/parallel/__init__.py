"""Compiled kernels and the task runner that spreads them over threads or a cluster."""
