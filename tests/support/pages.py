"""Reports to render, and a page read back as a tree."""

import difflib
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree.ElementTree import TreeBuilder

from shapecheck.findings import Check, DimensionRow, Finding, GradientRow, Operand, Report
from shapecheck.grading.summary import Concern
from shapecheck.shapes.network import expected_dimensions, network_report

LINE = "    db = np.sum(dZ, axis=1, keepdims=True)"


def diff(old, new):
    return "\n".join(difflib.unified_diff(old, new, "a/net.py", "b/net.py", lineterm=""))


MISTAKE = Finding(
    "missing-average",
    "db is m times too large",
    help="the cost is a mean over examples, so its gradient is one too",
    function="linear_backward",
    tensor="db2",
    file="net.ipynb",
    cell=12,
    line=2,
    source=LINE,
    span=(9, len(LINE)),
    label="11 times the true gradient, with m = 11 examples",
    notes=("dW is right in every layer",),
    fix=diff(["def f():", LINE], ["def f():", LINE + " / m"]),
    proof="all 13 functions pass with it",
)


def network(layer_dims, m=209, layout="columns", **changes):
    shapes = {row.name: row.expected for row in expected_dimensions(layer_dims, m, layout)}
    shapes = {name: shape for name, shape in (shapes | changes).items() if shape is not None}
    return network_report(shapes, layout=layout)


def saying(text):
    """A report that has this text wherever a learner's text can get."""
    finding = Finding(
        *(text, text, "error", text, text, text, text, 1, 1, text, (1, 4), text),
        operands=(Operand(text, (3, 4), text, text, (0,)),),
        notes=(f"{text}\n{text}",),
        fix=diff([text], [text + text]),
        proof=text,
    )
    report = network([3, 4, 1])
    return replace(
        report,
        target=text,
        checks=(Check(text, "unchecked", text),),
        findings=(finding,),
        found=(text,),
        dimensions=(*report.dimensions, DimensionRow(text, 1, text, (1,), (1,))),
        gradients=(GradientRow(text, "fail", remark=text),),
    )


def failing(*findings, **more):
    return Report("net.py", (Check("backward", "fail"),), findings, **more)


def graded(scores, max_score=14, text="Ana"):
    rows = [
        SimpleNamespace(
            student=text,
            status="unchecked" if score is None else "graded",
            score=score,
            late=False,
            mistakes=[(text, text)],
            remarks=text,
            feedback=text,
        )
        for score in scores
    ]
    mistake = SimpleNamespace(rule=text, summary=text, students=[text], functions=[text])
    attention = {text: [Concern(text, text, text)] * 4, "No submission": [Concern(text)]}
    return SimpleNamespace(
        rows=rows, max_score=max_score, passed={text: 1}, mistakes=[mistake], attention=attention
    )


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "input"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def read(html):
    reader = _Reader()
    reader.feed(html)
    return reader.tree.close()


def having(tree, *classes):
    return [node for node in tree.iter() if set(classes) <= set(node.get("class", "").split())]


def words(node):
    return " ".join("".join(node.itertext()).split())
