"""Code that does not return costs its own step, and nothing else."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.isolated import linux_only, posix_only, run
from support.projects import ROOT

from shapecheck.isolation import (
    Limits,
    OutOfTimeError,
    WorkerError,
    interrupt,
    launch,
    run_isolated,
)

SWALLOWS_EVERYTHING = """\
def spin():
    while True: pass
while True:
    try:
        while True:
            try: spin()
            except BaseException: pass
    except BaseException: pass
"""


@pytest.fixture(params=["fork", "spawn"])
def either_start(request, monkeypatch):
    if request.param == "spawn":
        monkeypatch.setattr(launch, "can_fork", lambda: False)


CAUGHT_IN_THE_CHILD = {
    "while True: pass": "timeout",
    "import time; time.sleep(60)": "timeout",
    "raise SystemExit": "exited",
    "exit(1)": "exited",
    "input('rate? ')": "asks-for-input",
    "import sys; sys.stdin.readline()": "asks-for-input",
    "for _ in range(100): print('x' * 10**6)": "output-flood",
}


@pytest.mark.usefixtures("either_start")
@pytest.mark.parametrize(
    "faults",
    [
        CAUGHT_IN_THE_CHILD,
        {"sum(range(10**13))": "timeout"},
        {"import os; os._exit(0)": "exited"},
        pytest.param({"import ctypes; ctypes.memset(0, 0, 1)": "crashed"}, marks=posix_only),
    ],
)
def test_a_step_is_stopped_at_its_line_and_the_others_run(faults):
    steps = ["\n" + code for code in faults]
    before, *stops, after = run("result = 1", *steps, "result = 2", seconds=0.1)
    assert (before, after) == ({"result": 1}, {"result": 2})
    assert [stop["rule"] for stop in stops] == list(faults.values())
    if sys.platform != "win32":
        assert all(["réseau 网.py", 2, "<module>"] in stop["frames"] for stop in stops)


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        (SWALLOWS_EVERYTHING, "timeout"),
        ("try: input()\nexcept BaseException: pass", "asks-for-input"),
        ("while True:\n    try: pass\n    except Exception: pass", "timeout"),
        pytest.param(
            "import signal, time; signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(60)",
            "timeout",
            marks=posix_only,
        ),
    ],
)
def test_a_stop_cannot_be_swallowed(code, rule):
    assert run(code, seconds=0.05)[0]["rule"] == rule


@pytest.mark.usefixtures("either_start")
def test_a_memory_hog_is_stopped():
    hog = "import time\nx = [b'x' * 2**25 for _ in range(12)]\ntime.sleep(60)"
    stopped, after = run(hog, "result = 2", memory_mb=64)
    assert (stopped["rule"], after) == ("out-of-memory", {"result": 2})


def test_without_alarms_or_resource_limits_a_loop_is_still_stopped():
    windows = Limits(seconds=0.05), ("support.windows",)
    loop, after = run_isolated(
        "support.jobs:run_snippets", ["while 1: pass", "result = 2"], *windows
    )
    assert (loop["rule"], after) == ("timeout", {"result": 2})
    assert loop["frames"][-1] == ["réseau 网.py", 1, "<module>"]


def test_the_innermost_step_is_blamed_and_its_time_is_its_own():
    job = """
from shapecheck.isolation import Stopped
result = []
for code in ["while True: pass", "pass", "import os; os._exit(1)", "while True: pass", "pass"]:
    try:
        with steps.step("candidate", seconds=0.1):
            exec(code)
        result.append("ran")
    except Stopped as stop:
        result.append(stop.rule)
"""
    assert run(job, seconds=0.15) == [{"result": ["timeout", "ran", "exited", "timeout", "ran"]}]


def test_a_step_that_timed_out_is_not_run_again_after_a_restart():
    outcomes = run("open('ran', 'w').close()\nwhile 1: pass", "import os; os._exit(0)",
                   "import os; result = os.listdir()", seconds=0.05)  # fmt: skip
    assert [outcome.get("rule") for outcome in outcomes] == ["timeout", "exited", None]
    assert outcomes[2] == {"result": []}


def test_ordinary_printing_is_dropped(capfd):
    code = "import os, sys; print('é' * 999); sys.stderr.write('x'); os.write(1, b'x'); result = 1"
    assert run(code) == [{"result": 1}]
    assert capfd.readouterr() == ("", "")


@linux_only
@pytest.mark.parametrize("ending", ["", "os._exit(0)", "sum(range(10**13))"])
def test_no_process_is_left_behind(ending):
    # Each stray takes a name of its own, by which it can be found after it has lost its parent.
    name = f"stray{time.monotonic_ns() % 10**9}"
    code = f"""
import ctypes, os, time
ready, tell = os.pipe()
if not os.fork():
    os.setsid()
    if not ctypes.PyDLL(None).fork():
        ctypes.CDLL(None).prctl(15, b"{name}", 0, 0, 0)
        os.write(tell, b"1")
        time.sleep(30)
    os._exit(0)
result = os.read(ready, 1).decode()
{ending}
"""
    (outcome,) = run(code, seconds=0.3)
    assert outcome.get("rule") if ending else outcome == {"result": "1"}
    assert name not in [process.info["name"] for process in psutil.process_iter(["name"])]


@posix_only
def test_a_forked_copy_neither_goes_on_with_the_job_nor_forks_again():
    code = "import os\nresult = 0\nfor _ in range(8):\n    result += bool(os.fork())"
    assert run(code, "result = 2") == [{"result": 8}, {"result": 2}]
    assert run("import os\nfor _ in range(40): os.fork() or os._exit(0)") == [
        {"error": "ProcessRefusedError"}
    ]


@pytest.mark.parametrize(
    ("code", "text"), [("{}['ours']", "KeyError: 'ours'"), ("import os; os._exit(0)", "outside")]
)
def test_a_failure_outside_any_step_is_ours(code, text):
    with pytest.raises(WorkerError, match=text):
        run_isolated("support.jobs:run_bare", code)


def test_the_whole_job_has_a_limit():
    with pytest.raises(OutOfTimeError):
        run("import time; time.sleep(60)", total_seconds=0.2)
    assert run("result = 1") == [{"result": 1}]


def test_threads_run_jobs_side_by_side():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda n: run(f"result = {n}")[0]["result"], range(12)))
    assert results == list(range(12))


def test_an_interrupt_reaches_another_thread():
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run, "import time; time.sleep(60)", seconds=60)
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(0.05):
            interrupt()
    assert isinstance(future.exception(), KeyboardInterrupt)


def test_a_script_needs_no_main_guard_and_imports_no_numpy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n"
        "from shapecheck.isolation import run_isolated\n"
        "code = 'import sys; result = \"numpy\" in sys.modules'\n"
        "print(run_isolated('support.jobs:run_snippets', [code], preload=['numpy']))\n"
        "print('numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-W", "error", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[{'result': True}]\nFalse\n", "")


def is_confined(process):
    try:
        return "scratch" in process.cwd()
    except psutil.NoSuchProcess:  # a short-lived one, which has just ended
        return False


@linux_only
def test_the_child_dies_with_a_parent_that_is_killed(tmp_path):
    script = (
        f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n"
        "from support.isolated import run; run('import time; time.sleep(30)', seconds=60)"
    )
    parent = psutil.Popen([sys.executable, "-c", script])
    while not (child := next(filter(is_confined, parent.children(recursive=True)), None)):
        assert parent.poll() is None
        time.sleep(0.02)
    parent.kill()
    parent.wait()
    child.wait(20)
    assert not child.is_running()
