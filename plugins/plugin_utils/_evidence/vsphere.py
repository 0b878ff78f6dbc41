"""The query and the evidence of a vCenter. Does not import pyvmomi."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._addresses import format_endpoint

# The states of a Vcenter.
READ = "read"
NO_LIBRARY = "no_library"
UNREACHABLE = "unreached"
TIMED_OUT = "silent"
NOT_VCENTER = "not_vcenter"
LOGIN_REFUSED = "login_refused"
NO_ACCESS = "no_access"
ABORTED = "broke_off"
NOT_TRIED = "not_tried"
# In these states, the login may have counted toward an account lockout.
NO_RETRY_STATES = (LOGIN_REFUSED, ABORTED)
# Requirement options: trust preflight_ca_file, log in and read the inventory, and read additional data.
AUTHORITIES = "vsphere:authorities"
INVENTORY = "vsphere:inventory"
PRIVILEGES = "vsphere:privileges"
TAGS = "vsphere:tags"
MACHINES = "vsphere:machines"
# Managed object types.
FOLDER = "Folder"
DATACENTER = "Datacenter"
CLUSTER = "ClusterComputeResource"
POOL = "ResourcePool"
HOST = "HostSystem"
DATASTORE = "Datastore"
NETWORK = "Network"
VM = "VirtualMachine"


@dataclass
class VerifiedEndpoint:
    """A vCenter as the installer host resolved and verified it, so that the controller needs no DNS record or CA."""

    host: str
    port: int
    addresses: list[str] = field(default_factory=list)
    # In base64: the pinned server certificate, or else CAs to trust in addition to the controller's trust store.
    certificate: str = ""
    authorities: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return format_endpoint(self.host, self.port).removesuffix(":443")


@dataclass
class VcenterQuery:
    endpoint: VerifiedEndpoint
    # The paths and names for which, together with their ancestors, privileges and tags are read if requested.
    objects: list[str] = field(default_factory=list)
    privileges: bool = False
    tags: bool = False
    # Selects the VMs that have one of these names, optionally with the prefix, or are in one of these folders.
    machine_names: list[str] = field(default_factory=list)
    machine_prefix: str = ""
    machine_folders: list[str] = field(default_factory=list)

    JSON_KEYS = {"endpoint": "door"}


@dataclass
class EsxiDetails:
    usable: bool
    version: str
    threads: int
    memory_mb: int
    used_memory_mb: int


@dataclass
class VmDetails:
    is_template: bool
    powered_off: bool
    cpus: int
    memory_mb: int
    disk_gb: int
    hardware: int
    has_disk_uuid: bool
    macs: list[str]


@dataclass
class Entity:
    id: str
    kind: str
    name: str
    # Starts with ? if an ancestor is not visible to the account.
    path: str = ""
    parent: str = ""
    # The IDs of the networks and datastores of a cluster or host.
    attached: list[str] = field(default_factory=list)
    free_bytes: int = 0
    accessible: bool = True
    # vCenter withheld some of its properties.
    is_partial: bool = False
    esxi: Optional[EsxiDetails] = None
    machine: Optional[VmDetails] = None
    # None if vCenter did not report them.
    privileges: Optional[list[str]] = None
    # The names of its tags, by category.
    tags: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Vcenter:
    question: VcenterQuery
    state: str
    detail: str = ""
    version: str = ""
    # The user name as vCenter normalizes it.
    user: str = ""
    entities: list[Entity] = field(default_factory=list)
    # Empty if vCenter did not report them.
    known_privileges: list[str] = field(default_factory=list)
    # Why tags could not be read.
    tag_error: str = ""

    JSON_KEYS = {"tag_error": "tag_trouble"}


def get_vm_short_name(name_or_path: str) -> str:
    """Return the VM name in `name_or_path`, in lower case and without a DNS domain."""
    return name_or_path.rpartition("/")[2].lower().partition(".")[0]


def is_named_for(vm_name: str, name: str, prefix: str) -> bool:
    label = get_vm_short_name(vm_name)
    return label == name or (bool(prefix) and label.startswith(f"{prefix}-") and label.endswith(f"-{name}"))


def parse_version_numbers(version: str) -> list[int]:
    """Return the first four numbers of `version`, padded with zeros so that 7.0 equals 7.0.0."""
    return [*map(int, re.findall(r"\d{1,4}", version)), 0, 0, 0, 0][:4]
