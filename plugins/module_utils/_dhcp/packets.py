"""Builds DHCPDISCOVER and SOLICIT messages, and parses the replies. No message that acquires a lease is built."""

from __future__ import annotations

import ipaddress
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._addresses import normalize_network
from .._models.dhcp import DhcpSettings, Offer

_MAGIC_COOKIE = b"\x63\x82\x53\x63"
_BROADCAST_FLAG = 0x8000
_MAX_COMPRESSION_POINTERS = 32

# DHCPv4 message types.
_DISCOVER = 1
_OFFER = 2
_REQUEST = 3

# DHCPv4 option codes.
_SUBNET_MASK = 1
_ROUTERS = 3
_DNS_SERVERS = 6
_HOSTNAME = 12
_DOMAIN_NAME = 15
_MTU = 26
_NTP_SERVERS = 42
VENDOR_OPTIONS = 43
_LEASE_TIME = 51
_OPTION_OVERLOAD = 52
_MESSAGE_TYPE = 53
_SERVER_ID = 54
_PARAMETER_REQUEST_LIST = 55
_MAX_MESSAGE_SIZE = 57
_VENDOR_CLASS = 60
_CLIENT_ID = 61
_TFTP_SERVER_NAME = 66
_BOOT_FILE = 67
_USER_CLASS = 77
_CLIENT_ARCHITECTURE = 93
_CLIENT_INTERFACE_ID = 94
_DOMAIN_SEARCH = 119
_CLASSLESS_ROUTES = 121
_IPXE_OPTIONS = 175
_PXELINUX_CONFIG_FILE = 209
_PXELINUX_PATH_PREFIX = 210
_REQUESTED_OPTIONS = bytes(
    [
        _SUBNET_MASK,
        _CLASSLESS_ROUTES,
        _ROUTERS,
        _DNS_SERVERS,
        _HOSTNAME,
        _DOMAIN_NAME,
        _MTU,
        _NTP_SERVERS,
        _DOMAIN_SEARCH,
    ]
)

# The features that a default iPXE build advertises in option 175: HTTP, TFTP, DNS, bzImage and menus; and PXE or EFI.
_IPXE_FEATURES = (19, 21, 23, 24, 39)
_IPXE_FEATURE_PXE = 33
_IPXE_FEATURE_EFI = 36

# DHCPv6 message types.
_SOLICIT = 1
_ADVERTISE = 2

# DHCPv6 option codes.
_V6_CLIENT_ID = 1
_V6_IA_NA = 3
_V6_IA_ADDRESS = 5
_V6_OPTION_REQUEST = 6
_V6_ELAPSED_TIME = 8
_V6_DNS_SERVERS = 23
_V6_DOMAIN_SEARCH = 24
_V6_CLIENT_FQDN = 39


@dataclass
class BootOptions:
    file: str = ""
    next_server: str = ""
    server_name: str = ""
    vendor: str = ""
    vendor_options: bytes = b""
    # For PXELINUX.
    config_file: str = ""
    path_prefix: str = ""


def _pack_mac(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def build_discover(
    mac: str, transaction_id: bytes, elapsed_seconds: int, extra_options: Mapping[int, bytes] | None = None
) -> bytes:
    packed_mac = _pack_mac(mac)
    header = struct.pack(
        "!BBBB4sHH16x16s192x", 1, 1, 6, 0, transaction_id, elapsed_seconds, _BROADCAST_FLAG, packed_mac
    )
    options = {
        _MESSAGE_TYPE: bytes([_DISCOVER]),
        # The client ID that NetworkManager sends on RHCOS. With another ID, a server would block a second address.
        _CLIENT_ID: b"\x01" + packed_mac,
        _MAX_MESSAGE_SIZE: struct.pack("!H", 1472),
        _PARAMETER_REQUEST_LIST: _REQUESTED_OPTIONS,
    }
    return _build_message(header, {**options, **(extra_options or {})})


def build_firmware_options(architecture: int, is_http: bool, is_ipxe: bool) -> dict[int, bytes]:
    """Return the options that boot firmware sends. `architecture` is the value of option 93; 0 is BIOS."""
    undi_version = (3, 16) if architecture else (2, 1)
    client_type = b"HTTP" if is_http else b"PXE"
    boot_option_codes = bytes([VENDOR_OPTIONS, _VENDOR_CLASS, _TFTP_SERVER_NAME, _BOOT_FILE])
    options = {
        _PARAMETER_REQUEST_LIST: _REQUESTED_OPTIONS + boot_option_codes,
        _VENDOR_CLASS: b"%sClient:Arch:%05d:UNDI:%03d%03d" % (client_type, architecture, *undi_version),
        _CLIENT_ARCHITECTURE: struct.pack("!H", architecture),
        _CLIENT_INTERFACE_ID: bytes([1, *undi_version]),
    }
    if is_ipxe:
        features = (*_IPXE_FEATURES, _IPXE_FEATURE_EFI if architecture else _IPXE_FEATURE_PXE)
        options[_USER_CLASS] = b"iPXE"
        options[_IPXE_OPTIONS] = b"".join(bytes([code, 1, 1]) for code in features)
    return options


def build_boot_request(mac: str, transaction_id: bytes, client_address: str, options: Mapping[int, bytes]) -> bytes:
    """Return a DHCPREQUEST that requests no address. Send it only to a PXE boot server's port."""
    packed_address = ipaddress.ip_address(client_address).packed
    header = struct.pack("!BBBB4s4x4s12x16s192x", 1, 1, 6, 0, transaction_id, packed_address, _pack_mac(mac))
    return _build_message(header, {_MESSAGE_TYPE: bytes([_REQUEST]), **options})


def _build_message(header: bytes, options: Mapping[int, bytes]) -> bytes:
    body = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    return (header + _MAGIC_COOKIE + body + b"\xff").ljust(300, b"\0")


def build_solicit(mac: str, transaction_id: bytes, elapsed_seconds: int) -> bytes:
    options = {
        _V6_CLIENT_ID: b"\0\3\0\1" + _pack_mac(mac),
        _V6_IA_NA: _pack_mac(mac)[2:] + bytes(8),
        _V6_OPTION_REQUEST: struct.pack("!3H", _V6_DNS_SERVERS, _V6_DOMAIN_SEARCH, _V6_CLIENT_FQDN),
        _V6_ELAPSED_TIME: struct.pack("!H", min(elapsed_seconds * 100, 0xFFFF)),
    }
    body = b"".join(struct.pack("!HH", code, len(value)) + value for code, value in options.items())
    return bytes([_SOLICIT]) + transaction_id + body


def parse_options(data: bytes) -> dict[int, bytes]:
    """Return the DHCPv4 options in `data`, keyed by code."""
    options: dict[int, bytes] = {}
    _merge_options(data, options)
    return options


def _merge_options(data: bytes, options: dict[int, bytes]) -> None:
    """Add the DHCPv4 options in `data` to `options`. The values of a repeated option are concatenated (RFC 3396)."""
    position = 0
    while position + 1 < len(data) and data[position] != 255:
        code = data[position]
        if code == 0:  # Padding.
            position += 1
            continue
        end = position + 2 + data[position + 1]
        options[code] = options.get(code, b"") + data[position + 2 : end]
        position = end


def _parse_message_options(message: bytes) -> dict[int, bytes]:
    """Return the options of `message`, with its header fields `file` and `sname` as defaults for options 67 and 66.

    With option 52, those fields contain more options instead.
    """
    options = parse_options(message[240:])
    header_values = {}
    overload_flags = int.from_bytes(options.get(_OPTION_OVERLOAD, b"")[:1], "big")
    for flag, code, data in ((1, _BOOT_FILE, message[108:236]), (2, _TFTP_SERVER_NAME, message[44:108])):
        if overload_flags & flag:
            _merge_options(data, options)
        else:
            header_values[code] = data
    return {**header_values, **options}


def parse_boot_options(message: bytes) -> BootOptions:
    options = _parse_message_options(message)

    def get_text(code: int) -> str:
        return options.get(code, b"").partition(b"\0")[0].decode("ascii", "replace")

    siaddr = message[20:24]
    return BootOptions(
        file=get_text(_BOOT_FILE),
        next_server="".join(_parse_addresses(siaddr, 4)) if any(siaddr) else "",
        server_name=get_text(_TFTP_SERVER_NAME),
        vendor=get_text(_VENDOR_CLASS),
        vendor_options=options.get(VENDOR_OPTIONS, b""),
        config_file=get_text(_PXELINUX_CONFIG_FILE),
        path_prefix=get_text(_PXELINUX_PATH_PREFIX),
    )


def parse_offer(message: bytes, sender: str) -> tuple[bytes, Offer] | None:
    """Return the transaction ID and the offer, or None if `message` is not a DHCPOFFER."""
    if len(message) < 240 or message[0] != 2 or message[236:240] != _MAGIC_COOKIE:
        return None
    options = _parse_message_options(message)
    if options.get(_MESSAGE_TYPE) != bytes([_OFFER]):
        return None

    def get_addresses(code: int) -> list[str]:
        return _parse_addresses(options.get(code, b""), 4)

    settings = DhcpSettings(
        lease_seconds=int.from_bytes(options[_LEASE_TIME][:4], "big") if _LEASE_TIME in options else None,
        routers=_parse_default_routes(options.get(_CLASSLESS_ROUTES, b"")) or get_addresses(_ROUTERS),
        resolvers=get_addresses(_DNS_SERVERS),
        search=_parse_domain_list(options.get(_DOMAIN_SEARCH, b"")),
        domain=_decode_name(options.get(_DOMAIN_NAME, b"")),
        hostname=_decode_name(options.get(_HOSTNAME, b"")),
        time_servers=get_addresses(_NTP_SERVERS),
        mtu=int.from_bytes(options.get(_MTU, b"")[:2], "big"),
    )
    offer = Offer(next(iter(get_addresses(_SERVER_ID)), sender), settings=settings)
    yiaddr = message[16:20]
    if any(yiaddr):
        offer.address = _parse_addresses(yiaddr, 4)[0]
        masks = get_addresses(_SUBNET_MASK)
        if masks:
            offer.network = normalize_network(f"{offer.address}/{masks[0]}") or ""
    return message[4:8], offer


def parse_advertise(message: bytes, sender: str) -> tuple[bytes, Offer] | None:
    """Return the transaction ID and the offer, or None if `message` is not a DHCPv6 ADVERTISE."""
    if len(message) < 4 or message[0] != _ADVERTISE:
        return None
    options = dict(_iter_v6_options(message[4:]))
    # The option's first byte contains flags, and a partial name has no terminator.
    hostnames = _parse_domain_list(options.get(_V6_CLIENT_FQDN, b"")[1:] + b"\0")
    settings = DhcpSettings(
        resolvers=_parse_addresses(options.get(_V6_DNS_SERVERS, b""), 16),
        search=_parse_domain_list(options.get(_V6_DOMAIN_SEARCH, b"")),
        hostname=hostnames[0] if hostnames else "",
    )
    offer = Offer(sender, settings=settings)
    for code, value in _iter_v6_options(options.get(_V6_IA_NA, b"")[12:]):
        valid_lifetime = value[20:24]
        if code == _V6_IA_ADDRESS and len(value) >= 24 and any(valid_lifetime):
            offer.address = _parse_addresses(value[:16], 16)[0]
            settings.lease_seconds = int.from_bytes(valid_lifetime, "big")
            break
    return message[1:4], offer


def _iter_v6_options(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) >= 4:
        code, length = struct.unpack_from("!HH", data)
        yield code, data[4 : 4 + length]
        data = data[4 + length :]


def _parse_addresses(data: bytes, address_size: int) -> list[str]:
    offsets = range(0, len(data) - address_size + 1, address_size)
    return [str(ipaddress.ip_address(data[offset : offset + address_size])) for offset in offsets]


def _parse_default_routes(data: bytes) -> list[str]:
    """Return the routers for 0.0.0.0/0 in the classless static routes `data` (RFC 3442)."""
    routers = []
    while data:
        prefix_length = data[0]
        router_offset = 1 + (prefix_length + 7) // 8
        if prefix_length == 0:
            routers += _parse_addresses(data[router_offset : router_offset + 4], 4)
        data = data[router_offset + 4 :]
    return routers


def _decode_name(data: bytes) -> str:
    return data.decode("ascii", "replace").strip("\0 ").rstrip(".").lower()


def _parse_domain_list(data: bytes) -> list[str]:
    """Return the names in the domain search list `data` (RFC 3397)."""
    names = []
    position = 0
    while position < len(data):
        labels, position = _parse_labels(data, position, 0)
        if labels:
            names.append(".".join(labels))
    return names


def _parse_labels(data: bytes, position: int, pointer_count: int) -> tuple[list[str], int]:
    """Return the labels of the name at `position`, and the position after it."""
    labels: list[str] = []
    while position < len(data) and data[position]:
        if data[position] >= 0xC0:
            if pointer_count < _MAX_COMPRESSION_POINTERS:
                target = int.from_bytes(data[position : position + 2], "big") & 0x3FFF
                labels += _parse_labels(data, target, pointer_count + 1)[0]
            return labels, position + 2
        labels.append(_decode_name(data[position + 1 : position + 1 + data[position]]))
        position += 1 + data[position]
    return labels, position + 1
