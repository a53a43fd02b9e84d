import numpy as np
import pytest
from support.guessing import guesses, run_as_printed
from support.learners import (
    COURSE,
    FUNCTIONS,
    LAYERS,
    LOSS_METHOD,
    ONE_CLASS,
    PAIRS,
    TRAINER,
    audit,
    changed,
)
from support.renaming import renamed
from support.running import executed
from support.styles import (
    CONTAINER,
    LOGISTIC,
    LOSS_FUNCTION,
    MNIST,
    ONE_EXAMPLE,
    STORING_LAYERS,
    TABLE_OF_LAYERS,
)

from shapecheck.drivers.guessed import Evidence, guess
from shapecheck.isolation import InProcessSteps

BRIEF = changed(ONE_CLASS, "epochs=5000", "epochs=2")
AS_OBJECTS = changed(
    BRIEF,
    "X, y, epochs=2):",
    "card, epochs=2):\n        X, y = card.front, card.back",
)

# Each with a part of the driver that shows that the call is the right one.
STYLES = {
    "the course": (COURSE, "L_model_backward(AL, Y, caches)"),
    "the course with its loop": (
        changed(COURSE + TRAINER, "=3000", "=4"),
        "L_layer_model(X, Y, [6, 5, 4, 3]",
    ),
    "own functions": (FUNCTIONS, "cost = loss(A3, Y, p)"),
    "loose arrays of fixed sizes": (MNIST, "backward_prop(A1, Z1, A2, W2, X, Y)"),
    "one class": (BRIEF, "model.train(X, Y"),
    "one example, and sizes in an odd order": (ONE_EXAMPLE, "Brain(5, 6, 3, 0.1)"),
    "pairs of columns": (PAIRS, "size=(14, 6, 1)"),
    "examples as objects": (AS_OBJECTS, "SimpleNamespace(front=X, back=Y)"),
    "layers": (LAYERS, "dense3.step(0.1)"),
    "layers that store their results": (
        STORING_LAYERS,
        "relu2.backward(dense3.dinputs)\ndense1.backward(relu2.dinputs)",
    ),
    "layers that sum their gradients": (
        changed(
            LAYERS,
            "        self.dW, self.db = 0",
            "    def zero_grad(self):\n        self.dW, self.db = 0",
        ),
        "dense3.zero_grad()",
    ),
    "an empty container": (LAYERS + CONTAINER, "model.add(Tanh())"),
    "logistic regression": (LOGISTIC, "initialize_with_zeros(6)"),
    "a table of layers": (TABLE_OF_LAYERS, "backward(A, Y, memory, model)"),
    "a loss method": (LOSS_METHOD, "adapter_claim = model, grads, loss"),
    "a loss function": (LOSS_FUNCTION, "adapter_claim = W, dW, loss"),
}


@pytest.mark.parametrize(("source", "part"), STYLES.values(), ids=STYLES)
def test_every_driver_runs_as_printed(tmp_path, source, part):
    (found,) = guesses(tmp_path, source)
    assert found.failure is None
    assert part in found.adapter
    for text in [*found.texts, *(text for _, text in found.options)]:
        run_as_printed(tmp_path, text)


# One vector of weights and one example have the same shape, and only their names tell them apart.
NAMELESS = {style: source for style, (source, _) in STYLES.items() if source != LOGISTIC}


@pytest.mark.parametrize("source", NAMELESS.values(), ids=NAMELESS)
def test_names_are_not_needed(tmp_path, source):
    def shapes(folder, source):
        (found,) = guesses(folder, source)
        made = run_as_printed(folder, found.adapter)
        return made["X"].shape, np.shape(made["Y"]), "adapter_claim" in made

    assert shapes(tmp_path / "renamed", renamed(source)) == shapes(tmp_path / "named", source)


def test_a_trainer_that_never_ends_is_found(tmp_path):
    endless = changed(ONE_CLASS, "for epoch in range(epochs)", "while True")
    execution = executed(tmp_path, endless)
    (found,) = guess(execution, lambda text: True, set(), InProcessSteps())
    assert "model.train(X, Y" in found.adapter


def test_each_network_gets_a_driver_unless_it_has_run(tmp_path):
    source = BRIEF + changed(BRIEF, "class Net", "class Other")
    assert [found.name for found in guesses(tmp_path, source)] == ["Net", "Other"]

    def first(namespace):
        codes = namespace["Net"].train.__code__, namespace["Net"].forward.__code__
        return {(code.co_filename, code.co_firstlineno) for code in codes}

    assert [found.name for found in guesses(tmp_path, source, first)] == ["Other"]


def test_one_output_is_tried_too_except_for_a_softmax(tmp_path):
    def widths(source):
        (found,) = guesses(tmp_path, source)
        return [len(run_as_printed(tmp_path, text)["Y"]) for text in found.texts]

    assert widths(COURSE) == [3, 1]
    assert widths(FUNCTIONS + "\n") == [3]


def test_code_that_may_be_for_one_example_also_gets_one(tmp_path):
    source = changed(
        BRIEF,
        "return 1 / (1 + np.exp(-(self.h @ self.w2 + self.b2)))",
        "e = np.exp(self.h @ self.w2)\n        return e / np.sum(e)",
        "self.b2 -= self.lr * delta2.sum(axis=0)",
        "",
        "self.b1 -= self.lr * delta1.sum(axis=0)",
        "",
    )
    (found,) = guesses(tmp_path, source)
    assert [run_as_printed(tmp_path, text)["X"].shape for text in found.texts] == [(14, 6), (1, 6)]


def test_options_reach_every_function_that_takes_them(tmp_path):
    (found,) = guesses(tmp_path, FUNCTIONS)
    options = dict(found.options)
    assert set(options) == {"keep_prob=0.8", "lambd=0.7"}
    assert options["lambd=0.7"].count("lambd=0.7") == 2
    assert "lambd" not in found.adapter


def test_arrays_that_cannot_be_told_apart_make_a_guess_uncertain(tmp_path):
    source = changed(MNIST, "return Z1, A1, A2", "return Z1 + 0, A1 + 0, A2")
    assert guesses(tmp_path, MNIST)[0].is_certain
    assert not guesses(tmp_path, source)[0].is_certain
    assert not guesses(tmp_path, renamed(LOGISTIC))[0].is_certain


def test_the_authors_sizes_serve_where_ours_cannot(tmp_path):
    source = changed(BRIEF, "(1 - self.h**2)", "(1 - self.h**2).reshape(-1, 40)")
    (found,) = guesses(tmp_path, source + "def main():\n    return Net(2, 40, 1)\n")
    assert "Net(2, 40, 1)" in found.adapter


def test_passes_that_are_written_for_two_layers_get_two(tmp_path):
    source = """
        import numpy as np
        class Net:
            def __init__(self, sizes):
                self.W = [np.random.randn(a, b) for a, b in zip(sizes, sizes[1:])]
            def train(self, X, Y):
                H = np.tanh(X @ self.W[0])
                miss = H @ self.W[1] - Y
                self.W[0] -= 0.01 * X.T @ (miss @ self.W[1].T * (1 - H**2))
                self.W[1] -= 0.01 * H.T @ miss
    """
    assert "Net([6, 5, 3])" in guesses(tmp_path, source)[0].adapter


def test_an_option_that_a_script_beside_it_uses_is_on(tmp_path):
    script = "from net import *\nnet.loss(X, y, reg=0.25)\nnet.loss(X, y, reg=0)\n"
    (tmp_path / "main.py").write_text(script)
    assert "reg=0.25" in guesses(tmp_path, LOSS_METHOD)[0].adapter


def test_trials_leave_the_programs_own_weights_alone(tmp_path):
    source = """
        import numpy as np
        W, b = np.ones((4, 2)), np.zeros(2)
        def train(X, Y):
            global W, b
            miss = X @ W + b - Y
            W -= 0.1 * X.T @ miss
            b = b - 0.1 * miss.sum(axis=0)
    """
    execution = executed(tmp_path, source)
    (found,) = guess(execution, lambda text: True, set(), InProcessSteps())
    assert "size=(14, 4)" in found.adapter
    assert (execution.namespace["W"] == 1).all()
    assert not execution.namespace["b"].any()


FORWARD_ONLY = ONE_CLASS[: ONE_CLASS.index("    def train")]
FAILURES = {
    "an undefined name": (changed(BRIEF, "(1 - self.h**2)", "slope(self.h)"), "UNAVOIDABLE"),
    "a misspelt attribute": (changed(BRIEF, "self.h**2", "self.hid**2"), "UNAVOIDABLE"),
    "a misspelt constructor": (changed(BRIEF, "__init__", "_init_"), "UNAVOIDABLE"),
    "its own wrong call": (changed(BRIEF, "self.forward(X)", "self.forward()"), "UNAVOIDABLE"),
    "a lost transpose": (changed(COURSE, "W.T, dZ", "W, dZ"), "BACKWARD"),
    "a stray transpose in a trainer": (
        changed(BRIEF, "X.T @ delta1", "X.T @ delta1.T"),
        "BACKWARD",
    ),
    "an index that is right for two layers": (
        changed(COURSE, "caches[l]", "caches[L - 2 - l]"),
        "BACKWARD",
    ),
    "a forward pass that fits no data": (
        changed(BRIEF, "@ self.w2 +", "@ self.w2.T +"),
        "EVERY_CALL",
    ),
    "data of a kind that we lack": (changed(BRIEF, "forward(X)", "forward(X.values)"), "OUR_CALL"),
    "a variable that the script would set": (
        changed(BRIEF, "(out - y)", "(out - y) / m") + "m = len(open('lost.bin').name.x)\n",
        "OUR_CALL",
    ),
    "an empty backward pass": (
        FORWARD_ONLY + "    def backward(self, X, y):\n        raise NotImplementedError\n",
        "UNFINISHED",
    ),
    "no backward pass": (FORWARD_ONLY, "NO_BACKWARD"),
}


@pytest.mark.parametrize(("source", "evidence"), FAILURES.values(), ids=FAILURES)
def test_a_failure_says_how_much_it_proves(tmp_path, source, evidence):
    (found,) = guesses(tmp_path, source)
    assert (found.texts, found.failure.evidence) == ((), Evidence[evidence])


def test_the_best_attempt_is_shown_with_a_comment(tmp_path):
    (found,) = guesses(tmp_path, FAILURES["data of a kind that we lack"][0])
    assert "# The call below is a guess, and raises AttributeError." in found.adapter
    assert "#     model.train(X, Y" in found.adapter
    assert "model" in run_as_printed(tmp_path, found.adapter)


def test_an_update_that_changes_nothing_is_told_beside_the_gradients(tmp_path):
    source = changed(FUNCTIONS, "params[key] -= lr", "params[key] - lr")
    (found,) = guesses(tmp_path, source)
    assert "adapter_claim" in found.adapter
    assert (found.failure.function, found.failure.evidence) == ("update", Evidence.NO_UPDATE)


def test_a_file_with_no_network_gives_nothing(tmp_path):
    assert guesses(tmp_path, "def greet(name):\n    return 'hello ' + name\n") == []


@pytest.mark.parametrize(("slope", "verdict"), [("H * (1 - H)", "pass"), ("H", "fail")])
def test_weights_may_be_unrolled_into_one_vector(tmp_path, slope, verdict):
    source = f"""import numpy as np
def cost_function(theta, input_size, hidden_size, num_labels, X, y):
    split = hidden_size * (input_size + 1)
    U = theta[:split].reshape(hidden_size, input_size + 1)
    V = theta[split:].reshape(num_labels, hidden_size + 1)
    m = len(X)
    A0 = np.hstack([np.ones((m, 1)), X])
    H = 1 / (1 + np.exp(-A0 @ U.T))
    A1 = np.hstack([np.ones((m, 1)), H])
    P = 1 / (1 + np.exp(-A1 @ V.T))
    cost = -np.sum(y * np.log(P) + (1 - y) * np.log(1 - P)) / m
    low = (P - y) @ V[:, 1:] * {slope}
    return cost, np.concatenate([(low.T @ A0).ravel(), ((P - y).T @ A1).ravel()]) / m
"""
    assert audit(tmp_path, source).verdict == verdict
