"""These tests run programs in pytest's own process."""

import gc

import pytest


@pytest.fixture(autouse=True)
def _quick_collections():
    """A large process collects garbage before each run, which need not look at pytest's objects."""
    gc.freeze()
    yield
    gc.unfreeze()
