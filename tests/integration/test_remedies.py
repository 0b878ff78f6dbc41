"""A printed remedy works when it is applied literally, and no output contains a possible secret."""

import json
import re

import pytest

from tests.integration.repairing import MAC_0
from tests.lab import configs, direct
from tests.lab.configs import DHCPD, DNSMASQ, HAPROXY, KEA, NAMED, REVERSE, ZONE
from tests.lab.neighbours import Neighbours

_LOCATION = r"lines? (\d+)(?: to (\d+))? of (/[^\s,]+?)"
_INSTRUCTION_PATTERNS = {
    "add": rf"(?:On helper, a|A)fter {_LOCATION}, add",
    "replace": rf"(?:On helper, r|R)eplace {_LOCATION} with",
    "remove": rf"(?:On helper, r|R)emove {_LOCATION}[.,](?: |$)",
    "within": rf"(?:On helper, i|I)n {_LOCATION}, replace '(.*)' with '(.*)'",
    "create": r"(?:On helper, c|C)reate ()()(/\S+) with",
}


def parse_steps(remedy):
    """Return the kind, the pattern match and the new lines of each instruction in `remedy`."""
    steps = []
    for line in remedy.split("\n"):
        matches = {kind: re.search(pattern, line) for kind, pattern in _INSTRUCTION_PATTERNS.items()}
        new_steps = [(kind, match, []) for kind, match in matches.items() if match]
        if new_steps:
            steps += new_steps
        elif steps:
            _, _, new_lines = steps[-1]
            new_lines.append(line)
    return steps


def apply_remedy(site, remedy):
    """Edit the files on `site` using only the text of `remedy`, as an administrator would."""
    steps = parse_steps(remedy)
    assert steps
    for kind, match, new_lines in steps:
        path = match[3]
        lines = [] if kind == "create" else site.helper.read(path).splitlines()
        first_line = int(match[1] or 0)
        last_line = int(match[2] or first_line)
        if kind == "within":
            new_lines = [lines[first_line - 1].replace(match[4], match[5])]
        start = first_line if kind in ("add", "create") else first_line - 1
        lines[start:last_line] = new_lines
        site.helper.write(path, "\n".join([*lines, ""]))
    for path in {match[3] for _, match, _ in steps} & site.owners.keys():
        site.rewrite(path, site.helper.read(path))


@pytest.mark.parametrize(
    ("servers", "faults"),
    [
        (
            {},
            [
                (HAPROXY, "*:22623", "*:22624"),
                (HAPROXY, "192.0.2.12:6443 check inter 1s check-ssl verify none", "192.0.2.112:6443 check # typo"),
                (ZONE, "api-int.lab IN A 192.0.2.2\n", "$ORIGIN elsewhere.example.test.\n$ORIGIN example.test.\n"),
                (NAMED, 'zone "2.0.192', 'zone "3.0.192'),
                (DHCPD, "default-lease-time 14400", "default-lease-time 600"),
                (DHCPD, MAC_0, "52:54:00:00:09:11"),
            ],
        ),
        (
            {"dns": "dnsmasq", "dhcp": ["dnsmasq"]},
            [
                (DNSMASQ, "address=/apps.lab.example.test/192.0.2.2\n", ""),
                (DNSMASQ, ",4h", ",10m"),
                (DNSMASQ, f"dhcp-host={MAC_0},192.0.2.11\n", ""),
            ],
        ),
        (
            {"dhcp": ["kea-dhcp4"]},
            [(KEA, ": 14400", ": 600"), (KEA, '.0.2.11"', '.0.2.91"'), (REVERSE, "\n12 ", "\n92 ")],
        ),
    ],
    ids=["named and dhcpd", "dnsmasq", "kea"],
)
@pytest.mark.rest_in_soak
def test_remedies_fix_site_and_preserve_other_services(build, servers, faults):
    site = build(**servers)
    for path, old, new in faults:
        site.edit(path, old, new, restart=False)
    for path in {path for path, _, _ in faults}:
        site.rewrite(path, site.helper.read(path))
    neighbours = Neighbours(site).add_wiki().start()
    before = neighbours.capture_served_state()
    for _ in range(2 * len(faults)):
        run = direct.run_checks(site, only="dns,lb,dhcp")
        fixable_findings = [
            finding for finding in run.get_findings() if finding["fixable"] and not finding["on_request"]
        ]
        if not fixable_findings:
            break
        apply_remedy(site, fixable_findings[0]["remedy"])
    assert run.failed == set()
    assert fixable_findings == []
    after = neighbours.capture_served_state()
    assert set(before.pop("dns")) <= set(after.pop("dns"))
    assert after == before


def test_remedy_offers_no_edit_of_foreign_wildcard_listener(site):
    site.drop_section("api")
    Neighbours(site).add_production_cluster(bind="*").start()
    run = direct.run_checks(site, only="lb", fix="lb")
    api_findings = [
        finding
        for finding in run.get_findings()
        if finding["subject"] == "helper:6443" and finding["status"] in ("fail", "warn")
    ]
    assert "lb.members" in {finding["id"] for finding in api_findings}
    for finding in api_findings:
        assert not finding["fixable"]
        assert "\n" not in finding["remedy"]
        assert "emove" not in finding["remedy"]
    assert "listeners that bind a separate address" in run.get_text("lb.members")


def test_saved_evidence_reproduces_remedies(site):
    site.drop_section("ignition")
    Neighbours(site).add_wiki().start()
    site.variables["preflight_nodes"][-1]["ip"] = "192.0.2.60"
    live_run = site.run_preflight(only="lb")
    assert "wiki.example.test" in live_run.get_text("lb.members")
    assert "after line" in live_run.get_text("lb.listener")
    assert site.run_preflight(evidence="preflight-report", only="lb").report == live_run.report


def read_all_output(site, run):
    return run.output + "".join(path.read_text() for path in (site.directory / "preflight-report").glob("*.*"))


def test_secrets_in_diff_context_are_masked(site):
    secrets = ["hunter2-in-a-url", "hunter3-in-a-header", "hunter4-in-a-comment"]
    health_check = (
        f"option httpchk GET /version?key={secrets[0]}\n    http-check send hdr X-Health-Key {secrets[1]}\n"
        f"    # {secrets[2]} \x1b[2J"
    )
    site.edit(HAPROXY, "option httpchk GET /readyz HTTP/1.0", health_check)
    site.drop_lines(HAPROXY, "192.0.2.10:6443")
    output = read_all_output(site, site.run_preflight(only="lb"))
    output += read_all_output(site, site.remediate("--diff", "-vvv", only="lb", fix="lb.health_check"))
    output += site.undo("--diff", "-vvv").output
    assert "+    option httpchk GET /readyz" in output
    assert "-    option httpchk GET /readyz" in output
    assert [text for text in (*secrets, "\x1b[2J") if text in output] == []


@pytest.mark.parametrize("text_format", ["yaml", "json"])
def test_install_config_content_passed_as_path_is_not_printed(site, text_format):
    site.write_inputs()
    text = (
        (site.directory / "install-config.yaml").read_text()
        if text_format == "yaml"
        else json.dumps(site.install_config)
    )
    run = site.run_preflight("-vvv", install_config=text)
    assert run.status == 2
    assert "preflight_install_config must be a " in run.output
    assert configs.PULL_SECRET not in read_all_output(site, run)
