"""One run of Chromium lays out each page in frames of two widths, in light and in dark."""

import html
import json
import re
import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from support.pages import MISTAKE, graded, network, saying

from shapecheck.render.html import Scorecard, class_page, report_page

PICTURE_MAKER = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_picture.py"))
MEASURE = """<script>
onload = () => document.body.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, root = page.documentElement;
    const texts = svg => [...svg.querySelectorAll("text")];
    const box = node => node.getBoundingClientRect();
    const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1;
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                           && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const svgs = [...page.querySelectorAll("svg")];
    return [frame.name, {
      overflow: root.scrollWidth - root.clientWidth,
      smallest: Math.min(...texts(page).map(
        text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)),
      clashes: svgs.flatMap(svg => texts(svg).filter((text, i, all) =>
        outside(box(text), box(svg)) || all.slice(0, i).some(t => overlap(box(t), box(text)))
      )).map(text => text.textContent),
      background: getComputedStyle(root).backgroundColor,
    }];
  })));
</script>"""


@pytest.mark.skipif(not PICTURE_MAKER["BROWSER"], reason="Chromium is not on the PATH")
def test_pages_are_legible_on_a_phone_and_a_desktop_in_light_and_dark():
    pages = {
        "one layer": report_page(replace(network([1, 1], 1), findings=(MISTAKE,))),
        "thirty layers": report_page(network([12288] * 29 + [20, 1], W29=(12288, 20))),
        "long words": report_page(saying("x" * 150), Scorecard("y" * 150, "1 of 2 points")),
        "class": class_page(graded([*range(101), None], 100, "z" * 80)),
    }
    looks = [(360, "dark"), (1280, "light")]
    frames = [
        f'<iframe name="{name}, {scheme}" width="{width}" style="color-scheme: {scheme}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
        for (name, page), (width, scheme) in product(pages.items(), looks)
    ]
    dom = PICTURE_MAKER["browse"](f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', "--dump-dom")
    measured = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    assert len(measured) == len(frames)
    for name, page in measured.items():
        assert page["overflow"] == 0, name
        assert page["smallest"] >= 9, name
        assert page["clashes"] == [], name
        assert (page["background"] == "rgb(255, 255, 255)") == name.endswith("light"), name
