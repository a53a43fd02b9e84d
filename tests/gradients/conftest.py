"""Spare the children that a failing `check_gradients` starts, where a test is not about them."""

import pytest


@pytest.fixture
def no_line_search(monkeypatch):
    monkeypatch.setattr("shapecheck.gradients.api.at_faulty_lines", lambda report, *_: report)


@pytest.fixture
def no_copy(monkeypatch):
    """Let the logs be replaced in this process, as they are in the copy."""
    monkeypatch.setattr("shapecheck.gradients.logs.is_confined", lambda: True)
