"""Jobs on a copy of a live target, made by fork and by pickle."""

import importlib
import multiprocessing
import os
import socket
import sys
import threading

import numpy as np
import pytest
from support.isolated import linux_only

from shapecheck.isolation import CopyError, Limits, forking, run_on_copy

MODULE = """
import dataclasses, functools, threading
from numpy.random import rand

scale, lock, batches = 2, threading.Lock(), (n for n in range(3))

@functools.cache
def factor():
    return scale

@dataclasses.dataclass
class Layer:
    w: float

    def forward(self, x):
        import copied_helper
        with lock:
            return copied_helper.times(self.w, x) * factor()
"""


@pytest.fixture(params=[pytest.param("fork", marks=linux_only), "pickle"])
def route(request, monkeypatch):
    monkeypatch.setattr(forking, "others_are_idle", lambda: request.param == "fork")
    return request.param


by_fork = pytest.mark.parametrize("route", [pytest.param("fork", marks=linux_only)], indirect=True)


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "copied.py").write_text(MODULE)
    (tmp_path / "copied_helper.py").write_text("def times(a, b): return a * b")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("copied")
    del sys.modules["copied"]


def run(target, *snippets, **limits):
    outcomes = run_on_copy("support.jobs:run_snippets_on", target, snippets, Limits(**limits))
    return [o.get("rule") or o.get("error") or o["result"] for o in outcomes]


def test_a_module_is_copied_as_it_is_now_with_its_source(route, module):
    module.scale = 5
    assert run(
        module,
        "result = target.Layer(2).forward(3)",
        "result = target.Layer.forward.__globals__ is vars(target)",
        "import inspect; result = inspect.getsource(target.Layer.forward).split()[1]",
        "import numpy as np; result = len({np.random.seed(0) or target.rand() for _ in 'ab'})",
        "target.scale = 0",
    ) == [30, True, "forward(self,", 1, None]
    assert module.scale == 5


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_signature_is_read_whatever_its_annotations_name(route):
    namespace = {}
    exec("Size = int | None\ndef f(x: Size, *, y: Undefined = 1): pass", namespace)
    code = (
        "import inspect; del target['Size']; result = [*inspect.signature(target['f']).parameters]"
    )
    assert run(namespace, code) == [["x", "y"]]


def test_the_limits_hold_and_a_restart_gets_a_fresh_copy(route):
    outcomes = run(
        [1],
        "target.append(2); result = len(target)",
        "import os; os._exit(1)",
        "while True: pass",
        "bytearray(10**10)",
        "input()",
        "result = target",
        seconds=0.2,
    )
    assert outcomes == [2, "exited", "timeout", "out-of-memory", "asks-for-input", [1, 2]]


def test_memory_that_the_user_holds_is_not_the_jobs(route, monkeypatch):
    monkeypatch.setattr("shapecheck.isolation.runner._BASE_MEMORY_MB", 64)
    held = np.ones(100 * 2**20, np.uint8)
    code = "import time; time.sleep(0.4); result = len(target)"
    assert run(held, code, memory_mb=16) == [len(held)]


def test_a_file_that_is_open_for_writing_is_left_alone(route, tmp_path):
    with (tmp_path / "log.txt").open("w") as log:
        log.write("mine")  # and still in its buffer
        assert run(log, "target.write('harm'); target.close()") == [None]
    assert (tmp_path / "log.txt").read_text() == "mine"


def test_a_mapped_array_is_read_and_written_in_private(route, tmp_path):
    weights = np.memmap(tmp_path / "weights", float, "w+", shape=3)
    weights[:] = 1
    assert run(weights, "target += 1; result = target.tolist()") == [[2, 2, 2]]
    assert weights.tolist() == np.fromfile(tmp_path / "weights").tolist() == [1, 1, 1]


@by_fork
def test_so_is_shared_memory(route):
    shared = multiprocessing.RawArray("i", [1, 2])
    assert run(shared, "target[0] += 6; result = target[:]") == [[7, 2]]
    assert shared[:] == [1, 2]


@by_fork
def test_a_file_that_is_being_read_keeps_its_position(route, tmp_path):
    (tmp_path / "data").write_text("abc")
    with (tmp_path / "data").open("rb", buffering=0) as data:
        data.read(1)
        assert run(data, "result = target.read().decode()") == ["bc"]
        assert data.read() == b"bc"


@by_fork
def test_nothing_is_sent_on_an_open_socket(route):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        run(ours, "import os; os.write(target.fileno(), b'harm')")
        ours.send(b"mine")
        assert theirs.recv(100) == b"mine"


@by_fork
def test_no_process_or_descriptor_is_left(route):
    import psutil

    process = psutil.Process()
    before = process.children(recursive=True), process.num_fds()
    assert run(None, "import os; result = os.getpid()") != [os.getpid()]
    assert (process.children(recursive=True), process.num_fds()) == before


@pytest.mark.parametrize("route", ["pickle"], indirect=True)
def test_using_what_cannot_be_pickled_ends_the_job_with_the_reason(route, module):
    with pytest.raises(CopyError, match="uses a generator object"):
        run(module, "try: next(target.batches)\nexcept: pass")


def test_a_thread_that_computes_is_never_forked_under(module):
    """The copy would inherit its locks, and OpenBLAS would hang this process."""
    started, done = threading.Event(), threading.Event()

    def work():
        with module.lock:
            started.set()
            done.wait()

    thread = threading.Thread(target=work)
    thread.start()
    started.wait()
    try:
        assert run(module, "result = target.Layer(2).forward(3)") == [12]
    finally:
        done.set()
        thread.join()
