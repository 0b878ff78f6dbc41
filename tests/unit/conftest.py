import sys
import traceback

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks

from tests.unit.fake_site import FakeSite


@pytest.fixture
def fake_site():
    """A healthy compact cluster."""
    return FakeSite()


@pytest.fixture(autouse=True)
def rules_do_no_io():
    """Fail the test if a rule accesses a file, a socket or a process."""
    _IO_IN_RULES.clear()
    yield
    assert _IO_IN_RULES == []


@pytest.fixture
def recorded_io():
    """The I/O events that rules have caused in this test."""
    return _IO_IN_RULES


def _record_io_in_rules(event, arguments):
    if event == "open" or event.startswith(("socket.", "subprocess.", "os.")):
        codes = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
        is_import = any("importlib" in code.co_filename for code in codes)
        if not is_import and any(code is evaluate_checks.__code__ for code in codes):
            _IO_IN_RULES.append((event, arguments))


_IO_IN_RULES = []
sys.addaudithook(_record_io_in_rules)
