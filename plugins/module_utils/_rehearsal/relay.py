"""Relays packets between the interface and the namespace. It uses the host's MAC, since a switch may drop others."""

from __future__ import annotations

import ctypes
import os
import re
import selectors
import socket
import struct
import threading
from contextlib import ExitStack, suppress
from functools import partial

from .._addresses import get_address_family, normalize_address, parse_address
from .._node_services import CONTROL_PORTS
from .._probes.neighbours import ARP, get_solicited_node_group
from .._system import network
from .._system.processes import read_or_empty
from . import packets
from .model import RehearsalAbortedError
from .namespace import Namespace, run_ip
from .packets import IPV4, IPV6

_ATTACH_FILTER = 26
_MAX_PACKET_BYTES = 0x10000


class Relay:
    def __init__(self, stack: ExitStack, namespace: Namespace, interface: str, addresses: list[str]) -> None:
        self._namespace = namespace
        self._interface = interface
        self._simulated_addresses = {parse_address(address).packed: address for address in addresses}
        self._local_addresses = {parse_address(local.address).packed for local in network.list_local_addresses()}
        self._macs: dict[bytes, bytes] = {}
        # The address families of packets received for simulated nodes, and of those that this host also forwarded.
        self._received_families = set[int]()
        self._forwarded_families = set[int]()
        self.address_conflict = ""
        # Immutable, because another thread reads it.
        self.connection_attempts = frozenset[tuple[str, int]]()
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._selector.register(namespace.inner_descriptor, selectors.EVENT_READ, self._handle_namespace_packet)
        self._selector.register(namespace.outer_descriptor, selectors.EVENT_READ, self._handle_host_packet)
        for ethertype in (ARP, IPV4, IPV6):
            self._send_socket = self._open_packet_socket(stack, ethertype)
        ipv6_addresses = [address for address in self._simulated_addresses if len(address) == 16]
        for address in ipv6_addresses:
            member = stack.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
            group = get_solicited_node_group(address) + struct.pack("I", socket.if_nametoindex(interface))
            member.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group)
        self._stop_event = threading.Event()
        thread = threading.Thread(target=self._relay_packets, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._stop_event.set)

    def _open_packet_socket(self, stack: ExitStack, ethertype: int) -> socket.socket:
        sock = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0))
        program = packets.build_filter(ethertype, list(self._simulated_addresses))
        program_buffer = ctypes.create_string_buffer(program)
        sock.setsockopt(
            socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(program) // 8, ctypes.addressof(program_buffer))
        )
        sock.bind((self._interface, ethertype))
        self._selector.register(sock, selectors.EVENT_READ, partial(self._handle_link_packet, sock, ethertype))
        return sock

    def is_local(self, address: str) -> bool:
        return parse_address(address).packed in self._local_addresses

    def resolve_next_hop(self, address: str) -> bool:
        """Look up the next hop's MAC for `address`, and return whether simulated nodes can reach it."""
        with suppress(RehearsalAbortedError):
            route = dict(re.findall(r"\b(via|dev) (\S+)", run_ip("route", "get", address)))
            _, mac = network.read_neighbour_table().get(normalize_address(route.get("via", address)) or "", (0, ""))
            if mac and route.get("dev") == self._interface:
                self._macs.setdefault(parse_address(address).packed, bytes.fromhex(mac.replace(":", "")))
        return self.is_local(address) or parse_address(address).packed in self._macs

    @property
    def may_reject_packets(self) -> bool:
        """Whether this host forwards IP but dropped the simulated nodes' packets, so that it may also send rejects."""
        for family in self._received_families - self._forwarded_families:
            interface = self._interface if family == 4 else "all"
            if read_or_empty(f"/proc/sys/net/ipv{family}/conf/{interface}/forwarding").startswith("1"):
                return True
        return False

    def _relay_packets(self) -> None:
        while not self._stop_event.is_set() and not self.address_conflict:
            for key, _ in self._selector.select(0.1):
                with suppress(OSError, IndexError):  # Drop the packet; TCP retransmits.
                    key.data()

    def _handle_link_packet(self, sock: socket.socket, ethertype: int) -> None:
        packet, (_, _, packet_type, _, mac) = sock.recvfrom(_MAX_PACKET_BYTES)
        if packet_type == socket.PACKET_OTHERHOST:
            return
        neighbour_message = packets.parse_neighbour_message(ethertype, packet)
        host_mac = sock.getsockname()[4]
        if neighbour_message and neighbour_message[0] in self._simulated_addresses and mac != host_mac:
            claimed_address = self._simulated_addresses[neighbour_message[0]]
            self.address_conflict = f"{mac.hex(':')} claimed {claimed_address}, so all addresses were released"
        elif neighbour_message and neighbour_message[1] in self._simulated_addresses:
            sock.sendto(
                packets.build_neighbour_reply(neighbour_message[0], mac, neighbour_message[1], host_mac),
                (self._interface, ethertype, 0, 0, mac),
            )
        elif not neighbour_message and ethertype != ARP:
            source, destination = packets.get_addresses(packet)
            if destination in self._simulated_addresses and (prepared_packet := packets.prepare_for_delivery(packet)):
                self._received_families.add(get_address_family(self._simulated_addresses[destination]))
                self._macs[source] = mac
                self._deliver_packet(prepared_packet)

    def _deliver_packet(self, packet: bytes) -> None:
        if packets.get_tcp_port(packet) in CONTROL_PORTS:
            self.connection_attempts |= {
                (self._simulated_addresses[packets.get_addresses(packet)[1]], packets.get_tcp_port(packet))
            }
        os.write(self._namespace.inner_descriptor, packet)

    def _handle_host_packet(self) -> None:
        packet = os.read(self._namespace.outer_descriptor, _MAX_PACKET_BYTES)
        source, destination = packets.get_addresses(packet)
        if destination in self._simulated_addresses and source in self._local_addresses:
            self._deliver_packet(packet)
        elif destination in self._simulated_addresses:
            self._forwarded_families.add(packet[0] >> 4)

    def _handle_namespace_packet(self) -> None:
        packet = os.read(self._namespace.inner_descriptor, _MAX_PACKET_BYTES)
        _, destination = packets.get_addresses(packet)
        if destination in self._local_addresses:
            os.write(self._namespace.outer_descriptor, packet)
        elif destination in self._macs:
            ethertype = IPV4 if len(destination) == 4 else IPV6
            self._send_socket.sendto(packet, (self._interface, ethertype, 0, 0, self._macs[destination]))
