"""Traces each machine's boot from DHCP through the loaders to the menu, once per firmware type with a boot file."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._dhcp.offers import DhcpExchange
from .._dhcp.timing import DHCP_EXTRA_SECONDS
from . import entries, firmware, ipxe, ipxe_image, loaders, urls
from .fetching import Fetcher, FetchResponse
from .firmware import BootLease
from .grub import GrubInterpreter
from .menus import BootContext, Menu
from .model import (
    BIOS,
    GRUB,
    IPXE,
    LOADER,
    OFFER,
    PXELINUX,
    SHIM,
    UEFI,
    UEFI_HTTP,
    BootMachine,
    BootPath,
    BootStop,
    BootStopError,
    BootTrace,
)
from .pxelinux import PxelinuxInterpreter

_MAX_CONCURRENCY = 16
_MAX_IPXE_BYTES = 2 << 20
Leases = dict[tuple[str, bool], BootLease]


def trace_machines(machines: list[BootMachine], timeout: float) -> list[BootTrace]:
    fetcher = Fetcher(timeout)
    exchanges = firmware.discover_offers(machines, timeout + DHCP_EXTRA_SECONDS)
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        return list(
            pool.map(
                lambda machine, machine_exchanges: _trace_machine(fetcher, machine, machine_exchanges),
                machines,
                exchanges,
            )
        )


def _trace_machine(
    fetcher: Fetcher, machine: BootMachine, exchanges: dict[tuple[str, bool], DhcpExchange]
) -> BootTrace:
    optional_leases = {
        key: firmware.build_lease(machine, key, exchange, fetcher.timeout) for key, exchange in exchanges.items()
    }
    leases = {key: lease for key, lease in optional_leases.items() if lease}
    trace = BootTrace(machine, next((exchange.probe.not_sent for exchange in exchanges.values()), ""), bool(leases))
    for firmware_type in firmware.list_firmware_types(machine.architecture):
        native_lease = leases.get((firmware_type, False))
        ipxe_lease = leases.get((firmware_type, True))
        boot_paths = (
            [_trace_boot_path(fetcher, machine, firmware_type, native_lease, leases, [])]
            if native_lease and native_lease.url
            else []
        )
        is_for_ipxe = any(boot_path.stop and boot_path.stop.intended_for == IPXE for boot_path in boot_paths)
        is_covered = any(
            IPXE in boot_path.loaders or (ipxe_lease and native_lease and native_lease.url == ipxe_lease.url)
            for boot_path in boot_paths
        )
        # Some NICs, including QEMU's, have iPXE as their firmware.
        if ipxe_lease and ipxe_lease.url and (is_for_ipxe or not is_covered):
            boot_paths += [_trace_boot_path(fetcher, machine, firmware_type, ipxe_lease, leases, [IPXE])]
        trace.boot_paths += boot_paths
    return trace


def _trace_boot_path(
    fetcher: Fetcher,
    machine: BootMachine,
    firmware_type: str,
    lease: BootLease,
    leases: Leases,
    running_loaders: list[str],
) -> BootPath:
    boot_path = BootPath(
        firmware_type,
        lease.boot_dhcp_server,
        urls.redact_url(lease.url),
        lease.offer.address,
        bool(running_loaders),
        list(running_loaders),
    )
    if not (lease.boot.next_server or lease.boot.server_name or urls.has_scheme(lease.boot.file)):
        boot_path.warnings[OFFER] = "the offer has no next-server, and only some firmware falls back to the DHCP server"
    boot = BootContext(fetcher, boot_path, lease, machine.architecture)
    try:
        # MAAS treats even a TFTP request for a menu as a real boot.
        if any(urls.detect_provisioner(url) == "MAAS" for other_lease in leases.values() for url in other_lease.urls):
            raise BootStopError(BootStop(LOADER, "MAAS could treat a request as a real boot", is_certain=False))
        if urls.has_scheme(lease.boot.file) and firmware_type != UEFI_HTTP and not running_loaders:
            raise BootStopError(
                BootStop(LOADER, f"{boot_path.boot_file} is a URL, which plain PXE cannot fetch", intended_for=IPXE)
            )
        boot_path.entry = entries.select_entry(boot, _load_menu(boot, lease.url, leases), machine)
    except BootStopError as error:
        boot_path.stop = error.stop
    return boot_path


def _load_menu(boot: BootContext, url: str, leases: Leases) -> Menu:
    boot_path = boot.boot_path
    is_chained = boot.boot_path.loaders[-1:] == [SHIM]
    failure_reason = "shim cannot load GRUB" if is_chained else "the boot file cannot be fetched"
    response = boot.fetch_first([url], LOADER, failure_reason, loaders.HEAD_BYTES)
    kind = _identify_compatible_loader(boot, response)
    if kind == loaders.SCRIPT:
        return ipxe.load_menu(boot, response if response.is_complete else boot.fetch(url))
    if kind == IPXE:
        return _load_ipxe_menu(boot, response, leases)
    boot_path.loaders.append(kind)
    if kind == SHIM and not is_chained:
        return _load_menu(
            boot, urls.get_directory(url) + ("grubx64.efi" if boot.architecture == "x86_64" else "grubaa64.efi"), leases
        )
    if kind not in (GRUB, PXELINUX):
        boot_path.loaders.pop()
        raise BootStopError(BootStop(LOADER, f"{response.fetch.url} is not PXELINUX, GRUB or iPXE", is_certain=False))
    interpreter_class = GrubInterpreter if kind == GRUB else PxelinuxInterpreter
    return interpreter_class(boot, response).load_menu()


def _identify_compatible_loader(boot: BootContext, response: FetchResponse) -> str:
    """Return the kind of loader in `response`. Raises BootStopError if the firmware cannot run it."""
    loader = loaders.identify_loader(urls.get_file_name(response.url), response.data)
    name = response.fetch.url
    if loader.content:
        raise BootStopError(BootStop(LOADER, f"{name} is {loader.content}"))
    if loader.kind == loaders.SCRIPT:
        if IPXE not in boot.boot_path.loaders:
            raise BootStopError(BootStop(LOADER, f"{name} is a script that only iPXE can run", intended_for=IPXE))
    elif loader.firmware != (BIOS if boot.boot_path.firmware == BIOS else UEFI):
        raise BootStopError(BootStop(LOADER, f"{name} is a loader for {loader.firmware}", intended_for=loader.firmware))
    elif loader.architecture not in ("", boot.architecture):
        raise BootStopError(
            BootStop(LOADER, f"{name} is a loader for {loader.architecture}", intended_for=loader.architecture)
        )
    return loader.kind


def _load_ipxe_menu(boot: BootContext, program: FetchResponse, leases: Leases) -> Menu:
    boot_path = boot.boot_path
    lease = leases.get((BIOS if boot_path.firmware == BIOS else UEFI, True))
    image = _read_ipxe_image(boot, program)
    if script := loaders.find_embedded_script(image):
        boot_path.loaders.append(IPXE)
        boot.lease = lease or boot.lease
        return ipxe.load_menu(boot, replace(program, data=script, is_complete=True))
    is_running = IPXE in boot_path.loaders
    if not image and (is_running or not lease or not lease.url):
        reason = f"{program.fetch.url} is offered no script, and could not be decompressed to find an embedded one"
        raise BootStopError(BootStop(LOADER, reason, is_certain=False))
    if is_running:
        raise BootStopError(
            BootStop(OFFER, f"iPXE is offered itself ({program.fetch.url}), so it reloads in an infinite loop")
        )
    boot_path.loaders.append(IPXE)
    if not lease or not lease.url:
        raise BootStopError(BootStop(OFFER, "DHCP offers no boot file to iPXE"))
    boot.lease = lease
    return _load_menu(boot, lease.url, leases)


def _read_ipxe_image(boot: BootContext, program: FetchResponse) -> bytes:
    if not program.is_complete:
        program = boot.fetcher.fetch(boot.make_request(program.url, _MAX_IPXE_BYTES), boot.lease.resolver)
    if boot.boot_path.firmware != BIOS:
        return program.data
    return boot.fetcher.compute_once(("ipxe", program.url), lambda: ipxe_image.decompress_image(program.data))
