"""Claims as JUnit XML, which CI systems show as tests."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from comity.core.text import printable
from comity.report.claims import Judged


def junit_xml(name: str, claims: Sequence[Judged], folder: Path) -> bytes:
    counts = {"tests": str(len(claims)), "failures": str(sum(not claim.passes for claim in claims)), "errors": "0"}
    suite = SubElement(root := Element("testsuites", counts), "testsuite", counts, name=_text(name))
    for claim in claims:
        case = SubElement(suite, "testcase", classname=_text(claim.row["experiment"]), name=_text(claim.sentence))
        found = " ".join(
            filter(None, [f"{claim.row['verdict']}.", claim.evidence, claim.row["audit"], claim.row["note"]])
        )
        if claim.passes:
            SubElement(case, "system-out").text = _text(found)
            continue
        worst = f"\nWorst trial ({claim.worst[1]:g}): comity show {folder} {claim.worst[0]}" if claim.worst else ""
        SubElement(case, "failure", message=_text(found), type=claim.row["verdict"]).text = _text(found + worst)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _text(text: str) -> str:
    """XML cannot hold control characters, and a name might."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
