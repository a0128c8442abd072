"""Writes results as JUnit XML, which CI servers read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from tokmote.support.display import printable


class JunitCase(NamedTuple):
    name: str
    failure: str = ""  # in a few words, if it failed
    details: str = ""  # of the failure
    skipped: str = ""  # the reason, if it counts as neither passed nor failed


class JunitSuite(NamedTuple):
    name: str
    cases: Sequence[JunitCase]
    seconds: float


def _suite_element(suite: JunitSuite) -> ElementTree.Element:
    element = ElementTree.Element(
        "testsuite",
        name=printable(suite.name),
        tests=str(len(suite.cases)),
        failures=str(sum(bool(case.failure) for case in suite.cases)),
        errors="0",
        skipped=str(sum(bool(case.skipped) for case in suite.cases)),
        time=f"{suite.seconds:.3f}",
    )
    for case in suite.cases:
        names = {"classname": printable(suite.name), "name": printable(case.name)}
        test = ElementTree.SubElement(element, "testcase", names)
        if case.failure:
            failure = ElementTree.SubElement(test, "failure", message=printable(case.failure))
            failure.text = printable(case.details)
        elif case.skipped:
            ElementTree.SubElement(test, "skipped", message=printable(case.skipped))
    return element


def junit_xml(name: str, suites: Iterable[JunitSuite]) -> bytes:
    root = ElementTree.Element("testsuites", name=name)
    root.extend(map(_suite_element, suites))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"
