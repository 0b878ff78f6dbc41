"""Sends a DHCP DISCOVER as each firmware type, and determines the boot file that the firmware would load."""

from __future__ import annotations

import os
import socket
import struct
from dataclasses import dataclass, field

from .._dhcp import offers, packets
from .._dhcp.packets import BootOptions
from .._models.dhcp import Offer
from . import urls
from .fetching import NodeResolver
from .model import BIOS, UEFI, UEFI_HTTP, BootMachine

# Client system architecture types (DHCP option 93), from RFC 4578 and the IANA registry.
_ARCHITECTURE_CODES = {"x86_64": {BIOS: 0, UEFI: 7, UEFI_HTTP: 16}, "aarch64": {UEFI: 11, UEFI_HTTP: 19}}
_BOOT_SERVER_PORT = 4011
_PXE_DISCOVERY_CONTROL = 6
_PXE_BOOT_SERVERS = 8
_PXE_BOOT_MENU = 9
_PXE_BOOT_ITEM = 71
_SKIP_DISCOVERY_FLAG = 8
# A proxy DHCP server answers quickly, because it does not ping an address first.
_LINGER_SECONDS = 0.15
_NO_SERVER_TIMEOUT_SECONDS = 1.2


@dataclass
class BootLease:
    """The settings that one firmware type has after DHCP. They come from offers; no lease is acquired."""

    mac: str
    offer: Offer
    # The DHCP server or proxy that named the boot file.
    boot_dhcp_server: str
    boot: BootOptions
    # The boot files and path prefixes of all offers.
    urls: list[str] = field(default_factory=list)

    # The next-server in the offer that assigns the address.
    offer_next_server: str = ""

    @property
    def is_from_proxy(self) -> bool:
        return self.boot_dhcp_server != self.offer.server

    @property
    def server(self) -> str:
        return self.boot.next_server or self.boot.server_name or self.boot_dhcp_server

    @property
    def url(self) -> str:
        name = self.boot.file
        return name if urls.has_scheme(name) or not name else urls.build_tftp_url(self.server, name)

    @property
    def resolver(self) -> NodeResolver:
        settings = self.offer.settings
        return NodeResolver(tuple(settings.resolvers), (*settings.search, *settings.domain.split()))


def list_firmware_types(architecture: str) -> list[str]:
    return list(_ARCHITECTURE_CODES.get(architecture, {}))


def _create_exchanges(machine: BootMachine) -> dict[tuple[str, bool], offers.DhcpExchange]:
    exchanges = {}
    for firmware, architecture_code in _ARCHITECTURE_CODES.get(machine.architecture, {}).items():
        is_http = firmware == UEFI_HTTP
        ipxe_variants = [False] if is_http else [False, True]
        for is_ipxe in ipxe_variants:
            exchanges[firmware, is_ipxe] = offers.DhcpExchange(
                offers.OfferProbe(offers.DhcpClient(machine.mac, 4, machine.network)),
                packets.build_firmware_options(architecture_code, is_http, is_ipxe),
            )
    return exchanges


def discover_offers(machines: list[BootMachine], timeout: float) -> list[dict[tuple[str, bool], offers.DhcpExchange]]:
    """Return the DHCP exchanges of each machine in `machines`, keyed by (firmware, is_ipxe)."""
    exchanges = [_create_exchanges(machine) for machine in machines]
    seconds = timeout if any(machine.expects_dhcp for machine in machines) else min(timeout, _NO_SERVER_TIMEOUT_SECONDS)
    all_exchanges = [exchange for machine_exchanges in exchanges for exchange in machine_exchanges.values()]
    offers.run_exchanges(all_exchanges, seconds, _LINGER_SECONDS)
    return exchanges


def build_lease(
    machine: BootMachine, key: tuple[str, bool], exchange: offers.DhcpExchange, timeout: float
) -> BootLease | None:
    """Combine the offers of `exchange` into a lease. Return None if none of them assigns an address."""
    replies = list(zip(exchange.probe.offers, map(packets.parse_boot_options, exchange.messages)))
    replies.sort(key=lambda reply: (reply[0].address not in machine.addresses, not reply[0].address, not reply[1].file))
    if not replies or not replies[0][0].address:
        return None
    address_offer, address_options = replies[0]
    lease = BootLease(
        machine.mac, address_offer, address_offer.server, BootOptions(), offer_next_server=address_options.next_server
    )
    lease.urls = [url for _, boot_options in replies for url in (boot_options.file, boot_options.path_prefix) if url]
    # A proxy DHCP offer takes precedence over the offer that assigns the address.
    proxy_replies = [
        (offer, boot_options) for offer, boot_options in replies if not offer.address and boot_options.vendor
    ]
    for offer, boot_options in [*proxy_replies, replies[0]]:
        if key[0] == UEFI_HTTP:
            boot_options = (
                boot_options
                if boot_options.vendor.startswith("HTTPClient") and urls.has_scheme(boot_options.file)
                else BootOptions()
            )
        elif boot_options.vendor.startswith("PXEClient"):
            boot_options = _query_boot_server(machine, key, offer, boot_options, timeout)
        if boot_options.file:
            lease.boot_dhcp_server = offer.server
            lease.boot = boot_options
            break
    return lease


def _query_boot_server(
    machine: BootMachine, key: tuple[str, bool], offer: Offer, boot_options: BootOptions, timeout: float
) -> BootOptions:
    """Run PXE boot server discovery for the first menu item in `boot_options`. Port 4011 assigns no address."""
    pxe_options = packets.parse_options(boot_options.vendor_options)
    menu_item = pxe_options.get(_PXE_BOOT_MENU, b"")[:2]
    is_direct = not menu_item or any(
        byte & _SKIP_DISCOVERY_FLAG for byte in pxe_options.get(_PXE_DISCOVERY_CONTROL, b"")
    )
    if (boot_options.file and is_direct) or (offer.address and not menu_item):
        return boot_options
    if menu_item == b"\0\0":  # The local disk.
        return BootOptions()
    options = packets.build_firmware_options(_ARCHITECTURE_CODES[machine.architecture][key[0]], False, key[1])
    if menu_item:
        options[packets.VENDOR_OPTIONS] = struct.pack("!BB2sHB", _PXE_BOOT_ITEM, 4, menu_item, 0, 255)
    transaction_id = os.urandom(4)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.settimeout(timeout / 2)
        for _ in range(2):
            try:
                sock.connect(
                    (
                        _find_boot_server(menu_item, pxe_options.get(_PXE_BOOT_SERVERS, b"")) or offer.server,
                        _BOOT_SERVER_PORT,
                    )
                )
                sock.send(packets.build_boot_request(machine.mac, transaction_id, sock.getsockname()[0], options))
                reply = sock.recv(65535)
            except OSError:
                continue
            if reply[4:8] == transaction_id:
                return packets.parse_boot_options(reply)
    return BootOptions()


def _find_boot_server(menu_item: bytes, servers: bytes) -> str:
    while len(servers) >= 7:
        if servers[:2] == menu_item:
            return socket.inet_ntoa(servers[3:7])
        servers = servers[3 + 4 * servers[2] :]
    return ""
