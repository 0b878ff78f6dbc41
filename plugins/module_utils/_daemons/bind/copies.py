"""Reads a copy of named.conf, whose included files may be missing."""

from __future__ import annotations

import os
import re

from ..._models.dns import DnsServer, Zone
from ..._parsing import braces
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from . import config, lint

# The distributions' default files, and key files. None of them defines a cluster's zones or an acl.
_OPTIONAL_INCLUDE = re.compile(
    r"named\.rfc1912\.zones|named\.conf\.default-zones|zones\.rfc1918|bind\.config|.*\.keys?"
)
_REMOVED_OPTIONS = (
    "dnssec-enable",
    "dnssec-lookaside",
    "cleaning-interval",
    "additional-from-auth",
    "additional-from-cache",
)


def read_config_copy(instance: DaemonInstance, names: list[str]) -> tuple[DnsServer, list[Zone]]:
    server = DnsServer(instance.get_status())
    missing_includes: list[braces.Statement] = []
    with instance.record_reads(server.daemon):
        statements = braces.load_statements(instance.files, instance.config[0], braces.NAMED, missing_includes)
        missing_includes = [
            include
            for include in missing_includes
            if not _OPTIONAL_INCLUDE.fullmatch(os.path.basename(include.get_argument()))
        ]
        lint_error = next(lint.find_lint_errors(statements, is_complete=not missing_includes), None)
        server.daemon.validation_error = lint_error and instance.sanitize_message(lint_error)
        config.populate_server(server, statements, instance.files, local=[])
        for include in missing_includes:
            server.uncertainties.append(SourceMessage(include.location, "the included file was not supplied"))
        for statement in statements:
            for option in statement.children:
                if option.keyword in _REMOVED_OPTIONS:
                    message = f"BIND 9.18 and later reject {option.keyword}"
                    server.daemon.outdated = SourceMessage(option.location, message)
    return server, list(config.filter_zones_by_names(server.primary_zones, names))
