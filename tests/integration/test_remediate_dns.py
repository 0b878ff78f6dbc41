"""DNS repairs, verified with clients that share no code with the collection."""

import pytest

from tests.integration.repairing import (
    API_INT,
    make_compact_cluster,
    remediate_and_assert_changed,
    remediate_directly_and_assert_changed,
)
from tests.lab import configs, direct
from tests.lab.configs import DNSMASQ, NAMED, REVERSE, ZONE
from tests.lab.neighbours import make_dynamic
from tests.lab.network import wait_until


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("dns", ["named", "dnsmasq"])
def test_dual_stack_records_are_repaired(build, dns):
    site = build(make_compact_cluster(families=(4, 6)), dns, [])
    path = ZONE if dns == "named" else DNSMASQ
    site.drop_lines(path, "apps")
    site.drop_lines(path, "master-1")
    site.edit(path, "192.0.2.13", "192.0.2.99")
    site.edit(path, "2001:db8::11", "2001:db8::99")
    remediate_directly_and_assert_changed(site, only="dns", addressing="static")
    assert site.run_dig("x.apps.lab.example.test", "A", "x.apps.lab.example.test", "AAAA") == [
        "192.0.2.2",
        "2001:db8::2",
    ]
    assert site.run_dig("-x", "2001:db8::12") == ["master-1.lab.example.test."]


@pytest.mark.rest_in_soak
@pytest.mark.parametrize(
    ("prefix", "zone"), [(24, "2.0.192.in-addr.arpa"), (26, "11.2.0.192.in-addr.arpa")], ids=["prefix-24", "prefix-26"]
)
def test_missing_zones_are_created_and_undone(site, prefix, zone):
    site.install_config["networking"]["machineNetwork"] = [{"cidr": f"192.0.2.0/{prefix}"}]
    site.rewrite(NAMED, site.helper.read(NAMED).partition("zone ")[0])
    before = site.read_server_files()
    remediate_and_assert_changed(site, only="dns")
    assert site.run_dig(API_INT) == ["192.0.2.2"]
    assert site.run_dig("-x", "192.0.2.11") == ["master-0.lab.example.test."]
    assert site.run_dig(zone, "SOA")
    assert site.undo().status == 0
    assert site.read_server_files() == before


def test_only_included_zone_of_node_view_is_edited(site):
    site.drop_lines(ZONE, "api-int")
    site.helper.write("/var/cache/bind/outside.zone", site.helper.read(ZONE))
    options_text, zones = site.helper.read(NAMED).split("zone ", 1)
    site.helper.write("/etc/bind/inside.conf", "zone " + zones.partition('zone "2.0')[0])
    outside = (
        'view outside { match-clients { !192.0.2.0/24; any; }; zone "example.test" { type master; file '
        '"outside.zone"; }; };'
    )
    site.rewrite(NAMED, f'{options_text}{outside}\nview inside {{ include "/etc/bind/inside.conf"; }};\n')
    remediate_directly_and_assert_changed(site, only="dns")
    assert site.run_dig(API_INT) == ["192.0.2.2"]
    assert site.run_dig("-x", "192.0.2.11")
    assert "api-int" not in site.helper.read("/var/cache/bind/outside.zone")


def prepare_dynamic_zone(site):
    site.drop_lines(ZONE, "api-int")
    site.drop_lines(REVERSE, "master-0")
    make_dynamic(site)


def test_dynamic_zone_keeps_journal_records(site):
    prepare_dynamic_zone(site)
    remediate_directly_and_assert_changed(site, only="dns")
    assert (site.run_dig(API_INT), site.run_dig("laptop.example.test")) == (["192.0.2.2"], ["192.0.2.77"])
    assert "frozen: no" in site.helper.run("rndc zonestatus example.test")
    assert site.undo().status == 0
    wait_until(lambda: not site.run_dig(API_INT), "the undo")
    assert site.run_dig("laptop.example.test") == ["192.0.2.77"]


def test_server_outside_inventory_gets_dynamic_update(site):
    prepare_dynamic_zone(site)
    del site.groups["dns_servers"]
    key = {"server": "192.0.2.2", "key_name": "update", "key_secret": configs.TSIG_SECRET}
    refused_run = site.remediate(only="dns", dns_update={**key, "key_secret": "d3Jvbmc="})
    assert "does not accept the key" in refused_run.output
    dry_run = site.remediate("--check", "--diff", only="dns", dns_update=key)
    assert f"+{API_INT}. 300 IN A 192.0.2.2" in dry_run.output
    assert site.run_dig(API_INT) == []
    run = remediate_and_assert_changed(site, "-vvv", only="dns", dns_update=key)
    assert site.run_dig(API_INT) == ["192.0.2.2"]
    assert site.run_dig("-x", "192.0.2.11")
    assert configs.TSIG_SECRET not in run.output
    assert "cannot be undone" in site.undo().output


def test_stale_cache_after_repair_is_a_warning(site):
    site.edit(ZONE, "api-int.lab IN A 192.0.2.2", "api-int.lab IN A 192.0.2.9")
    site.serve(site.add_host("cache", 53, ssh=False), "dnsmasq", {DNSMASQ: "user=root\nno-resolv\nserver=192.0.2.2\n"})
    run = remediate_directly_and_assert_changed(site, only="dns", resolvers="192.0.2.2,192.0.2.53")
    assert run.warned == {"dns.api_int"}
    assert "192.0.2.53 gives the old answer for up to" in run.get_text("dns.api_int", "warn")


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("daemon", ["named", "dnsmasq"])
def test_second_resolver_gets_a_forwarder(site, daemon):
    second_host = site.add_host("second", 53, "dns_servers")
    named = 'options { directory "/var/cache/bind"; dnssec-validation no; };\ncontrols { };\n'
    site.serve(second_host, daemon, {NAMED: named} if daemon == "named" else {DNSMASQ: "user=root\nno-resolv\n"})
    remediate_and_assert_changed(site, only="dns", resolvers="192.0.2.2,192.0.2.53")
    assert site.run_dig(API_INT, server="192.0.2.53") == ["192.0.2.2"]


@pytest.mark.rest_in_soak
@pytest.mark.parametrize("dns", ["named", "dnsmasq"])
def test_wildcard_is_removed_only_on_request_and_after_names_are_added(build, dns):
    site = build(make_compact_cluster(), dns)
    path = ZONE if dns == "named" else DNSMASQ
    site.drop_lines(path, "api-int")
    site.append(path, "*.lab IN A 192.0.2.2" if dns == "named" else "address=/lab.example.test/192.0.2.2")
    assert direct.remediate(site, only="dns").changes == []
    remediate_directly_and_assert_changed(site, only="dns", fix="dns.wildcard")
    assert (site.run_dig("made-up.lab.example.test"), site.run_dig(API_INT)) == ([], ["192.0.2.2"])


def test_new_zones_do_not_shadow_upstream_records(site):
    upstream = (
        "user=root\nno-resolv\nlocal=/example.test/\nlocal=/2.0.192.in-addr.arpa/\n"
        "host-record=registry.lab.example.test,192.0.2.60\n"
    )
    site.serve(site.add_host("upstream", 53, ssh=False), "dnsmasq", {DNSMASQ: upstream})
    forwarding = "forwarders { 192.0.2.53; }; forward only; empty-zones-enable no;"
    site.rewrite(NAMED, site.helper.read(NAMED).partition("zone ")[0].replace("recursion no;", forwarding))
    remediate_directly_and_assert_changed(site, only="dns")
    assert (site.run_dig(API_INT), site.run_dig("registry.lab.example.test")) == (["192.0.2.2"], ["192.0.2.60"])
    assert site.run_dig("-x", "192.0.2.60") == ["registry.lab.example.test."]


def test_wrong_record_in_journal_is_repaired(site):
    prepare_dynamic_zone(site)
    script = "server 192.0.2.2\nzone example.test\nupdate add api.lab.example.test 60 A 192.0.2.77\nsend\n"
    site.controller.run(f"nsupdate -y hmac-sha256:update:{configs.TSIG_SECRET}", stdin=script)
    remediate_directly_and_assert_changed(site, only="dns.api")
    assert site.run_dig("api.lab.example.test") == ["192.0.2.2"]


def test_cname_to_ipv4_only_name_is_repaired_for_dual_stack(build):
    site = build(make_compact_cluster(families=(4, 6)), dhcp=[])
    site.drop_lines(ZONE, "api.lab")
    site.append(ZONE, "api.lab IN CNAME ns")
    remediate_directly_and_assert_changed(site, only="dns", addressing="static")
    assert site.run_dig("api.lab.example.test", "A", "api.lab.example.test", "AAAA") == ["192.0.2.2", "2001:db8::2"]


def test_file_included_twice_is_not_modified(site):
    site.drop_lines(ZONE, "api-int")
    site.helper.write("/var/cache/bind/common", "api-int A 192.0.2.9\n")
    site.append(ZONE, "$INCLUDE common lab.example.test.\n$INCLUDE common prod.example.test.")
    before = site.read_server_files()
    assert "included in several places" in direct.remediate(site, only="dns").report["changes"][0]["refused"][0]
    assert site.read_server_files() == before


def test_record_is_added_to_root_zone(site):
    site.edit(ZONE, "ns IN A", "$ORIGIN example.test.\nns IN A", restart=False)
    site.drop_lines(ZONE, "api-int", restart=False)
    site.edit(NAMED, 'zone "example.test"', 'zone "."')
    site.append(ZONE, "wiki IN A 192.0.2.60")
    remediate_directly_and_assert_changed(site, only="dns")
    assert site.run_dig("api-int.lab.example.test") == ["192.0.2.2"]
    assert site.run_dig("wiki.example.test") == ["192.0.2.60"]


def test_localhost_only_allow_query_is_reported(site):
    site.edit(NAMED, "recursion no;", "recursion no;\n    allow-query { localhost; };")
    site.drop_lines(ZONE, "api-int")
    run = direct.remediate(site, only="dns")
    assert f"allow-query at {NAMED}:5" in run.get_text("dns.resolver")
    assert run.failed <= {"dns.resolver", "dns.zone"}
    assert run.report["verdict"] == "not_ready"
