"""Offline runs on file copies, and runs on saved evidence."""

import json
import shutil
import sys

import pytest

from tests.lab import configs
from tests.lab.outbound import LabMirror, add_proxy, add_time_server
from tests.lab.site import CHECKOUT

# As sitecustomize.py, this is loaded by every Python process of a run.
SOCKET_AUDIT_HOOK = """
import os, socket, sys
def watch(event, arguments):
    is_network = event == "socket.__new__" and arguments[1] not in (socket.AF_UNIX, -1)
    is_lookup = event.startswith(("socket.getaddr", "socket.gethostby", "socket.getnameinfo"))
    # Ansible parses this address as it starts.
    if is_network or (is_lookup and arguments[0] != "127.0.0.1"):
        with open(os.path.dirname(__file__) + "/sockets", "a") as log:
            log.write(f"{event} {arguments}\\n")
sys.addaudithook(watch)
"""
LAYOUTS = {
    "dhcpd": ("named", {"dhcpd": configs.DHCPD, "zones": [configs.ZONE, configs.REVERSE]}),
    "kea-dhcp4": ("named", {"kea": configs.KEA, "zones": {"example.test": configs.ZONE}}),
    "dnsmasq": ("dnsmasq", {"dnsmasq": configs.DNSMASQ}),
}


def install_socket_audit_hook(site):
    (site.directory / "sitecustomize.py").write_text(SOCKET_AUDIT_HOOK)
    return {"environment": {"PYTHONPATH": str(site.directory)}}


def read_tx_packet_counts(host):
    return host.run("cat /sys/class/net/{eth0,lo}/statistics/tx_packets")


def copy_server_files(site, files):
    """Copy the helper's `files` (a path, list or dict) to the controller, and return the paths of the copies."""
    if isinstance(files, str):
        return str(shutil.copy(site.helper.path(files), site.directory))
    if isinstance(files, list):
        return [copy_server_files(site, path) for path in files]
    return {key: copy_server_files(site, paths) for key, paths in files.items()}


@pytest.mark.parametrize("dhcp", LAYOUTS)
@pytest.mark.rest_in_soak
def test_files_are_checked_and_repaired_without_a_socket(build, dhcp):
    dns, files = LAYOUTS[dhcp]
    site = build(configs.Cluster(configs.make_nodes(workers=0)), dns, [dhcp])
    files = {**files, "haproxy": configs.HAPROXY}
    site.skipped = []
    # The kernel sends IPv6 packets on its own, which would change the packet counts.
    site.controller.run("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6")
    variables = {"offline": True, **install_socket_audit_hook(site)}
    packet_counts = read_tx_packet_counts(site.controller)
    assert site.run_preflight(files=copy_server_files(site, files), **variables).faults == {}

    site.drop_section("ignition")
    site.drop_lines(configs.ZONE if dns == "named" else configs.DNSMASQ, "api-int")
    lease_config_path = next(path for path in (configs.DHCPD, configs.KEA, configs.DNSMASQ) if path in files.values())
    old_lease, new_lease = ("4h", "10m") if dhcp == "dnsmasq" else ("14400", "600")
    site.edit(lease_config_path, old_lease, new_lease)
    variables["files"] = copy_server_files(site, files)
    server_files = site.read_server_files()
    faults = {"lb.listener": "fail", "dns.api_int": "fail", "dhcp.lease_time": "warn"}
    assert site.run_preflight(**variables).faults == faults
    run = site.remediate(**variables)
    assert run.faults == {}
    assert run.status == 2
    assert {change[1:] for change in run.changes} == {("local-files", "changed")}
    assert run.report["verdict"] == "incomplete"
    assert site.read_server_files() == server_files
    assert read_tx_packet_counts(site.controller) == packet_counts
    assert not (site.directory / "sockets").exists(), (site.directory / "sockets").read_text()

    # Checks of the real servers give the same results, before and after the repaired files are installed.
    assert site.run_preflight(only="dns,lb,dhcp", **install_socket_audit_hook(site)).faults == faults
    assert (site.directory / "sockets").exists()
    for path in site.owners:
        if (copy := site.directory / path.rpartition("/")[2]).exists():
            site.rewrite(path, copy.read_text())
    assert site.run_preflight(only="dns,lb,dhcp").faults == {}
    assert site.undo().status == 0
    assert site.run_preflight(**variables).faults == faults


def test_saved_evidence_reproduces_the_findings(site):
    LabMirror(site).serve(names=())
    add_proxy(site)
    add_time_server(site, offset="+90")
    site.drop_section("ignition")
    site.drop_lines(configs.ZONE, "master-1")
    site.edit(configs.DHCPD, "14400", "600")
    first_run = site.run_preflight()
    assert {"registry.tls", "time.skew", "lb.listener", "dns.node", "dhcp.lease_time"} <= set(first_run.faults)
    evidence_path = shutil.move(site.directory / "preflight-report/evidence.json", site.directory / "saved.json")
    text = evidence_path.read_text()
    assert not any(secret in text for secret in (configs.PULL_SECRET, configs.STATS_PASSWORD, configs.TSIG_SECRET))

    (site.directory / "install-config.yaml").unlink()
    site.install_config = None
    site.variables = {}
    replayed_run = site.run_preflight(evidence="saved.json", **install_socket_audit_hook(site))
    assert replayed_run.report == first_run.report
    assert replayed_run.status == 2
    assert not (site.directory / "sockets").exists()
    assert "Nothing is repaired on saved evidence" in site.remediate(evidence="saved.json").output
    evidence_path.write_text(text[: len(text) // 2])
    assert "not valid JSON" in site.run_preflight(evidence="saved.json").output
    assert json.loads(text)["schema"] == 1


def test_offline_demo_repairs_its_faults(site):
    process = site.run_tool(sys.executable, "-m", "tests.lab.demo", "--offline", directory=CHECKOUT)
    assert process.returncode == 0, process.stdout
    assert process.stdout.count("REPAIRED") == 3, process.stdout
    assert site.controller.run("ls /var/lib/groundcrew") == ""


def test_invalid_config_is_not_edited(site):
    site.drop_section("ignition")
    text = site.helper.read(configs.HAPROXY).replace("    bind *:443", "\u00a0\u00a0bind *:443")
    path = site.directory / "haproxy.cfg"
    path.write_text(text)
    run = site.remediate(files={"haproxy": str(path)}, offline=True, only="lb")
    assert run.status
    assert "U+00A0" in run.get_text("lb.config")
    assert path.read_text() == text
