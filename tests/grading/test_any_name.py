"""Whatever students and files are called, work is never lost, merged or written elsewhere."""

import re
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.classes import zip_of
from support.fuzzing import fuzzed

from shapecheck.grading.folder import file_stems
from shapecheck.grading.submissions import open_class

PIECES = [*"aAé李ßİ _-.,'()#=12", "LATE", "anon", "_7_", "con", "NUL", " (1)"]
NAMES = st.lists(st.sampled_from(PIECES), max_size=4).map(lambda rest: "n" + "".join(rest))
LETTERS = st.text("abé李-'", min_size=1, max_size=3)  # Canvas keeps little else of a name
IDS = st.lists(st.integers(10, 99_999), min_size=2, max_size=5, unique=True)


def work_of(files):
    """Each submission, with the contents of its files."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "class.zip")
        path.write_bytes(zip_of(files))
        with open_class(path, [], []) as submissions:
            assert len({each.student for each in submissions}) == len(submissions)
            return [(each, sorted(map(bytes.decode, each.read().values()))) for each in submissions]


@fuzzed
@given(IDS, st.data())
def test_canvas_gives_each_student_their_own_work(ids, data):
    late = {id: data.draw(st.booleans()) for id in ids}
    files = {
        f"{data.draw(LETTERS)}{'_LATE' * late[id]}_{id}_{id + 7}_{data.draw(NAMES)}.py": str(id)
        for id in ids
    }
    found = {each.id: (each.late, work) for each, work in work_of(files)}
    assert found == {str(id): (late[id], [str(id)]) for id in ids}


@fuzzed
@given(IDS, st.sampled_from(["/", "_/", "_"]), st.data())
def test_moodle_gives_each_student_their_own_work(ids, joint, data):
    files = {
        f"{data.draw(NAMES)}_{id}_assignsubmission_file{joint}{data.draw(NAMES)}.py": str(id)
        for id in ids
    }
    assert {each.id: work for each, work in work_of(files)} == {str(id): [str(id)] for id in ids}


@fuzzed
@given(st.lists(NAMES, min_size=2, max_size=5, unique=True), st.data())
def test_plain_names_give_each_student_a_row(names, data):
    files = {name + data.draw(st.sampled_from([".py", "/net.py"])): name for name in names}
    assert sorted(work for _, work in work_of(files)) == sorted([name] for name in names)


@fuzzed
@given(st.lists(NAMES | st.sampled_from(PIECES) | st.text(min_size=1), unique=True))
def test_feedback_files_have_names_that_every_system_keeps_apart(students):
    stems = file_stems(students).values()
    assert len({stem.casefold() for stem in stems}) == len(students)
    for stem in stems:
        assert 0 < len(stem.encode()) < 240
        assert not re.search(r'(?i)[\0-\x1f/\\:*?"<>|]|^\.|^(con|nul)(\.|$)', stem)
