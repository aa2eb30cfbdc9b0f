"""A comparison as JUnit XML, which CI servers show as test results."""

import re
from xml.etree import ElementTree

from ddsq.advice.changes.comparison import Comparison, GateResult

_ELEMENTS = {GateResult.REGRESSION: "failure", GateResult.CANNOT_TELL: "error"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def junit_xml(comparison: Comparison) -> bytes:
    """A case for each gate and region. A regression is a failure, and what cannot be told is an error."""
    cases = [
        (
            "enough is measured in both",
            GateResult.CANNOT_TELL if comparison.doubts else GateResult.PASS,
            "; ".join(comparison.doubts),
        ),
        (
            "what worked still works",
            GateResult.REGRESSION if comparison.broken else GateResult.PASS,
            "\n".join(f"now fails: {each}" for each in comparison.broken),
        ),
    ]
    for change in comparison.gates:
        name = f"{change.gate.text} where {change.region}" if change.region else change.gate.text
        movers = [f"moved most: {each.text}" for each in comparison.movers if each.gate == change.gate]
        cases.append((name, change.finding, "\n".join([change.text, *movers])))
    findings = [finding for _, finding, _ in cases]
    counts = {
        "tests": str(len(cases)),
        "failures": str(findings.count(GateResult.REGRESSION)),
        "errors": str(findings.count(GateResult.CANNOT_TELL)),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=f"ddsq compare {comparison.old} {comparison.new}"
    )
    properties = ElementTree.SubElement(suite, "properties")
    for what, old, new in comparison.environment:
        ElementTree.SubElement(properties, "property", name=what, value=f"{old} -> {new}")
    for name, finding, text in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=f"ddsq.{comparison.new}", name=name)
        if finding in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[finding], message=text.partition("\n")[0]).text = text
        elif text:
            ElementTree.SubElement(case, "system-out").text = text
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, "unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_IN_XML.sub("?", xml)}\n'.encode()
