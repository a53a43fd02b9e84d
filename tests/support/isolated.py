"""Snippets of code, run in the worker."""

import os
import sys

import pytest

from shapecheck.isolation import Limits, run_isolated
from shapecheck.isolation.confine import landlock_version

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def needs_landlock(version):
    return pytest.mark.skipif(landlock_version() < version, reason=f"needs Landlock {version}")


def run(*snippets, preload=(), **limits):
    return run_isolated("support.jobs:run_snippets", snippets, Limits(**limits), preload)
