"""An instructor and a student use the pages of a real run, in Chromium and from the disk."""

import shutil
from functools import cache
from uuid import uuid4

import pytest
from support.classes import NETWORK, NO_AVERAGE, edited, grade, write_class

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH")
HEIGHT = 720


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Sixty students in two groups, thirty who are missing, and one with no code."""
    folder = tmp_path_factory.mktemp("pages")
    people = [f"s{n},{'AB'[n % 2] if n < 60 else ''}" for n in range(90)]
    files = {
        "roster.csv": "\n".join(["student,group", *people, "Zoë,"]),
        "overrides.csv": "student,check,points,comment\ns2,,10,<b>regraded</b>",
        "rubric.toml": "default_points = 2",
    }
    write_class(folder, files)
    options = [part for name in files for part in (f"--{name.split('.')[0]}", folder / name)]
    grade(folder, {"A.py": NETWORK, "B.py": edited(*NO_AVERAGE), "Zoë.pdf": ""}, *options)
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER)


@pytest.fixture(scope="module")
def tab(browser):
    """One tab with scripts and one without serve all tests, since each costs a process."""
    viewport = {"width": 1200, "height": HEIGHT}
    return cache(lambda scripts: browser.new_page(viewport=viewport, java_script_enabled=scripts))


@pytest.fixture
def visit(tab, out):
    troubles = []

    def visit(name="summary.html", scripts=True):
        page = tab(scripts)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda r: r.url.startswith("file:") or troubles.append(r.url))
        page.goto(f"{(out / name).as_uri()}?{uuid4()}")  # a new visit, with no state kept
        return page

    yield visit
    assert troubles == []


def shown(page, column=1):
    return page.locator(f"tbody tr:visible td:nth-child({column})").all_inner_texts()


def test_the_summary_opens_on_who_needs_attention(visit):
    attention = visit().locator("#attention")
    assert attention.locator("h3").all_inner_texts() == ["Not scored (1)", "No submission (30)"]
    box = attention.bounding_box()
    assert box["y"] + box["height"] < HEIGHT / 2


def test_the_table_sorts_and_filters_by_keyboard(visit):
    page = visit()
    page.get_by_label("Find").focus()
    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert shown(page, 2) == ["10"] + ["16"] * 30 + ["18"] * 29 + ["-"] * 31
    page.keyboard.press("Space")
    assert shown(page, 2) == ["18"] * 29 + ["16"] * 30 + ["10"] + ["-"] * 31
    expect(page.locator("[aria-sort=descending]")).to_have_text("score")
    page.get_by_label("Find").fill("ZOE")
    assert shown(page) == ["Zoë"]
    page.get_by_label("Find").fill("missing-average")
    expect(page.locator("output")).to_have_text("30 of 91")
    page.get_by_label("Find").fill("")
    page.get_by_label("Status").select_option("missing")
    assert shown(page) == [f"s{n}" for n in range(60, 90)]


def test_back_keeps_the_filter_the_order_the_scroll_and_the_focus(visit):
    page = visit()
    page.get_by_text("and 18 more").click()
    page.get_by_label("Find").fill("average")
    page.get_by_role("button", name="student").click()
    link = page.locator("tbody").get_by_role("link", name="s11", exact=True)
    link.focus()
    before = shown(page), link.bounding_box()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("s11")
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    assert (shown(page), link.bounding_box()) == before
    expect(page.get_by_label("Find")).to_have_value("average")


def test_the_summary_reads_without_its_script(visit):
    page = visit(scripts=False)
    assert len(shown(page)) == 91
    assert page.locator("button:visible, input:visible").count() == 0
    assert "<b>regraded</b>" in page.locator("tbody").inner_text()
    page.locator("#attention").get_by_role("link", name="Zoë").click()
    assert "only Zoë.pdf" in page.locator("main").inner_text()


def test_feedback_opens_on_one_total_and_a_reason_for_each_lost_point(visit):
    page = visit("feedback/s1.html")
    expect(page.locator(".sc-points")).to_be_in_viewport(ratio=1)
    (lost,) = page.locator(".sc-points .sc-fail").all_inner_texts()
    assert lost.split(maxsplit=2) == ["linear_backward", "0/2", "db is m times too large"]
    text = page.locator("main").text_content()
    assert text.count("16 of 18 points") == 1
    assert "checks passed" not in text
    assert "saturated-log" not in text
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(":target")).to_contain_text("keepdims=True")
