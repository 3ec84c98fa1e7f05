"""How many cores this process may use. joblib knows too, but is slow to import."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTROL_GROUP = Path("/sys/fs/cgroup")


@cache
def available_cores() -> int:
    """Within any quota of a container."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    # A quota and its period, in version 2 of control groups and in version 1. None is "max" or -1.
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            words = " ".join((_CONTROL_GROUP / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0 and period > 0:
                return min(count, math.ceil(quota / period))
    return count
