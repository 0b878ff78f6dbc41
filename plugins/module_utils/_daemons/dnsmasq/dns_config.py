"""Derives the DNS records and forwarders that dnsmasq serves from its files."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._addresses import get_reverse_name, normalize_address, normalize_name, remove_duplicates
from ..._models.dns import DnsServer, Record, Zone
from ..._parsing import hosts
from ..._parsing.source import ConfigFiles, SourceLocation
from .syntax import Option, is_in_domain_range, list_data_files, make_syntax_error

_UNEVALUATED_OPTIONS = (
    "synth-domain", "auth-zone", "interface-name", "dynamic-host", "rev-server", "servers-file", "conf-script",
)  # fmt: skip


def populate_server(server: DnsServer, options: list[Option], files: ConfigFiles) -> None:
    path = server.daemon.config[0]
    records = list(iter_records(options, files))
    server.zones.append(Zone("", "primary", SourceLocation(path), file=path, loaded=True, records=records))
    option_names = {option.name for option in options}
    server.uses_resolv_conf = option_names.isdisjoint(["no-resolv", "resolv-file"])
    server.unevaluated_options = remove_duplicates(option.name for option in options if _is_unevaluated(option, files))
    if "no-hosts" not in option_names and not list_data_files(files, "/etc/hosts", SourceLocation()):
        server.unevaluated_options.append("/etc/hosts")
    for option in options:
        if option.name in ("server", "local") or (option.name == "address" and option.value.endswith("/")):
            domains, target = split_domains(option)
            if target and not domains:
                server.forwarders.append(target)
            for domain in filter(None, domains):
                if target:
                    server.zones.append(Zone(domain, "forward", option.location, forwarders=[target]))
                else:
                    server.zones.append(Zone(domain, "local", option.location, forwarders=[]))


def _is_unevaluated(option: Option, files: ConfigFiles) -> bool:
    if option.name in ("addn-hosts", "hostsdir", "conf-dir"):
        return not option.fields or not os.path.exists(files.get_host_path(option.fields[0]))
    return option.name in _UNEVALUATED_OPTIONS


def split_domains(option: Option) -> tuple[list[str], str]:
    """Return the domains and the target of a value in the form /domain/domain/target."""
    if not option.value.startswith("/"):
        return [], option.value
    *domains, target = option.value[1:].split("/")
    return [normalize_name(domain).lstrip(".") for domain in domains], target


def iter_records(options: list[Option], files: ConfigFiles) -> Iterator[Record]:
    """Yield the records of `options`, and then those of the hosts files."""
    for option in options:
        yield from iter_option_records(option)
    domain_options = []
    if any(option.name == "expand-hosts" for option in options):
        domain_options = [option for option in options if option.name == "domain"]
    # A domain for an address range takes precedence over the global one.
    domain_options.sort(key=lambda option: len(option.fields) > 1)
    for path in list_hosts_files(options, files):
        for location, address, names in hosts.parse_hosts(files.read_file(path)):
            yield from _iter_host_records(_expand_names(names, address, domain_options), [address], location)


def _expand_names(names: list[str], address: str, domain_options: list[Option]) -> list[str]:
    """Return `names` and the names that expand-hosts adds. The first is the target of the PTR record."""
    domains = [option.fields[0] for option in domain_options if is_in_domain_range(option.fields, address)]
    if not domains:
        return names
    expanded_names = [f"{name}.{normalize_name(domains[-1])}" for name in names if "." not in name]
    return [*names, *expanded_names] if "." in names[0] else [*expanded_names, *names]


def list_hosts_files(options: list[Option], files: ConfigFiles) -> list[str]:
    paths = []
    if all(option.name != "no-hosts" for option in options):
        paths += list_data_files(files, "/etc/hosts", SourceLocation())
    for option in options:
        if option.name in ("addn-hosts", "hostsdir"):
            paths += list_data_files(files, option.value, option.location)
    return paths


def iter_option_records(option: Option) -> Iterator[Record]:
    if option.name == "address":
        yield from _iter_address_records(option)
        return
    values = [value for value in option.fields if value and not value.isdigit()]  # A number is the TTL.
    if option.name == "host-record":
        # dnsmasq parses a malformed address as another name.
        names = [normalize_name(value) for value in values if not normalize_address(value)]
        addresses = list(filter(None, map(normalize_address, values)))
        if names:
            yield from _iter_host_records(names, addresses, option.location)
    elif option.name in ("cname", "ptr-record"):
        record_type = "CNAME" if option.name == "cname" else "PTR"
        for name in values[:-1]:
            yield Record(normalize_name(name), record_type, normalize_name(values[-1]), option.location)


def _iter_address_records(option: Option) -> Iterator[Record]:
    domains, target = split_domains(option)
    address = normalize_address(target)
    if not domains or not (address or target in ("", "#")):
        raise make_syntax_error(option, "needs the form /domain/address")
    if not address:
        return
    for domain in domains:
        if domain == "#":
            names = ["*"]
        elif domain.startswith("*."):
            names = [domain]
        else:
            names = [domain, f"*.{domain}"]
        for name in names:
            yield Record(name, _get_record_type(address), address, option.location)


def _iter_host_records(names: list[str], addresses: list[str], location: SourceLocation) -> Iterator[Record]:
    for address in addresses:
        for name in names:
            yield Record(name, _get_record_type(address), address, location)
        yield Record(get_reverse_name(address), "PTR", names[0], location)


def _get_record_type(address: str) -> str:
    return "AAAA" if ":" in address else "A"
