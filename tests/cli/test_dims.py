import pytest
from click.testing import CliRunner

from shapecheck.cli import main


def dims(arguments):
    return CliRunner().invoke(main, ["dims", *arguments.split()])


def rows(arguments):
    result = dims(arguments)
    assert result.exit_code == 0
    return [" ".join(line.split()) for line in result.output.splitlines() if line]


def test_the_cat_network():
    table = rows("12288 20 7 5 1 -m 209")
    assert table[1:6] == [
        "input X = A0 (n0, m) (12288, 209)",
        "1 W1 dW1 (n1, n0) (20, 12288) 245,760",
        "b1 db1 (n1, 1) (20, 1) 20",
        "Z1 dZ1 (n1, m) (20, 209)",
        "A1 dA1 (n1, m) (20, 209)",
    ]
    assert table[-2] == "labels Y (n4, m) (1, 209)"
    assert table[-1].startswith("245,973 parameters in 4 layers.")


def test_m_stays_a_letter_unless_it_is_given():
    assert "Z1 dZ1 (n1, m) (4, m)" in rows("3 4 1")


def test_examples_as_rows():
    assert {"1 W1 dW1 (n0, n1) (3, 4) 12", "Z1 dZ1 (m, n1) (7, 4)"} <= set(rows("3 4 -m 7 --rows"))


@pytest.mark.parametrize("typed", ["[3, 4, 1]", "3,4,1", "(3, 4, 1,)"])
def test_a_pasted_list_does_as_well(typed):
    assert rows(typed) == rows("3 4 1")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("3", "at least one layer"),
        ("3 0 1", "'0'"),
        ("3 2.5", "'2.5'"),
        ("3 n_h 1", "'n_h'"),
        ("3 1 -m 0", "-m"),
        pytest.param("3 " * 1002, "at most 1000 layers", id="deep"),
    ],
)
def test_a_wrong_call_names_its_cause(typed, said):
    result = dims(typed)
    assert result.exit_code == 2
    assert said in result.output
