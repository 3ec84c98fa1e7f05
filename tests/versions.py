"""For tests whose witness is a library that did otherwise in its earlier versions."""

from importlib import import_module

import pytest
from packaging.version import Version


def has(module, version):
    return Version(import_module(module).__version__) >= Version(version)


def needs(module, version, reason):
    if not has(module, version):
        pytest.skip(f"Before {module} {version}, {reason}")
