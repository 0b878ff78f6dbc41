import dns.zone
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dns import select_view

from tests.integration.readers.calls import evaluate_on_host, run_python, write_files
from tests.lab.network import wait_until

SOA = "$TTL 1h\n@ SOA ns root ( 7 ; serial\n 1d 2h 4w 1h )\n NS ns\nns A 192.0.2.2\n"
ZONE = rf"""{SOA}API 60 IN A 192.0.2.5
  IN 1h30m AAAA 2001:DB8:0::5
$INCLUDE "nodes.inc" nodes
  A 192.0.2.6
$GENERATE 1-9/4 worker${{-1,2,d}} 60 IN A 192.0.2.${{20}}
$GENERATE 10-11 ${{0,3,n}}.x CNAME w${{0,0,X}}
text TXT "a;b" ( "c\"" )
elsewhere.test. A 192.0.2.7
$ORIGIN apps
* CNAME api.lab.test.
\119eb CLASS1 TYPE1 192.0.2.8
"""


def test_views_and_zones_in_chroot_match_running_named(pair):
    server, client = pair
    config = """options { directory "/zones"; pid-file none; session-keyfile none; recursion no; }; controls { };
        acl Inner { !192.0.2.3; 192.0.2/24; }; include "views.conf";"""
    views = """view first { match-clients { inner; }; zone "lab.test" { type master; file "first"; }; };
        view second IN { match-clients { !localhost; localnets; }; zone "LAB.test." in { type primary; file lab; }; };
    """.replace("file lab", 'file "lab"')
    files = {"named.conf": config, "zones/views.conf": views, "zones/lab": ZONE, "zones/first": SOA}
    files["zones/nodes.inc"] = "m0 A 192.0.2.10\n@ CNAME m0\n"
    write_files(server, {f"/var/jail/{path}": text for path, text in files.items()})
    server.spawn("named -g -n 1 -t /var/jail -c /named.conf")
    wait_until(lambda: server.is_successful("grep -q ' running$' /run/spawned.log"), "named")
    (model,) = evaluate_on_host(server, "_daemons.readers", "read_dns_servers(DaemonPaths(), 9)")
    assert model.daemon.accepted is True
    assert [view.uncertainty for view in model.views] == [None, None]
    assert [select_view(model.views, f"192.0.2.{number}") for number in (2, 3)] == ["first", "second"]
    script = "import dns.query, dns.zone\nprint(dns.zone.from_xfr(dns.query.xfr('192.0.2.2', 'lab.test')).to_text())"
    served_zone = dns.zone.from_text(run_python(client, script), "lab.test", relativize=False)
    zone = model.zones[1]
    assert (zone.accepted, zone.read_error, zone.serial) == (True, None, 7)
    served_records = set()
    for name, _, data in served_zone.iterate_rdatas():
        value = "" if data.rdtype.name in ("SOA", "TXT") else str(data).rstrip(".").lower()
        served_records.add((str(name)[:-1].lower(), data.rdtype.name, value))
    assert {(record.name, record.type, record.value) for record in zone.records} == served_records
