"""Results of tracing a node's boot from DHCP to its Ignition config. They contain no secrets or file contents."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .._install.ignition import Ignition
from .._parsing.source import SourceLocation

BIOS = "BIOS"
UEFI = "UEFI"
UEFI_HTTP = "UEFI HTTP"
PXELINUX = "PXELINUX"
GRUB = "GRUB"
IPXE = "iPXE"
SHIM = "shim"
OFFER = "offer"
LOADER = "loader"
MENU = "menu"
SERVED = "served"
MISSING = "missing"
DENIED = "denied"
UNREACHABLE = "unreachable"
UNTRUSTED = "untrusted"
# Any other error that the node would also get.
FAILED = "failed"
# The probe did not request the file, or could not read all of it.
NOT_FETCHED = "not_fetched"
KERNEL = "kernel"
INITRAMFS = "initramfs"
ROOTFS = "rootfs"
DISK_IMAGE = "disk image"


@dataclass
class BootMachine:
    mac: str
    # A network or address that selects the interface on which the DISCOVER is sent.
    network: str = ""
    architecture: str = "x86_64"
    # The next four fields are used only to select an entry from an interactive menu.
    role: str = ""
    name: str = ""
    addresses: list[str] = field(default_factory=list)
    domain: str = ""
    # Whether a DHCP server is known to exist. If not, the probe uses a shorter timeout.
    expects_dhcp: bool = True


@dataclass
class FetchResult:
    # Without credentials and without query parameters that may be secret.
    url: str
    outcome: str
    detail: str = ""
    # The server's IP address.
    address: str = ""
    # Set only for a complete file. It identifies the file on its server.
    digest: str = ""


@dataclass
class BootStop:
    """Why the boot fails at `stage` or, if `is_certain` is false, why it cannot be simulated further."""

    stage: str
    reason: str
    fetch: Optional[FetchResult] = None
    location: SourceLocation = field(default_factory=SourceLocation)
    is_certain: bool = True
    # The firmware type or architecture that the loader was built for, if it is the wrong one.
    intended_for: str = ""

    JSON_KEYS = {"location": "place", "intended_for": "meant_for"}


class BootStopError(Exception):
    def __init__(self, stop: BootStop) -> None:
        super().__init__(stop.reason)
        self.stop = stop


@dataclass
class IpArgument:
    """One ip= argument."""

    interface: str = ""
    is_dynamic: bool = False
    address: str = ""
    network: str = ""
    gateway: str = ""
    hostname: str = ""


@dataclass
class KernelArguments:
    """The kernel arguments that affect an install."""

    # The URL and device arguments, by name. URLs are redacted like `FetchResult.url`.
    values: dict[str, str] = field(default_factory=dict)
    # The names of all coreos.* and ignition.* arguments.
    names: list[str] = field(default_factory=list)
    addressing: list[IpArgument] = field(default_factory=list)
    resolvers: list[str] = field(default_factory=list)
    # The member interfaces of each bond, team, bridge and VLAN.
    links: dict[str, list[str]] = field(default_factory=dict)
    vlans: list[str] = field(default_factory=list)
    # Invalid arguments, which NetworkManager would ignore.
    problems: list[str] = field(default_factory=list)
    # The arguments contain a MAC or a disk ID.
    is_machine_specific: bool = False
    # The line ends in a backslash, so a continuation was intended.
    is_truncated: bool = False

    JSON_KEYS = {"is_machine_specific": "is_for_one_machine", "is_truncated": "is_cut_off"}

    @property
    def is_static(self) -> bool:
        return any(argument.address for argument in self.addressing) and not any(
            argument.is_dynamic for argument in self.addressing
        )


@dataclass
class BootImage:
    # How the entry uses the file. Every initrd counts as an initramfs.
    purpose: str
    fetch: FetchResult
    # KERNEL, INITRAMFS, ROOTFS, or a description of other content.
    content: str = ""
    architecture: str = ""
    # The kernel release, or the build ID of an initramfs or rootfs.
    version: str = ""
    size: int = 0
    # The minimum file size according to the archive headers.
    declared_size: int = 0

    JSON_KEYS = {"declared_size": "promised_size"}


@dataclass
class FetchedConfig:
    """The Ignition config named in the kernel arguments, or one that it merges."""

    fetch: FetchResult
    ignition: Optional[Ignition] = None
    is_merged: bool = False


@dataclass
class BootEntry:
    label: str
    location: SourceLocation
    # None if the entry boots the local disk.
    arguments: Optional[KernelArguments] = None
    images: list[BootImage] = field(default_factory=list)
    configs: list[FetchedConfig] = field(default_factory=list)

    JSON_KEYS = {"location": "place"}

    @property
    def is_coreos(self) -> bool:
        return bool(self.arguments and self.arguments.names) or bool(self.images)

    @property
    def role(self) -> str:
        return next((config.ignition.role for config in self.configs if config.ignition and config.ignition.role), "")


@dataclass
class BootPath:
    """The boot sequence of one machine with one firmware type."""

    firmware: str
    dhcp_server: str = ""
    boot_file: str = ""
    # The address that the firmware is offered.
    address: str = ""
    # The NIC's firmware is iPXE, so no chain loading is needed.
    is_ipxe_nic: bool = False
    loaders: list[str] = field(default_factory=list)
    # The requests up to and including the menu, in order.
    fetches: list[FetchResult] = field(default_factory=list)
    stop: Optional[BootStop] = None
    entry: Optional[BootEntry] = None
    # Why `entry` does not boot without user input.
    manual_selection_reason: str = ""
    # Unknown information, such as the machine's UUID, that could change the result.
    uncertainty: str = ""
    # Problems that affect only some firmware, by stage.
    warnings: dict[str, str] = field(default_factory=dict)

    JSON_KEYS = {
        "is_ipxe_nic": "is_ipxe_card",
        "manual_selection_reason": "by_hand",
        "uncertainty": "doubt",
        "warnings": "cautions",
    }


@dataclass
class BootTrace:
    question: BootMachine
    # Why no DISCOVER was sent.
    not_sent: str = ""
    has_address: bool = False
    # Only for firmware that is offered a boot file.
    boot_paths: list[BootPath] = field(default_factory=list)

    JSON_KEYS = {"boot_paths": "ways"}
