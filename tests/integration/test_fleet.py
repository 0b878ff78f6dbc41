"""Tests several clusters that share servers, as placeholder hosts in the group clusters."""

import json

import pytest

from tests.lab import configs
from tests.lab.large import make_large_site
from tests.lab.site import OLDEST_CORE

SECOND = configs.Cluster(
    [configs.LabNode("bootstrap", "bootstrap", 40), configs.LabNode("master-0", "master", 41)], api=4, apps=4
)


def configure_fleet(site):
    """Add three clusters: the lab's, one that the servers have no entries for, and one without install-config."""
    config = SECOND.build_install_config() | {"metadata": {"name": "two"}}
    (site.directory / "two.yaml").write_text(json.dumps(config))
    site.helper.run("ip address add 192.0.2.4/24 dev eth0")
    site.edit(configs.HAPROXY, "bind *:", "bind 192.0.2.2:")
    clusters = {
        "lost": {"preflight_install_config": "nowhere.yaml"},
        "one": site.variables,
        "../two": SECOND.build_variables() | {"preflight_install_config": "two.yaml"},
    }
    site.inventory |= clusters
    site.groups["clusters"] = list(clusters)
    site.variables = {}


def read_verdicts(site):
    summary = json.loads((site.directory / "preflight-report/summary.json").read_text())
    return summary["verdict"], {cluster["name"]: cluster["verdict"] for cluster in summary["clusters"]}


@pytest.mark.parametrize("environment", [{}, OLDEST_CORE], ids=["usual core", "oldest core"])
def test_one_broken_cluster_does_not_stop_the_others(site, environment):
    configure_fleet(site)
    run = site.run_preflight(environment=environment)
    assert read_verdicts(site) == ("not_ready", {"../two": "not_ready", "lost": "incomplete", "one": "ready"})
    assert (run.status, run.report, run.output.count("1 of 3 clusters are ready")) == (2, None, 1)
    assert (
        "nowhere.yaml: no such file"
        in run.output.rpartition("Publish the summary")[2].partition("Report the verdict")[0]
    )
    reports = {
        path.parent.name: json.loads(path.read_text()) for path in site.directory.glob("preflight-report/*/report.json")
    }
    assert {name: report["cluster"] for name, report in reports.items()} == {
        "one": "lab.example.test",
        "%2E.%2Ftwo": "two.example.test",
    }
    assert {"dhcp.offer", "dhcp.reservation"} <= {
        finding["id"] for finding in reports["one"]["findings"] if finding["status"] == "pass"
    }
    assert site.run_preflight("--limit=one", evidence="preflight-report", environment=environment).status == 0
    assert read_verdicts(site) == ("ready", {"one": "ready"})


@pytest.mark.soak
def test_fleet_repairs_of_shared_files_are_all_applied_and_undone_together(site):
    configure_fleet(site)
    site.drop_section("ignition")
    site.drop_lines(configs.ZONE, "api-int")
    site.inventory["lost"] = {"preflight_phase": "never"}
    before = site.read_server_files()
    site.remediate(only="dns,lb", resolvers="192.0.2.2")
    assert read_verdicts(site) == ("incomplete", {"lost": "incomplete", "one": "ready", "../two": "ready"})
    assert [site.run_dig(f"api-int.{name}.example.test") for name in ("lab", "two")] == [["192.0.2.2"], ["192.0.2.4"]]
    assert all(f"bind 192.0.2.{number}:22623" in site.helper.read(configs.HAPROXY) for number in (2, 4))

    # Only the clusters name their servers.
    for group in ("load_balancers", "dns_servers", "dhcp_servers"):
        site.inventory["one"][f"preflight_{group}"] = site.groups.pop(group)
    assert site.undo().status == 0
    after = site.read_server_files()
    assert {path for path in before if before[path] != after[path]} <= {configs.ZONE, configs.REVERSE}
    assert site.run_dig("api-int.lab.example.test") == site.run_dig("api-int.two.example.test") == []


def test_500_nodes_pass_despite_udp_loss():
    with make_large_site(500) as site:
        site.switch.drop_udp_packets(percent=5)
        run = site.run_preflight()
        assert run.failed == set()
        assert {"dns.node", "dns.ptr", "dhcp.reservation"} <= run.get_ids("pass")
        assert not {"dns.node", "dns.ptr"} & run.get_ids("skip", "warn")
