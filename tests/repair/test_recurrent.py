"""A network that is no chain of dense layers is fixed in either of its passes."""

import pytest
from support.learners import audit, changed
from support.repairs import line_of, new_lines, saved

from shapecheck import check

LSTM = """import numpy as np

def sigmoid(x):
    return 1 / (1 + np.exp(-x))

rng = np.random.default_rng(0)
xs, ys = rng.normal(size=(4, 3, 1)), rng.normal(size=(4, 2, 1))
Wf, Wi, Wo, Wg = (rng.normal(size=(5, 8)) * 0.4 for _ in range(4))
bf, bi, bo, bg = (np.zeros((5, 1)) for _ in range(4))
Wy = rng.normal(size=(2, 5)) * 0.4

def forward():
    h, c, loss, caches = np.zeros((5, 1)), np.zeros((5, 1)), 0, []
    for x, y in zip(xs, ys):
        z, c_prev = np.vstack([h, x]), c
        f = sigmoid(Wf @ z + bf)
        i = sigmoid(Wi @ z + bi)
        o = sigmoid(Wo @ z + bo)
        g = np.tanh(Wg @ z + bg)
        c = f * c_prev + i * g
        h = o * np.tanh(c)
        error = Wy @ h - y
        loss += np.sum(error**2) / 2
        caches.append((z, f, i, o, g, c_prev, c, h, error))
    return loss, caches

def backward(caches):
    dWf, dWi, dWo, dWg, dWy = (np.zeros_like(W) for W in (Wf, Wi, Wo, Wg, Wy))
    dbf, dbi, dbo, dbg, dh_next, dc_next = (np.zeros((5, 1)) for _ in range(6))
    for z, f, i, o, g, c_prev, c, h, error in reversed(caches):
        dWy += error @ h.T
        dh = Wy.T @ error + dh_next
        do = dh * np.tanh(c) * o * (1 - o)
        dc = dh * o * (1 - np.tanh(c) ** 2) + dc_next
        df = dc * c_prev * f * (1 - f)
        di = dc * g * i * (1 - i)
        dg = dc * i * (1 - g**2)
        dWf += df @ z.T
        dWi += di @ z.T
        dWo += do @ z.T
        dWg += dg @ z.T
        dbf += df
        dbi += di
        dbo += do
        dbg += dg
        dz = Wf.T @ df + Wi.T @ di + Wo.T @ do + Wg.T @ dg
        dh_next = dz[:5]
        dc_next = f * dc
    return dWf, dWi, dWo, dWg, dWy, dbf, dbi, dbo, dbg

for step in range(20):
    loss, caches = forward()
    for p, gradient in zip((Wf, Wi, Wo, Wg, Wy, bf, bi, bo, bg), backward(caches)):
        p -= 0.05 * gradient
"""
MISTAKES = {
    "the new cell for the old": ("dc * c_prev", "dc * c"),
    "a lost square": ("g**2", "g"),
    "no carry of the output": (" + dh_next\n", "\n"),
    "the cell's carry skips its gate": ("dc_next = f * dc", "dc_next = dc"),
    "a total is overwritten": ("dWo +=", "dWo ="),
    "a bias's total is overwritten": ("dbi +=", "dbi ="),
    "a total is subtracted": ("dbo +=", "dbo -="),
    "a gate sends nothing back": (" + Wo.T @ do", ""),
    "a crash": ("dWy += error @ h.T", "dWy += error @ h"),
    "a sign in the sigmoid": ("np.exp(-x)", "np.exp(x)"),
    "a bias is subtracted": ("z + bi", "z - bi"),
    "a gate is left out going forward": ("+ i * g", "+ g"),
}


@pytest.mark.parametrize(("right", "wrong"), MISTAKES.values(), ids=MISTAKES)
def test_the_faulty_line_is_restored(tmp_path, right, wrong):
    [finding] = check(saved(tmp_path, changed(LSTM, right, wrong))).errors
    assert finding.line == line_of(LSTM, right)
    [line] = new_lines(finding)
    assert sorted(line.replace(" ", "")) == sorted(
        LSTM.splitlines()[finding.line - 1].replace(" ", "")
    )


def test_without_a_fix_the_words_name_the_gate_and_no_chain_of_layers(tmp_path):
    report = audit(tmp_path, changed(LSTM, "dc * c_prev", "dc * c"))
    [finding] = report.errors
    assert finding.line == line_of(LSTM, "dc * c_prev")
    assert "gradient of Wf " in finding.message
    assert "9 trained arrays" in report.found[0]


def test_a_total_that_is_only_a_copy_is_pointed_at_before_any_search(tmp_path):
    [finding] = audit(tmp_path, changed(LSTM, "dbi +=", "dbi =")).errors
    assert (finding.rule, finding.line) == ("overwritten-gradient", line_of(LSTM, "dbi +="))
