import os
from contextlib import ExitStack

import pytest

from tests.lab.cloud import LabCloud
from tests.lab.configs import Cluster
from tests.lab.site import LabSite

pytest.register_assert_rewrite("tests.integration.repairing")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark all but the first case of each `rest_in_soak` test as `soak`."""
    seen_functions = set()
    for item in items:
        if not item.get_closest_marker("rest_in_soak"):
            continue
        if item.function in seen_functions:
            item.add_marker("soak")
        seen_functions.add(item.function)


@pytest.fixture(scope="session", autouse=True)
def lab_cache(tmp_path_factory):
    os.environ["GROUNDCREW_LAB_CACHE"] = str(tmp_path_factory.mktemp("warm"))


@pytest.fixture
def build():
    """A function that builds a LabSite, which is torn down after the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(LabSite(*arguments, **options))


@pytest.fixture(scope="session")
def running_cloud():
    """An OpenStack cloud. Mark its tests with CLOUD_TEST_GROUP, so that only one worker starts it."""
    with LabSite(Cluster([], api=5, apps=6), "dnsmasq", [], balancer=False) as site:
        yield LabCloud(site)


@pytest.fixture
def cloud(running_cloud):
    """A healthy project, which is restored after the test."""
    with running_cloud.isolate_test():
        yield running_cloud


@pytest.fixture
def site(build):
    """A healthy UPI site: BIND, ISC dhcpd and HAProxy on one helper."""
    return build()
