"""Constants and helpers for the repair tests."""

import re

import pytest

from tests.lab import direct
from tests.lab.configs import Cluster, make_nodes

MAC_0 = "52:54:00:00:00:11"
MAC_1 = "52:54:00:00:00:12"
OTHER_MAC = "52:54:00:00:09:99"
CLOUD_TEST_GROUP = pytest.mark.xdist_group("cloud")
API_INT = "api-int.lab.example.test"


def make_compact_cluster(**options):
    return Cluster(make_nodes(workers=0), **options)


def remediate_and_assert_changed(site, *arguments, **variables):
    run = site.remediate(*arguments, **variables)
    assert run.failed == set()
    assert run.status == 0
    assert {status for _, _, status in run.changes} == {"changed"}
    return run


def remediate_directly_and_assert_changed(site, **variables):
    """Remediate without Ansible, for tests of the editors and daemons."""
    run = direct.remediate(site, **variables)
    assert run.failed == set()
    assert {status for _, _, status in run.changes} == {"changed"}
    return run


def strip_serials(files):
    return {path: re.sub(rb"\d+(?= ; serial)", b"", content) for path, content in files.items()}


def query_serial(site):
    return int(site.controller.run("dig +short @192.0.2.2 example.test SOA").split()[2])
