import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._addresses import is_in_range

from tests.integration.readers.calls import evaluate_on_host, write_files
from tests.lab import daemons
from tests.lab.configs import DHCPD, DNSMASQ, KEA

MACS = [f"52:54:00:00:00:0{number}" for number in range(1, 6)]
M1, M2, M3, M4, M5 = MACS


DHCP_SITES = {
    "dhcpd-scopes": {
        DHCPD: f"""ping-check false; default-lease-time 700; max-lease-time 5000; option domain-name "top.test";
            shared-network lab {{
              option domain-name-servers 192.0.2.53; default-lease-time 900;
              subnet 192.0.2.0 netmask 255.255.255.0 {{
                option routers 192.0.2.1; option domain-search "a.test", "b.test";
                group {{ min-lease-time 2000; host one {{ hardware ethernet {M1}; fixed-address 192.0.2.11; }} }}
              }}
              pool {{ range 192.0.2.100 192.0.2.110; Default-Lease-Time 1200; option routers 192.0.2.254; }}
            }}
            include "/etc/dhcp/hosts.conf";
        """,
        "/etc/dhcp/hosts.conf": f"""group {{ use-host-decl-names on; default-lease-time 9000;
              host two.lab.test {{ HARDWARE ETHERNET {M2}; fixed-address 192.0.2.12; }}
              group {{ option domain-name-servers 192.0.2.54; max-lease-time 100;
                host three {{ hardware ethernet {M3}; fixed-address 192.0.2.13; option host-name "other"; }} }}
            }}
            host four {{ hardware ethernet {M4}; fixed-address 198.51.100.4, 192.0.2.104; default-lease-time 60; }}
        """,
    },
    "dhcpd-defaults": {
        DHCPD: f"""ping-check false; option domain-name-servers 192.0.2.53;
            group {{ option routers 192.0.2.9; subnet 192.0.2.0 netmask 255.255.255.0 {{ range 192.0.2.100; }} }}
            host one {{ hardware ethernet {M1}; fixed-address 192.0.2.11; default-lease-time -1; }}
            host two {{ hardware ethernet {M2}; fixed-address 192.0.2.12;
              default-lease-time 99999; max-lease-time -1; }}
            host three {{ option dhcp-client-identifier 1:{M3}; fixed-address 192.0.2.13; }}
            group {{ deny booting; host four {{ hardware ethernet {M4}; fixed-address 192.0.2.14; }} }}
        """
    },
    "kea-dhcp4-scopes": {
        KEA: f"""# One
            {{"Dhcp4": {{ // two
              "interfaces-config": {{"interfaces": ["eth0"]}}, /* three */ "valid-lifetime": 700,
              "reservations-global": true, "ddns-qualifying-suffix": "lab.test",
              "option-data": [{{"name": "domain-name-servers", "data": "192.0.2.53, 192.0.2.54"}}],
              "reservations": [{{"hw-address": "{M1}", "ip-address": "192.0.2.11", "hostname": "one"}},
                               {{"hw-address": "{M2}", "ip-address": "192.0.2.99"}}],
              "shared-networks": [{{"name": "lab", "valid-lifetime": 900,
                "option-data": [{{"code": 3, "csv-format": false, "data": "C0 00 02 01"}}],
                "subnet4": [<?include "/etc/kea/subnet.json"?>]}}]
            }}}}
        """,
        "/etc/kea/subnet.json": f"""{{"id": 1, "subnet": "192.0.2.0/24", "max-valid-lifetime": 5000,
            "option-data": [{{"name": "domain-search", "data": "a.test, b.test"}}],
            "pools": [{{"pool": "192.0.2.96/28", "option-data": [{{"name": "routers", "data": "192.0.2.254"}}]}}],
            "reservations": [{{"hw-address": "{M2}", "ip-address": "192.0.2.12", "hostname": "two.other.test."}},
              {{"client-id": "01{M3.replace(":", "")}", "ip-address": "192.0.2.13",
                "option-data": [{{"name": "domain-name", "data": "own.test"}}]}},
              {{"hw-address": "{M4.replace(":", " ")}", "ip-address": "192.0.2.104"}}]}}
        """,
    },
    "dnsmasq-tags": {
        DNSMASQ: f"""no-ping
            domain=lab.test,192.0.2.0/28
            domain=top.test
            dhcp-range=set:lab,192.0.2.100,192.0.2.110,2h # a comment
            dhcp-option=option:router,192.0.2.1
            dhcp-option=option:router,192.0.2.9
            dhcp-option=tag:red,option:dns-server,192.0.2.55
            dhcp-option=tag:lab,6,192.0.2.53,0.0.0.0
            dhcp-option=tag:red,tag:!blue,119,a.test,b.test
            dhcp-host={M1},set:red,192.0.2.11,one,45m
            dhcp-host={M2},two
            addn-hosts=/etc/more-hosts
            dhcp-hostsfile=/etc/dhcp-hosts
            conf-dir=/etc/more.d,*.conf
        """,
        "/etc/more-hosts": "192.0.2.22 two\n",
        "/etc/dhcp-hosts": f"{M3},set:red,set:blue,192.0.2.13,three,infinite\n",
        "/etc/more.d/a.conf": f"dhcp-host={M4},192.0.2.24,four,30\ndhcp-option=tag:blue,3\n",
        "/etc/more.d/b.old": "dhcp-option=3,192.0.2.66\n",
    },
    "dnsmasq-defaults": {
        DNSMASQ: f"""no-ping
            dhcp-optsfile=/etc/dhcp-options
            dhcp-option=option:domain-name,"conf.test"
            dhcp-range=192.0.2.100,192.0.2.110
            dhcp-range=tag:red,192.0.2.0,static,255.255.255.0,5h
            dhcp-host={M1},192.0.2.11
            dhcp-host={M2},set:red,192.0.2.12
            dhcp-host=id:01:{M3},192.0.2.13
            dhcp-host={M4},ignore
            dhcp-option=tag:eth0,option:domain-search,a.test
            dhcp-option=tag:red,121,0.0.0.0/0,192.0.2.7
        """,
        "/etc/dhcp-options": "option:domain-name,file.test\n",
    },
}


@pytest.mark.parametrize("name", DHCP_SITES)
def test_dhcp_model_predicts_offers(pair, name):
    server, client = pair
    write_files(server, DHCP_SITES[name])
    daemons.start_daemon(server, name.rpartition("-")[0])
    models = evaluate_on_host(server, "_daemons.readers", "read_dhcp_servers(DaemonPaths(), 9)")
    (model,) = [candidate for candidate in models if candidate.daemon.running]
    assert (model.daemon.accepted, model.daemon.read_error) == (True, None)
    differences = []
    for probe in evaluate_on_host(client, "_dhcp.offers", f"probe_offers([DhcpClient(mac) for mac in {MACS}], 2.5)"):
        mac = probe.client.mac
        reservation = next((candidate for candidate in model.reservations if mac in candidate.macs), None)
        is_ignored = bool(reservation and reservation.ignored)
        if is_ignored == bool(probe.offers):
            differences.append((mac, "ignored"))
        if is_ignored or not probe.offers:
            continue
        (offer,) = probe.offers
        (pool,) = model.subnets[0].ranges
        if reservation:
            is_expected_address = offer.address in reservation.addresses
        else:
            is_expected_address = is_in_range(offer.address, pool.first, pool.last)
        if not is_expected_address:
            differences.append((mac, offer.address))
        predicted = (reservation or pool).settings
        fields = {"lease_seconds", "routers", "resolvers", "search", "domain", "hostname"} - set(
            predicted.uncertainties
        )
        for field in fields:
            if getattr(predicted, field) != getattr(offer.settings, field):
                differences.append((mac, field, getattr(predicted, field), getattr(offer.settings, field)))
    assert not differences, "\n".join(map(str, differences))
