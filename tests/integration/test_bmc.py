"""The bmc checks, against sushy-emulator, ipmi_sim, and mock responses modeled on four vendors."""

import base64
import re
from collections import Counter

import pytest
import yaml

from tests.lab import configs, hosts
from tests.lab.bmcs import ADDRESS, PASSWORD, ROOT, USER, VENDORS, Bmcs, get_system_path
from tests.lab.direct import remediate, run_checks
from tests.lab.site import LabSite

pytestmark = pytest.mark.xdist_group("bmc")
NAMES = ("reachable", "tls", "login", "system", "boot_mac", "virtual_media", "hardware", "clock")
IDRAC = 11
ILO = 12
XCC = 13
SUPERMICRO = 14
DELL_SYSTEM_PATH = get_system_path("iDRAC")
SYSTEM_PATH = get_system_path("iLO")


@pytest.fixture(scope="module")
def shared():
    with LabSite(configs.Cluster([], api=5, apps=6), "dnsmasq", [], balancer=False) as site:
        yield Bmcs(site, VENDORS)


@pytest.fixture
def bmcs(shared):
    shared.reset()
    return shared


def run_bmc_checks(bmcs, **variables):
    bmcs.serve()
    return run_checks(bmcs.site, only="bmc", **variables)


def test_healthy_servers_are_read_with_limited_get_requests(bmcs):
    run = run_bmc_checks(bmcs)
    assert run.get_ids("pass") == {f"bmc.{name}" for name in NAMES}
    assert run.get_ids("warn", "fail", "skip", "error") == set()
    requests = bmcs.read_requests()
    assert run.steps["machine"] == "proved"
    assert {request["method"] for request in requests} == {"GET"}
    assert max(request["busy"] for request in requests) <= 3
    assert not any(request["refused"] for request in requests)


def override_response(number, path, response):
    def change(bmcs):
        resources = bmcs.resources[number]
        resources[path] = {**resources[path], **response} if isinstance(response, dict) else response

    return change


def override_host(number, **changes):
    def change(bmcs):
        host = bmcs.hosts[number]
        for key, value in changes.items():
            (host["bmc"] if key in host["bmc"] else host)[key] = value

    return change


def format_bmc_address(number, path):
    return f"redfish-virtualmedia://{ADDRESS}:{8000 + number}{path}"


def duplicate_system(bmcs):
    bmcs.resources[XCC] = bmcs.resources[ILO]
    bmcs.hosts[XCC]["bootMACAddress"] = hosts.make_macs(ILO)[1]


MEDIA = f"{ROOT}/Managers/1/VirtualMedia"
CASES = [
    (
        override_host(IDRAC, address=format_bmc_address(99, DELL_SYSTEM_PATH)),
        {"bmc.reachable": "fail"},
        "connection refused",
    ),
    (override_response(XCC, ROOT, "<html>"), {"bmc.reachable": "fail"}, "does not speak Redfish"),
    (override_response(XCC, ROOT, "silence"), {"bmc.reachable": "fail"}, "no answer in time"),
    (override_response(XCC, f"{SYSTEM_PATH}/Storage", "silence"), {"bmc.reachable": "warn"}, "raise preflight_timeout"),
    (lambda bmcs: bmcs.platform.pop("bmcVerifyCA"), {"bmc.tls": "fail"}, "disableCertificateVerification"),
    (override_host(ILO, password="wrong"), {"bmc.login": "fail"}, "node-12: the BMC rejects"),
    (override_response(ILO, f"{ROOT}/Systems", 403), {"bmc.login": "fail"}, "too few privileges"),
    (override_response(ILO, SYSTEM_PATH, 403), {"bmc.login": "fail"}, "node-12: the account has too few"),
    (
        override_response(ILO, f"{ROOT}/Systems", [403, {"error": "OemLicenseNotPassed"}]),
        {"bmc.login": "fail"},
        "Activate",
    ),
    (
        override_response(ILO, SYSTEM_PATH, [403, {"error": "Base.1.5.PasswordChangeRequired"}]),
        {"bmc.login": "fail"},
        "new password",
    ),
    (override_response(XCC, ROOT, 503), {"bmc.reachable": "error"}, "while it starts"),
    (
        override_host(IDRAC, address=format_bmc_address(IDRAC, SYSTEM_PATH)),
        {"bmc.system": "fail"},
        f"the BMC has {DELL_SYSTEM_PATH}",
    ),
    (
        override_host(XCC, address=format_bmc_address(XCC, f"{ROOT}/Managers/1")),
        {"bmc.system": "fail"},
        "matches no system",
    ),
    (duplicate_system, {"bmc.system": "fail"}, "the same machine as node-12"),
    (
        override_response(IDRAC, DELL_SYSTEM_PATH, {"Status": {"HealthRollup": "Critical"}}),
        {"bmc.system": "warn"},
        "Critical",
    ),
    (override_host(XCC, bootMode="legacy"), {"bmc.system": "warn"}, "the boot mode is UEFI"),
    (override_host(ILO, bootMACAddress="52:54:00:00:00:99"), {"bmc.boot_mac": "warn"}, "52:54:00:01:00:0c (up)"),
    (
        override_response(XCC, f"{SYSTEM_PATH}/EthernetInterfaces/1", {"LinkStatus": "NoLink"}),
        {"bmc.boot_mac": "warn"},
        "no link",
    ),
    (override_response(ILO, f"{MEDIA}/2", {"MediaTypes": ["USBStick"]}), {"bmc.virtual_media": "fail"}, "Floppy"),
    (override_response(SUPERMICRO, MEDIA, [403, {"error": "Not licensed"}]), {"bmc.virtual_media": "fail"}, "licence"),
    (
        override_response(XCC, SYSTEM_PATH, {"MemorySummary": {"TotalSystemMemoryGiB": 8}}),
        {"bmc.hardware": "fail"},
        "8 GiB",
    ),
    (
        override_response(IDRAC, DELL_SYSTEM_PATH, {"ProcessorSummary": {"LogicalProcessorCount": 2}}),
        {"bmc.hardware": "fail"},
        "2 CPUs",
    ),
    (
        override_host(ILO, rootDeviceHints={"serialNumber": "S4511"}),
        {"bmc.hardware": "warn"},
        "MZ7LH480 S4512 (480 GB)",
    ),
    (override_host(ILO, rootDeviceHints={"rotational": True}), {"bmc.hardware": "warn"}, "matches rootDeviceHints"),
    (
        override_response(ILO, f"{ROOT}/Managers/1", {"DateTime": "2001-01-01T00:00:00Z"}),
        {"bmc.clock": "warn"},
        "behind",
    ),
]


@pytest.mark.parametrize(("change", "expected_statuses", "expected_text"), CASES, ids=[case[2] for case in CASES])
def test_fault_is_reported_by_exactly_one_check(bmcs, change, expected_statuses, expected_text):
    change(bmcs)
    run = run_bmc_checks(bmcs, timeout=1.5)
    assert run.faults == expected_statuses
    assert expected_text in run.get_text(*expected_statuses, *expected_statuses.values())
    assert not any(request["login"] for request in bmcs.read_requests() if "bmc.tls" in expected_statuses)


def test_virtual_cd_of_second_manager_is_found(bmcs):
    resources = bmcs.resources[ILO]
    enclosure = f"{ROOT}/Managers/enclosure"
    resources[enclosure] = {"ManagerType": "EnclosureManager", "DateTime": "2001-01-01T00:00:00Z"}
    resources[SYSTEM_PATH] = resources[SYSTEM_PATH] | {
        "Links": {"ManagedBy": [{"@odata.id": enclosure}, *resources[SYSTEM_PATH]["Links"]["ManagedBy"]]}
    }
    run = run_bmc_checks(bmcs)
    assert run.get_ids("warn", "fail", "skip", "error") == set()


def test_unreported_attributes_are_skipped(bmcs):
    bmcs.resources[XCC][SYSTEM_PATH] = {
        "@odata.type": "#ComputerSystem.v1_0_0.ComputerSystem",
        "MemorySummary": [],
        "UUID": 7,
    }
    bmcs.resources[ILO] |= {
        f"{SYSTEM_PATH}/Storage": 500,
        f"{SYSTEM_PATH}/EthernetInterfaces": "nonsense",
        f"{MEDIA}/2": 503,
    }
    bmcs.hosts[IDRAC]["rootDeviceHints"] = {"deviceName": "/dev/sda", "minSizeGigabytes": 400, "rotational": False}
    bmcs.hosts[SUPERMICRO]["bmc"] |= {
        "address": format_bmc_address(SUPERMICRO, ""),
        "disableCertificateVerification": True,
    }
    run = run_bmc_checks(bmcs)
    assert run.faults == {}
    assert run.steps["machine"] == "partial"
    assert run.get_ids("skip") == {"bmc.boot_mac", "bmc.virtual_media", "bmc.hardware", "bmc.clock"}


def test_wrong_password_is_tried_once_during_remediation(build):
    site = build(configs.Cluster([], api=5, apps=6), "dnsmasq", [], balancer=False)
    bmcs = Bmcs(site, VENDORS)
    site.variables |= {"preflight_skip": "registry,dhcp,time,config"}
    site.drop_lines(configs.DNSMASQ, "host-record=api.")
    for number, path in ((ILO, SYSTEM_PATH), (XCC, f"{ROOT}/Systems/2")):
        bmcs.hosts[number]["bmc"] |= {"address": format_bmc_address(ILO, path), "password": "wrong"}
    bmcs.serve()
    run = remediate(site)
    assert run.failed == {"bmc.login"}
    assert run.changes == [("fix_dns", "helper", "changed")]
    assert Counter(request["port"] for request in bmcs.read_requests() if request["refused"]) == {8000 + ILO: 1}


def test_preflight_nodes_bmcs_are_checked_without_leaking_password(bmcs):
    bmcs.resources[XCC][SYSTEM_PATH] |= {"Status": {"Health": PASSWORD}, "Model": PASSWORD}
    bmcs.site.install_config["platform"] = {"none": {}}
    nodes = [
        {"name": f"node-{number}", "role": host["role"], "ip": f"192.0.2.{number}", "bmc": host["bmc"]}
        for number, host in bmcs.hosts.items()
    ]
    for node in nodes[1:]:
        node["bmc"]["disableCertificateVerification"] = True
    nodes[1]["bmc"]["password"] += "-wrong"
    bmcs.serve()
    run = bmcs.site.run_preflight("-vvvv", only="bmc", nodes=nodes, vantage_hosts="helper")
    assert run.faults == {"bmc.tls": "warn", "bmc.login": "fail"}
    all_output = run.output + "".join(path.read_text() for path in bmcs.site.directory.glob("preflight-report/*"))
    assert PASSWORD not in all_output
    assert base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()[:24] not in all_output


def test_cluster_instance_node_without_secret_is_skipped(bmcs):
    instance = hosts.make_cluster_instance()
    for number, node in enumerate(instance["spec"]["nodes"], IDRAC):
        node |= {"bmcAddress": bmcs.hosts[number]["bmc"]["address"], "bootMACAddress": hosts.make_macs(number)[0]}
        node["bmcCredentialsName"] = {"name": "own" if number != XCC else "elsewhere"}
    secret_data = {"username": base64.b64encode(USER.encode()).decode()}
    secret = {"kind": "Secret", "metadata": {"name": "own"}, "data": secret_data, "stringData": {"password": PASSWORD}}
    (bmcs.site.directory / "site.yaml").write_text(yaml.safe_dump_all([secret, instance]))
    run = run_bmc_checks(bmcs, install_config="site.yaml")
    assert run.faults == {}
    assert "node-13: no credentials are set" in run.get_text("bmc.login", "skip")
    assert "node-11" in run.get_text("bmc.hardware", "pass")


def test_checks_work_against_sushy_emulator(bmcs):
    systems = [
        {
            "uuid": f"27946b59-9e44-4fa7-8e91-f3527a1ef0{number}",
            "name": f"n{number}",
            "power_state": "Off",
            "nics": [{"mac": hosts.make_macs(number)[0]}],
        }
        for number in bmcs.hosts
    ]
    bmcs.start_sushy(systems)
    user, password = base64.b64decode(configs.PULL_SECRET).decode().split(":")
    base = f"redfish-virtualmedia+http://{ADDRESS}:8000{ROOT}/Systems"
    for host, system in zip(bmcs.hosts.values(), systems):
        host["bmc"] = {"address": f"{base}/{system['uuid']}", "username": user, "password": password}
    run = run_bmc_checks(bmcs)
    assert run.faults == {}
    assert {"bmc.login", "bmc.system", "bmc.boot_mac", "bmc.virtual_media"} <= run.get_ids("pass")
    bmcs.hosts[ILO]["bmc"]["address"] = f"{base}/1"
    bmcs.hosts[XCC]["bmc"]["address"] = f"{base}/n{IDRAC}"
    assert len(run_bmc_checks(bmcs).get_findings("bmc.system", "fail")) == 2
    for host in bmcs.hosts.values():
        host["bmc"]["password"] = "wrong"
    assert run_bmc_checks(bmcs).faults == {"bmc.login": "fail"}
    served = re.findall(r'(GET|POST|PATCH|PUT|DELETE) \S+ HTTP/1.1\S*" (\d+)', bmcs.host.read("/run/spawned.log"))
    assert {method for method, _ in served} == {"GET"}
    assert [status for _, status in served].count("401") == 1


def test_ipmi_agrees_with_ipmitool_and_leaves_no_session(bmcs):
    bmcs.start_ipmi()
    for user, password, port, expected_failures in (
        (USER, PASSWORD, 623, set()),
        (USER, "wrong", 623, {"bmc.login"}),
        ("nobody", PASSWORD, 623, {"bmc.login"}),
        (USER, PASSWORD, 624, {"bmc.reachable"}),
    ):
        bmcs.hosts[IDRAC]["bmc"] = {"address": f"ipmi://{ADDRESS}:{port}", "username": user, "password": password}
        assert run_bmc_checks(bmcs).failed == expected_failures
        tool = f"ipmitool -I lanplus -C 3 -R 1 -N 1 -H {ADDRESS} -p {port} -U {user} -P {password}"
        if not expected_failures:
            assert re.search(r"active sessions\s+: 1\n", bmcs.site.controller.run(f"{tool} session info active"))
        assert bmcs.site.controller.is_successful(f"{tool} mc info") == (not expected_failures)
