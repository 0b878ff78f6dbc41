"""Undo across two hosts: HAProxy on `helper` names its members by FQDN, and BIND runs on `ns1`."""

import json
import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import backups

from tests.integration.repairing import strip_serials
from tests.lab import direct
from tests.lab.configs import DOMAIN, HAPROXY, ZONE
from tests.lab.site import CHECKOUT
from tests.lab.undo import undo_site

RETIRE = CHECKOUT / "playbooks/retire.yml"
WORKER = f"worker-1.{DOMAIN}"


@pytest.fixture
def site(build):
    site = build(dns=None, dhcp=[])
    site.groups = {"load_balancers": ["helper"]}
    site.name_server = site.add_host("ns1", 53, "dns_servers")
    site.serve(site.name_server, "named", site.cluster.render_named())
    for host in site.hosts:
        host.write("/etc/resolv.conf", "nameserver 192.0.2.53\n")
    site.variables["preflight_resolvers"] = ["192.0.2.53"]
    site.rewrite(HAPROXY, re.sub(r"server (\S+) [\d.]+:", rf"server \1 \1.{DOMAIN}:", site.helper.read(HAPROXY)))
    return site


def read_files(site):
    return {host.name: strip_serials(site.read_server_files(host)) for host in (site.helper, site.name_server)}


def assert_daemons_are_valid_and_running(site):
    site.helper.run(f"haproxy -c -f {HAPROXY} && /etc/init.d/haproxy status")
    site.name_server.run("named-checkconf -z && /etc/init.d/named status")


def list_changed_hosts(run):
    return re.findall(r"(?m)^changed: \[(?:localhost -> )?([\w-]+)", run.output)


def remove_timestamps(site):
    """Make the backups look like those of an earlier release."""
    for host in (site.helper, site.name_server):
        for path in host.path("/var/lib/groundcrew").glob("*/*/change.json"):
            change = json.loads(path.read_text())
            for key in ("requested_at", "config", "validate_command", "settings"):
                change.pop(key, None)
            path.write_text(json.dumps(change))


def remove_worker(site):
    site.drop_lines(HAPROXY, "worker-1")
    site.name_server.run(f"sed -i /worker-1/d {ZONE} && rm /run/named/log && /etc/init.d/named stop")
    site.serve(site.name_server, "named", {})


def test_undo_of_retirement_restores_name_before_member(site):
    original_files = read_files(site)
    assert list_changed_hosts(site.run_playbook(RETIRE, retire="worker-1")) == ["helper", "ns1"]
    assert "worker-1" not in str(read_files(site))

    del site.groups["dns_servers"]
    assert "also edited ns1" in site.undo().output
    site.groups["dns_servers"] = ["ns1"]

    run = site.undo()
    assert run.status == 0
    assert list_changed_hosts(run) == ["ns1", "helper"]
    assert read_files(site) == original_files
    assert_daemons_are_valid_and_running(site)


def test_undo_of_repair_removes_member_before_name(site):
    remove_worker(site)
    site.add_host("spare", 54, "dhcp_servers")
    original_files = read_files(site)
    selection = {"only": "dns,lb", "fix": "dns,lb"}
    assert list_changed_hosts(site.remediate("--check", **selection)) == ["ns1", "helper"]
    assert list_changed_hosts(site.remediate(**selection)) == ["ns1", "helper"]
    assert WORKER in site.helper.read(HAPROXY)

    run = site.undo()
    assert run.status == 0
    assert list_changed_hosts(run) == ["helper", "ns1"]
    assert read_files(site) == original_files
    assert_daemons_are_valid_and_running(site)


@pytest.mark.parametrize("is_retirement", [pytest.param(True, id="retirement"), pytest.param(False, id="repair")])
def test_undo_without_timestamps_keeps_daemons_valid_after_each_step(site, is_retirement):
    if not is_retirement:
        remove_worker(site)
    original_files = read_files(site)
    if is_retirement:
        direct.remediate(site, retire="worker-1")
    else:
        direct.remediate(site, only="dns,lb", fix="dns,lb")
    assert (WORKER in site.helper.read(HAPROXY)) != is_retirement
    remove_timestamps(site)

    result = undo_site(site, after_step=lambda _: assert_daemons_are_valid_and_running(site))
    assert result == {"steps": ["ns1", "helper"] if is_retirement else ["helper", "ns1"]}
    assert read_files(site) == original_files


def test_second_undo_continues_after_failed_step(site):
    original_files = read_files(site)
    direct.remediate(site, retire="worker-1")
    retired_config = site.helper.read(HAPROXY)

    result = undo_site(site, after_step=lambda _: site.helper.write("/etc/resolv.conf", "nameserver 192.0.2.2\n"))
    assert result["steps"] == ["ns1"]
    assert "haproxy rejects the restored configuration" in result["msg"]
    assert site.helper.read(HAPROXY) == retired_config

    site.helper.write("/etc/resolv.conf", "nameserver 192.0.2.53\n")
    assert_daemons_are_valid_and_running(site)
    assert undo_site(site) == {"steps": ["helper"]}
    assert read_files(site) == original_files


def test_interleaved_hosts_are_undone_in_reverse_order(site, monkeypatch):
    """Two retirements under one run ID edit helper, ns1, helper and ns1, and each file twice."""
    run_id = backups.generate_run_id()
    monkeypatch.setattr(backups, "generate_run_id", lambda: run_id)
    original_files = read_files(site)
    for node in ("worker-1", "bootstrap"):
        direct.remediate(site, retire=node)
    assert site.undo("--check").status == 0

    result = undo_site(site, after_step=lambda _: assert_daemons_are_valid_and_running(site))
    assert result == {"steps": ["ns1", "helper", "ns1", "helper"]}
    assert read_files(site) == original_files
