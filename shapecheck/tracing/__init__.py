"""The one instrumenter: it finds silent shape bugs, and explains loud ones, while code runs."""

from shapecheck.tracing.live import watch
from shapecheck.tracing.observing import observing
from shapecheck.tracing.recorder import Assignment, Recorder

__all__ = ["Assignment", "Recorder", "observing", "watch"]
