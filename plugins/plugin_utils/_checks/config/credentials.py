"""Validates the pull secret, the SSH keys and the trust bundle. Findings never quote their content."""

from __future__ import annotations

from collections.abc import Iterator

from ..._plan import certificates, versions
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, format_timestamp
from .common import complete_findings, make_config_finding, make_config_fix, skip_if_reported

_TRUST_POLICIES = ("", "Proxyonly", "Always")
_PULL_SECRET_REMEDY = (
    "Paste it in full, in single quotes, from https://console.redhat.com/openshift/install/pull-secret"
)


@check(
    "config.pull_secret",
    title="The pull secret is well formed",
    reason="Fails if pullSecret is not JSON, if an auth value is not the base64 of user:password, or if OKD's "
    "placeholder is used for OpenShift. The placeholder causes only a warning if the version is unknown and the "
    "default is used, or if a mirror is configured, which may not require credentials.",
    remedy="Paste the pull secret again.",
    applies=lambda site: not site.config.is_for_hub,
)
def check_pull_secret(site: Site, causes: Causes) -> Iterator[Finding]:
    value = site.config.root.get("pullSecret")
    secret = site.plan.inputs.pull_secret
    findings = []
    if secret is None and not value.has_wrong_type:
        finding = make_config_finding(FAIL, value, "pullSecret is empty.", "JSON", _PULL_SECRET_REMEDY)
        findings.append(skip_if_reported(causes, value, finding))
    elif secret and secret.problem:
        summary = f"pullSecret {secret.problem}."
        findings.append(make_config_finding(FAIL, value, summary, 'JSON with "auths"', _PULL_SECRET_REMEDY))
    elif secret and secret.entry_errors:
        errors = [f"the entry for {registry} {error}" for registry, error in secret.entry_errors.items()]
        summary = f"In pullSecret, {'; '.join(errors[:8])}."
        remedy = "Generate each auth value with:\nprintf %s 'user:password' | base64 -w0"
        findings.append(make_config_finding(FAIL, value, summary, "the base64 of user:password", remedy))
    elif secret and secret.is_placeholder and not site.registries.is_okd:
        status = WARN if site.config.version_assumed or site.config.mirror_lists else FAIL
        summary = "pullSecret is OKD's placeholder, which cannot pull OpenShift images from Red Hat."
        remedy = f"{_PULL_SECRET_REMEDY}\nFor OKD, set preflight_version to its full version."
        findings.append(make_config_finding(status, value, summary, "a real pull secret", remedy))
    registries = secret.registries if secret else []
    yield from complete_findings(site, findings, [value], f"pullSecret has entries for {format_list(registries)}.")


@check(
    "config.ssh_key",
    title="sshKey contains valid public keys",
    reason="Fails if sshKey cannot be parsed or is a private key, or if fips is true and the first key is neither RSA "
    "nor ECDSA. Warns if there is no key, because the logs of a failed install then cannot be gathered.",
    remedy="Paste the content of a .pub file, each key on one line.",
)
def check_ssh_key(site: Site, causes: Causes) -> Iterator[Finding]:
    value = site.config.root.get("sshKey")
    keys = site.plan.inputs.ssh_keys
    key_types = [key.kind for key in keys if key.kind]
    invalid_keys = [key for key in keys if key.problem]
    is_fips = site.config.root.get("fips").text == "true"
    are_all_keys_parsed = site.config.is_version_in(versions.ALL_SSH_KEYS_PARSED) and not is_fips
    remedy = "Set sshKey to the content of a .pub file, each key on one line."
    findings = []
    if not keys and not value.has_wrong_type:
        summary = "There is no SSH key, so nobody can log in to a node or gather the logs of a failed install."
        findings.append(make_config_finding(WARN, value, summary, "a public key", remedy))
    elif invalid_keys:
        status = FAIL if not key_types or (are_all_keys_parsed and not site.config.version_assumed) else WARN
        label = f"Line {format_list(key.line for key in invalid_keys)} of sshKey" if len(keys) > 1 else "sshKey"
        summary = f"{label} {invalid_keys[0].problem}."
        findings.append(make_config_finding(status, value, summary, "a public key", remedy))
    if is_fips and key_types and not key_types[0].startswith(("ssh-rsa", "ecdsa")):
        summary = f"With fips: true, the installer rejects a key of type {key_types[0]}."
        remedy = "Generate another key with:\nssh-keygen -t ecdsa"
        findings.append(make_config_finding(FAIL, value, summary, "RSA or ECDSA", remedy))
    yield from complete_findings(site, findings, [value], f"sshKey contains a key of type {format_list(key_types)}.")


def _has_trust_settings(site: Site) -> bool:
    root = site.config.root
    return (
        bool(root.get("additionalTrustBundle")) or root.get("additionalTrustBundlePolicy").text not in _TRUST_POLICIES
    )


@check(
    "config.trust_bundle",
    title="additionalTrustBundle contains usable certificates",
    reason="Fails if the installer cannot parse the bundle as PEM. Warns if the installer would ignore part of it, or "
    "if a certificate has expired or is not a CA certificate.",
    remedy="Paste the complete PEM certificates, without other text, in a YAML block that starts with |.",
    applies=_has_trust_settings,
)
def check_trust_bundle(site: Site, causes: Causes) -> Iterator[Finding]:
    value = site.config.root.get("additionalTrustBundle")
    policy = site.config.root.get("additionalTrustBundlePolicy")
    bundle = site.plan.inputs.trust_bundle or certificates.TrustBundle()
    findings = []
    if policy.text not in _TRUST_POLICIES:
        findings.append(make_config_finding(FAIL, policy, f"{policy.path} is invalid.", "Proxyonly or Always"))
    if bundle.problem:
        status = FAIL if bundle.is_rejected else WARN
        remedy = "Write it as a YAML block that starts with | and contains only complete PEM certificates."
        fix = make_config_fix(site, normalise_trust_bundle=True) if bundle.is_fixable else None
        findings.append(make_config_finding(status, value, f"{value.path} {bundle.problem}.", "PEM", remedy, fix))
    parsed_certificates = list(filter(None, map(certificates.parse_certificate, bundle.certificates)))
    expired = [
        f"{certificate.subject} ({format_timestamp(certificate.not_after)})"
        for certificate in parsed_certificates
        if 0 < certificate.not_after < site.plan.created_at
    ]
    subject = str(value.location)
    if expired:
        summary = f"Expired certificate: {format_list(expired)}."
        findings.append(Finding(WARN, subject, summary, "valid certificates", value.path, "Replace or remove it."))
    leaf_subjects = [certificate.subject for certificate in parsed_certificates if not certificate.is_ca]
    if leaf_subjects:
        summary = f"Not a CA certificate: {format_list(leaf_subjects)}."
        remedy = "Use the certificate of the CA that signed it."
        findings.append(Finding(WARN, subject, summary, "CA certificates", value.path, remedy))
    subjects = format_list(certificate.subject for certificate in parsed_certificates)
    yield from complete_findings(site, findings, [value], f"additionalTrustBundle contains {subjects}.")
