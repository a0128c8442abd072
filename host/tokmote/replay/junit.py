"""A replay's results as JUnit XML."""

from xml.etree import ElementTree

from tokmote.replay.results import CaseResult, SuiteResult, describe
from tokmote.support.display import printable


def _suite_element(result: SuiteResult) -> ElementTree.Element:
    suite = result.suite
    cases = result.cases or [CaseResult(case, None, result.not_run) for case in suite.cases]
    element = ElementTree.Element(
        "testsuite",
        name=printable(suite.name),
        tests=str(len(cases)),
        failures=str(sum(case.failure is not None for case in cases)),
        errors="0",
        skipped=str(sum(bool(case.not_run) for case in cases)),
        time=f"{result.seconds:.3f}",
    )
    for case in cases:
        names = {"classname": printable(suite.name), "name": printable(case.case.spec.name)}
        test = ElementTree.SubElement(element, "testcase", names)
        if case.failure:
            failure = ElementTree.SubElement(test, "failure", message=printable(case.failure.what))
            failure.text = printable(describe(suite, case.case, case.failure))
        elif case.not_run:
            ElementTree.SubElement(test, "skipped", message=printable(case.not_run))
    return element


def as_junit(results: list[SuiteResult]) -> bytes:
    root = ElementTree.Element("testsuites", name="tokmote replay")
    root.extend(map(_suite_element, results))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"
