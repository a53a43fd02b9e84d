"""Steps around live objects, in the user's own process."""

import builtins
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.jobs import run_snippets

from shapecheck.isolation import InProcessSteps, Limits


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("while True: pass", "timeout"),
        ("import sys; sys.exit()", "exited"),
        ("input()", "asks-for-input"),
        ("while True: print('x' * 10**6)", "output-flood"),
        ("raise MemoryError", "out-of-memory"),
    ],
)
def test_code_is_stopped_and_the_streams_come_back(code, rule, capsys):
    streams = sys.stdout, sys.stderr, sys.stdin, builtins.input
    stopped, after = run_snippets([code, "print(1); result = 2"], InProcessSteps(Limits(0.1)))
    assert (stopped["rule"], after) == (rule, {"result": 2})
    assert stopped["frames"][-1] == ("réseau 网.py", 1, "<module>")
    assert (sys.stdout, sys.stderr, sys.stdin, builtins.input) == streams
    assert capsys.readouterr().out == ""


def test_the_time_limit_holds_in_any_thread():
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run_snippets, ["while True: pass"], InProcessSteps(Limits(0.05)))
        assert job.result()[0]["rule"] == "timeout"


def test_ctrl_c_is_the_users():
    with pytest.raises(KeyboardInterrupt), InProcessSteps().step("check"):
        raise KeyboardInterrupt
