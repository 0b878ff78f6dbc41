"""The data model of the plan: the cluster that the user intends to install."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._parsing.source import SourceMessage
from ...module_utils._probes.ovn import OvnAccess
from .inputs import Inputs
from .kubeconfig import Kubeconfig
from .openstack import CloudCredentialsInfo
from .ovirt import EngineConfig
from .tree import Value
from .vsphere import VcenterAccount

CONTROLLER = "controller"
# The pseudo-host that represents the servers whose files are in preflight_files.
FILES = "local-files"
# A value of Plan.resolvers_source.
RESOLVERS_VARIABLE = "preflight_resolvers"
ROLES = ("bootstrap", "master", "worker", "infra", "arbiter")
PHASES = ("before", "bootstrap", "installed")
ON_PREMISES = ("none", "external", "baremetal", "vsphere", "openstack", "nutanix", "ovirt")


@dataclass(frozen=True)
class Node:
    name: str
    role: str
    fqdn: str
    addresses: list[str] = field(default_factory=list, hash=False)
    mac: str = ""
    # The node, its role or its address was inferred, not declared.
    inferred: bool = False
    # This field and those up to `mtu` come from the node's static network configuration.
    has_static_hostname: bool = False
    static: bool = False
    resolvers: list[str] = field(default_factory=list, hash=False)
    search: list[str] = field(default_factory=list, hash=False)
    networks: list[str] = field(default_factory=list, hash=False)
    gateways: list[str] = field(default_factory=list, hash=False)
    mtu: int = 0
    # Another node's name has the same first label, as with cp.rack1 and cp.rack2.
    shares_label: bool = False
    # Addresses from another input source that conflict with `addresses`.
    disputed_addresses: list[str] = field(default_factory=list, hash=False)

    JSON_KEYS = {"has_static_hostname": "names_itself"}

    @property
    def short_name(self) -> str:
        return self.name if self.shares_label else self.name.partition(".")[0]


@dataclass
class ListedNode:
    """An entry of preflight_nodes, before it is merged with the installer's files."""

    node: Node
    # File and line, or else the entry's number.
    location: str
    bmc_address: str = ""


@dataclass
class VariableInputs:
    """The unmerged values of the variables that overlap with the installer's files."""

    nodes: list[ListedNode] = field(default_factory=list)
    # By the variable's name without its prefix, such as api_address.
    addresses: dict[str, list[str]] = field(default_factory=dict)
    addressing: str = ""


@dataclass
class HostBmc:
    # The host's path in the config, and the key in Secrets.bmc_credentials.
    key: str
    node: str
    address: str
    # The source location of `address`.
    location: str
    has_credentials: bool = False
    verifies_certificate: bool = True
    # The BMC comes from preflight_nodes, so the installer does not use it.
    is_from_node_list: bool = False
    role: str = ""
    # The host must have one of these.
    macs: list[str] = field(default_factory=list)
    boot_mode: str = ""
    hints: Value = field(default_factory=Value)

    JSON_KEYS = {
        "location": "place",
        "has_credentials": "has_login",
        "verifies_certificate": "verifies",
        "is_from_node_list": "is_given",
    }


@dataclass
class Hosts:
    """Inventory host names, by function."""

    installer: str = CONTROLLER
    vantages: list[str] = field(default_factory=lambda: [CONTROLLER])
    load_balancers: list[str] = field(default_factory=list)
    dns_servers: list[str] = field(default_factory=list)
    dhcp_servers: list[str] = field(default_factory=list)
    # The host on which host.disk runs.
    disk: str = CONTROLLER
    ovn: list[str] = field(default_factory=list)
    boot_servers: list[str] = field(default_factory=list)

    @property
    def servers(self) -> list[str]:
        kinds = (self.load_balancers, self.dns_servers, self.dhcp_servers, self.ovn, self.boot_servers)
        return list(dict.fromkeys(name for names in kinds for name in names))

    @property
    def contacted(self) -> list[str]:
        all_hosts = dict.fromkeys([*self.servers, *self.vantages, self.disk, self.installer])
        return [name for name in all_hosts if name != FILES]


@dataclass
class Plan:
    name: str
    base_domain: str
    platform: str
    # upi, ipi or agent.
    method: str
    version: str
    version_source: str
    source: str
    families: list[int]
    # Empty if install-config has none: the installer's default is never assumed.
    machine_networks: list[str]
    master_count: int
    worker_count: int
    masters_schedulable: bool
    # The cluster manages the VIPs itself, and needs no external load balancer.
    managed_vips: bool
    # api and *.apps are VIPs or a balancer's addresses from install-config, so nodes serve api-int themselves.
    has_vips: bool
    needs_api_int: bool
    bootstrap_in_place: bool
    nodes: list[Node]
    # Names of nodes; None for the default.
    ingress_nodes: Optional[list[str]]
    # dhcp, static, or empty if unspecified.
    addressing: str
    api_addresses: list[str]
    api_int_addresses: list[str]
    ingress_addresses: list[str]
    vips: list[str]
    resolvers: list[str]
    resolvers_source: str
    gateways: list[str]
    phase: str
    min_lease_seconds: int
    timeout: float
    checks: list[str]
    dhcp_probes_allowed: bool
    hosts: Hosts
    # A DNS label that matches no record and no cache entry, for testing wildcards.
    random_label: str
    inputs: Inputs
    # An input error that limits the run to the checks of files.
    blocking_error: Optional[SourceMessage]
    # The checks that preflight_only names.
    explicit_check_ids: list[str]
    created_at: float
    offline: bool
    release_image: str
    time_servers: list[str]
    ignition_url: str
    disk_path: str
    # The certificates in preflight_ca_file, as base64 DER.
    authorities: list[str] = field(default_factory=list)
    # The SHA-256 fingerprints of the CA certificates that a repair may install.
    fingerprints: list[str] = field(default_factory=list)
    # By the vCenter's label.
    vsphere_accounts: dict[str, VcenterAccount] = field(default_factory=dict)
    has_vsphere_admin: bool = False
    engine: Optional[EngineConfig] = None
    cloud_credentials_info: Optional[CloudCredentialsInfo] = None
    ovn_switch: str = ""
    ovn_access: OvnAccess = field(default_factory=OvnAccess)
    rehearse: bool = False
    # Why a requested rehearsal is not run, such as "in check mode".
    rehearsal_skip_reason: str = ""
    probe_seconds: float = 10
    kubeconfig: Optional[Kubeconfig] = None
    take_over: list[str] = field(default_factory=list)
    registry_probes_allowed: bool = True
    # The nodes in preflight_nodes_config. They are not in `nodes`.
    new_nodes: list[Node] = field(default_factory=list)
    # pxe, iso, or empty if unspecified.
    boot: str = ""
    boot_probes_allowed: bool = False
    bmcs: list[HostBmc] = field(default_factory=list)
    # The IDs and areas in preflight_fix.
    requested_fixes: list[str] = field(default_factory=list)
    variable_inputs: VariableInputs = field(default_factory=VariableInputs)

    JSON_KEYS = {
        "random_label": "made_up_label",
        "blocking_error": "obstacle",
        "explicit_check_ids": "asked_for",
        "created_at": "made_at",
        "cloud_credentials_info": "cloud_login",
        "rehearsal_skip_reason": "rehearsal_bar",
        "requested_fixes": "to_fix",
        "variable_inputs": "given",
    }

    @property
    def all_nodes(self) -> list[Node]:
        return [*self.nodes, *self.new_nodes]

    @property
    def domain(self) -> str:
        return f"{self.name}.{self.base_domain}" if self.name and self.base_domain else self.source

    @property
    def has_site_checks(self) -> bool:
        """Whether checks can run against the site, and not only against the install directory."""
        return not self.blocking_error and self.platform in ON_PREMISES

    @property
    def single_node(self) -> bool:
        return self.master_count == 1 and all(node.role != "bootstrap" for node in self.nodes)
