"""The fixture that forbids I/O in rules must itself be able to fail."""

import os
from dataclasses import replace

from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, evaluate_checks


def test_file_access_in_rule_is_recorded(fake_site, recorded_io, monkeypatch):
    def check_with_io(site, causes):
        with open(os.devnull, "rb"):
            return iter(())

    site = fake_site.build_site()
    monkeypatch.setitem(CHECKS, "dns.api", replace(CHECKS["dns.api"], rule=check_with_io))
    evaluate_checks(site)
    assert [event for event, _ in recorded_io] == ["open"]
    recorded_io.clear()
