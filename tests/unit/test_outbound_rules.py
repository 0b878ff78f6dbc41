import random
import struct

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes import ntp, vrrp
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.net.addresses import compute_router_ids
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import no_proxy
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import CONTROLLER

from tests.lab.outbound import CONTENT, MIRROR_NAME, RELEASE, make_mirror_list, make_pull_secret

PROXY = {"httpsProxy": "http://192.0.2.8:3128"}


@pytest.fixture
def fake_site(fake_site):
    """A site that installs from a mirror, and has a time server."""
    fake_site.areas = "net,time,proxy,registry,host"
    fake_site.install_config |= {"imageDigestSources": make_mirror_list(), "pullSecret": make_pull_secret()}
    fake_site.records[MIRROR_NAME] = ["192.0.2.6"]
    fake_site.variables |= {"version": "4.16", "ntp_servers": "192.0.2.9"}
    fake_site.times = {"192.0.2.9": ["synchronised"]}
    return fake_site


@pytest.mark.parametrize(
    ("tables", "faults"),
    [
        pytest.param({}, {}, id="healthy"),
        pytest.param({"macs": {}}, {"net.gateway": "fail"}, id="gateway unresponsive"),
        pytest.param({"paths": {"192.0.2.6": {"largest_answered": 1400}}}, {"net.mtu": "fail"}, id="MTU black hole"),
        pytest.param(
            {"paths": {"192.0.2.6": {"largest_answered": 1400, "limit": 1400}}},
            {"net.mtu": "warn"},
            id="smaller MTU reported",
        ),
        pytest.param(
            {"paths": {"192.0.2.6": {"link_mtu": 9000, "limit": 9000}}}, {"net.mtu": "warn"}, id="jumbo frames dropped"
        ),
        pytest.param(
            {"paths": {"192.0.2.6": {"largest_answered": 84, "small_answers": 1}}}, {}, id="ping rate-limited"
        ),
        pytest.param({"times": {"192.0.2.9": ["unsynchronised"]}}, {"time.ntp": "fail"}, id="NTP unsynchronised"),
        pytest.param({"times": {"192.0.2.9": ["denied"]}}, {"time.ntp": "fail"}, id="NTP denied"),
        pytest.param({"times": {"192.0.2.9": ["busy"]}}, {}, id="NTP rate-limited"),
        pytest.param({"times": {"192.0.2.9": ["synchronised", 0, 2.9]}}, {}, id="root distance within limit"),
        pytest.param(
            {"times": {"192.0.2.9": ["synchronised", 0, 10]}}, {"time.ntp": "fail"}, id="root distance over limit"
        ),
        pytest.param({"times": {"192.0.2.9": ["synchronised", 300]}}, {"time.skew": "fail"}, id="NTP 300 s ahead"),
        pytest.param({"clocks": {"helper": 20}}, {}, id="host 20 s ahead"),
        pytest.param({"clocks": {"helper": 45}}, {"time.skew": "warn"}, id="host 45 s ahead"),
        pytest.param(
            {"clocks": {CONTROLLER: -14 * 3600}, "times": {"192.0.2.9": ["synchronised", 14 * 3600]}},
            {"time.skew": "fail"},
            id="controller 14 h behind",
        ),
        pytest.param({"failure": ("connect", "refused")}, {"registry.tls": "fail"}, id="registry refuses"),
        pytest.param({"failure": ("http", "404")}, {"registry.tls": "fail"}, id="registry returns 404"),
        pytest.param({"outcomes": {RELEASE: "login_refused"}}, {"registry.auth": "fail"}, id="credentials rejected"),
        pytest.param(
            {"outcomes": {RELEASE: "missing", CONTENT: "missing"}},
            {"registry.release": "fail"},
            id="all images missing",
        ),
        pytest.param({"outcomes": {RELEASE: "denied"}}, {"registry.release": "fail"}, id="release denied"),
        pytest.param({"outcomes": {CONTENT: "missing"}}, {"registry.release": "warn"}, id="content image missing"),
        pytest.param({"outcomes": {RELEASE: "unclear"}}, {"registry.release": "error"}, id="unclear registry response"),
    ],
)
def test_probe_result_faults(fake_site, tables, faults):
    vars(fake_site).update(tables)
    assert fake_site.get_worst_statuses() == faults


def test_timeout_from_an_external_vantage_only_warns(fake_site):
    fake_site.addresses[CONTROLLER] = "203.0.113.3"
    fake_site.failure = ("connect", "filtered")
    fake_site.areas = "registry"
    assert fake_site.get_worst_statuses() == {"registry.tls": "warn"}


def test_unresponsive_gateway_is_the_root_cause_for_routed_servers(fake_site):
    fake_site.macs = {}
    fake_site.failure = ("proxy", "no_route")
    fake_site.times = {"203.0.113.9": ["no_route"]}
    fake_site.install_config["proxy"] = {"httpsProxy": "http://203.0.113.8:3128", "noProxy": "lab.example.test"}
    fake_site.variables["ntp_servers"] = "203.0.113.9"
    fake_site.ports = {5000: "no_route"}
    assert fake_site.get_worst_statuses() == {"net.gateway": "fail"}


def test_node_and_outvoted_time_servers_do_not_fail(fake_site):
    fake_site.times = {
        "192.0.2.11": ["no_route"],
        "192.0.2.7": ["synchronised", 0],
        "192.0.2.8": ["synchronised", 0],
        "192.0.2.9": ["synchronised", 3600],
    }
    fake_site.variables["ntp_servers"] = list(fake_site.times)
    assert fake_site.get_worst_statuses() == {"time.skew": "warn"}


def test_jumbo_nodes_with_a_default_mtu_vantage_warn_and_skip(fake_site):
    fake_site.settings.mtu = 9000
    fake_site.paths = {"192.0.2.2": {"link_mtu": 9000, "limit": 9000}}
    assert fake_site.get_worst_statuses() == {"net.mtu": "warn"}
    assert fake_site.get_statuses("net.mtu") == {"warn", "skip"}


def test_dotted_name_resolves_through_a_search_domain(fake_site):
    fake_site.settings.search = ["corp.test"]
    fake_site.records["registry.example.test.corp.test"] = fake_site.records.pop(MIRROR_NAME)
    assert fake_site.get_worst_statuses() == {}


def test_inferred_registry_only_warns(fake_site):
    del fake_site.install_config["imageDigestSources"]
    assert fake_site.get_worst_statuses() == {"registry.dns": "warn"}
    fake_site.install_config["pullSecret"] = make_pull_secret(registry="quay.io")
    assert fake_site.get_worst_statuses() == {"registry.dns": "fail"}


@pytest.mark.parametrize(
    ("exceptions", "mirror_port", "faults"),
    [
        pytest.param(".example.test", "open", {}, id="parent domain"),
        pytest.param("*", "open", {}, id="wildcard"),
        pytest.param(MIRROR_NAME, "open", {"proxy.no_proxy": "fail"}, id="only mirror"),
        pytest.param("lab.example.test", "open", {"proxy.no_proxy": "fail"}, id="only cluster"),
        pytest.param("lab.example.test", "refused", {}, id="mirror needs proxy"),
    ],
)
def test_no_proxy_must_cover_cluster_and_reachable_mirror(fake_site, exceptions, mirror_port, faults):
    fake_site.install_config["proxy"] = {**PROXY, "noProxy": exceptions}
    fake_site.ports = {5000: mirror_port}
    assert fake_site.get_worst_statuses() == faults
    fake_site.areas = "proxy.no_proxy"
    assert fake_site.get_worst_statuses() == faults


def test_unused_proxy_fails_only_on_a_non_http_response(fake_site):
    fake_site.install_config["proxy"] = {**PROXY, "noProxy": ".example.test"}
    fake_site.areas = "proxy"
    fake_site.failure = ("tunnel", "an answer that is not HTTP")
    assert fake_site.get_worst_statuses() == {"proxy.reachable": "fail"}
    fake_site.failure = ("tunnel", "403")
    assert fake_site.get_worst_statuses() == {}


@pytest.mark.parametrize(
    ("host", "entry", "is_direct"),
    [
        pytest.param("a.corp.test", "corp.test", True, id="subdomain"),
        pytest.param("corp.test", "corp.test", True, id="exact domain"),
        pytest.param("corp.test", ".corp.test", False, id="leading dot excludes apex"),
        pytest.param("a.corp.test", "*.corp.test", True, id="wildcard prefix"),
        pytest.param("acorp.test", "corp.test", False, id="partial label"),
        pytest.param("a.corp.test", " A.Corp.Test:443", True, id="case and whitespace"),
        pytest.param("a.corp.test", "a.corp.test:80", False, id="other port"),
        pytest.param("192.0.2.9", "192.0.2.0/24", True, id="CIDR"),
        pytest.param("192.0.2.9", "2.9", False, id="address suffix"),
        pytest.param("2001:db8::9", "2001:db8:0::9", True, id="IPv6 spelling"),
        pytest.param("127.0.0.2", "", True, id="loopback"),
    ],
)
def test_no_proxy_matching_equals_go(host, entry, is_direct):
    assert no_proxy.should_bypass_proxy(host, 443, [entry]) == is_direct


@pytest.mark.parametrize(
    ("samples", "milliseconds", "status"),
    [
        pytest.param(900, 9.9, "pass", id="fast"),
        pytest.param(3, 900, "fail", id="slow"),
        pytest.param(3, 1, "skip", id="too few samples"),
    ],
)
def test_disk_status_by_latency_and_sample_count(fake_site, samples, milliseconds, status):
    assert fake_site.get_statuses("host.disk") == {"skip"}
    fake_site.variables["disk_path"] = "/var/lib"
    fake_site.disk = {"samples": samples, "milliseconds_99": milliseconds}
    assert fake_site.get_statuses("host.disk") == {status}


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        pytest.param("lab", [51, 146], id="lab"),
        pytest.param("ostest", [14, 93], id="ostest"),
        pytest.param("prod-east-1", [79, 222], id="prod-east-1"),
    ],
)
def test_vrrp_ids_are_those_that_baremetal_runtimecfg_computes(name, ids):
    assert list(compute_router_ids(name)) == ids


@pytest.mark.parametrize(
    ("sender", "router_id", "virtual_address", "phase", "faults"),
    [
        pytest.param("192.0.2.70", 51, "192.0.2.71", "before", {"net.vrrp": "fail"}, id="API ID"),
        pytest.param("192.0.2.70", 146, "192.0.2.71", "installed", {"net.vrrp": "fail"}, id="ingress ID"),
        pytest.param("192.0.2.70", 52, "192.0.2.71", "before", {}, id="other ID"),
        pytest.param("fe80::70", 51, "2001:db8::71", "before", {}, id="other family"),
        pytest.param("192.0.2.11", 51, "192.0.2.15", "bootstrap", {}, id="cluster's own router"),
        pytest.param(
            "192.0.2.11", 51, "192.0.2.15", "before", {"net.vip_free": "fail"}, id="VIP in use before install"
        ),
    ],
)
def test_vrrp_id_conflicts(fake_site, sender, router_id, virtual_address, phase, faults):
    fake_site.install_config["platform"] = {"baremetal": {"apiVIPs": ["192.0.2.15"], "ingressVIPs": ["192.0.2.16"]}}
    fake_site.routers = [vrrp.VrrpRouter(sender, "52:54:00:00:00:70", router_id, [virtual_address])]
    fake_site.macs[virtual_address] = ["52:54:00:00:00:70"]
    fake_site.variables["phase"] = phase
    assert fake_site.get_worst_statuses() == faults


def test_vrrp_parser_tolerates_corrupt_packets():
    header = bytes.fromhex("4500002800000000ff700000c0000246e0000012")
    packet = header + bytes.fromhex("2133640100010000c0000247") + bytes(8)
    rng = random.Random(8)
    assert vrrp.parse_advertisement(packet, "m") == vrrp.VrrpRouter("192.0.2.70", "m", 51, ["192.0.2.71"])
    for _ in range(3000):
        corrupt_packet = bytes(rng.randrange(256) if rng.random() < 0.1 else byte for byte in packet * 2)
        router = vrrp.parse_advertisement(corrupt_packet[: rng.randrange(81)], "m")
        assert router is None or all(router.virtual_addresses)


def test_root_distance_is_parsed_from_the_ntp_reply():
    reply = struct.pack("!4B2I36x", 0x24, 1, 0, 0, 1 << 16, 10 << 16)
    assert ntp._parse_reply(ntp.TimeServer("192.0.2.9"), reply, 0).root_distance == 10.5
