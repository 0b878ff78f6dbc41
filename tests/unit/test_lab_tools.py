"""`make integration` installs only the tools that tests/lab/tools.py lists, so a warm cache would hide an omission."""

import re

import pytest

from tests.lab.tools import TOOL_PATTERNS, find_tools
from tests.unit.fake_site import CHECKOUT

EXPECTED_TOOLS = {
    "tests.lab.site.LabSite": [],
    "tests.lab.site.OLDEST_CORE": ["oldest-core"],
    "tests.lab.netboot.get_pxelinux_path": [],
    "tests.lab.demo.run_lab_demo": ["lab-boot"],
    "tests.integration.conftest.running_cloud": ["lab-openstack"],
    "tests.integration.test_kerberos.test_gss_tsig_update_adds_and_retires_records": ["lab-domain"],
}


@pytest.mark.parametrize("name", EXPECTED_TOOLS)
def test_tools_are_found_through_references(name):
    assert find_tools([name]) == EXPECTED_TOOLS[name]


def test_every_optional_makefile_tool_has_a_pattern():
    targets = re.search(r"(?m)^LAB := .*,(.*)\)$", (CHECKOUT / "Makefile").read_text())[1]
    assert sorted(targets.split()) == sorted(TOOL_PATTERNS)


def test_every_pattern_matches_a_lab_test():
    names = []
    for path in (CHECKOUT / "tests/integration").rglob("*.py"):
        module = ".".join(path.relative_to(CHECKOUT).with_suffix("").parts)
        names += [f"{module}.{name}" for name in re.findall(r"(?m)^def (\w+)", path.read_text())]
    assert find_tools(names) == sorted(TOOL_PATTERNS)
