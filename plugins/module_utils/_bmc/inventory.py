"""Reads the hardware inventory of one system from a Redfish service."""

from __future__ import annotations

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any

from .._addresses import normalize_mac
from .._install.files import get_nested, get_nested_list
from .model import LICENCE_REQUIRED, BmcSystem, Disk, NetworkPort
from .redfish import RedfishClient, Resource

_IS_UP_BY_LINK_STATUS = {"LinkUp": True, "LinkDown": False, "NoLink": False}


def read_system(client: RedfishClient, resource: Resource) -> BmcSystem:
    body = resource.body
    get_text = client.get_safe_text
    system = BmcSystem(
        get_text({"path": resource.path}, "path"), get_text(body, "UUID").lower(), get_text(body, "Model")
    )
    system.health = get_text(body, "Status", "HealthRollup") or get_text(body, "Status", "Health")
    system.is_off = get_text(body, "PowerState") == "Off"
    system.boot_mode = get_text(body, "Boot", "BootSourceOverrideMode")
    system.memory_gib = _get_number(body, "MemorySummary", "TotalSystemMemoryGiB") or None
    system.sockets = int(_get_number(body, "ProcessorSummary", "Count")) or None
    with ThreadPoolExecutor() as pool:
        ports_future = pool.submit(_read_ports, client, body)
        disks_future = pool.submit(_read_disks, client, body)
        managers = client.fetch_links(get_nested_list(body, "Links", "ManagedBy")) or []
        bmc_manager = min(
            managers, key=lambda manager: get_nested(manager, "ManagerType") not in ("BMC", None), default={}
        )
        system.clock_offset = _compute_clock_offset(get_text(bmc_manager, "DateTime"))
        system.has_cd, system.cd_detail = _find_virtual_cd(client, body, managers)
        system.cpus = int(_get_number(body, "ProcessorSummary", "LogicalProcessorCount")) or _count_threads(
            client, body
        )
    system.ports = ports_future.result()
    system.disks = disks_future.result()
    return system


def _get_number(resource: Any, *keys: str) -> float:
    value = get_nested(resource, *keys)
    return value if type(value) in (int, float) and 0 < value < 1 << 62 else 0


def _compute_clock_offset(timestamp: str) -> float | None:
    """Return how many seconds `timestamp` is ahead of the local clock. None if it is invalid or has no time zone."""
    with suppress(ValueError, OverflowError):
        bmc_time = datetime.fromisoformat(re.sub(r"\.\d+", "", timestamp).replace("Z", "+00:00"))
        return bmc_time.timestamp() - time.time() if bmc_time.tzinfo else None
    return None


def _find_virtual_cd(
    client: RedfishClient, system: dict[str, Any], managers: list[dict[str, Any]]
) -> tuple[bool | None, str]:
    """Return whether there is a virtual CD (None if unknown), and why not.

    Like Ironic, this tries `system` first and then `managers`.
    """
    is_known = bool(managers)
    other_types = []
    for resource in (system, *managers):
        if not get_nested(resource, "VirtualMedia"):
            continue
        collection = client.follow_link(resource, "VirtualMedia")
        if re.search("(?i)licen[sc]e", collection.message):
            return False, LICENCE_REQUIRED
        devices = client.fetch_members(collection)
        media_types = [media_type for device in devices or [] for media_type in get_nested_list(device, "MediaTypes")]
        if "CD" in media_types or "DVD" in media_types:
            return True, ""
        is_known = devices is not None and all(get_nested_list(device, "MediaTypes") for device in devices)
        other_types += [client.get_safe_text({"kind": media_type}, "kind") for media_type in media_types]
        if not is_known:
            break
    return (False, f"the BMC offers {', '.join(other_types[:6]) or 'no virtual media'}") if is_known else (None, "")


def _read_ports(client: RedfishClient, system: dict[str, Any]) -> list[NetworkPort] | None:
    interfaces = client.fetch_members(client.follow_link(system, "EthernetInterfaces")) or []
    interfaces = [
        interface for interface in interfaces if get_nested(interface, "Id") != "ToManager"
    ]  # The host's USB link to its BMC.
    macs = [
        (normalize_mac(client.get_safe_text(interface, key)), interface)
        for interface in interfaces
        for key in ("MACAddress", "PermanentMACAddress")
    ]
    ports = {
        mac: NetworkPort(mac, _IS_UP_BY_LINK_STATUS.get(client.get_safe_text(interface, "LinkStatus")))
        for mac, interface in macs
        if mac
    }
    return [port for mac, port in ports.items() if mac.strip("0:")] or None


def _count_threads(client: RedfishClient, system: dict[str, Any]) -> int | None:
    processors = client.fetch_members(client.follow_link(system, "Processors")) or []
    cpus = [
        processor
        for processor in processors
        if _is_present(processor) and get_nested(processor, "ProcessorType") in ("CPU", None)
    ]
    threads = [int(_get_number(processor, "TotalThreads")) for processor in cpus]
    return sum(threads) if threads and all(threads) else None


def _is_present(part: Any) -> bool:
    return bool(get_nested(part, "Status", "State") != "Absent")


def _read_disks(client: RedfishClient, system: dict[str, Any]) -> list[Disk] | None:
    """Return the drives and RAID volumes of `system`, or None if they cannot be read."""
    devices: list[Any] = []
    for storage in client.fetch_members(client.follow_link(system, "Storage")) or []:
        drives = client.fetch_links(get_nested_list(storage, "Drives"))
        volumes = client.fetch_members(client.follow_link(storage, "Volumes")) if get_nested(storage, "Volumes") else []
        if drives is None or volumes is None:
            return None
        devices += [
            *drives,
            *(volume for volume in volumes if get_nested(volume, "VolumeType") != "RawDevice" or not drives),
        ]
    if not devices:
        for controller in client.fetch_members(client.follow_link(system, "SimpleStorage")) or []:
            devices += get_nested_list(controller, "Devices")
    return [
        _parse_disk(client, device)
        for device in devices
        if _is_present(device) and _get_number(device, "CapacityBytes")
    ] or None


def _parse_disk(client: RedfishClient, device: Any) -> Disk:
    name, model, vendor, serial = (
        client.get_safe_text(device, key) for key in ("Name", "Model", "Manufacturer", "SerialNumber")
    )
    identifiers = [
        identifier
        for identifier in get_nested_list(device, "Identifiers")[:4]
        if get_nested(identifier, "DurableNameFormat") != "UUID"
    ]
    wwns = [client.get_safe_text(identifier, "DurableName").lower() for identifier in identifiers]
    is_rotational = {"HDD": True, "SSD": False}.get(client.get_safe_text(device, "MediaType"))
    return Disk(
        name, int(_get_number(device, "CapacityBytes")), model, vendor, serial, list(filter(None, wwns)), is_rotational
    )
