"""Validates the BMCs, root device hints and provisioning network in the bare-metal configuration."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import is_in_network, is_in_range, normalize_address, parse_network
from ..._plan import bmc_address, versions
from ..._plan.host_network import get_address
from ..._plan.networks import MACHINE, normalize_cidr
from ..._plan.schema import SUBDOMAIN
from ..._plan.tree import Value
from ..._plan.versions import make_range_from
from ..._site.config import ConfigView
from ..._site.site import Site
from ..check import check
from ..finding import WARN, Causes, Finding
from .common import complete_findings, make_config_finding, prepend_host_names
from .rules import (
    ADDRESS,
    HOST,
    MAC,
    URL,
    ValidationRule,
    apply_if,
    evaluate_rules,
    expect_condition,
    expect_keys,
    expect_one_of,
    expect_pattern,
    expect_text,
    expect_unique,
    reject_value,
)
from .validation_rules import is_non_agent_install

_SECTION = "platform.baremetal"
DEFAULT_PROVISIONING_CIDR = "172.22.0.0/24"
_STATIC_BOOTSTRAP_KEYS = [f"bootstrapExternalStatic{suffix}" for suffix in ("IP", "Gateway", "DNS")]


def uses_provisioning(config: ConfigView) -> bool:
    """Return whether the installer validates the provisioning network. For agents, it does only if a host has a BMC."""
    return not config.is_agent or bool(
        config.is_version_in(versions.AGENT_READS_HOSTS) and config.platform.select("hosts[].bmc.address")
    )


def _is_provisioning_disabled(config: ConfigView) -> bool:
    return config.platform.get("provisioningNetwork").text == "Disabled"


def _validate_provisioning_addresses(section: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    keys = "clusterProvisioningIP|provisioningHostIP"
    if not config.is_agent:
        keys += "|bootstrapProvisioningIP"
    if not _is_provisioning_disabled(config):
        yield from _validate_provisioning_network(section, keys)
        return
    machine_networks = [entry.network for entry in config.get_valid_networks(MACHINE)]
    for value in section.select(keys):
        if normalize_address(value.text) and not is_in_network(get_address(value), *machine_networks):
            yield value, "in the machine network, because provisioningNetwork is Disabled"


def _validate_provisioning_network(section: Value, address_keys: str) -> Iterator[tuple[Value, str]]:
    """Validate the provisioning CIDR and DHCP range in `section`, and the addresses at `address_keys`."""
    cidr_value = section.get("provisioningNetworkCIDR")
    cidr = normalize_cidr(cidr_value.text or DEFAULT_PROVISIONING_CIDR)
    if not cidr:
        yield cidr_value, "a network in CIDR notation"
        return
    network = parse_network(cidr)
    is_managed = section.get("provisioningNetwork").text in ("", "Managed")
    if cidr_value and get_address(cidr_value) != str(network.network_address):
        yield cidr_value, f"{cidr}, without host bits"
    if is_managed and network.version == 6 and network.prefixlen < 64:
        yield cidr_value, "no larger than a /64"

    range_value = section.get("provisioningDHCPRange")
    bounds = [normalize_address(bound) or "" for bound in range_value.text.split(",")]
    if range_value.text and (len(bounds) != 2 or not all(bound and is_in_network(bound, cidr) for bound in bounds)):
        yield range_value, f"two comma-separated addresses in {cidr}"
        return
    if not range_value and is_managed and network.num_addresses > 12:
        bounds = [str(network[10]), str(network[-2])]

    keys_by_address = {
        str(network[offset]): key
        for offset, key in ((2, "bootstrapProvisioningIP"), (3, "clusterProvisioningIP"))
        if network.num_addresses > 3 and not section.get(key)
    }
    for address, key in keys_by_address.items():
        if range_value.text and is_in_range(address, *bounds) and not section.get("provisioningHostIP"):
            yield range_value, f"a range that excludes {address}, the default of {key}"
    for value in section.select(f"{address_keys}|provisioningNetworkGateway"):
        if not normalize_address(value.text):
            continue
        address = get_address(value)
        is_in_use = address in (str(network[0]), str(network[-1]), *keys_by_address)
        if not is_in_network(address, cidr) or (value.key.endswith("Gateway") and is_in_use):
            yield value, f"an unused address in the provisioning network {cidr}"
        elif all(bounds) and is_in_range(address, *bounds):
            yield value, f"outside the DHCP range {' to '.join(bounds)}"
        keys_by_address[address] = value.key


BAREMETAL_RULES = (
    ValidationRule(f"{_SECTION}.provisioningNetwork", expect_one_of("Managed Unmanaged Disabled")),
    ValidationRule(f"{_SECTION}.bootstrapProvisioningIP|clusterProvisioningIP|provisioningNetworkGateway", ADDRESS),
    ValidationRule(_SECTION, _validate_provisioning_addresses, when=uses_provisioning),
    ValidationRule(f"{_SECTION}.additionalNTPServers[]", HOST, make_range_from(18), uses_provisioning),
    ValidationRule(f"{_SECTION}.externalMACAddress|provisioningMACAddress", MAC, when=is_non_agent_install),
    ValidationRule(
        f"{_SECTION}.provisioningMACAddress",
        expect_condition(
            "different from externalMACAddress",
            lambda value, config: (
                not value.text or value.text.lower() != config.platform.get("externalMACAddress").text.lower()
            ),
        ),
        when=is_non_agent_install,
    ),
    ValidationRule(f"{_SECTION}.libvirtURI", URL, when=is_non_agent_install),
    ValidationRule(
        f"{_SECTION}.bootstrapOSImage|clusterOSImage",
        expect_pattern(r"https?://.+\?sha256=.{64}", "an HTTP URL with ?sha256= and 64 hex digits"),
        when=is_non_agent_install,
    ),
    *(
        ValidationRule(
            _SECTION,
            apply_if(key, "", expect_keys(" ".join(_STATIC_BOOTSTRAP_KEYS[:2]))),
            make_range_from(11),
            is_non_agent_install,
        )
        for key in _STATIC_BOOTSTRAP_KEYS
    ),
    *(
        ValidationRule(
            _SECTION,
            apply_if(key, "", expect_keys(_STATIC_BOOTSTRAP_KEYS[2])),
            make_range_from(14),
            is_non_agent_install,
        )
        for key in _STATIC_BOOTSTRAP_KEYS[:2]
    ),
    ValidationRule(f"{_SECTION}.hosts[]", expect_keys("name"), when=is_non_agent_install),
    ValidationRule(
        f"{_SECTION}.hosts[]", expect_keys("bootMACAddress"), when=lambda config: not config.agent.get("hosts")
    ),
    ValidationRule(
        f"{_SECTION}.hosts[].name",
        expect_text("a lower-case DNS name", SUBDOMAIN.fullmatch),
        make_range_from(12),
        is_non_agent_install,
    ),
)


def _validate_bmc_driver(host: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    value = host.get("bmc", "address")
    boot_mode = host.get("bootMode")
    address = bmc_address.parse_bmc_address(value.text)
    driver = bmc_address.DRIVERS.get(address.driver) if address else None
    if value.text and not driver:
        suffix = ", without user:password@" if bmc_address.MASKED_CREDENTIALS in value.text else ""
        yield value, f"a BMC address, such as redfish-virtualmedia://host/redfish/v1/Systems/1 or ipmi://host{suffix}"
    elif address and driver:
        if _is_provisioning_disabled(config) and not driver.has_virtual_media:
            yield (
                value,
                "a virtual media address, such as redfish-virtualmedia://, because provisioningNetwork is Disabled",
            )
        if boot_mode.text == "UEFISecureBoot" and not driver.has_secure_boot and not config.is_agent:
            yield boot_mode, f"UEFI or legacy, because {address.driver} cannot enable Secure Boot"
        if boot_mode.text == "legacy" and address.driver == "redfish-uefihttp":
            yield boot_mode, f"UEFI or UEFISecureBoot for {address.driver}"


def _validate_bmc_keys(host: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
    keys = "bmc.address bmc.username bmc.password" if host.get("bmc") else "bmc"
    yield from expect_keys(keys)(host, config)


_BMC_RULES = (
    ValidationRule("hosts[]", _validate_bmc_keys, when=lambda config: not config.is_for_hub),
    ValidationRule(
        "hosts[].bootMode",
        expect_one_of("UEFI UEFISecureBoot legacy"),
        when=lambda config: config.is_for_hub or not config.is_agent,
    ),
    ValidationRule("hosts[]", _validate_bmc_driver),
    ValidationRule("hosts", expect_unique("bmc.address")),
)


def _find_embedded_credentials(section: Value) -> Iterator[Finding]:
    for value in section.select("hosts[].bmc.address"):
        if bmc_address.MASKED_CREDENTIALS in value.text and bmc_address.parse_bmc_address(value.text):
            summary = "The BMC address contains user:password@, which is not used and is stored in plain text."
            yield make_config_finding(
                WARN, value, summary, "an address without credentials", f"Remove them from {value.path}."
            )


def _get_hosts_section(config: ConfigView) -> Value:
    """Return the section of `config` that contains the hosts with BMCs."""
    if config.is_for_hub:
        return config.agent
    return config.platform if config.plan.platform == "baremetal" else Value()


@check(
    "config.bmc",
    title="Each bare-metal host has a BMC that can boot it",
    reason="Fails if a BMC address or its credentials are missing, if two hosts have the same BMC address, or if the "
    "address's scheme is unknown, requires a disabled provisioning network, or does not support the boot mode. Warns "
    "if the address contains credentials. An agent-based install needs no BMC.",
    remedy="Correct the host's bmc or bootMode.",
    applies=lambda site: (
        _get_hosts_section(site.config).get("hosts")
        and (uses_provisioning(site.config) or site.config.is_for_hub or not site.plan.inputs.agent)
    ),
)
def check_bmc(site: Site, causes: Causes) -> Iterator[Finding]:
    config = site.config
    section = _get_hosts_section(config)
    hosts = section.get("hosts")
    findings = []
    if uses_provisioning(config) or config.is_for_hub:
        findings = [*evaluate_rules(config, section, _BMC_RULES), *_find_embedded_credentials(section)]
        findings = prepend_host_names(hosts.items, findings)
    elif not site.plan.inputs.config.is_from_state_file:
        summary = "No host has a BMC, so this is treated as an agent-based install."
        remedy = "If it is agent-based, put agent-config.yaml in the same directory. If not, set bmc for each host."
        findings.append(make_config_finding(WARN, hosts, summary, "a BMC for each host", remedy))
    yield from complete_findings(site, findings, section.select("hosts[].bmc"), "All required BMC settings are valid.")


_ROOT_DEVICE_RULES = (
    ValidationRule(
        "rootDeviceHints.deviceName",
        expect_pattern(
            r"/dev/(disk/by-path/)?[^/]+", "a name in /dev or /dev/disk/by-path; for an ID, use wwn or serialNumber"
        ),
        make_range_from(14),
        lambda config: not config.is_for_hub,
    ),
    ValidationRule("rootDeviceHints.deviceName", expect_pattern("/dev/.+", "a path in /dev")),
    ValidationRule(
        "rootDeviceHints.wwnWithExtension|wwnVendorExtension",
        reject_value("omitted, because the agent-based installer supports only wwn"),
        when=lambda config: config.is_agent and not config.is_for_hub,
    ),
)


@check(
    "config.root_device",
    title="The installer accepts the root device hints",
    reason="Fails if deviceName is not under /dev or, from 4.14, is in a subdirectory other than /dev/disk/by-path. "
    "Also fails if an agent-based install has a hint with a WWN extension.",
    remedy="Identify the disk by its path, wwn or serialNumber.",
    applies=lambda site: any(host.get("rootDeviceHints") for host in site.config.all_hosts),
)
def check_root_device(site: Site, causes: Causes) -> Iterator[Finding]:
    hosts = site.config.all_hosts
    findings = [
        finding
        for host in hosts
        for finding in prepend_host_names([host], evaluate_rules(site.config, host, _ROOT_DEVICE_RULES))
    ]
    yield from complete_findings(
        site, findings, [host.get("rootDeviceHints") for host in hosts], "The root device hints are valid."
    )
