"""Dynamic DNS updates with GSS-TSIG, against a Samba domain."""

from tests.integration.repairing import make_compact_cluster
from tests.lab import domain
from tests.lab.site import CHECKOUT


def test_gss_tsig_update_adds_and_retires_records(build):
    site = build(make_compact_cluster(), dns=None, dhcp=[], balancer=False)
    keytab, environment = domain.add_domain_controller(site)
    site.groups = {}
    site.controller.write("/etc/resolv.conf", "nameserver 192.0.2.4\n")
    site.variables |= {"preflight_resolvers": "192.0.2.4", "preflight_only": "dns.api,dns.api_int,dns.apps"}
    credentials = {"server": "192.0.2.4", "principal": f"Administrator@{domain.REALM}"}

    run = site.remediate(dns_update=credentials | {"password": "Wrong-and-never-shown"}, environment=environment)
    assert "no ticket" in run.change_messages
    assert "Wrong-and" not in run.output + str(run.report)

    run = site.remediate("-vvv", dns_update=credentials | {"password": domain.PASSWORD}, environment=environment)
    assert run.status == 0
    assert run.changes == [("fix_dns", "controller", "changed")]
    assert site.run_dig("x.apps.lab.example.test", server="192.0.2.4") == ["192.0.2.2"]
    assert domain.PASSWORD not in run.output
    for path in site.directory.glob("preflight-report/*"):
        assert domain.PASSWORD not in path.read_text(), path.name

    credentials |= {"server": "dc.example.test", "keytab": keytab}
    run = site.run_playbook(
        CHECKOUT / "playbooks/retire.yml", retire="lab.example.test", dns_update=credentials, environment=environment
    )
    assert run.status == 2
    assert run.changes == [("fix_dns", "controller", "changed")]
    assert "No balancer was read" in run.report["reason"]
    assert site.run_dig("api.lab.example.test", server="192.0.2.4") == []
    assert site.run_dig("dc.example.test", server="192.0.2.4") == ["192.0.2.4"]
