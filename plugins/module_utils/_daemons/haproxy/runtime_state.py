"""Finds state that was set through HAProxy's runtime API, and that a reload would lose."""

from __future__ import annotations

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ..._models.balancer import Proxy
from ..._parsing.source import ConfigFiles, SourceLocation, SourceMessage
from ..._ports import API, IGNITION
from ..._system.processes import read_or_empty
from .drift import map_servers_by_key
from .runtime_client import RuntimeClient
from .syntax import Directive, Section

_ADVICE = "which a reload would lose; add that to the file, or revert it"


def _list_directives(sections: list[Section]) -> list[Directive]:
    return [directive for section in sections for directive in section.directives]


def locate_directive(sections: list[Section], *words: str) -> SourceLocation | None:
    """Return the location of the first directive that starts with `words`."""
    for directive in _list_directives(sections):
        if tuple(directive.words[: len(words)]) == words:
            return directive.location
    return None


def get_state_file_path(sections: list[Section]) -> str:
    directives = _list_directives([section for section in sections if section.kind == "global"])
    values = {directive.words[0]: directive.words[1] for directive in directives if len(directive.words) > 1}
    path = values.get("server-state-file", "")
    return path and os.path.join(values.get("server-state-base", ""), path)


def find_state_file_backends(sections: list[Section]) -> set[str]:
    """Return the names of the backends that load their servers' state from the global state file."""
    if not get_state_file_path(sections):
        return set()
    backend_names = set()
    inherited_value = ""
    for section in sections:
        values = [line.words[-1] for line in section.directives if line.words[0] == "load-server-state-from-file"]
        if section.kind == "defaults":
            inherited_value = "".join(values[-1:])
        elif (values[-1] if values else inherited_value) == "global":
            backend_names.add(section.name)
    return backend_names


def find_runtime_only_state(
    client: RuntimeClient, sections: list[Section], proxies: list[Proxy], cluster_backends: set[str]
) -> Iterator[SourceMessage]:
    main_location = SourceLocation(client.instance.config[0])
    live_servers = client.read_servers()
    if live_servers is None:
        admin_location = locate_directive(sections, "stats", "socket") or locate_directive(sections, "stats", "admin")
        if admin_location:
            advice = "add one that works, and reload" if os.geteuid() == 0 else "use become"
            message = f"this allows changes at run time, but no 'stats socket' responds to report them; {advice}"
            yield SourceMessage(admin_location, message)
        return

    file_servers = map_servers_by_key(proxies)
    persisted_backends = find_state_file_backends(sections)
    statistics = client.read_statistics()
    for key, live_server in live_servers.items():
        file_server = file_servers.get(key)
        change = live_server.describe_runtime_change()
        if change and live_server.backend not in persisted_backends:
            location = file_server.location if file_server else main_location
            yield SourceMessage(location, f"{live_server.label} {change} at run time, {_ADVICE}")
        max_connections = int(statistics.get(key, {}).get("slim") or 0)
        if file_server and max_connections and file_server.max_connections not in (0, max_connections):
            message = f"{live_server.label} runs with maxconn {max_connections}, {_ADVICE}"
            yield SourceMessage(file_server.location, message)
    for proxy in proxies:
        status = statistics.get((proxy.name, "FRONTEND"), {}).get("status")
        if proxy.binds and not proxy.disabled and status in ("STOP", "PAUSED"):
            yield SourceMessage(proxy.location, f"{proxy.name} was disabled at run time, {_ADVICE}")

    # A cluster's API servers and routers need no session persistence.
    api_backends = {proxy.name for proxy in proxies if all(server.port in (API, IGNITION) for server in proxy.servers)}
    foreign_sections = [section for section in sections if section.name not in cluster_backends | api_backends]
    yield from _find_unsynchronized_tables(client, foreign_sections, sections)
    yield from _find_changed_patterns(client, sections, client.instance.copy_without_edits().files, main_location)
    for path, fingerprint in client.read_certificate_fingerprints().items():
        if _read_fingerprint(client.instance.files, path) not in ("", fingerprint):
            message = f"the running HAProxy has a different certificate than this file, {_ADVICE}"
            yield SourceMessage(SourceLocation(path), message)


def list_synchronized_files(client: RuntimeClient) -> Iterator[str]:
    """Yield the map, ACL and certificate files whose content the running HAProxy has."""
    files = client.instance.copy_without_edits().files
    for path, entries in client.iter_pattern_lists():
        if path and entries == _read_patterns(files, path):
            yield path
    for path, fingerprint in client.read_certificate_fingerprints().items():
        if _read_fingerprint(files, path) == fingerprint:
            yield path


def _read_fingerprint(files: ConfigFiles, path: str) -> str:
    match = re.search(r"-----BEGIN CERTIFICATE-----([\w\s+/=]+)-----END", read_or_empty(files.get_host_path(path)))
    with suppress(ValueError):
        if match:
            return hashlib.sha1(base64.b64decode(match[1]), usedforsecurity=False).hexdigest()
    return ""


def _read_patterns(files: ConfigFiles, path: str) -> set[str]:
    lines = (" ".join(line.split()) for line in files.read_file(path).text.splitlines())
    return {line for line in lines if line and not line.startswith("#")}


def _find_unsynchronized_tables(
    client: RuntimeClient, foreign_sections: list[Section], sections: list[Section]
) -> Iterator[SourceMessage]:
    """Report the nonempty stick tables that `foreign_sections` use. Only a table with `peers` survives a reload."""
    synchronized_tables = {
        section.name
        for section in sections
        for directive in section.directives
        if directive.words[0] == "stick-table" and "peers" in directive.words
    }
    volatile_tables = set(client.list_nonempty_tables()) - synchronized_tables
    for section in foreign_sections:
        for directive in section.directives:
            if directive.words[0] != "stick":
                continue
            table = dict(zip(directive.words, directive.words[1:])).get("table", section.name)
            if table in volatile_tables:
                yield SourceMessage(
                    directive.location,
                    f"the stick table {table} has session persistence entries, which a reload would lose; reload in "
                    "a maintenance window, or clear the table",
                )


def _find_changed_patterns(
    client: RuntimeClient, sections: list[Section], files: ConfigFiles, main_location: SourceLocation
) -> Iterator[SourceMessage]:
    """Report maps and ACLs that differ from the files. Entries are not printed, because they may be secrets."""
    config_words = {" ".join(word.split()) for directive in _list_directives(sections) for word in directive.words}
    for path, entries in client.iter_pattern_lists():
        if path:
            file_entries = _read_patterns(files, path)
            if entries - file_entries - config_words or file_entries - entries:
                message = f"the running HAProxy has other entries than this file, {_ADVICE}"
                yield SourceMessage(SourceLocation(path), message)
        # Skip predefined ACLs, which share no word with the files, and files that have changed since the start.
        elif entries & config_words and entries - config_words and not client.instance.list_files_changed_since_start():
            yield SourceMessage(main_location, f"an entry was added to an ACL at run time, {_ADVICE}")
