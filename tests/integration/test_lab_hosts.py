"""Tests of the lab's Host class."""

from tests.integration.repairing import MAC_0
from tests.lab.neighbours import add_machine
from tests.lab.network import Host


def test_machine_answers_its_first_arp_request_with_its_final_mac(build, monkeypatch):
    """HAProxy's health checks cause such a request at any time, and the answer is cached for 15 to 45 s."""
    site = build(dns=None, dhcp=[], balancer=False)
    join = Host.join

    def join_and_request_mac(host, *arguments):
        join(host, *arguments)
        site.helper.run(": < /dev/tcp/192.0.2.11/6443", check=False)

    monkeypatch.setattr(Host, "join", join_and_request_mac)
    add_machine(site, 11, MAC_0)
    assert f"lladdr {MAC_0}" in site.helper.run("ip neighbour show 192.0.2.11")
