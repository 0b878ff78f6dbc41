"""Reads the installer's input files into a form that contains no secrets, and can be stored and displayed."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from typing import Any, Optional

from ...module_utils._install.directory import Assets, InstallFile, InstallFiles
from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from . import certificates, cluster_instance, consumed, credentials, document, manifests, schema, tree, vsphere
from .certificates import TrustBundle
from .credentials import ProxyUrl, PullSecret, Secrets, SshKey
from .document import Field
from .manifests import Manifest
from .tree import ConfigFile, Value
from .vsphere import VcenterCredentials


@dataclass
class Inputs:
    config: ConfigFile = field(default_factory=ConfigFile)
    agent: Optional[ConfigFile] = None
    pull_secret: Optional[PullSecret] = None
    ssh_keys: list[SshKey] = field(default_factory=list)
    proxies: dict[str, ProxyUrl] = field(default_factory=dict)
    trust_bundle: Optional[TrustBundle] = None
    assets: Assets = field(default_factory=Assets)
    # The host and path of install-config.
    host: str = ""
    path: str = ""
    nodes_config: Optional[ConfigFile] = None
    # The spec of the ClusterInstance from which `config` and `agent` were made.
    cluster_instance: Optional[Value] = None
    manifests: list[Manifest] = field(default_factory=list)
    # The files beside install-config were generated from this exact config.
    is_consumed: bool = False
    # The certificates in bmcVerifyCA, as base64 DER.
    bmc_authorities: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[ConfigFile]:
        return list(filter(None, (self.config, self.agent, self.nodes_config)))


def read_inputs(files: InstallFiles, config: InstallFile, host: str) -> tuple[Inputs, Secrets]:
    inputs = Inputs(assets=files.assets, host=host, path=config.path)
    secrets = Secrets()
    inputs.config, raw_config = read_config_file(config, schema.INSTALL_CONFIG, files.host)
    if files.nodes_config:
        inputs.nodes_config = read_config_file(files.nodes_config, schema.NODES_CONFIG, files.nodes_config_host)[0]
    if raw_config.get("kind").text == cluster_instance.KIND:
        spec = raw_config.get("spec")
        inputs.cluster_instance = cluster_instance.remove_node_networks(inputs.config.root.get("spec"))
        inputs.config, inputs.agent = cluster_instance.convert_to_config_files(
            inputs.config, spec.get("installConfigOverrides").text
        )
        inputs.ssh_keys = credentials.parse_ssh_keys(spec.get("sshPublicKey").text)
        inputs.proxies = credentials.parse_proxies(spec.get("proxy"), secrets)
        inputs.assets = Assets(files.assets.directory)
        text = document.decode_text(config.path, base64.b64decode(config.content))[0]
        secrets.bmc_credentials = credentials.read_bmc_credentials_from_secrets(
            raw_config, list(document.parse_documents(config.path, text))
        )
        return inputs, secrets
    inputs.agent = (
        read_config_file(files.agent_config, schema.AGENT_CONFIG, files.host)[0] if files.agent_config else None
    )
    inputs.manifests = [manifests.read_manifest(file, _format_file_label(file, files.host)) for file in files.manifests]
    if files.consumed_config and raw_config:
        inputs.is_consumed = consumed.is_same_config(raw_config, read_config_file(files.consumed_config, {}, "")[1])
    pull_secret = raw_config.get("pullSecret").text
    trust_bundle = raw_config.get("additionalTrustBundle").text
    inputs.pull_secret = credentials.parse_pull_secret(pull_secret, secrets) if pull_secret else None
    inputs.trust_bundle = certificates.parse_trust_bundle(trust_bundle) if trust_bundle else None
    inputs.ssh_keys = credentials.parse_ssh_keys(raw_config.get("sshKey").text)
    inputs.proxies = credentials.parse_proxies(raw_config.get("proxy"), secrets)
    secrets.bmc_credentials = credentials.read_bmc_credentials(raw_config)
    inputs.bmc_authorities = certificates.extract_strict_pem_certificates(
        raw_config.get("platform", "baremetal", "bmcVerifyCA").text
    )
    secrets.vsphere_credentials = _extract_vsphere_credentials(inputs.config, raw_config)
    return inputs, secrets


def read_vsphere_credentials(file: InstallFile) -> dict[str, VcenterCredentials]:
    """Return the vCenter credentials in the install-config `file`, keyed by the vCenter's label."""
    return _extract_vsphere_credentials(*read_config_file(file, schema.INSTALL_CONFIG, ""))


def _extract_vsphere_credentials(config: ConfigFile, raw_config: Field) -> dict[str, VcenterCredentials]:
    credentials_by_server = vsphere.parse_credentials(raw_config.get("platform", "vsphere"))
    return {
        server.label: credentials_by_server[server.value.text]
        for server in vsphere.parse_servers(config.root.get("platform", "vsphere"))
        if server.value.text in credentials_by_server
    }


def _format_file_label(file: InstallFile, host: str) -> str:
    return f"{host}:{file.path}" if host else file.path


def read_config_file(file: InstallFile, file_schema: dict[str, Any], host: str) -> tuple[ConfigFile, Field]:
    """Return `file` validated against `file_schema`, and its raw document, which may contain secrets."""
    label = _format_file_label(file, host)
    try:
        text = document.decode_text(label, base64.b64decode(file.content))[0]
        instance = _find_cluster_instance(label, text) if file_schema is schema.INSTALL_CONFIG else None
        if instance:
            return tree.build_config_file(instance, cluster_instance.SCHEMA, file.is_from_state_file), instance
        raw_config = document.parse_document(label, text)
        return tree.build_config_file(raw_config, file_schema, file.is_from_state_file), raw_config
    except ConfigError as error:
        root = Value(location=SourceLocation(label, 1), has_wrong_type=True)
        return ConfigFile(root, parse_error=error.source_message), Field(SourceLocation(label), None)


def _find_cluster_instance(label: str, text: str) -> Field | None:
    """Return the ClusterInstance among the YAML documents in `text`, if any. Raises ConfigError."""
    if not re.search(r"""kind["']?\s*:\s*["']?(ClusterInstance|SiteConfig)\b""", text):
        return None
    roots = list(document.parse_documents(label, text))
    instances = [root for root in roots if root.get("kind").text == cluster_instance.KIND]
    if len(instances) > 1:
        raise ConfigError(instances[1].location, "a second ClusterInstance starts here; put each in a separate file")
    if instances:
        return instances[0]
    for root in roots:
        kind = root.get("kind")
        if kind.text == "SiteConfig":
            raise ConfigError(kind.location, "SiteConfig is not supported; convert it to a ClusterInstance")
    return None


def find_blocking_error(inputs: Inputs, name: str, base_domain: str, platform: str) -> SourceMessage | None:
    """Return the first error in `inputs` that leaves the cluster's name, domain or platform unknown."""
    for file in inputs.files:
        if file.parse_error:
            return file.parse_error
    root = inputs.config.root
    if not base_domain:
        return _describe_invalid_value(root.get("baseDomain"), "is not a valid domain name")
    if not name:
        return _describe_invalid_value(root.get("metadata", "name"), "is not a valid DNS name")
    if not platform:
        return _describe_invalid_value(root.get("platform"), "must name exactly one platform")
    if len(name + base_domain) >= 180:
        return _describe_invalid_value(root.get("baseDomain"), "is too long for the cluster's DNS names")
    return None


def _describe_invalid_value(value: Value, problem: str) -> SourceMessage:
    return SourceMessage(value.location, f"{value.path} {problem if value else 'is missing'}")
