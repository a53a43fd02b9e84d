"""One column of a platform's gradebook is filled, and nothing else changes."""

import csv
import io

import pytest

from shapecheck.findings import UsageError
from shapecheck.grading.gradebook import read_gradebook
from shapecheck.grading.results import Row


def canvas(full="20.00"):
    return [
        ["Student", "ID", "SIS Login ID", "Section", "Quiz (4)", "Network (5)", "Final Score"],
        ["", "", "", "", "", "Manual Posting", ""],
        ["    Points Possible", "", "", "", "5", full, "(read only)"],
        ["Lovelace, Ada", "11", "ada@example.edu", "A", "5", "", "50"],
        ["Lee, Zoë", "12", "zl1", "A; B", "4", "", "40"],
        ["Lee, Zoë", "13", "zl2", "A", "3", "EX", "30"],
    ]


def row(name, score, platform="", id=""):
    status = "unchecked" if score is None else "graded"
    return Row(name, name, platform, id, False, status, score, (), (), "", name)


@pytest.fixture
def fill(tmp_path):
    def fill(table, rows, column=None, separator=",", encoding="utf-8"):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(table)
        (tmp_path / "book.csv").write_bytes(text.getvalue().encode(encoding))
        filled, notes = read_gradebook(tmp_path / "book.csv", column).fill(rows, 8)
        assert filled.startswith(b"\xef\xbb\xbf") == (encoding == "utf-8-sig")
        return list(csv.reader(io.StringIO(filled.decode(encoding)), delimiter=separator)), notes

    return fill


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize(("separator", "point"), [(",", "."), (";", ","), ("\t", ".")])
def test_canvas_by_id_scaled_to_its_points(fill, separator, point, encoding):
    rows = [row("lovelaceada", 8, "canvas", "11"), row("leezoë", 7, "canvas", "12")]
    expected = canvas(f"20{point}00")
    expected[3][5], expected[4][5] = "20", f"17{point}5"
    assert fill(canvas(f"20{point}00"), rows, "network", separator, encoding)[0] == expected


def test_decimal_commas_survive_a_save_in_excel(fill):
    assert fill(canvas("20"), [row("ada", 7)], "Network", ";")[0][3][5] == "17,5"


def test_whatever_is_not_filled_is_listed(fill):
    rows = [row("ada", None, "canvas", "11"), row("lee", 8, "canvas", "13"), row("eve", 8)]
    table, notes = fill(canvas("8"), rows, "Network (5)")
    assert table == canvas("8")
    assert notes == [
        "left as it was: ada (unchecked)",
        "left as it was: lee (EX)",
        "not matched to one row of the gradebook: eve",
        "no submission matched: Lee, Zoë 12",
    ]


@pytest.mark.parametrize("name", ["ada", "Ada Lovelace", "lovelace_ada", "11"])
def test_a_plain_name_matches_where_only_one_student_has_it(fill, name):
    table, notes = fill(canvas(), [row(name, 4), row("Zoë Lee", 4)], "Network")
    assert [line[5] for line in table[3:]] == ["10", "", "EX"]
    assert "not matched to one row of the gradebook: Zoë Lee" in notes


def test_two_submissions_for_one_line_fill_nothing(fill):
    assert fill(canvas(), [row("ada", 4), row("Ada Lovelace", 8)], "Network")[0] == canvas()


@pytest.mark.parametrize("earlier", ["", "1,00"])
def test_moodle_in_any_language(fill, earlier):
    table = [
        ["ID", "Vollständiger Name", "Status", "Bewertung", "Bestwertung", "Kommentar"],
        ["Teilnehmer/in7", "Ada Lovelace", "Abgegeben", earlier, "100,00", "gut,\nweiter so"],
        ["Teilnehmer/in8", "Ada Lovelace", "Abgegeben", earlier, "100,00", ""],
    ]
    filled, notes = fill(table, [row("Ada Lovelace", 7, "moodle", "8")])
    table[2][3] = "87,5"
    assert filled == table
    assert ("changed from 1,00 to 87,5: Ada Lovelace" in notes) == bool(earlier)


def test_moodles_whole_gradebook_is_matched_by_name(fill):
    table = [
        ["First name", "Last name", "Email address", "Net (Real)"],
        ["Ada", "King", "a@b", "-"],
    ]
    assert fill(table, [row("Ada King", 7, "moodle", "8")], "Net (Real)")[0][1][3] == "7"


def test_an_unclear_gradebook_is_refused_with_the_way_forward(fill):
    with pytest.raises(UsageError, match=r'--gradebook-column: "Quiz \(4\)", "Network \(5\)"'):
        fill(canvas(), [])
    with pytest.raises(UsageError, match="must be the column names"):
        fill([["sep=", ""], *canvas()], [])
    with pytest.raises(UsageError, match="save it as CSV UTF-8"):
        fill(canvas(), [], encoding="utf-16")


def test_canvas_after_a_trip_through_pandas(fill):
    table = canvas()
    table[0] = [title.lower() for title in table[0]]
    table[3][1] = "11.0"
    filled, _ = fill(table, [row("lovelaceada", 4, "canvas", "11")], "Network")
    assert filled[3] == ["Lovelace, Ada", "11.0", "ada@example.edu", "A", "5", "10", "50"]
