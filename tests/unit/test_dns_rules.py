import pytest

from tests.lab.configs import DOMAIN, Cluster, make_nodes
from tests.unit.fake_site import FakeSite, get_reverse_name

API, API_INT, APPS, MASTER = (f"{name}.{DOMAIN}" for name in ("api", "api-int", "*.apps", "master-0"))


def apply_record_changes(records, changes):
    """Set each name in `changes` to its values in `records`. None deletes the name."""
    for name, values in changes.items():
        if values is None:
            del records[name]
        else:
            records[name] = values


@pytest.mark.parametrize(
    ("changes", "faults"),
    [
        pytest.param({}, {}, id="healthy"),
        pytest.param({API: None}, {"dns.api": "fail"}, id="api missing"),
        pytest.param({API: ["192.0.2.9"]}, {"dns.api": "fail"}, id="api wrong"),
        pytest.param({API: ["2001:db8::2"]}, {"dns.api": "fail"}, id="api only IPv6"),
        pytest.param({API: ["192.0.2.2", "2001:db8::2"]}, {"dns.family": "warn"}, id="api with extra AAAA"),
        pytest.param({API_INT: ["192.0.2.2", "192.0.2.9"]}, {"dns.api_int": "fail"}, id="api-int with extra address"),
        pytest.param({APPS: None}, {"dns.apps": "fail"}, id="apps missing"),
        pytest.param({f"*.{DOMAIN}": ["192.0.2.2"]}, {"dns.wildcard": "fail"}, id="cluster wildcard"),
        pytest.param({"*.example.test": ["192.0.2.2"]}, {"dns.wildcard": "fail"}, id="parent wildcard"),
        pytest.param({MASTER: None}, {"dns.node": "fail"}, id="node missing"),
        pytest.param({MASTER: ["192.0.2.11", "192.0.2.9"]}, {"dns.node": "fail"}, id="node with extra address"),
        pytest.param({get_reverse_name("192.0.2.11"): None}, {"dns.ptr": "fail"}, id="PTR missing"),
        pytest.param({get_reverse_name("192.0.2.11"): ["other.example.test."]}, {"dns.ptr": "fail"}, id="PTR wrong"),
        pytest.param(
            {get_reverse_name("192.0.2.11"): [f"etcd-0.{DOMAIN}.", f"{MASTER}."]}, {}, id="PTR with extra name"
        ),
        pytest.param({get_reverse_name("192.0.2.2"): None}, {"dns.ptr": "warn"}, id="API PTR missing"),
        # A node with a short name may be in another domain.
        pytest.param(
            {
                MASTER: None,
                "master-0.example.test": ["192.0.2.11"],
                get_reverse_name("192.0.2.11"): ["master-0.example.test."],
            },
            {},
            id="node in another domain",
        ),
    ],
)
def test_record_faults_with_planned_addresses(fake_site, changes, faults):
    apply_record_changes(fake_site.records, changes)
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("changes", "faults"),
    [
        pytest.param({API_INT: ["192.0.2.9"]}, {}, id="api-int on another address"),
        pytest.param({API: ["127.0.0.1"]}, {"dns.api": "fail", "dns.ptr": "warn"}, id="api on loopback"),
        pytest.param({API_INT: ["192.0.2.10"]}, {"dns.api_int": "fail"}, id="api-int on a node"),
        pytest.param({APPS: ["192.0.2.11", "192.0.2.12"]}, {"dns.apps": "warn"}, id="apps on nodes"),
    ],
)
def test_record_faults_with_inferred_addresses(fake_site, changes, faults):
    fake_site.variables = {"nodes": fake_site.variables["nodes"], "only": "dns"}
    apply_record_changes(fake_site.records, changes)
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("changes", "faults"),
    [
        pytest.param({}, {}, id="healthy"),
        pytest.param({MASTER: ["192.0.2.11"]}, {"dns.family": "fail"}, id="node without AAAA"),
        pytest.param({APPS: ["192.0.2.2", "2001:db8::9"]}, {"dns.apps": "fail"}, id="apps with wrong AAAA"),
        pytest.param({get_reverse_name("2001:db8::11"): None}, {"dns.ptr": "warn"}, id="IPv6 PTR missing"),
    ],
)
def test_dual_stack_record_faults(changes, faults):
    fake_site = FakeSite(Cluster(make_nodes(workers=0), families=(4, 6)))
    fake_site.variables["only"] = "dns"
    apply_record_changes(fake_site.records, changes)
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("nameservers", "for_nodes", "faults"),
    [
        pytest.param(["192.0.2.2", "192.0.2.53"], ["192.0.2.2"], {"dns.resolver": "warn"}, id="installer fallback"),
        pytest.param(["192.0.2.53"], ["192.0.2.2"], {"dns.resolver": "fail"}, id="only installer resolver"),
        pytest.param(["192.0.2.2"], ["192.0.2.2", "192.0.2.53"], {"dns.resolver": "fail"}, id="node resolver"),
    ],
)
def test_unresponsive_resolver_status_depends_on_its_clients(fake_site, nameservers, for_nodes, faults):
    fake_site.nameservers = nameservers
    fake_site.settings.resolvers = for_nodes
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("state", "status"),
    [pytest.param("closed", "warn", id="reachable"), pytest.param("filtered", "fail", id="unreachable")],
)
def test_split_dns_only_warns_if_both_addresses_accept_connections(fake_site, state, status):
    fake_site.variables = {"only": "dns.agreement,dns.api"}
    fake_site.nameservers = ["192.0.2.53"]
    fake_site.ports[6443] = state
    fake_site.resolvers["192.0.2.53"] = {**fake_site.records, API: ["203.0.113.2"]}
    assert fake_site.get_worst_statuses() == {"dns.agreement": status}


def test_installer_host_needs_no_api_int(fake_site):
    fake_site.nameservers = ["192.0.2.53"]
    fake_site.resolvers["192.0.2.53"] = {name: fake_site.records[name] for name in (API, APPS)}
    assert fake_site.get_worst_statuses() == {}


def test_external_vantage_only_warns_about_node_only_names(fake_site):
    fake_site.addresses["controller"] = "203.0.113.3"
    fake_site.hosts.dhcp_servers = []
    apply_record_changes(fake_site.records, {API_INT: None, MASTER: None})
    assert fake_site.get_worst_statuses() == {"dns.api_int": "warn", "dns.node": "warn"}


@pytest.mark.parametrize(
    ("search", "faults"),
    [
        pytest.param([DOMAIN, "example.test"], {}, id="no wildcard"),
        pytest.param([f"apps.{DOMAIN}"], {"dns.search_domain": "fail"}, id="apps domain"),
    ],
)
def test_search_domain_fails_only_with_a_wildcard(fake_site, search, faults):
    fake_site.settings.search = search
    assert fake_site.get_worst_statuses() == faults


def test_unknown_search_domains_are_skipped(fake_site):
    fake_site.privileged = False
    fake_site.hosts.dhcp_servers = []
    assert fake_site.get_statuses("dns.search_domain") == {"skip"}


def test_second_resolver_without_the_zone_is_one_root_cause(fake_site):
    fake_site.settings.resolvers = ["192.0.2.2", "192.0.2.53"]
    fake_site.resolvers["192.0.2.53"] = {}
    assert fake_site.get_worst_statuses() == {"dns.api": "fail", "dns.agreement": "fail"}
