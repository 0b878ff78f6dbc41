"""Interprets install-config for the release that is being installed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from functools import cached_property

from ...module_utils._addresses import get_address_family, normalize_host, normalize_mac, remove_duplicates
from .._plan import networks, nodes, platforms, versions, vsphere
from .._plan.host_network import HostNetwork, get_mac_values
from .._plan.model import Plan
from .._plan.networks import NetworkEntry
from .._plan.tree import SchemaViolation, Value

OVN = "OVNKubernetes"
SDN = "OpenShiftSDN"


class ConfigView:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.inputs = plan.inputs
        self.root = self.inputs.config.root
        self.agent = self.inputs.agent.root if self.inputs.agent else Value()
        self.platform = self.root.get("platform", self.plan.platform)
        self.minor = versions.get_minor_version(self.plan.version)
        self.version_assumed = self.plan.version_source == versions.ASSUMED
        # An unknown release may accept keys and values that our schema does not list.
        self.is_unknown_release = self.version_assumed or self.minor > versions.get_minor_version(versions.NEWEST)
        self.is_agent = plan.method == "agent"
        self.is_for_hub = self.inputs.cluster_instance is not None
        self.validator_label = "the hub" if self.is_for_hub else "the installer"
        self.nodes_config = self.inputs.nodes_config.root if self.inputs.nodes_config else Value()

    def is_version_in(self, minor_versions: Container[int]) -> bool:
        return self.minor in minor_versions

    @property
    def release(self) -> str:
        release = versions.get_minor_release(self.plan.version)
        return f"{release} (assumed; set preflight_version)" if self.version_assumed else release

    @cached_property
    def networks(self) -> dict[str, list[NetworkEntry]]:
        return networks.read_networks(self.inputs.config)

    def get_valid_networks(self, *kinds: str) -> list[NetworkEntry]:
        return [entry for kind in kinds or self.networks for entry in self.networks[kind] if entry.network]

    def get_address_families(self, kind: str) -> list[int]:
        return remove_duplicates(get_address_family(entry.network) for entry in self.get_valid_networks(kind))

    @property
    def network_type_value(self) -> Value:
        return self.root.get("networking", "networkType") or self.root.get("networking", "type")

    @property
    def network_type(self) -> str:
        is_ovn_default = self.is_version_in(versions.OVN_BY_DEFAULT) or versions.is_okd(self.plan.version)
        return self.network_type_value.text or (OVN if is_ovn_default else SDN)

    @property
    def vips(self) -> dict[str, list[Value]]:
        return {purpose: platforms.get_vip_values(self.platform, purpose) for purpose in ("api", "ingress")}

    @property
    def vips_must_be_inside(self) -> bool:
        is_exempt = not self.plan.managed_vips and self.is_version_in(versions.USER_MANAGED_VIPS_EXEMPT)
        return not is_exempt and (self.plan.platform not in ("vsphere", "nutanix") or self.plan.method == "agent")

    @property
    def floating_ips(self) -> dict[str, Value]:
        api = self.platform.get("apiFloatingIP") or self.platform.get("lbFloatingIP")
        return {
            key: value for key, value in (("api", api), ("ingress", self.platform.get("ingressFloatingIP"))) if value
        }

    @property
    def hosts(self) -> list[Value]:
        return self.agent.get("hosts").items or self.platform.get("hosts").items

    @property
    def is_network_detected_by_hub(self) -> bool:
        return self.is_for_hub and not self.plan.machine_networks

    @property
    def replicas(self) -> dict[str, int]:
        return nodes.get_replica_counts(self.root)

    @property
    def new_hosts(self) -> list[Value]:
        return self.nodes_config.get("hosts").items

    @property
    def all_hosts(self) -> list[Value]:
        return [*self.hosts, *self.new_hosts]

    @cached_property
    def host_networks(self) -> list[HostNetwork]:
        """The network configuration of each host that has one."""
        return [
            network
            for network in map(HostNetwork, self.all_hosts)
            if (network.state or network.device) and not network.state.has_wrong_type
        ]

    @cached_property
    def nmstate_violations(self) -> dict[tuple[str, str], list[SchemaViolation]]:
        """The schema violations, by file and by the path of the host's NMState section."""
        violations: dict[tuple[str, str], list[SchemaViolation]] = {}
        for file in self.inputs.files:
            for violation in file.violations:
                if violation.nmstate_path:
                    violations.setdefault((violation.location.file, violation.nmstate_path), []).append(violation)
        return violations

    @cached_property
    def mac_owners(self) -> dict[str, Value]:
        return {
            mac: host for host in self.all_hosts for value in get_mac_values(host) if (mac := normalize_mac(value.text))
        }

    @cached_property
    def address_owners(self) -> dict[str, str]:
        return {
            address.text: f"the address of {network.name}"
            for network in self.host_networks
            for address in network.addresses
        }

    @cached_property
    def configured_resolvers(self) -> set[str]:
        """The resolvers in preflight_resolvers and in the hosts' static configuration."""
        return {*self.plan.resolvers, *(resolver for node in self.plan.all_nodes for resolver in node.resolvers)}

    @cached_property
    def host_count_by_gateway(self) -> Counter[str]:
        """The number of hosts that use each default gateway."""
        counts = Counter[str]()
        for network in self.host_networks:
            counts.update({route.gateway for route in network.routes if route.is_default and route.gateway})
        return counts

    def is_outlier_gateway(self, address: str) -> bool:
        """Return whether only one host uses the gateway `address`, while several hosts share another.

        If such a gateway collides with another address, the gateway is the value that is wrong.
        """
        return (
            self.host_count_by_gateway[address] == 1
            and max(self.host_count_by_gateway.values()) > 1
            and address not in self.plan.gateways
        )

    @cached_property
    def capabilities(self) -> set[str]:
        """The enabled cluster capabilities. Every versioned baselineCapabilitySet includes MachineAPI."""
        section = self.root.get("capabilities")
        baseline = section.get("baselineCapabilitySet").text
        baseline_minor = 0 if baseline == "None" else versions.get_minor_version(baseline.removeprefix("v"))
        enabled = {
            name
            for name, first_minor in versions.CAPABILITIES.items()
            if first_minor <= baseline_minor or first_minor > self.minor
        }
        enabled.update(value.text for value in section.get("additionalEnabledCapabilities").items)
        if baseline_minor:
            enabled.add("MachineAPI")
        return enabled

    @property
    def mirror_lists(self) -> list[Value]:
        return [*self.root.get("imageDigestSources").items, *self.root.get("imageContentSources").items]

    @cached_property
    def platform_api_hosts(self) -> list[str]:
        """The host names of vCenter and Prism Central."""
        prism = normalize_host(self.platform.get("prismCentral", "endpoint", "address").text)
        return remove_duplicates(
            filter(None, [*(server.host for server in vsphere.parse_servers(self.platform)), prism])
        )

    def get_machine_layers(self, role: str) -> list[Value]:
        """Return the sections that configure the machines of `role`, highest precedence first."""
        pool = (
            self.root.get("controlPlane") if role == "master" else next(iter(self.root.get("compute").items), Value())
        )
        return [pool.get("platform", self.plan.platform), self.platform.get("defaultMachinePlatform")]

    def get_machine_setting(self, role: str, *paths: str) -> Value:
        values = (layer.get(*path.split(".")) for layer in self.get_machine_layers(role) for path in paths)
        return next((value for value in values if value.get_int(0) or value.items), Value())
