"""A DHCP server works if it offers each node its address, a router in its subnet and a resolver."""

import ipaddress
import os
import socket
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import pytest

from tests.integration.differential import VerdictSummary, find_mismatches, make_seed_batches
from tests.integration.differential.dhcp_configs import CLUSTER, DhcpConfigGenerator
from tests.lab.network import Host, Switch, wait_until
from tests.unit.offline_checks import build_install_config, run_offline_checks

VARIABLES = {name.removeprefix("preflight_"): value for name, value in CLUSTER.build_variables().items()}
VARIABLES |= {"only": "dhcp.offer,dhcp.reservation,dhcp.options,dhcp.lease_time", "addressing": "dhcp"}
COMMANDS = {
    "dhcpd": "dhcpd -f -q --no-pid -lf {0}/leases -cf {0}/dhcp.conf",
    "kea": "env KEA_LOCKFILE_DIR=none KEA_PIDFILE_DIR={0} kea-dhcp4 -c {0}/dhcp.conf",
    "dnsmasq": "dnsmasq --no-daemon -C {0}/dhcp.conf",
}
MASK = 1
ROUTERS = 3
RESOLVERS = 6
LEASE = 51


@contextmanager
def run_daemon(server, kind, directory):
    """Run the daemon `kind` with the config in `directory`, and yield whether it has started."""
    (directory / "leases").write_text("")
    with server.enter_network():
        command = COMMANDS[kind].format(directory).split()
        daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with daemon:
        try:
            wait_until(lambda: daemon.poll() is not None or server.is_listening("udp", 67), kind)
            yield daemon.poll() is None
        finally:
            daemon.kill()
    for pid_file in directory.glob("*.pid"):
        pid_file.unlink()


def build_discover(transaction_id, mac):
    header = struct.pack(
        "!4B4s2H16x16s192x", 1, 1, 6, 0, transaction_id, 0, 0x8000, bytes.fromhex(mac.replace(":", ""))
    )
    cookie_and_options = bytes([99, 130, 83, 99, 53, 1, 1, 55, 3, MASK, ROUTERS, RESOLVERS, 255])
    return (header + cookie_and_options).ljust(300, b"\0")


def parse_options(packet):
    options = {}
    offset = 240
    while packet[offset] != 255:
        end = offset + 2 + packet[offset + 1]
        options[packet[offset]] = packet[offset + 2 : end]
        offset = end
    return options


def request_offers(client, timeout):
    """Return the offered address and options by node."""
    nodes_by_transaction = {os.urandom(4): node for node in CLUSTER.nodes}
    offers = {}
    with client.enter_network(), socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
        udp_socket.bind(("", 68))
        udp_socket.settimeout(timeout / 3)
        deadline = time.monotonic() + timeout
        while len(offers) < len(nodes_by_transaction) and time.monotonic() < deadline:
            for transaction_id, node in nodes_by_transaction.items():
                udp_socket.sendto(build_discover(transaction_id, node.mac), ("<broadcast>", 67))
            with suppress(TimeoutError):
                while len(offers) < len(nodes_by_transaction):
                    packet = udp_socket.recv(1500)
                    node = nodes_by_transaction.get(packet[4:8])
                    if node:
                        offers[node] = (socket.inet_ntoa(packet[16:20]), parse_options(packet))
    return offers


def find_offer_failure(offers):
    for node in CLUSTER.nodes:
        address, options = offers.get(node, ("nothing", {}))
        if address != node.get_ip():
            return f"{node.name} is offered {address}"
        network = ipaddress.ip_network((address, socket.inet_ntoa(options[MASK])), strict=False)
        if ipaddress.ip_address(options.get(ROUTERS, bytes(4))[:4]) not in network:
            return f"{node.name} gets no router in its subnet"
        if options.get(RESOLVERS, b"\x7f")[0] == 127:
            return f"{node.name} gets no resolver"
    return None


def pair_findings_with_failures(findings, offers):
    offer_findings = [finding for finding in findings if finding.id != "dhcp.lease_time"]
    results = {"offers": (offer_findings, find_offer_failure(offers))}
    if all(offers.get(node, [""])[0] == node.get_ip() for node in CLUSTER.nodes):
        # A short lease is only a warning, but it must be predicted as exactly as a failure.
        lease_findings = [
            replace(finding, status="fail") if finding.status == "warn" and not finding.uncertainty else finding
            for finding in findings
            if finding.id == "dhcp.lease_time"
        ]
        short_leases = [
            node.name for node, (_, options) in offers.items() if int.from_bytes(options[LEASE], "big") < 3600
        ]
        results["leases"] = (lease_findings, short_leases)
    return results


@pytest.mark.parametrize("seeds", make_seed_batches(in_ci=25, in_soak=500), ids=str)
def test_offline_verdict_matches_dhcp_server(tmp_path, record_property, seeds):
    summary = VerdictSummary(record_property)
    path = tmp_path / "dhcp.conf"
    with ExitStack() as stack:
        switch = Switch()
        server = Host("server")
        client = Host("client")
        for device in (switch, server, client):
            stack.callback(device.stop)
        server.join(switch, "192.0.2.2/24")
        client.join(switch, "192.0.2.3/24")
        for seed in seeds:
            generator = DhcpConfigGenerator(seed)
            config_text = generator.render_config()
            path.write_text(config_text)
            files = {generator.daemon: str(path)}
            findings = run_offline_checks(tmp_path, build_install_config(), **VARIABLES, files=files)
            findings = [finding for finding in findings if "no DHCP request. According to its" not in finding.summary]
            with run_daemon(server, generator.daemon, tmp_path) as has_started:
                for timeout in (0.6, 4):
                    offers = request_offers(client, timeout) if has_started else {}
                    results = pair_findings_with_failures(findings, offers)
                    if not find_mismatches(results):
                        break
            summary.add_result(seed, config_text, results)
    summary.assert_no_mismatches()
