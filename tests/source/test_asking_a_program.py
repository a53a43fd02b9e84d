from types import ModuleType

import pytest
from support.sources import loaded, write

from shapecheck.source import UNKNOWN, Program

CODE = """\
from os.path import join
n = 4
dims = [n * 2, 1]
class Net:
    def __init__(self, *given): self.given = given
    def fit(self, n):
        rate = 0.5
        return Net(n, rate, dims[0], helper())
def helper(): return 3
net = Net(dims, -n, 9**9**2, "relu")
n = 5
"""


def test_calls_and_their_constants(tmp_path):
    program = loaded(tmp_path, CODE)
    found = {c.function: list(map(program.constant, c.node.args)) for c in program.calls("Net")}
    assert found == {"Net.fit": [UNKNOWN, 0.5, 8, UNKNOWN], None: [[8, 1], -4, 9**81, "relu"]}


def test_a_huge_constant_is_unknown(tmp_path):
    program = loaded(tmp_path, "f(9**9**9, [0] * 10**12)")
    assert [program.constant(a) for a in program.calls("f")[0].node.args] == [UNKNOWN] * 2


def test_a_traceback_leads_to_the_cell(tmp_path):
    program = loaded(tmp_path, ["x = 1", "%ls\ndef f():\n    return 1 / 0"])
    with pytest.raises(ZeroDivisionError) as caught:
        program.namespace["f"]()
    frames = [(entry.frame.code.raw.co_filename, entry.lineno + 1) for entry in caught.traceback]
    assert [program.place(*f) for f in frames] == [None, ("net.ipynb", 3, 3, "    return 1 / 0")]


@pytest.mark.parametrize("kind", ["dict", "module", "object"])
def test_a_live_target(tmp_path, kind):
    module = ModuleType("net")
    path = write(tmp_path, {"net.py": CODE})
    exec(compile(CODE, path, "exec"), vars(module))
    before = dict(vars(module))
    target = {"dict": vars(module), "module": module, "object": module.net}[kind]
    program = Program.from_namespace(target)
    assert {name: d.place.line for name, d in program.definitions.items()} == {
        "Net": 4,
        "helper": 9,
    }
    assert program.place(str(path), 2).source == "n = 4"
    assert len(program.calls("Net")) == 2
    assert vars(module) == before


def test_live_code_without_source():
    namespace = {}
    exec("def f(): return 1", namespace)
    definition = Program.from_namespace(namespace).definitions["f"]
    assert (definition.value(), definition.node) == (1, None)
