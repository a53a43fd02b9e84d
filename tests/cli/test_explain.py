import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

from shapecheck.cli import main
from shapecheck.rules import FAMILIES, RULES


def explain(*arguments):
    return CliRunner().invoke(main, ["explain", *arguments])


def test_every_rule_is_explained_in_full():
    for rule in RULES.values():
        said = " ".join(explain(rule.name).output.split())
        for part in (rule.name, rule.summary, rule.explanation, rule.wrong, rule.right):
            assert " ".join(part.split()) in said


def test_the_list_has_each_rule_once():
    lines = explain().output.splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("  ") and line[2] != " "]
    assert listed == list(RULES)
    assert len(listed) == sum(map(len, FAMILIES.values()))


@pytest.mark.parametrize("typed", ["error[wrong-sign]:", "wrong_sign", "Wrong-Sign"])
def test_a_rule_may_be_pasted_or_typed_loosely(typed):
    assert explain(typed).output.startswith("wrong-sign: ")


def test_an_unknown_rule_gets_a_suggestion():
    result = explain("missing-averge")
    assert result.exit_code == 2
    assert "Did you mean missing-average" in result.output


def test_the_page_of_rules_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_rules.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["page"](), "run `python docs/make_rules.py`"
