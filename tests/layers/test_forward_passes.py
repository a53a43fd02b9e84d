"""Forward passes that are wrong, though their gradients match them."""

import pytest
from support.layer_library import only
from support.learners import audit, changed


def test_a_stride_that_neither_pass_uses_is_an_error(tmp_path):
    source = only("max_pool").replace("i * stride", "i").replace("j * stride", "j")
    assert [error.rule for error in audit(tmp_path, source).errors] == ["ignored-option"]


def test_a_recurrent_layer_needs_a_memory(tmp_path):
    source = only("RNN").replace("self.h[t] @", "self.h[0] @").replace("self.h[t].T", "self.h[0].T")
    source = changed(source, "dout[:, t] + carry", "dout[:, t]")
    assert [error.rule for error in audit(tmp_path, source).errors] == ["no-memory"]


@pytest.mark.parametrize(
    ("scale", "rules"), [("self.std", []), ("self.std**2", ["running-average"])]
)
def test_batch_norm_must_agree_with_itself_in_testing(tmp_path, scale, rules):
    testing = f"        if not training:\n            return (x - self.running_mean) / {scale}\n"
    source = changed(
        only("BatchNorm"), "def forward(self, x):\n", f"def forward(self, x, training):\n{testing}"
    )
    assert [error.rule for error in audit(tmp_path, source).errors] == rules


def test_examples_must_not_mix(tmp_path):
    source = """
import numpy as np
class Pool:
    def forward(self, x):
        m, c, h, w = self.shape = x.shape
        return x.transpose(1, 0, 2, 3).reshape(m, c, h, w)[:, :, ::2, ::2] * 2
    def backward(self, dout):
        m, c, h, w = self.shape
        dx = np.zeros(self.shape)
        dx[:, :, ::2, ::2] = dout * 2
        return dx.reshape(c, m, h, w).transpose(1, 0, 2, 3)
"""
    assert [error.rule for error in audit(tmp_path, source).errors] == ["mixed-examples"]


@pytest.mark.parametrize(
    ("old", "momentum", "rules"),
    [("self.average", 0.9, []), ("mean", 0.9, ["forgetful-average"]), ("self.average", 0.0, [])],
)
def test_a_running_average_must_remember_earlier_batches(tmp_path, old, momentum, rules):
    source = f"""
class BatchNorm:
    def __init__(self):
        self.average, self.momentum, self.training = 0, {momentum}, True
    def forward(self, x):
        if not self.training:
            return x - self.average
        mean = x.mean(0)
        self.average = self.momentum * {old} + (1 - self.momentum) * mean
        return x - mean
    def backward(self, dout):
        return dout - dout.mean(0)
"""
    assert [error.rule for error in audit(tmp_path, source).errors] == rules
