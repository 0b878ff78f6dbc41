"""Adding and removing a cluster's listeners in HAProxy and nginx."""

import random

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.nginx.config import NginxConfig
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import UnsafeEditError
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.routing import IncomingConnection, find_route
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigError, ConfigFiles

from tests.unit.editors.editing import apply_edits, diff_lines

MEMBERS = [{"name": f"m{number}", "address": f"192.0.2.4{number}"} for number in range(3)]
SERVICE = {"name": "two", "address": "192.0.2.5", "nodes": [member["address"] for member in MEMBERS]}
NGINX = """events {}
http { log_format x '{"a": "$b"}'; server { listen 8080; return 200 "${host};"; } }
stream {
    map $ssl_preread_server_name $pool {
        hostnames;
        ~^api\\.(?<rest>.+)$ pattern;
        *.test wide;
        .apps.one.test apps;
        api.one.test api;
    }
    upstream pattern { server 192.0.2.1:443; }
    upstream wide { server 192.0.2.2:443; }
    upstream apps { server 192.0.2.3:443; }
    upstream api { server 192.0.2.4:443; } # The first cluster's.
    server { listen 443; listen 53 udp; ssl_preread on; proxy_pass $pool; allow 192.0.2.0/24; deny all; }
    server { listen 6443; proxy_pass api; }
}
"""
HAPROXY = """frontend tls
    bind *:443
    acl one req.ssl_sni -m end .one.test
    use_backend one if one

backend one
    server w 192.0.2.3:443

listen api
    bind *:6443
    server m 192.0.2.4:6443
"""


@pytest.mark.parametrize(
    ("name", "source", "pool"),
    [
        ("api.one.test", "192.0.2.9", "api"),
        ("x.apps.one.test", "192.0.2.9", "apps"),
        ("api.two.test", "192.0.2.9", "wide"),
        ("api.example", "192.0.2.9", "pattern"),
        ("www.example", "192.0.2.9", None),
        ("api.one.test", "198.51.100.9", None),
    ],
    ids=["exact-name", "longest-wildcard", "short-wildcard", "regex", "no-match", "denied-source"],
)
def test_nginx_routes_by_sni_map(tmp_path, name, source, pool):
    (tmp_path / "nginx.conf").write_text(NGINX)
    proxies = NginxConfig(ConfigFiles(), str(tmp_path / "nginx.conf")).proxies
    route = find_route(proxies, IncomingConnection("192.0.2.2", 443, name, source))
    assert (route.backend and route.backend.name) == pool
    assert route.uncertainties == []
    assert find_route(proxies, IncomingConnection("192.0.2.2", 53)) is None


@pytest.mark.parametrize("seed", range(60))
def test_nginx_syntax_errors_raise_only_config_error(tmp_path, seed):
    rng = random.Random(seed)
    text = NGINX
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(len(text))
        text = (
            text[:offset]
            + rng.choice(["", ";", "{", "}", "'", "#", "\\", "$", " "])
            + text[offset + rng.randrange(9) :]
        )
    (tmp_path / "nginx.conf").write_text(text)
    try:
        locations = [proxy.location for proxy in NginxConfig(ConfigFiles(), str(tmp_path / "nginx.conf")).proxies]
    except ConfigError as error:
        locations = [error.source_message.location]
    assert all(0 < location.line <= text.count("\n") + 1 for location in locations)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("kind", "text"), [("nginx", NGINX), ("haproxy", HAPROXY)], ids=["nginx", "haproxy"])
def test_second_cluster_only_adds_lines_and_removal_restores_file(tmp_path, kind, text, seed):
    rng = random.Random(seed)
    before = {"main": text.replace("    ", rng.choice(["  ", "\t"])).replace("\n", rng.choice(["\n", "\r\n"]))}
    ports = rng.sample([6443, 22623, 443, 80], rng.randint(1, 4))
    services = [{**SERVICE, "port": port, "members": MEMBERS, "own_address": True} for port in ports]
    after = apply_edits(tmp_path, kind, before, services=services)
    assert {line[0] for line in diff_lines(before, after)} == {"+"}
    assert after["main"].count("192.0.2.41:") == len(ports)
    assert all(f"192.0.2.5:{port}" in after["main"] for port in ports if port in (443, 6443))
    assert apply_edits(tmp_path, kind, after, services=services) == after
    rng.shuffle(ports)
    assert (
        apply_edits(tmp_path, kind, after, services=[{**SERVICE, "port": port, "absent": True} for port in ports])
        == before
    )


def test_removal_from_shared_frontend_deletes_only_cluster_rule(tmp_path):
    cluster_rules = "    acl two req.ssl_sni -m end .two.test\n    use_backend two if two\n"
    text = HAPROXY.replace(
        "\n\nbackend one", f"\n{cluster_rules}\nbackend two\n    server w 192.0.2.41:443\n\nbackend one"
    )
    service = {**SERVICE, "port": 443, "server_names": ["a.apps.two.test"], "absent": True}
    assert apply_edits(tmp_path, "haproxy", {"main": text}, services=[service]) == {"main": HAPROXY}
    with pytest.raises(UnsafeEditError, match="also serves another"):
        apply_edits(
            tmp_path, "haproxy", {"main": text.replace("use_backend one", "use_backend two")}, services=[service]
        )


def test_removal_keeps_frontend_with_foreign_redirect(tmp_path):
    remaining_text = "frontend http\n    bind *:80\n    http-request redirect location / if { hdr(host) wiki.test }\n"
    text = f"{remaining_text}    default_backend two\n\nbackend two\n    server w 192.0.2.41:80\n"
    assert apply_edits(tmp_path, "haproxy", {"main": text}, services=[{**SERVICE, "port": 80, "absent": True}]) == {
        "main": remaining_text
    }


def test_nginx_copy_with_http_block_requires_stream_includes(tmp_path):
    http_body = "include mime.types; server { listen 80; location / { proxy_pass http://worker-1.test:30080/a; } }"
    text = f"include /etc/nginx/modules-enabled/*.conf;\nhttp {{ {http_body} }}\n"
    text += "stream { include /etc/nginx/stream.d/*; }\n"
    (tmp_path / "nginx.conf").write_text(text)

    def read_proxies():
        return NginxConfig(ConfigFiles("", str(tmp_path), [str(tmp_path)]), str(tmp_path / "nginx.conf")).proxies

    with pytest.raises(ConfigError, match=r"stream\.d/\* is missing"):
        read_proxies()
    (tmp_path / "stream.d").mkdir()
    (tmp_path / "stream.d/a").write_text("server { listen 6443; proxy_pass 192.0.2.11:6443; }")
    assert [server.host for proxy in read_proxies() for server in proxy.servers] == ["192.0.2.11", "worker-1.test"]
    service = {**SERVICE, "port": 80, "members": MEMBERS, "own_address": True}
    with pytest.raises(UnsafeEditError, match="stream cannot share"):
        apply_edits(tmp_path, "nginx", {"main": "http { server { listen 80; } }\n"}, services=[service])


def test_removal_of_listen_section_with_stats_page_is_refused(tmp_path):
    text = "listen http\n    bind *:80\n    stats uri /stats\n    server w 192.0.2.41:80\n"
    with pytest.raises(UnsafeEditError, match="serves something else"):
        apply_edits(tmp_path, "haproxy", {"main": text}, services=[{**SERVICE, "port": 80, "absent": True}])
