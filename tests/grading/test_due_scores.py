"""Over faults and stubs, alone and combined, each function earns just the points that it is due."""

import random

import pytest
from support.assignments import RIGHT, SOLUTION
from support.classes import A_CLASS, grade, marks
from support.course import MISTAKES, with_body
from support.learners import COURSE, changed

from shapecheck.assignments.course.names import GRADED

STUBS = ("raise NotImplementedError", "pass", "x = = 1", None)
# An activation has no points of its own: it costs those of the function that applies it.
PAYERS = {
    "sigmoid": "linear_activation_forward",
    "relu_backward": "linear_activation_backward",
    "sigmoid_backward": "linear_activation_backward",
}
# Together with another fault, each of these is a convention, or is that other function's fault.
AMBIGUOUS = ("1/m twice", "slope given A")
FAULTS = {name: [] for name in GRADED}
for label, (old, new, _, function) in MISTAKES.items():
    if label not in AMBIGUOUS:
        FAULTS[PAYERS.get(function, function)].append((old, new))
FAULTS["linear_activation_forward"].append(("= relu(Z)", "= Z, Z"))
FAULTS["linear_activation_backward"].append(("relu_backward(dA, activation_cache)", "dA"))
FAULTS["compute_cost"].append(("Y * np.log(AL) + (1 - Y) * np.log(1 - AL)", "-((AL - Y) ** 2) / 2"))
FAULTS["L_model_backward"].append(("L = len(caches)", "L = 3"))

BATCHNORM_FAULTS = {
    "batch_statistics": [("m = Z.shape[1]", "m = Z.shape[0]"), ("m = Z.shape[1]", "m = None")],
    "normalise": [("(variance + eps) ** -0.5\n", "(variance + eps) ** -1\n")],
    "batchnorm_forward": [("gamma * Z_norm + beta", "gamma * Z_norm")],
    "batchnorm_backward": [("np.sum(dout, axis=1, keepdims=True)", "np.sum(dout, axis=1)")],
    "running_average": [("momentum=0.9", "momentum=0.5"), ("def running_", "def moving_")],
}


def planted(source, plan):
    """Edits go in first, since a stub takes the text of its function away."""
    for fault in plan.values():
        source = changed(source, *fault) if isinstance(fault, tuple) else source
    for function, fault in plan.items():
        source = source if isinstance(fault, tuple) else with_body(source, function, fault)
    return source


def chain(rng, faults, stubs):
    """From several faults down to none, fixing one function at a time."""
    functions = rng.sample(sorted(faults), rng.randint(2, min(6, len(faults))))
    plan = {
        name: rng.choice(rng.choice([faults[name], stubs or faults[name]])) for name in functions
    }
    return [{name: plan[name] for name in functions[done:]} for done in range(len(plan) + 1)]


def assert_due(folder, source, plans, *options):
    plans = [plan for number, plan in enumerate(plans) if plan not in plans[:number]]
    files = {f"s{number}.py": planted(source, plan) for number, plan in enumerate(plans)}
    rows = grade(folder, files, *options)
    for number, plan in enumerate(plans):
        status, score, *lost = marks(rows[f"s{number}"])
        assert set(lost) == set(plan), plan
        assert status == "graded" or {"batchnorm_forward", "batchnorm_backward"} <= plan.keys()
        assert float(score) == float(rows["s0"]["max_score"]) - len(plan)


def test_a_stub_alone_loses_its_own_points(tmp_path):
    assert_due(tmp_path, COURSE, [{name: stub} for name in GRADED for stub in STUBS])


@pytest.mark.parametrize("seed", range(3))
def test_each_fix_earns_its_own_points_back(tmp_path, seed):
    rng = random.Random(seed)
    plans = [plan for _ in range(3) for plan in chain(rng, FAULTS, STUBS)]
    assert_due(tmp_path, COURSE, plans, "--seed", seed)


NO_MEANS = {
    "compute_cost": ("m = Y.shape[1]", "m = 1"),
    "linear_backward": ("m = A_prev.shape[1]", "m = 1"),
}


def test_two_lost_means_are_two_faults_unless_the_rubric_allows_sums(tmp_path):
    assert_due(tmp_path, COURSE, [NO_MEANS, *({name: NO_MEANS[name]} for name in NO_MEANS)])
    (rubric := tmp_path / "rubric.toml").write_text("summed_cost = true")
    rows = grade(tmp_path / "sums", {"a.py": planted(COURSE, NO_MEANS)}, "--rubric", rubric)
    assert marks(rows["a"]) == ("graded", "9")


def stub(head, body="raise NotImplementedError"):
    return f"{head}:\n", f"{head}:\n        {body}\n"


STAGE_FAULTS = {
    "initialisation": [("np.random.randn(n, p)", "np.ones((n, p))")],
    "cost": [("return -np.sum", "return np.sum"), stub("AL, Y)")],
    "backward": [(" * A * (1 - A)", " * A")],
    "update": [("W[l] -=", "W[l] +="), stub("learning_rate)"), stub("learning_rate)", "return")],
}
TRAINING = """
X, net = np.random.randn(4, 20), Net([4, 5, 3, 1])
Y = 1.0 * (X[:1] > 0)
for step in range(50):
    print(f"{net.cost(net.forward(X), Y):.3f}")
    net.backward(Y)
    net.update(0.1)
"""


@pytest.mark.parametrize("script", ["", TRAINING], ids=["alone", "with its training"])
def test_in_free_form_work_a_fault_or_a_stub_loses_its_own_stage(tmp_path, script):
    faults = [(stage, fault) for stage, each in STAGE_FAULTS.items() for fault in each]
    files = {f"s{n}.py": changed(A_CLASS, *fault) + script for n, (_, fault) in enumerate(faults)}
    rows = grade(tmp_path, files)
    found = [(marks(row)[0], {GRADED[name] for name in marks(row)[2:]}) for row in rows.values()]
    assert found == [("graded", {stage}) for stage, _ in faults]


def test_in_free_form_work_no_fix_lowers_the_score(tmp_path):
    rng = random.Random(0)
    chains = [chain(rng, STAGE_FAULTS, ()) for _ in range(2)]
    plans = {f"s{c}_{n}": plan for c, each in enumerate(chains) for n, plan in enumerate(each)}
    files = {f"{name}.py": planted(A_CLASS, plan) + TRAINING for name, plan in plans.items()}
    rows = grade(tmp_path, files)
    for c, each in enumerate(chains):
        scores = [float(rows[f"s{c}_{n}"]["score"]) for n in range(len(each))]
        assert scores == sorted(scores)
        assert scores[-2] < scores[-1] == 9


def test_free_form_work_without_an_update_is_graded_and_loses_that_point(tmp_path):
    rows = grade(tmp_path, {"a.py": A_CLASS.partition("    def update")[0]})
    assert marks(rows["a"]) == ("graded", "8", "update_parameters")


def test_a_crash_midway_through_the_update_leaves_the_earlier_stages_their_points(tmp_path):
    work = changed(A_CLASS, "axis=1, keepdims=True", "axis=1") + TRAINING
    assert marks(grade(tmp_path, {"a.py": work})["a"])[1] == "5"


def test_so_it_is_against_an_instructors_solution(tmp_path):
    rng = random.Random(0)
    plans = [plan for _ in range(2) for plan in chain(rng, BATCHNORM_FAULTS, ())]
    assert_due(tmp_path, RIGHT, plans, "--reference", SOLUTION)
