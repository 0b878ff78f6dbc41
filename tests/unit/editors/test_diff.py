import random

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.drivers import mask_line
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import diff

from tests.lab import configs


@pytest.mark.parametrize(
    "line",
    [
        "  stats auth admin:hunter2",
        "  user admin insecure-password hunter2",
        '  secret "hunter2";',
        '  "hunter2";',
        "  hunter2",
        '  "password": "hunter2",',
        '{ "name": "boot-file-name", "data": "http://boot.test/a?key=hunter2" },',
        '{ "hw-address": "02:00:00:00:00:01", "user-context": { "pin": "hunter2" } }',
        '_acme IN TXT "hunter2"',
        "www IN A 192.0.2.9 ; login hunter2",
        "; hunter2",
        "  http-request set-header X-Key hunter2",
        "  http-check send hdr X-Health-Key hunter2",
        "  option httpchk GET /version?key=hunter2",
        "  option httpchk GET /hunter2/health",
        r"  option httpchk GET /readyz HTTP/1.1\r\nKey:\ hunter2",
        "  server a 192.0.2.9:80 check cookie hunter2",
        "  server a 192.0.2.9:80 check # hunter2",
        "  use_backend a if { hdr(x-key) hunter2 }",
        '  filename "http://boot.test/hunter2";',
        "dhcp-option=252,hunter2",
        "txt-record=a.test,hunter2",
        "# was: https://admin:hunter2@example.test",
        "192.0.2.9 a.test # hunter2",
    ],
)
def test_diff_masks_text_outside_allow_list(line):
    for before, after in (
        (f"{line}\n", f"{line}\nmode tcp\n"),
        (f"{line}\n", "mode tcp\n"),
        ("", f"{line}\nmode tcp\n"),
    ):
        diff_text = diff.format_unified_diff("f", before, after, mask_line)
        assert "hunter2" not in diff_text
        assert "+mode tcp" in diff_text


@pytest.mark.parametrize(
    "line",
    [
        "listen lab-api",
        "    bind :::6443 v4v6",
        "    server m0 [2001:db8::11]:6443 check check-ssl verify none inter 10s fall 2 rise 3 backup",
        "    use_backend api if { req.ssl_sni -i -m end .apps.lab.example.test }",
        "api.lab IN 900 A 192.0.2.2",
        "*.apps.lab\t300\tIN\tAAAA\t2001:db8::2",
        "    2024010100 ; serial",
        "@\tIN\tSOA\tns.example.test. hostmaster.example.test. ( 2024010100 3600 600 604800 60 )",
        'zone "2.0.192.in-addr.arpa" { type master; file "/var/named/db.2"; allow-update { none; }; };',
        "    forwarders { 192.0.2.53; 2001:db8::53 port 5353; };",
        '    validate-except { "corp.test"; };',
        "    allow-recursion { 192.0.2.0/24; localhost; };",
        'host m0 { hardware ethernet 52:54:00:00:00:11; fixed-address 192.0.2.11; option host-name "m0"; }',
        "192.0.2.11 m0.lab.example.test m0",
        "dhcp-option=tag:a,option6:dns-server,[2001:db8::2]",
        "52:54:00:00:00:11,192.0.2.11,m0",
    ],
)
def test_editor_output_is_not_masked(line):
    assert mask_line(line) == line


def test_diff_contains_no_terminal_escape():
    assert "\x1b" not in diff.format_unified_diff("f\x1b[2J", "# \x1b[2J\nmode \x1b[2J\n", "mode tcp\n", mask=str)


@pytest.mark.parametrize("seed", range(20))
def test_unknown_option_is_masked_at_any_position(seed):
    rng = random.Random(seed)
    cluster = configs.Cluster()
    files = (
        cluster.render_haproxy()
        | cluster.render_named()
        | cluster.render_dhcpd()
        | cluster.render_kea()
        | cluster.render_dnsmasq()
    )
    for line in "\n".join(files.values()).splitlines():
        words = line.split(" ")
        words.insert(rng.randint(0, len(words)), rng.choice(["x-key=?hunter2", '"pin": "hunter2",', "# hunter2"]))
        assert "hunter2" not in mask_line(" ".join(words))
