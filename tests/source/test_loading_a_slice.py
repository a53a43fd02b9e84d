import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from support.sources import loaded, write

from shapecheck.source import MissingPackage


def test_the_script_does_not_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", np.ones(3))
    code = """
        import numpy as np, os, sys
        from numpy import load as read
        def train(x=0): print("trained")
        class Net:
            print("class")
            cache = train()
            def __init__(self): train()
        def f(x=train()): return a, b, c, d, e, g, h, k, os
        a = np.load("data.npy"); b = read("data.npy"); c = input(); d = Net()
        e = list(map(train, [1])); g = np.vectorize(train)(1); h = open("out", "w")
        k = sys.argv[0]
        os.environ["TRAINED"] = "1"
        np.ones(2).tofile("out")
        while True: train()
    """
    program = loaded(tmp_path, code)
    assert list(program.definitions) == ["train", "Net", "f"]
    assert not any(variable.ran for variable in program.script_variables.values())
    assert capsys.readouterr().out == ""
    assert not (tmp_path / "out").exists()
    assert "TRAINED" not in os.environ


def test_constants_tables_and_global_weights_run(tmp_path):
    code = """
        import numpy as np, math
        from dataclasses import dataclass
        @dataclass
        class Config:
            rate: float = 0.5
        class ReLU: pass
        act = lambda z: z
        TABLE = {"id": act, "relu": ReLU()}
        def f(): return W["1"].shape, sorted(TABLE), config.rate, len(Ws)
        if __name__ == "__main__":
            n_x, n_h = 3, 2 * 2
            config = Config()
            W = {}
            W["1"] = np.random.randn(n_h, n_x).astype(float) / math.sqrt(n_x)
            Ws = [np.zeros(n) for n in (n_x, n_h)]
            unused = np.zeros(3)
            for i in range(10**9):
                W["1"] -= 1
    """
    state = np.random.get_state()[1].copy()
    first, second = loaded(tmp_path, code), loaded(tmp_path, code)
    assert first.namespace["f"]() == ((4, 3), ["id", "relu"], 0.5, 2)
    assert "act" in first.definitions
    assert "unused" not in first.namespace
    assert (first.namespace["W"]["1"] == second.namespace["W"]["1"]).all()
    assert (np.random.get_state()[1] == state).all()


def test_a_value_that_the_script_would_replace_is_not_kept(tmp_path):
    code = "m = 1\nm = load().shape[1]\nW = []\nfor i in 1, 2: W.append(i)\n"
    code += "def f(): return m, W\nf = 3"
    program = loaded(tmp_path, code)
    assert not {"m", "W"} & program.namespace.keys()
    assert program.script_variables["m"].place.line == 2
    assert callable(program.namespace["f"])


def test_plots_bars_and_compilers_are_harmless(tmp_path):
    code = """
        import matplotlib.pyplot as plt, logging
        from tqdm.auto import tqdm, trange
        from numba import jit, njit, float64
        try:
            import no_such_gpu as xp
        except ImportError:
            import numpy as xp
        log = logging.getLogger("net")
        @jit(float64(float64), nopython=True)
        def one(x): return x
        @njit
        def train(n: Undefined):
            fig, (a, b, c) = plt.subplots(1, 3)
            a.plot([1]); plt.show(); log.info("hi")
            with tqdm(total=3) as bar: bar.update(1)
            return xp.sum([one(i) for i in tqdm(range(n))]) + sum(trange(n))
    """
    assert loaded(tmp_path, code).namespace["train"](4) == 12


def test_a_package_is_imported_only_when_used(tmp_path):
    code = """
        import fractions, xml.dom.minidom
        from statistics import fmean
        class Base(xml.dom.minidom.Node): pass
        half = fractions.Fraction
        def f(): return fmean([1, 2]) + half(1, 2)
    """
    script = f"""if True:
        import sys
        from shapecheck.source import load, read_project
        f = load(read_project({str(write(tmp_path, {"net.py": code}))!r})).namespace["f"]
        assert not {{"numpy", "IPython", "statistics", "fractions", "xml"}} & set(sys.modules)
        assert f() == 2
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "code",
    [
        "import nope\ndef f(): return nope.g(1)",
        "from nope.deep import g\ndef f(): return 2 * g",
        "from nope import *\ndef f(): return g(1)",
        "def f():\n    from nope import g\n    return g(1)",
    ],
)
def test_what_is_needed_and_missing_is_not_the_learners_fault(tmp_path, code):
    with pytest.raises(MissingPackage, match="nope"):
        loaded(tmp_path, code).namespace["f"]()


def test_missing_test_cases_do_not_excuse_a_misspelt_name(tmp_path):
    program = loaded(tmp_path, "from testCases import *\ndef f(): return np.sum(dZZ)")
    with pytest.raises(NameError, match="dZZ"):
        program.namespace["f"]()


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("from lost import relu", "relu"),
        ("from lost import *", "relu"),
        ("import lost", "lost.relu"),
    ],
)
def test_stand_ins_come_with_a_note(tmp_path, line, call):
    program = loaded(tmp_path, f"{line}\ndef f(): return {call}(-2)", stand_ins={"relu": abs})
    assert program.namespace["f"]() == 2
    assert [(note.rule, note.line) for note in program.findings] == [("missing-module", 1)]


def test_a_stand_in_never_replaces_the_learners_own(tmp_path):
    cells = ["def relu(z): return z", "from lost import relu", "def f(): return relu(-2)"]
    program = loaded(tmp_path, cells, stand_ins={"relu": abs})
    assert program.namespace["f"]() == -2
    assert program.findings == []


def test_siblings_are_sliced_and_leave_no_trace(tmp_path):
    helper = "import numpy as np, net\nRATE = 2\ndef act(z): return z\nraise SystemExit"
    code = "from h import *\ndef f(): return np.abs(act(-RATE))"
    program = loaded(tmp_path, code, {"h.py": helper})
    assert program.namespace["f"]() == 2
    with program.replaced(program.definitions["act"].value, lambda z: 5):
        assert program.namespace["f"]() == 5
    assert program.namespace["f"]() == 2
    assert not [name for name in sys.modules if name == "h" or name.startswith("learner")]


def test_the_guard_can_stop_one_piece(tmp_path):
    @contextmanager
    def guard(name):
        if name == "slow":
            raise TimeoutError
        yield

    program = loaded(tmp_path, "slow = 1\nok = 2\ndef f(): return slow, ok", guard=guard)
    assert {n: v.ran for n, v in program.script_variables.items()} == {"slow": False, "ok": True}


NETWORK = """
def act(z): return z, "cache"
def layer(z):
    a, cache = act(z)
    return a
def net(z): return layer(z)
"""


def test_a_later_correction_wins(tmp_path):
    program = loaded(tmp_path, [NETWORK, "def act(Z): return -Z, 'cache'"])
    assert program.namespace["net"](1) == -1
    assert [other.place.cell for other in program.definitions["act"].others] == [2]


@pytest.mark.parametrize(
    "later",
    [
        "def act(z, k): return 0, 0",
        "def act(z): return 0",
        "import torch\ndef act(z): return torch.relu(z), z",
    ],
)
def test_an_unrelated_redefinition_does_not(tmp_path, later):
    assert loaded(tmp_path, [NETWORK, later]).namespace["net"](1) == 1


def test_each_caller_keeps_the_version_that_it_was_written_for(tmp_path):
    program = loaded(
        tmp_path, [NETWORK, "def act(z): return 10\ndef logistic(z): return act(z) + 1"]
    )
    assert (program.namespace["net"](1), program.namespace["logistic"](1)) == (1, 11)


def test_a_second_network_replaces_the_first(tmp_path):
    second = "def act(z, k): return z * k\ndef layer(z): return act(z, 3)"
    assert loaded(tmp_path, [NETWORK, second]).namespace["net"](1) == 3


def test_cells_saved_out_of_order(tmp_path):
    program = loaded(tmp_path, ["class B(A): pass", "class A: pass"])
    assert issubclass(program.namespace["B"], program.namespace["A"])
