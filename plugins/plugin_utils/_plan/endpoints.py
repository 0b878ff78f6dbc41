"""Merges the addresses of api, api-int and *.apps from install-config and from the variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...module_utils._addresses import filter_by_family, get_address_family, normalize_address, remove_duplicates
from .platforms import PlatformSettings, extract_addresses, get_vip_values
from .tree import Value

API = "api_address"
API_INT = "api_int_address"
INGRESS = "ingress_address"
# Without the prefix preflight_.
VARIABLES = (API, API_INT, INGRESS)


def merge_addresses(
    config: Value, platform: PlatformSettings, variable_addresses: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """Return the addresses by variable. A variable can add an address family to `config`, or replace a default."""
    defaults = {API: platform.api, API_INT: platform.api_vips, INGRESS: platform.ingress}
    merged = {}
    for variable in VARIABLES:
        config_addresses = extract_addresses(_get_config_values(config, platform.name, variable))
        added = [
            address
            for address in variable_addresses[variable]
            if not filter_by_family(get_address_family(address), config_addresses)
        ]
        merged[variable] = (
            remove_duplicates([*config_addresses, *added])
            if config_addresses
            else variable_addresses[variable] or defaults[variable]
        )
    return merged


def find_contradicted_values(
    config: Value, platform_name: str, variable_addresses: Mapping[str, list[str]]
) -> Iterator[tuple[str, Value, str]]:
    """Yield each variable that contradicts `config`, with the value of `config` and the variable's address."""
    for variable, addresses in variable_addresses.items():
        values = _get_config_values(config, platform_name, variable)
        config_addresses = extract_addresses(values)
        for address in addresses:
            if address in config_addresses:
                continue
            same_family = [
                value
                for value in values
                if normalize_address(value.text) and get_address_family(value.text) == get_address_family(address)
            ]
            if same_family:
                yield variable, same_family[0], address


def _get_config_values(config: Value, platform_name: str, variable: str) -> list[Value]:
    section = config.get("platform", platform_name)
    if platform_name == "openstack" and variable != API_INT:
        # DNS points at floating IPs, which the user may also attach to the VIPs later.
        keys = "apiFloatingIP|lbFloatingIP" if variable == API else "ingressFloatingIP"
        return section.select(keys)[:1]
    return get_vip_values(section, "ingress" if variable == INGRESS else "api")
