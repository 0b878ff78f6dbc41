import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dhcp import DhcpSettings, Offer

HOST = "host master-0 { hardware ethernet 52:54:00:00:00:11; fixed-address 192.0.2.11; }"


@pytest.mark.parametrize(
    ("setting", "value", "faults"),
    [
        pytest.param("lease_seconds", 3600, {}, id="minimum lease"),
        pytest.param("lease_seconds", 3599, {"dhcp.lease_time": "warn"}, id="short lease"),
        pytest.param("routers", [], {"dhcp.options": "fail"}, id="no router"),
        pytest.param("routers", ["198.51.100.1"], {"dhcp.options": "fail"}, id="router outside subnet"),
        pytest.param("resolvers", [], {"dhcp.options": "fail"}, id="no resolver"),
        pytest.param("resolvers", ["127.0.0.53", "192.0.2.2"], {"dhcp.options": "fail"}, id="loopback resolver"),
    ],
)
def test_offered_setting_faults(fake_site, setting, value, faults):
    setattr(fake_site.settings, setting, value)
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("old", "new", "faults"),
    [
        pytest.param(HOST, "", {"dhcp.reservation": "fail"}, id="no reservation"),
        pytest.param(HOST, HOST + HOST.replace("master-0", "again"), {}, id="identical reservation"),
        pytest.param(
            HOST,
            HOST + HOST.replace("master-0", "again").replace("2.11", "2.60"),
            {"dhcp.reservation": "fail"},
            id="MAC reserved twice",
        ),
        pytest.param(
            HOST,
            HOST + HOST.replace("master-0", "elsewhere").replace("192.0.2", "198.51.100"),
            {},
            id="reservation in another subnet",
        ),
        pytest.param(
            HOST, f"group {{ default-lease-time 600; {HOST} }}", {"dhcp.lease_time": "warn"}, id="short lease in group"
        ),
        pytest.param(
            "192.0.2.100 192.0.2.150", "192.0.2.11 192.0.2.150", {"dhcp.pool": "warn"}, id="reservation inside range"
        ),
        pytest.param("option routers 192.0.2.1;", "", {"dhcp.options": "fail"}, id="no router"),
        pytest.param(
            "option routers 192.0.2.1;",
            "if known { option routers 192.0.2.1; }",
            {"dhcp.options": "warn"},
            id="conditional router",
        ),
    ],
)
def test_config_faults_without_offers(fake_site, old, new, faults):
    assert old in fake_site.dhcpd
    fake_site.dhcpd = fake_site.dhcpd.replace(old, new)
    fake_site.privileged = False
    assert fake_site.get_worst_statuses() == faults


@pytest.mark.parametrize(
    ("offer", "faults"),
    [
        pytest.param(Offer("192.0.2.8"), {}, id="PXE proxy"),
        pytest.param(
            Offer("192.0.2.8", "192.0.2.200", "192.0.2.0/24", DhcpSettings(600, ["192.0.2.1"], ["192.0.2.2"])),
            {"dhcp.servers": "fail"},
            id="other address",
        ),
        pytest.param(
            Offer("10.0.0.1", "10.0.0.50", "10.0.0.0/24", DhcpSettings(600, ["10.0.0.1"], ["10.0.0.1"])),
            {"dhcp.servers": "fail"},
            id="other subnet",
        ),
    ],
)
def test_second_server_fails_only_with_a_conflicting_offer(fake_site, offer, faults):
    fake_site.other_offers = [offer]
    assert fake_site.get_worst_statuses() == faults


def test_lease_threshold_is_a_variable(fake_site):
    fake_site.variables["min_lease_seconds"] = "20000"
    assert fake_site.get_worst_statuses() == {"dhcp.lease_time": "warn"}


def test_macs_come_from_the_reservations(fake_site):
    for node in fake_site.variables["nodes"]:
        del node["mac"]
    assert fake_site.get_statuses("dhcp.reservation") == {"pass"}
    assert {client.mac for request in fake_site.requests for client in request.dhcp} == set(fake_site.leases)


def test_reservations_are_skipped_without_macs_or_files(fake_site):
    fake_site.hosts.dhcp_servers = []
    for node in fake_site.variables["nodes"]:
        del node["mac"]
    assert fake_site.get_statuses("dhcp.reservation") == {"skip"}


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param({"skip": "dhcp"}, id="skipped"),
        pytest.param({"only": "lb"}, id="not selected"),
        pytest.param({"addressing": "static"}, id="static addressing"),
    ],
)
def test_dhcp_probe_is_not_sent_if_dhcp_is_excluded(fake_site, variables):
    fake_site.variables |= variables
    assert fake_site.get_worst_statuses() == {}
    assert not any(request.dhcp for request in fake_site.requests)


@pytest.mark.parametrize("name", ["localhost", "master-0"])
def test_localhost_or_shared_hostname_fails(fake_site, name):
    fake_site.settings.hostname = name
    assert fake_site.get_worst_statuses() == {"dhcp.options": "fail"}
