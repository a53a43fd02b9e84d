"""Preloaded in a worker, this takes away what Windows lacks."""

import signal
import sys

from shapecheck.isolation import confine

confine.landlock_version = lambda: 0
vars(signal).pop("SIGALRM", None)
sys.modules["resource"] = None
