"""Behaviour of the playbook and the role that does not depend on the findings."""

import base64
import json

import pytest

from tests.lab import configs
from tests.lab.site import CHECKOUT

SNAPSHOT = (
    "find /etc /var/home /var/lib/{dhcp,kea,misc,haproxy} /var/cache/bind -type f,l,d ! -name '*.jnl' "
    "-printf '%p %s %m %T@\n' | sort"
)


@pytest.mark.parametrize(("dns", "dhcp"), [("named", "dhcpd"), ("named", "kea-dhcp4"), ("dnsmasq", "dnsmasq")])
def test_preflight_changes_no_file_and_prints_no_secret(build, dns, dhcp):
    site = build(dns=dns, dhcp=[dhcp])
    site.groups["installer"] = ["helper"]
    site.variables["preflight_nodes"][0]["mac"] = "52:54:00:00:09:99"
    content = json.dumps(site.install_config)
    site.helper.write("/var/home/root/lab/install-config.yaml", content)
    site.install_config = None
    before = site.helper.run(SNAPSHOT)
    run = site.run_preflight("-vvv", install_config="/var/home/root/lab")
    assert run.report["plan"]["install_config"] == "helper:/var/home/root/lab/install-config.yaml"
    assert site.helper.run(SNAPSHOT) == before
    all_output = run.output + json.dumps(run.report)
    for secret in (
        configs.PULL_SECRET,
        configs.STATS_PASSWORD,
        configs.TSIG_SECRET,
        base64.b64encode(content.encode()).decode()[:60],
    ):
        assert secret not in all_output


def test_local_pull_secret_is_not_printed(site):
    run = site.run_preflight("-vvvv")
    assert run.report
    assert configs.PULL_SECRET not in run.output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"install_config": "nowhere.yaml"}, "nowhere.yaml: no such file"),
        ({"install_config": "broken.yaml", "only": "dns"}, "broken.yaml:2: not valid YAML: a quote is never closed"),
        ({"nodes": [{"name": "a", "role": "mastre", "ip": "192.0.2.1"}]}, "Did you mean master?"),
        ({"only": "dns.apii"}, "Did you mean dns.api"),
        ({"version": 4.20}, "in quotes"),
        ({"load_balancers": "nobody"}, "no host or group 'nobody'"),
    ],
    ids=["missing file", "invalid YAML", "unknown role", "unknown check", "version as number", "unknown host"],
)
def test_bad_input_stops_with_one_message(site, variables, message):
    (site.directory / "broken.yaml").write_text(f"apiVersion: v1\npullSecret: '{configs.PULL_SECRET}\n")
    run = site.run_preflight(**variables)
    assert run.status == 2
    assert run.report is None
    assert run.output.count("fatal:") == 1
    assert message in run.output
    assert "Traceback" not in run.output
    assert configs.PULL_SECRET not in run.output


def test_unreachable_host_affects_only_checks_that_need_it(site):
    site.inventory["helper"]["ansible_host"] = "192.0.2.77"
    run = site.run_preflight(timeout=1)
    assert run.get_ids("fail") == set()
    assert run.report["verdict"] == "incomplete"
    assert run.status == 2
    assert run.get_ids("error") == {"dns.zone", "lb.config", "dhcp.offer"}
    assert {"dns.api", "lb.reachable", "dhcp.lease_time"} <= run.get_ids("pass")


def test_interpreter_is_discovered_and_a_missing_one_is_named(site):
    site.inventory["helper"]["ansible_python_interpreter"] = "auto_silent"
    assert site.run_preflight(only="lb").failed == set()
    site.inventory["helper"]["ansible_python_interpreter"] = "/nowhere/python"
    assert "/nowhere/python" in site.run_preflight(only="lb").get_text("lb.config", "error")


def test_missing_libraries_give_one_message(site):
    site.write_inputs()
    (site.directory / "sitecustomize.py").write_text("import sys\nsys.modules['dns'] = None\n")
    process = site.run_tool(
        "ansible-playbook", CHECKOUT / "preflight.yml", environment={"PYTHONPATH": str(site.directory)}
    )
    assert "pip install 'dnspython>=2.1'" in process.stdout
    assert "Traceback" not in process.stdout


def test_outdated_library_is_reported(site):
    site.write_inputs()
    (site.directory / "dnspython-1.16.0.dist-info").mkdir()
    (site.directory / "dnspython-1.16.0.dist-info/METADATA").write_text("Name: dnspython\nVersion: 1.16.0\n")
    process = site.run_tool(
        "ansible-playbook", CHECKOUT / "preflight.yml", environment={"PYTHONPATH": str(site.directory)}
    )
    assert process.returncode
    assert "has dnspython 1.16.0" in process.stdout
    assert "'dnspython>=2.1'" in process.stdout


def test_role_runs_in_user_play_with_local_connection(site):
    site.drop_section("ignition")
    tasks = [
        {
            "ansible.builtin.include_role": {"name": "groundcrew.openshift.preflight"},
            "vars": {"preflight_fail_on": "never"},
        },
        {
            "ansible.builtin.debug": {
                "msg": "got {{ preflight_report.verdict }} {{ preflight_report.findings[0].subject }}"
            }
        },
    ]
    run = site.run_playbook(site.write_playbook(tasks, connection="local"), "--check")
    assert run.status == 0
    assert "got not_ready helper:22623" in run.output


def test_string_extra_vars_are_converted(site):
    nodes = json.dumps(site.variables.pop("preflight_nodes"))
    arguments = [
        "preflight_only=lb.members,dns.api",
        "preflight_timeout=2",
        "preflight_fail_on=warn",
        "preflight_report_dir=out/here",
    ]
    run = site.run_playbook(
        CHECKOUT / "playbooks/preflight.yml", *(f"-e{argument}" for argument in arguments), nodes=nodes
    )
    report = json.loads((site.directory / "out/here/report.json").read_text())
    assert {finding["id"] for finding in report["findings"]} == {"lb.members", "dns.api"}
    assert report["verdict"] == "ready"
    assert run.status == 2


def test_probes_that_no_check_needs_are_not_sent(site):
    rules = "udp dport 67 counter; tcp dport 22 counter; tcp dport 6443 counter; udp dport 53 counter"
    site.helper.run(f"nft 'add table inet t; add chain inet t i {{ type filter hook input priority 0; {rules}; }}'")
    del site.groups["dns_servers"]
    assert site.run_preflight(only="dns.api", resolvers="192.0.2.2", addressing="static", skip="dhcp").get_ids(
        "pass"
    ) == {"dns.api"}
    counted_ports = [
        line.split()[2]
        for line in site.helper.run("nft list ruleset").splitlines()
        if "counter" in line and "packets 0" not in line
    ]
    assert counted_ports == ["53"]


def test_jinja_braces_in_user_file_are_not_templated(site):
    site.edit(configs.HAPROXY, "listen api", "listen {{7*7}}", restart=False)
    run = site.run_preflight(only="lb")
    assert "{{7*7}}" in run.get_text("lb.listener", "pass")


def test_info_modules_run_on_host_without_dnspython(site):
    site.append(configs.ZONE, "".join(f"many IN A 192.0.2.{number}\n" for number in range(100, 200)))
    site.add_host("probe", 5, "probes").run("mount -t tmpfs none /usr/lib/python3/dist-packages")
    site.helper.spawn(
        '/usr/bin/python3 -c \'import socket; s = socket.create_server(("", 7000)); [s.accept()[0].close() for '
        "_ in iter(int, 1)]'"
    )
    calls = {
        "dns_info": {"names": ["api", "many.example.test.", "192.0.2.11"], "types": "A", "search": "lab.example.test"},
        "tcp_info": {"hosts": ["api.lab.example.test", "192.0.2.77"], "ports": [7000, 7001, 9], "timeout": 1},
        "dhcp_offer_info": {"macs": ["52:54:00:00:00:11"]},
        "haproxy_info": {},
        "dhcp_config_info": {},
        "dns_config_info": {"names": ["api.lab.example.test"]},
        "firewall_info": {"source": "192.0.2.11", "ports": [7001, 6443]},
    }
    site.helper.run(
        "nft 'add table inet t; add chain inet t i { type filter hook input priority 0; tcp dport 7001 drop; }'"
    )
    tasks = [
        {f"groundcrew.openshift.{name}": arguments, "delegate_to": "probe" if index < 3 else "helper", "register": name}
        for index, (name, arguments) in enumerate(calls.items())
    ]
    tasks.append(
        {"ansible.builtin.copy": {"dest": "results.json", "content": f"{{{{ [{', '.join(calls)}] | to_json }}}}"}}
    )
    run = site.run_playbook(site.write_playbook(tasks), "-vvv")
    assert configs.STATS_PASSWORD not in run.output
    assert configs.TSIG_SECRET not in run.output
    dns, tcp, offers, haproxy, dhcp, zones, firewall = json.loads((site.directory / "results.json").read_text())

    api, many, pointer = dns["answers"]
    assert api["asked"] == "api.lab.example.test"
    assert api["records"] == ["192.0.2.2"]
    assert pointer["records"] == ["master-0.lab.example.test"]
    assert len(many["records"]) == 100
    assert [connection["state"] for connection in tcp["connections"]] == [
        "closed",
        "filtered",
        "refused",
        *["no_route"] * 3,
    ]
    assert [
        (offer["server"], offer["address"], offer["settings"]["lease_seconds"])
        for offer in offers["clients"][0]["offers"]
    ] == [("192.0.2.2", "192.0.2.11", 14400)]
    assert [(proxy["name"], proxy["mode"]) for proxy in haproxy["haproxy"]["proxies"][:2]] == [
        ("stats", "http"),
        ("api", "tcp"),
    ]
    assert [len(server["reservations"]) for server in dhcp["servers"] if server["daemon"]["running"]] == [6]
    assert [(zone["name"], zone["serial"]) for zone in zones["servers"][0]["zones"]] == [
        ("example.test", 2024010100),
        ("2.0.192.in-addr.arpa", None),
    ]
    assert [port["open"] for port in firewall["ports"]] == [False, True]
