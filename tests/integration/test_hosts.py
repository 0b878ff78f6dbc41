"""The live checks probe the resolvers, gateways and addresses in the hosts' static configuration."""

import json

from tests.lab import hosts
from tests.lab.direct import run_checks
from tests.unit.offline_checks import apply_overrides

NETWORK_CONFIG_PATHS = [f"hosts.{number}.networkConfig" for number in range(4)]


def configure_agent_install(site, changes=None):
    site.variables = {}
    site.install_config = apply_overrides(site.install_config, {"compute.0.replicas": 1})
    (site.directory / "agent-config.yaml").write_text(
        json.dumps(apply_overrides(hosts.make_agent_config(), changes or {}))
    )


def test_static_resolver_and_gateway_are_probed(site):
    only = "config,dns.resolver,dns.api,dns.api_int,net.gateway"
    site.add_host("router", 1, ssh=False)
    configure_agent_install(site)
    assert run_checks(site, only=only).faults == {}
    invalid_settings = {"dns-resolver.config.server": ["192.0.2.53"], "routes.config.0.next-hop-address": "192.0.2.254"}
    configure_agent_install(
        site, {f"{NETWORK_CONFIG_PATHS[1]}.{key}": value for key, value in invalid_settings.items()}
    )
    run = run_checks(site, only=only, timeout=1)
    assert {(finding["id"], finding["subject"]) for finding in run.get_findings(status="fail")} == {
        ("dns.resolver", "192.0.2.53"),
        ("net.gateway", "192.0.2.254"),
    }


def test_hosts_without_resolver_get_no_fallback_resolver(site):
    site.add_host("router", 1, ssh=False)
    configure_agent_install(site, {f"{host}.dns-resolver": None for host in NETWORK_CONFIG_PATHS})
    run = run_checks(site, timeout=1, skip="lb,time")
    assert run.failed == {"config.host_resolver"}
    assert run.report["plan"]["resolvers"] == []
    assert run.steps["address"] == "broken"
    assert run.steps["names"] != "proved"


def test_bare_metal_resolves_missing_vips_from_dns(site):
    site.variables = {}
    site.install_config["platform"] = {"baremetal": {}}
    only = "config.vips,net.vip_free"
    # api and *.apps both resolve to the helper's address.
    assert run_checks(site, only=only).faults == {"net.vip_free": "fail"}
    site.install_config["metadata"]["name"] = "other"
    assert run_checks(site, only=only).faults == {"config.vips": "fail"}


def test_new_node_is_checked_for_dns_record_and_address_conflict(site):
    nodes_config = {"hosts": [hosts.make_agent_host(31, "worker")]}
    site.helper.write("/srv/nodes-config.yaml", json.dumps(nodes_config))
    variables = {
        "installer_host": "helper",
        "nodes_config": "/srv",
        "only": "config,dns.node,dns.ptr,net.node_ip_free",
    }
    run = run_checks(site, **variables)
    assert run.failed == {"dns.node"}
    assert "node-31" in run.get_text("dns.node")
    site.add_host("squatter", 31, ssh=False)
    assert run_checks(site, **variables).faults["net.node_ip_free"] == "warn"
