"""Whatever error the plan has, a repair, a retirement and their undo leave every neighbour served as before."""

import json
import random
from dataclasses import dataclass

import pytest

from tests.integration.repairing import without_serials
from tests.integration.seeded import seeds
from tests.integration.seeded.balancers import HelperHaproxy, SeparateBalancer
from tests.integration.seeded.sites import FAULTS, SERVERS
from tests.lab import booting, direct, hosts, neighbours
from tests.lab.configs import DOMAIN, Cluster, Node
from tests.lab.neighbours import Neighbours, mac_of, plan_node
from tests.lab.undo import undo_site

SLIPS = ["none", "address", "address and no MAC", "address and MAC", "MAC", "name", "cluster", "balancer", "leftover"]
# The lengths of the three lists have no common factor, so consecutive seeds reach every combination.
OPERATIONS = ["repair", "retire node", "repair", "add node", "retire cluster"]
BALANCERS = ["helper", "haproxy", "nginx", "helper", "nginx", "haproxy", "helper"]
FOREIGN_ADDRESSES = ("192.0.2.60", "192.0.2.61", "192.0.2.65", "192.0.2.66", "192.0.2.69", "192.0.2.1:")
LOCAL_BOOT = "DEFAULT disk\nLABEL disk\n  LOCALBOOT 0\n"


@dataclass
class Case:
    site: object
    chance: random.Random
    balancer: Neighbours
    slip: str
    faults: list
    # The area in which a repair may rightly be refused, because of run-time state.
    excused_area: str
    has_boot_server: bool


def add_state(site, others, chance, dns, dhcp):
    """Returns the area in which a repair may rightly be refused."""
    kinds = ["none", "none"]
    if isinstance(others, HelperHaproxy):
        kinds += ["weight", "maintenance"]
    kind = chance.choice(kinds + ["journal", "added zone"] * (dns == "named") + ["omapi"] * (dhcp == "dhcpd"))
    print("state:", kind)
    if kind == "journal":
        neighbours.make_dynamic(site)
        others.questions.append(["laptop.example.test"])
    elif kind == "added zone":
        neighbours.add_wide_reverse_zone(site, 60, 61, 65)
    elif kind == "omapi":
        neighbours.add_over_omapi(site, "provisioned", 66)
        others.macs.append(mac_of(66))
    elif kind != "none":
        neighbours.tell_haproxy(site, "set weight wiki/green 0" if kind == "weight" else "disable server wiki/green")
    return {"weight": "lb", "maintenance": "lb", "added zone": "dns"}.get(kind)


def make_slip(site, slip, chance, others):
    node = chance.choice(["bootstrap", "master-2", "worker-0"])
    reserved = [int(mac[-2:], 16) for mac in others.macs]
    number = chance.choice([1, 60, 69, *reserved])
    if slip.startswith("address"):
        # With both its address and its MAC, only a machine that serves can be told from one that is installed again.
        number = chance.choice([60, 61]) if slip != "address" else number
        macs = {"address and no MAC": {"mac": ""}, "address and MAC": {"mac": mac_of(number)}}
        plan_node(site, node, ip=f"192.0.2.{number}", **macs.get(slip, {}))
    elif slip == "MAC":
        plan_node(site, node, mac=chance.choice(others.macs))
    elif slip == "name":
        entry = next(each for each in site.variables["preflight_nodes"] if each["name"] == node)
        entry["name"] = chance.choice(["wiki.example.test", "master-0.prod.example.test"])
    elif slip == "cluster":
        site.install_config["metadata"]["name"] = "prod"
    elif slip == "balancer":
        site.variables[f"preflight_{chance.choice(['api', 'ingress'])}_address"] = "192.0.2.60"
    elif slip == "leftover":
        plan_node(site, node, ip="192.0.2.70")
    return node


def add_boot_server(site):
    """The printer boots its local disk from a menu of its own, and the wiki has none."""
    server = booting.BootServer(site)
    server.offer(uefi="")
    site.helper.write(f"{booting.TFTP}/pxelinux.cfg/01-{mac_of(65).replace(':', '-')}", LOCAL_BOOT)
    site.helper.write(f"{booting.WWW}/prod/master.ign", '{"ignition": {"version": "3.2.0"}}', 0o600)


def read_boot_files(site):
    command = f"find {booting.TFTP}/pxelinux.cfg {booting.WWW} -type f -size -2M -printf '%m ' -exec md5sum {{}} ';'"
    return {line.split()[2]: line for line in site.helper.run(f"{command} 2> /dev/null; true").splitlines()}


def read_foreign_boot_files(site):
    return [line for path, line in sorted(read_boot_files(site).items()) if "/prod/" in path or "01-02-00-00" in path]


def read_all_files(case):
    files = without_serials(case.site.files())
    return files, case.balancer.host.read(case.balancer.path), read_boot_files(case.site)


def read_node_entries(case, node):
    """Return the node's DNS records, and its lines in the balancer."""
    fqdn = f"{node.name}.{DOMAIN}"
    lines = case.balancer.host.read(case.balancer.path).splitlines()
    members = [line for line in lines if f"{node.ip()}:" in line or fqdn in line]
    return case.site.dig(fqdn), case.site.dig("-x", node.ip()), members


def list_holders(run):
    return [holder for change in run.report["changes"] for holder in change["holders"]]


def repair(case):
    site = case.site
    slipped_name = make_slip(site, case.slip, case.chance, case.balancer)
    # Nothing shows that a pool is the cluster's when its only server is not in the plan, or has a conflict.
    is_pool_unknown = "no member" in case.faults and slipped_name == "worker-0" and case.slip != "none"
    excused_areas = {case.excused_area, "lb" if is_pool_unknown else None}
    all_areas = "dns,dhcp,lb,boot" if case.has_boot_server else "dns,dhcp,lb"
    only = case.chance.choice([all_areas, all_areas, all_areas, FAULTS[case.faults[0]][0]])

    run = direct.remediate(site, only=only, fix="boot.menu")

    if case.slip == "none":
        assert list_holders(run) == []
        assert {check.partition(".")[0] for check in run.failed} <= excused_areas
    elif only == all_areas:
        assert list_holders(run)
        assert run.report["verdict"] == "not_ready"
    for fault in [] if case.slip in ("cluster", "balancer") else case.faults:
        area = FAULTS[fault][0]
        if area in only and area not in excused_areas:
            assert case.balancer.is_repaired(fault), fault
    return run


def add_node(case):
    """Each slip gives the new node the address of a planned node or of a neighbour."""
    site = case.site
    number = 23 if case.slip in ("none", "cluster", "balancer") else case.chance.choice([21, 11, 60, 65])
    new_host = {**hosts.agent_host(number, "worker"), "hostname": "worker-2"}
    (site.folder / "nodes-config.yaml").write_text(json.dumps({"hosts": [new_host]}))
    entries_before = [read_node_entries(case, node) for node in site.cluster.nodes]

    run = direct.remediate(site, only="dns", fix="dns.ptr", nodes_config="nodes-config.yaml")

    assert [read_node_entries(case, node) for node in site.cluster.nodes] == entries_before
    if number != 23:
        assert site.dig(f"worker-2.{DOMAIN}") == []
        assert list_holders(run)
    elif case.excused_area != "dns":
        assert site.dig(f"worker-2.{DOMAIN}") == ["192.0.2.23"]
    return run


def retire(case, is_whole):
    site = case.site
    planned_names = [entry["name"] for entry in site.variables["preflight_nodes"]]
    index = planned_names.index(make_slip(site, case.slip, case.chance, case.balancer))
    node = site.cluster.nodes[index]
    domain = f"{site.install_config['metadata']['name']}.example.test"
    staying = [] if is_whole else [other for other in site.cluster.nodes if other != node]
    entries_before = [read_node_entries(case, other) for other in staying]

    run = direct.remediate(site, retire=domain if is_whole else site.variables["preflight_nodes"][index]["name"])

    assert [read_node_entries(case, other) for other in staying] == entries_before
    if case.slip == "none" and not case.excused_area:
        assert run.report["verdict"] == "ready"
        assert read_node_entries(case, node) == ([], [], [])
        assert booting.pxelinux_file(node) not in read_boot_files(site)
    elif case.slip not in ("none", "balancer"):
        assert run.report["verdict"] != "ready"
    return run


def build_case(build, seed, operation):
    chance = random.Random(seed)
    balancer_name = BALANCERS[seed % len(BALANCERS)]
    dns, dhcp = chance.choice(SERVERS)
    faults = chance.sample(sorted(FAULTS), chance.randint(1, 3)) if operation == "repair" else []
    has_boot_server = dhcp != "kea-dhcp4" and operation != "add node" and chance.random() < 0.4
    slip = SLIPS[seed % len(SLIPS)]
    if operation != "repair" and chance.random() < 0.3:
        slip = "none"
    print(operation, balancer_name, dns, dhcp, slip, faults, "with a boot server" if has_boot_server else "")
    if balancer_name == "helper":
        site = build(dns=dns, dhcp=[dhcp])
        balancer = HelperHaproxy(site)
    else:
        site = build(Cluster(api=4, apps=4), dns=dns, dhcp=[dhcp], balancer=False)
        balancer = SeparateBalancer(site, balancer_name, by_fqdn=operation != "repair")
    if has_boot_server:
        add_boot_server(site)
    if has_boot_server and operation == "repair":
        site.helper.run(f"rm {booting.pxelinux_file(Node('master-2', 'master', 13))}")
    for fault in faults:
        balancer.inject_fault(fault)
    Neighbours(site).name("gone", 70)
    balancer.wiki(reserved=chance.random() < 0.5).printer().production().start()
    excused_area = add_state(site, balancer, chance, dns, dhcp)
    return Case(site, chance, balancer, slip, faults, excused_area, has_boot_server)


@pytest.mark.parametrize("seed", seeds(in_ci=len(SLIPS) + 1))
def test_neighbours_are_served_as_before(build, seed):
    operation = OPERATIONS[seed % len(OPERATIONS)]
    case = build_case(build, seed, operation)
    balancer = case.balancer
    served_before = balancer.served()
    boot_files_before = read_foreign_boot_files(case.site)
    files_before = read_all_files(case)
    pools_before = balancer.host.read(balancer.path)

    if operation == "repair":
        run = repair(case)
    elif operation == "add node":
        run = add_node(case)
    else:
        run = retire(case, is_whole=operation == "retire cluster")

    statuses = {status for _, _, status in run.changes}
    assert statuses <= {"changed", "refused"}
    assert balancer.served() == served_before
    assert read_foreign_boot_files(case.site) == boot_files_before
    for address in FOREIGN_ADDRESSES:
        assert balancer.host.read(balancer.path).count(address) == pools_before.count(address), address

    if "changed" in statuses and case.chance.random() < 0.7:
        assert undo_site(case.site).get("msg") is None
        assert balancer.served() == served_before
        if isinstance(balancer, SeparateBalancer):
            assert balancer.is_valid()
        # Freezing a dynamic zone rewrites its file.
        if ["laptop.example.test"] not in balancer.questions:
            assert read_all_files(case) == files_before
