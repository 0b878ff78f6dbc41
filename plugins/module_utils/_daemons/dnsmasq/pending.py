"""Finds the files that have changed since dnsmasq last loaded them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..._addresses import get_address_family, get_enclosing_zone, get_reverse_name, remove_duplicates
from ..._dhcp.verifier import READ_TIMEOUT_SECONDS
from ..._dns import served, wire
from ..._editing import history
from ..._models.dns import DnsServer, Record
from ..._system import journald
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process, list_listening_endpoints
from . import dns_config, syntax
from .reader import read_dhcp_servers
from .verifier import DnsmasqDhcpVerifier

# dnsmasq reads these through inotify, as soon as they change.
_WATCHED_OPTIONS = ("hostsdir", "dhcp-hostsdir", "dhcp-optsdir")
# It reads these again on SIGHUP, and everything else only when it starts.
_REREAD_OPTIONS = ("addn-hosts", "dhcp-hostsfile", "dhcp-optsfile", "servers-file")
_MAX_REVERSE_ZONES = 8


def find_pending_paths(instance: DaemonInstance, process: Process) -> Iterator[str]:
    files = instance.files
    options = syntax.load_options(files, instance.arguments)
    is_dns_enabled = syntax.is_dns_enabled(options)
    hosts_paths = dns_config.list_hosts_files(options, files) if is_dns_enabled else []
    reread_paths = {files.resolve_path(path) for path in hosts_paths}
    watched_paths: set[str] = set()
    for option in options:
        if option.name not in (*_WATCHED_OPTIONS, *_REREAD_OPTIONS) or not option.fields:
            continue
        if not is_dns_enabled and not option.name.startswith("dhcp-"):
            continue
        paths = [option.fields[0], *syntax.list_data_files(files, option.fields[0], option.location)]
        if option.name in _WATCHED_OPTIONS:
            watched_paths.update(map(files.resolve_path, paths))
        else:
            reread_paths.update(map(files.resolve_path, paths))
    for path in reread_paths:
        if os.path.isfile(files.get_host_path(path)):
            files.read_file(path)
    for path in history.find_changed_paths(files, process.started):
        if path in watched_paths:
            continue
        if path not in reread_paths or not _is_reread(instance, process, options, path):
            yield path


def _is_reread(instance: DaemonInstance, process: Process, options: list[syntax.Option], path: str) -> bool:
    """Return whether a SIGHUP has followed the last change of `path`. Without a journal, query dnsmasq."""
    host_path = instance.files.get_host_path(path)
    pattern = rf"\bread {re.escape(path)}(?:[ /]|$)"
    read_at = journald.find_last_message_time(process.pid, pattern, process.started)
    if read_at:
        if os.path.isdir(host_path):
            return not history.may_have_lost_file(instance.files, path, read_at)
        return not history.is_changed_by_others(instance.files, path, read_at)
    # ConfigFiles.read_file does not update atime, so an old atime shows that no process has read the new content.
    status = os.stat(host_path)
    has_atime = os.path.isfile(host_path) and not os.statvfs(host_path).f_flag & (os.ST_NOATIME | os.ST_RDONLY)
    if has_atime and status.st_atime < status.st_mtime:
        return False
    if path in _list_dhcp_files(instance, options):
        # No offer reveals a removed reservation, so equal timestamps count as not loaded.
        return not (has_atime and status.st_atime == status.st_mtime) and _is_serving_reservations(instance)
    return _is_serving_hosts_file(instance, process, options, path)


def _list_dhcp_files(instance: DaemonInstance, options: list[syntax.Option]) -> Iterator[str]:
    for option in options:
        if option.name in ("dhcp-hostsfile", "dhcp-optsfile") and option.fields:
            paths = [option.fields[0], *syntax.list_data_files(instance.files, option.fields[0], option.location)]
            yield from map(instance.files.resolve_path, paths)


def _is_serving_reservations(instance: DaemonInstance) -> bool:
    servers = read_dhcp_servers(instance.copy_without_edits(), READ_TIMEOUT_SECONDS)
    return DnsmasqDhcpVerifier(instance, servers, [], set()).is_serving_reservations()


def _is_serving_hosts_file(instance: DaemonInstance, process: Process, options: list[syntax.Option], path: str) -> bool:
    """Return whether dnsmasq serves each address in `path`, and no PTR record that its files no longer have."""
    bound_addresses = [address for address, port in list_listening_endpoints(process.pid) if port == 53]
    local_addresses = served.list_local_view_addresses([], "")
    address = next((address for address in (*local_addresses, "::1") if address in bound_addresses), local_addresses[0])
    server = DnsServer(instance.get_status())
    dns_config.populate_server(server, options, instance.files)
    records = server.zones[0].records
    file_records = [record for record in records if record.location.file == path and record.type != "PTR"]
    questions = [(record.name, record.type) for record in file_records]
    replies = wire.send_queries(address, questions, served.TIMEOUT_SECONDS)
    is_localised = any(option.name == "localise-queries" for option in options)
    for record in file_records:
        values = replies[record.name, record.type].get_values(record.type)
        if record.value not in values and not (is_localised and values):
            return False
    # Options such as synth-domain generate names that are in no file.
    return bool(server.unevaluated_options) or not _is_serving_removed_name(instance, address, records, local_addresses)


def _is_serving_removed_name(
    instance: DaemonInstance, address: str, records: list[Record], local_addresses: list[str]
) -> bool:
    known_addresses = [*local_addresses, *(record.value for record in records if record.type == "A")]
    zones = remove_duplicates(
        get_enclosing_zone(get_reverse_name(value)) for value in known_addresses if get_address_family(value) == 4
    )
    questions = [question for zone in zones[:_MAX_REVERSE_ZONES] for question in served.make_sample_questions(zone)]
    known_names = {record.name for record in records}
    for dhcp_server in read_dhcp_servers(instance.copy_without_edits(), READ_TIMEOUT_SECONDS):
        known_names.update(get_reverse_name(lease.address) for lease in dhcp_server.leases or [])
    unknown_questions = [question for question in questions if question[0] not in known_names]
    # A forwarded answer loses its AA flag on the second query, which is answered from the cache.
    for _ in range(2):
        replies = wire.send_queries(address, unknown_questions, served.TIMEOUT_SECONDS)
        unknown_questions = [question for question, reply in replies.items() if reply.authoritative and reply.answers]
    return bool(unknown_questions)
