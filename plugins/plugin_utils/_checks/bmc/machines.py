"""Checks that compare each server's Redfish inventory with the plan."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._bmc.model import BmcResult, BmcSystem, Disk
from ..._plan import bmc_address, versions
from ..._plan.host_network import is_true
from ..._plan.model import HostBmc
from ..._plan.tree import Value
from ..._site.site import Site
from ..check import NOT_NEEDED, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import (
    CHECK_MANUALLY,
    evaluate_bmcs,
    evaluate_systems,
    get_bmc_key,
    make_ipmi_skip,
    make_unreported_finding,
    require_bmcs,
)

# CPUs, GiB of memory and GB of disk, as in assisted-service.
_MINIMUMS_BY_ROLE = {"master": (4, 16, 100), "bootstrap": (4, 16, 100), "arbiter": (2, 8, 50)}
_WORKER_MINIMUMS = (2, 8, 100)
# Some BMCs confuse GB and GiB, and report 16 GiB as 14.9.
_MEMORY_TOLERANCE = 0.92
_MAX_CLOCK_OFFSET_SECONDS = 240


@check(
    "bmc.system",
    title="Each BMC address identifies a unique, healthy system",
    reason="Fails if the path matches no Redfish system, and lists the available ones. Fails if two hosts are the same "
    "machine. Warns if the system's health is not OK, or if its boot mode differs from bootMode.",
    remedy="Correct the path in the BMC's address.",
    requirements=(require_bmcs,),
    live=True,
)
def check_system(site: Site, causes: Causes) -> Iterator[Finding]:
    owners: dict[tuple[str, ...], HostBmc] = {}

    def find_duplicate(bmc: HostBmc, identifiers: list[tuple[str, ...]]) -> HostBmc | None:
        """Register `identifiers` for `bmc`, and return the first other host that already has one."""
        for identifier in identifiers:
            if (owner := owners.setdefault(identifier, bmc)) is not bmc:
                return owner
        return None

    def evaluate_bmc(bmc: HostBmc, result: BmcResult | None) -> Iterator[Finding]:
        if result and result.systems is not None:
            yield Finding(
                FAIL,
                bmc.location,
                "the address matches no system." if result.question.path else "the address has no path.",
                expected="the path of a Redfish system",
                observed=f"the BMC has {format_list(result.systems, 'no system')}",
                remedy=f"At {bmc.location}, end the address with the path of this host's system.",
                cause_keys=[get_bmc_key(bmc)],
            )
        elif result and result.question.is_ipmi:
            label = result.question.server.label
            duplicate = find_duplicate(bmc, [(label,)])
            yield _make_duplicate_finding(bmc, duplicate, label) if duplicate else make_ipmi_skip()
        elif not result or not result.system:
            yield make_skip_finding("", f"the system was not read ({result and result.detail}).", CHECK_MANUALLY)
        else:
            system = result.system
            server = result.question.server
            identifiers = [(*server.addresses[:1], str(server.port), system.path.rstrip("/"))]
            # A UUID with few distinct characters is a placeholder. Some board series share one, so MACs must match too.
            if len(set(system.uuid)) > 6:
                identifiers.append((system.uuid, *(port.mac for port in system.ports or [])))
            if duplicate := find_duplicate(bmc, identifiers):
                yield _make_duplicate_finding(bmc, duplicate, system.uuid or system.path)
            else:
                yield from _evaluate_system_state(bmc, system)

    return evaluate_bmcs(site, causes, site.plan.bmcs, evaluate_bmc)


def _make_duplicate_finding(bmc: HostBmc, duplicate: HostBmc, observed: str) -> Finding:
    summary = f"it is the same machine as {duplicate.node}."
    remedy = f"Correct {bmc.location}, or {duplicate.location}."
    return Finding(FAIL, bmc.location, summary, "a distinct machine", observed, remedy, cause_keys=[get_bmc_key(bmc)])


def _evaluate_system_state(bmc: HostBmc, system: BmcSystem) -> Iterator[Finding]:
    expected_mode = {"legacy": "Legacy", "": system.boot_mode}.get(bmc.boot_mode, "UEFI")
    is_unhealthy = system.health in ("Warning", "Critical")
    if is_unhealthy:
        remedy = "Check the BMC's event log before you install."
        yield Finding(WARN, bmc.location, "the BMC reports a hardware fault.", "OK", system.health, remedy)
    if system.boot_mode and system.boot_mode != expected_mode:
        summary = f"the boot mode is {system.boot_mode}, and some BMCs do not allow the installer to change it."
        remedy = "Change the firmware setting, or bootMode."
        yield Finding(WARN, bmc.location, summary, expected_mode, system.boot_mode, remedy)
    elif not is_unhealthy:
        yield make_pass_finding("", "the address identifies a unique system.")


def _list_bmcs_with_macs(site: Site) -> list[HostBmc]:
    return [bmc for bmc in site.plan.bmcs if bmc.macs]


@check(
    "bmc.boot_mac",
    title="Each server has a connected port with its boot MAC",
    reason="Warns if the BMC lists network ports and none has the MAC, or if that port's link is down. It never "
    "fails, because BMCs may omit add-in cards. A powered-off server often reports no link on any port; the result is "
    "then skip.",
    remedy="Correct the MAC, or connect the port.",
    requirements=(require_bmcs,),
    applies=_list_bmcs_with_macs,
    live=True,
)
def check_boot_mac(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_system(bmc: HostBmc, system: BmcSystem) -> Iterator[Finding]:
        ports = system.ports or []
        boot_ports = [port for port in ports if port.mac in bmc.macs]
        observed = format_list(f"{port.mac} (up)" if port.is_up else port.mac for port in ports)
        if not ports:
            yield make_unreported_finding("its ports")
        elif not boot_ports:
            macs = format_list(bmc.macs)
            remedy = "Unless the MAC is on a card that the BMC does not list, correct the MAC or the BMC's address."
            yield Finding(
                WARN, bmc.location, f"no port has the MAC {macs}.", macs, observed, remedy, uncertainty=remedy
            )
        elif any(port.is_up is not False for port in boot_ports):
            yield make_pass_finding("", "a port has the boot MAC.")
            if not any(port.is_up for port in boot_ports):
                yield make_unreported_finding("the link state of that port")
        elif system.is_off and not any(port.is_up for port in ports):
            summary = "a port has the boot MAC, but no link is reported while the server is off."
            yield make_skip_finding("", summary, CHECK_MANUALLY)
        else:
            summary = f"the port {boot_ports[0].mac} has no link."
            remedy = "Connect that port, or use the MAC of a connected port."
            yield Finding(WARN, bmc.location, summary, "a link", observed, remedy, uncertainty=remedy)

    return evaluate_systems(site, causes, _list_bmcs_with_macs(site), evaluate_system)


def _list_virtual_media_bmcs(site: Site) -> list[HostBmc]:
    drivers = {key: bmc_address.DRIVERS.get(address.driver) for key, address in site.bmc.addresses.items()}
    return [bmc for bmc in site.plan.bmcs if (driver := drivers.get(bmc.key)) and driver.has_virtual_media]


@check(
    "bmc.virtual_media",
    title="Each BMC that must boot an ISO has a virtual CD",
    reason="Applies to BMC addresses with a virtual media scheme. Fails if neither the system nor a manager has a CD "
    "or DVD device, or if the BMC requires a licence. No media is inserted.",
    remedy="License and enable virtual media, or boot from the provisioning network.",
    requirements=(require_bmcs,),
    applies=_list_virtual_media_bmcs,
    live=True,
)
def check_virtual_media(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_system(bmc: HostBmc, system: BmcSystem) -> Iterator[Finding]:
        if system.has_cd is False:
            remedy = "License and enable virtual media, or use redfish:// with a provisioning network."
            yield Finding(
                FAIL, bmc.location, "no ISO can be inserted.", "a virtual CD or DVD", system.cd_detail, remedy
            )
        elif system.has_cd:
            yield make_pass_finding("", "the BMC has a virtual CD.")
        else:
            yield make_unreported_finding("its virtual media")

    return evaluate_systems(site, causes, _list_virtual_media_bmcs(site), evaluate_system)


@check(
    "bmc.hardware",
    title="Each server is large enough for its role",
    reason="Fails below 4 CPUs and 16 GiB for a master, 2 CPUs and 8 GiB for a worker or an arbiter, and 8 CPUs for a "
    "single node before 4.22. Warns if no reported disk has 100 GB (50 GB for an arbiter) and matches "
    "rootDeviceHints. If the BMC cannot confirm a hint, such as deviceName or hctl, the result is skip.",
    remedy="Use a larger server, or correct rootDeviceHints.",
    requirements=(require_bmcs,),
    live=True,
)
def check_hardware(site: Site, causes: Causes) -> Iterator[Finding]:
    return evaluate_systems(site, causes, site.plan.bmcs, lambda bmc, system: _evaluate_hardware(site, bmc, system))


def _evaluate_hardware(site: Site, bmc: HostBmc, system: BmcSystem) -> Iterator[Finding]:
    min_cpus, min_memory_gib, min_disk_gb = _MINIMUMS_BY_ROLE.get(bmc.role, _WORKER_MINIMUMS)
    is_single_node = bmc.role == "master" and site.plan.master_count == 1
    if is_single_node and not site.config.is_version_in(versions.make_range_from(22)):
        min_cpus = 8
    cpu_count = system.cpus
    if not cpu_count and (system.sockets or 0) >= min_cpus:
        cpu_count = system.sockets  # The socket count is only a lower bound.
    shortfalls = []
    if cpu_count and cpu_count < min_cpus:
        shortfalls.append(f"{cpu_count} CPUs")
    if system.memory_gib and system.memory_gib < min_memory_gib * _MEMORY_TOLERANCE:
        shortfalls.append(f"{system.memory_gib} GiB")
    findings = []
    if shortfalls:
        summary = f"the server is too small for a {'single node' if is_single_node else bmc.role or 'worker'}."
        expected = f"{min_cpus} CPUs and {min_memory_gib} GiB"
        finding = Finding(FAIL, bmc.location, summary, expected, format_list(shortfalls), "Use a larger server.")
        is_role_inferred = any(node.inferred for node in site.plan.nodes if node.name == bmc.node)
        findings.append(finding.downgrade_if_inferred(is_role_inferred, "Its role is inferred."))
    disks = system.disks or []
    suitable_disks = [disk for disk in disks if disk.size >= min_disk_gb * 10**9 and _matches_hints(disk, bmc.hints)]
    if disks and not suitable_disks:
        subject = str(bmc.hints.location) if bmc.hints else bmc.location
        summary = f"no disk has {min_disk_gb} GB{' and matches rootDeviceHints' if bmc.hints else ''}."
        observed = format_list(map(_format_disk, disks))
        remedy = "Correct rootDeviceHints, or add a disk or RAID volume."
        findings.append(Finding(WARN, subject, summary, "", observed, remedy, uncertainty=remedy))
    yield from findings

    values = {"CPUs": cpu_count, "memory": system.memory_gib, "disks": disks}
    confirmed = [name for name, value in values.items() if value]
    if unreported := [name for name in values if name not in confirmed]:
        yield make_unreported_finding(f"its {format_list(unreported)}")
    hints_by_disk = [_list_unconfirmed_hints(disk, bmc.hints) for disk in suitable_disks]
    if unconfirmed_hints := min(hints_by_disk, key=len, default=[]):
        summary = f"the BMC cannot confirm rootDeviceHints {format_list(unconfirmed_hints)}."
        yield make_skip_finding(
            "", summary, "Use a serialNumber or wwn hint that the BMC reports, or check it manually."
        )
        confirmed.remove("disks")
    if confirmed and not findings:
        yield make_pass_finding("", f"the minimum is met for {format_list(confirmed)}.")


def _list_unconfirmed_hints(disk: Disk, hints: Value) -> list[str]:
    """Return the keys of `hints` for which the BMC reports no value on `disk`."""
    reported_values = {
        "deviceName": False,
        "hctl": False,
        "model": disk.model,
        "vendor": disk.vendor,
        "serialNumber": disk.serial,
        "wwn": disk.wwns,
        "wwnWithExtension": disk.wwns,
        "wwnVendorExtension": False,
        "rotational": disk.is_rotational is not None,
    }
    return [key for key, value in reported_values.items() if hints.get(key) and not value]


def _matches_hints(disk: Disk, hints: Value) -> bool:
    """Return whether `disk` matches `hints`. An attribute that the BMC does not report matches any hint."""
    model = hints.get("model").text.lower()
    vendor = hints.get("vendor").text.lower()
    serial = hints.get("serialNumber").text.lower()
    wwn = re.sub(r"^(0x|eui\.|naa\.)", "", (hints.get("wwnWithExtension") or hints.get("wwn")).text.lower())
    return all(
        (
            disk.size >= hints.get("minSizeGigabytes").get_int(0) << 30,
            not disk.model or model.replace("_", " ") in disk.model.lower().replace("_", " "),
            # Linux reports the vendor of every SATA disk as ATA.
            not disk.vendor or vendor == "ata" or vendor in disk.vendor.lower(),
            not serial or not disk.serial or serial == disk.serial.lower(),
            not disk.wwns or any(wwn in disk_wwn.replace(":", "") for disk_wwn in disk.wwns),
            not hints.get("rotational") or disk.is_rotational in (None, is_true(hints.get("rotational"))),
        )
    )


def _format_disk(disk: Disk) -> str:
    return " ".join(filter(None, (disk.model or disk.name, disk.serial, f"({disk.size / 1e9:.0f} GB)")))


@check(
    "bmc.clock",
    title="Each BMC's clock is correct",
    reason="A server often boots with its BMC's time, and may then reject new certificates as not yet valid. Warns if "
    "the BMC's clock differs from the vantage's by more than 4 minutes.",
    remedy="Configure an NTP server on the BMC.",
    requirements=(require_bmcs,),
    live=True,
    coverage_group=NOT_NEEDED,
)
def check_clock(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_system(bmc: HostBmc, system: BmcSystem) -> Iterator[Finding]:
        offset = system.clock_offset
        if offset is None:
            yield make_unreported_finding("its time")
        elif abs(offset) > _MAX_CLOCK_OFFSET_SECONDS:
            direction = "ahead of" if offset > 0 else "behind"
            observed = f"{abs(offset) / 60:.0f} min {direction} {site.node_network.vantage.name}"
            remedy = "Configure an NTP server and the correct time zone on the BMC."
            yield Finding(WARN, bmc.location, "the BMC's clock is wrong.", "within 4 min", observed, remedy)
        else:
            yield make_pass_finding("", "the BMC's clock is correct.")

    return evaluate_systems(site, causes, site.plan.bmcs, evaluate_system)
