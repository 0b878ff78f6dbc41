import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError

from tests.unit.editors.editing import REACHABLE_ADDRESS, apply_edits, diff_lines

M0 = {"name": "m0", "address": "192.0.2.11", "fqdn": "m0.lab.example.test"}
M1 = {"name": "m1", "address": "192.0.2.12", "fqdn": "m1.lab.example.test"}
SERVICE = {
    "name": "new",
    "address": "192.0.2.2",
    "nodes": ["192.0.2.11", "m0.lab.example.test"],
    "server_names": ["api.lab.example.test"],
}
LISTEN = "listen api\n  bind :6443\n  server m0 192.0.2.11:6443 check id 1 # first\n"
SHARED = (
    "frontend all\n bind :6443\n use_backend ours if { req.ssl_sni api.lab.example.test }\n"
    " use_backend theirs if { req.ssl_sni api.other.example.test }\n"
    "backend ours\n server m0 192.0.2.11:6443\nbackend theirs\n server m0 192.0.2.61:6443\n"
)


def edit_service(directory, text, **service):
    before = {"haproxy.cfg": text}
    return diff_lines(
        before, apply_edits(directory, "haproxy", before, services=[{"port": 6443, **SERVICE, **service}])
    )


@pytest.mark.parametrize(
    ("text", "service", "expected_lines"),
    [
        (LISTEN, {"members": [M0]}, []),
        (LISTEN, {"members": [M1]}, ["+  server m1 192.0.2.12:6443 check"]),
        (LISTEN.replace("192.0.2.11", M0["fqdn"]), {"members": [M1]}, ["+  server m1 m1.lab.example.test:6443 check"]),
        (LISTEN.replace("11:6443", "11"), {"members": [M1]}, ["+  server m1 192.0.2.12 check"]),
        (
            LISTEN + "  server m1 192.0.2.12:6443 disabled check\n",
            {"members": [M1]},
            ["-  server m1 192.0.2.12:6443 disabled check", "+  server m1 192.0.2.12:6443 check"],
        ),
        (LISTEN.replace(":6443\n", ":6443\n  mode http\n"), {"passthrough": True}, ["-  mode http", "+  mode tcp"]),
        ("defaults\n mode http\n" + LISTEN, {"passthrough": True}, ["+  mode tcp"]),
        (
            LISTEN.replace(":6443\n", ":6443 ssl crt /a.pem v4v6\n"),
            {"passthrough": True},
            ["-  bind :6443 ssl crt /a.pem v4v6", "+  bind :6443 v4v6"],
        ),
        ("defaults\n balance source\n" + LISTEN, {"roundrobin": True}, ["+  balance roundrobin"]),
        (LISTEN.replace("bind :", "bind 127.0.0.1:"), {}, ["+  bind 192.0.2.2:6443"]),
        (
            LISTEN.replace(" check", " check check-ssl")
            + "  option httpchk GET /version\n  http-check expect string git\n",
            {"health_check": True},
            [
                "-  option httpchk GET /version",
                "+  option httpchk GET /readyz HTTP/1.0",
                "-  http-check expect string git",
                "+  http-check expect status 200",
            ],
        ),
        (
            LISTEN,
            {"members": [M1, M1 | {"address": "192.0.2.13", "fqdn": "m1.rack2"}]},
            ["+  server m1 192.0.2.12:6443 check", "+  server m1-2 192.0.2.13:6443 check"],
        ),
        (SHARED, {"members": [M1]}, ["+ server m1 192.0.2.12:6443"]),
        (
            "frontend fe\n\tbind 192.0.2.2:6443\n\tdefault_backend be\nbackend be\n\tserver a "
            "m0.lab.example.test:6443\n",
            {"port": 22623, "members": [M0]},
            [
                "+",
                "+frontend new",
                "+\tbind 192.0.2.2:22623",
                "+\tmode tcp",
                "+\tdefault_backend new",
                "+",
                "+backend new",
                "+\tmode tcp",
                "+\tbalance roundrobin",
                "+\tserver a m0.lab.example.test:22623 check inter 1s",
            ],
        ),
    ],
    ids=[
        "member-present",
        "member-by-address",
        "member-by-name",
        "member-without-port",
        "disabled-member",
        "mode-http",
        "inherited-mode-http",
        "tls-bind",
        "inherited-balance",
        "loopback-bind",
        "health-check-path",
        "duplicate-server-name",
        "shared-frontend",
        "new-frontend-and-backend",
    ],
)
def test_edit_is_minimal_and_keeps_file_style(tmp_path, text, service, expected_lines):
    assert edit_service(tmp_path, text, **service) == expected_lines


@pytest.mark.parametrize(
    ("text", "service", "reason"),
    [
        (LISTEN.replace("2.11", "2.61"), {"members": [M0]}, "haproxy.cfg:1: few or none"),
        (LISTEN + "  server x m0.other.example.test:6443\n", {"members": [M1]}, "also serves another"),
        (LISTEN.replace("bind :6443", "bind :6443,:8443"), {"members": [M1]}, "also serves another"),
        ("defaults\n mode http\n" + SHARED, {"passthrough": True}, "all is shared"),
        (SHARED, {"server_names": ["api.lab.example.test", "api-int.lab.example.test"]}, "all is shared"),
        (LISTEN + "  server m1 192.0.2.62:6443\n  server m2 192.0.2.63:6443\n", {"members": [M1]}, "few or none"),
        (
            LISTEN + "  mode http\n  http-request deny if { path /a }\n",
            {"passthrough": True},
            "haproxy.cfg:5: mode tcp",
        ),
        (LISTEN + "  http-check send uri /a\n  http-check send uri /b\n", {"health_check": True}, "several requests"),
        (LISTEN + f"  server m1 {REACHABLE_ADDRESS}:6443\n", {"members": [M1]}, "few or none"),
        (LISTEN, {"absent_members": [M0]}, "left empty"),
        (LISTEN + "  use-server m0 if { rand }\n", {"members": [M1]}, "haproxy.cfg:4: use-server is not evaluated"),
    ],
    ids=[
        "no-cluster-node",
        "foreign-domain",
        "foreign-port",
        "mode-of-shared-frontend",
        "new-name-on-shared-frontend",
        "foreign-majority",
        "access-rule",
        "multi-step-health-check",
        "reachable-foreign-server",
        "last-member",
        "use-server",
    ],
)
def test_unsafe_edit_is_refused(tmp_path, text, service, reason):
    with pytest.raises(UnsafeEditError, match=reason):
        edit_service(tmp_path, text, **service)
