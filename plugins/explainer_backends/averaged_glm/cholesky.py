"""Forms and solves a small model's normal equations in place, for the kernels that fit many."""

import numpy as np

from explainer_core.base import kernel
from explainer_core.linear import ALIAS_TOLERANCE

#: The rows that are taken at a time.
BLOCK = 512
#: The `fastmath` that lets sums vectorise, and still respects NaN and infinity.
SUMS = {"reassoc", "contract"}


@kernel(fastmath=SUMS)
def accumulate(
    design: np.ndarray,
    held: np.ndarray,
    size: int,
    weight: np.ndarray,
    score: np.ndarray,
    block: np.ndarray,
    information: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """The lower triangle of ZᵀWZ, and Zᵀ score, in blocks of rows that stay in the cache."""
    for a in range(size):
        gradient[a] = 0
        for b in range(a + 4):
            information[a, b] = 0
    spare = len(block) - 1
    for start in range(0, len(weight), BLOCK):
        count = min(BLOCK, len(weight) - start)
        for a in range(size):
            column, total = held[a], 0.0
            for i in range(count):
                row = np.uint64(start + i)  # Unsigned, as a check for negatives stops vectorising.
                block[a, i] = design[column, row]
                total += design[column, row] * score[row]
            for i in range(count):
                block[spare, i] = block[a, i] * weight[np.uint64(start + i)]
            gradient[a] += total
            for b in range(0, a + 1, 4):
                s0 = s1 = s2 = s3 = 0.0
                for i in range(count):
                    s0 += block[spare, i] * block[b, i]
                    s1 += block[spare, i] * block[b + 1, i]
                    s2 += block[spare, i] * block[b + 2, i]
                    s3 += block[spare, i] * block[b + 3, i]
                information[a, b] += s0
                information[a, b + 1] += s1
                information[a, b + 2] += s2
                information[a, b + 3] += s3


@kernel(fastmath=SUMS)
def factorise(factor: np.ndarray, size: int, right: np.ndarray, aliased: np.ndarray) -> None:
    """Cholesky and forward substitution in place. A column with no pivot is left at zero."""
    for a in range(size):
        for b in range(a + 1):
            left = factor[a, b]
            for c in range(b):
                left -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = left / factor[b, b] if factor[b, b] > 0 else 0.0
                right[a] -= factor[a, b] * right[b]
            elif left > ALIAS_TOLERANCE * factor[a, a] and not aliased[a]:
                factor[a, a] = np.sqrt(left)
                right[a] /= factor[a, a]
            else:
                factor[a, a] = right[a] = 0.0


@kernel
def back_substitute(factor: np.ndarray, size: int, right: np.ndarray, out: np.ndarray) -> None:
    for a in range(size - 1, -1, -1):
        left = right[a]
        for b in range(a + 1, size):
            left -= factor[b, a] * out[b]
        out[a] = left / factor[a, a] if factor[a, a] > 0 else 0.0


@kernel(fastmath=SUMS)
def invert(factor: np.ndarray, size: int, out: np.ndarray) -> None:
    """The inverse of LLᵀ, a column at a time."""
    unit = np.zeros(size)
    for column in range(size):
        for a in range(size):
            left = 1.0 if a == column else 0.0
            for b in range(column, a):
                left -= factor[a, b] * unit[b]
            unit[a] = left / factor[a, a] if factor[a, a] > 0 else 0.0
        back_substitute(factor, size, unit, out[column])
