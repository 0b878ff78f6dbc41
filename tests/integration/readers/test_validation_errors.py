from tests.integration.readers.calls import evaluate_on_host, write_files
from tests.lab.configs import DHCPD, DNSMASQ, HAPROXY, KEA, NAMED

SECRET = "hunter2Sw0rd"
# The files, and the expected path, line and text of the validation error.
INVALID_CONFIGS = {
    "haproxy-keyword": ({HAPROXY: f"userlist u\n  user a insecure-password x {SECRET}\n"}, HAPROXY, 2, "only supports"),
    "haproxy-variable": (
        {HAPROXY: f'global\n  setenv STATS_PASS {SECRET}\nlisten a\n  bind :1\n  mode "$STATS_PASS"\n'},
        HAPROXY, 5, "mode",
    ),
    "haproxy-backend": ({HAPROXY: "frontend a\n  bind :1\n  default_backend gone\n"}, HAPROXY, 0, "gone"),
    "haproxy-quote": ({HAPROXY: f'listen a\n  bind :1\n  stats auth "a:{SECRET}\n'}, HAPROXY, 3, "quote"),
    "dhcpd-include": (
        {DHCPD: 'include "/etc/dhcp/my keys";\n',
         "/etc/dhcp/my keys": f"authoritative;\ndefault-lease-time secret {SECRET};\n"},
        "/etc/dhcp/my keys", 2, "",
    ),
    "dhcpd-missing": ({DHCPD: '\ninclude "/etc/dhcp/gone";\n'}, DHCPD, 0, "gone"),
    "dhcpd-range": (
        {DHCPD: "subnet 192.0.2.0 netmask 255.255.255.0 {\n range 192.0.3.1 192.0.3.9;\n}\n"}, DHCPD, 0, "bad range",
    ),
    "kea-syntax": ({KEA: f'{{"Dhcp4": {{"lease-database": {{"password":\n "a" "{SECRET}"}}}}}}'}, KEA, 2, "syntax"),
    "kea-value": ({KEA: '{"Dhcp4": {"subnet4": [\n{"subnet": "192.0.2.0/33"}]}}'}, KEA, 2, "prefix"),
    "dnsmasq-directory": ({DNSMASQ: "conf-dir=/etc/d\n", "/etc/d/a": "\nno-such\n"}, "/etc/d/a", 2, "bad option"),
    "named-secret": (
        {NAMED: 'options { directory "/etc"; };\ninclude "k";\n', "/etc/k": f'key k {{ secret\n"a" {SECRET}; }};\n'},
        "/etc/k", 2, "missing ';'",
    ),
    "named-warning-first": ({NAMED: "options { dialup yes;\n no-such 1; };\n"}, NAMED, 2, "no-such"),
}  # fmt: skip


def test_validation_errors_have_location_and_no_secret(pair):
    server, _ = pair
    expressions = {"haproxy": "[read_balancer({}, 9)]", "named": "read_dns_servers({}, 9)"}
    mismatches = []
    for name, (files, path, line, expected_text) in INVALID_CONFIGS.items():
        write_files(server, files)
        daemon_key = name.partition("-")[0]
        config_paths = {daemon_key: list(files)[:1]}
        expression = expressions.get(daemon_key, "read_dhcp_servers({}, 9)").format(f"DaemonPaths({config_paths})")
        (model,) = evaluate_on_host(server, "_daemons.readers", expression)
        error = model.daemon.validation_error
        if (
            not error
            or (error.location.file, error.location.line) != (path, line)
            or expected_text not in error.message
        ):
            mismatches.append((name, error))
        elif SECRET in repr(model) or f"{path}:" in error.message:
            mismatches.append((name, model.daemon))
    assert not mismatches, "\n".join(map(str, mismatches))
