"""What is never offered as a fix, and what the search leaves untouched."""

from support.learners import COURSE, ONE_CLASS, changed
from support.repairs import checked_live, imported, new_lines, saved

from shapecheck import check

DB = "db = np.sum(dZ, axis=1, keepdims=True) / m"
RETURN = "    dA_prev = np.dot(W.T, dZ)\n"


def test_the_cost_is_not_bent_to_suit_the_gradients(tmp_path):
    source = changed(COURSE, DB, DB[:-4], "A_prev.T) / m", "A_prev.T)")
    report = checked_live(tmp_path, source)
    assert [finding.function for finding in report.errors] == ["linear_backward"] * 2
    assert all(new_lines(finding)[0].endswith("/ m") for finding in report.errors)


def test_the_gradients_are_not_scaled_to_suit_a_wrong_cost(tmp_path):
    source = changed(COURSE, "np.squeeze(cost)", "np.squeeze(cost) / m")
    [finding] = checked_live(tmp_path, source).errors
    assert (finding.function, bool(finding.fix)) == ("compute_cost", True)


def test_an_assert_that_is_right_stays(tmp_path):
    guard = RETURN + "    assert db.shape == b.shape\n"
    source = changed(COURSE, RETURN, guard, "axis=1, keepdims=True", "axis=1")
    [finding] = checked_live(tmp_path, source).errors
    assert new_lines(finding) == [DB]


def test_an_assert_that_is_wrong_is_corrected_and_not_removed(tmp_path):
    source = changed(COURSE, RETURN, RETURN + "    assert isinstance(db, float)\n")
    [finding] = checked_live(tmp_path, source).errors
    assert (finding.rule, new_lines(finding)) == ("wrong-assert", ["assert db.shape == b.shape"])


def test_an_activation_is_not_dropped_to_suit_a_missing_slope(tmp_path):
    source = changed(ONE_CLASS, " * (1 - self.h**2)", "")
    [finding] = checked_live(tmp_path, source).errors
    assert new_lines(finding) == ["delta1 = delta2 @ self.w2.T * (1 - self.h ** 2)"]


def test_without_a_fix_the_line_is_still_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("shapecheck.repair.fixing.SECONDS", 0.1)
    source = changed(COURSE, "return dA * s * (1 - s)", "return np.cos(dA + np.sin(s))")
    [finding] = checked_live(tmp_path, source).errors
    assert (finding.fix, finding.source.strip()) == (None, "return np.cos(dA + np.sin(s))")
    assert "no small edit was found" in finding.notes[-1]


def test_an_edit_that_loops_is_dropped(tmp_path):
    loop = "    n = 0\n    while n < 3:\n        n += 1\n    return dA * s * (1 + s)"
    source = changed(COURSE, "    return dA * s * (1 - s)", loop)
    [finding] = check(saved(tmp_path, source)).errors
    assert (finding.function, finding.rule) == ("sigmoid_backward", "wrong-slope")
    assert new_lines(finding) == ["return dA * s * (1 - s)"]  # after `n -= 1` was tried


def test_live_functions_are_left_as_they_were(tmp_path):
    module = imported(tmp_path, changed(COURSE, DB, DB[:-4]))
    before = {name: getattr(value, "__code__", value) for name, value in vars(module).items()}
    first = check(module)
    after = {name: getattr(value, "__code__", value) for name, value in vars(module).items()}
    assert first.errors[0].fix
    assert after.keys() == before.keys()
    assert all(after[name] is before[name] for name in before)
    assert check(module) == first
