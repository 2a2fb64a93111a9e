"""Verdicts as JUnit XML, which build servers show as tests."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import Finding
from evenhand.report.figures import printable

_TAGS = {Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}


def render(cases: Sequence[tuple[str, Verdict, Sequence[Finding]]]) -> str:
    """A test for each name and verdict. One that did not pass lists the findings that agree."""
    verdicts = [verdict for _, verdict, _ in cases]
    totals = {f"{tag}s": str(verdicts.count(verdict)) for verdict, tag in _TAGS.items()}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {"tests": str(len(cases)), **totals}, name="evenhand")
    for name, verdict, found in cases:
        case = SubElement(suite, "testcase", classname="evenhand", name=printable(name))
        if verdict in _TAGS:
            lines = [printable(f"{f.text} {f.aside}") for f in found if f.verdict is verdict]
            first = next(iter(lines), "")
            fault = SubElement(case, _TAGS[verdict], type=verdict.value, message=first)
            fault.text = "\n".join(lines)
    return str(tostring(root, "utf-8", xml_declaration=True).decode()) + "\n"
