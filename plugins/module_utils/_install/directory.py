"""Reads an install directory. install-config and agent-config contain secrets, so the result must not be logged."""

from __future__ import annotations

import base64
import glob
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Optional

from .._addresses import remove_duplicates
from .._parsing.source import ConfigError, SourceLocation, decode_text
from .._system import commands
from .._system.processes import read_or_empty
from . import attempt, ignition
from .files import CONFIG, LOG, MAX_CONFIG_BYTES, STATE, get_nested, read_installer_state, read_limited

_CONFIG_ASSETS = ("*installconfig.InstallConfig", "*agent.OptionalInstallConfig")
_AGENT_ASSET = "*agentconfig.AgentConfig"
_MAX_MANIFEST_BYTES = 32 << 20
_SCHEDULER = "manifests/cluster-scheduler-02-config.yml"


@dataclass
class InstallFile:
    path: str
    content: str = field(repr=False)  # base64
    # The installer has consumed the file, so the content is from its state file.
    is_from_state_file: bool = False
    # Why it could not be read.
    problem: str = ""

    JSON_KEYS = {"is_from_state_file": "recovered"}


@dataclass
class Assets:
    """Non-secret information about the other files in the install directory."""

    directory: str = ""
    # Set only if the directory also contains a new install-config.yaml.
    earlier_attempt: Optional[attempt.InstallAttempt] = None
    ignitions: list[ignition.Ignition] = field(default_factory=list)
    # The state file's certificates, in base64 and by asset.
    certificates: dict[str, str] = field(default_factory=dict)
    # From manifests that write chrony.conf.
    time_servers: list[str] = field(default_factory=list)
    max_root_distance: Optional[float] = None
    # The log shows that the last attempt completed its bootstrap.
    is_complete: bool = False
    # The versions of the installer on the PATH, and of the one that last wrote to the log.
    installer_version: str = ""
    logged_version: str = ""

    JSON_KEYS = {"directory": "folder", "earlier_attempt": "earlier"}


@dataclass
class InstallFiles:
    install_config: Optional[InstallFile] = None
    agent_config: Optional[InstallFile] = None
    assets: Assets = field(default_factory=Assets)
    masters_schedulable: Optional[bool] = None
    version: str = ""
    version_source: str = ""
    release_image: str = ""
    # Why install-config could not be read, and whether the reason is that it does not exist.
    problem: str = ""
    missing: bool = False
    manifests: list[InstallFile] = field(default_factory=list)
    # The state file shows an agent-based install, which needs no agent-config.
    is_agent: bool = False
    # If install-config is next to Ignition files: the config from which those were generated.
    consumed_config: Optional[InstallFile] = None
    # Set by the controller: the host from which the files came if it is another, and preflight_nodes_config.
    host: str = ""
    nodes_config: Optional[InstallFile] = None
    nodes_config_host: str = ""


def resolve_config_path(path: str) -> str:
    """Return the absolute path of install-config, given the `path` of the file or of its directory."""
    path = os.path.abspath(os.path.expanduser(path))
    return os.path.join(path, CONFIG) if os.path.isdir(path) else path


def read_install_directory(path: str) -> InstallFiles:
    config = resolve_config_path(path)
    directory = os.path.dirname(config)
    is_input = os.path.basename(config) == CONFIG
    install_files = InstallFiles(assets=Assets(directory))
    state: dict[str, Any] = {}
    try:
        install_files.install_config = _read_config(config)
        install_files.agent_config = _read_config(os.path.join(directory, "agent-config.yaml"))
        if is_input and not install_files.install_config:
            state = read_installer_state(directory)
            _recover_configs(install_files, state, os.path.join(directory, STATE))
        elif is_input:
            install_files.assets.earlier_attempt = attempt.find_attempt(directory)
            _add_consumed_config(install_files, directory)
    except ConfigError as error:
        return InstallFiles(problem=str(error))
    if not install_files.install_config:
        return InstallFiles(problem=f"{SourceLocation(config)}: no such file", missing=True)
    flag = re.search(
        r"^\s*mastersSchedulable:\s*(true|false)", read_or_empty(os.path.join(directory, _SCHEDULER)), re.M | re.I
    )
    install_files.masters_schedulable = flag[1].lower() == "true" if flag else None
    install_files.assets.ignitions = ignition.read_ignition_files(directory)
    install_files.assets.certificates = _extract_state_certificates(state)
    install_files.manifests = _read_manifests(directory)
    _add_chrony_settings(install_files.assets, install_files.manifests)
    log = read_or_empty(os.path.join(directory, LOG))
    install_files.assets.is_complete = attempt.has_completed_bootstrap(log.rpartition("Consuming Install Config")[2])
    _add_version(install_files, os.path.join(directory, LOG), log, state)
    return install_files


def _read_config(path: str) -> InstallFile | None:
    content = read_limited(path, MAX_CONFIG_BYTES)
    return None if content is None else InstallFile(path, base64.b64encode(content).decode())


def _recover_configs(install_files: InstallFiles, state: dict[str, Any], path: str) -> None:
    """Recover the configs from `state`. The installer deletes its input files, but stores copies there."""
    configs = (_decode_asset(state.get(name), f"{path} (install-config)") for name in _CONFIG_ASSETS)
    install_files.install_config = next(filter(None, configs), None)
    install_files.is_agent = _is_agent(state)
    # Without "config", the stored file is only the installer's template.
    if not install_files.agent_config and get_nested(state, _AGENT_ASSET, "config"):
        install_files.agent_config = _decode_asset(state[_AGENT_ASSET], f"{path} (agent-config)")


def _is_agent(state: dict[str, Any]) -> bool:
    return any(get_nested(state, _CONFIG_ASSETS[1], key) for key in ("config", "file"))


def _add_consumed_config(install_files: InstallFiles, directory: str) -> None:
    with suppress(ConfigError):  # An unreadable state file is reported as an earlier attempt.
        state = read_installer_state(directory)
        install_files.is_agent = _is_agent(state)
        if glob.glob(f"{glob.escape(directory)}/bootstrap*.ign"):
            install_files.consumed_config = _decode_asset(state.get(_CONFIG_ASSETS[0]), STATE)


def _read_manifests(directory: str) -> list[InstallFile]:
    """Read the manifests. Like the installer, ignore subdirectories and other file extensions."""
    paths = [path for name in ("openshift", "manifests") for path in glob.glob(f"{glob.escape(directory)}/{name}/*")]
    manifests = []
    remaining_bytes = _MAX_MANIFEST_BYTES
    paths = [path for path in paths if path.endswith((".yaml", ".yml", ".json")) and not os.path.isdir(path)]
    for path in sorted(paths):
        try:
            content = read_limited(path, MAX_CONFIG_BYTES) or b""
            remaining_bytes -= len(content)
            if remaining_bytes < 0:
                raise ConfigError(
                    SourceLocation(path), f"the manifests together are larger than {_MAX_MANIFEST_BYTES >> 20} MiB"
                )
            manifests.append(InstallFile(path, base64.b64encode(content).decode()))
        except ConfigError as error:
            manifests.append(InstallFile(path, "", problem=error.source_message.message))
    return manifests


def _decode_asset(asset: Any, label: str) -> InstallFile | None:
    try:
        content = base64.b64decode(get_nested(asset, "file", "data") or "")
    except (TypeError, ValueError):
        raise ConfigError(SourceLocation(label), "the stored copy is not valid base64") from None
    if not content and get_nested(asset, "config"):
        content = json.dumps(get_nested(asset, "config"), indent=1).encode()
    if len(content) > MAX_CONFIG_BYTES:
        raise ConfigError(SourceLocation(label), f"larger than {MAX_CONFIG_BYTES >> 20} MiB")
    return InstallFile(label, base64.b64encode(content).decode(), is_from_state_file=True) if content else None


def _extract_state_certificates(state: dict[str, Any]) -> dict[str, str]:
    stored = {name: get_nested(asset, "CertRaw") for name, asset in state.items() if name.startswith("*tls.")}
    decoded = {name: ignition.extract_certificates(f"data:;base64,{raw}") for name, raw in stored.items() if raw}
    return {name.removeprefix("*tls."): certificates[0] for name, certificates in decoded.items() if certificates}


def _add_chrony_settings(assets: Assets, stored: list[InstallFile]) -> None:
    manifests = [
        text for manifest in stored if "/etc/chrony" in (text := decode_text(base64.b64decode(manifest.content)))
    ]
    files = [
        decode_text(ignition.decompress_data_url(url))
        for text in manifests
        for url in re.findall(r"""data:[^\s"']*,[^\s"']+""", text)
    ]
    text = "\n".join(files)
    assets.time_servers = remove_duplicates(re.findall(r"(?m)^\s*(?:server|pool)\s+([\w.:-]+)", text))
    distances = re.findall(r"(?mi)^\s*maxdistance\s+(\d{1,9}(?:\.\d+)?)", text)
    assets.max_root_distance = min(map(float, distances), default=None)


def _add_version(install_files: InstallFiles, log_path: str, log: str, state: dict[str, Any]) -> None:
    logged_versions = re.findall(r'msg="OpenShift Installer v?(\d+\.\d+[^"\s]*)', log)
    result = commands.run_command(["openshift-install", "version"], 5)
    version_match = re.search(r"openshift-install\S* v?(\d+\.\d+\S*)", result.stdout) if result else None
    install_files.assets.installer_version = version_match[1] if version_match else ""
    install_files.assets.logged_version = "".join(logged_versions[-1:])
    # Next to a new install-config, the log may be from a different installer version.
    if result and version_match and (not logged_versions or install_files.assets.earlier_attempt):
        install_files.version = version_match[1]
        install_files.version_source = "openshift-install"
        install_files.release_image = next(iter(re.findall(r"(?m)^release image (\S+)", result.stdout)), "")
    elif logged_versions:
        install_files.version = logged_versions[-1]
        install_files.version_source = log_path
    stored = get_nested(state, "*releaseimage.Image", "PullSpec")
    override = os.environ.get("OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE")
    install_files.release_image = str(stored or override or install_files.release_image)
