import io
from dataclasses import replace

import pytest
from support.pages import MISTAKE, diff, failing, network, saying

from shapecheck.findings import GradientRow, Operand
from shapecheck.render.terminal import show
from shapecheck.render.text import report_lines


@pytest.fixture(autouse=True)
def _colour_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def shown(report, terminal=False, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\n", write_through=True)
    stream.isatty = lambda: terminal
    show(report_lines(report), stream)
    return stream.buffer.getvalue().decode(encoding)


def test_colour_is_for_a_terminal_that_wants_it(monkeypatch):
    report = failing(MISTAKE)
    assert "\x1b[1;31merror" in shown(report, terminal=True)
    assert shown(report) == f"{report}\n"
    monkeypatch.setenv("NO_COLOR", "1")
    assert shown(report, terminal=True) == f"{report}\n"


@pytest.mark.parametrize("terminal", [False, True])
def test_a_console_that_is_not_utf8_loses_nothing(terminal):
    assert "é \\u7f51 \\udce9" in shown(saying("é 网 \udce9"), terminal, "cp1252")


def test_a_learners_text_neither_steers_nor_styles_the_terminal():
    text = shown(saying("\x1b[2J [bold]"), terminal=True)
    assert "\x1b[2J" not in text
    assert "\\x1b[2J [bold]" in text


@pytest.mark.parametrize("name", ["W", "np.dot(parameters['W' + str(l)], A_prev) + b"])
def test_long_text_wraps_at_80_columns_with_no_word_lost(name):
    long = "many words " * 15
    finding = replace(
        MISTAKE,
        message=long,
        help=long,
        label=long,
        notes=(long,),
        operands=(Operand(name, (12288, 209), '"n_l m"', long),),
    )
    text = shown(failing(finding, gradients=(GradientRow("dW1", "fail", remark=long),)))
    assert max(map(len, text.split("\n"))) <= 80
    assert text.count("many") == 6 * 15


def test_the_underline_allows_for_wide_characters():
    lines = str(replace(MISTAKE, source="权重 = W.T", span=(5, 8), label=None)).split("\n")
    assert lines[3:5] == [" 2 | 权重 = W.T", "   |        ^^^"]


def test_a_fix_that_only_removes_a_line_is_shown():
    assert str(replace(MISTAKE, fix=diff(["a", "b"], ["a"]))).endswith(" 2 - remove: b")


def test_a_deep_network_shows_only_the_layers_that_are_wrong():
    text = shown(network(range(2, 33), W17=(18, 19)))
    assert "dW17" in text
    assert "dW18" not in text
    assert "the 233 arrays of the other layers fit" in text
