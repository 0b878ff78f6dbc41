"""No edit without verified ownership: boot entries, retirements, second listeners and added nodes."""

import json
from dataclasses import replace

import pytest

from tests.integration.repairing import API_INT, make_compact_cluster
from tests.lab import configs, daemons, fresh, hosts, netboot
from tests.lab import install_directory as installer
from tests.lab.configs import DHCPD, DOMAIN, HAPROXY, REVERSE, ZONE, LabNode
from tests.lab.direct import remediate
from tests.lab.neighbours import (
    Neighbours,
    add_machine,
    make_mac,
    start_mock_server,
    update_planned_node,
    wait_until_up,
)
from tests.lab.network import wait_until

BOOTSTRAP, MASTER, WORKER_0, WORKER_1 = BOOT_NODES = configs.make_nodes(masters=1, workers=2)
SECOND_CLUSTER = [replace(node, number=node.number + 40) for node in configs.make_nodes(workers=0)]


def list_statuses(run):
    return {status for _, _, status in run.changes}


@pytest.fixture
def boot_server(build):
    server = netboot.BootServer(build(configs.Cluster(BOOT_NODES), "dnsmasq", ["dhcpd"], balancer=False))
    server.configure_dhcp(uefi="")
    return server


def list_menus(server):
    return sorted(server.host.run(f"find {netboot.TFTP}/pxelinux.cfg -type f -perm -o=r").split())


def test_install_entry_is_not_written_for_reserved_mac(boot_server):
    site = boot_server.site
    neighbours = Neighbours(site)
    neighbours.add_name("db", 65)
    neighbours.add_reservation("db", 65)
    neighbours.start()
    update_planned_node(site, "worker-1", mac=make_mac(65))
    menus = list_menus(boot_server)

    run = remediate(site, only="boot", fix="boot.menu")

    assert list_menus(boot_server) == menus
    assert list_statuses(run) == {"refused"}
    (conflict,) = run.get_findings("guard.conflict", "fail")
    assert "belongs to db.example.test" in conflict["summary"]
    assert conflict["nodes"] == ["worker-1"]


def test_install_entry_needs_check_id_and_uninstalled_cluster(boot_server):
    site = boot_server.site
    site.helper.run(f"rm {netboot.get_pxelinux_path(BOOTSTRAP)} {netboot.get_pxelinux_path(WORKER_0)}")
    site.helper.run(f"chmod 600 {netboot.get_pxelinux_path(WORKER_1)}")
    menus = list_menus(boot_server)
    assert remediate(site, only="boot", fix="boot").changes == []

    log = site.directory / ".openshift_install.log"
    log.write_text('level=info msg="Install complete!"\n')
    assert "The cluster is installed" in remediate(site, only="boot", fix="boot.menu", take_over=DOMAIN).change_messages
    log.unlink()
    master = add_machine(site, MASTER.number, MASTER.mac)
    start_mock_server(master, MASTER.number, 6443, [f"api.{DOMAIN}"])
    assert "The cluster is installed" in remediate(site, only="boot", fix="boot.menu").change_messages
    assert list_menus(boot_server) == menus

    master.run("ip link set eth0 down")
    assert remediate(site, only="boot", fix="boot.menu").failed == set()
    assert len(list_menus(boot_server)) == len(BOOT_NODES)


@pytest.mark.parametrize(
    "addition",
    [
        pytest.param({"storage": {"files": [{"path": "/root/.docker/config.json"}]}}, id="file"),
        pytest.param({"ignition": {"proxy": {"httpsProxy": "http://user:secret@192.0.2.9"}}}, id="proxy login"),
    ],
)
def test_ignition_with_credentials_is_published_only_on_request(boot_server, addition):
    site = boot_server.site
    config = json.loads(boot_server.ignitions["worker.ign"])
    for key, value in addition.items():
        config[key] = {**config.get(key, {}), **value}
    installer.write_files(site.directory, {"worker.ign": json.dumps(config)})
    (site.directory / "worker.ign").chmod(0o600)
    site.helper.run(f"rm {netboot.WWW}/worker.ign")

    run = remediate(site, only="boot")
    assert run.changes == []
    assert run.get_findings("boot.ignition", "fail")[0]["on_request"]

    assert remediate(site, only="boot", fix="boot.ignition").failed == set()


def test_retirement_is_incomplete_while_unread_boot_server_serves_bootstrap_config(build):
    server = netboot.BootServer(build(make_compact_cluster()), in_inventory=False)

    run = remediate(server.site, retire="bootstrap")

    assert run.report["verdict"] == "incomplete"
    assert f"{netboot.WEB}/bootstrap.ign" in run.get_text("retire.boot", "warn")


def test_old_plan_does_not_retire_reinstalled_cluster(site):
    """The new master has another name and address, and its API has a wildcard certificate."""
    before_section, _, rest = site.helper.read(HAPROXY).partition("\nlisten api")
    assert rest
    pool = "\nlisten api\n    bind *:6443\n    mode tcp\n    server cp-0 192.0.2.41:6443 check inter 1s\n"
    master = add_machine(site, 41)
    start_mock_server(master, 41, 6443, [f"*.{DOMAIN}"])
    site.rewrite(HAPROXY, before_section + pool)
    wait_until_up(site, "api", "cp-0")
    files = site.read_server_files()

    assert "its API answers" in remediate(site, retire=DOMAIN).get_text("retire.in_use")
    master.run("ip link set eth0 down")
    assert "api has cp-0" in remediate(site, retire=DOMAIN, timeout=1).get_text("retire.in_use")
    assert site.read_server_files() == files


def test_retirement_keeps_nginx_listener_with_unix_socket_default(build):
    site = build(make_compact_cluster(), balancer=False)
    stream = (
        "load_module /usr/lib/nginx/modules/ngx_stream_module.so;\npid /run/own.pid;\nevents {}\nstream {\n"
        "upstream ingress {\n  server 192.0.2.11:443;\n  server 192.0.2.12:443;\n}\n"
        "map $ssl_preread_server_name $pool {\n  hostnames;\n  .apps.lab.example.test ingress;\n"
        "  default unix:/run/wiki.sock;\n}\n"
        "server {\n  listen 443;\n  ssl_preread on;\n  proxy_pass $pool;\n}\n}\n"
    )
    site.helper.write("/etc/nginx/nginx.conf", stream)
    daemons.install_daemon(site.helper, "nginx")
    site.helper.run(f"rm {HAPROXY}; /etc/init.d/nginx start")
    wait_until(lambda: site.helper.find_pids("nginx: worker"), "nginx")

    run = remediate(site, retire=DOMAIN)

    assert run.failed == set()
    text = site.helper.read("/etc/nginx/nginx.conf")
    assert "ingress" not in text
    assert "default unix:/run/wiki.sock;" in text
    assert site.helper.is_listening("tcp", 443)


def test_retirement_does_not_modify_planned_node_at_reused_address(site):
    site.variables["preflight_nodes"] = site.variables["preflight_nodes"][1:]
    site.edit(
        HAPROXY,
        "    server worker-1 192.0.2.22:443",
        "    server worker-2 192.0.2.10:443\n    server worker-1 192.0.2.22:443",
    )
    files = site.read_server_files()
    (site.directory / "nodes-config.yaml").write_text(json.dumps({"hosts": [hosts.make_agent_host(10, "worker")]}))
    run = remediate(site, retire="bootstrap", nodes_config="nodes-config.yaml")
    assert "belongs to the planned node node-10" in run.get_text("retire.in_use")

    site.variables["preflight_nodes"].append({"name": "worker-2", "role": "worker", "ip": "192.0.2.10"})
    run = remediate(site, retire="bootstrap", take_over="bootstrap")
    assert "belongs to the planned node worker-2" in run.get_text("retire.in_use")
    assert site.read_server_files() == files


def test_node_with_second_name_is_retired(site):
    site.append(REVERSE, "22 IN PTR build.example.test.", restart=False)
    site.append(ZONE, "build IN A 192.0.2.22")

    assert remediate(site, retire="worker-1").report["verdict"] == "ready"
    assert site.run_dig(f"worker-1.{DOMAIN}") == []
    assert site.run_dig("-x", "192.0.2.22") == ["build.example.test."]
    assert remediate(site, retire="worker-1").report["verdict"] == "ready"


@pytest.mark.parametrize("is_dns_read", [pytest.param(False, id="DNS not read"), pytest.param(True, id="DNS read")])
def test_second_listener_does_not_take_address_of_unknown_service(site, is_dns_read):
    start_mock_server(add_machine(site, 60), 60, 80)
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    site.drop_section("https")
    site.append(HAPROXY, "\nlisten shop\n    bind *:443\n    mode tcp\n    server shop 192.0.2.60:80")
    if not is_dns_read:
        del site.groups["dns_servers"]
    fresh.set_cluster_plan(site, "two", 5, SECOND_CLUSTER)
    files = site.read_server_files()

    run = remediate(site, only="lb")

    assert site.read_server_files() == files
    assert "add 192.0.2.5 to preflight_take_over" in run.get_text("guard.conflict")
    assert site.controller.run("curl -s http://192.0.2.5:443/") == "192.0.2.60"


@pytest.mark.parametrize(
    "is_read", [pytest.param(True, id="balancer read"), pytest.param(False, id="balancer not read")]
)
def test_second_cluster_does_not_get_first_clusters_api_address(site, is_read):
    if not is_read:
        del site.groups["load_balancers"]
    fresh.set_cluster_plan(site, "two", 2, SECOND_CLUSTER)
    files = site.read_server_files()

    run = remediate(site, only="dns")

    assert site.read_server_files() == files
    assert "192.0.2.2, planned for this cluster" in run.get_text("guard.conflict")


def test_added_node_does_not_get_planned_nodes_address(site):
    add_machine(site, 21, LabNode("worker-0", "worker", 21).mac)
    new_host = {**hosts.make_agent_host(21, "worker"), "hostname": "worker-2"}
    (site.directory / "nodes-config.yaml").write_text(json.dumps({"hosts": [new_host]}))
    files = site.read_server_files()

    run = remediate(site, only="dns", fix="dns.ptr", nodes_config="nodes-config.yaml")

    assert site.read_server_files() == files
    assert "worker-0" in run.get_text("guard.conflict")


def test_silent_machine_keeps_its_address(site):
    neighbours = Neighbours(site)
    neighbours.add_name("db", 65)
    neighbours.start()
    update_planned_node(site, "worker-0", ip="192.0.2.65")
    files = site.read_server_files()

    assert "belongs to db.example.test" in remediate(site).get_text("guard.conflict")
    assert site.read_server_files() == files
    assert remediate(site, take_over="192.0.2.65").failed == set()


def test_unread_server_blocks_only_unproven_identifiers(site):
    site.add_host("dhcp-2", 7, "dhcp_servers").write(DHCPD, 'include "/etc/dhcp/missing.conf";\n')
    site.drop_lines(ZONE, "api-int")
    update_planned_node(site, "worker-0", ip="192.0.2.66")

    run = remediate(site, only="dns")

    assert "dhcp-2 was not read" in run.change_messages
    assert site.run_dig(f"worker-0.{DOMAIN}") == ["192.0.2.21"]
    assert site.run_dig(API_INT) == ["192.0.2.2"]


def test_address_on_unreachable_network_is_not_assigned(site):
    update_planned_node(site, "worker-0", ip="198.51.100.21")

    run = remediate(site, only="dns", timeout=1)

    assert "preflight_vantage" in run.change_messages
    assert site.run_dig(f"worker-0.{DOMAIN}") == ["192.0.2.21"]


def test_powered_off_cluster_keeps_its_domain(site):
    other_nodes = [replace(node, number=node.number + 40) for node in configs.make_nodes()]
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    fresh.set_cluster_plan(site, "lab", 5, other_nodes)
    files = site.read_server_files()

    run = remediate(site, only="dns,dhcp")

    assert site.read_server_files() == files
    assert "has a reservation" in run.get_text("guard.conflict")


def test_report_lists_only_repaired_checks(site):
    site.drop_lines(ZONE, "api-int", restart=False)
    site.edit(
        ZONE, "worker-0.lab IN A 192.0.2.21\nworker-1.lab IN A 192.0.2.22", "$GENERATE 0-1 worker-$.lab A 192.0.2.9$"
    )

    dry_run = site.remediate("--check", only="dns.api_int,dns.node")
    run = remediate(site, only="dns.api_int,dns.node")

    assert [change["checks"] for change in dry_run.report["changes"]] == [["dns.api_int"]]
    assert [change["checks"] for change in run.report["changes"]] == [["dns.api_int"]]
    assert run.failed == {"dns.node"}


@pytest.mark.parametrize(
    ("address", "mac"),
    [
        pytest.param("192.0.2.23", make_mac(63), id="MAC of another cluster's worker"),
        pytest.param("192.0.2.63", "52:54:00:00:00:23", id="address of another cluster's worker"),
        pytest.param("192.0.2.65", "52:54:00:00:00:23", id="address with a PTR into an unknown zone"),
    ],
)
def test_powered_off_machine_with_one_dns_record_is_not_modified(site, address, mac):
    site.append(REVERSE, "65 IN PTR db.corp.test.", restart=False)
    site.append(ZONE, "api.prod IN A 192.0.2.5\napi-int.prod IN A 192.0.2.5\nworker-2.prod IN A 192.0.2.63")
    site.append(DHCPD, f"host worker-2 {{ hardware ethernet {make_mac(63)}; fixed-address 192.0.2.63; }}")
    site.variables["preflight_nodes"].append({"name": "worker-2", "role": "worker", "ip": address, "mac": mac})
    files = site.read_server_files()

    assert remediate(site, only="dns,dhcp").get_findings("guard.conflict", "fail")
    assert site.read_server_files() == files


def test_copied_node_list_gets_no_entries_under_new_cluster_name(site):
    site.helper.run("ip address add 192.0.2.5/24 dev eth0")
    fresh.set_cluster_plan(site, "two", 5, site.cluster.nodes)
    files = site.read_server_files()

    assert f"node of the cluster {DOMAIN}" in remediate(site, only="dns,lb").get_text("guard.conflict")
    assert site.read_server_files() == files


def test_swapped_macs_do_not_rewrite_reservations_of_installed_cluster(site):
    update_planned_node(site, "worker-0", mac=WORKER_1.mac)
    update_planned_node(site, "worker-1", mac=WORKER_0.mac)
    files = site.read_server_files()

    assert "belongs to worker-1" in remediate(site, only="dhcp", phase="installed").change_messages
    assert site.read_server_files() == files


def test_ingress_address_of_other_server_is_refused_without_balancer_in_inventory(site):
    Neighbours(site).add_wiki(pooled=False).start()
    del site.groups["load_balancers"]
    files = site.read_server_files()

    assert "belongs to wiki" in remediate(site, only="dns", ingress_address="192.0.2.60").get_text("guard.conflict")
    assert site.read_server_files() == files


def test_retirement_keeps_machine_whose_menu_installs_other_cluster(boot_server):
    site = boot_server.site
    other_config = boot_server.ignitions["worker.ign"].replace(DOMAIN, "two.example.test")
    site.helper.write(f"{netboot.WWW}/two/worker.ign", other_config)
    site.helper.write(netboot.get_pxelinux_path(WORKER_1), netboot.render_pxelinux_menu("two/worker"))

    run = remediate(site, retire="worker-1")

    assert run.changes == []
    assert "installs api-int.two.example.test" in run.get_text("retire.in_use")


def test_retirement_needs_plan_and_daemons_to_show_node_gone(site):
    add_machine(site, 120, WORKER_0.mac)
    site.stop("dhcpd")
    lease = f"lease 192.0.2.120 {{\n ends never;\n binding state active;\n hardware ethernet {WORKER_0.mac};\n}}\n"
    site.helper.write("/var/lib/dhcp/dhcpd.leases", lease)
    site.rewrite(DHCPD, site.helper.read(DHCPD))
    site.variables["preflight_nodes"].pop()
    files = site.read_server_files()
    assert "at 192.0.2.120" in remediate(site, retire="worker-0").get_text("retire.in_use")
    assert "has worker-1" in remediate(site, retire=DOMAIN, take_over="worker-0").get_text("retire.in_use")
    assert site.read_server_files() == files

    site.drop_lines(HAPROXY, "server bootstrap", restart=False)
    run = remediate(site, retire="bootstrap")
    assert run.report["verdict"] == "incomplete"
    assert "has not loaded" in run.get_text("retire.balancer", "warn")
