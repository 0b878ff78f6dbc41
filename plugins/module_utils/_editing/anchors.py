"""Adds CA certificates to the host's trust store."""

from __future__ import annotations

import base64
import os
import ssl

from .._http import trust
from .._module import BadArgumentError
from .._parsing.source import AccessDeniedError, SourceLocation
from .._system import commands
from . import backups, disk
from .backups import Change
from .commit import FileWrite, commit_files
from .result import EditAbortedError, EditOptions, EditResult
from .workspace import UnsafeEditError

# The anchor directory and update command of RHEL, then of Debian.
_TRUST_STORES = (
    ("/etc/pki/ca-trust/source/anchors", ["update-ca-trust", "extract"]),
    ("/usr/local/share/ca-certificates", ["update-ca-certificates"]),
)
_UPDATE_TIMEOUT_SECONDS = 120


def parse_certificate(pem: str) -> str:
    """Return the certificate in `pem` as base64-encoded DER. Raise BadArgumentError."""
    try:
        der = ssl.PEM_cert_to_DER_cert(pem.strip())
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError):
        raise BadArgumentError("Each certificate authority must be exactly one certificate in PEM format.") from None
    return base64.b64encode(der).decode()


def _filter_untrusted(certificates: list[str]) -> list[str]:
    trust_store = "".join(trust.read_host_trust_store().split())
    return [certificate for certificate in certificates if certificate not in trust_store]


def _find_trust_store() -> tuple[str, list[str]]:
    """Return this host's anchor directory and update command. Raise UnsafeEditError."""
    for directory, update_command in _TRUST_STORES:
        if os.path.isdir(directory) and commands.find_program(update_command[0]):
            return directory, update_command
    raise UnsafeEditError(SourceLocation(), "this host has neither update-ca-trust nor update-ca-certificates")


def install_certificates(certificates: list[str], options: EditOptions) -> EditResult:
    result = EditResult(backups.TRUST)
    untrusted = _filter_untrusted(certificates)
    if not untrusted:
        return result
    directory, update_command = _find_trust_store()
    if not os.access(directory, os.W_OK):
        raise AccessDeniedError(SourceLocation(directory), "cannot be written")
    certificates_by_path = {}
    for certificate in untrusted:
        fingerprint = trust.compute_fingerprint(certificate)
        certificates_by_path[f"{directory}/groundcrew-{fingerprint.replace(':', '')[:16]}.crt"] = certificate
        result.diffs.append(f"trusted: SHA-256 {fingerprint}\n")
    result.files = list(certificates_by_path)
    if not options.check_mode:
        with disk.lock_directory(directory):
            result.backup_directory = _commit_certificates(certificates_by_path, directory, update_command, options)
    return result


def _commit_certificates(
    certificates_by_path: dict[str, str], directory: str, update_command: list[str], options: EditOptions
) -> str:
    change = Change(options.run, backups.TRUST, directory, undo_commands=[update_command])
    writes = [
        FileWrite(path, None, trust.format_pem([certificate]).encode())
        for path, certificate in certificates_by_path.items()
        if not os.path.lexists(path)
    ]
    try:
        with commit_files(change, writes, options) as backup_directory:
            command_result = commands.run_command(update_command, _UPDATE_TIMEOUT_SECONDS)
            if _filter_untrusted(list(certificates_by_path.values())):
                output = command_result.stderr if command_result else ""
                raise EditAbortedError(f"the CA is not in the trust store after {update_command[0]}: {output}")
    except OSError as error:
        raise EditAbortedError(f"{error.filename}: {error.strerror}") from error
    return backup_directory
