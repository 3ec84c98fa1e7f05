"""Calls vl-convert, whose worker thread does not survive a fork."""

import os
import pickle
import subprocess
import sys
from typing import Any

_IN_A_NEW_PROCESS = """
import pickle, sys, vl_convert
name, arguments, keywords = pickle.load(sys.stdin.buffer)
pickle.dump(getattr(vl_convert, name)(*arguments, **keywords), sys.stdout.buffer)
"""
#: Loaded before this module was, it may already have come through a fork.
_may_be_dead = "vl_convert" in sys.modules


def convert(name: str, *arguments: Any, **keywords: Any) -> Any:
    if not _may_be_dead:
        import vl_convert

        return getattr(vl_convert, name)(*arguments, **keywords)
    call = pickle.dumps((name, arguments, keywords))
    done = subprocess.run(
        [sys.executable, "-P", "-c", _IN_A_NEW_PROCESS], input=call, capture_output=True
    )
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace")[-500:])
    return pickle.loads(done.stdout)


def _after_fork() -> None:
    global _may_be_dead
    _may_be_dead = "vl_convert" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
