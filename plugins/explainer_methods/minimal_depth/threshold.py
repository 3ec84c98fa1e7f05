"""The minimal depth of a feature that is picked only by chance (Ishwaran et al. 2010)."""

import numpy as np

from explainer_methods.minimal_depth import MinimalDepth


def depth_threshold(
    counts: np.ndarray, heights: np.ndarray, n_features: int, n_rows: int, options: MinimalDepth
) -> float:
    """`counts` is trees × depths: how many splits each tree has there, with a last column of 0."""
    counts, is_legacy = counts.astype(float), options.rule == "legacy"
    counts[:, 0] = 1  # Even a tree with no split had its chance at the root.
    depths = np.arange(counts.shape[1])

    height = max(1, int(heights.mean()))
    typical = counts.sum(axis=0) / (heights[:, None] >= depths).sum(axis=0) * (depths < height)
    mean, spread = _null_depth(typical[None], np.array([height]), n_features, is_legacy)
    if not options.conservative:
        lowest = mean
        mean, spread = _null_depth(counts, np.maximum(heights, 1), n_features, is_legacy)
        if mean - 0.5 > lowest:
            mean -= 0.5
    return mean + options.one_se * spread / n_rows**0.5


def _null_depth(
    counts: np.ndarray, heights: np.ndarray, n_features: int, is_legacy: bool
) -> tuple[float, float]:
    """The mean and the standard deviation of the depth under chance, averaged over trees."""
    passed_over = 1 - 1 / n_features
    above = np.zeros_like(counts)
    # The slip counted only the level just above, where the theorem has all the levels above.
    above[:, 1:] = counts[:, :-1] if is_legacy else counts[:, :-1].cumsum(axis=1)
    chances = passed_over**above * (1 - passed_over**counts)
    chances[np.arange(len(counts)), heights] = np.maximum(1 - chances.sum(axis=1), 0)
    chances /= chances.sum(axis=1, keepdims=True)
    depths = np.arange(counts.shape[1])
    means = chances @ depths
    variances = (chances * (depths - means[:, None]) ** 2).sum(axis=1)
    return float(means.mean()), float(np.sqrt(variances).mean())
