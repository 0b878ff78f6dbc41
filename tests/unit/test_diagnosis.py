"""Diagnosis of log lines into findings."""

import json
import random

import pytest
import zstandard
from ansible_collections.groundcrew.openshift.plugins.module_utils._logs.scan import scan_logs
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._diagnosis import (
    confirmation,
    findings,
    report,
    signatures,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._diagnosis.causes import InstallTimeline

from tests.lab import logs
from tests.lab.logs import API, MCS, format_installer_line, format_journal_line

SIGNATURES = signatures.load_signatures()
CAUSES = [*SIGNATURES.connections, *SIGNATURES.messages.values()]


def scan_files(directory, **files):
    for name, lines in files.items():
        (directory / name).write_text("\n".join(lines) + "\n")
    return scan_logs([str(directory)], SIGNATURES.patterns, signatures.EXCLUDED_FILES)


def diagnose_files(directory, **files):
    scan_result = scan_files(directory, **files)
    return report.build_report(scan_result, [], findings.diagnose_logs(scan_result, SIGNATURES, CHECKS))


def rank_findings(directory, **files):
    return [(finding["id"], finding["status"]) for finding in diagnose_files(directory, **files)["findings"]]


@pytest.mark.parametrize("signature", CAUSES, ids=lambda signature: signature.sample[-50:])
def test_signature_ranks_first_for_its_sample(tmp_path, signature):
    assert (
        InstallTimeline(scan_files(tmp_path, log=[signature.sample]), SIGNATURES).rank_causes()[0].signature
        is signature
    )
    assert set(signature.checks) <= set(CHECKS)
    assert signature.stage in signatures.STAGES
    assert set(signature.targets) <= {"any", *(target.name for target in SIGNATURES.targets)}


@pytest.mark.parametrize("name", SIGNATURES.milestones)
def test_milestone_matches_its_sample(tmp_path, name):
    assert name in {match.pattern for match in scan_files(tmp_path, log=[SIGNATURES.milestones[name].sample]).matches}


@pytest.mark.parametrize(
    ("line", "checks"), logs.INCIDENTS.items(), ids=[checks[0] for checks in logs.INCIDENTS.values()]
)
def test_incident_ranks_expected_checks_first(tmp_path, line, checks):
    results = rank_findings(tmp_path, log=[*logs.SYMPTOMS, line, *logs.SYMPTOMS])
    assert [check for check, status in results if status != "error"][: len(checks)] == checks
    assert len(results) <= 6
    assert [status for _, status in results].count("fail") == ("Discarding" not in line)


@pytest.mark.parametrize("width", [64, 80, 100, 132])
def test_terminal_wrapping_does_not_change_findings(tmp_path, width):
    for line in logs.INCIDENTS:
        lines = [*logs.SYMPTOMS, line, format_journal_line(0, "x " * width)]
        rows = [text[offset : offset + width] for text in lines for offset in range(0, len(text), width)]
        assert rank_findings(tmp_path, log=rows) == rank_findings(tmp_path, log=lines), line


def test_lines_of_equal_length_are_not_joined(tmp_path):
    retries = diagnose_files(tmp_path, log=[logs.VCENTER_LOOKUP_FAILURE] * 5)
    assert retries["findings"][0]["evidence"][0]["count"] == 5
    table = [f"{name:30}Ready    master   12m   v1.29.6+aba1e8d" for name in ("alpha", "bravo", "localhost")]
    assert rank_findings(tmp_path, log=table)[0] == ("dns.ptr", "fail")


@pytest.mark.parametrize("prefix", ["", "ERROR ", "E0513 10:00:01.123456    2211 a.go:1] ", format_journal_line(0, "E0513 10:00:01.1    22 ")])  # fmt: skip
@pytest.mark.parametrize("trim", [str, str.rstrip])
def test_wrapped_lines_are_restored_at_any_width(tmp_path, prefix, trim):
    lines = [
        prefix + logs.VCENTER_LOOKUP_FAILURE.replace("failed", word, 1)
        for word in ("unable", "\u2717 failed", "it was not possible")
    ]
    for width in range(70, 160):
        rows = [trim(text[offset : offset + width]) for text in lines for offset in range(0, len(text), width)]
        (match,) = scan_files(tmp_path, log=rows).matches
        assert match.count == 3, width
        assert match.failed_connection.host == "vcenter.corp.test", width


@pytest.mark.parametrize("width", [80, 120, 160])
@pytest.mark.parametrize("prefix", ["E0513 10:00:01.123456    2211 a.go:1] ", "W0513 ", ""])
def test_line_between_full_width_installer_lines_is_not_joined(tmp_path, width, prefix):
    full_row = format_installer_line(0, "Waiting ".ljust(width - len(format_installer_line(0, "")), "x"))
    first = diagnose_files(
        tmp_path, log=[full_row, prefix + "dial tcp: lookup api.lab.example.test: no such host", full_row, full_row]
    )
    assert first["findings"][0]["id"] == "dns.api"
    assert first["findings"][0]["evidence"][0]["line"] == 2


def test_command_is_not_joined_to_its_output(tmp_path):
    command = "[user@helper ~]$ ssh -i ~/.ssh/id_ed25519 core@192.0.2.1{} sudo oc get nodes --no-headers"
    rows = [row for index in (1, 2) for row in (command.format(index), "localhost   NotReady   master   12m   v1.28.9")]
    first = diagnose_files(tmp_path, log=rows)["findings"][0]
    assert first["id"] == "dns.ptr"
    assert first["evidence"][0]["line"] == 4


def test_log_record_is_not_joined_to_previous_row(tmp_path):
    assert rank_findings(tmp_path, log=["INFO ".ljust(80, "x"), "FATAL it broke"]) == [("diagnose.cause", "error")]


def test_finding_contains_location_count_names_and_commands(tmp_path):
    diagnosis_report = diagnose_files(
        tmp_path, log=["starting", logs.VCENTER_LOOKUP_FAILURE, "retrying", logs.VCENTER_LOOKUP_FAILURE]
    )
    (finding,) = diagnosis_report["findings"]
    assert finding["evidence"] == [
        {"file": f"{tmp_path}/log", "line": 4, "count": 2, "excerpt": logs.VCENTER_LOOKUP_FAILURE}
    ]
    assert finding["names"] == ["vcenter.corp.test"]
    assert finding["addresses"] == ["172.30.0.10"]
    assert finding["remedy"].splitlines()[1:] == [
        "dig vcenter.corp.test @172.30.0.10",
        "ansible-playbook groundcrew.openshift.preflight -e preflight_only=vsphere.dns",
    ]


def test_healthy_install_passes(tmp_path):
    diagnosis_report = diagnose_files(tmp_path, **logs.make_healthy_install_logs())
    assert [(entry["id"], entry["status"]) for entry in diagnosis_report["findings"]] == [("diagnose.cause", "pass")]
    assert diagnosis_report["verdict"] == "ready"
    assert diagnosis_report["cluster"] == "lab.example.test"


@pytest.mark.parametrize("name", logs.make_healthy_install_logs())
def test_single_log_of_healthy_install_does_not_fail(tmp_path, name):
    assert "fail" not in dict(rank_findings(tmp_path, log=logs.make_healthy_install_logs()[name])).values()


API_LOOKUP_FAILURE = f"{API}: dial tcp: lookup api.lab.example.test on 192.0.2.53:53: no such host"
MCS_REFUSED = f"{MCS}: dial tcp 192.0.2.2:22623: connect: connection refused"
APPS_LOOKUP_FAILURE = "dial tcp: lookup oauth-openshift.apps.lab.example.test on 172.30.0.10:53: no such host"


@pytest.mark.parametrize(
    ("files", "first", "absent"),
    [
        pytest.param(
            {"a": [API_LOOKUP_FAILURE, "INFO API v1.29.6 up", APPS_LOOKUP_FAILURE]}, "dns.apps", "dns.api", id="api-up"
        ),
        pytest.param(
            {"a": [API_LOOKUP_FAILURE, f"{API}: x509: certificate signed by unknown authority"]},
            "cluster.api_cert",
            "dns.api",
            id="later-connection-stage",
        ),
        pytest.param(
            {"a": ["INFO Install complete!", "INFO Consuming Install Config", API_LOOKUP_FAILURE]},
            "dns.api",
            "diagnose.cause",
            id="new-attempt",
        ),
        pytest.param(
            {"a": [MCS_REFUSED, "GET result: OK", APPS_LOOKUP_FAILURE]},
            "dns.apps",
            "lb.listener",
            id="ignition-fetched",
        ),
        pytest.param(
            {
                "a": [
                    format_journal_line(0, MCS_REFUSED),
                    *(format_journal_line(minute, "all is well") for minute in range(20)),
                    APPS_LOOKUP_FAILURE,
                ]
            },
            "dns.apps",
            "lb.listener",
            id="error-stopped",
        ),
        pytest.param(
            {
                "a": [format_installer_line(0, f"{API}: EOF")],
                "b": [format_journal_line(1, "reading manifest x: manifest unknown")],
            },
            "registry.release",
            "lb.members",
            id="certain-over-vague",
        ),
        pytest.param(
            {
                "old": [format_journal_line(0, APPS_LOOKUP_FAILURE)],
                "new": [
                    format_installer_line(9, "Consuming Install Config"),
                    format_installer_line(10, API_LOOKUP_FAILURE),
                ],
            },
            "dns.api",
            "dns.apps",
            id="earlier-attempt",
        ),
        pytest.param(
            {"a": [format_installer_line(30, "API v1.29.6 up")], "console": [f"[  467.737679] {MCS_REFUSED}"]},
            "lb.listener",
            "diagnose.cause",
            id="console-uptime",
        ),
        pytest.param(
            {
                "a": [
                    logs.VCENTER_LOOKUP_FAILURE,
                    *(format_journal_line(minute, "all is well") for minute in range(50)),
                ],
                "b": logs.SYMPTOMS,
            },
            "vsphere.dns",
            "lb.members",
            id="certain-although-stopped",
        ),
    ],
)
def test_causes_outrank_symptoms_and_resolved_errors(tmp_path, files, first, absent):
    results = rank_findings(tmp_path, **files)
    assert results[0] == (first, "fail")
    assert absent not in dict(results)


def test_earlier_stage_failure_does_not_resolve_previous_error(tmp_path):
    unreachable = MCS_REFUSED.replace("connection refused", "network is unreachable")
    results = rank_findings(
        tmp_path,
        log=[
            *(format_journal_line(minute, MCS_REFUSED) for minute in range(10)),
            *(format_journal_line(minute, unreachable) for minute in range(10, 30)),
        ],
    )
    assert {"lb.listener", "dhcp.lease_time"} <= set(dict(results))


def test_unknown_errors_are_listed_by_frequency(tmp_path):
    lines = [*(f"error: widget {index} fell over" for index in range(7)), "error: once", *logs.SYMPTOMS]
    diagnosis_report = diagnose_files(tmp_path, log=lines)
    (finding,) = diagnosis_report["findings"]
    assert diagnosis_report["verdict"] == "incomplete"
    assert finding["status"] == "error"
    assert finding["evidence"][0]["count"] == 7
    assert finding["evidence"][0]["excerpt"] == lines[6]


def test_errors_before_milestone_are_not_listed(tmp_path):
    lines = [*["error: early"] * 9, "INFO It is now safe to remove the bootstrap resources", "error: late"]
    (finding,) = diagnose_files(tmp_path, log=lines)["findings"]
    assert [entry["excerpt"] for entry in finding["evidence"]] == ["error: late"]
    assert "Bootstrap had completed" in finding["summary"]
    assert "gather bootstrap" not in finding["remedy"]
    (finding,) = diagnose_files(tmp_path, log=[*lines, "INFO Consuming Install Config"])["findings"]
    assert "gather bootstrap" in finding["remedy"]


def test_empty_logs_report_error(tmp_path):
    (tmp_path / "log").touch()
    assert rank_findings(tmp_path) == [("diagnose.cause", "error")]


@pytest.mark.parametrize(
    ("error", "minute", "extra_lines", "status"),
    [
        pytest.param(f"{API}: EOF", 2, [], "warn", id="early"),
        pytest.param(f"{API}: EOF", 15, [], "fail", id="late"),
        pytest.param(f"{API}: EOF", 2, ["FATAL no"], "fail", id="early-but-fatal"),
        pytest.param(API_LOOKUP_FAILURE, 2, [], "fail", id="early-but-certain"),
    ],
)
def test_early_retries_only_warn(tmp_path, error, minute, extra_lines, status):
    lines = [
        format_installer_line(0, "Waiting up to 20m0s for the Kubernetes API at x"),
        format_installer_line(minute, error),
        *extra_lines,
    ]
    assert rank_findings(tmp_path, log=lines)[0][1] == status


@pytest.mark.parametrize(
    "secret_text",
    [
        "via http://user:S3CRET@proxy.corp.test:3128",
        "via http://user:S3/CR@ET@proxy.corp.test:3128",
        'pullSecret: Invalid value: "{\\"auths\\": S3CRET x"',
        '{"auth":"S3CRET"} password=S3CRET --password S3CRET token: S3CRET',
        'with user: \\"kubeadmin\\", and password: \\"S3CRET is long\\"',
        "Authorization: Bearer S3CRETS3CRET",
        '"Authorization":["Basic S3CRET"] Cookie: a=b; c=S3CRET',
        r'"password": "a\"S3CRET" \"password\": \"a\\\" S3CRET\"',
        "password: 'it''s S3CRET'",
        "secret_key=S3CRET passwordHash: S3CRET vmware-api-session-id: S3CRET auth_pass S3CRET",
        r"<password>a S3CRET</password> password\u003dS3CRET",
        "podman login -pS3CRET; curl -uadmin:S3CRET",
        'parse "http://user:S3CRET#x@sha1.test": invalid port ":S3CRET" after host',
        "data:text/plain;charset=utf-8,%7B%22auth%22%3A%22S3CRET%22",
        "the password isS3CRE-Tabcd-fghij-kmnop",
        "sha256~S3CRET https://a.test/token?account=S3CRET",
        "bGFiLXVzZXI6bmV2ZXItaW4tYW55LW91dHB1dAS3CRET==",
        "-----BEGIN RSA PRIVATE KEY-----\\nS3CRET",
    ],
)
@pytest.mark.parametrize("template", ["{error} {written}", "{written} {error}", "error: {written}"])
def test_no_secret_reaches_the_report(tmp_path, secret_text, template):
    diagnosis_report = diagnose_files(
        tmp_path, log=[template.format(written=secret_text, error=logs.VCENTER_LOOKUP_FAILURE)]
    )
    assert diagnosis_report["findings"][0]["evidence"]
    assert "s3" not in json.dumps(diagnosis_report).lower().replace(str(tmp_path).lower(), "")


@pytest.mark.parametrize(
    "line",
    ["coreos-installer-service[9]: Install complete.", "Uninstall complete!", "we never see Install complete", "waiting until the cluster is installed"],
)  # fmt: skip
def test_unrelated_completion_message_resolves_nothing(tmp_path, line):
    assert rank_findings(tmp_path, log=[API_LOOKUP_FAILURE, line]) == [("dns.api", "fail")]


@pytest.mark.parametrize(
    "line",
    ["ERROR These cluster operators were not stable: [dns]", 'level=error msg=failed to generate asset "Cluster"'],
)
def test_failure_is_detected_without_fatal_line(tmp_path, line):
    assert rank_findings(tmp_path, log=["DEBUG Cluster is initialized", line]) == [("diagnose.cause", "error")]


@pytest.mark.parametrize("day", ["2023-05-14", "2023-09-01", "2024-05-12"])
def test_earlier_success_does_not_resolve_later_error(tmp_path, day):
    old = f'time="{day}T12:00:00Z" level=info msg="Install complete!"'
    assert rank_findings(tmp_path, old=[old], new=[format_installer_line(0, API_LOOKUP_FAILURE)])[0] == (
        "dns.api",
        "fail",
    )


@pytest.mark.parametrize("name", ["esx1", "vcenter-lab", "apps", "vsphere"])
@pytest.mark.parametrize(
    "line",
    [
        API_LOOKUP_FAILURE,
        APPS_LOOKUP_FAILURE,
        'Get "https://console.apps.lab.example.test/": x509: certificate signed by unknown authority',
    ],
)
def test_cluster_name_does_not_change_findings(tmp_path, name, line):
    assert rank_findings(tmp_path, log=[line.replace(".lab.", f".{name}.")]) == rank_findings(tmp_path, log=[line])


@pytest.mark.parametrize(
    "line",
    [
        "ignition[7]: failed to fetch config: resource requires networking",
        "configure-ovs.sh[9]: WARN: No default route found on attempt: 1",
        'error running apply for clusterrole "registry-monitoring" (3 of 800): Unauthorized',
        'Could not update manifest "0000_50_a.yaml": Unauthorized',
        '{"level":"warn","msg":"apply request took too long","took":"120ms"}',
        "I0513 10:00:00.1 1 cloud.go:1] Loaded clouds.yaml from secret",
        "I0513 10:00:00.1 1 search.go:1] worker-0: No VM found",
        "session keepalive: ServerFaultCode: NotAuthenticated",
        "kubelet[9]: failed to parse config file, using defaults",
        'Readiness probe failed for image-registry: Get "https://10.128.0.9:5000/healthz": dial tcp 10.128.0.9:5000: i/o timeout',
        'Post "https://vmware-vsphere-csi-webhook.drivers.svc:443/validate": x509: certificate signed by unknown authority',
    ],
)
def test_routine_lines_do_not_fail(tmp_path, line):
    assert "fail" not in dict(rank_findings(tmp_path, log=[line])).values()


@pytest.mark.parametrize(
    "line", [APPS_LOOKUP_FAILURE, 'Get "https://quay.io/v2/": dial tcp: lookup quay.io: server misbehaving']
)
def test_transient_error_fails_only_after_failed_install(tmp_path, line):
    lines = [format_journal_line(0, line), *(format_journal_line(minute, "all is well") for minute in range(20))]
    assert "fail" not in dict(rank_findings(tmp_path, log=lines)).values()
    assert rank_findings(tmp_path, installer=logs.SYMPTOMS)[0][1] == "fail"


@pytest.mark.parametrize(
    "line",
    [
        f"{logs.VCENTER_LOOKUP_FAILURE} via http://user:S3CR",
        f'"auth":"{"a" * 99}S3CRET","auth":"{"a" * 1030}" {logs.VCENTER_LOOKUP_FAILURE}',
    ],
    ids=["at-line-end", "at-context-start"],
)
def test_truncated_secret_is_redacted(tmp_path, line):
    assert "S3CR" not in json.dumps(diagnose_files(tmp_path, log=[line]))


@pytest.mark.parametrize(
    ("unit", "check"),
    [("haproxy", "lb.config"), ("dnsmasq", "dns.resolver"), ("dhcpd", "dhcp.offer"), ("kea-dhcp4", "dhcp.offer")],
)
def test_failed_service_start_maps_to_check(tmp_path, unit, check):
    line = f'fatal: [helper]: FAILED! => {{"msg": "Job for {unit}.service failed because the control process exited."}}'
    assert rank_findings(tmp_path, log=[line])[0] == (check, "fail")


def test_registry_rejection_of_oc_maps_to_pull_secret(tmp_path):
    line = "error: unable to read image mirror.corp.test:5000/a: unauthorized: authentication required"
    assert rank_findings(tmp_path, log=[line])[0] == ("config.pull_secret", "fail")


@pytest.mark.parametrize(
    ("line", "check"),
    [
        ("bootkube.sh[1500]: * illegal base64 data at input byte 0", "config.pull_secret"),
        ("Host m0 validation: Couldn't resolve domain name api-int.lab.example.test on the host.", "dns.api_int"),
        ('invalid install config: platform: Invalid value: "x": lookup api.lab.example.test: no such host', "dns.api"),
        ("configure-ovs.sh[9]: ERROR: Unable to find default gateway interface", "net.gateway"),
        ("Loading rhcos/kernel... failed: No such file or directory", "boot.files"),
        ("http://192.0.2.2/kernel... No such file or directory (https://ipxe.org/2d0c613b)", "boot.files"),
        ("coreos-livepxe-rootfs[8]: Couldn't fetch, verify, and unpack image specified by:", "boot.files"),
    ],
)
def test_upstream_message_maps_to_check(tmp_path, line, check):
    assert rank_findings(tmp_path, log=[line])[0] == (check, "fail")


@pytest.mark.parametrize(
    "line",
    [
        'DEBUG Still waiting for the Kubernetes API: an error on the server ("") has prevented the request from '
        "succeeding",
        "WARNING Host master-0 validation: Host couldn't synchronize with any NTP server",
        "WARNING Host master-0 validation: No connectivity to the majority of hosts in the cluster",
        "ignition[700]: GET result: Internal Server Error",
    ],
)
def test_transient_lines_of_healthy_install_only_warn(tmp_path, line):
    statuses = [status for _, status in rank_findings(tmp_path, log=[line] * 9)]
    assert "fail" not in statuses
    assert "warn" in statuses


@pytest.mark.parametrize(
    ("site_statuses", "expected", "run_count"),
    [
        pytest.param({"dns.api": "fail", "lb.listener": "fail"}, [("dns.api", "fail")], 1, id="confirmed"),
        pytest.param(
            {"dns.api": "pass", "lb.listener": "fail", "net.vip_free": "fail"},
            [("lb.listener", "fail"), ("dns.api", "skip")],
            2,
            id="other-check-fails",
        ),
        pytest.param({"dns.api": "pass"}, [("diagnose.cause", "error"), ("dns.api", "skip")], 2, id="not-reproduced"),
        pytest.param({"dns.api": "skip"}, [("dns.api", "fail"), ("diagnose.cause", "skip")], 2, id="suspect-skipped"),
        pytest.param(
            {"dns.api": "fail", "lb.config": "error"}, [("dns.api", "fail")], 1, id="confirmed-without-second-run"
        ),
        pytest.param(
            {"dns.api": "pass", "lb.config": "error", "lb.mode": "fail"},
            [("lb.mode", "fail"), ("lb.config", "error"), ("dns.api", "skip")],
            2,
            id="error-listed",
        ),
        pytest.param(
            {"dns.api": "pass", "lb.reachable": "warn"},
            [("lb.reachable", "warn"), ("diagnose.cause", "error"), ("dns.api", "skip")],
            2,
            id="warning-listed",
        ),
    ],
)
def test_confirmation_merges_site_results(tmp_path, site_statuses, expected, run_count):
    requested_checks = []
    texts = dict.fromkeys(("subject", "summary", "expected", "observed", "remedy", "fixable", "on_request"), "")

    def run_checks(checks):
        requested_checks.append(checks)
        return [{**texts, "id": check, "status": status} for check, status in site_statuses.items() if check in checks]

    scan_result = scan_files(tmp_path, log=["dial tcp: lookup api.lab.example.test on 192.0.2.53:53: no such host"])
    results = confirmation.confirm_diagnoses(
        findings.diagnose_logs(scan_result, SIGNATURES, CHECKS), CHECKS, run_checks
    )
    assert [(diagnosis.finding.id, diagnosis.finding.status) for diagnosis in results] == expected
    assert len(requested_checks) == run_count


def test_failure_on_other_port_does_not_confirm_suspect(tmp_path):
    texts = dict.fromkeys(("summary", "expected", "observed", "remedy", "fixable", "on_request"), "")
    ports = {"helper:80": "fail", "helper:22623": "pass"}
    rows = [{**texts, "id": "lb.listener", "subject": subject, "status": status} for subject, status in ports.items()]
    results = findings.diagnose_logs(scan_files(tmp_path, log=[MCS_REFUSED]), SIGNATURES, CHECKS)
    (confirmed,) = [
        diagnosis
        for diagnosis in confirmation.confirm_diagnoses(results, CHECKS, lambda _: rows)
        if diagnosis.finding.id == "lb.listener"
    ]
    assert "the logs do not show it" in confirmed.finding.summary
    assert not confirmed.matches


@pytest.mark.parametrize(
    "lines",
    [
        ["NetworkManager[9]: <info> dhcp4 (ens192): state changed no lease"],
        ["WARNING failed to parse first occurrence of unknown field: failed to unmarshal install-config.yaml"],
        [
            logs.make_healthy_install_logs()["ignition"][0],
            format_journal_line(1, "ignition[812]: GET result: Internal Server Error"),
        ],
        ["Host master-0 validation: Host has not yet been configured with a default route."],
    ],
)
def test_first_minutes_of_healthy_node_do_not_fail(tmp_path, lines):
    assert "fail" not in dict(rank_findings(tmp_path, log=lines)).values()


def test_zstd_file_is_read_up_to_corruption(tmp_path):
    compressed = zstandard.compress(
        f"{logs.VCENTER_LOOKUP_FAILURE}\n".encode() + random.Random(1).randbytes(200_000).hex("\n", 40).encode()
    )
    for content, problem_count in (
        (compressed, 0),
        (b"P*M\x18\4\0\0\0size" + compressed, 0),
        (compressed[:-2000], 1),
        (compressed[:-9000] + b"x" * 9000 + b"?", 1),
    ):
        (tmp_path / "log.zst").write_bytes(content)
        scan_result = scan_files(tmp_path)
        assert len(scan_result.matches) == 1
        assert len(scan_result.problems) == problem_count
