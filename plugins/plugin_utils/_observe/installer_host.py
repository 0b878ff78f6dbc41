"""Reads the plan's input files from the installer host or the controller."""

from __future__ import annotations

import os
from base64 import b64encode

from ...module_utils._install.directory import InstallFile, InstallFiles, read_install_directory
from ...module_utils._install.files import read_private_file
from ...module_utils._observer import ObservationRequest
from ...module_utils._parsing.source import ConfigError
from .._errors import InputError
from .._evidence.model import HostEvidence
from .._plan import certificates
from .._plan.model import CONTROLLER
from .._plan.variables import Variables
from .channel import Channel, HostError

_NODES_CONFIG_NAME = "nodes-config.yaml"


def read_local_file(path: str) -> bytes | None:
    """Return the content of `path`, or None if it does not exist. Raise ConfigError if it cannot be read."""
    file = read_private_file(path)
    return file.decode_content(path) if file else None


class InstallerHost:
    def __init__(self, variables: Variables, channel: Channel, host: HostEvidence) -> None:
        self.variables = variables
        self.channel = channel
        self.host = host
        self.is_controller = host.name == CONTROLLER

    def read_file(self, path: str, on_controller: bool = False) -> bytes | None:
        if self.is_controller or on_controller:
            return read_local_file(path)
        try:
            file = None if self.host.failure else self.channel.call(ObservationRequest(file=path)).file
        except HostError as error:
            self.host.failure = str(error)
            file = None
        return file.decode_content(path) if file else None

    def read_ca_certificates(self) -> list[str]:
        path = self.variables.get_text("ca_file")
        if not path:
            return []
        try:
            content = read_local_file(path) or self.read_file(path)
        except ConfigError as error:
            raise InputError(f"preflight_ca_file: {error}.") from None
        ca_certificates = certificates.extract_certificates(content or b"")
        if not ca_certificates and not self.host.failure:
            cause = "no such file" if content is None else "contains no certificate"
            raise InputError(f"preflight_ca_file: {path}: {cause}.")
        return ca_certificates

    def read_install_files(self) -> InstallFiles:
        files = self._read_install_directory()
        if self.variables.get_text("nodes_config"):
            files.nodes_config, files.nodes_config_host = self._read_nodes_config()
        return files

    def _read_nodes_config(self) -> tuple[InstallFile, str]:
        """Return the file of preflight_nodes_config and the name of its host, which is "" for the controller."""
        configured_path = self.variables.get_text("nodes_config")
        candidates = [(self.variables.get_path("nodes_config", ""), "")]
        if not self.is_controller:
            candidates.append((configured_path, self.host.name))
        if os.path.isabs(configured_path):
            candidates.reverse()
        for path, host_name in candidates:
            is_file = path.endswith((".yaml", ".yml", ".json")) or os.path.isfile(path)
            file_path = path if is_file else f"{path}/{_NODES_CONFIG_NAME}"
            try:
                content = self.read_file(file_path, on_controller=not host_name)
            except ConfigError as error:
                raise InputError(f"preflight_nodes_config: {error}.") from None
            if content is not None:
                return InstallFile(file_path, b64encode(content).decode()), host_name
        raise InputError(f"preflight_nodes_config: {file_path}: no such file.")

    def _read_install_directory(self) -> InstallFiles:
        """Read preflight_install_config from the installer host or the controller.

        A relative path is tried on the controller first, and any other path on the installer host first.
        """
        variables = self.variables
        installer = self.host
        configured_path = variables.get_text("install_config")
        path = variables.get_path("install_config", ".")
        is_relative = not os.path.isabs(configured_path) and not configured_path.startswith("~")
        local = read_install_directory(path) if self.is_controller or is_relative else None
        if local and (self.is_controller or not local.missing):
            return local
        try:
            response = self.channel.call(ObservationRequest(install_directory=configured_path or "."))
            remote = response.install_directory or InstallFiles(problem=response.errors["install_directory"])
        except HostError as error:
            installer.failure = str(error)
            remote = InstallFiles(problem=f"cannot be reached ({error})", missing=True)
        if remote.missing:
            local = local or read_install_directory(path)
            if not local.missing:
                return local
        if not remote.install_config:
            raise InputError(
                f"On the installer host {installer.name}: {remote.problem}"
                + (f". On the controller: {local.problem}." if local else ".")
            )
        remote.host = installer.name
        return remote
