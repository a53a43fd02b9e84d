"""A late folder or a single file adds to the class, and no row is lost."""

import json
import shutil
from pathlib import Path

import pytest
from support.classes import NETWORK, NO_AVERAGE, add, column, edited, feedback, grade, zip_of
from support.projects import EXAMPLES

from shapecheck.grading.folder import digest

BUGGY = edited(*NO_AVERAGE)
CANVAS = {"ada_101_1_hw.py": NETWORK, "bob_102_2_hw.py": BUGGY}
RELEASED = Path(__file__).with_name("format_1")


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    grade(folder := tmp_path_factory.mktemp("graded"), CANVAS)
    return folder


@pytest.fixture
def folder(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "copy")


def test_a_late_folder_adds_to_the_grades_the_gradebook_and_the_summary(folder):
    text = "Student,ID,Section,HW (1)\nPoints Possible,,,9\nA,101,A,\nB,102,A,\nC,103,A,\n"
    (book := folder / "export.csv").write_text(text)
    _, output = add(folder, {"cy_LATE_103_3_hw.py": NETWORK}, "--gradebook", book)
    assert "2 kept from earlier runs" in output
    assert column(folder) == {"ada": "9", "bob": "8", "cy": "9"}
    assert (folder / "out/gradebook.csv").read_text().endswith("101,A,9\nB,102,A,8\nC,103,A,9\n")
    assert "missing-average" in (folder / "out/summary.txt").read_text()
    assert "gradebook.csv is from an earlier run" in add(folder, {})[1]


@pytest.mark.parametrize(
    ("files", "source", "options"),
    [
        ({"bob_102_7_hw.py": NETWORK}, "late", []),
        ({"Bob.py": NETWORK}, "late/Bob.py", []),
        ({"final.py": NETWORK}, "late/final.py", ["--student", "bob"]),
        ({"hw.zip": zip_of({"a.py": NETWORK, "b.py": ""})}, "late/hw.zip", ["--student", "bob"]),
        ({"a.py": NETWORK, "b.py": ""}, "late", ["--student", "bob"]),
    ],
)
def test_a_resubmission_counts_even_after_the_first_download_again(folder, files, source, options):
    assert "bob had 8, and now has 9" in add(folder, files, *options, source=source)[1]
    assert column(folder, "id") == {"ada": "101", "bob": "102"}
    assert "and not the one in class" in add(folder, {}, source="class")[1]
    assert column(folder) == {"ada": "9", "bob": "9"}


def test_two_downloads_of_one_name_are_told_apart(folder):
    add(folder, {"class/bob_102_7_hw.py": NETWORK}, source="week 2/class")
    assert grade(folder, {})["bob"]["score"] == "9"


def test_the_platform_can_take_back_its_late_mark(folder):
    add(folder, {"ada_LATE_101_1_hw.py": NETWORK})
    assert column(folder, "late")["ada"] == "yes"
    assert grade(folder, {})["ada"]["late"] == ""


def test_a_later_upload_without_code_takes_no_grade_away(folder):
    add(folder, {"ada_101_9_report.pdf": ""})
    assert column(folder) == {"ada": "9", "bob": "8"}


def test_a_later_namesake_is_another_student(folder):
    for _ in range(2):
        add(folder, {"bob_104_9_hw.py": NETWORK, "Ada_105_8_hw.py": BUGGY})
        assert column(folder) == {"Ada": "8", "ada": "9", "bob": "8", "bob (104)": "9"}


def test_earlier_rows_get_the_new_points_and_a_note_of_other_settings(folder):
    (rubric := folder / "rubric.toml").write_text("default_points = 2")
    _, output = add(folder, {"cy.py": NETWORK}, "--rubric", rubric, "--seed", 1)
    assert column(folder) == {"ada": "18", "bob": "16", "cy": "18"}
    assert "16 of 18 points" in feedback(folder, "bob")
    assert "the full marks were 9 and are now 18" in output
    assert "other options or another shapecheck: ada and bob." in output


def test_another_assignment_is_refused_and_changes_nothing(folder):
    before = {path: path.read_bytes() for path in (folder / "out").rglob("*.*")}
    status, output = add(folder, {"cy.py": ""}, "--reference", EXAMPLES / "batchnorm/solution.py")
    assert (status, "choose another --out" in output) == (2, True)
    assert {path: path.read_bytes() for path in (folder / "out").rglob("*.*")} == before


def test_a_student_is_removed_with_their_saved_result(folder):
    (folder / "out/results/bob.json").unlink()
    assert "no longer a row of grades.csv: bob" in add(folder, {"cy.py": NETWORK})[1]
    assert list(column(folder)) == ["ada", "cy"]
    assert not (folder / "out/feedback/bob.txt").exists()


def test_an_edited_result_is_kept_and_never_believed(folder):
    path = folder / "out/results/bob.json"
    path.write_text(edit := json.dumps(json.loads(path.read_text()), indent=1))
    add(folder, {"cy.py": NETWORK})
    assert column(folder, "status")["bob"] == "internal-error"
    assert grade(folder, {})["bob"]["score"] == "8"
    assert path.read_text() == edit


def test_a_folder_of_format_1_carries_on(tmp_path):
    shutil.copytree(RELEASED / "out", tmp_path / "out")
    rubric = ["--rubric", RELEASED / "rubric.toml"]
    for _ in range(2):
        add(tmp_path, {"cy.py": NETWORK}, *rubric)
        assert column(tmp_path) == {"bob": "7", "cy": "10", "essay": ""}
        assert column(tmp_path, "late")["bob"] == "yes"
    assert "db is m times too large" in feedback(tmp_path, "bob")
    add(tmp_path, {"bob_102_9_hw.py": NETWORK}, *rubric)
    assert column(tmp_path) == {"bob": "10", "cy": "10", "essay": ""}


def test_a_saved_result_that_has_only_words_for_a_missing_function_is_graded(tmp_path):
    out = shutil.copytree(RELEASED / "out", tmp_path / "out")
    saved = json.loads((out / "results/bob.json").read_bytes())
    [check] = [c for c in saved["report"]["checks"] if c["name"] == "L_model_backward"]
    check.update(status="unchecked", reason="no L_model_backward was found")
    (out / "results/bob.json").write_bytes(content := json.dumps(saved).encode())
    with (out / ".shapecheck-written").open("a") as ledger:
        ledger.write(f"\n{digest(content)}")
    add(tmp_path, {"cy.py": NETWORK}, "--rubric", RELEASED / "rubric.toml")
    assert (column(tmp_path, "status")["bob"], column(tmp_path)["bob"]) == ("graded", "6")
