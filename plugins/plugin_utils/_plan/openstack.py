"""Finds the OpenStack credentials as the installer does: in clouds.yaml, or else in the environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Callable, Optional

from ...module_utils._http.trust import format_pem
from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from ...module_utils._redaction import format_value_safely
from . import certificates, document
from .document import Field

# Takes a path and whether it is on the controller. Returns None if the file does not exist. Raises ConfigError.
ReadCloudFile = Callable[[str, bool], Optional[bytes]]
# AWX writes a clouds.yaml with a single cloud of this name, regardless of the name in install-config.
_AWX_CLOUD = "devstack"
_DEFAULT_CLOUD = "openstack"
_BOOLEAN_KEYS = ("insecure", "verify")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass
class CloudCredentialsInfo:
    """The non-secret description of the OpenStack credentials."""

    # Empty if none were found.
    source: str = ""
    problem: Optional[SourceMessage] = None


@dataclass(repr=False)
class OpenstackCredentials:
    """The settings of one cloud, from clouds.yaml or the environment."""

    settings: dict[str, Any] = field(default_factory=dict)
    # CA certificates in PEM, trusted in addition to the controller's trust store.
    authorities: str = ""


def find_credentials(
    name: str, install_directory: str, read: ReadCloudFile, is_remote: bool, environment: Mapping[str, str] = os.environ
) -> tuple[CloudCredentialsInfo, OpenstackCredentials | None]:
    """Return the credentials of the cloud `name`. If `is_remote`, search the installer host before the controller."""
    directories = (".", install_directory, "~/.config/openstack", "/etc/openstack")

    def load_first_file(file_name: str, variable: str, key: str = "clouds") -> tuple[Field | None, bool]:
        """Return `key` of the first file that exists, and whether that file is on the controller."""
        paths = [f"{directory}/{file_name}" for directory in directories]
        candidates = [(environment[variable], True)] if environment.get(variable) else []
        if is_remote:
            candidates += [(path, False) for path in paths]
        candidates += [(path, True) for path in paths]
        for path, on_controller in candidates:
            if (content := read(path, on_controller)) is not None:
                return document.parse_document(path, document.decode_text(path, content)[0]).get(key), on_controller
        return None, True

    try:
        clouds, on_controller = load_first_file("clouds.yaml", "OS_CLIENT_CONFIG_FILE")
        if clouds is not None:
            entry = _select_cloud(clouds, name or environment.get("OS_CLOUD") or _DEFAULT_CLOUD)
            secure_clouds, _ = load_first_file("secure.yaml", "OS_CLIENT_SECURE_FILE")
            settings = _convert_field(entry)
            settings = _merge_settings(settings, _convert_field(secure_clouds.get(entry.name)) if secure_clouds else {})
            # The installer has no built-in vendor profiles.
            profile = (entry.get("profile") or entry.get("cloud")).text
            profiles = load_first_file("clouds-public.yaml", "", "public-clouds")[0] if profile else None
            defaults = _convert_field(profiles.get(profile)) if profiles and profiles.get(profile) else {}
            credentials = _build_credentials(_merge_settings(defaults, settings), entry.location, on_controller, read)
            return CloudCredentialsInfo(f"the cloud {entry.name} at {entry.location}"), credentials
        if environment.get("OS_AUTH_URL"):
            credentials = _build_credentials(_parse_environment(environment), SourceLocation("OS_CACERT"), True, read)
            return CloudCredentialsInfo("the OS_* environment"), credentials
    except ConfigError as error:
        return CloudCredentialsInfo(problem=error.source_message), None
    return CloudCredentialsInfo(), None


def _select_cloud(clouds: Field, name: str) -> Field:
    entries = {entry.name: entry for entry in clouds.get_entries()}
    if not entries:
        raise ConfigError(clouds.location, "the key clouds has no entries")
    if name not in entries and list(entries) != [_AWX_CLOUD]:
        raise ConfigError(clouds.location, f"there is no cloud {format_value_safely(name)}, only {', '.join(entries)}")
    return entries[name if name in entries else _AWX_CLOUD]


def _parse_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    """Return the OS_* variables as flat settings, which openstacksdk moves into their sections."""
    settings = {key[3:].lower(): value for key, value in environment.items() if key.startswith("OS_") and value}
    return {
        key: _BOOLEANS.get(value.lower(), value) if key in _BOOLEAN_KEYS else value for key, value in settings.items()
    }


def _convert_field(value: Field, keep_text: bool = False) -> Any:
    """Convert `value` to plain Python data. Under auth, a password such as "yes" stays a string."""
    if value.is_mapping:
        members = filter(None, value.get_members().values())
        return {member.name: _convert_field(member, keep_text or member.name == "auth") for member in members}
    if value.is_list:
        return [_convert_field(element, keep_text) for element in value.get_items()]
    return value.text if keep_text else _BOOLEANS.get(value.text.lower(), value.text)


def _merge_settings(base: Any, override: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(override, dict):
        return base if override in ("", None) else override
    return {key: _merge_settings(base.get(key), override.get(key)) for key in {**base, **override}}


def _build_credentials(
    settings: Any, location: SourceLocation, on_controller: bool, read: ReadCloudFile
) -> OpenstackCredentials:
    if not isinstance(settings, dict):
        raise ConfigError(location, "a cloud must be a mapping of keys to values")
    # With these keys, openstacksdk would look up a vendor profile or another cloud in its own files.
    settings = {key: value for key, value in settings.items() if key not in ("cloud", "cloud_name", "profile")}
    path = str(settings.pop("cacert", None) or "")
    authorities = certificates.extract_certificates(read(path, on_controller) or b"") if path else []
    if path and not authorities:
        raise ConfigError(location, f"the CA file {path} is missing, or contains no certificate")
    return OpenstackCredentials(settings, authorities=format_pem(authorities))
