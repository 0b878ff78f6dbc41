from contextlib import ExitStack

import pytest

from tests.lab.configs import Cluster, make_nodes
from tests.lab.netboot import BootServer
from tests.lab.site import LabSite


@pytest.fixture(scope="module")
def boot_servers():
    """A function that returns a healthy boot server for a DHCP daemon. Each server is built on first use."""
    with ExitStack() as stack:
        servers = {}

        def get_server(dhcp):
            if dhcp not in servers:
                site = LabSite(Cluster(make_nodes(masters=1, workers=2)), "dnsmasq", [dhcp], balancer=False)
                servers[dhcp] = BootServer(stack.enter_context(site))
            servers[dhcp].reset_files()
            servers[dhcp].configure_dhcp()
            return servers[dhcp]

        yield get_server


@pytest.fixture
def server(boot_servers):
    """A healthy boot server with ISC dhcpd."""
    return boot_servers("dhcpd")
