"""Parsing of install-config in different encodings and line endings, and with syntax errors."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import to_json
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError

from tests.lab.install_directory import STATE
from tests.unit.offline_checks import build_offline_site, get_worst_statuses, run_offline_checks

from .samples import INSTALL_CONFIG, SECRETS
from .test_properties import mutations

ALL_CHECKS = {"only": ""}
ALIAS_BOMB = "a: &a0 [x]\n" + "".join(f"b{n}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip("\n"),
        lambda text: text.replace(": ", ":\t"),
        lambda text: text.replace("apiVersion: v1", "apiVersion: v1 \t"),
        lambda text: text + "...\n\t\n",
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
    ],
    ids=["crlf", "utf-8-bom", "tab-after-colon", "trailing-tab", "document-end", "utf-16", "utf-16-be"],
)
def test_encoding_variants_give_same_findings(tmp_path, encode):
    expected = run_offline_checks(tmp_path, INSTALL_CONFIG, **ALL_CHECKS)
    assert {"fail", "warn", "pass"} <= {finding.status for finding in expected}
    assert run_offline_checks(tmp_path, encode(INSTALL_CONFIG), **ALL_CHECKS) == expected


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "the file is empty"),
        ("# nothing\n", 1, "the file is empty"),
        ("- a\n", 1, "the file is a list"),
        ("metadata:\n\tname: lab\n", 2, "a tab is used for indentation"),
        ("a: b\npullSecret: '{\n", 2, "a quote is never closed"),
        ("a: b\n  c: d\n", 2, "check the indentation"),
        (b"a: b\nc: \xe9\n", 2, "not UTF-8"),
        ("a: b\n".encode("utf-16-le"), 1, "UTF-16 without a byte order mark"),
        (ALIAS_BOMB, 7, "more than 300,000 values"),
        ("a: &a [*a]\n", 1, "nested more than 64 levels deep"),
        ("a:\n  " + "[" * 100_000, 2, "nested more than 64 levels deep"),
    ],
    ids=[
        "empty",
        "only-comment",
        "list",
        "tab",
        "unclosed-quote",
        "indentation",
        "latin-1",
        "utf-16-without-bom",
        "alias-bomb",
        "recursive-alias",
        "deep-nesting",
    ],
)
def test_unparsable_file_gives_one_finding(tmp_path, content, line, cause):
    (failure,) = (
        finding
        for finding in run_offline_checks(tmp_path, content, **ALL_CHECKS)
        if finding.status not in ("pass", "skip")
    )
    assert failure.id == "config.syntax"
    assert failure.status == "fail"
    assert failure.subject == f"{tmp_path}/install-config.yaml:{line}"
    assert cause in failure.summary
    with pytest.raises(InputError, match=f"install-config.yaml:{line}: "):
        build_offline_site(tmp_path, content, only="dns")


def test_duplicate_key_names_both_lines(tmp_path):
    (failure,) = (
        finding
        for finding in run_offline_checks(tmp_path, "baseDomain: other.test\n" + INSTALL_CONFIG)
        if finding.id == "config.syntax"
    )
    assert failure.status == "fail"
    assert failure.observed == "lines 1 and 4"


def test_unindented_file_gives_only_syntax_failure(tmp_path):
    flat = "".join(line.lstrip(" ") for line in INSTALL_CONFIG.splitlines(keepends=True))
    assert get_worst_statuses(run_offline_checks(tmp_path, flat, **ALL_CHECKS)) == {"config.syntax": "fail"}


@pytest.mark.parametrize(("name", "size"), [("install-config.yaml", 4), (STATE, 128)])
def test_oversized_file_is_rejected(tmp_path, name, size):
    with open(tmp_path / name, "w") as file:
        file.truncate((size << 20) + 1)
    with pytest.raises(InputError, match=f"larger than {size} MiB"):
        build_offline_site(tmp_path)


def test_mutated_config_crashes_no_rule_and_leaks_no_secret(tmp_path):
    for text in mutations(INSTALL_CONFIG, 5, 400):
        site = build_offline_site(tmp_path, text.encode(errors="surrogateescape"), **ALL_CHECKS)
        findings = evaluate_checks(site)
        assert [finding.observed for finding in findings if finding.status == "error"] == [], text
        serialized = str(to_json([findings, site.plan]))
        assert [secret for secret in SECRETS if secret in serialized and text.count(secret) == 1] == [], text
